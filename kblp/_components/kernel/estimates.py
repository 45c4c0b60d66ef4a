"""Quick sums of many kernel values, each with a proved bound on its error.

The sum is Σⱼ weights[j]·k(target, sources[j]), at each target. With the centres as sources that is
f; with the rows as sources it is Kᵀu. Points come scaled so that the kernel is exp(−‖x − y‖²) or
exp(−‖x − y‖), and shifted so that the sources lie round the origin.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import gammainc

from kblp._components.component import Estimate
from kblp._data.mesh import mesh_box
from kblp._util.numerics import EPS, Array
from kblp._util.threads import chunks, each_chunk, over_rows
from kblp.kernels import Gaussian, Laplacian

_MAX_DEGREE = 128
_MAX_TERMS = 500_000
_BINS = 32  # sources are grouped by their distance from the origin, to bound the series' tails
_TERMS_PER_KERNEL = 40  # terms of a series that take as long as one kernel value


def estimated_sum(
    kernel: Any, targets: Array, sources: Array, weights: Array, within: float
) -> Estimate | None:
    """Estimate K(targets, sources)·weights, if the kernel is the Gaussian or the Laplacian."""
    if type(kernel) not in (Gaussian, Laplacian) or not (len(targets) and len(sources)):
        return None
    root = type(kernel) is Laplacian
    rate = kernel.mu if root else np.sqrt(kernel.mu)
    middle = mesh_box(sources).mean(axis=1)
    targets = (targets - middle) * rate
    sources = (sources - middle) * rate
    series = None if root else by_series(targets, sources, weights, within)
    return series or by_products(targets, sources, weights, root, within)


def by_products(
    targets: Array, sources: Array, weights: Array, root: bool, within: float
) -> Estimate | None:
    """Find the squared distances as ‖x‖² − 2x·y + ‖y‖², which is one matrix product.

    That cancels, by at most `slip`. The Gaussian then moves by no more than that, and the
    Laplacian, which takes a `root`, by no more than its square root.
    """
    features = targets.shape[1]
    lengths = np.einsum("ij,ij->i", sources, sources)
    reach = math.sqrt(lengths.max()) + math.sqrt(features) * max(targets.max(), -targets.min())
    slip = (features + 8) * EPS * reach * reach
    each = math.sqrt(2 * slip) if root else 2 * slip
    error = (each + (len(sources) + 8) * EPS) * float(np.abs(weights).sum())
    if not (error <= within and slip < 1):
        return None
    right = np.vstack([2 * sources.T, -np.ones(len(sources)), -lengths])
    if root:
        right = -right
        right[-1] += slip  # so that no square comes out negative
    values = np.zeros(len(targets))

    left = np.column_stack(
        [targets, np.einsum("ij,ij->i", targets, targets), np.ones(len(targets))]
    )

    def fill(rows: slice) -> None:
        block = left[rows] @ right
        if root:
            np.negative(np.sqrt(block, out=block), out=block)
        values[rows] = np.exp(block, out=block) @ weights

    each_chunk(fill, len(targets), len(sources))
    return Estimate(values, error)


def by_series(targets: Array, sources: Array, weights: Array, within: float) -> Estimate | None:
    """Sum Gaussians through a series that separates x from y, if that is quicker.

    Along one feature, exp(−(x − y)²) = Σₖ φₖ(x)·φₖ(y), where φₖ(x)² is the Poisson probability of k
    at the mean 2x². By Cauchy–Schwarz, what a finite sum leaves out is at most the geometric mean
    of the two Poisson tails. No factor exceeds 1, so the features' errors simply add.
    """
    features = targets.shape[1]
    worth = _TERMS_PER_KERNEL * len(targets) * len(sources) / (len(targets) + len(sources))
    worth = min(worth, _MAX_TERMS)
    if worth < max(8**features, 10_000):
        return None
    tails = [_tails(x, y, np.abs(weights)) for x, y in zip(targets.T, sources.T, strict=True)]
    degrees = [int(np.argmax(tail <= within / (features + 1))) for tail in tails]
    error = sum(float(tail[degree]) for tail, degree in zip(tails, degrees, strict=True))
    terms = math.prod(degrees)
    steps = len(sources) + terms + 16 * features * _MAX_DEGREE
    error += steps * EPS * float(np.abs(weights).sum())
    if not (error <= within and 0 < terms <= worth):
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
    tails = np.sqrt(gammainc(counts, 2 * np.append(edges, np.abs(targets).max()) ** 2))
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
