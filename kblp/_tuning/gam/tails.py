"""Hold the splines level in a feature's thin tails, unless the rows there clearly speak against it.

The prior lets a curve bend as much in a tail as among the other rows. Three claims on the oldest
vehicles would then double their rate, and a giant house would get the sum of many steep curves.
"""

from dataclasses import replace

import numpy as np

from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.layouts import Layout, Numbers
from kblp._util.numerics import Indices, Mask

SHARE = 0.005  # of the rows' weight lies in each tail
THIN = 0.15  # of the range, which a thin tail spans: 30 times its share of the rows
FEWEST_ROWS = 2  # in a tail. So a small table, which must borrow from every row, has none
GAIN = 5.0  # the log likelihood that a tail's shape must bring: much, as it was fitted to its rows
BEND = 0.3  # of a tail's rise. With less from the rough modes, it only goes on with the rows' trend


def levelled(layout: Layout, j: int, fit: FreeFit) -> Layout:
    """Return feature j's layout without the knots of such tails. An axis is flat past its knots."""
    if not isinstance(layout, Numbers) or not layout.modes.varies or layout.modes.reaches_far:
        return layout
    present = ~np.isnan(layout.x)
    x = layout.x[present]
    weights = fit.sample.rows.weights[present]
    low, high = np.quantile(x, [SHARE, 1 - SHARE], weights=weights, method="inverted_cdf")

    def may_go(edge: float, tail: Mask) -> bool:
        rows = np.flatnonzero(tail)
        thin = len(rows) >= FEWEST_ROWS and np.abs(layout.x[rows] - edge).max() > THIN * np.ptp(x)
        return thin and _bends_by_chance(fit, j, rows, edge)

    limits = (
        low if may_go(low, layout.x < low) else -np.inf,
        high if may_go(high, layout.x > high) else np.inf,
    )
    if low == high or np.isinf(limits).all():
        return layout
    breaks = tuple(each for each in layout.breaks if limits[0] < each.low <= each.high < limits[1])
    return replace(
        layout, x=layout.x.clip(*limits), edges=layout.edges.clip(*limits), breaks=breaks
    )


def _bends_by_chance(fit: FreeFit, j: int, rows: Indices, edge: float) -> bool:
    """Tell whether the splines bend at some rows past an edge, and would do about as well level."""
    modes = fit.prior.modes[j]
    moves = replace(modes, x=np.array([edge])).values - modes.values[:, rows]
    change = fit.change(j, rows, moves)
    bend = fit.change(j, rows, moves * (modes.roughness > 0)[:, None])
    if np.linalg.norm(bend) <= BEND * np.linalg.norm(change):
        return False
    level = fit.f.copy()
    level[rows] += change
    costs = fit.sample.costs(level).value / fit.posterior.dispersion
    return bool((costs - fit.costs.value).sum() < GAIN)
