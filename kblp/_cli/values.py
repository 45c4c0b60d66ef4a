"""Tell what the columns of a CSV file hold, and turn their cells into values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kblp._cli.console import note
from kblp._cli.names import fold, tidy
from kblp._cli.table import Table
from kblp._data import spelling
from kblp._data.columns import BOOLEANS
from kblp._data.features import Feature
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask
from kblp._util.wording import counted, listed

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?")
_SUM_TOLERANCE = 1e-4  # a spreadsheet saves the rounded figures that it shows
_FEW_LEVELS = 10  # "36 months" and "60 months" are levels, but more such are amounts
_MICROSECONDS = 86_400e6  # in a day


def guess(table: Table, name: str) -> Feature:
    """Tell a column's kind from most of its cells, so that a stray word does not change it."""
    counts = Counter(map(tidy, table.cells_of(name)))
    cells = [cell for cell in counts if cell.lower() not in spelling.MISSING]

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(counts[cell] for cell in cells if test(cell)) >= sum(
            map(counts.__getitem__, cells)
        )

    if mostly(spelling.ANY_NUMBER.fullmatch):
        return Feature(name)
    if mostly(spelling.ANY_DATE.fullmatch):
        return Feature(name, date=True)
    if mostly(partial(spelling.number_advice, mark=table.file.decimal)):
        return Feature(name)
    if len(cells) > _FEW_LEVELS and mostly(spelling.WITH_UNIT.fullmatch):
        row = next(k for k, cell in enumerate(table.cells_of(name)) if tidy(cell) == cells[0])
        advice = "and others like it; remove the units, or name the column with --category"
        raise table.cell_error(row, name, advice)
    if mostly(lambda cell: cell.capitalize() in BOOLEANS):
        return Feature(name, BOOLEANS)
    return category(table, name)


def category(table: Table, name: str) -> Feature:
    """Take a column's texts as levels. Only an empty cell is missing, since NA may be a level."""
    levels = sorted(set(map(tidy, table.cells_of(name))) - {""})
    spellings = Counter(map(fold, levels))
    if alike := [level for level in levels if spellings[fold(level)] > 1]:
        note(f"column {name!r} has levels that differ only in case: {listed(alike)}", "warning")
    return Feature(name, tuple(levels))


def as_found(table: Table, feature: Feature) -> Feature:
    """Give a model's category the levels that this file has, so that new ones can be read."""
    if feature.levels in (None, BOOLEANS):
        return feature
    known = {tidy(level): level for level in feature.levels or ()}
    found = {cell for cell in map(tidy, table.cells_of(feature.name)) if cell not in known}
    new = sorted(cell for cell in found if cell.lower() not in spelling.MISSING)
    return replace(feature, levels=(*(feature.levels or ()), *new))


def read_values(
    table: Table, columns: Sequence[Feature], optional: Collection[Feature] = ()
) -> tuple[Table, pd.DataFrame]:
    """Return the rows that can be read, and their values. `optional` columns may have gaps."""
    values = np.column_stack([_coded(table, column) for column in columns])
    bad = ~np.isfinite(values)
    for k, column in enumerate(columns):
        if column in optional and not table.file.drop_missing:
            bad[:, k] &= ~_gaps(table, column.name, bad[:, k])
    dropped = np.asarray(bad.any(axis=1))
    if dropped.any():
        if not table.file.drop_missing:
            row, k = np.argwhere(bad)[0]
            advice = (
                f"correct it, or use --drop-missing to drop {counted(int(dropped.sum()), 'row')}"
            )
            if columns[k] in optional and columns[k].levels is None:
                advice += "; if the column is a category, name it with --category"
            raise table.cell_error(row, columns[k].name, f"where {_needed(columns[k])}; {advice}")
        table = table.without(dropped.tolist(), "with a missing or non-numeric cell")
        if dropped.all():
            raise InputError(f"{table.file.path} has no row with all the numbers needed")
    typed = {column.name: _typed(values[~dropped, k], column) for k, column in enumerate(columns)}
    return table, pd.DataFrame(typed)


def without_total(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """Refuse or drop a last row that sums up the rest. Both are from `read_values`."""
    values = frame.select_dtypes("number").to_numpy()
    last, total = values[-1], np.nansum(values[:-1], axis=0)
    # In fewer rows, such as 1, 2, 3, a sum is too often chance.
    sums = len(values) > 4 and last.size and last.all()
    sums = sums and np.allclose(last, total, _SUM_TOLERANCE, 0)
    labelled = any(
        _TOTAL.fullmatch(fold(cells[-1])) and cells.count(cells[-1]) == 1 for cells in table.cells
    )
    if not (sums or labelled):
        return frame
    if not table.file.drop_missing:
        raise table.file.error(
            table.lines[-1],
            "this looks like a row of totals; remove it or use --drop-missing. "
            "If it is data, move it up",
        )
    note(f"dropped 1 row of totals (line {table.lines[-1]})")
    return frame.iloc[:-1]


def weights_in(table: Table, frame: pd.DataFrame, name: str) -> Array:
    """Return a column of weights. The first two arguments are from `read_values`."""
    weights = frame[name].to_numpy(dtype=float)
    if (weights < 0).any():
        raise table.cell_error(int((weights < 0).argmax()), name, "but no weight can be negative")
    if not weights.any():
        raise InputError(f"the weights in column {name!r} are all zero")
    return weights


def _coded(table: Table, column: Feature) -> Array:
    """Convert one column to floats, with NaN for each cell that is not of its kind."""
    cells, mark = table.cells_of(column.name), table.file.decimal
    if column.levels is not None:
        spelt = fold if column.levels == BOOLEANS else tidy
        position = {spelt(level): float(k) for k, level in enumerate(column.levels)}
        return np.array([position.get(spelt(cell), math.nan) for cell in cells])
    read = spelling.read_date if column.date else spelling.number_reader(mark)
    values = np.array([read(cell) for cell in cells])
    # These are numbers or dates to their reader. Dropping them would bias the rest.
    advise = spelling.date_advice if column.date else partial(spelling.number_advice, mark=mark)
    for row in np.flatnonzero(np.isnan(values)).tolist():
        if advice := advise(cells[row]):
            raise table.cell_error(row, column.name, advice)
    blank = all(cell.strip().lower() in spelling.MISSING for cell in cells)
    if len(cells) > 1 and np.isnan(values).all() and not (blank or column.date):
        raise table.cell_error(
            0,
            column.name,
            "and no number in any row; in a fit, name the numeric columns with --features, "
            "or use --model gam, which takes text and dates",
        )
    return values


def _gaps(table: Table, name: str, unread: Mask) -> Mask:
    """Find the unread cells that stand for a missing value, and say how many there are."""
    cells, gaps = table.cells_of(name), unread.copy()
    gaps[unread] = [cells[k].strip().lower() in spelling.MISSING for k in np.flatnonzero(unread)]
    if gaps.any():
        note(f"column {name!r} has {counted(int(gaps.sum()), 'missing value')}")
    return gaps


def _needed(column: Feature) -> str:
    if column.levels is not None:
        return f"one of {listed(column.levels)} is needed"
    return f"a {'date' if column.date else 'number'} is needed"


def _typed(codes: Array, column: Feature) -> object:
    if column.levels is not None:
        positions = np.nan_to_num(codes, nan=-1).astype(int)
        return pd.Categorical.from_codes(positions, pd.Index(column.levels), column.ordered)
    return np.round(codes * _MICROSECONDS).astype("datetime64[us]") if column.date else codes
