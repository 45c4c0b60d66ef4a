"""A grid of nodes that stands for any points, as far as a Gaussian can tell.

A Gaussian's values at the points are `read` from its values at the nodes. Weights at the points
are `spread` to the nodes, by the transpose of that. Lengths are in units in which the narrowest
Gaussian is exp(−2x²).
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import chebyshev

from kblp._data.mesh import mesh_box
from kblp._util.deferred import sparse
from kblp._util.numerics import Array, Indices
from kblp._util.threads import each_chunk

FETCH = 14
"""Work is counted in a matrix product's operations. To read one number takes as long as so many."""

PANEL_NODES = {1.0: 20, 4.0: 44}
"""For a panel's width, the nodes across it with which the error is below rounding.

Narrow panels take less work for each point, and wide ones make a smaller grid.
"""

_ENTRIES_PER_KERNEL = 2  # of a partial sum, which take as long as one kernel value
_MAX_BATCH = 128  # points of one panel in one small matrix product; more are no faster


class Nodes(Protocol):
    """A grid of nodes. `work` is that of one read or spread.

    Arrays over the nodes are flat, and the last feature varies fastest.
    """

    work: float

    @property
    def axes(self) -> list[Array]:
        """The nodes' coordinates along each feature."""

    def read(self, values: Array) -> Array:
        """Return the values at the points, given those at the nodes."""

    def spread(self, weights: Array) -> Array:
        """Return weights at the nodes, given those at the points."""


class OwnGrid:
    """The grid of all the points' own coordinates. It is small if they lie on one."""

    def __init__(self, points: Array) -> None:
        self._points = points
        self.axes = [np.unique(x) for x in points.T]
        self._shape = tuple(map(len, self.axes))
        self.work = FETCH * (2.0 * len(points) + math.prod(self._shape))

    def read(self, values: Array) -> Array:
        """Pick each point's node."""
        return values.take(self._positions)

    def spread(self, weights: Array) -> Array:
        """Add up the weights of each node's points."""
        return np.asarray(np.bincount(self._positions, weights, math.prod(self._shape)), float)

    @cached_property
    def _positions(self) -> Indices:
        indices = tuple(map(np.searchsorted, self.axes, self._points.T))
        return np.asarray(np.ravel_multi_index(indices, self._shape))


class _Batches(NamedTuple):
    """The points, sorted by panel into batches of one size. A panel's last batch is padded."""

    slots: Indices  # (points,): each point's place among all the batches
    panels: Indices  # (batches,): each batch's panel
    members: "sparse.csr_array"  # (panels, batches): the same, as ones
    lagrange: Array  # (features, batches, nodes across a panel, size of a batch)


class Panels:
    """Cubes, in each of which a polynomial through Chebyshev nodes interpolates.

    This is one level of the black-box fast multipole method (Fong and Darve, 2009).
    """

    def __init__(self, points: Array, width: float) -> None:
        self._points = points
        self._width = width
        self._degree = PANEL_NODES[width]
        box = mesh_box(points)
        self._low = box[:, 0]
        self._counts = [max(math.ceil(extent / width), 1) for extent in np.ptp(box, axis=1)]
        self._features = len(box)
        self._total = math.prod(self._counts)
        self._batch = int(np.clip(len(points) // self._total // 16 * 8, 8, _MAX_BATCH))
        nodes = self._degree**self._features
        fetched = self._features * self._degree + 2 * nodes // self._degree
        padded = len(points) + min(self._total, len(points)) * self._batch / 2
        self.work = padded * (2 * nodes + FETCH * fetched) + 2.0 * FETCH * self._total * nodes

    @cached_property
    def axes(self) -> list[Array]:
        """The nodes along each feature, panel after panel."""
        within = (1 + chebyshev.chebpts1(self._degree)) / 2
        return [
            low + self._width * np.add.outer(np.arange(count), within).ravel()
            for low, count in zip(self._low, self._counts, strict=True)
        ]

    def read(self, values: Array) -> Array:
        """Interpolate, along one feature after another."""
        slots, panels, _, lagrange = self._batches
        by_axis = values.reshape([n for count in self._counts for n in (count, self._degree)])
        by_panel = by_axis.transpose(np.argsort(self._interleaved))
        tables = by_panel.reshape(self._total, -1, self._degree)
        found = np.empty((len(panels), self._batch))

        def interpolate(some: slice) -> None:
            *leading, last = lagrange[:, some]
            partial = tables[panels[some]] @ last
            for factor in reversed(leading):
                lines = partial.reshape(len(partial), -1, self._degree, self._batch)
                partial = np.einsum("blnp,bnp->blp", lines, factor)
            found[some] = partial[:, 0]

        self._each_chunk(interpolate)
        return found.take(slots)

    def spread(self, weights: Array) -> Array:
        """Share each weight among the nodes of its panel."""
        slots, panels, members, lagrange = self._batches
        padded = np.zeros((len(panels), 1, self._batch))
        padded.ravel()[slots] = weights
        tables = np.empty((len(panels), self._degree ** (self._features - 1), self._degree))

        def share(some: slice) -> None:
            *leading, last = lagrange[:, some]
            partial = padded[some]
            for factor in leading:
                outer = partial[:, :, None] * factor[:, None]
                partial = outer.reshape(len(outer), -1, self._batch)
            np.matmul(partial, last.mT, out=tables[some])

        self._each_chunk(share)
        sums = members @ tables.reshape(len(panels), -1)
        by_panel = sums.reshape(*self._counts, *[self._degree] * self._features)
        return np.asarray(by_panel.transpose(self._interleaved).ravel())

    @property
    def _interleaved(self) -> list[int]:
        """The order of axes that takes (panels..., nodes...) to (panel, node, panel, node...)."""
        return [j for k in range(self._features) for j in (k, self._features + k)]

    def _each_chunk(self, work: Callable[[slice], None]) -> None:
        width = self._batch * self._degree ** max(self._features - 1, 1) // _ENTRIES_PER_KERNEL
        each_chunk(work, len(self._batches.panels), width)

    @cached_property
    def _batches(self) -> _Batches:
        place = (self._points - self._low) / self._width
        cells = np.minimum(place.astype(np.intp), np.array(self._counts) - 1)
        panel = np.ravel_multi_index(tuple(cells.T), self._counts)
        order = np.argsort(panel)
        crowd = np.bincount(panel, minlength=self._total)
        batches = -(-crowd // self._batch)
        padding = self._batch * batches - crowd
        slots = np.empty(len(panel), dtype=np.intp)
        slots[order] = np.arange(len(panel)) + (np.cumsum(padding) - padding)[panel[order]]
        panels = np.repeat(np.arange(self._total), batches)
        ones = np.ones(len(panels)), (panels, np.arange(len(panels)))
        members = sparse.csr_array(ones, shape=(self._total, len(panels)))
        within = np.zeros((self._features, len(panels) * self._batch))
        within[:, slots] = 2 * (place - cells).T - 1
        lagrange = _lagrange(within.reshape(-1, self._batch), self._degree)
        return _Batches(
            slots, panels, members, lagrange.reshape(len(within), -1, *lagrange.shape[1:])
        )


def _lagrange(x: Array, degree: int) -> Array:
    """Return each node's Lagrange polynomial at some batches of x in [−1, 1].

    This is the barycentric formula. At a node, the tiny offset gives 1 there and 0 elsewhere.
    """
    nodes = chebyshev.chebpts1(degree)[:, None]
    weights = (-1) ** np.arange(degree)[:, None] * np.sqrt(1 - nodes**2)
    values = np.empty((len(x), degree, x.shape[1]))

    def fill(some: slice) -> None:
        terms = np.subtract(x[some, None], nodes, out=values[some])
        terms += 1e-100
        np.divide(weights, terms, out=terms)
        terms *= 1 / terms.sum(axis=1, keepdims=True)

    each_chunk(fill, len(x), values[0].size)
    return values
