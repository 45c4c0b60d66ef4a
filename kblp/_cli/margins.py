"""The rows at the edges of a table that are not data: units above it, and totals below."""

import math
import re

import numpy as np
import pandas as pd

from kblp._cli.names import fold
from kblp._cli.table import Table
from kblp._data.census import SUM_TOLERANCE
from kblp._data.spelling import ANY_DATE, ANY_NUMBER, read_number, spells_missing, spelt_kind

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?")


def without_margins(table: Table, levels: set[str]) -> Table:
    """Refuse or drop a first row of units and a last row of totals.

    A row that holds one of a model's `levels`, which may be "average" or "kg", is no row of units,
    and that level is no label of totals.
    """
    if levels.isdisjoint(table.cells.iloc[0]) and _starts_with_units(table.cells):
        problem = "this looks like a row of units (if it is data, move it down)"
        table = table.without(table.cells.index[:1], "of units", problem)
    if _ends_in_totals(table.cells, table.mark, levels):
        problem = "this looks like a row of totals (if it is data, move it up)"
        table = table.without(table.cells.index[-1:], "of totals", problem)
    return table


def _starts_with_units(cells: pd.DataFrame) -> bool:
    first = {k: cell for k, cell in cells.iloc[0].items() if not spells_missing(cell)}
    if not first:  # a dash stands for "no unit"
        return cells.shape[1] > 1 and "-" in cells.iloc[0].tolist()
    if any(ANY_NUMBER.fullmatch(cell) or ANY_DATE.fullmatch(cell) for cell in first.values()):
        return False
    return any(spelt_kind(cells[k].iloc[1:]) == "numbers" for k in first)


def _ends_in_totals(cells: pd.DataFrame, mark: str, levels: set[str]) -> bool:
    """Tell whether the last row is labelled as totals, or most of its numbers are such."""
    sums = []
    for *above, last in cells.to_numpy().T:
        if _TOTAL.fullmatch(fold(last)) and last not in levels.union(above):
            return True
        number = read_number(last, mark)
        if math.isfinite(number):
            total = np.nansum(pd.to_numeric([cell.replace(mark, ".") for cell in above], "coerce"))
            sums.append(number != 0 and math.isclose(number, total, rel_tol=SUM_TOLERANCE))
    # In fewer rows, such as 1, 2, 3, or in a lone column, a sum is too often chance.
    return len(cells) > 4 and cells.shape[1] > 1 and 2 * sum(sums) > len(sums)
