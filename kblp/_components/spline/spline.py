"""A sum of spline curves, and of surfaces in two or three features."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kblp._components.component import Component, Over
from kblp._components.control_net import ControlNet, rounding_of
from kblp._components.elimination import Scope
from kblp._components.enclosure import Enclosure, SeriesEnclosure
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._components.spline.axis import Axis, transformed
from kblp._components.spline.formula import spline_formula
from kblp._components.spline.point import Locator, term_at
from kblp._components.spline.series import SplineSeries
from kblp._data.features import Feature
from kblp._util.formula import Value
from kblp._util.numerics import Array, Axes
from kblp._util.saved import Count, Number, require, shaped
from kblp._util.threads import each_chunk
from kblp._util.wording import counted


@dataclass(frozen=True, eq=False)
class Spline(Component):
    """A sum of terms. Each has a scope, and a table of coefficients for those features' B-splines.

    A table has one dimension for each feature. A curve whose feature is held, or integrated out,
    leaves a `constant`.
    """

    axes: Sequence[Axis]
    scopes: Sequence[tuple[Count, ...]]
    coefficients: Sequence[Array]
    constant: Number = 0.0

    kind = "spline"
    piecewise = True
    takes_missing = True

    @classmethod
    def of(cls, axes: Sequence[Axis], tables: Mapping[Scope, Array]) -> "Spline":
        """Return the spline with these tables."""
        # Laid out as they will be after loading, since the layout can change a sum's last bit.
        return cls(axes, tuple(tables), [np.ravel(table) for table in tables.values()])

    @cached_property
    def tables(self) -> dict[Scope, Array]:
        """Each term's table."""
        pairs = zip(self.scopes, self.coefficients, strict=True)
        return {scope: flat.reshape([self.axes[j].size for j in scope]) for scope, flat in pairs}

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the sum, a derivative or an integral; shape (len(points),)."""
        if over:
            feature, low, high = over[0]
            integral = self._contracted(
                feature, self.axes[feature].integrals(low, high), high - low
            )
            return integral(points, axes, over[1:])
        values = np.full(len(points), 0.0 if axes else self.constant)
        tables = {scope: table for scope, table in self.tables.items() if set(axes) <= set(scope)}
        features = {j for scope in tables for j in scope}

        def fill(rows: slice) -> None:
            own = {j: self.axes[j].values(points[rows, j], axes.count(j)) for j in features}
            for scope, table in tables.items():
                partial = own[scope[0]] @ table.reshape(len(table), -1)
                for j in scope[1:]:
                    partial = partial.reshape(len(partial), own[j].shape[1], -1)
                    partial = np.einsum("pi,pij->pj", own[j], partial)
                values[rows] += partial[:, 0]

        widest = max((table.size // len(table) for table in tables.values()), default=1)
        each_chunk(fill, len(points), max(widest // 4, 32))
        return values

    def at(self, x: Sequence[float]) -> float:
        """Evaluate the sum at one point."""
        places = list(map(Locator.values, self._locators, x))
        total = self.constant
        for scope, table in self._lists:
            total += term_at(table, [places[j] for j in scope])
        return total

    def slopes_at(self, x: Sequence[float]) -> Array:
        """Return its slopes at one point."""
        places = list(map(Locator.values, self._locators, x))
        changes = list(map(Locator.slopes, self._locators, x))
        slopes = [0.0] * len(x)
        for scope, table in self._lists:
            for k in scope:
                slopes[k] += term_at(table, [changes[j] if j == k else places[j] for j in scope])
        return np.array(slopes)

    @cached_property
    def _locators(self) -> list[Locator]:
        return list(map(Locator, self.axes))

    @cached_property
    def _lists(self) -> list[tuple[Scope, Any]]:
        return [(scope, table.tolist()) for scope, table in self.tables.items()]

    @property
    def features(self) -> frozenset[int]:
        """All of them."""
        return frozenset(range(len(self.axes)))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return sum(map(len, self.coefficients))

    @property
    def summary(self) -> str:
        """How many terms there are of each order."""
        orders = sorted(Counter(map(len, self.scopes)).items())
        nouns = "curve", "pair", "triple"
        return ", ".join(counted(count, nouns[order - 1]) for order, count in orders)

    @property
    def terms(self) -> dict[Scope, "Spline"]:
        """Each term by itself."""
        return {scope: Spline.of(self.axes, {scope: table}) for scope, table in self.tables.items()}

    @property
    def offset(self) -> float:
        """The constant."""
        return self.constant

    @property
    def strength(self) -> float:
        """About the terms' mean squares, if their features were independent."""
        return sum(
            float(transformed(table**2, [self.axes[j].average[None] for j in scope]).sum())
            for scope, table in self.tables.items()
        )

    @property
    def typical(self) -> Array:
        """About the medians, and the commonest levels."""
        return np.array([axis.middle for axis in self.axes])

    def knots(self, feature: int) -> Array:
        """Return a feature's knots."""
        return self.axes[feature].knots

    def missing_differs(self, box: Array | None) -> set[int]:
        """Return the features that some training rows lacked, or of which a box has only a part."""
        if box is None:
            return {j for j, axis in enumerate(self.axes) if axis.has_missing}
        return {j for scope in self.scopes for j in scope if self.axes[j].missing_differs(*box[j])}

    def corners(self, feature: int) -> Array:
        """Return where it becomes flat along a feature."""
        used = any(feature in scope for scope in self.scopes)
        return self.axes[feature].corners if used else np.zeros(0)

    def keeping(self, wanted: Callable[[frozenset[int]], bool]) -> "Spline":
        """Return the constant, and the terms whose features are wanted."""
        kept = {scope: table for scope, table in self.tables.items() if wanted(frozenset(scope))}
        return replace(Spline.of(self.axes, kept), constant=self.constant)

    def output(self, position: int) -> "Spline":
        """Return the spline of one output."""
        *others, last = self.axes
        row = last.values(np.array([1.0 * position]))[0]
        return replace(self._contracted(len(others), row, 1.0), axes=others)

    def control_net(self, operator: TensorOperator) -> ControlNet:
        """Return the control values of an operator's result."""
        along = (_control_rows(axis, operator, j) for j, axis in enumerate(self.axes))
        controls, places, gains = zip(*along, strict=True)
        of_one = np.array([sum(each.of_one for each in own) for own in operator.factors])
        vanishing = operator.differentiated
        tables = {}
        noise = {}
        for scope, table in self.tables.items():
            if vanishing <= set(scope):
                outside = np.delete(of_one, scope).prod()
                tables[scope] = outside * transformed(table, [controls[j] for j in scope])
                noise[scope] = rounding_of(abs(outside) * np.abs(table).max(), len(self.tables))
        return ControlNet(
            tables, controls, places, of_one, gains, noise, self.constant * of_one.prod()
        )

    def enclosure(self, order: int, over: Over = ()) -> Enclosure:
        """Enclose the spline by its series."""
        return SeriesEnclosure(SplineSeries(self.axes, self.tables, over, self.constant))

    def formula(self, x: Sequence[Value]) -> Value | float:
        """Write the sum down."""
        return self.constant + spline_formula(self.axes, self.tables, x)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a spline that was read from a file, if it does not suit these features."""
        validate_axes(self.axes, self.scopes, features)
        require(len(set(self.scopes)) == len(self.coefficients), "each term needs its own table")
        for scope, flat in zip(self.scopes, self.coefficients, strict=False):
            shaped(flat, "a term's coefficients", math.prod(self.axes[j].size for j in scope))

    def _contracted(self, feature: int, row: Array, of_one: float) -> "Spline":
        """Apply a functional along a feature, given its value at each B-spline and at 1."""
        tables: dict[Scope, Array] = {}
        constant = of_one * self.constant
        for scope, table in self.tables.items():
            rest = tuple(j for j in scope if j != feature)
            if rest == scope:
                own = of_one * table
            else:
                own = np.tensordot(row, table, (0, scope.index(feature)))
            if not rest:
                constant += float(own)
                continue
            tables[rest] = tables.get(rest, 0.0) + own
        return replace(Spline.of(self.axes, tables), constant=constant)


def validate_axes(
    axes: Sequence[Axis], scopes: Iterable[Scope], features: Sequence[Feature]
) -> None:
    """Refuse axes and scopes that were read from a file, if they do not suit these features."""
    require(len(axes) == len(features), "a spline needs an axis for each feature")
    for axis, feature in zip(axes, features, strict=True):
        axis.validate(feature)
    for scope in scopes:
        in_order = list(scope) == sorted(set(scope) & set(range(len(axes))))
        require(in_order and 0 < len(scope) <= 3, "a term's features must be positions, in order")


def _control_rows(axis: Axis, operator: TensorOperator, j: int) -> tuple[Array, Array, Array]:
    """Return a feature's control rows, their places, and how much each can magnify rounding."""
    limits = operator.box[j]
    low, high = np.where(np.isinf(limits), np.clip(limits, *axis.knots[[0, -1]]), limits)
    first = operator.factors[j][0]
    if first.is_functional:
        rows = np.sum([each.factor * _functional(axis, each) for each in operator.factors[j]], 0)
        return rows, np.array([low]), np.abs(rows).sum(axis=1)
    if first.by_cell:
        rows, places = axis.cells(low, high, first.order)
    else:
        rows, places = axis.controls(low, high, first.order, operator.splits.get(j, ()))
    if j in operator.may_be_missing and axis.missing_differs(low, high):
        rows = np.vstack([rows, axis.values(np.array([math.nan]))])
        places = np.append(places, low)
    rows = first.factor * rows
    gains = np.abs(rows).sum(axis=1)
    if first.by_cell and len(rows) % 3 == 0:  # a cell's three rows are sums of the same terms
        gains = np.repeat(gains.reshape(-1, 3).max(axis=1), 3)
    return rows, places, gains


def _functional(axis: Axis, operator: AxisOperator) -> Any:
    """Apply a functional to each of an axis's B-splines; shape (1, size)."""
    if operator.over:
        return axis.integrals(*operator.over)[None]
    return axis.values(np.array([operator.at]), operator.order)
