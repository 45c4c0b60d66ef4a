"""Bound a spline on a whole box by its control values, in any number of features.

A spline lies between the least and the largest of its control values, and so does a derivative.
Each control value is a sum with one entry from every term's table, so there are far too many to
list. But the least can be found by variable elimination.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np

from kblp._components.elimination import Elimination, Picks, Scope, count_of
from kblp._util.numerics import EPS, Array

Shares: TypeAlias = dict[Scope, float]
"""A factor for each term, where only a part of it counts."""

# Control values drawn in all, and for each row of the last feature. More cost more than they save.
_DRAWS = 32
_DRAWS_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class ControlNet:
    """The control values of an operator's result: a constant, plus one entry from each table.

    Attributes
    ----------
    controls, places
        Per feature, the rows that make the tables from the spline's, and where each has most say.
    of_one
        Per feature, its operator applied to the constant 1.
    gains, noise
        An entry's rounding error is at most its table's `noise` times its rows' `gains`. A slope
        between two close knots has a large gain, which is thus not held against any other.
    rounding
        A bound on the rounding error that is common to all control values.
    """

    tables: Mapping[Scope, Array]
    controls: Sequence[Array]
    places: Sequence[Array]
    of_one: Array
    gains: Sequence[Array]
    noise: Mapping[Scope, float]
    constant: float
    rounding: float = 0.0

    @property
    def lower_bound(self) -> float:
        """A number that the operator's result is never below, whatever the rounding."""
        tables = {scope: table - self.errors(scope) for scope, table in self.tables.items()}
        return replace(self, tables=tables).least - self.rounding

    @property
    def least(self) -> float:
        """The least control value, with no allowance for rounding."""
        return self.constant + float(self._elimination.least.min())

    @property
    def cost(self) -> int:
        """The work of bounding it, in passes over a number."""
        return 4 * (self._elimination.entries + sum(table.size for table in self.tables.values()))

    def errors(self, scope: Scope) -> Array:
        """Return a bound on the rounding error of each entry of a table."""
        gains = reduce(np.multiply.outer, (self.gains[j] for j in scope))
        return self.noise.get(scope, 0.0) * gains

    def less(self, floor: Array, constant: float) -> "ControlNet":
        """Add a constant, and take off the plane a·x + c, as it is at the places."""
        tables = dict(self.tables)
        size = abs(self.constant) + abs(constant) + abs(floor[-1])
        for k in np.flatnonzero(floor[:-1]).tolist():
            tables[k,] = tables.get((k,), 0.0) - floor[k] * self.places[k]
            size += np.abs(floor[k] * self.places[k]).max()
        constant += self.constant - floor[-1]
        rounding = rounding_of(size, len(tables))
        return replace(self, tables=tables, constant=constant, rounding=rounding)

    def floor_at(self, floor: Array, picks: Picks) -> Array:
        """Return the plane that `less` took off, at some control values."""
        sloping = np.flatnonzero(floor[:-1]).tolist()
        parts = (floor[k] * self.places[k][picks[k,][:, 0]] for k in sloping)
        return sum(parts, start=np.full(count_of(picks), floor[-1]))

    def lowest(self) -> Picks:
        """Return the least control value for each row of the feature that is eliminated last."""
        return self._elimination.backtrack(np.arange(len(self._elimination.least)), np.zeros(1))

    def below(self, level: float) -> Picks:
        """Return the least control value, which must be below a level, and others that are.

        Raising the least alone would only show the next. So others are drawn at random.
        """
        depths = np.nan_to_num(level - (self.constant + self._elimination.least))
        broken = np.flatnonzero(depths > 0)
        draws = max(_DRAWS // len(broken), _DRAWS_PER_ROW)
        noise = np.outer(depths[broken], np.linspace(0, 1, draws)).ravel()
        picks = self._elimination.backtrack(np.repeat(broken, draws), noise)
        entries = (table[tuple(picks[scope].T)] for scope, table in self.tables.items())
        values, distinct = np.unique(sum(entries, start=self.constant), return_index=True)
        kept = distinct[(values < level) | (values == values[0])]
        return {scope: positions[kept] for scope, positions in picks.items()}

    def points(self, picks: Picks) -> Array:
        """Return a point near each of some control values; shape (count, d)."""
        points = np.tile([places[0] for places in self.places], (count_of(picks), 1))
        for scope, positions in picks.items():
            for feature, column in zip(scope, positions.T, strict=True):
                points[:, feature] = self.places[feature][column]
        return points

    @cached_property
    def _elimination(self) -> Elimination:
        differentiated = tuple(not value for value in self.of_one)  # these are in every table
        return Elimination(self.tables, tuple(map(len, self.controls)), late=differentiated)


def rounding_of(sizes: float, operations: int) -> float:
    """Return a bound on the rounding of a sum of products whose magnitudes add up to `sizes`."""
    return (operations + 64) * EPS * sizes
