"""Taylor series of a spline on boxes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from kblp._components.component import Over, volume
from kblp._components.control_net import rounding_of
from kblp._components.elimination import Scope
from kblp._components.series import Series, exponents
from kblp._components.spline.axis import Axis
from kblp._util.intervals import EVERYTHING
from kblp._util.numerics import Array, Axes, Indices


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
        coefficients = np.zeros((len(middle), len(powers)))
        coefficients[:, 0] = 0.0 if along else self.constant * volume(self.over)
        remainder = rounding_of(1.0, 27 * len(self.tables)) * np.abs(coefficients[:, 0])
        local = {}
        past = {}
        bound = {}
        for j in self._used:
            local[j], past[j], bound[j] = self._along(j, middle, radius, along.count(j))
        for scope, table in self.tables.items():
            if not set(along) <= set(scope):
                continue
            length = volume(tuple(each for each in self.over if each[0] not in scope))
            polynomial = np.tensordot(local[scope[0]], length * table, 1)
            for k, j in enumerate(scope[1:], 1):
                moved = np.moveaxis(polynomial, k + 1, -1)
                polynomial = np.moveaxis(np.einsum("b...i,bpi->b...p", moved, local[j]), -1, k + 1)
            for degrees in product(range(3), repeat=len(scope)):
                monomial = tuple(np.repeat(scope, degrees).tolist())
                if monomial in column:
                    coefficients[:, column[monomial]] += polynomial.T[degrees[::-1]]
                else:
                    remainder += np.abs(polynomial.T[degrees[::-1]])
            for k, j in enumerate(scope):
                others = math.prod(bound[i] for i in scope if i != j)
                remainder += length * others * (past[j] @ self._largest_jumps[scope][k])
            sizes = length * np.abs(table).max() * math.prod(bound[j] for j in scope)
            remainder += rounding_of(1.0, 27 * len(self.tables)) * sizes
        return Series(coefficients, remainder, EVERYTHING)

    def _along(self, j: int, middle: Array, radius: Array, order: int) -> tuple[Array, ...]:
        """Return `Axis.series` for a feature, and a bound on its functions' total magnitude."""
        axis = self.axes[j]
        series, past = axis.series(middle[:, j], radius[:, j], order)
        for _, low, high in (limits for limits in self.over if limits[0] == j):
            series[:] = past[:] = 0.0
            series[:, 0] = axis.integrals(low, high)
        return series, past, np.abs(series).sum(axis=(1, 2)) + past @ np.abs(axis.jumps).sum(axis=1)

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
