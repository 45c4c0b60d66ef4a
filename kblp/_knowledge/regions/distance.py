"""Notice a rule about a place that is far from all the data, as a slip of the pen can be."""

from collections.abc import Sequence

import numpy as np

from kblp._knowledge.regions.region import Region
from kblp._util.features import Feature
from kblp._util.inputs import Array

_FAR = 3.0  # times the data's range; rules that are meant to extrapolate usually start nearer


def far_from(extent: Array, region: Region, features: Sequence[Feature]) -> str | None:
    """Return a note if a region lies far beyond the data's range (d, 2) in some feature."""
    box, width = region.box[: len(extent)], np.ptp(extent, axis=1)
    gap = np.maximum(box[:, 0] - extent[:, 1], extent[:, 0] - box[:, 1])
    for k in np.flatnonzero((gap > _FAR * width) & (width > 0)).tolist():
        nearest = box[k, int(box[k, 0] < extent[k, 0])]
        low, high, at = (features[k].spell(value) for value in (*extent[k], nearest))
        return (
            f"the region of {region.statement.name!r} is far from all the data: it comes no nearer "
            f"than {features[k].name} = {at}, and they run from {low} to {high}. Check its numbers"
        )
    return None
