"""A fair sample of a table, which neither the rows' order nor their partitions decide.

This is priority sampling (Duffield, Lund and Thorup, 2007), with a hash for the random number.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kblp._data.exposure import without_rounding
from kblp._data.rows import Rows
from kblp._util.numerics import Array, first_alike

TUNING_ROWS = 20_000  # more would change the few hundred tuned numbers little
_MANY_COPIES = 100  # a row with more is likelier to be sampled: it may be much of the table


@dataclass(frozen=True, eq=False)
class Distinct(Rows):
    """Equal rows, merged into one with their total weight, in the order of their `keys`.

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
    def of(cls, rows: Rows, copies: Array, unit: float) -> "Distinct":
        """Merge equal rows, and keep the TUNING_ROWS with the least keys.

        Rates are compared per `unit` of exposure, so that the user's own unit decides nothing. Rows
        whose total is 0 are equal whatever their exposures, and get the mean of those.
        """
        y = rows.y
        outcomes = [y]
        if rows.exposure is not None:
            outcomes = [without_rounding(y * unit), without_rounding(y * rows.exposure)]
            y = y[first_alike(outcomes[0])]
        hashes = _hashes([*rows.X.T, *outcomes])
        hashes, first, place = np.unique(hashes, return_index=True, return_inverse=True)
        weights = np.bincount(place, rows.weights).astype(float)
        copies = np.bincount(place, copies).astype(float)
        keys = hashes / 2.0**64 / _priorities(copies)
        names = rows.features, rows.target_name
        merged = cls(rows.X[first], y[first], weights, *names, copies, copies, keys)
        if rows.exposure is not None:
            merged = replace(merged, exposure=weights / np.bincount(place, rows.sample_weights))
        return merged[np.argsort(keys, kind="stable")[:TUNING_ROWS]]

    @property
    def unit_weights(self) -> Array:
        """The weight of one row of the table, or of one observation where weights are tallies."""
        return self.weights / np.maximum(self.copies, self.counts)

    def first(self, count: int) -> "Distinct":
        """Return a fair sample of `count` rows. Those that came by priority lose some copies."""
        if len(self) < count:
            return self
        kept = self[:count]
        share = kept.keys[-1]
        copies = np.round(kept.copies * np.maximum(share, 1 / _priorities(kept.copies)))
        factor = copies / kept.copies
        return replace(
            kept,
            weights=kept.weights * factor,
            copies=copies,
            counts=np.maximum(kept.counts * factor, 1),
            keys=kept.keys / share,
        )

    def by_ranks(self) -> "Distinct":
        """Draw the keys anew from the values' ranks, which only rows that are all at hand have.

        Then neither units, nor constant columns, nor the columns' order decide which come first.
        """
        y = _ranks(self.y)
        hashes = _mixed(y)
        for column in self.X.T[self.varying]:
            cells = _mixed(_mixed(_ranks(column)) + y)
            # Its total tells this column from the others, so that (1, 2) differs from (2, 1).
            hashes += _mixed(cells + cells.sum())
        keys = hashes / 2.0**64 / _priorities(self.copies)
        return replace(self, keys=keys)[np.argsort(keys, kind="stable")]


@dataclass(frozen=True, eq=False)
class Summary:
    """Some distinct rows, those at which a feature or y is extreme, and the total weight.

    `unit` is that in which rates are compared: the exposure of the whole table, of which these
    rows may be a part.
    """

    distinct: Distinct
    extremes: Rows
    weight: float
    unit: float

    @classmethod
    def of(cls, rows: Rows, unit: float) -> "Summary":
        """Summarise some rows."""
        distinct = Distinct.of(rows, np.ones(len(rows)), unit)
        return cls(distinct, _extremes(rows), float(rows.weights.sum()), unit)

    def __add__(self, other: "Summary") -> "Summary":
        copies = np.concatenate([self.distinct.copies, other.distinct.copies])
        distinct = Distinct.of(self.distinct + other.distinct, copies, self.unit)
        extremes = _extremes(self.extremes + other.extremes)
        return Summary(distinct, extremes, self.weight + other.weight, self.unit)

    @cached_property
    def sample(self) -> Distinct:
        """A fair sample of the table."""
        return self.distinct.first(TUNING_ROWS)


def _extremes(rows: Rows) -> Rows:
    columns = [column for column in (*rows.X.T, rows.y) if not np.isnan(column).all()]
    found = [end(column) for column in columns for end in (np.nanargmin, np.nanargmax)]
    return rows[np.unique(found).astype(np.intp)]


def _hashes(columns: list[Array]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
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
    return np.maximum(copies // _MANY_COPIES, 1)
