"""The kernel of a GAM: Gaussian bumps, in coordinates that are each a curve of one feature.

The curves give each feature its own scale. They also straighten a skewed one, give levels and
missing values a place, and keep the sum flat beyond their knots.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._components.component import Over
from kblp._components.spline.axis import Axis
from kblp._components.spline.formula import spline_formula
from kblp._components.spline.point import Locator, term_at
from kblp._data.features import Feature
from kblp._util.deferred import distance
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.numerics import Array, Axes, spans
from kblp._util.saved import Count, require, shaped

_FEW_DIFFERENCES = 2**20  # NumPy takes 2 ms for so many. SciPy is quicker, once imported in 100 ms
_MAX_CENTERS = 5000  # in a file: an interval holds a square matrix of this size


def gaussian(points: Array, centers: Array) -> Array:
    """Return exp(−‖point − centre‖²) for every pair; shape (len(points), len(centers))."""
    values = distance.cdist(points, centers, "sqeuclidean")
    return np.asarray(np.exp(np.negative(values, out=values), out=values))


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Where a feature's values lie: k curves, whose B-spline coefficients are (axis.size, k)."""

    feature: Count
    axis: Axis
    curves: Array

    def __call__(self, points: Array, order: int = 0) -> Array:
        """Evaluate the curves, or a derivative; shape (len(points), k)."""
        # Unlike BLAS, this sums each row in one order, wherever in a table the row is.
        values = self.axis.values(points[:, self.feature], order)
        return np.asarray(np.einsum("ij,jk->ik", values, self.curves))

    def at(self, x: Sequence[float]) -> list[float]:
        """Evaluate the curves at one point."""
        locator, curves = self._lists
        place = [locator.values(x[self.feature])]
        return [term_at(curve, place) for curve in curves]

    def slopes_at(self, x: Sequence[float]) -> list[float]:
        """Return their slopes at one point."""
        locator, curves = self._lists
        change = [locator.slopes(x[self.feature])]
        return [term_at(curve, change) for curve in curves]

    @cached_property
    def _lists(self) -> tuple[Locator, list[list[float]]]:
        return Locator(self.axis), self.curves.T.tolist()

    def formulas(self, x: Sequence[Value]) -> list[Value | float]:
        """Write the curves down for an export."""
        own = x[self.feature : self.feature + 1]
        return [spline_formula([self.axis], {(0,): curve}, own) for curve in self.curves.T]


@dataclass(frozen=True, eq=False)
class Bumps:
    """The functions exp(−‖z(x) − c‖²). z is all the `coordinates`, and c a row of `centers`."""

    coordinates: Sequence[Coordinates]
    centers: Array

    @cached_property
    def features(self) -> list[int]:
        """The feature of each of the `coordinates`."""
        return [own.feature for own in self.coordinates]

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate them, or a derivative; shape (len(points), len(centers))."""
        if not self.depend_on(axes):
            return np.zeros((len(points), len(self.centers)))
        if over:
            raise InputError("a GAM's kernel takes no rule on an integral")
        values = self.at_coordinates(np.hstack([own(points) for own in self.coordinates]))
        if not axes:
            return values
        # By the chain rule, with e for the exponent: (eᵉ)′ = e′·eᵉ, and (eᵉ)″ = (e′² + e″)·eᵉ.
        factors = math.prod(self._of_exponent(points, j, 1) for j in axes)
        if axes == axes[:1] * 2:
            factors += self._of_exponent(points, axes[0], 2)
        return values * factors

    def at_coordinates(self, z: Array) -> Array:
        """Evaluate them at some values of z; shape (len(z), len(centers))."""
        if len(z) * self.centers.size > _FEW_DIFFERENCES:
            return gaussian(z, self.centers)
        return np.asarray(np.exp(-np.square(z[:, :, None] - self._columns).sum(axis=1)))

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.centers.T)

    def located(self, x: Sequence[float]) -> Array:
        """Return z at one point; shape (1, width)."""
        return np.array([[z for own in self.coordinates for z in own.at(x)]])

    def depend_on(self, axes: Axes) -> bool:
        """Tell whether a derivative along these features can differ from 0."""
        return set(axes) <= set(self.features)

    def _of_exponent(self, points: Array, feature: int, order: int) -> Array:
        """Return the first or second derivative of −‖z(x) − c‖² along a feature."""
        position = self.features.index(feature)
        own = self.coordinates[position]
        centers = self.centers[:, spans(c.curves.shape[1] for c in self.coordinates)[position]]
        changes = own(points, order)
        half = (changes * own(points)).sum(axis=1, keepdims=True) - changes @ centers.T
        if order == 2:
            half += np.square(own(points, 1)).sum(axis=1, keepdims=True)
        return np.asarray(-2 * half)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse bumps that were read from a file, if they do not suit these features."""
        known = set(self.features) & set(range(len(features)))
        require(0 < len(known) == len(self.features), "a kernel's features must be positions")
        for own in self.coordinates:
            own.axis.validate(features[own.feature])
            size = own.axis.size
            shaped(own.curves, "a kernel's curves", size, max(own.curves.size // size, 1))
        width = sum(own.curves.shape[1] for own in self.coordinates)
        count = len(shaped(self.centers, "a kernel's centers", -1, width))
        require(0 < count <= _MAX_CENTERS, f"a kernel must have 1 to {_MAX_CENTERS} centers")
