"""What a model remembers of its training rows, term by term. It is sums, and holds no y."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from kblp._components.elimination import Scope
from kblp._components.function import Function
from kblp._data.dataset import Dataset
from kblp._data.features import Feature
from kblp._data.rows import Rows
from kblp._model.terms.listing import Lister, Listing
from kblp._prediction.prediction import Prediction
from kblp._util.numerics import Array
from kblp._util.saved import Count, Positive, require, shaped
from kblp._util.threads import own_threads

MAX_ENTRIES = 1_000_000  # in all the tables: about what a spreadsheet holds
_ENTRY = np.dtype([("place", "<u4"), ("weight", "<f8")])

Summand: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Table:
    """The weight of the rows nearest to each entry of a term's table.

    `packed` holds the entries that have any: each one's place, counted row by row, and its weight.
    """

    scope: tuple[Count, ...]
    listings: tuple[Listing, ...]
    packed: bytes = b""

    @property
    def shape(self) -> list[int]:
        """That of the table."""
        return [each.size for each in self.listings]

    @property
    def weights(self) -> Array:
        """Every entry's weight, row by row."""
        entries = np.frombuffer(self.packed, _ENTRY)
        weights = np.zeros(math.prod(self.shape))
        weights[entries["place"]] = entries["weight"]
        return weights

    def summed(self, rows: Rows) -> Array:
        """Return the weight and the number of some rows at each entry; shape (2, entries)."""
        pairs = zip(self.scope, self.listings, strict=True)
        places = np.ravel_multi_index([own.nearest(rows.X[:, j]) for j, own in pairs], self.shape)
        size = math.prod(self.shape)
        return np.array([np.bincount(places, own, size) for own in (rows.weights, None)], float)

    def holding(self, sums: Array) -> "Table":
        """Return the table with the weights that `summed` gave.

        Entries of one row each get their mean. A row's own weight would mark it in every table, and
        so tell which values of the features go together.
        """
        weights, rows = sums
        if (rows == 1).any():
            weights = np.where(rows == 1, weights[rows == 1].mean(), weights)
        places = np.flatnonzero(weights)
        entries = np.rec.fromarrays([places, weights[places]], dtype=_ENTRY)
        return Table(self.scope, self.listings, entries.tobytes())

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a table that was read from a file, if it does not suit these features."""
        require(len(self.scope) == len(self.listings), "a table needs a listing for each feature")
        for j, listing in zip(self.scope, self.listings, strict=True):
            shaped(listing.grid, "a listing's grid", -1)
            levels = features[j].levels
            suits = levels is None or (listing.first, listing.count) == (0, len(levels))
            require(suits and listing.size, f"the listing of {features[j].name!r} is amiss")
        require(len(self.packed) % _ENTRY.itemsize == 0, "a table's weights are incomplete")
        places = np.frombuffer(self.packed, _ENTRY)["place"]
        require((places < math.prod(self.shape)).all(), "a table has a weight for no entry")


@dataclass(frozen=True, eq=False)
class Tally:
    """The training rows' total `weight`, and more for each of the `summands` of f.

    Attributes
    ----------
    deviations
        The standard deviation of each over the rows; shape (outputs, summands).
    tables
        One for each of the `scopes`. There are none if f has a kernel, or they would be too long.
    """

    weight: Positive
    deviations: Array
    tables: tuple[Table, ...]

    @classmethod
    def of(cls, outputs: Sequence[Prediction], dataset: Dataset, domain: Array) -> "Tally":
        """Go through all the rows, for a fit's outputs."""
        functions = [each.f for each in outputs]
        f = functions[0]
        lister = Lister(f, dataset.at_hand, _listed_box(outputs[0], dataset.at_hand, domain))
        tables = [Table(scope, lister(scope)) for scope in scopes(f)]
        if f.unsplit or _entries(tables) > MAX_ENTRIES:
            tables = []
        weight = dataset.summary.weight
        parts = [part for each in functions for part in summands(each)]
        with own_threads():
            moments, *weights = dataset.total(partial(_sums, parts, tables, weight))
        deviations = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0.0))
        tables = list(map(Table.holding, tables, weights))
        return cls(weight, deviations.reshape(len(functions), -1), tuple(tables))

    def validate(self, functions: Sequence[Function], features: Sequence[Feature]) -> None:
        """Refuse a tally that was read from a file, if it does not suit a fit's outputs."""
        f = functions[0]
        require(f.has_terms, "only a sum of terms has a tally")
        shaped(self.deviations, "tally.deviations", len(functions), len(summands(f)))
        listed = [table.scope for table in self.tables]
        require(listed in ([], scopes(f)), "its tally must have a table for each term")
        for table in self.tables:
            table.validate(features)
        require(_entries(self.tables) <= MAX_ENTRIES, "its tally has too many entries")


def scopes(f: Function) -> list[Scope]:
    """List each feature by itself, even one that has no curve, and then the interactions."""
    return list(dict.fromkeys([*((j,) for j in range(len(f.spread))), *f.terms]))


def summands(f: Function) -> list[Summand]:
    """Return the term of each of the `scopes`, and then what is no sum of terms."""
    terms = f.terms
    return [*(terms.get(scope, _nothing) for scope in scopes(f)), *f.unsplit]


def _listed_box(prediction: Prediction, rows: Rows, domain: Array) -> Array:
    """Widen the domain (d, 2) to the rows, as far as `predict` is still the sum of the terms."""
    ends = np.hstack([domain, rows.extent.clip(*prediction.untouched_box.T[:, :, None])])
    return np.column_stack([np.nanmin(ends, axis=1), np.nanmax(ends, axis=1)])


def _nothing(points: Array) -> Array:
    return np.zeros(len(points))


def _entries(tables: Sequence[Table]) -> int:
    return sum(math.prod(table.shape) for table in tables)


def _sums(parts: Sequence[Summand], tables: Sequence[Table], total: float, rows: Rows) -> Array:
    """Return the rows' shares in the parts' means and mean squares, and each table's weights.

    These come in an array of arrays, so that those of other rows add up one by one.
    """
    values = np.array([part(rows.X) for part in parts])
    moments = np.array([values, values**2]) @ (rows.weights / total)
    return np.fromiter([moments, *(table.summed(rows) for table in tables)], dtype=object)
