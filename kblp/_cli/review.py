"""Set a saved model beside the rows of a file: the work of `score` and `plot`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from kblp._cli import values
from kblp._cli.console import say, say_table
from kblp._cli.names import find, fold, items
from kblp._cli.outputs import save_picture
from kblp._cli.table import CsvFile, Table, read_table
from kblp._data.features import Feature
from kblp._data.spelling import number_reader, read_date
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def read_rows(model: Model, file: CsvFile, *others: Feature) -> tuple[Table, pd.DataFrame]:
    """Read a model's features, and other columns that may have no gaps."""
    names = [*model.feature_names, *(column.name for column in others)]
    if len(set(map(fold, model.feature_names))) < len(model.feature_names):
        raise InputError("the model's features differ only in case or spaces; predict in Python")
    if len(set(map(fold, names))) < len(names):
        raise InputError("the target and the weights must differ, and be none of the features")
    table = read_table(file, names)
    features = [values.as_found(table, feature) for feature in model._fit.features]
    optional = features if model._fit.function.takes_missing else ()
    return values.read_values(table, [*features, *others], optional)


def with_rows(model: Model, file: CsvFile, target: str | None, weights: str | None) -> Model:
    """Return the model with a file's rows as its data."""
    fit = model._fit
    outcome = Feature(target or fit.target_name, fit.classes or None)
    table, frame = read_rows(model, file, outcome, *([Feature(weights)] if weights else []))
    frame = values.without_total(table, frame)
    y = frame[outcome.name]
    invalid = np.zeros(len(y), bool) if fit.classes else ~fit.family.allows(y.to_numpy())
    if invalid.any():
        problem = f"but this model's family needs {fit.family.needs}"
        raise table.cell_error(int(invalid.argmax()), outcome.name, problem)
    row_weights = values.weights_in(table, frame, weights) if weights else None
    return Model(fit.with_rows(frame, y, row_weights))


def score(model: Model, file: CsvFile, target: str | None, weights: str | None) -> None:
    """Print the model's errors on a file's rows."""
    fit = with_rows(model, file, target, weights)._fit
    assert fit.rows is not None
    about = f"{target or fit.target_name}; {counted(len(fit.rows), 'row')}"
    say_table([("data", about), *((name, f"{e:.6g}") for name, e in fit.scores().items())])


def plot(
    model: Model, path: Path, kind: str | None, features: Sequence[str] | None, at: Sequence[str]
) -> None:
    """Draw the model, with the names in the options matched to its features."""
    names = model.feature_names
    shown = [find(name, names, "--features: there is no feature") for name in items(features)]
    place = dict(_placed(entry, model._fit.features) for entry in at)
    if kind == "residuals" and model._fit.rows is None:
        raise InputError("residuals need rows; name a CSV file after the model")

    def draw() -> "Figure":
        axes = model.plot(features=shown or None, at=place or None, kind=kind)
        return cast("Figure", np.ravel(axes)[0].figure)

    save_picture(draw, path)
    say(f"wrote {path}")


def _placed(entry: str, features: Sequence[Feature]) -> tuple[str, object]:
    """Read NAME=VALUE. A level may hold a '=' too, so the name is found by trying each."""
    for end in (k for k, character in enumerate(entry) if character == "="):
        for feature in features:
            if fold(feature.name) == fold(entry[:end]):
                return feature.name, _value(entry[end + 1 :], feature)
    names = listed([feature.name for feature in features])
    raise InputError(f"--at must be NAME=VALUE with a NAME from {names}, not {entry!r}")


def _value(text: str, feature: Feature) -> object:
    if feature.levels is not None:
        exact = text in feature.levels
        return text if exact else find(text, feature.levels, f"--at: {feature.name} has no level")
    if not math.isfinite(code := (read_date if feature.date else number_reader("."))(text)):
        example = "a date such as 2024-12-31" if feature.date else "a number"
        raise InputError(f"--at: {feature.name} needs {example}, not {text!r}")
    return pd.Timestamp(round(code * 86_400), unit="s") if feature.date else code
