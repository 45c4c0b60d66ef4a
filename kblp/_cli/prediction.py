"""The work of `predict`."""

import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kblp._cli.console import note, visible
from kblp._cli.files import read_table
from kblp._cli.names import find_features, fold
from kblp._cli.options import PredictOptions
from kblp._cli.table import Table
from kblp._cli.values import pop_amounts, read_values, with_new_levels
from kblp._data.features import Feature
from kblp._data.spelling import as_cell
from kblp._model.fit import Fit
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.numerics import Array, outside
from kblp._util.wording import counted


def predict(model: Model, data: Path, options: PredictOptions) -> None:
    """Print the file's columns as they are, and then the new ones."""
    table = read_table(data, options, model._fit.features)
    features = [with_new_levels(table, feature) for feature in model._fit.features]
    optional = features if model._fit.function.takes_missing else ()
    cells = table.cells
    if len(table.header) == 1 and not (optional or options.drop_missing):
        # An empty row keeps its place, with no prediction.
        table = replace(table, cells=cells[cells[0].str.strip() != ""])
    exposure = options.exposure and table.column(options.exposure)
    model._fit.allow_exposure(exposure)
    X = read_values(table, [*features, Feature(exposure)] if exposure else features, optional)
    exposures = pop_amounts(table, X, exposure, "exposure")
    if options.drop_missing:
        cells = cells.loc[X.index]
    added = pd.DataFrame(_added(model, X, exposures, options), X.index).add_prefix(options.column)
    print_beside(replace(table, cells=cells), added)
    _warn_beyond_rules(model._fit, X)


def print_beside(table: Table, added: pd.DataFrame) -> None:
    """Print a table as CSV, and then more columns, whose index tells the lines."""
    for name in added.columns:
        if fold(name) in map(fold, table.names):
            raise InputError(
                f"{table.path} already has a column {name!r}; name the new one with --column"
            )
    shown = (lambda cell: visible(as_cell(cell))) if sys.stdout.isatty() else as_cell
    if isinstance(sys.stdout, io.TextIOWrapper):  # the same bytes on every system
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    table.cells.map(shown).join(added).to_csv(
        sys.stdout,
        sep=table.separator if table.mark == "," else ",",
        decimal=table.mark,
        header=list(map(shown, [*table.header, *added.columns])),
        index=False,
        lineterminator="\n",
    )


def _added(
    model: Model, X: pd.DataFrame, exposure: Any, options: PredictOptions
) -> dict[str, Array]:
    """Return the new columns, by the endings of their names."""
    outputs = model._fit.outputs

    def by_output(ending: str, values: Array) -> dict[str, Array]:
        if not outputs.several:
            return {ending: values}
        names = (f"_{name.replace('quantile ', 'q')}{ending}" for name in outputs.names)
        return dict(zip(names, values.T, strict=True))

    added = by_output("", model.predict(X))
    stem = "" if exposure is None else "_total"
    if exposure is not None:
        added |= {name + stem: rates * exposure.to_numpy() for name, rates in added.items()}
    if options.interval is not None:
        ends = model.predict_interval(X, options.interval, exposure=exposure)
        added[f"{stem}_low"], added[f"{stem}_high"] = ends.T
    if options.band is not None:
        added["_band_low"], added["_band_high"] = model.predict_interval(X, options.band, "mean").T
    for entry in options.derivative or ():
        along = find_features("--derivative", [entry], model.feature_names)
        added |= by_output("".join(f"_d_{name}" for name in along), model.derivative(X, *along))
    if options.effects:
        added |= {f"_effect_{term}": part.to_numpy() for term, part in model.effects(X).items()}
    return added


def _warn_beyond_rules(fit: Fit, X: pd.DataFrame) -> None:
    box = fit.imposed_box
    if box is None:
        return
    points = fit.points(X)
    beyond = outside(points, box) & [feature.levels is None for feature in fit.features]
    if beyond.any():
        row, axis = np.argwhere(beyond)[0]
        feature = fit.features[axis]
        value, low, high = map(feature.spell, (points[row, axis], *box[axis]))
        note(
            f"f is continued beyond its domain in {counted(int(beyond.any(axis=1).sum()), 'row')}"
            f": line {X.index[row]} has {feature.name} = {value}, outside {low}:{high}. Hard "
            "rules on values, and hard shapes with no condition, still hold there; for other "
            "rules, fit with a wider --domain",
            "warning",
        )
