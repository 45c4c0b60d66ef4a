"""A sum of spline curves, and of surfaces in two or three features."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from kblp._components.basis import Function, Over, Series, exponents, volume
from kblp._components.net import Look, Net, Reading, Scope, rounding_of
from kblp._components.spline.axis import Axis
from kblp._util.intervals import EVERYTHING
from kblp._util.numerics import Array, Indices
from kblp._util.threads import each_chunk


@dataclass(frozen=True, eq=False)
class Spline(Function):
    """f = intercept + Σ terms. A term is a table of coefficients for its features' B-splines.

    `tables` has an entry for each term: its features in order, and one dimension for each.
    """

    axes: Sequence[Axis]
    intercept: float
    tables: Mapping[Scope, Array]

    levels_off = True

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return 1 + sum(table.size for table in self.tables.values())

    @property
    def spread(self) -> Array:
        """The scale of each feature; shape (d,)."""
        return np.array([axis.spread for axis in self.axes])

    def __call__(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate f, a derivative or an integral; shape (len(points),)."""
        if over:
            return self._integrated(*over[0])(points, axes, over[1:])
        return np.asarray(self.terms(points, axes).sum(axis=1) + self.intercept * (not axes))

    def terms(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate each term, or its derivative; shape (len(points), len(tables))."""
        values = np.zeros((len(points), len(self.tables)))
        wanted = {k: scope for k, scope in enumerate(self.tables) if set(axes) <= set(scope)}
        features = {j for scope in wanted.values() for j in scope}

        def fill(rows: slice) -> None:
            own = {j: self.axes[j].values(points[rows, j], axes.count(j)) for j in features}
            for k, scope in wanted.items():
                table = self.tables[scope]
                partial = own[scope[0]] @ table.reshape(len(table), -1)
                for j in scope[1:]:
                    partial = partial.reshape(len(partial), own[j].shape[1], -1)
                    partial = np.einsum("pi,pij->pj", own[j], partial)
                values[rows, k] = partial[:, 0]

        if len(points):
            widest = max((table.size // len(table) for table in self.tables.values()), default=1)
            each_chunk(fill, len(points), max(widest // 4, 32))
        return values

    def _integrated(self, feature: int, low: float, high: float) -> "Spline":
        """Return the integral along a feature, as a spline that does not depend on it."""
        return self._contracted(feature, self.axes[feature].integrals(low, high), high - low)

    def _contracted(self, feature: int, row: Array, of_one: float) -> "Spline":
        """Apply a functional along a feature, given its value at each B-spline and at 1."""
        tables: dict[Scope, Array] = {}
        for scope, table in self.tables.items():
            rest = tuple(j for j in scope if j != feature)
            own = (
                of_one * table
                if rest == scope
                else np.tensordot(row, table, (0, scope.index(feature)))
            )
            tables[rest] = tables.get(rest, 0.0) + own
        return Spline(self.axes, of_one * self.intercept + float(tables.pop((), 0.0)), tables)

    @property
    def may_lack(self) -> tuple[int, ...]:
        """The features that were missing in some training rows."""
        return tuple(j for j, axis in enumerate(self.axes) if axis.has_missing)

    def lacks_beyond(self, box: Array) -> tuple[int, ...]:
        """Return the features whose absence does not give an average of f's values in a box."""
        used = sorted({j for scope in self.tables for j in scope})
        return tuple(j for j in used if self.axes[j].lacks_beyond(*box[j]))

    def lacking(self, features: Sequence[int]) -> "Spline":
        """Return f as it is where some features are missing."""
        f = self
        for j in features:
            f = f._contracted(j, self.axes[j].values(np.array([math.nan]))[0], 1.0)
        return f

    def with_last_at(self, value: float) -> "Spline":
        """Return f with its last feature held at a value."""
        row = self.axes[-1].values(np.array([float(value)]))[0]
        held = self._contracted(len(self.axes) - 1, row, 1.0)
        return Spline(self.axes[:-1], held.intercept, held.tables)

    def net(self, reading: Reading) -> Net:
        """Return the control values of a reading."""
        controls, places, images, gains = _controls(tuple(self.axes), reading)
        vanishing = set(np.flatnonzero(images == 0))
        tables, noise = {}, {}
        for scope, table in self.tables.items():
            if vanishing <= set(scope):
                outside = np.delete(images, scope).prod()
                tables[scope] = outside * transformed(table, [controls[j] for j in scope])
                noise[scope] = rounding_of(abs(outside) * np.abs(table).max(), len(self.tables))
        constant = self.intercept * images.prod()
        rounding = rounding_of(abs(constant), len(tables))
        net = Net(constant, tables, controls, places, images, gains, noise, rounding)
        return net if reading.floor is None else net.above(reading.floor)

    def expansion(self, order: int, over: Over = ()) -> "_SplineSeries":
        """Return the series that bound f's derivatives."""
        return _SplineSeries(self, over)


def transformed(table: Array, matrices: Sequence[Array]) -> Array:
    """Multiply a table by one matrix along each of its dimensions."""
    for matrix in matrices:
        table = (matrix @ table.reshape(len(table), -1)).T.reshape(*table.shape[1:], len(matrix))
    return table


@lru_cache(maxsize=256)  # every round of a solve asks again
def _controls(
    axes: tuple[Axis, ...], reading: Reading
) -> tuple[list[Array], list[Array], Array, list[Array]]:
    """Return each feature's control rows, their places, the image of 1, and the rows' gains."""
    pairs = [
        _look(axis, reading.looks[j], reading.box[j], j in reading.may_be_missing)
        for j, axis in enumerate(axes)
    ]
    controls, places = map(list, zip(*pairs, strict=True))
    images = [sum(look.image for look in looks) for looks in reading.looks]
    gains = [_gains(rows, looks[0]) for rows, looks in zip(controls, reading.looks, strict=True)]
    return controls, places, np.array(images, dtype=float), gains


def _gains(rows: Array, look: Look) -> Array:
    """Return by how much each control row can magnify the rounding of the coefficients."""
    gains = np.abs(rows).sum(axis=1)
    if look.by_cell and len(rows) % 3 == 0:  # a cell's three rows are sums of the same terms
        return np.repeat(gains.reshape(-1, 3).max(axis=1), 3)
    return np.asarray(gains)


def _look(
    axis: Axis, looks: tuple[Look, ...], limits: Array, may_be_missing: bool
) -> tuple[Array, Array]:
    low, high = np.where(np.isinf(limits), np.clip(limits, *axis.knots[[0, -1]]), limits)
    first = looks[0]
    if first.fixed:
        rows = (
            axis.integrals(*x.over)[None] if x.over else axis.values(np.array([x.at]), x.order)
            for x in looks
        )
        scaled = (look.factor * row for look, row in zip(looks, rows, strict=True))
        return sum(scaled, start=np.zeros(1)), np.array([low])
    controls, places = (axis.cells if first.by_cell else axis.controls)(low, high, first.order)
    if may_be_missing and axis.lacks_beyond(low, high):
        controls = np.vstack([controls, axis.values(np.array([math.nan]))])
        places = np.append(places, low)
    return first.factor * controls, places


@dataclass(frozen=True, eq=False)
class _SplineSeries:
    """Each term is a polynomial on the piece that holds a box's middle, and strays past a knot."""

    f: Spline
    over: Over

    @cached_property
    def rates(self) -> Array:
        rates = np.array([len(axis.knots) / (np.ptp(axis.knots) or 1.0) for axis in self.f.axes])
        rates[[j for j, _, _ in self.over]] = 0.0
        return rates

    def order(self, size: int) -> int:
        return 2

    def cost(self, size: int) -> int:
        return self.f.size + 2000 * len(self.f.tables) + 4000 * len(self.f.axes)

    def series(self, along: tuple[int, ...], middle: Array, radius: Array, axes: Indices) -> Series:
        powers = exponents(len(axes), 2)
        column = {tuple(np.repeat(axes, row).tolist()): k for k, row in enumerate(powers)}
        coefficients, remainder = np.zeros((len(middle), len(powers))), np.zeros(len(middle))
        constant, limits = (
            0.0 if along else self.f.intercept * volume(self.over),
            {j: ends for j, *ends in self.over},
        )
        coefficients[:, column[()]] = sizes = np.full(len(middle), constant)
        sizes = np.abs(sizes)
        local, past, bound = [], [], []
        for j, axis in enumerate(self.f.axes):
            series, weights = axis.series(middle[:, j], radius[:, j], along.count(j))
            if j in limits:
                series, weights = np.zeros_like(series), np.zeros_like(weights)
                series[:, 0] = axis.integrals(*limits[j])
            local.append(series)
            past.append(weights)
            # Both the functions and their series sum, in magnitude, to no more than this.
            bound.append(np.abs(series).sum(axis=(1, 2)) + weights @ np.abs(axis.jumps).sum(axis=1))
        for scope, table in self.f.tables.items():
            if not set(along) <= set(scope):
                continue
            length = volume(tuple(each for each in self.over if each[0] not in scope))
            polynomial = np.tensordot(local[scope[0]], length * table, 1)
            for k, j in enumerate(scope[1:], 1):
                moved = np.moveaxis(polynomial, k + 1, -1)
                polynomial = np.moveaxis(np.einsum("b...i,bpi->b...p", moved, local[j]), -1, k + 1)
            for degrees in product(range(3), repeat=len(scope)):
                if (key := tuple(np.repeat(scope, degrees).tolist())) in column:
                    coefficients[:, column[key]] += polynomial.T[degrees[::-1]]
                else:
                    remainder += np.abs(polynomial.T[degrees[::-1]])
            for k, j in enumerate(scope):
                others = math.prod(bound[i] for i in scope if i != j)
                remainder += length * others * (past[j] @ self._largest_jumps[scope][k])
            sizes += length * np.abs(table).max() * math.prod(bound[j] for j in scope)
        remainder += rounding_of(1.0, 27 * len(self.f.tables)) * sizes
        return Series(coefficients, remainder, EVERYTHING)

    @cached_property
    def _largest_jumps(self) -> dict[Scope, list[Array]]:
        def along(table: Array, k: int, axis: Axis) -> Array:
            rows = np.moveaxis(table, k, 0).reshape(axis.size, -1)
            return np.asarray(np.abs(axis.jumps @ rows).max(axis=1))

        return {
            scope: [along(table, k, self.f.axes[j]) for k, j in enumerate(scope)]
            for scope, table in self.f.tables.items()
        }
