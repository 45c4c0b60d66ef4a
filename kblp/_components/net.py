"""Bound a spline on a whole box by its control values, in any number of features.

A spline lies between the least and the largest of its control values, and so does a derivative.
Each control value is a sum with one entry from every term's table, so there are far too many to
list. But the least is found one feature at a time, by variable elimination. Where that would need
a huge table, the terms are split into groups that each choose their own entry for the feature
(the mini-buckets of Dechter and Rish, 2003), which can only lower the bound.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import TypeAlias

import numpy as np

from kblp._util.numerics import EPS, Array, Indices

Scope: TypeAlias = tuple[int, ...]
Picks: TypeAlias = dict[Scope, Indices]
"""Some control values: for each term, their positions in its table; shape (count, order)."""
Shares: TypeAlias = dict[Scope, float]
"""A factor for each term, where only a part of it counts."""

_MAX_ENTRIES = 200_000  # of one table during the elimination: about a millisecond
# Control values drawn in all, and for each row of the last feature. More cost more than they save.
_DRAWS, _DRAWS_PER_ROW = 32, 4


@dataclass(frozen=True)
class Look:
    """One way to read f along a feature: a factor, an order of derivative, and perhaps a place.

    `over` gives the limits of an integral instead. `by_cell` asks for the rows of `Axis.cells`.
    """

    factor: float = 1.0
    order: int = 0
    at: float | None = None
    over: tuple[float, float] | None = None
    by_cell: bool = False

    @property
    def fixed(self) -> bool:
        """Whether the result is the same at any value of the feature."""
        return self.at is not None or self.over is not None

    @property
    def image(self) -> float:
        """What this makes of the function 1."""
        return (
            0.0 if self.order else self.factor * (self.over[1] - self.over[0] if self.over else 1)
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """A linear reading of f that acts on each feature by itself, at every point of a box.

    Attributes
    ----------
    looks
        For each feature, looks that are added up: either one, or several at fixed places.
    box
        Shape (d, 2). Its ends may be infinite.
    floor
        (a, c), of shape (d + 1,), if the reading is to be at least a·x + c.
    may_be_missing
        The features that may also be missing.
    """

    looks: tuple[tuple[Look, ...], ...]
    box: Array
    floor: Array | None = None
    may_be_missing: frozenset[int] = frozenset()


@dataclass(frozen=True)
class _Step:
    """Add up some tables, and take the least entries along a feature. That leaves `scope`."""

    feature: int
    tables: tuple[int, ...]
    scope: Scope


@dataclass(frozen=True, eq=False)
class Net:
    """The control values of a reading: a constant, plus one entry from each table.

    Attributes
    ----------
    controls, places
        Per feature, the rows that make the tables from the spline's, and where each has most say.
    images
        Per feature, what its rows make of the function 1.
    gains, noise
        An entry's rounding error is at most its table's `noise` times its rows' `gains`. A slope
        between two close knots has a large gain, which is thus not held against any other.
    rounding
        A bound on the rounding error that is common to all control values.
    """

    constant: float
    tables: Mapping[Scope, Array]
    controls: Sequence[Array]
    places: Sequence[Array]
    images: Array
    gains: Sequence[Array]
    noise: Mapping[Scope, float]
    rounding: float

    @property
    def least(self) -> float:
        """A number that the reading is never below."""
        tables = {scope: table - self.errors(scope) for scope, table in self.tables.items()}
        return replace(self, tables=tables).computed_least - self.rounding

    @property
    def computed_least(self) -> float:
        """The least control value, with no allowance for rounding."""
        return float(self._profile.min())

    def errors(self, scope: Scope) -> Array:
        """Return a bound on the rounding error of each entry of a table."""
        gains = reduce(np.multiply.outer, (self.gains[j] for j in scope))
        return self.noise.get(scope, 0.0) * gains

    def above(self, floor: Array) -> "Net":
        """Return the net of the reading less a·x + c, whose control values are at the places."""
        tables, size = dict(self.tables), abs(floor[-1])
        for k in np.flatnonzero(floor[:-1]).tolist():
            tables[k,] = tables.get((k,), 0.0) - floor[k] * self.places[k]
            size += np.abs(floor[k] * self.places[k]).max()
        rounding = self.rounding + rounding_of(size, len(tables))
        return replace(self, constant=self.constant - floor[-1], tables=tables, rounding=rounding)

    def floor_at(self, floor: Array, picks: Picks, count: int) -> Array:
        """Return a·x + c at some control values of the net that `above` gave."""
        sloping = np.flatnonzero(floor[:-1]).tolist()
        parts = (floor[k] * self.places[k][picks[k,][:, 0]] for k in sloping)
        return sum(parts, start=np.full(count, floor[-1]))

    def lowest(self) -> tuple[Array, Picks]:
        """Return the least control value for each row of the feature that is eliminated last."""
        return self._profile, self._traced(np.arange(len(self._profile)), np.zeros(1))

    def below(self, level: float) -> tuple[Array, Picks]:
        """Return some control values below a level, the least among them, and their picks.

        Raising the least alone would only show the next. So others are drawn at random.
        """
        broken = np.flatnonzero(self._profile < level)
        if not len(broken) or not self.tables:
            return self._profile[broken], {}
        draws = max(_DRAWS // len(broken), _DRAWS_PER_ROW)
        rows, depth = np.repeat(broken, draws), np.nan_to_num(level - self._profile[broken])
        picks = self._traced(rows, np.outer(depth, np.linspace(0, 1, draws)).ravel())
        values, distinct = np.unique(self.values(picks), return_index=True)
        kept = distinct[values < level]
        return values[values < level], {scope: at[kept] for scope, at in picks.items()}

    def values(self, picks: Picks) -> Array:
        """Return some control values."""
        entries = (table[tuple(picks[scope].T)] for scope, table in self.tables.items())
        return np.asarray(sum(entries, start=self.constant))

    def points(self, picks: Picks, count: int) -> Array:
        """Return a point near each of some control values; shape (count, d)."""
        points = np.tile([places[0] for places in self.places], (count, 1))
        for scope, positions in picks.items():
            for feature, column in zip(scope, positions.T, strict=True):
                points[:, feature] = self.places[feature][column]
        return points

    @cached_property
    def _plan(self) -> tuple[tuple[_Step, ...], int]:
        late = tuple(not image for image in self.images)
        return _planned(tuple(self.tables), tuple(map(len, self.controls)), late)

    @cached_property
    def _stages(self) -> list[tuple[Scope, Array]]:
        """The terms' tables, followed by the table that each step leaves."""
        stages = list(self.tables.items())
        for step in self._plan[0]:
            total = np.zeros(())
            for scope, table in (stages[k] for k in step.tables):
                shape = [len(self.controls[k]) if k in scope else 1 for k in step.scope]
                total = total + np.moveaxis(table, scope.index(step.feature), 0).reshape(-1, *shape)
            stages.append((step.scope, total.min(axis=0)))
        return stages

    @cached_property
    def _unused(self) -> list[int]:
        used = {k for step in self._plan[0] for k in step.tables}
        return [k for k in range(len(self._stages)) if k not in used]

    @cached_property
    def _profile(self) -> Array:
        """The least control value for each row of the last feature."""
        start = np.full(len(self.controls[self._plan[1]]) if self.tables else 1, self.constant)
        return sum((self._stages[k][1] for k in self._unused), start=start)

    def _traced(self, rows: Indices, noise: Array) -> Picks:
        """Undo the steps from some rows of the last feature, choosing the least after noise."""
        (steps, last), first = self._plan, len(self.tables)
        chosen, rng = {k: {last: rows} for k in self._unused}, np.random.default_rng(0)
        for number, step in reversed(list(enumerate(steps, first))):
            known, options = chosen[number], np.arange(len(self.controls[step.feature]))
            at = {k: known[k][:, None] for k in step.scope} | {step.feature: options[None]}
            total = noise[:, None] * rng.random((len(rows), len(options)))
            for scope, table in (self._stages[k] for k in step.tables):
                total += table[tuple(at[k] for k in scope)]
            chosen |= dict.fromkeys(step.tables, known | {step.feature: total.argmin(axis=1)})
        scopes = enumerate(self.tables)
        return {scope: np.column_stack([chosen[n][k] for k in scope]) for n, scope in scopes}


def rounding_of(sizes: float, operations: int) -> float:
    """Return a bound on the rounding of a sum of products whose magnitudes add up to `sizes`."""
    return (operations + 64) * EPS * sizes


@lru_cache(maxsize=256)  # every round of a solve asks again
def _planned(
    terms: tuple[Scope, ...], sizes: tuple[int, ...], late: tuple[bool, ...]
) -> tuple[tuple[_Step, ...], int]:
    """Return steps that eliminate all features but one, the cheapest first, and that feature.

    The `late` features go last: being differentiated, they are in every term.
    """

    def entries(scope: Iterable[int]) -> int:
        return math.prod(sizes[feature] for feature in scope)

    scopes, steps = dict(enumerate(terms)), list[_Step]()
    left = sorted({feature for scope in terms for feature in scope})
    while len(left) > 1:
        near = {k: {j for scope in scopes.values() if k in scope for j in scope} for k in left}
        left.remove(feature := min(left, key=lambda k: (late[k], entries(near[k]))))
        # Each table, largest first, joins the first group whose sum it does not make too large.
        groups: list[tuple[set[int], list[int]]] = []
        for k in sorted(scopes, key=lambda k: -entries(scopes[k])):
            if feature in scopes[k]:
                own = set(scopes.pop(k))
                fits = (g for g in groups if own <= g[0] or entries(own | g[0]) <= _MAX_ENTRIES)
                if (group := next(fits, None)) is None:
                    groups.append(group := (set(), []))
                group[0].update(own)
                group[1].insert(0, k)  # small tables are the cheapest to add first
        for features, tables in groups:
            scopes[len(terms) + len(steps)] = scope = tuple(sorted(features - {feature}))
            steps.append(_Step(feature, tuple(tables), scope))
    return tuple(steps), (*left, 0)[0]
