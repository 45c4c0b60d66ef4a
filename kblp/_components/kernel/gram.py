"""The kernel at every pair of centres, factorised for the l2 penalty αᵀKα/2."""

import numpy as np

from kblp._util.deferred import linalg
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.threads import each_chunk
from kblp.kernels import Gaussian, Kernel, Laplacian, Linear, evaluate_kernel

_NEGLIGIBLE = 64 * EPS  # of the largest diagonal entry: a smaller pivot is mostly rounding
_INDEFINITE = 1e-8  # of that entry: what L·Lᵀ misses of a semidefinite K is far less


def surely_semidefinite(kernel: Kernel) -> bool:
    """Tell whether a kernel is known to be positive semidefinite at any points."""
    return type(kernel) in (Gaussian, Laplacian, Linear)


def gram_of(kernel: Kernel, centers: Array) -> Array:
    """Return the kernel at every pair of centres; shape (n, n)."""
    size = len(centers)
    job = f'penalty="l2" with {size:,} centres'
    require_memory(32 * size**2, job, 'use fewer centres, or penalty="l1"')
    gram = np.empty((size, size))

    def fill(rows: slice) -> None:
        gram[rows] = evaluate_kernel(kernel, centers[rows], centers)

    each_chunk(fill, size, size)
    return gram


def pivoted_cholesky(kernel: Kernel, centers: Array) -> tuple[Indices, Array]:
    """Return some centres, and the lower triangle L with K = L·Lᵀ at them.

    A centre is left out if the others give its function to within rounding.
    """
    gram = gram_of(kernel, centers)
    largest = gram.diagonal().max()
    packed, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, _NEGLIGIBLE * largest)
    order = pivots - 1
    factor = np.tril(packed[:rank].T)
    if not surely_semidefinite(kernel):
        missed = np.abs(gram[np.ix_(order, order)] - factor @ factor.T).max()
        if missed > _INDEFINITE * largest:
            raise InputError(
                'penalty="l2" needs a kernel that is positive semidefinite at the centres, '
                'and this one is not; use another kernel, or penalty="l1"'
            )
    return order[:rank], factor[:rank]
