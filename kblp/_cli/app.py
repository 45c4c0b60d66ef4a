"""The commands and their options. Each imports its work when it runs, to keep --help quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import kblp
from kblp._cli import options
from kblp._cli.console import VIOLATED, reporting, say
from kblp._cli.request import Request

app = typer.Typer(
    help="Fit a function to data and to what you know about it, by linear programming.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help pages take as long to import as all the rest
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="kblp")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"kblp {kblp.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declare the options that come before a command."""


@app.command()
@reporting()
def fit(
    data: options.Data,
    target: options.Target,
    features: options.Features = None,
    weights: options.Weights = None,
    rules: options.Rules = None,
    rule_files: options.RuleFiles = None,
    domains: options.Domains = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model, as JSON.")
    ] = None,
    plot: options.Plot = None,
    force: options.Force = False,
    model: options.ModelKind = None,
    quantile: options.Quantiles = None,
    C: options.Price = None,
    gamma: options.Gamma = None,
    kernel: options.Kernel = None,
    loss: options.Loss = None,
    penalty: options.Penalty = None,
    family: options.Family = None,
    interactions: options.Interactions = None,
    category: options.Categories = None,
    backend: options.Backend = "auto",
    time_limit: options.TimeLimit = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    drop_missing: options.DropMissing = False,
) -> None:
    """Fit a column of a CSV file under rules, and verify them.

    \b
    kblp fit data.csv --target y --rule "increasing(age)" -o model.json --plot fit.png
    """
    request = Request(**locals())
    from kblp._cli import fitting

    fitting.fit(request)


@app.command()
@reporting()
def predict(
    model: options.ModelFile,
    data: options.Data,
    column: Annotated[str, Option(metavar="NAME", help="The new column's name.")] = "prediction",
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the interval for a new observation, such as 0.9."),
    ] = None,
    band: Annotated[
        float | None, Option(metavar="LEVEL", help="Add the band for the mean, such as 0.9.")
    ] = None,
    effects: Annotated[
        bool, Option("--effects", help="Add a column for each term of a gam.")
    ] = False,
    derivative: Annotated[
        list[str] | None,
        Option(metavar="A[,B]", help="Add a first or second derivative. Repeatable."),
    ] = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    drop_missing: options.DropMissing = False,
) -> None:
    """Print a CSV file with a model's predictions added."""
    from kblp import load
    from kblp._cli import prediction, table

    wanted = prediction.Wanted(column, interval, band, effects, derivative or ())
    prediction.predict(load(model), table.CsvFile(data, decimal, encoding, drop_missing), wanted)


@app.command()
@reporting()
def score(
    model: options.ModelFile,
    data: options.Data,
    target: options.OtherTarget = None,
    weights: options.Weights = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    drop_missing: options.DropMissing = False,
) -> None:
    """Print a model's error on the rows of a CSV file."""
    from kblp import load
    from kblp._cli import review, table

    review.score(load(model), table.CsvFile(data, decimal, encoding, drop_missing), target, weights)


@app.command()
@reporting()
def plot(
    model: options.ModelFile,
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="Rows to draw too.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .png, .svg, .pdf or .jpg. Default: MODEL's name with .png.",
        ),
    ] = None,
    force: options.Force = False,
    kind: Annotated[
        str | None, Option(metavar="NAME", help="slices, effects or residuals.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(metavar="A,B", help="The features to draw. Default: all.")
    ] = None,
    at: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Where a slice holds a feature. Repeatable."),
    ] = None,
    target: options.OtherTarget = None,
    weights: options.Weights = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    drop_missing: options.DropMissing = False,
) -> None:
    """Draw a model, with data if they are given."""
    from kblp import load
    from kblp._cli import outputs, review, table

    picture = output or Path(model.name).with_suffix(".png")
    outputs.check([(picture, outputs.PICTURE)], [model, data] if data else [model], force)
    fitted = load(model)
    if data:
        file = table.CsvFile(data, decimal, encoding, drop_missing)
        fitted = review.with_rows(fitted, file, target, weights)
    review.plot(fitted, picture, kind, features, at or ())


@app.command()
@reporting()
def verify(
    model: options.ModelFile,
    tol: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="The violation allowed, in each rule's own units. Default: what the fit "
            "allowed, a millionth of the target's standard deviation.",
        ),
    ] = None,
) -> None:
    """Check a model's rules everywhere; exit 1 if one is violated."""
    from kblp import load
    from kblp._cli.verdicts import show_verdicts, verdicts_of

    fitted = load(model)
    verdicts = verdicts_of(fitted, tol)
    show_verdicts(fitted, verdicts)
    if any(verdict.status == "violated" for verdict in verdicts):
        raise typer.Exit(VIOLATED)


@app.command()
@reporting()
def export(
    data: Annotated[
        Path, Argument(metavar="DATA", help="A CSV file; for .c and .onnx, a saved model.")
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .mps or .mps.gz file for the program; a .c or .onnx file for the function.",
        ),
    ],
    force: options.Force = False,
    target: Annotated[str | None, Option(metavar="NAME", help="The column of DATA to fit.")] = None,
    features: options.Features = None,
    weights: options.Weights = None,
    rules: options.Rules = None,
    rule_files: options.RuleFiles = None,
    domains: options.Domains = None,
    model: options.ModelKind = None,
    quantile: options.Quantiles = None,
    C: options.Price = None,
    gamma: options.Gamma = None,
    kernel: options.Kernel = None,
    loss: options.Loss = None,
    penalty: options.Penalty = None,
    family: options.Family = None,
    interactions: options.Interactions = None,
    category: options.Categories = None,
    backend: options.Backend = "auto",
    time_limit: options.TimeLimit = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    drop_missing: options.DropMissing = False,
) -> None:
    """Write a fit's program as MPS, or its function as C or ONNX.

    \b
    kblp export data.csv --target y --rule "increasing(age)" -o problem.mps
    kblp export model.json -o model.c
    """
    request = Request(**locals())
    from kblp._cli import exporting

    exporting.export(request)


@app.command()
@reporting()
def demo(
    name: Annotated[str | None, Argument(metavar="NAME", help="The example.")] = None,
    path: Annotated[Path | None, Argument(metavar="PATH", help="Its data, if any.")] = None,
    plot: options.Plot = None,
    force: options.Force = False,
) -> None:
    """Run an example, or list them."""
    from kblp._cli import tour

    tour.demo(name, path, plot, force)


@app.command()
@reporting()
def backends() -> None:
    """List the solvers, and how to install the missing ones."""
    from kblp._cli import tour

    tour.backends()
