"""Cut features into ranges, cross the cuts, and find the cell that a point lies in."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from kblp._components.elimination import Scope
from kblp._util.deferred import sparse
from kblp._util.formula import Value
from kblp._util.intervals import Interval, range_where
from kblp._util.numerics import EXACT_INTEGERS, Array, Indices, Mask
from kblp._util.saved import Count, require, shaped


@dataclass(frozen=True, eq=False)
class Cut:
    """The ranges of one feature between increasing `edges`, and one more for a missing value.

    A category's edges lie halfway between its levels' positions, and outside the first and the
    last. So a level that the fit did not see has a range to itself.
    """

    feature: Count
    edges: Array

    @property
    def size(self) -> int:
        """The number of ranges."""
        return len(self.edges) + 2

    def ranges(self, points: Array) -> Indices:
        """Return the range of each point; shape (m,)."""
        x = points[:, self.feature]
        return np.where(np.isnan(x), self.size - 1, self.edges.searchsorted(x, "right"))

    def reached(self, boxes: Interval) -> Mask:
        """Tell which ranges each box meets, with NaN as in `Component.range_on`; (ℓ, size)."""
        low = boxes.low[:, self.feature, None]
        high = boxes.high[:, self.feature, None]
        starts = np.append(-np.inf, self.edges)
        ends = np.append(self.edges, np.inf)
        return np.hstack([(high >= starts) & ~(low >= ends), np.isnan(low)])

    def formula(self, x: Sequence[Any]) -> Value:
        """Write `ranges` down for an export."""
        own = x[self.feature]
        return cast(Value, own == own).choose(_count_up_to(own, self.edges), self.size - 1)


@dataclass(frozen=True, eq=False)
class Cells:
    """Some cells of the table that crosses a few cuts.

    Its cells are numbered row by row. `numbers` lists, in order, those that have an effect.
    """

    cuts: Sequence[Cut]
    numbers: Array

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def scope(self) -> Scope:
        """The features."""
        return tuple(cut.feature for cut in self.cuts)

    def places(self, points: Array) -> Indices:
        """Return the place of each point's cell in `numbers`, or their count if it is not there."""
        numbers = crossed(self.cuts, [cut.ranges(points) for cut in self.cuts])
        places = self.numbers.searchsorted(numbers)
        return np.where(np.append(self.numbers, -1)[places] == numbers, places, len(self))

    def place_at(self, x: Sequence[float]) -> int | None:
        """Return the place of one point's cell in `numbers`, if it is there."""
        edges, places = self._lists
        ranges = [
            bisect_right(own, x[cut.feature]) for cut, own in zip(self.cuts, edges, strict=True)
        ]
        return places.get(crossed(self.cuts, ranges))

    @cached_property
    def _lists(self) -> tuple[list[list[float]], dict[float, int]]:
        places = {number: k for k, number in enumerate(self.numbers.tolist())}
        return [cut.edges.tolist() for cut in self.cuts], places

    def look_up(self, table: Array, points: Array, otherwise: float = 0.0) -> Array:
        """Return the entry of each point's cell in a table that has one for each of `numbers`."""
        return np.append(table, otherwise)[self.places(points)]

    def range_on(self, table: Array, boxes: Interval) -> Interval:
        """Bound `look_up` on some boxes (ℓ, d)."""
        reached = [cut.reached(boxes) for cut in self.cuts]
        listed = np.all([own[:, k] for own, k in zip(reached, self._ranges, strict=True)], axis=0)
        unlisted = listed.sum(axis=1) < math.prod(own.sum(axis=1) for own in reached)
        met = np.column_stack([listed, unlisted])
        return range_where(np.broadcast_to(np.append(table, 0.0), met.shape), met)

    def formula(self, table: Array, x: Sequence[Value]) -> Value:
        """Write `look_up` down for an export."""
        if not x[0].writer.has_tables:
            return self._as_sum(table, x)
        number = crossed(self.cuts, [cut.formula(x) for cut in self.cuts])
        place = _count_up_to(number, self.numbers)
        found: Any = place.look_up(np.append(-1, self.numbers))
        return cast(Value, found == number).choose(place.look_up(np.append(0, table)), 0.0)

    def _as_sum(self, table: Array, x: Sequence[Any]) -> Value:
        """Write down each entry times whether the point is in its cell."""
        terms: Any = table
        for cut, ranges in zip(self.cuts, self._ranges, strict=True):
            own = x[cut.feature]
            starts = np.concatenate([[-np.inf], cut.edges, [np.nan]])[ranges]
            ends = np.concatenate([cut.edges, [np.inf, np.nan]])[ranges]
            within = (own >= starts).choose((own < ends).choose(terms, 0.0), 0.0)
            terms = (own == own).choose(within, terms * np.isnan(starts))
        return cast(Value, terms).total()

    @cached_property
    def _ranges(self) -> tuple[Indices, ...]:
        """For each cut, the range in which each of the cells lies."""
        return np.unravel_index(self.numbers.astype(np.intp), [cut.size for cut in self.cuts])

    def validate(self, features: int) -> None:
        """Refuse cells that were read from a file, if they do not suit so many features."""
        in_order = list(self.scope) == sorted(set(self.scope) & set(range(features)))
        require(in_order and 0 < len(self.cuts) <= 3, "cells' features must be positions, in order")
        for values in (self.numbers, *(cut.edges for cut in self.cuts)):
            rising = (np.diff(shaped(values, "cells' edges and numbers", -1)) > 0).all()
            require(rising, "cells' edges and numbers must increase")
        # A cell's number is a float in files and exports.
        count = math.prod(cut.size for cut in self.cuts)
        require(count < EXACT_INTEGERS, "there are too many cells")


def crossed(cuts: Sequence[Cut], ranges: Sequence[Any]) -> Any:
    """Return the numbers of the cells that lie in these ranges of some cuts."""
    number = ranges[0]
    for cut, own in zip(cuts[1:], ranges[1:], strict=True):
        number = number * cut.size + own
    return number


def indicators(terms: Sequence[Cells], points: Array) -> "sparse.csr_array":
    """Return a column for each cell of each term, with a 1 at the points that lie in it."""
    blocks = [sparse.csr_array((len(points), 0))]
    for cells in terms:
        places = cells.places(points)
        inside = places < len(cells)
        entries = np.ones(inside.sum()), places[inside], np.append(0, inside.cumsum())
        blocks.append(sparse.csr_array(entries, shape=(len(points), len(cells))))
    return sparse.csr_array(sparse.hstack(blocks, format="csr"))


def _count_up_to(x: Value, ordered: Array) -> Value:
    """Write down a binary search: how many of some increasing numbers are at most x."""
    halvings = len(ordered).bit_length()
    # No x is as large as NaN, not even an infinite one.
    padded = np.append(ordered, np.full(2**halvings - len(ordered), np.nan))
    count: Any = (x < 0).choose(0.0, 0.0)
    for step in 2 ** np.arange(halvings)[::-1]:
        count = (x >= (count + (step - 1)).look_up(padded)).choose(count + step, count)
    return cast(Value, count)
