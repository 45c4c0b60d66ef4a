"""The values at which a term's look-up table lists each of its features."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from kblp._components.elimination import Scope
from kblp._components.function import Function
from kblp._components.spline.axis import midpoints
from kblp._data.rows import Rows
from kblp._data.zones import days_of, moment_of
from kblp._util.numerics import Array, Indices
from kblp._util.saved import Count, Number

# Whole numbers are listed in full while a table has no more entries than this. A file holds a
# weight for each, and with many more those would spell out the training rows.
ENTRIES_IN_FULL = 20_000
_GRID_SIZES = {1: 100, 2: 25, 3: 12}  # the most values of one feature, by the term's order
_GRID_DIGITS = 2  # of the distance to a neighbour, to which a grid's value is rounded


@dataclass(frozen=True, eq=False)
class Listing:
    """`count` whole numbers from `first`, or else a `grid`; and last, perhaps, a missing value."""

    first: Number = 0.0
    count: Count = 0
    grid: Array = field(default_factory=partial(np.zeros, 0))
    missing: bool = False

    @property
    def size(self) -> int:
        """The number of values."""
        return self.count + len(self.grid) + self.missing

    @cached_property
    def values(self) -> Array:
        """The values, coded as in X."""
        whole = self.first + np.arange(self.count)
        return np.concatenate([whole, self.grid, [np.nan] * self.missing])

    def nearest(self, x: Array) -> Indices:
        """Return the place of the value that is nearest to each x."""
        numbers = self.values[: self.size - self.missing]
        return np.where(np.isnan(x), self.size - 1, midpoints(numbers).searchsorted(x))


class Lister:
    """Lists features for the terms of f, over a box (d, 2), as some rows have them."""

    def __init__(self, f: Function, rows: Rows, box: Array) -> None:
        self._f = f
        self._features = rows.features
        self._ranges = box
        self._X = rows.X
        self._missing = [bool(np.isnan(x).any()) for x in rows.X.T]
        self._whole = [not (x > np.floor(x)).any() for x in rows.X.T]

    def __call__(self, scope: Scope) -> tuple[Listing, ...]:
        """List a term's features. If its table is too long, the longest go on grids."""
        listings = {j: self._in_full(j) or self._on_grid(j, scope) for j in scope}
        numbers = [j for j in scope if self._features[j].is_number]
        for j in sorted(numbers, key=lambda j: -listings[j].size):
            if math.prod(each.size for each in listings.values()) > ENTRIES_IN_FULL:
                listings[j] = min(listings[j], self._on_grid(j, scope), key=lambda own: own.size)
        return tuple(listings.values())

    def _in_full(self, j: int) -> Listing | None:
        feature = self._features[j]
        listing = Listing(missing=self._missing[j])
        if not feature.is_number:  # an identifier has the one code 0
            return replace(listing, count=len(feature.levels or [0]))
        low, high = self._ranges[j].tolist()
        if feature.zone and high - low < ENTRIES_IN_FULL:
            days = _midnights(low, high, feature.zone)
            x = self._X[:, j]
            are_days = np.isin(x[(low <= x) & (x <= high)], days).all()
            return replace(listing, grid=days) if are_days and len(days) else None
        count = math.floor(high) - math.ceil(low) + 1
        whole = self._whole[j] and count > 0
        return replace(listing, first=float(math.ceil(low)), count=count) if whole else None

    def _on_grid(self, j: int, scope: Scope) -> Listing:
        """Follow the knots, which are close where the rows are, and any steps of cell effects."""
        low, high = self._ranges[j]
        knots = np.unique([low, *self._f.knots(j).clip(low, high), high])
        pieces = len(knots) - 1
        most = _GRID_SIZES[len(scope)]
        count = 1 + pieces * (most // pieces) if 0 < pieces <= most else most
        places = np.unique(np.quantile(knots, np.linspace(0, 1, count)))
        term = self._f.terms.get(scope)
        steps = term.steps(j) if term else ()
        inner = np.concatenate([_rounded(places), steps])
        inner = np.ceil(inner) if self._whole[j] else inner
        grid = np.unique([low, *inner.clip(low, high), high])
        return Listing(grid=grid, missing=self._missing[j])


def _midnights(low: float, high: float, zone: str) -> Array:
    """Return the starts of a time zone's days, which are no whole numbers of days in UTC."""
    dates = (moment_of(day, None) for day in range(math.floor(low), math.ceil(high) + 1))
    days = np.array([days_of(date, zone) for date in dates])
    return days[(low <= days) & (days <= high)]


def _rounded(places: Array) -> list[float]:
    """Return all but the ends of some increasing values, as numbers that are short to write."""
    gaps = np.minimum(np.diff(places)[:-1], np.diff(places)[1:])
    digits = _GRID_DIGITS - 1 - np.floor(np.log10(gaps)).astype(int)
    return list(map(round, places[1:-1].tolist(), digits.tolist()))
