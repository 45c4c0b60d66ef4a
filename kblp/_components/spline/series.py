"""Taylor series of a spline on boxes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from kblp._components.component import Over, volume
from kblp._components.control_net import rounding_of
from kblp._components.elimination import Scope
from kblp._components.series import Series, exponents
from kblp._components.spline.axis import Axis
from kblp._util.intervals import EVERYTHING
from kblp._util.numerics import Array, Axes, Indices
from kblp._util.taylor import shared

_LOOSE = 1e-3  # of a term's range: a smaller error is not worth a look at its coefficients


class _Expanded(NamedTuple):
    """`Axis.series` for a feature, and a bound on its functions' total magnitude."""

    series: Array
    past: Array
    bound: Array


@dataclass(frozen=True, eq=False)
class SplineSeries:
    """Each term is a polynomial on the piece that holds a box's middle, and strays past a knot."""

    axes: Sequence[Axis]
    tables: Mapping[Scope, Array]
    over: Over = ()
    constant: float = 0.0

    @cached_property
    def rates(self) -> Array:
        """The knots per unit of each feature."""
        rates = np.array([len(axis.knots) / (np.ptp(axis.knots) or 1.0) for axis in self.axes])
        rates[[j for j, _, _ in self.over]] = 0.0
        return rates

    def order(self, size: int) -> int:
        """Return the degree of the series."""
        return 2

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""
        return sum(table.size + 2000 for table in self.tables.values()) + 4000 * len(self._used)

    def series(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        """Expand the derivative `along` some features."""
        powers = exponents(len(free), 2)
        column = {tuple(np.repeat(free, row).tolist()): k for k, row in enumerate(powers)}
        expanded = {j: self._along(j, middle, radius, along.count(j)) for j in self._used}
        coefficients = np.zeros((len(middle), len(powers)))
        coefficients[:, 0] = 0.0 if along else self.constant * volume(self.over)
        shares = np.zeros(middle.shape)
        sizes = np.abs(coefficients[:, 0])
        for scope, table in self.tables.items():
            if not set(along) <= set(scope):
                continue
            length = volume(tuple(each for each in self.over if each[0] not in scope))
            own = [expanded[j] for j in scope]
            kept, errors = self._term(scope, own, column)
            size = np.abs(table).max() * np.prod([each.bound for each in own], axis=0)
            if not (along or self.over):
                self._narrow(scope, kept, errors, size, middle, radius)
            coefficients += length * kept
            shares[:, scope] += length * errors
            sizes += length * (size + errors.sum(axis=1))
        remainder = shares.sum(axis=1) + rounding_of(1.0, 27 * len(self.tables)) * sizes
        return Series(coefficients, remainder, EVERYTHING, shares)

    def _term(
        self, scope: Scope, own: Sequence[_Expanded], column: Mapping[Axes, int]
    ) -> tuple[Array, Array]:
        """Return a term's coefficients up to second order, and the rest's size for each feature."""
        polynomial = np.tensordot(own[0].series, self.tables[scope], 1)
        for k, each in enumerate(own[1:], 1):
            moved = np.moveaxis(polynomial, k + 1, -1)
            polynomial = np.moveaxis(np.einsum("b...i,bpi->b...p", moved, each.series), -1, k + 1)
        kept = np.zeros((len(polynomial), len(column)))
        errors = np.zeros((len(polynomial), len(scope)))
        for degrees in product(range(3), repeat=len(scope)):
            monomial = tuple(np.repeat(scope, degrees).tolist())
            if monomial in column:
                kept[:, column[monomial]] = polynomial.T[degrees[::-1]]
            else:
                errors += np.outer(np.abs(polynomial.T[degrees[::-1]]), degrees) / sum(degrees)
        for k, each in enumerate(own):
            others = math.prod(other.bound for other in own if other is not each)
            errors[:, k] += others * (each.past @ self._largest_jumps[scope][k])
        return kept, errors

    def _narrow(
        self, scope: Scope, kept: Array, errors: Array, size: Array, middle: Array, radius: Array
    ) -> None:
        """Put a term's range in place of its series, on the boxes where that says more.

        Over several knots, the polynomial of one piece strays far more than the term does.
        """
        table = self.tables[scope]
        loose = np.flatnonzero(errors.sum(axis=1) > _LOOSE * np.ptp(table))
        low, high = self._range(scope, middle[loose], radius[loose])
        better = (high - low) / 2 < errors[loose].sum(axis=1)
        rows = loose[better]
        kept[rows] = 0.0
        kept[rows, 0] = (low + high)[better] / 2
        errors[rows] = shared((high - low)[better] / 2, (radius[rows] * self.rates)[:, scope])
        size[rows] = np.abs(table).max()

    def _range(self, scope: Scope, middle: Array, radius: Array) -> tuple[Array, Array]:
        """Return the least and the largest coefficient of a term that counts on each box."""
        ends = [self.axes[j].active(middle[:, j], radius[:, j]) for j in scope]
        distinct, positions = np.unique(np.hstack(ends), axis=0, return_inverse=True)
        blocks = [self.tables[scope][*map(slice, row[::2], row[1::2])] for row in distinct.tolist()]
        low = np.array([block.min() for block in blocks])
        return low[positions.ravel()], np.array([block.max() for block in blocks])[
            positions.ravel()
        ]

    def _along(self, j: int, middle: Array, radius: Array, order: int) -> _Expanded:
        axis = self.axes[j]
        series, past = axis.series(middle[:, j], radius[:, j], order)
        for _, low, high in (limits for limits in self.over if limits[0] == j):
            series[:] = past[:] = 0.0
            series[:, 0] = axis.integrals(low, high)
        bound = np.abs(series).sum(axis=(1, 2)) + past @ np.abs(axis.jumps).sum(axis=1)
        return _Expanded(series, past, bound)

    @cached_property
    def _used(self) -> set[int]:
        return set().union(*self.tables)

    @cached_property
    def _largest_jumps(self) -> dict[Scope, list[Array]]:
        def along(table: Array, k: int, axis: Axis) -> Array:
            rows = np.moveaxis(table, k, 0).reshape(axis.size, -1)
            return np.asarray(np.abs(axis.jumps @ rows).max(axis=1))

        return {
            scope: [along(table, k, self.axes[j]) for k, j in enumerate(scope)]
            for scope, table in self.tables.items()
        }
