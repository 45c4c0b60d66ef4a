"""Quick sums of many kernel functions, with proved bounds on their errors.

The sum is Σⱼ weights[j]·exp(−‖target − sources[j]‖²), at each target. With the centres as sources
and the rows as targets, both scaled by √μ, that is K·α. The other way round it is Kᵀu.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from kblp._components.component import Estimate
from kblp._data.mesh import mesh_box
from kblp._util.deferred import special
from kblp._util.numerics import EPS, Array
from kblp._util.threads import chunks, over_rows

_MAX_DEGREE = 128
_MAX_TERMS = 500_000
_BINS = 32  # sources are grouped by their distance from the origin, to bound the series' tails
_TERMS_PER_KERNEL = 40  # terms of a series that take as long as one kernel value
# NumPy's single-precision exp is within 4 units of the last place. Its argument adds less than 1.
_SINGLE_ERROR = 8 * float(np.finfo(np.float32).eps)


def in_single_precision(
    targets: Array, sources: Array, weights: Array, root: bool
) -> Estimate | None:
    """Sum Gaussians, or Laplacians with `root`, in a third of the time and to six digits.

    Squared distances come from one matrix product. That cancels if the points are far apart for
    the kernel's width, and then there is no estimate.
    """
    lengths = [np.einsum("ij,ij->i", side, side) for side in (targets, sources)]
    cancelled = 8 * (targets.shape[1] + 8) * EPS * float(lengths[0].max() + lengths[1].max())
    error = math.sqrt(cancelled) if root else cancelled
    if not error < 10 * _SINGLE_ERROR:
        return None
    left = np.column_stack([targets, lengths[0], np.ones(len(targets))])
    right = np.vstack([2 * sources.T, -np.ones(len(sources)), -lengths[1]])
    values = np.empty(len(targets))
    for rows in chunks(slice(0, len(targets)), len(sources)):
        exponents = left[rows] @ right
        single = exponents.astype(np.float32)
        if root:
            np.negative(np.sqrt(np.abs(single, out=single), out=single), out=single)
        exponents[:] = np.exp(single, out=single)
        np.matmul(exponents, weights, out=values[rows])
    return Estimate(values, (error + _SINGLE_ERROR) * float(np.abs(weights).sum()))


def by_series(targets: Array, sources: Array, weights: Array, within: float) -> Estimate | None:
    """Sum Gaussians through a series that separates x from y, if that is quicker.

    Along one feature, exp(−(x − y)²) = Σₖ φₖ(x)·φₖ(y), where φₖ(x)² is the Poisson probability of k
    at the mean 2x². By Cauchy–Schwarz, what a finite sum leaves out is at most the geometric mean
    of the two Poisson tails. No factor exceeds 1, so the features' errors simply add. Enough
    terms are taken to leave out less than `within`, and rounding comes on top of that.
    """
    features = targets.shape[1]
    worth = _TERMS_PER_KERNEL * len(targets) * len(sources) / (len(targets) + len(sources))
    worth = min(worth, _MAX_TERMS)
    if worth < max(8**features, 10_000):
        return None
    middle = mesh_box(sources).mean(axis=1)
    targets = targets - middle
    sources = sources - middle
    tails = [_tails(x, y, np.abs(weights)) for x, y in zip(targets.T, sources.T, strict=True)]
    degrees = [int(np.argmax(tail <= within / (features + 1))) for tail in tails]
    error = sum(float(tail[degree]) for tail, degree in zip(tails, degrees, strict=True))
    terms = math.prod(degrees)
    steps = len(sources) + terms + 16 * features * _MAX_DEGREE
    error += steps * EPS * float(np.abs(weights).sum())
    if not 0 < terms <= worth:
        return None

    def gather(share: slice) -> Array:
        pieces = _expanded(sources, share, degrees)
        return np.asarray(sum((left * weights[rows]) @ right.T for rows, left, right in pieces))

    moments = sum(over_rows(gather, len(sources), terms // _TERMS_PER_KERNEL))
    values = np.empty(len(targets))

    def spread(share: slice) -> None:
        for rows, left, right in _expanded(targets, share, degrees):
            values[rows] = np.einsum("ij,ij->j", left, moments @ right)

    over_rows(spread, len(targets), terms // _TERMS_PER_KERNEL)
    return Estimate(values, error)


def _tails(targets: Array, sources: Array, sizes: Array) -> Array:
    """Bound one feature's error at any target, for each number of terms from 0 up."""
    distance = np.abs(sources)
    counts = np.arange(1, _MAX_DEGREE + 1)[:, None]
    edges = np.linspace(0, distance.max(), _BINS + 1)[1:]
    mass = np.bincount(np.searchsorted(edges, distance), sizes, _BINS)
    tails = np.sqrt(special.gammainc(counts, 2 * np.append(edges, np.abs(targets).max()) ** 2))
    return np.append(np.inf, 1.01 * tails[:, -1] * (tails[:, :-1] @ mass))


def _expanded(
    points: Array, share: slice, degrees: list[int]
) -> Iterator[tuple[slice, Array, Array]]:
    """Yield a few rows at a time, with all products of φ over each half of the features."""
    order = np.argsort(degrees)[::-1]
    half = len(degrees) // 2
    width = math.prod(degrees[k] for k in order[half:])
    for slab in chunks(share, max(degrees)):
        factors = [_phi(points[slab, k], degrees[k]) for k in order]
        for piece in chunks(slice(0, slab.stop - slab.start), width):
            parts = [phi[:, piece] for phi in factors]
            left = reduce(_outer, parts[:half] or [np.ones((1, piece.stop - piece.start))])
            rows = slice(slab.start + piece.start, slab.start + piece.stop)
            yield rows, left, reduce(_outer, parts[half:])


def _phi(x: Array, count: int) -> Array:
    phi: Array = np.multiply.outer(np.sqrt(2 / np.arange(count).clip(1)), x)
    phi[0] = np.exp(-x * x)
    for k in range(1, count):
        phi[k] *= phi[k - 1]
    return phi


def _outer(first: Array, second: Array) -> Array:
    return (first[:, None] * second).reshape(-1, first.shape[1])
