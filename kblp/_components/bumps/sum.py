"""The component that sums a GAM's bumps, and the columns from which it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from kblp._components.bumps.bumps import Bumps, gaussian
from kblp._components.bumps.enclosure import BumpEnclosure
from kblp._components.component import Component, Over, Part
from kblp._components.enclosure import Enclosure
from kblp._data.features import Feature
from kblp._util.formula import Value
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array, Axes
from kblp._util.saved import Positive, shaped
from kblp._util.threads import each_chunk
from kblp._util.wording import counted

JITTER = 1e-11  # on the centres' Gram matrix: a hundred times its rounding, so that it factorises


@dataclass(frozen=True, eq=False)
class BumpSum(Component):
    """The bumps, each times its entry of `alpha`."""

    bumps: Bumps
    alpha: Array

    kind = "bumps"
    piecewise = True
    takes_missing = True
    flexible = True

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the sum, or a derivative; shape (len(points),)."""
        values = np.zeros(len(points))

        def fill(rows: slice) -> None:
            values[rows] = np.einsum("ij,j->i", self.bumps(points[rows], axes, over), self.alpha)

        if self.bumps.depend_on(axes):
            each_chunk(fill, len(points), self.size // 8)
        return values

    def at(self, x: Sequence[float]) -> float:
        """Evaluate the sum at one point."""
        return float(self.bumps.at_coordinates(self.bumps.located(x))[0] @ self.alpha)

    def slopes_at(self, x: Sequence[float]) -> Array:
        """Return its slopes at one point, by the chain rule."""
        bumps = self.bumps
        z = bumps.located(x)
        along_z = -2 * (bumps.at_coordinates(z)[0] * self.alpha) @ (z - bumps.centers)
        pairs = [(own.feature, slope) for own in bumps.coordinates for slope in own.slopes_at(x)]
        features, slopes = zip(*pairs, strict=True)
        return np.bincount(features, along_z * slopes, len(x)).astype(float)

    @property
    def features(self) -> frozenset[int]:
        """Those that have coordinates."""
        return frozenset(self.bumps.features)

    @property
    def size(self) -> int:
        """The number of bumps."""
        return len(self.alpha)

    @property
    def title(self) -> str:
        """What users call it."""
        return "kernel"

    @property
    def summary(self) -> str:
        """How many features it has."""
        return f"a kernel of {counted(len(self.features), 'feature')}"

    def largest_value(self, box: Array) -> float:
        """Return the sum's norm in the kernel's space, which bounds it by Cauchy and Schwarz."""
        return self._enclosure.gaussians.norm

    def enclosure(self, order: int, over: Over = ()) -> Enclosure | None:
        """Enclose the sum by the series of its Gaussians and of its coordinates."""
        return None if over else self._enclosure

    @cached_property
    def _enclosure(self) -> BumpEnclosure:
        return BumpEnclosure(self.bumps, self.alpha)

    def corners(self, feature: int) -> Array:
        """Return where a feature's coordinate becomes flat."""
        found = (own.axis.corners for own in self.bumps.coordinates if own.feature == feature)
        return next(found, np.zeros(0))

    def missing_differs(self, box: Array | None) -> set[int]:
        """Return its features, in a box: its value at their average is no average of its values."""
        return set() if box is None else set(self.features)

    def formula(self, x: Sequence[Value]) -> Value:
        """Write the sum down."""
        distances: Any = 0.0
        z = [each for own in self.bumps.coordinates for each in own.formulas(x)]
        for own, centers in zip(z, self.bumps.centers.T, strict=True):
            offsets = own - centers
            distances = distances + offsets * offsets
        return cast(Value, self.alpha * np.exp(-distances)).total()

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a sum that was read from a file, if it does not suit these features."""
        self.bumps.validate(features)
        shaped(self.alpha, "a kernel's alpha", len(self.bumps.centers))


@dataclass(frozen=True, eq=False)
class BumpBasis(Part):
    """Nyström's features of a Gaussian process with the standard deviation `height`.

    They are the bumps, recombined so that the process's penalty is ‖w‖²/2.
    """

    bumps: Bumps
    height: Positive

    kind = "bump basis"

    @property
    def size(self) -> int:
        """The number of bumps."""
        return len(self.bumps.centers)

    @cached_property
    def _gram(self) -> NormalEquations:
        return NormalEquations(gaussian(self.bumps.centers, self.bumps.centers), JITTER)

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the columns; shape (len(points), size)."""
        values = self.bumps(points, axes, over)
        return self.height * self._gram.whiten(values.T).T if values.any() else values

    def component(self, w: Array) -> BumpSum:
        """Return the sum of the columns, each times its entry of w."""
        return BumpSum(self.bumps, self.height * self._gram.unwhiten(w))

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a basis that was read from a file, if it does not suit these features."""
        self.bumps.validate(features)
