"""The check of an answer to any linear or convex quadratic program, by weak duality.

With row duals y and reduced costs r = c + Q·x − Aᵀy, the objective less the dual's is the sum of
each dual times the slack of the bound that it presses on. If a reduced cost presses on a bound
that is infinite, the duals are feasible only for other costs, and the share by which those differ
adds to the gap. A column without a cost has no such share, so there only rounding is forgiven.
"""

import math
from dataclasses import dataclass

import numpy as np

from kblp._program.dense import DUAL_ROUNDING
from kblp._solve.check import RESIDUAL_ROUNDING
from kblp._util.numerics import EPS, Array
from kblp_backends import LinearProgram
from kblp_backends.program import is_diagonal

_HIDDEN = 1e-7  # the share of a cost that may pass for rounding: a tenth of the usual tolerance


@dataclass(frozen=True, eq=False)
class Certificate:
    """A point within its own bounds, duals of the right signs, and what they show.

    Attributes
    ----------
    violation
        The most by which a row is missed, beyond rounding.
    gap
        The relative duality gap, which is at most 1.
    """

    x: Array
    duals: Array
    objective: float
    violation: float
    gap: float

    @property
    def error(self) -> float:
        """What must be within the tolerance."""
        return max(self.violation, self.gap)


def certify(
    lp: LinearProgram, x: Array, duals: Array, cost_size: float, row_sizes: Array | float = 1.0
) -> Certificate:
    """Judge a point within its columns' bounds, and some duals.

    The gap is relative to `cost_size`, unless that is 0, and the violations to `row_sizes`.
    """
    values = lp.A @ x
    allowed = values.clip(lp.row_lower, lp.row_upper)
    misses = (np.abs(values - allowed) - RESIDUAL_ROUNDING * np.abs(allowed)) / row_sizes
    violation = float(misses.max(initial=0.0))
    y = np.where(np.isinf(pressed(duals, lp.row_lower, lp.row_upper)), 0.0, duals)
    prices = np.abs(lp.c) + (0.0 if lp.Q is None else abs(lp.Q) @ np.abs(x))
    in_columns, share = _slack_in_columns(lp, x, y, prices)

    bounds = np.where(y == 0, 0.0, pressed(y, lp.row_lower, lp.row_upper))
    in_rows = np.abs(y) @ np.abs(values - bounds)
    # Rows have a size of about 1, so a smaller bound is rounded as 1 is.
    rounding = RESIDUAL_ROUNDING * (
        np.abs(y) @ np.maximum(np.abs(bounds), 1.0) + prices[x != 0].sum()
    )
    size = cost_size or 1.0
    complementarity = max(in_rows + in_columns - rounding, 0.0) / size
    infeasibility = share * max(prices @ np.abs(x) / size, 1.0)
    gap = float(complementarity + infeasibility)
    return Certificate(x, y, lp.objective(x), violation, gap if gap < 1 else 1.0)


def _slack_in_columns(
    lp: LinearProgram, x: Array, duals: Array, prices: Array
) -> tuple[float, float]:
    """Return what the columns could gain, and the share of its price that any other is short by.

    A column can gain until it meets its bound or its parabola turns. The others have neither.
    """
    reduced = reduced_costs(lp, x, duals)
    force = (np.abs(reduced) - _noise(lp, duals, prices)).clip(min=0.0)
    room = np.abs(x - pressed(reduced, lp.col_lower, lp.col_upper))
    if lp.Q is not None and is_diagonal(lp.Q):
        curved = lp.Q.diagonal() > 0
        room[curved] = np.minimum(room[curved], force[curved] / lp.Q.diagonal()[curved])
    held = np.isfinite(room)
    loose = ~held & (force > 0)
    share = (force[loose] / prices[loose]).max(initial=0.0) if prices[loose].all() else math.inf
    # What is forgiven as rounding still counts over the distance that the answer itself has gone.
    forgiven = (np.abs(reduced) - force) @ np.minimum(room, np.abs(x))
    return float(force[held] @ room[held] + forgiven), float(share)


def pressed(duals: Array, lower: Array, upper: Array) -> Array:
    """Return the bound that each dual presses on: the lower one if it is positive."""
    return np.where(duals > 0, lower, upper)


def reduced_costs(lp: LinearProgram, x: Array, duals: Array) -> Array:
    """Return c + Q·x − Aᵀy."""
    return np.asarray(lp.c + (0.0 if lp.Q is None else lp.Q @ x) - duals @ lp.A)


def _noise(lp: LinearProgram, duals: Array, prices: Array) -> Array:
    """Return the rounding in each reduced cost: that of its terms, and that of the largest dual."""
    entries = abs(lp.A)
    spread = EPS * np.abs(duals).max(initial=0.0) * entries.max(axis=0).toarray()
    # A huge dual must not hide that a cheap column would pay.
    cheapest = np.abs(lp.c[lp.c != 0]).min(initial=math.inf)
    own = DUAL_ROUNDING * (prices + np.abs(duals) @ entries)
    return np.asarray(own + np.minimum(spread, _HIDDEN * cheapest))
