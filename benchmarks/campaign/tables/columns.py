"""Kinds of column, and how each writes the judge's numbers for kblp.

The judge holds rows as `points`, of shape (m, d). A number or a date runs from 0 to 1 over its
domain, a level is its position, and a gap is NaN. Only a column knows the user's units.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.campaign.draws import number

UNSEEN = -1.0
DAY = 86_400  # seconds
DATE_SPAN = 512 * DAY  # a power of two in days, so that each day is an exact point


@dataclass(frozen=True)
class Number:
    """The value is offset + unit·u."""

    name: str
    offset: float = 0.0
    unit: float = 1.0

    tick = 1e-9  # a step that survives the rounding in the offset

    @property
    def coarseness(self):
        """How many times ε a point may move when it is written in the user's units."""
        return 1 + abs(self.offset) / self.unit

    @property
    def formula(self):
        """The text of u."""
        return f"(({self.name} - {number(self.offset)}) / {number(self.unit)})"

    def snap(self, u):
        """Return the nearest points that the column can hold."""
        return u

    def literal(self, u):
        return number(self.cells(u))

    def cells(self, u):
        return self.offset + self.unit * u

    def on_mesh(self, u):
        return self.cells(u)


@dataclass(frozen=True)
class Whole(Number):
    """Integers, if the rows allow. The unit is a power of two, so that each is an exact point."""

    def cells(self, u):
        values = np.asarray(super().cells(u))
        return values.astype(int) if np.all(values == np.rint(values)) else values


@dataclass(frozen=True)
class Date:
    """Moments from `start`, in seconds since 1970, on the clocks of `zone`."""

    name: str
    start: int
    zone: str | None

    tick = 1 / DATE_SPAN

    @property
    def coarseness(self):
        return 1 + self.start / DATE_SPAN

    def snap(self, u):
        return np.rint(u * DATE_SPAN) / DATE_SPAN

    def literal(self, u):
        local = self.cells(np.array([u]))[0].tz_localize(None)
        return f'"{local.isoformat().removesuffix("T00:00:00")}"'

    def cells(self, u):
        moments = pd.to_datetime(self.start + np.rint(u * DATE_SPAN), unit="s", utc=True)
        return moments.tz_convert(self.zone)

    def on_mesh(self, u):
        return (self.start + u * DATE_SPAN) / DAY


@dataclass(frozen=True)
class Category:
    """Text, an ordered category, or booleans if those are its levels."""

    name: str
    levels: tuple
    ordered: bool

    coarseness = 0.0

    @property
    def boolean(self):
        return self.levels == (False, True)

    def snap(self, u):
        return u

    def literal(self, u):
        level = self.levels[int(u)]
        return str(level) if self.boolean else f'"{level}"'

    def cells(self, u):
        labels = np.array([*self.levels, None, "unseen"], dtype=object)
        cells = labels[np.nan_to_num(u, nan=len(self.levels)).astype(int)]
        if self.boolean:
            return pd.array(cells, dtype="boolean")
        if self.ordered:
            return pd.Categorical(cells, [*self.levels, *["unseen"] * (UNSEEN in u)], ordered=True)
        return cells

    def on_mesh(self, u):
        return u


def frame_of(columns, points):
    """Return the rows as a user would have them."""
    pairs = zip(columns, points.T, strict=True)
    return pd.DataFrame({column.name: column.cells(u) for column, u in pairs})


def snapped(columns, points):
    return np.column_stack([column.snap(u) for column, u in zip(columns, points.T, strict=True)])


def ranged(columns):
    """Return the positions of the numbers and the dates."""
    return [j for j, column in enumerate(columns) if not isinstance(column, Category)]
