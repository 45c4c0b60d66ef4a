"""The work of `verify` and `optimize`."""

from collections.abc import Sequence
from pathlib import Path

from kblp._cli.console import progress, say, say_table
from kblp._cli.options import OptimizeOptions
from kblp._cli.rules import read_conditions, read_rules
from kblp._cli.verdicts import show_verdicts, verdicts_of
from kblp._model.model import Model
from kblp._util.errors import InputError


def verify(model: Model, texts: Sequence[str], files: Sequence[Path], tol: float | None) -> bool:
    """Print the verdicts on some rules, or else on the model's own. Tell if any is violated."""
    rules = read_rules(texts, files, model._fit.features, model._fit.target_name)
    if files and not rules:
        raise InputError(f"{files[0]} holds no rule")
    verdicts = verdicts_of(model, tol, rules or None)
    show_verdicts(model, verdicts)
    return any(verdict.status == "violated" for verdict in verdicts)


def optimize(model: Model, options: OptimizeOptions) -> None:
    """Print the optima side by side: their values and bounds, and then their points."""
    fit = model._fit
    where = read_conditions(options.where or (), fit.features, fit.target_name)
    searches = {"minimum": model.minimize, "maximum": model.maximize}
    asked = {"minimum": options.minimize, "maximum": options.maximize}
    names = [name for name in searches if asked[name]] or list(searches)
    with progress("optimising"):
        optima = [searches[x](where, tol=options.tol, time_limit=options.time_limit) for x in names]
    used = [feature.name for feature in fit.features if not feature.identifier]
    say_table(
        [
            ("", *names),
            (fit.quantity, *(f"{each.value:.8g}" for each in optima)),
            ("bound", *(f"{each.bound:.8g}" for each in optima)),
            ("status", *(each.status for each in optima)),
            ("",) * (1 + len(names)),
            *((name, *(_spelt(each.point[name]) for each in optima)) for name in used),
        ]
    )
    if any(each.status == "sampled" for each in optima):
        say("\n'sampled' means that a better point may exist, but none beyond the bound")


def _spelt(value: object) -> str:
    return f"{value:.8g}" if isinstance(value, float) else str(value)
