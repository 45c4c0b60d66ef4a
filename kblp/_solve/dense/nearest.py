"""Minimise ‖z‖²/2 + Σ cost(target − rows·z), for rows with kinks, from a good guess at the duals.

This is the augmented Lagrangian method. Each kink is rounded off, at the place that the latest
duals suggest, which leaves a piecewise quadratic that a few Newton steps solve exactly. The duals
of that answer place the next, sharper, kinks. Rows that repeat each other need no special care.
"""

from bisect import bisect_left

import numpy as np

from kblp._families.cost import Cost
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array, or_one

# 1/ρ of the augmented Lagrangian, for rows of length 1. Large values find the active set; small
# ones give accuracy. Below the last, rounding in the duals would outweigh the gain.
_PROXIMAL_WEIGHTS = (1e-2, 3e-4, 1e-5, 3e-7, *[1e-8] * 5, *[1e-10] * 7)
_NEW_DUAL = 3  # times the mean dual: 1 takes more rounds, and 10 more Newton steps in each
_MAX_STEPS = 60


def nearest(
    rows: Array, target: Array, cost: Cost, u: Array, allowed: Array
) -> tuple[Array, Array]:
    """Return z and the duals, once each row's residual is within `allowed` of where it belongs."""
    gram = rows @ rows.T
    length = or_one(np.sqrt(gram.diagonal()))
    gram /= np.outer(length, length)
    target = target / length
    cost = cost.rescaled(1 / length, length)
    y = u = cost.clip(u * length)
    for q in np.minimum(_PROXIMAL_WEIGHTS, _largest_weight(target - gram @ u, cost, u)):
        before = u
        y, u = _minimised(gram, target + q * u, Cost(cost.lo, cost.hi, q), y)
        if (q * np.abs(u - before) * length <= allowed).all():
            break
    return (y / length) @ rows, u / length


def _largest_weight(residual: Array, cost: Cost, u: Array) -> float:
    """Return the weight at which a newly broken row gets a dual about as large as the others'.

    A larger one would lose what the duals already know of the active set.
    """
    broken = np.abs(residual[(u == 0) & (cost(residual) > 0)])
    if not (broken.any() and u.any()):
        return np.inf
    return max(np.median(broken) / (_NEW_DUAL * np.abs(u[u != 0]).mean()), _PROXIMAL_WEIGHTS[-1])


def _minimised(gram: Array, target: Array, cost: Cost, y: Array) -> tuple[Array, Array]:
    """Take Newton steps in z = y·rows, until one leaves every row on the piece where it began."""

    def pieces(free: Array) -> Array:
        return np.sign(free - cost.clip(free))

    q = float(cost.q)
    free = (target - gram @ y) / q  # what each dual would be without its bounds
    for _ in range(_MAX_STEPS):
        step = cost.clip(free) - y
        active = np.flatnonzero(pieces(free) == 0)
        equations = NormalEquations(gram.take(active, axis=0).take(active, axis=1), q)
        step[active] -= equations.solve((gram @ step)[active])
        moved = gram @ step
        exact = np.array_equal(pieces(free - moved / q), pieces(free))
        length = 1.0 if exact else _line_search(y, step, moved, free, cost)
        y = y + length * step
        free = free - length * moved / q
        if exact or not length:
            break
    return y, cost.clip(free)


def _line_search(y: Array, step: Array, moved: Array, free: Array, cost: Cost) -> float:
    """Find where the objective's slope along a direction, which is piecewise linear, is zero."""
    change = -moved / cost.q

    def slope(length: float) -> float:
        return float((y + length * step - cost.clip(free + length * change)) @ moved)

    with np.errstate(all="ignore"):
        corners = np.append((cost.lo - free) / change, (cost.hi - free) / change)
    lengths = [0.0, *np.sort(corners[(corners > 0) & (corners < 1)]), 1.0]
    after = bisect_left(lengths, 0.0, key=slope)
    ends = lengths[max(after - 1, 0) : after + 1]
    return float(np.interp(0.0, list(map(slope, ends)), ends))
