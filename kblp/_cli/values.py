"""Check the cells of a table, and hand them to the reader as a DataFrame.

What text spells is decided in `kblp._data.spelling`. This module adds the options, and the lines.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kblp._cli.console import note
from kblp._cli.names import fold, tidy
from kblp._cli.options import InvertOptions, PredictOptions
from kblp._cli.table import Table
from kblp._data import spelling
from kblp._data.features import BOOLEANS, Feature, plain_features
from kblp._util.errors import InputError
from kblp._util.wording import counted, listed


class Data(NamedTuple):
    """The arguments of a fit. The last two are Series, or None."""

    X: pd.DataFrame
    y: "pd.Series[Any]"
    sample_weight: Any
    exposure: Any

    def fitted(self, estimator: Any) -> Any:
        """Fit an estimator to the arguments that were given."""
        given = {name: value for name, value in self._asdict().items() if value is not None}
        return estimator.fit(**given)


def spelt_feature(table: Table, name: str) -> Feature:
    """Return what a column is, by what most of its cells spell."""
    cells = table[name]
    match spelling.spelt_kind(cells):
        case "text" if not all(map(spelling.spells_missing, cells)):
            return category(table, name)
        case "booleans":
            return Feature(name, BOOLEANS)
        case "dates":
            return Feature(name, date=True)
        case "amounts":
            advice = "and others like it; remove the units, or name the column with --category"
            raise table.cell_error(cells.map(spelling.spells_missing).idxmin(), name, advice)
    return Feature(name)


def category(table: Table, name: str) -> Feature:
    """Take a column's texts as levels. Only an empty cell is missing, since NA may be a level."""
    levels = sorted(set(map(tidy, table[name].unique())) - {""})
    spellings = Counter(map(fold, levels))
    alike = [level for level in levels if spellings[fold(level)] > 1]
    if alike:
        note(f"column {name!r} has levels that differ only in case: {listed(alike)}", "warning")
    return Feature(name, tuple(levels))


def with_new_levels(table: Table, feature: Feature) -> Feature:
    """Add to a model's category the other levels that this file has, so that they can be read."""
    if feature.levels in (None, BOOLEANS) and not feature.identifier:
        return feature
    known = feature.levels or ()
    new = set(map(tidy, table[feature.name].unique())).difference(map(tidy, known))
    levels = *known, *(x for x in new if not spelling.spells_missing(x))
    return replace(feature, levels=levels, numbered=False)


def read_values(
    table: Table, columns: Sequence[Feature], optional: Sequence[Feature]
) -> pd.DataFrame:
    """Return the rows that can be read, indexed by line. `optional` columns may lack values."""
    for name, count in Counter(table.column(column.name) for column in columns).items():
        if count > 1:
            raise InputError(
                f"column {name!r} is used twice, but each is the target, the weights, the exposure "
                "or one feature. Names that differ only in case or spaces are the same here"
            )
    frame = pd.DataFrame({column.name: _values(table, column) for column in columns})
    unread = frame.isna()
    for column in optional:
        cells = table[column.name][unread[column.name]]
        empty = [line for line, cell in cells.items() if spelling.spells_missing(cell)]
        if empty and not table.options.drop_missing:
            note(f"column {column.name!r} has {counted(len(empty), 'missing value')}")
            unread.loc[empty, column.name] = False
    lines = frame.index[unread.any(axis=1)]
    if len(lines):
        column = columns[unread.loc[lines[0]].argmax()]
        needed = "a date" if column.date else "a number"
        if column.levels is not None:
            needed = f"one of {listed(column.levels)}"
        problem = f"{table.spell_cell(lines[0], column.name)}, where {needed} is needed"
        is_fitted = isinstance(table.options, PredictOptions | InvertOptions)
        if column in optional and column.levels is None and not is_fitted:
            problem += " (if the column is a category, name it with --category)"
        table = table.without(lines, "with a missing or unreadable cell", problem)
    return frame.loc[table.cells.index]


def read_data(
    table: Table,
    features: list[Feature],
    target: Feature,
    weights: str | None,
    exposure: str | None,
    may_be_missing: bool,
) -> Data:
    """Read the features, the target, and the weights and the exposure if columns are named."""
    if exposure and target.levels:
        raise InputError(f"{target.name!r} holds two classes, which have no total for --exposure")
    others = [target, *plain_features(filter(None, (weights, exposure)))]
    X = read_values(table, features + others, features if may_be_missing else ())
    y = X.pop(target.name)
    row_weights = pop_amounts(table, X, weights, "weight")
    exposures = pop_amounts(table, X, exposure, "exposure")
    if exposure:
        impossible = (exposures == 0) & (y != 0) & (row_weights != 0)
        if impossible.any():
            problem = f"but {table.column(target.name)!r} is not 0, so the rate is infinite"
            raise table.cell_error(impossible.idxmax(), exposure, problem)
    return Data(X, y, row_weights, exposures)


def pop_amounts(table: Table, frame: pd.DataFrame, name: str | None, noun: str) -> Any:
    """Take a column of weights or exposures out of the frame, if one is named."""
    if not name:
        return None
    if frame[name].min() < 0:
        raise table.cell_error(frame[name].idxmin(), name, f"but no {noun} can be negative")
    return frame.pop(name)


def _values(table: Table, column: Feature) -> Any:
    """Return a column, in which a cell of another kind is missing. Dates stay text."""
    cells = table[column.name]
    if column.levels is not None:
        key = fold if column.levels == BOOLEANS else tidy
        alike = {key(level): level for level in column.levels}
        levels = {cell: alike.get(key(cell)) for cell in cells.unique()}
        if column.numbered:  # 1.0 is the level 1
            equal = {spelling.read_number(level): level for level in column.levels}
            levels = {cell: equal.get(spelling.read_number(cell, table.mark)) for cell in levels}
        levels |= {level: level for level in column.levels}  # an exact match comes first
        return cells.map(levels).astype(pd.CategoricalDtype(list(column.levels), column.ordered))
    if column.date:
        valid = cells.map(cache(spelling.read_date)).notna()
        _refuse_any(
            table,
            column.name,
            ~valid,
            spelling.ANY_DATE,
            "which is no valid date of the form year-month-day; other orders can be read in two "
            "ways, so write dates as 2024-12-31, or 2024-12-31 23:59",
        )
        return cells.where(valid)
    return _numbers(table, column.name)


def _numbers(table: Table, name: str) -> Any:
    cells = table[name]
    numbers = cells.apply(spelling.read_number, mark=table.mark)
    _refuse_any(
        table,
        name,
        numbers.isna(),
        spelling.ANY_NUMBER,
        f"but the decimal mark is taken to be {table.mark!r}. Choose it with --decimal , or "
        "--decimal . and write no thousands separators, and a leading minus for a negative number",
    )
    # Where semicolons or decimal commas are the custom, 1.000 is as likely to be a thousand.
    continental = table.mark == "," or (table.separator == ";" and len(table.header) > 1)
    if continental and table.options.decimal is None:
        marked = cells[numbers.notna() & cells.str.contains(table.mark, regex=False)]
        if len(marked) and all(map(spelling.GROUPED.fullmatch, marked)):
            raise table.cell_error(
                marked.index[0],
                name,
                f"which is ambiguous. If {table.mark!r} is the decimal mark, give --decimal "
                f"{table.mark}; if it separates thousands, save the file without it",
            )
    return numbers.where(np.isfinite(numbers))


def _refuse_any(
    table: Table, name: str, unread: "pd.Series[bool]", notation: re.Pattern[str], advice: str
) -> None:
    """Refuse an unread cell that is a value in another notation. To drop it would bias the rest."""
    for line, cell in table[name][unread].items():
        if notation.fullmatch(cell):
            raise table.cell_error(line, name, advice)
