"""Set a saved model beside the rows of a file: the work of `score` and `plot`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kblp._cli import values
from kblp._cli.console import say, say_table
from kblp._cli.files import read_table
from kblp._cli.names import find, find_features
from kblp._cli.options import ReviewOptions
from kblp._cli.outputs import save_picture
from kblp._data.features import Feature
from kblp._data.spelling import PLAIN_NUMBER
from kblp._families.links import IDENTITY
from kblp._model import scores
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.wording import counted


def with_rows(model: Model, data: Path, options: ReviewOptions) -> Model:
    """Return the model with a file's rows as its data."""
    fit = model._fit
    numbered = bool(fit.classes) and all(map(PLAIN_NUMBER.fullmatch, fit.classes))
    target = Feature(options.target or fit.target_name, fit.classes or None, numbered=numbered)
    table = read_table(data, options, [*fit.features, target])
    features = [values.with_new_levels(table, feature) for feature in fit.features]
    exposure = options.exposure or fit.exposure_name
    if exposure:
        lacking = f"--exposure: the model is of {fit.subject}, but {data} has no column"
        find(exposure, table.names, lacking)
    given = values.read_data(
        table, features, target, options.weights, exposure, fit.function.takes_missing
    )
    if not fit.classes:
        rates = (given.y / given.exposure).dropna() if exposure else given.y
        allowed = fit.family.allows(rates.to_numpy())
        if not allowed.all():
            problem = f"but the model's family needs {fit.family.needs}"
            raise table.cell_error(rates.index[~allowed][0], target.name, problem)
    return Model(fit.with_rows(*given))


def score(model: Model, data: Path, options: ReviewOptions) -> None:
    """Print the model's errors on a file's rows beside a constant's, and then its tenths."""
    fit = with_rows(model, data, options)._fit
    assert fit.rows is not None
    constant = scores.scores_of_constant(fit)
    measures = {name: (own, constant[name]) for name, own in fit.scores().items()}
    areas = scores.areas_under_curve(fit)
    if areas:
        measures["AUC"] = areas
    named = replace(fit, target_name=fit.rows.target_name)
    say_table([("data", f"{named.subject}; {counted(len(fit.rows), 'row')}")])
    say("")
    figures = [(name, *(f"{x:.6g}" for x in pair)) for name, pair in measures.items()]
    say_table([("", "model", "constant"), *figures])
    if fit.classes and fit.family.link == IDENTITY:  # a decision value is no expected value
        return
    if fit.outputs.several:
        say(f"\nfor the {fit.outputs.names[fit.family.main_output]}:")
    say("")
    _show_tenths(scores.tenths(fit), "weight" if fit.rows.exposure is None else "exposure")


def _show_tenths(tenths: list[scores.Tenth], weight: str) -> None:
    """Print the groups. Their weights and ratios are shown where those say something."""
    columns = {
        "tenth": list(map(str, range(1, len(tenths) + 1))),
        "rows": [str(each.rows) for each in tenths],
    }
    if any(each.weight != each.rows for each in tenths):
        columns[weight] = [f"{each.weight:.6g}" for each in tenths]
    columns["actual"] = [f"{each.actual:.4g}" for each in tenths]
    columns["expected"] = [f"{each.expected:.4g}" for each in tenths]
    if all(each.expected > 0 for each in tenths):
        columns["actual/expected"] = [f"{each.actual / each.expected:.2f}" for each in tenths]
    say_table([tuple(columns), *zip(*columns.values(), strict=True)])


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
