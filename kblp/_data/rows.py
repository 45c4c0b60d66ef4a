"""Training rows, in memory or on a cluster. A fit needs a sample of them, and sums over all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from kblp._util.numerics import Array, Indices, Mask
from kblp._util.threads import chunks, over_rows

TUNING_ROWS = 20_000  # more would change the few hundred tuned numbers little
ROW_COST = 8  # so low that a thread takes thousands of rows at a time, and a small table one
MANY_COPIES = 100  # a row with more is likelier to be sampled: it may be much of the table
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded points (m, d), their targets (m,) and their positive weights (m,)."""

    points: Array
    y: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Rows":
        return Rows(self.points[rows], self.y[rows], self.weights[rows])

    def chunks(self, size: int) -> Iterator["Rows"]:
        """Yield the rows, `size` at a time."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def at_levels(self, count: int) -> "Rows":
        """Repeat the rows for each of `count` levels of one more feature."""
        level = np.repeat(np.arange(count), len(self))
        points = np.column_stack([np.tile(self.points, (count, 1)), level])
        return Rows(points, np.tile(self.y, count), np.tile(self.weights, count))

    def extremes(self) -> "Rows":
        """Return rows that have the least and the greatest value of each feature, and of y."""
        columns = [column for column in (*self.points.T, self.y) if not np.isnan(column).all()]
        found = [end(column) for column in columns for end in (np.nanargmin, np.nanargmax)]
        return self[np.unique(found).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Distinct(Rows):
    """Equal rows, merged into one with their total weight, in the order of their `keys`.

    This is priority sampling (Duffield, Lund and Thorup, 2007), with a hash for the random number.
    So neither the rows' order nor their partitions decide which come first.

    Attributes
    ----------
    copies, counts
        How many rows of the table each stands for, and how many independent observations.
    keys
        A hash between 0 and 1, over the row's priority.
    """

    copies: Array
    counts: Array
    keys: Array

    @classmethod
    def of(cls, rows: Rows, copies: Array) -> "Distinct":
        """Merge equal rows, and keep the TUNING_ROWS with the least keys."""
        hashes, first, place = np.unique(_hashes(rows), return_index=True, return_inverse=True)
        weights = np.bincount(place, rows.weights).astype(float)
        copies = np.bincount(place, copies).astype(float)
        keys = hashes / 2.0**64 / _priorities(copies)
        merged = cls(rows.points[first], rows.y[first], weights, copies, copies, keys)
        return merged[np.argsort(keys, kind="stable")[:TUNING_ROWS]]

    def __getitem__(self, rows: Indices | Mask | slice) -> "Distinct":
        return Distinct(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def unit_weights(self) -> Array:
        """The weight of one row of the table, or of one observation where weights are tallies."""
        return np.asarray(self.weights / np.maximum(self.copies, self.counts))

    def first(self, count: int) -> "Distinct":
        """Return a fair sample of `count` rows. Those that came by priority lose some copies."""
        if len(self) < count:
            return self
        kept = self[:count]
        share = kept.keys[-1]
        copies = np.round(kept.copies * np.maximum(share, 1 / _priorities(kept.copies)))
        factor = copies / kept.copies
        counts = np.maximum(kept.counts * factor, 1)
        weights = kept.weights * factor
        return Distinct(kept.points, kept.y, weights, copies, counts, kept.keys / share)

    def by_ranks(self) -> "Distinct":
        """Draw the keys anew from the values' ranks, which only rows that are all at hand have.

        Then neither units, nor constant columns, nor the columns' order decide which come first.
        """
        y = _ranks(self.y)
        hashes = _mixed(y)
        for column in self.points.T[varying(self.points)]:
            cells = _mixed(_mixed(_ranks(column)) + y)
            # Its total tells this column from the others, so that (1, 2) differs from (2, 1).
            hashes += _mixed(cells + cells.sum())
        keys = hashes / 2.0**64 / _priorities(self.copies)
        return replace(self, keys=keys)[np.argsort(keys, kind="stable")]


def varying(points: Array) -> Mask:
    """Tell which features take more than one value. To be missing counts as one."""
    missing = np.isnan(points)
    differ = np.fmin.reduce(points) < np.fmax.reduce(points)
    return np.asarray(differ | (missing.any(axis=0) & ~missing.all(axis=0)))


def _hashes(rows: Rows) -> NDArray[np.uint64]:
    hashes = np.zeros(len(rows), np.uint64)
    for column in (*rows.points.T, rows.y):
        hashes = _mixed(hashes + np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64))
    return hashes


def _ranks(column: Array) -> NDArray[np.uint64]:
    """Number a column's distinct values from 1 up. Missing ones come last."""
    return np.unique(column, return_inverse=True)[1].astype(np.uint64) + np.uint64(1)


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's mixing
        numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(odd)
    return numbers


def _priorities(copies: Array) -> Array:
    return np.maximum(copies // MANY_COPIES, 1)


def joined(parts: Sequence[Rows]) -> Rows:
    """Return all the rows of some parts."""
    columns = zip(*((part.points, part.y, part.weights) for part in parts), strict=True)
    return Rows(*map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class Summary:
    """Some distinct rows, those at which a feature or y is extreme, and the total weight."""

    distinct: Distinct
    extremes: Rows
    weight: float

    @classmethod
    def of(cls, rows: Rows) -> "Summary":
        """Summarise some rows."""
        distinct = Distinct.of(rows, np.ones(len(rows)))
        return cls(distinct, rows.extremes(), float(rows.weights.sum()))

    def __add__(self, other: "Summary") -> "Summary":
        copies = np.concatenate([self.distinct.copies, other.distinct.copies])
        distinct = Distinct.of(joined([self.distinct, other.distinct]), copies)
        extremes = joined([self.extremes, other.extremes]).extremes()
        return Summary(distinct, extremes, self.weight + other.weight)

    @cached_property
    def sample(self) -> Distinct:
        """A fair sample of the table."""
        return self.distinct.first(TUNING_ROWS)

    @property
    def extent(self) -> Array:
        """The range of each feature and then of y, or NaN if it has none; shape (d + 1, 2)."""
        table = np.column_stack([self.extremes.points, self.extremes.y])
        return np.column_stack([np.fmin.reduce(table), np.fmax.reduce(table)])


class Source(Protocol):
    """Where the rows are."""

    def total(self, measure: Callable[[Rows], T], add: Callable[[T, T], T]) -> T:
        """Measure each part of the rows, and add up the results."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """Rows that are all at hand."""

    rows: Rows

    def total(self, measure: Callable[[Rows], T], add: Callable[[T, T], T]) -> T:
        """Measure each part of the rows, and add up the results."""

        def work(share: slice) -> T:
            return reduce(add, (measure(self.rows[part]) for part in chunks(share, ROW_COST)))

        return reduce(add, over_rows(work, len(self.rows), ROW_COST))
