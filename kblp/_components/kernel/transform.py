"""Many Gaussians at many points, in a few features, as a matrix that is never written out.

A Gaussian is a product over the features, so between two grids it acts along one feature at a time.
Any other points borrow a grid from `nodes`. That gives products with K.

It gives the Newton matrix KᵀDK too, because two Gaussians multiply to one at their midpoint:

    exp(−‖x − a‖²)·exp(−‖x − b‖²) = exp(−‖a − b‖²/2)·exp(−2‖x − (a + b)/2‖²)

So an entry is the first factor times G((a + b)/2), where G(m) = Σₖ dₖ·exp(−2‖xₖ − m‖²) is one sum
of Gaussians. For ℓ points and n centres, that takes about ℓ + n² operations in place of ℓ·n².
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import product

import numpy as np

from kblp._components.kernel.nodes import FETCH, PANEL_NODES, Nodes, OwnGrid, Panels
from kblp._util.deferred import distance
from kblp._util.matrices import Matrix, Stored
from kblp._util.numerics import Array, Indices, Selection

MAX_FEATURES = 3  # in more, a panel has more nodes than a row has entries
_LEAST_WORK = 2e8  # a Newton matrix that takes less is not worth the making of nodes
_MAX_EXTENT = 200.0  # of the points, in widths of the kernel: wider, the nodes are too many
_MOST_POINTS = 500_000  # of a whole mesh, each of which takes 160 bytes per feature
_EVALUATION = 50  # operations that take as long as one kernel value in single precision
_IN_USE = 200  # centres that an answer typically has; evaluating it passes over the others
_FAINT = 1e-60  # a smaller factor counts as 0, so that no product is subnormal, which is slow


class GaussTransform:
    """The matrix exp(−rate·‖target − source‖²), for the points that two grids stand for."""

    def __init__(self, targets: Nodes, sources: Nodes, rate: float) -> None:
        self._targets = targets
        self._sources = sources
        self._rate = rate

    @property
    def work(self) -> float:
        """The operations in one product."""
        new, old = ([len(axis) for axis in side.axes] for side in (self._targets, self._sources))
        turns = (math.prod(new[: k + 1]) * math.prod(old[k:]) for k in range(len(new)))
        factors = FETCH * np.dot(new, old)
        return float(self._targets.work + self._sources.work + 2.0 * sum(turns) + factors)

    def times(self, weights: Array) -> Array:
        """Return the weighted sum of the sources' Gaussians, at each target."""
        values = self._sources.spread(weights)
        for factor in self._factors:  # each turn takes the first feature, and puts it last
            values = values.reshape(factor.shape[1], -1).T @ factor.T
        return self._targets.read(values)

    def transposed_times(self, weights: Array) -> Array:
        """Return the same, with sources and targets exchanged."""
        values = self._targets.spread(weights)
        for factor in self._factors:
            values = values.reshape(len(factor), -1).T @ factor
        return self._sources.read(values)

    @cached_property
    def _factors(self) -> list[Array]:
        pairs = zip(self._targets.axes, self._sources.axes, strict=True)
        factors = (np.exp(-self._rate * np.subtract.outer(*pair) ** 2) for pair in pairs)
        return [factor * (factor > _FAINT) for factor in factors]


def grids_for(points: Array) -> list[Nodes]:
    """Return the grids that can stand for some points."""
    return [OwnGrid(points), *(Panels(points, width) for width in PANEL_NODES)]


def quickest(targets: list[Nodes], sources: list[Nodes], rate: float) -> GaussTransform:
    """Return the transform between those two of the grids that take the least work."""
    transforms = (GaussTransform(*pair, rate) for pair in product(targets, sources))
    return min(transforms, key=lambda transform: transform.work)


class Centres:
    """The centres of some Gaussians exp(−‖x − centre‖²), and every pair of them."""

    def __init__(self, centers: Array) -> None:
        self.points = centers

    @cached_property
    def grids(self) -> list[Nodes]:
        """Those that stand for the centres."""
        return grids_for(self.points)

    @cached_property
    def midpoint_grids(self) -> list[Nodes]:
        """Those that stand for the midpoint of each pair, a centre with itself included."""
        first, second = np.triu_indices(len(self.points))
        return grids_for(np.array([(x[first] + x[second]) / 2 for x in self.points.T]).T)

    def products(self, at_midpoints: Array) -> Array:
        """Return the symmetric matrix of some values at the midpoints, times each first factor."""
        places, overlaps = self._pairs
        matrix = at_midpoints.take(places)
        matrix *= overlaps
        return matrix

    @cached_property
    def _pairs(self) -> tuple[Indices, Array]:
        count = len(self.points)
        upper = np.triu_indices(count)
        places = np.empty((count, count), dtype=np.intp)
        places[upper] = places[upper[::-1]] = np.arange(len(upper[0]))
        overlaps = np.exp(-distance.cdist(self.points, self.points, "sqeuclidean") / 2)
        return places, overlaps * (overlaps > _FAINT)


def products_if_quicker(points: Array, centres: Centres) -> GaussTransform | None:
    """Return the transform from the centres to some points, unless it is slow or too large."""
    if len(points) > _MOST_POINTS or not _suits(points, centres):
        return None
    transform = quickest(grids_for(points), centres.grids, 1.0)
    in_use = min(len(centres.points), _IN_USE)
    return transform if transform.work < _EVALUATION * in_use * len(points) else None


def _suits(points: Array, centres: Centres) -> bool:
    extents = (np.ptp(x) for side in (points, centres.points) for x in side.T)
    return points.shape[1] <= MAX_FEATURES and all(each <= _MAX_EXTENT for each in extents)


class Gaussians(Matrix):
    """The Gaussians of some centres at some points. `evaluate` writes some rows out."""

    def __init__(
        self, points: Array, centres: Centres, evaluate: Callable[[Selection], Array]
    ) -> None:
        self.shape = len(points), len(centres.points)
        self._centres = centres
        self._evaluate = evaluate
        grids = grids_for(points)
        self._kernel = quickest(grids, centres.grids, 1.0)
        self._squares = quickest(centres.midpoint_grids, grids, 2.0)

    @classmethod
    def if_quicker(
        cls, points: Array, centres: Centres, evaluate: Callable[[Selection], Array]
    ) -> "Gaussians | None":
        """Return the matrix, unless its Newton matrix is formed as quickly from stored entries."""
        stored = len(points) * len(centres.points) ** 2
        if stored < _LEAST_WORK or not _suits(points, centres):
            return None
        matrix = cls(points, centres, evaluate)
        return matrix if matrix._squares.work < stored else None

    @cached_property
    def entries(self) -> Array:
        return self._evaluate(slice(None))

    @property
    def reads_entries(self) -> bool:
        return self._kernel.work >= FETCH * math.prod(self.shape)  # as is usual in three features

    @property
    def largest(self) -> float:
        return 1.0

    def rows(self, chosen: Indices) -> Array:
        return self._evaluate(chosen)

    def times(self, w: Array) -> Array:
        return self._multiplier.times(w)

    def transposed_times(self, u: Array) -> Array:
        return self._multiplier.transposed_times(u)

    def magnitudes(self, u: Array) -> Array:
        return self.transposed_times(np.abs(u))

    def gram(self, weights: Array) -> Array:
        return self._centres.products(self._squares.times(weights))

    @cached_property
    def _multiplier(self) -> GaussTransform | Matrix:
        return Stored(self.entries) if self.reads_entries else self._kernel
