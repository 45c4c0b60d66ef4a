"""Sums over a grid of functions that are products over the features, as Gaussians are.

The values on a whole grid then follow from one small matrix per axis, its factor, and a matrix
product, with almost no calls to exp.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from kblp._data.mesh import Grid, Mesh
from kblp._util.numerics import Array, Indices, Mask
from kblp._util.threads import chunks, each_chunk, over_rows

_MAX_FACTOR_ENTRIES = 2 * 10**7
_MAX_FEATURES = 24  # with two values each, more would not fit in memory
_MIN_SHARE = 0.05  # with fewer of the grid's points wanted, visiting only those is as fast


@dataclass(frozen=True, eq=False)
class GridPoints:
    """The points of a grid that `kept` marks, given each feature's values.

    `order` lists the features from the one that varies slowest to the one that varies fastest.
    """

    axes: list[Array]
    kept: Mask
    order: list[int]

    @classmethod
    def of(cls, mesh: Mesh, kept: Mask) -> "GridPoints | None":
        """Return the grid that a mesh is, if any. An array from `numpy.meshgrid` is one."""
        if isinstance(mesh, Grid):
            return cls(mesh._axes(), kept, [*range(len(mesh.bounds))])
        if not isinstance(mesh, np.ndarray) or mesh.shape[1] > _MAX_FEATURES:
            return None
        # A feature's stride is the position at which it first changes.
        strides = [int(np.argmax(x != x[0])) or len(mesh) for x in mesh.T]
        order = sorted(range(len(strides)), key=lambda k: -strides[k])
        edges = [len(mesh), *(strides[k] for k in order)]
        shape = [outer // inner for outer, inner in pairwise(edges)]
        if math.prod(shape) != len(mesh):
            return None
        axes = [mesh[: edges[j] : strides[k], k] for j, k in enumerate(order)]
        lines = zip(order, np.ix_(*axes), strict=True)
        if not all((mesh[:, k].reshape(shape) == line).all() for k, line in lines):
            return None
        return cls([axes[j].copy() for j in np.argsort(order)], kept, order)

    def suits(self, functions: int, rows: int) -> bool:
        """Tell whether factors are the faster way to reach `rows` of the points."""
        longest = max(map(len, self.axes))
        return (
            len(self.kept) > longest
            and rows >= _MIN_SHARE * len(self.kept)
            and 0 < longest * functions <= _MAX_FACTOR_ENTRIES
        )

    def times(self, factors: list[Array], alpha: Array) -> Array:
        """Return K·alpha at the points."""
        *leading, last = (factors[k] for k in self.order)
        values = np.empty((len(self.kept) // len(last), len(last)))

        def fill(lines: slice) -> None:
            np.matmul(_products(leading, lines) * alpha, last.T, out=values[lines])

        each_chunk(fill, len(values), len(alpha))
        return values.ravel()[self._positions]

    def transposed_times(self, factors: list[Array], rows: Indices, u: Array) -> Array:
        """Return Kᵀu over some of the points."""
        *leading, last = (factors[k] for k in self.order)
        spread = np.zeros(len(self.kept))
        spread[rows if isinstance(self._positions, slice) else self._positions[rows]] = u
        weights = spread.reshape(-1, len(last))

        def add_up(share: slice) -> Array:
            total = np.zeros(last.shape[1])
            for lines in chunks(share, len(total)):
                total += (_products(leading, lines) * (weights[lines] @ last)).sum(axis=0)
            return total

        return np.asarray(sum(over_rows(add_up, len(weights), last.shape[1])))

    @cached_property
    def _positions(self) -> Indices | slice:
        return slice(None) if self.kept.all() else np.flatnonzero(self.kept)


def _products(factors: list[Array], lines: slice) -> Array:
    """Multiply the factors' rows for some lines of the grid; shape (lines, n)."""
    indices = np.unravel_index(np.arange(lines.start, lines.stop), [len(f) for f in factors])
    return np.asarray(math.prod(f[i] for f, i in zip(factors, indices, strict=True)))
