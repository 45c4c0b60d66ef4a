"""Minimise ‖z‖²/2 + Σ cost(target − rows·z), for rows with kinks, from a good guess at the duals.

This is the method of multipliers. Each kink is rounded off, at the place that the latest duals
suggest, which leaves a piecewise quadratic that a few Newton steps solve exactly. The duals of that
answer place the next, sharper, kinks. Rows that repeat each other need no special care.
"""

import numpy as np
from scipy.linalg import lapack

from kblp._families.cost import Cost
from kblp._util.numerics import Array

# The curvature q given to the kinks of rows of length 1. A blunt kink finds the rows that bind
# in few steps. Below the sharpest, rounding in the duals would outweigh the gain.
_BLUNTNESS = (1e-2, 3e-4, 1e-5, 3e-7, *[1e-8] * 5, *[1e-10] * 7)
_NEW_DUAL = 3  # times the mean dual: 1 takes more rounds, and 10 more Newton steps in each
_MAX_STEPS = 60


def nearest(
    rows: Array, target: Array, cost: Cost, u: Array, allowed: Array | float
) -> tuple[Array, Array]:
    """Return z and the duals, once each row's residual is within `allowed` of where it belongs."""
    gram = rows @ rows.T
    length = np.sqrt(gram.diagonal())
    length[length == 0] = 1.0
    gram /= np.outer(length, length)
    target, cost = target / length, cost.rescaled(1 / length, length)
    y = u = cost.clip(u * length)
    first = _first_bluntness(target - gram @ u, cost, u)
    for q in (first, *(q for q in _BLUNTNESS[1:] if q <= first)):
        before = u
        y, u = _minimised(gram, target + q * u, Cost(cost.lo, cost.hi, q), y)
        if (q * np.abs(u - before) * length <= allowed).all():
            break
    return (y / length) @ rows, u / length


def _first_bluntness(residual: Array, cost: Cost, u: Array) -> float:
    """Return the q at which a row that is newly broken gets a dual about as large as the others'.

    A blunter kink would lose what the duals already know of which rows bind.
    """
    broken = (u == 0) & (cost(residual) > 0)
    if not (broken.any() and u.any()):
        return _BLUNTNESS[0]
    q = np.median(np.abs(residual[broken])) / (_NEW_DUAL * np.abs(u[u != 0]).mean())
    return float(np.clip(q, _BLUNTNESS[-1], _BLUNTNESS[0]))


def _minimised(gram: Array, target: Array, cost: Cost, y: Array) -> tuple[Array, Array]:
    """Take Newton steps in z = y·rows, until one leaves every row on the piece where it began."""
    q, reached = float(cost.q), gram @ y
    free = (target - reached) / q  # what each dual would be without its bounds
    for _ in range(_MAX_STEPS):
        u = cost.clip(free)
        side, step = np.sign(free - u), u - y
        if len(curved := np.flatnonzero(side == 0)):
            matrix = gram.take(curved, axis=0).take(curved, axis=1)
            matrix[np.diag_indices(len(curved))] += q
            factor = lapack.dpotrf(matrix.T, clean=0, overwrite_a=1)[0]
            step[curved] -= lapack.dpotrs(factor, (gram @ step)[curved])[0]
        moved = gram @ step
        exact = np.array_equal(np.sign(free - moved / q - cost.clip(free - moved / q)), side)
        length = 1.0 if exact else _best_length(y, step, moved, free, cost)
        y, free = y + length * step, free - length * moved / q
        if exact or not length:
            break
    return y, cost.clip(free)


def _best_length(y: Array, step: Array, moved: Array, free: Array, cost: Cost) -> float:
    """Find where the objective's slope along a direction, which is piecewise linear, is zero."""
    q = float(cost.q)
    start, bend, change = y @ moved, step @ moved, -moved / q

    def slope(length: float) -> float:
        return float(start + length * bend + q * (cost.clip(free + length * change) @ change))

    with np.errstate(all="ignore"):
        corners = np.append((cost.lo - free) / change, (cost.hi - free) / change)
    lengths = np.concatenate([[0.0], np.sort(corners[(corners > 0) & (corners < 1)]), [1.0]])
    low, high = 0, len(lengths) - 1
    at_low, at_high = slope(0.0), slope(1.0)
    if at_low >= 0 or at_high <= 0:
        return float(at_low < 0)
    while high - low > 1:
        if (found := slope(lengths[middle := (low + high) // 2])) < 0:
            low, at_low = middle, found
        else:
            high, at_high = middle, found
    return float(lengths[low] + (lengths[high] - lengths[low]) * at_low / (at_low - at_high))
