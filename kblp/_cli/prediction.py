"""The work of `predict`."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kblp._cli.console import note, visible
from kblp._cli.names import find, fold, items
from kblp._cli.review import read_rows
from kblp._cli.table import CsvFile, Table
from kblp._data.spelling import ANY_NUMBER
from kblp._data.tables import encode
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.wording import counted


@dataclass(frozen=True)
class Wanted:
    """The columns to add. All their names start with `column`."""

    column: str
    interval: float | None
    band: float | None
    effects: bool
    derivatives: Sequence[str]


def predict(model: Model, file: CsvFile, wanted: Wanted) -> None:
    """Print the file's columns as they are, and then the new ones."""
    table, X = read_rows(model, file)
    added = {wanted.column + ending: new for ending, new in _added(model, X, wanted).items()}
    for name in added:
        if fold(name) in map(fold, table.names):
            raise InputError(
                f"{file.path} already has a column {name!r}; name the new one with --column"
            )
    _warn_beyond_rules(model, table, encode(X, model._fit.features))

    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes on every system
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    writer, terminal = csv.writer(sys.stdout, lineterminator="\n"), sys.stdout.isatty()
    writer.writerow(_as_text([*table.header, *added], terminal))
    columns = [_as_text(cells, terminal) for cells in table.cells]
    writer.writerows(zip(*columns, *(new.tolist() for new in added.values()), strict=True))


def _added(model: Model, X: pd.DataFrame, wanted: Wanted) -> dict[str, Array]:
    """Return the new columns, by the endings of their names."""

    def by_quantile(ending: str, values: Array) -> dict[str, Array]:
        if values.ndim == 1:
            return {ending: values}
        return {
            f"_q{q:g}{ending}": v
            for q, v in zip(model._fit.family.quantiles, values.T, strict=True)
        }

    added = by_quantile("", model.predict(X))
    if wanted.interval is not None:
        added["_low"], added["_high"] = model.predict_interval(X, wanted.interval).T
    if wanted.band is not None:
        added["_band_low"], added["_band_high"] = model.predict_interval(X, wanted.band, "mean").T
    for entry in wanted.derivatives:
        along = [
            find(name, model.feature_names, "--derivative: there is no feature")
            for name in items([entry])
        ]
        added |= by_quantile("".join(f"_d_{name}" for name in along), model.derivative(X, *along))
    if wanted.effects:
        added |= {f"_effect_{term}": part.to_numpy() for term, part in model.effects(X).items()}
    return added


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
    outside &= [feature.levels is None for feature in model._fit.features]
    if outside.any():
        row, axis = np.argwhere(outside)[0]
        feature = model._fit.features[axis]
        value, low, high = map(feature.spell, (points[row, axis], *box[axis]))
        note(
            f"f is continued beyond its domain in {counted(int(outside.any(axis=1).sum()), 'row')}"
            f": line {table.lines[row]} has {feature.name} = {value}, outside {low}:{high}. Hard "
            "rules on values, and hard shapes with no condition, still hold there; for other "
            "rules, fit with a wider --domain",
            "warning",
        )
