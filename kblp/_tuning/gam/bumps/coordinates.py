"""Where each feature's values lie for the kernel, before a scale is learnt for it."""

from dataclasses import replace

import numpy as np

from kblp._components.bumps.bumps import Coordinates
from kblp._components.spline.axis import Axis, sites
from kblp._tuning.gam.knots import positions
from kblp._tuning.gam.layouts import Layout, Levels, Numbers
from kblp._util.numerics import Array

OWN_LEVELS = 8  # of a category: the commonest get a coordinate each, and the others share a place
# Mean gaps between rows, for which a number's coordinate goes on past them. Of the new points that
# lie beyond all the rows, 99% lie within that.
MARGIN = 5.0


def coordinates_of(j: int, layout: Layout) -> Coordinates | None:
    """Return feature j's coordinates, of mean 0 and total variance 1. None if it is constant.

    A category's do not follow its effects, since y would then be evidence for the kernel twice.
    """
    present = layout.x[~np.isnan(layout.x)]
    knots = layout.modes.axis.knots
    if len(knots) == 1 or len(np.unique(present)) < 2:
        return None
    if isinstance(layout, Numbers):
        reach = MARGIN * np.ptp(knots) / len(present)
        axis = _axis(np.array([knots[0] - reach, *knots[1:-1], knots[-1] + reach]), layout, present)
        curves = positions(sites(axis.knots), layout.warp)[:, None]
    else:
        assert isinstance(layout, Levels)
        axis = _axis(knots, layout, present)
        commonest = np.argsort(-axis.average, kind="stable")[:OWN_LEVELS]
        indicators = 1.0 * (np.arange(axis.size)[:, None] == commonest)
        curves = indicators if layout.scale is None else layout.scale[:, None]
    values = axis.values(present) @ curves
    size = np.sqrt(values.var(axis=0).sum())
    return Coordinates(j, axis, (curves - values.mean(axis=0)) / size) if size else None


def _axis(knots: Array, layout: Layout, present: Array) -> Axis:
    """Return an axis on which a missing value has the rows' mean."""
    axis = replace(layout.modes.axis, knots=knots, has_missing=False)
    axis = replace(axis, average=np.zeros(axis.size))
    return replace(axis, average=axis.values(present).mean(axis=0))
