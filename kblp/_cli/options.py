"""The options that several commands share. A field is an option, and None means "left out"."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from kblp._families import FAMILIES

Repeated = list[str] | None
"""The type of an option that may be given several times."""


def _once(values: Repeated) -> Repeated:
    if values and len(values) > 1:
        raise BadParameter("it is given more than once, but a model has one target")
    return values


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read a table."""

    decimal: Annotated[
        Literal[".", ","] | None,
        Option(metavar="MARK", help="DATA's decimal mark, '.' or ','. Default: the one it shows."),
    ] = None
    encoding: Annotated[
        str, Option(metavar="NAME", help="DATA's encoding, such as cp1252 or utf-16.")
    ] = "utf-8-sig"
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Drop rows that lack a number, and say how many.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class PredictOptions(FileOptions):
    """The columns to add to a table. All their names start with `column`."""

    column: Annotated[str, Option(metavar="NAME", help="The new column's name.")] = "prediction"
    exposure: Annotated[
        str | None,
        Option(metavar="NAME", help="A column of exposures, for totals and their --interval."),
    ] = None
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the interval for a new observation, such as 0.9."),
    ] = None
    band: Annotated[
        float | None, Option(metavar="LEVEL", help="Add the band for the mean, such as 0.9.")
    ] = None
    effects: Annotated[bool, Option("--effects", help="Add a column for each term of a gam.")] = (
        False
    )
    derivative: Annotated[
        Repeated,
        Option(metavar="A[,B]", help="Add a first or second derivative. Repeatable."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class OptimizeOptions:
    """Which optimum to find."""

    maximize: Annotated[bool, Option("--maximize", help="Find the greatest value.")] = False
    minimize: Annotated[bool, Option("--minimize", help="Find the least. Default: both.")] = False
    where: Annotated[
        Repeated,
        Option(metavar="TEXT", help="A condition that the point must meet. Repeatable."),
    ] = None
    tol: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="How close the bound must be. Default: a thousandth of the target's standard "
            "deviation.",
        ),
    ] = None
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="How long each proof may take.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class InvertOptions(FileOptions):
    """The responses, and the curve from which they are read."""

    responses: Annotated[
        list[float] | None,
        Option("--response", metavar="NUMBER", help="A response, if there is no DATA. Repeatable."),
    ] = None
    target: Annotated[
        str | None,
        Option(metavar="NAME", help="DATA's column of responses. Default: the model's target."),
    ] = None
    feature: Annotated[
        str | None, Option(metavar="NAME", help="The feature to find, if the model has several.")
    ] = None
    at: Annotated[
        Repeated,
        Option(metavar="NAME=VALUE", help="Another feature, unless DATA has it. Repeatable."),
    ] = None
    level: Annotated[float, Option(metavar="NUMBER", help="That of the interval.")] = 0.95
    exact: Annotated[
        bool, Option("--exact", help="The responses have no noise, as a target has none.")
    ] = False
    column: Annotated[
        str | None,
        Option(metavar="NAME", help="The new columns' stem. Default: the feature."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class TargetOptions(FileOptions):
    """How to read a table that has a target."""

    targets: Annotated[
        Repeated,
        Option(
            "--target",
            callback=_once,
            metavar="NAME",
            help="The target's column. A fit needs it, and a saved model knows its own.",
        ),
    ] = None
    weights: Annotated[str | None, Option(metavar="NAME", help="A column of row weights.")] = None

    @property
    def target(self) -> str | None:
        """The one target. The option is a list only so that a second is seen."""
        return self.targets[0] if self.targets else None


@dataclass(frozen=True, kw_only=True)
class ReviewOptions(TargetOptions):
    """How to read rows that are set beside a saved model."""

    exposure: Annotated[
        str | None, Option(metavar="NAME", help="A column of exposures. Default: the model's own.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class KernelOptions(TargetOptions):
    """What to fit and under which rules, and the settings of a kernel."""

    features: Annotated[
        Repeated,
        Option(metavar="A,B", help="The columns to fit it from. Default: all the others."),
    ] = None
    exclude: Annotated[
        Repeated, Option(metavar="A,B", help="Columns that are not features. Repeatable.")
    ] = None
    rules: Annotated[
        Repeated,
        Option(
            "--rule",
            metavar="TEXT",
            help="A rule, such as 'increasing(age)', or if it is soft 'f >= 0; weight=10'. "
            "Repeatable.",
        ),
    ] = None
    rule_files: Annotated[
        list[Path] | None,
        Option("--rules", metavar="FILE", help="A file with one rule per line and # comments."),
    ] = None
    domain: Annotated[
        Repeated,
        Option(
            metavar="NAME=LOW:HIGH",
            help="The range of a feature in which the rules hold. Repeatable. Default: the data's.",
        ),
    ] = None
    quantile: Annotated[
        Repeated,
        Option(
            metavar="NUMBER", help="The quantile of the target to fit; for a gam, also several."
        ),
    ] = None
    C: Annotated[
        float | None,
        Option("--C", metavar="NUMBER", help="Larger follows the data closer. Default: tuned."),
    ] = None
    gamma: Annotated[
        str | None,
        Option(
            metavar="NUMBER",
            help="Larger makes the kernel narrower; A,B gives one per feature. Default: tuned.",
        ),
    ] = None
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="rbf (the default), laplacian, poly or linear.")
    ] = None
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME", help="For a kernel: absolute (the default), squared or huber:DELTA."
        ),
    ] = None
    penalty: Annotated[
        str | None, Option(metavar="NAME", help="For a kernel: l1 (the default) or l2.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class FitOptions(KernelOptions):
    """The same for either model, and how to solve it."""

    model: Annotated[
        Literal["gam", "kernel"] | None,
        Option(
            help="Default: the one that the other options or the back end ask for; else gam in "
            "fit, and kernel in export."
        ),
    ] = None
    family: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"For a gam: {', '.join(FAMILIES)} or tweedie:POWER. Default: the first.",
        ),
    ] = None
    exposure: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For a gam: the column of times or amounts over which the target has built up. "
            "The model and the rules are then of the rate.",
        ),
    ] = None
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="For a gam of two classes: the one whose probability is modelled. Default: the "
            "last in order.",
        ),
    ] = None
    interactions: Annotated[
        Repeated,
        Option(metavar="A,B", help="For a gam: auto (the default), none, or a pair. Repeatable."),
    ] = None
    category: Annotated[
        Repeated,
        Option(
            metavar="NAME[=A,B,C]",
            help="For a gam: take a column as a category, perhaps in this order. Repeatable.",
        ),
    ] = None
    backend: Annotated[
        str, Option(metavar="NAME", help="The solver: see 'kblp backends', or give pyomo:NAME.")
    ] = "auto"
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop fitting after this long.")
    ] = None
