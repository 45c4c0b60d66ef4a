"""Sums over a grid of functions that are products over the features, as Gaussians are.

The values on a whole grid then follow from one small matrix per axis, its factor, and a matrix
product, with almost no calls to exp.
"""

import math
from dataclasses import dataclass

import numpy as np

from kblp._util.inputs import Array, Indices, Mask
from kblp._util.mesh import Grid
from kblp._util.threads import chunks

_MAX_FACTOR_ENTRIES = 2 * 10**7
_MIN_SHARE = 0.05  # with fewer of the grid's points wanted, visiting only those is as fast


@dataclass(frozen=True, eq=False)
class GridPoints:
    """The points of a grid that `kept` marks, in the grid's order."""

    grid: Grid
    kept: Mask

    def suits(self, functions: int, rows: int) -> bool:
        """Tell whether factors are the faster way to reach `rows` of the points."""
        return (
            len(self.kept) > self.grid.n
            and rows >= _MIN_SHARE * len(self.kept)
            and 0 < self.grid.n * functions <= _MAX_FACTOR_ENTRIES
        )

    def times(self, factors: list[Array], alpha: Array, b: float, curves: list[Array]) -> Array:
        """Return K·alpha + b at the points, plus any curves: one vector along each axis."""
        *leading, last = factors
        values = np.empty((len(self.kept) // len(last), len(last)))
        for lines in chunks(slice(0, len(values)), len(alpha)):
            values[lines] = (_products(leading, lines) * alpha) @ last.T + b
        for curve in np.ix_(*curves):
            values.reshape([len(factor) for factor in factors])[...] += curve
        return values.ravel() if self.kept.all() else values.ravel()[self.kept]

    def transposed_times(self, factors: list[Array], rows: Indices, u: Array) -> Array:
        """Return Kᵀu over some of the points."""
        *leading, last = factors
        spread = np.zeros(len(self.kept))
        spread[rows if self.kept.all() else np.flatnonzero(self.kept)[rows]] = u
        weights, total = spread.reshape(-1, len(last)), np.zeros(last.shape[1])
        for lines in chunks(slice(0, len(weights)), len(total)):
            total += (_products(leading, lines) * (weights[lines] @ last)).sum(axis=0)
        return total


def _products(factors: list[Array], lines: slice) -> Array:
    """Multiply the factors' rows for some lines of the grid; shape (lines, n)."""
    indices = np.unravel_index(np.arange(lines.start, lines.stop), [len(f) for f in factors])
    return np.asarray(math.prod(f[i] for f, i in zip(factors, indices, strict=True)))
