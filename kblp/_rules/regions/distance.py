"""Notice a rule about a place that is far from all the data, as a slip of the pen can be."""

from collections.abc import Sequence

import numpy as np

from kblp._data.features import Feature
from kblp._rules.regions.region import Region
from kblp._util.errors import InputError
from kblp._util.numerics import Array

_FAR = 3.0  # times the data's range; rules that are meant to extrapolate usually start nearer
_FAR_DEVIATIONS = 3.0  # past the last row; a rule that is meant in deviations names about 2 or 3


def far_from(extent: Array, region: Region, features: Sequence[Feature]) -> str | None:
    """Return a note if a region lies far beyond the data's range (d, 2) in some feature."""
    box = region.box[: len(extent)]
    width = np.ptp(extent, axis=1)
    distance = np.maximum(box[:, 0] - extent[:, 1], extent[:, 0] - box[:, 1])
    for k in np.flatnonzero((distance > _FAR * width) & (width > 0)).tolist():
        nearest = box[k, int(box[k, 0] < extent[k, 0])]
        low, high, at = (features[k].spell(value) for value in (*extent[k], nearest))
        return (
            f"the region of {region.statement.name!r} is far from all the data: it comes no nearer "
            f"than {features[k].name} = {at}, and they run from {low} to {high}. Check its numbers"
        )
    return None


def refuse_other_units(extent: Array, region: Region, features: Sequence[Feature]) -> None:
    """Refuse a rule that lies far from the range (d, 2) of a column that a scaler standardised."""
    for k in (k for k, feature in enumerate(features) if feature.standardized):
        low, high = extent[k]
        for start, end in _spans(region, k):
            if max(start - high, low - end) > _FAR_DEVIATIONS:
                raise InputError(
                    f"{region.statement.name!r} speaks of {features[k].name} = "
                    f"{start if start > high else end:g}, but that column is standardised and runs "
                    f"from {low:.3g} to {high:.3g}. Rules are in the units of the X that the "
                    "estimator gets, and it scales X itself: remove the scaler in front of it"
                )


def _spans(region: Region, feature: int) -> list[tuple[float, float]]:
    """List the ranges of a feature in which a statement applies, or at which it evaluates f."""
    moves = (move for claim in region.statement.claims for move in claim.moves)
    places = [(x, x) for k, x in moves if k == feature and not callable(x)]
    return [region.box[feature], *region.boxes[:, feature], *places]
