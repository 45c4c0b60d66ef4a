"""The intercept, and perhaps a linear term: the last component of every function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kblp._components.component import Component, Over, Part, volume
from kblp._components.control_net import ControlNet, Shares
from kblp._components.elimination import Picks
from kblp._components.enclosure import Enclosure, SeriesEnclosure
from kblp._components.series import Series
from kblp._data.features import Feature
from kblp._util.formula import Value
from kblp._util.intervals import between
from kblp._util.numerics import EPS, Array, Axes, Indices
from kblp._util.saved import Number, require, shaped


@dataclass(frozen=True, eq=False)
class PlaneBasis(Part):
    """The constant 1, and then each feature as (x − shift) / scale. Both may be empty."""

    shift: Array = field(default_factory=lambda: np.zeros(0))
    scale: Array = field(default_factory=lambda: np.zeros(0))

    kind = "plane basis"

    @property
    def size(self) -> int:
        """One more than the number of linear weights."""
        return 1 + len(self.scale)

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the constant and the linear functions."""
        values = np.zeros((len(points), self.size))
        if not axes:
            values[:, 0] = 1.0
            # A straight line's mean is its value in the middle.
            values[:, 1:] = (_in_middle(points, over)[:, : self.size - 1] - self.shift) / self.scale
        elif len(self.scale) and len(axes) == 1:
            values[:, 1 + axes[0]] = 1 / self.scale[axes[0]]
        return values * volume(over)

    def component(self, w: Array) -> "Plane":
        """Return the plane with this intercept and these weights."""
        return Plane(self, float(w[0]), w[1 : self.size])

    def coefficients(self, other: Component) -> Array:
        """Return another plane's intercept, and such of its weights as this one has."""
        assert isinstance(other, Plane)
        return np.concatenate([[other.b], other.w, np.zeros(self.size)])[: self.size]

    def control_rows(self, net: ControlNet, picks: Picks, shares: Shares | None) -> Array:
        """Return the intercept's part in some control values."""
        rows = super().control_rows(net, picks, shares)
        rows[:, 0] = net.of_one.prod()
        return rows

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a linear term of other features."""
        count = len(features) if self.scale.size else 0
        shaped(self.shift, "a plane's shift", count)
        require((shaped(self.scale, "a plane's scale", count) > 0).all(), "scale must be positive")


@dataclass(frozen=True, eq=False)
class Plane(Component):
    """b + w·(x − shift) / scale."""

    basis: PlaneBasis
    b: Number
    w: Array

    kind = "plane"

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the plane, a derivative or an integral."""
        if len(self.w) and not (axes or over):  # its columns would take three more passes
            return np.asarray((points - self.basis.shift) / self.basis.scale @ self.w + self.b)
        varying = points if len(self.w) else points[:1]  # a constant is worked out only once
        values = self.basis.columns(varying, axes, over) @ np.append(self.b, self.w)
        return np.broadcast_to(values, len(points))

    def at(self, x: Sequence[float]) -> float:
        """Evaluate the plane at one point."""
        return super().at(x) if len(self.w) else self.b

    @property
    def features(self) -> frozenset[int]:
        """All, if there is a linear term, and else none."""
        return frozenset(range(len(self.w)))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.basis.size

    @property
    def offset(self) -> float:
        """The intercept, if that is all."""
        return 0.0 if len(self.w) else self.b

    @property
    def summary(self) -> str:
        """The linear term, if any weight is used."""
        return "a linear term" if self.w.any() else ""

    @property
    def parameters(self) -> dict[str, Any]:
        """The intercept, and any weights."""
        return {"b": self.b, "w": self.w} if len(self.w) else {"b": self.b}

    def formula(self, x: Sequence[Value]) -> Value | float:
        """Write the plane down."""
        parts = zip(self.w, x, self.basis.shift, self.basis.scale, strict=False)
        return sum((w * ((own - shift) / scale) for w, own, shift, scale in parts), start=self.b)

    def enclosure(self, order: int, over: Over = ()) -> Enclosure:
        """Enclose the plane by its series, which is exact but for rounding."""
        return SeriesEnclosure(_PlaneSeries(self, over))

    def keeping(self, wanted: Callable[[frozenset[int]], bool]) -> "Plane":
        """Return the whole plane, since every function has one."""
        return self

    def largest_value(self, box: Array) -> float:
        """Return a bound on the plane's magnitude."""
        return float(np.abs(self.basis.columns(box.T)).max(axis=0) @ np.abs([self.b, *self.w]))

    def gradient(self, points: Array, axes: Axes) -> Array:
        """Return the weights, per unit of each feature. Those of a derivative are 0."""
        slopes = self.w / self.basis.scale if len(self.w) and not axes else 0.0
        return np.broadcast_to(slopes, points.shape)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse weights of other features."""
        self.basis.validate(features)
        shaped(self.w, "w", self.size - 1)


@dataclass(frozen=True, eq=False)
class _PlaneSeries:
    plane: Plane
    over: Over

    rates = np.zeros(1)

    def order(self, size: int) -> int:
        return 1

    def cost(self, size: int) -> int:
        return self.plane.size

    def series(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        plane = self.plane
        gradient = np.zeros(middle.shape[1])
        if not along:
            gradient[: len(plane.w)] = volume(self.over) * plane.w / plane.basis.scale
            gradient[[k for k, _, _ in self.over]] = 0.0
        columns = plane.basis.columns(middle, along, self.over)
        weights = np.append(plane.b, plane.w)
        slopes = (radius * gradient)[:, free]
        swing = np.abs(slopes).sum(axis=1)
        error = (plane.size + 16) * EPS * (np.abs(columns) @ np.abs(weights) + swing)
        value = columns @ weights
        reach = swing + 2 * error
        return Series(np.column_stack([value, slopes]), error, between(-reach, reach) + value)


def _in_middle(points: Array, over: Over) -> Array:
    """Move points to the middle of an integral's range."""
    for k, low, high in over:
        points = np.where(np.arange(points.shape[1]) == k, low / 2 + high / 2, points)
    return points
