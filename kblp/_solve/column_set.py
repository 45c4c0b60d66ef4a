"""Which centres a round's LP holds. A centre left out would help if its |Dᵀu| exceeds 1."""

import numpy as np

from kblp._inputs import Array, Indices
from kblp._solve.sampling import draw, largest

_FIRST = 200
_FEW = 500  # this many centres cost little more than _FIRST, so all of them start
_ADDED = 0.7  # per centre in use, in each round
_SPARE = 0.4  # unused centres kept per centre in use: the closest to being wanted
_LEAST = 60


def first_centers(count: int, alpha: Array | None, rng: np.random.Generator) -> Indices:
    """Start from the centres that an earlier answer uses, or from a random few."""
    if alpha is not None and alpha.any():
        return np.union1d(np.flatnonzero(alpha), rng.permutation(count)[:_LEAST])
    return np.arange(count) if count <= _FEW else np.sort(rng.permutation(count)[:_FIRST])


def excess(centers: Indices, correlations: Array) -> Array:
    """Return by how much each centre left out breaks its constraint in the dual."""
    broken = np.maximum(np.abs(correlations) - 1, 0.0)
    broken[centers] = 0.0
    return broken


def next_centers(
    centers: Indices, alpha: Array, correlations: Array, may_drop: bool, rng: np.random.Generator
) -> Indices:
    """Keep the centres in use and those closest to it, and draw from those that would help."""
    used = np.count_nonzero(alpha)
    broken = excess(centers, correlations)
    wanted = np.flatnonzero(broken)
    added = wanted[draw(broken[wanted], int(max(_LEAST, _ADDED * used)), rng)]
    if may_drop:
        merit = np.where(alpha[centers] != 0, np.inf, np.abs(correlations[centers]))
        centers = centers[largest(merit, int(used + max(_LEAST / 2, _SPARE * used)))]
    centers = np.union1d(centers, added)
    # With nearly all of them in, the rest cost less to hold than to watch.
    return np.arange(len(alpha)) if len(centers) > 0.75 * len(alpha) else centers
