"""Minimise ‖z‖²/2 + Σ cost(target − rows·z), for rows with kinks, from a good guess at the duals.

This is the method of multipliers. Each kink is rounded off, at the place that the latest duals
suggest, which leaves a piecewise quadratic that a few Newton steps solve exactly. The duals of that
answer place the next, sharper, kinks. Rows that repeat each other need no special care.
"""

import numpy as np
from scipy.linalg import lapack

from kblp._program.cost import Cost
from kblp._util.inputs import Array, Mask

# The curvature q given to the kinks of rows of length 1. A blunt kink finds the rows that bind
# in few steps. Below the last value, rounding in the duals would outweigh the gain.
_BLUNTNESS = (1e-2, 3e-4, 1e-5, 3e-7, *[1e-8] * 5, *[1e-10] * 7)
_MAX_STEPS = 60


def nearest(
    rows: Array, target: Array, cost: Cost, u: Array, allowed: Array
) -> tuple[Array, Array]:
    """Return z and the duals, once each row's residual is within `allowed` of where it belongs."""
    length = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    length[length == 0] = 1.0
    rows, target, cost = rows / length[:, None], target / length, cost.rescaled(1 / length, length)
    u = cost.clip(u * length)
    z = u @ rows
    for q in _BLUNTNESS:
        before = u
        z, u = _minimised(rows, target + q * u, Cost(cost.lo, cost.hi, q), z)
        if (q * np.abs(u - before) * length <= allowed).all():
            break
    return z, u / length


def _minimised(rows: Array, target: Array, cost: Cost, z: Array) -> tuple[Array, Array]:
    """Take Newton steps until one ends with every row on the piece on which it began."""
    q = float(cost.q)
    free = (target - rows @ z) / q  # what each dual would be without its bounds
    for _ in range(_MAX_STEPS):
        u = cost.clip(free)
        side = np.sign(free - u)
        direction = _newton(rows, side == 0, q, u @ rows - z)
        change = -(rows @ direction) / q
        exact = np.array_equal(np.sign(free + change - cost.clip(free + change)), side)
        length = 1.0 if exact else _best_length(z, direction, free, change, cost)
        z, free = z + length * direction, free + length * change
        if exact or not length:
            break
    return z, cost.clip(free)


def _newton(rows: Array, curved: Mask, q: float, descent: Array) -> Array:
    """Solve (I + AᵀA/q)·x = descent for the curved rows A, through the smaller Gram matrix."""
    A = rows[curved]
    if not len(A):
        return descent
    few = len(A) <= A.shape[1]
    gram = A @ A.T if few else A.T @ A
    gram[np.diag_indices(len(gram))] += q
    factor = lapack.dpotrf(gram.T, clean=0, overwrite_a=1)[0]
    if few:
        return np.asarray(descent - lapack.dpotrs(factor, A @ descent)[0] @ A)
    return np.asarray(lapack.dpotrs(factor, q * descent)[0])


def _best_length(z: Array, direction: Array, free: Array, change: Array, cost: Cost) -> float:
    """Find where the objective's slope along a direction, which is piecewise linear, is zero."""
    start, bend, q = z @ direction, direction @ direction, float(cost.q)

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
