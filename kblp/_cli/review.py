"""Set a saved model beside the rows of a file: the work of `score` and `plot`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kblp._cli import values
from kblp._cli.console import say, say_table
from kblp._cli.files import read_table
from kblp._cli.names import find, find_features
from kblp._cli.options import TargetOptions
from kblp._cli.outputs import save_picture
from kblp._data.features import Feature
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.wording import counted


def with_rows(model: Model, data: Path, options: TargetOptions) -> Model:
    """Return the model with a file's rows as its data."""
    fit = model._fit
    target = Feature(options.target or fit.target_name, fit.classes or None)
    table = read_table(data, options, [*fit.features, target])
    features = [values.with_new_levels(table, feature) for feature in fit.features]
    X, y, weights = values.read_data(
        table, features, target, options.weights, may_be_missing=fit.function.takes_missing
    )
    if not (fit.classes or fit.family.allows(y).all()):
        line = y.index[fit.family.allows(y).argmin()]
        raise table.cell_error(line, y.name, f"but the model's family needs {fit.family.needs}")
    return Model(fit.with_rows(X, y, weights))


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
    place = dict(placed(entry, model) for entry in at)
    if kind == "residuals" and model._fit.rows is None:
        raise InputError("residuals need rows; name a table after the model")
    save_picture(partial(model.plot, features=shown or None, at=place or None, kind=kind), path)
    say(f"wrote {path}")


def placed(entry: str, model: Model) -> tuple[str, str]:
    """Read NAME=VALUE."""
    name, _, value = entry.partition("=")
    name = find(name, model.feature_names, "--at must be NAME=VALUE, and there is no feature")
    levels = model._fit.features[model.feature_names.index(name)].levels
    if not value:
        raise InputError(f"--at must be NAME=VALUE, not {entry!r}")
    return name, find(value, levels, f"--at: {name} has no level") if levels else value
