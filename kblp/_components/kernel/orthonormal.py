"""Kernel functions made orthonormal, so that the l2 penalty αᵀKα/2 becomes ‖w‖²/2.

With K = L·Lᵀ, the columns are K(x, centres)·L⁻ᵀ and α = L⁻ᵀ·w. A pivoted Cholesky factorisation
finds L, and leaves out each centre whose function the others give to within rounding.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from kblp._components.basis import Basis, Function, Over
from kblp._components.kernel.basis import KernelBasis, KernelSum
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import EPS, Array
from kblp._util.threads import each_chunk
from kblp.kernels import Gaussian, Laplacian, Linear

_NEGLIGIBLE = 64 * EPS  # of the largest diagonal entry: a smaller pivot is mostly rounding
_INDEFINITE = 1e-8  # of the largest entry: what L·Lᵀ misses of a semidefinite K is far less


@dataclass(frozen=True, eq=False)
class Orthonormal(Basis):
    """The functions of `kernels`, combined by the inverse of the lower triangle `factor`."""

    kernels: KernelBasis
    factor: Array
    spread: Array
    standardize: bool

    @classmethod
    def of(cls, basis: KernelBasis) -> "Orthonormal":
        """Factorise the kernel at the centres, or refuse one that has no such factor."""
        gram = gram_of(basis)
        largest = max(gram.max(), -gram.min())
        packed, pivots, rank, _ = lapack.dpstrf(gram, _NEGLIGIBLE * largest, lower=1)
        order, factor = pivots - 1, np.tril(packed[:, :rank])
        if not surely_semidefinite(basis):
            missed = np.abs(gram[np.ix_(order, order)] - factor @ factor.T).max()
            if missed > _INDEFINITE * largest:
                raise InputError(
                    'penalty="l2" needs a kernel that is positive semidefinite at the centres, '
                    'and this one is not; use another kernel, or penalty="l1"'
                )
        triangle = np.asfortranarray(factor[:rank])
        return cls(basis.subset(order[:rank]), triangle, basis.spread, basis.standardize)

    @property
    def size(self) -> int:
        """The number of centres that are kept."""
        return self.kernels.size

    @property
    def linear(self) -> int:
        """The number of linear weights."""
        return self.kernels.linear

    @property
    def magnitude(self) -> float:
        """The size of the functions' values."""
        return float(self.kernels.magnitude**0.5)

    def curved(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the orthonormal functions; shape (len(points), size)."""
        return self._solve(self.kernels.curved(points, axes, over).T, transposed=False).T

    def affine(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the constant and the linear functions."""
        return self.kernels.affine(points, axes, over)

    def function(self, w: Array) -> KernelSum:
        """Return the sum of kernel functions that these coefficients stand for."""
        alpha = self._solve(w[: self.size], transposed=True)
        return self.kernels.function(np.append(alpha, w[self.size :]))

    def coefficients(self, f: Function) -> Array | None:
        """Return the coefficients that give f's values at the centres."""
        if not isinstance(f, KernelSum) or (own := self.kernels.coefficients(f)) is None:
            return None
        centers = self.kernels.centers
        values = f(centers) - self.affine(centers) @ own[self.size :]
        similar = f.basis.kernel == self.kernels.kernel  # another's values can need a huge w
        return np.append(self._solve(values * similar, transposed=False), own[self.size :])

    def _solve(self, right: Array, transposed: bool) -> Array:
        if not right.size:
            return right
        return np.asarray(
            lapack.dtrtrs(self.factor, right, lower=1, trans=1 if transposed else 0)[0]
        )


def surely_semidefinite(basis: KernelBasis) -> bool:
    """Tell whether the kernel is known to be positive semidefinite at any points."""
    return type(basis.kernel) in (Gaussian, Laplacian, Linear)


def gram_of(basis: KernelBasis) -> Array:
    """Return the kernel at every pair of centres; shape (n, n)."""
    job = f'penalty="l2" with {basis.size:,} centres'
    require_memory(32 * basis.size**2, job, 'use fewer centres, or penalty="l1"')
    gram = np.empty((basis.size, basis.size))

    def fill(rows: slice) -> None:
        gram[rows] = basis.curved(basis.centers[rows])

    each_chunk(fill, basis.size, basis.size)
    return gram
