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
from kblp._util.numerics import EPS, Array
from kblp_backends import LinearProgram
from kblp_backends.program import is_diagonal

_ROUNDING = 16 * EPS  # of a row's bound, or of 1 if that is more: rows have a size of about 1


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


def certify(lp: LinearProgram, x: Array, duals: Array, constant: float = 0.0) -> Certificate:
    """Judge a point within its columns' bounds, and some duals. `constant` adds to the cost."""
    values = lp.A @ x
    allowed = values.clip(lp.row_lower, lp.row_upper)
    violation = (np.abs(values - allowed) - _ROUNDING * np.abs(allowed)).max(initial=0.0)

    y = np.where(np.isinf(pressed(duals, lp.row_lower, lp.row_upper)), 0.0, duals)
    row_bounds = np.where(y == 0, 0.0, pressed(y, lp.row_lower, lp.row_upper))
    prices = np.abs(lp.c) + (0.0 if lp.Q is None else abs(lp.Q) @ np.abs(x))
    reduced = reduced_costs(lp, x, y)
    force = (np.abs(reduced) - _noise(lp, y, prices)).clip(min=0.0)
    # How far each column could move to any gain: up to its bound, or until its parabola turns.
    room = np.abs(x - pressed(reduced, lp.col_lower, lp.col_upper))
    if lp.Q is not None and is_diagonal(lp.Q):
        curved = lp.Q.diagonal() > 0
        room[curved] = np.minimum(room[curved], force[curved] / lp.Q.diagonal()[curved])
    held = np.isfinite(room)
    slack = np.abs(y) @ np.abs(values - row_bounds) + force[held] @ room[held]
    rounding = _ROUNDING * (np.abs(y) @ np.maximum(np.abs(row_bounds), 1.0) + prices[x != 0].sum())

    loose = ~held & (force > 0)
    share = (force[loose] / prices[loose]).max(initial=0.0) if prices[loose].all() else math.inf
    objective = lp.objective(x) + constant
    size = abs(objective) or 1.0
    gap = max(slack - rounding, 0.0) / size + share * max(prices @ np.abs(x) / size, 1.0)
    return Certificate(x, y, objective, float(violation), float(gap) if gap < 1 else 1.0)


def pressed(duals: Array, lower: Array, upper: Array) -> Array:
    """Return the bound that each dual presses on: the lower one if it is positive."""
    return np.where(duals > 0, lower, upper)


def reduced_costs(lp: LinearProgram, x: Array, duals: Array) -> Array:
    """Return c + Q·x − Aᵀy."""
    return np.asarray(lp.c + (0.0 if lp.Q is None else lp.Q @ x) - duals @ lp.A)


def _noise(lp: LinearProgram, duals: Array, prices: Array) -> Array:
    """Return the rounding in each reduced cost: that of its terms, and that of the largest dual."""
    entries = abs(lp.A)
    largest = np.abs(duals).max(initial=0.0) * entries.max(axis=0).toarray()
    return np.asarray(DUAL_ROUNDING * (prices + np.abs(duals) @ entries) + EPS * largest)
