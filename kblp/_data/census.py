"""Decide what a column is from a count of its values, which the parts of a table can add up."""

import datetime
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._data.columns import Column, Kind, label_of, listed, sorted_levels, spelled_number
from kblp._data.features import Feature
from kblp._data.scalers import power_sums
from kblp._util.errors import InputError
from kblp._util.numerics import Array

MAX_LEVELS = 500  # each level is a coefficient, and a fit takes time near the cube of their number
_IDENTIFYING = 0.8  # levels per row; names reach this even if every fifth row repeats one
_FEW_LEVELS = 12  # a table of totals, as by month, has a row per level and identifies nobody
_CONVERT = "convert it to numbers, with NaN for a missing value"


@dataclass(frozen=True, eq=False)
class Census:
    """One column, in the rows that have weight.

    Attributes
    ----------
    found
        The column as it stands. It lists at most one level beyond the limit, to bound its size.
    rows, distinct
        How many rows have a value, and how many levels they have. Beyond the limit, a level
        counts once in each part of the table.
    sums
        The `power_sums` of all rows.
    """

    found: Feature
    kind: Kind
    rows: int
    distinct: int
    sums: Array

    @classmethod
    def of(cls, name: str, column: Column, weights: Array) -> "Census":
        """Count a column whose rows have these weights."""
        kept = column.only(weights > 0)
        levels = kept.levels or ()
        found = Feature(
            name,
            levels[: MAX_LEVELS + 1] or None,
            ordered=kept.ordered and bool(levels),
            date=kept.kind == "dates",
            zone=kept.zone,
            duration=kept.kind == "durations",
        )
        rows = int(np.count_nonzero(~np.isnan(kept.values)))
        return cls(found, kept.kind, rows, len(levels), power_sums(column.values, weights))

    def __add__(self, other: "Census") -> "Census":
        sums = self.sums + other.sums
        if not (self.rows and other.rows):  # an empty part has whatever type its library guessed
            return replace(self if self.rows else other, sums=sums)
        both = replace(self, rows=self.rows + other.rows, sums=sums)
        first, second = self.found, other.found
        if not (first.levels and second.levels) or first.ordered or second.ordered:
            if first != second:
                raise InputError(
                    f"{label_of(first.name)} differs in type between partitions; give it one"
                )
            return both
        levels = sorted_levels([*first.levels, *second.levels])
        unlisted = self.distinct - len(first.levels) + other.distinct - len(second.levels)
        found = replace(first, levels=levels[: MAX_LEVELS + 1])
        return replace(both, found=found, distinct=len(levels) + unlisted)

    def feature(self) -> Feature:
        """Return the feature, or refuse a column that cannot be one."""
        found, levels = self.found, self.found.levels or ()
        label, too_many = label_of(found.name), self.distinct > MAX_LEVELS
        identifier = not found.ordered and self.distinct > max(
            _FEW_LEVELS, _IDENTIFYING * self.rows
        )
        if self.kind == "text" and (words := _stray_words(levels)):
            strays = f"{label} is text, but spells numbers apart from {listed(words)}"
            if too_many or identifier:
                raise InputError(f"{strays}; {_CONVERT}")
            message = f"{strays}. It is taken as a category; if it is not, {_CONVERT}."
            warnings.warn(message, stacklevel=4)
        if too_many and (not identifier or all(map(_spells_quantity, levels))):
            raise InputError(
                f"{label} has over {MAX_LEVELS} levels, which is the limit. If it identifies rows, "
                "leave it out. If it spells numbers or dates, convert it. Otherwise merge its "
                "rare levels."
            )
        return Feature(found.name, identifier=True) if identifier else found


def _stray_words(levels: Sequence[str]) -> list[str]:
    """Return the words among a column's distinct texts, if over twice as many spell numbers."""
    words = [level for level in levels if spelled_number(level) is None]
    return words if 3 * len(words) < len(levels) else []


def _spells_quantity(text: str) -> bool:
    """Tell whether a text is a number or an ISO date."""
    try:
        datetime.datetime.fromisoformat(text)
    except ValueError:
        return spelled_number(text) is not None
    return True
