"""Decide what a column is from a count of its values, which the parts of a table can add up."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kblp._data.columns import Kind, read_column, sorted_levels
from kblp._data.features import Feature
from kblp._data.spelling import ANY_NUMBER, FEW_LEVELS, spelt_kind
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.wording import listed

MAX_LEVELS = 100_000  # each has its name and a few numbers in a model file, some 20 MB in all
_IDENTIFYING = 0.8  # levels per row; names reach this even if every fifth row repeats one
# The relative error in a sum over a column. It is above the rounding of single precision, or of the
# figures that a spreadsheet shows and saves, and far below what chance gives.
SUM_TOLERANCE = 1e-4
_CONVERT = "convert it to numbers, with NaN for a missing value, or else to a category"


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
        Σ1, Σx and Σx² over all rows, without the weights and then with them; shape (2, 3). A
        scaler may have been fitted either way.
    """

    found: Feature
    kind: Kind
    rows: int
    distinct: int
    sums: Array

    @classmethod
    def of(cls, name: str, raw: Any, weights: Array) -> "Census":
        """Count one of `raw_columns`, whose rows have these weights."""
        column = read_column(raw, f"column {name!r} of X")
        kept = column.only(weights > 0)
        levels = kept.levels or ()
        found = Feature(
            name,
            levels[: MAX_LEVELS + 1] or None,
            ordered=kept.ordered and bool(levels),
            date=kept.kind == "dates",
            zone=kept.zone,
            duration=kept.kind == "durations",
            numbered=kept.numbered,
        )
        there = ~np.isnan(column.values)
        x = column.values[there]
        with np.errstate(all="ignore"):  # a column whose squares overflow is not standardised
            sums = [[w.sum(), w @ x, w @ x**2] for w in (np.ones(len(x)), weights[there])]
        rows = int(np.count_nonzero(~np.isnan(kept.values)))
        return cls(found, kept.kind, rows, len(levels), np.nan_to_num(sums, posinf=0.0))

    def __add__(self, other: "Census") -> "Census":
        sums = self.sums + other.sums
        if not (self.rows and other.rows):  # an empty part has whatever type its library guessed
            return replace(self if self.rows else other, sums=sums)
        both = replace(self, rows=self.rows + other.rows, sums=sums)
        first = self.found
        second = other.found
        if not (first.levels and second.levels) or first.ordered or second.ordered:
            if first != second:
                raise InputError(
                    f"column {first.name!r} of X differs in type between partitions; give it one"
                )
            return both
        levels = sorted_levels([*first.levels, *second.levels])
        unlisted = self.distinct - len(first.levels) + other.distinct - len(second.levels)
        found = replace(first, levels=levels[: MAX_LEVELS + 1])
        return replace(both, found=found, distinct=len(levels) + unlisted)

    def number(self) -> Feature:
        """Return the column as a number, for a fit that takes nothing else."""
        count, total, squares = self.sums.T
        centred = np.abs(total) < SUM_TOLERANCE * count
        # scikit-learn divides the squares by n, and pandas by n − 1.
        error = np.minimum(np.abs(squares - count), np.abs(squares - (count - 1)))
        standardized = centred & (error < SUM_TOLERANCE * squares)
        return Feature(self.found.name, standardized=bool(standardized.any()))

    def feature(self) -> Feature:
        """Return the feature, or refuse a column that cannot be one."""
        found = self.found
        if found.levels is None:
            return replace(found, standardized=self.number().standardized)
        label = f"column {found.name!r} of X"
        identifier = not found.ordered and self.distinct > max(FEW_LEVELS, _IDENTIFYING * self.rows)
        too_many = self.distinct > MAX_LEVELS
        spelt = spelt_kind(found.levels) if self.kind == "text" else None
        if spelt == "dates":
            return Feature(found.name, date=True)
        if spelt == "numbers":
            numbers = list(filter(ANY_NUMBER.fullmatch, found.levels))
            if not all(number.strip("+- ").isdigit() for number in numbers):
                return Feature(found.name)
            # Turning whole numbers into text is how people mark codes as labels.
            words = [level for level in found.levels if not ANY_NUMBER.fullmatch(level)]
            doubt = f"{label} is text, but spells whole numbers"
            if words:
                doubt += f" apart from {listed(words)}"
            if too_many or identifier:
                raise InputError(f"{doubt}; {_CONVERT}")
            warnings.warn(f"{doubt}. It is taken as a category; {_CONVERT}.", stacklevel=3)
        if too_many and not identifier:
            raise InputError(
                f"{label} has over {MAX_LEVELS:,} levels, which is the limit. If it identifies "
                "rows, leave it out. If it spells numbers, convert it. Otherwise merge rare levels."
            )
        return Feature(found.name, identifier=True) if identifier else found
