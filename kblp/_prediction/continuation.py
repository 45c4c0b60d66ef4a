"""How f goes on beyond the box in which it was fitted, so that its bounds and shapes still hold.

Past an edge, f is its value on the edge, plus the distance times a constant slope. A constant slope
disturbs no shape along another feature. A slope of the right sign keeps f monotone, and one that is
as steep as any on that edge keeps it convex. Last, f is cut off at its bounds.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

import numpy as np

from kblp._components.function import Function
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._util.formula import Value
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Axes, outside
from kblp._util.saved import Count, Number, Positive, require, shaped


@dataclass(frozen=True, eq=False)
class Continuation:
    """What f is outside a box.

    Attributes
    ----------
    box
        Shape (d, 2). It is infinite along a category.
    slopes
        Below the box and above it, for each feature; shape (d, 2). NaN where no constant slope
        keeps the shapes. None if no shape is stated, so that f goes on by its own formula.
    bounds
        Between which f lies at every point.
    cycles
        For each feature along which f repeats, where a cycle starts and its length.
    """

    box: Array
    slopes: Array | None = None
    bounds: Limits = NO_LIMITS
    cycles: tuple[tuple[Count, Number, Positive], ...] = ()

    def __call__(self, f: Function, points: Array, axes: Axes = ()) -> Array:
        """Evaluate the continued f, or a derivative of it; shape (m,)."""
        beyond = outside(points, self.box)
        if not beyond.any():
            return f(points, axes)
        points = points.copy()
        for k, start, period in self.cycles:
            points[beyond[:, k], k] = start + np.mod(points[beyond[:, k], k] - start, period)
        values = self._uncut(f, points, ())
        cut = np.where(beyond.any(axis=1), values.clip(*self.cut), values)
        return np.where(cut == values, self._uncut(f, points, axes), 0 * cut) if axes else cut

    def formula(self, f: Function, x: Sequence[Any]) -> Value:
        """Write the continued f down for an export, given each feature's value."""
        x = list(x)
        beyond = [(own < low) | (own > high) for own, (low, high) in zip(x, self.box, strict=True)]
        for k, start, period in self.cycles:
            x[k] = beyond[k].choose(x[k] - period * np.floor((x[k] - start) / period), x[k])
        rise = 0.0
        for k, (below, above) in enumerate(() if self.slopes is None else self.slopes):
            low, high = self.box[k]
            rise += (x[k] < low).choose(below * (x[k] - low), 0.0)
            rise += (x[k] > high).choose(above * (x[k] - high), 0.0)
            x[k] = x[k].clip(low, high)
        value = cast(Value, f.formula(x) + rise)
        return cast(Value, reduce(operator.or_, beyond)).choose(value.clip(*self.cut), value)

    def matters(self, f: Function, box: Array, limits: Limits) -> bool:
        """Tell whether it changes f anywhere in a box (d, 2), if f is then cut off at `limits`."""
        left = self.leaves(box)
        if (left and self.cuts_within(limits)) or any(k in left for k, _, _ in self.cycles):
            return True
        if self.slopes is None:
            return False
        return any(self.slopes[k].any() or not self._is_flat_beyond(f, k) for k in left)

    def leaves(self, box: Array) -> set[int]:
        """Return the features along which a box (d, 2) reaches beyond its own."""
        return set(np.flatnonzero(outside(box.T, self.box).any(axis=0)).tolist())

    def limits_on(self, boxes: Interval) -> tuple[Interval, Interval]:
        """Bound the two limits at which it cuts f off, on boxes (ℓ, d)."""
        partly = (outside(boxes.low, self.box) | outside(boxes.high, self.box)).any(axis=1)
        wholly = ((boxes.high < self.box[:, 0]) | (boxes.low > self.box[:, 1])).any(axis=1)
        low, high = self.cut
        floor = Interval(np.where(wholly, low, -np.inf), np.where(partly, low, -np.inf))
        return floor, Interval(np.where(partly, high, np.inf), np.where(wholly, high, np.inf))

    def cuts_within(self, limits: Limits) -> bool:
        """Tell whether it cuts off any value that lies within some limits."""
        return self.cut[0] > limits[0] or self.cut[1] < limits[1]

    def edges(self, feature: int) -> Array:
        """Return the first float within the box along a feature, and the first one above it."""
        low, high = self.box[feature]
        return np.array([low, np.nextafter(high, np.inf)])

    def _is_flat_beyond(self, f: Function, feature: int) -> bool:
        first, last = self.edges(feature)
        places = np.append(f.corners(feature), f.steps(feature))
        return f.levels_off and bool(((first <= places) & (places <= last)).all())

    def validate(self, features: int) -> None:
        """Refuse a continuation that was read from a file, if it does not suit so many features."""
        low, high = shaped(self.box, "continuation.box", features, 2, finite=False).T
        in_order = (low <= high).all() and self.bounds[0] <= self.bounds[1]
        require(in_order, "a range in its continuation is reversed")
        require(all(k < features for k, _, _ in self.cycles), "a cycle is along no feature")
        if self.slopes is not None:
            shaped(self.slopes, "continuation.slopes", features, 2, finite=False)

    @property
    def cut(self) -> Limits:
        """Where f is cut off outside the box. If it is flat there, it keeps its bounds anyway."""
        return NO_LIMITS if self.slopes is not None and not self.slopes.any() else self.bounds

    def _uncut(self, f: Function, points: Array, axes: Axes) -> Array:
        if self.slopes is None:
            return f(points, axes)
        edge = points.clip(*self.box.T)
        beyond = outside(points, self.box)
        slopes = np.where(points < edge, self.slopes[:, 0], self.slopes[:, 1])
        if not axes:
            with np.errstate(over="ignore", invalid="ignore"):  # as far out as 1e308
                rises = np.where(beyond, slopes * (points - edge), 0.0)
                return np.asarray(f(edge) + rises.sum(axis=1))
        straight = slopes[:, axes[0]] if len(axes) == 1 else 0.0
        return np.where(beyond[:, list(axes)].any(axis=1), straight, f(edge, axes))
