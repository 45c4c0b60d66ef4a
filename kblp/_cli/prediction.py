"""The work of `predict`."""

import csv
import io
import sys
from collections.abc import Iterable

import numpy as np

from kblp._cli.console import counted, note, visible
from kblp._cli.names import fold
from kblp._cli.spelling import ANY_NUMBER
from kblp._cli.table import CsvFile, Table, read_table
from kblp._cli.values import read_values
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.features import Feature
from kblp._util.inputs import Array


def predict(model: Model, file: CsvFile, column: str) -> None:
    """Print the file's columns as they are, and then the predictions."""
    if len(set(map(fold, model.feature_names))) < len(model.feature_names):
        raise InputError("the model's features differ only in case or spaces; predict in Python")
    table = read_table(file, model.feature_names)
    if fold(column) in map(fold, table.names):
        raise InputError(
            f"{file.path} already has a column {column!r}; name the new one with --column"
        )
    table, frame = read_values(table, [Feature(name) for name in model.feature_names])
    points = frame.to_numpy()
    predictions = model.predict(points)
    _warn_beyond_rules(model, table, points)

    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes on every system
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    writer, terminal = csv.writer(sys.stdout, lineterminator="\n"), sys.stdout.isatty()
    writer.writerow(_as_text([*table.header, column], terminal))
    columns = [_as_text(cells, terminal) for cells in table.cells]
    writer.writerows(zip(*columns, predictions.tolist(), strict=True))


def _as_text(cells: Iterable[str], terminal: bool) -> Iterable[str]:
    """Keep cells from acting as formulas in a spreadsheet, or as commands to a terminal."""
    guarded = (f"'{cell}" if _is_formula(cell.strip()) else cell for cell in cells)
    return map(visible, guarded) if terminal else guarded


def _is_formula(cell: str) -> bool:
    return len(cell) > 1 and cell[0] in "=+-@" and not ANY_NUMBER.fullmatch(cell)


def _warn_beyond_rules(model: Model, table: Table, points: Array) -> None:
    if (box := model._fit.imposed_box) is None:
        return
    outside = (points < box[:, 0]) | (points > box[:, 1])
    if outside.any():
        row, axis = np.argwhere(outside)[0]
        note(
            f"the rules may not hold in {counted(int(outside.any(axis=1).sum()), 'row')}: line "
            f"{table.lines[row]} has {model.feature_names[axis]} = {points[row, axis]:g}, outside "
            f"{box[axis, 0]:g}:{box[axis, 1]:g}; to cover it, fit with a wider --domain",
            "warning",
        )
