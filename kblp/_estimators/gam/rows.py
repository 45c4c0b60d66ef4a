"""Training rows, in memory or on a cluster. A fit needs a sample of them, and sums over all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np

from kblp._util.inputs import Array, Indices, Mask
from kblp._util.threads import chunks, over_rows

TUNING_ROWS = 20_000  # more would change the few hundred tuned numbers little
ROW_COST = 8  # so low that a thread takes thousands of rows at a time, and a small table one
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

    def sample(self) -> "Rows":
        """Merge equal rows, and keep the TUNING_ROWS with the least hashes, in that order.

        So neither the rows' order, nor their partitions, nor writing a row twice instead of
        doubling its weight can change the sample.
        """
        hashes = np.zeros(len(self), np.uint64)
        for column in (*self.points.T, self.y):
            hashes += np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
            for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's mixing
                hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(odd)
        _, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        weights = np.bincount(place, self.weights)[:TUNING_ROWS].astype(float)
        return replace(self[first[:TUNING_ROWS]], weights=weights)


def joined(parts: Sequence[Rows]) -> Rows:
    """Return all the rows of some parts."""
    fields = zip(*((part.points, part.y, part.weights) for part in parts), strict=True)
    return Rows(*map(np.concatenate, fields))


@dataclass(frozen=True, eq=False)
class Summary:
    """A sample of the rows, those at which a feature or y is extreme, and the total weight."""

    sample: Rows
    extremes: Rows
    weight: float

    @classmethod
    def of(cls, rows: Rows) -> "Summary":
        """Summarise some rows."""
        return cls(rows.sample(), rows.extremes(), float(rows.weights.sum()))

    def __add__(self, other: "Summary") -> "Summary":
        sample = joined([self.sample, other.sample]).sample()
        extremes = joined([self.extremes, other.extremes]).extremes()
        return Summary(sample, extremes, self.weight + other.weight)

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
