"""Set a saved model beside the rows of a file: the work of `score` and `plot`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from kblp._cli import values
from kblp._cli.console import say, say_table
from kblp._cli.files import read_table
from kblp._cli.names import find, find_features, fold
from kblp._cli.options import TargetOptions
from kblp._cli.outputs import save_picture
from kblp._cli.table import Table
from kblp._data.features import Feature
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.wording import counted, listed


def read_features(model: Model, table: Table, *others: Feature) -> pd.DataFrame:
    """Read a model's features, and other columns that may have no gaps."""
    features = [values.with_new_levels(table, feature) for feature in model._fit.features]
    columns = [*features, *others]
    if len({table.column(column.name) for column in columns}) < len(columns):
        raise InputError(
            "the model's features, the target and the weights must each have a column of their "
            "own, with names that differ in more than case and spaces"
        )
    return values.read_values(table, columns, features if model._fit.function.takes_missing else ())


def with_rows(model: Model, data: Path, options: TargetOptions) -> Model:
    """Return the model with a file's rows as its data."""
    fit = model._fit
    target = options.target or fit.target_name
    table = read_table(data, options, [*fit.feature_names, target])
    weights = [Feature(options.weights)] if options.weights else []
    frame = read_features(model, table, Feature(target, fit.classes or None), *weights)
    y = frame[target]
    invalid = [] if fit.classes else y.index[~fit.family.allows(y.to_numpy())].tolist()
    if invalid:
        raise table.cell_error(
            invalid[0], target, f"but the model's family needs {fit.family.needs}"
        )
    return Model(fit.with_rows(frame, y, values.weights_in(table, frame, options.weights)))


def score(model: Model, data: Path, options: TargetOptions) -> None:
    """Print the model's errors on a file's rows."""
    fit = with_rows(model, data, options)._fit
    assert fit.rows is not None
    about = f"{fit.rows.target_name}; {counted(len(fit.rows), 'row')}"
    say_table([("data", about), *((name, f"{e:.6g}") for name, e in fit.scores().items())])


def plot(
    model: Model, path: Path, kind: str | None, features: Sequence[str] | None, at: Sequence[str]
) -> None:
    """Draw the model, with the names in the options matched to its features."""
    shown = find_features("--features", features, model.feature_names)
    place = dict(_placed(entry, model) for entry in at)
    if kind == "residuals" and model._fit.rows is None:
        raise InputError("residuals need rows; name a table after the model")
    save_picture(partial(model.plot, features=shown or None, at=place or None, kind=kind), path)
    say(f"wrote {path}")


def _placed(entry: str, model: Model) -> tuple[str, str]:
    """Read NAME=VALUE. Both may hold a '=' too, so the name is found by trying each."""
    for end in (k for k, character in enumerate(entry) if character == "="):
        value = entry[end + 1 :]
        for feature in model._fit.features:
            if fold(feature.name) == fold(entry[:end]):
                if feature.levels:
                    value = find(value, feature.levels, f"--at: {feature.name} has no level")
                return feature.name, value
    raise InputError(
        f"--at must be NAME=VALUE with a NAME from {listed(model.feature_names)}, not {entry!r}"
    )
