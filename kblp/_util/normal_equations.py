"""The one place that factorises penalised normal equations."""

from functools import reduce
from operator import iadd

import numpy as np

from kblp._util.deferred import linalg
from kblp._util.numerics import Array, Mask
from kblp._util.threads import chunks, over_rows

_SYRK_PER_KERNEL = 300  # entries of a matrix product that take as long as one kernel value
_CHUNK_WIDTH = 100  # cuts the rows into thousands, which BLAS needs to reach its full speed


def weighted_gram(matrix: Array, weights: Array) -> Array:
    """Return matrixᵀ·diag(weights)·matrix, on all cores."""

    def product(rows: slice) -> Array:
        block = matrix[rows] * np.sqrt(weights[rows, None])
        return block.T @ block  # NumPy sees that both are one array, and calls syrk

    def gram(share: slice) -> Array:
        return reduce(iadd, map(product, chunks(share, _CHUNK_WIDTH)))

    return reduce(iadd, over_rows(gram, len(matrix), matrix.shape[1] ** 2 // _SYRK_PER_KERNEL))


class NormalEquations:
    """The Cholesky factor R of a Gram matrix plus a diagonal penalty: RᵀR = gram + diag(penalty).

    Attributes
    ----------
    factor
        R, an upper triangle.
    definite
        False if rounding made the matrix indefinite. Nothing else may then be used.
    """

    def __init__(self, gram: Array, penalty: Array | Mask | float) -> None:
        matrix = gram.copy()
        matrix.flat[:: len(matrix) + 1] += penalty
        self.diagonal = matrix.diagonal().copy()
        # The transpose is the same matrix, in the order that LAPACK can overwrite.
        self.factor, failed = linalg.lapack.dpotrf(matrix.T, overwrite_a=1)
        self.definite = not failed

    def solve(self, right: Array) -> Array:
        """Return (RᵀR)⁻¹·right."""
        return self.unwhiten(self.whiten(right))

    def whiten(self, right: Array) -> Array:
        """Return R⁻ᵀ·right: gradients, or columns of them, where the Hessian is the identity."""
        return self._triangular(right, transposed=True)

    def unwhiten(self, right: Array) -> Array:
        """Return R⁻¹·right: from those coordinates back to coefficients."""
        return self._triangular(right, transposed=False)

    @property
    def inverse(self) -> Array:
        """(RᵀR)⁻¹, which is a posterior's covariance."""
        upper = linalg.lapack.dpotri(self.factor)[0] if self.factor.size else self.factor
        return np.asarray(upper + np.triu(upper, 1).T)

    @property
    def log_determinant(self) -> float:
        """That of RᵀR."""
        return 2 * float(np.log(self.factor.diagonal()).sum())

    def _triangular(self, right: Array, transposed: bool) -> Array:
        if not right.size:  # LAPACK refuses an empty system
            return right
        return np.asarray(linalg.lapack.dtrtrs(self.factor, right, trans=1 if transposed else 0)[0])
