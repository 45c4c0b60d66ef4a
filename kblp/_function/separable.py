"""Gaussian kernels on a grid, one axis at a time.

exp(−Σ μₖ(xₖ − cₖ)²) is a product over the features, so the values on a whole grid follow from
one small matrix per axis and a matrix product, with almost no calls to exp.
"""

import math
from dataclasses import dataclass

import numpy as np

from kblp._function.kernel_basis import Basis
from kblp._util.inputs import Array, Mask
from kblp._util.mesh import Grid
from kblp._util.threads import chunks
from kblp.kernels import Gaussian

_MAX_FACTOR_ENTRIES = 2 * 10**7
_MIN_SHARE = 0.05  # with fewer of the grid's points kept, visiting only those is as fast


@dataclass(frozen=True, eq=False)
class GridPoints:
    """The points of a grid that `kept` marks, in the grid's order."""

    grid: Grid
    kept: Mask

    def suits(self, basis: Basis, rows: int) -> bool:
        """Tell whether this is the faster way to reach `rows` of the points."""
        return (
            type(basis.kernel) is Gaussian
            and len(self.kept) > self.grid.n
            and rows >= _MIN_SHARE * len(self.kept)
            and 0 < self.grid.n * len(basis.centers) <= _MAX_FACTOR_ENTRIES
        )

    def times(self, basis: Basis, alpha: Array) -> Array:
        """Return K·alpha at the points."""
        *leading, last = self._factors(basis)
        values = np.empty((len(self.kept) // len(last), len(last)))
        for lines in chunks(slice(0, len(values)), len(alpha)):
            values[lines] = (_products(leading, lines) * alpha) @ last.T
        return values.ravel() if self.kept.all() else values.ravel()[self.kept]

    def transposed_times(self, basis: Basis, u: Array) -> Array:
        """Return Kᵀu."""
        *leading, last = self._factors(basis)
        spread = np.zeros(len(self.kept))
        spread[self.kept] = u
        weights, total = spread.reshape(-1, len(last)), np.zeros(len(basis.centers))
        for lines in chunks(slice(0, len(weights)), len(total)):
            total += (_products(leading, lines) * (weights[lines] @ last)).sum(axis=0)
        return total

    def _factors(self, basis: Basis) -> list[Array]:
        assert isinstance(basis.kernel, Gaussian)
        mu = basis.kernel._per_feature(len(basis.scale)) / basis.scale**2
        return [
            np.exp(-mu[k] * (axis[:, None] - basis.centers[:, k]) ** 2)
            for k, axis in enumerate(self.grid._axes())
        ]


def _products(factors: list[Array], lines: slice) -> Array:
    """Multiply the factors' rows for some lines of the grid; shape (lines, n)."""
    indices = np.unravel_index(np.arange(lines.start, lines.stop), [len(f) for f in factors])
    return np.asarray(math.prod(f[i] for f, i in zip(factors, indices, strict=True)))
