"""The commands. Each imports its work when it runs, to keep --help quick."""

import gc
import inspect
import io
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import kblp
from kblp._cli.console import VIOLATED, reporting, say
from kblp._cli.options import (
    FitOptions,
    InvertOptions,
    KernelOptions,
    OptimizeOptions,
    PredictOptions,
    Repeated,
    ReviewOptions,
)

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV, .xlsx or .parquet file.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from 'kblp fit -o'.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg, .pdf or .jpg.")]
Force = Annotated[
    bool, Option("--force", help="Write the output even over a file of another kind.")
]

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
    gc.disable()  # while the libraries load, searches for garbage take long and find next to none
    try:
        app(prog_name="kblp")
    finally:
        gc.freeze()  # or Python would search all that the libraries hold for garbage, only to exit


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    if context.invoked_subcommand != "predict":  # the others may run for long
        gc.enable()
    if version:
        say(f"kblp {kblp.__version__}")
        raise typer.Exit


def _with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's dataclass `options` in place of that one parameter."""
    own = dict(inspect.signature(command).parameters)
    options_class = own.pop("options").annotation

    @wraps(command)
    def run(**given: Any) -> None:
        arguments = {name: given.pop(name) for name in own}
        command(**arguments, options=options_class(**given))

    fields = inspect.signature(options_class).parameters
    run.__signature__ = inspect.Signature([*own.values(), *fields.values()])  # type: ignore[attr-defined]
    return run


@app.command()
@_with_options
@reporting()
def fit(
    data: Data,
    options: FitOptions,
    solution: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Check and use a solver's answer to 'kblp export' with the same options.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model, as JSON.")
    ] = None,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Fit a column of a table under rules, and verify them.

    \b
    kblp fit data.csv --target y --rule "increasing(age)" -o model.json --plot fit.png
    """
    from kblp._cli import fitting

    fitting.fit(data, options, solution, output, plot, force)


@app.command()
@_with_options
@reporting()
def predict(model: ModelFile, data: Data, options: PredictOptions) -> None:
    """Print a table as CSV, with a model's predictions added."""
    from kblp._cli import prediction

    prediction.predict(kblp.load(model), data, options)


@app.command()
@_with_options
@reporting()
def score(model: ModelFile, data: Data, options: ReviewOptions) -> None:
    """Print a model's error on the rows of a table, and actual against expected values."""
    from kblp._cli import review

    review.score(kblp.load(model), data, options)


@app.command()
@_with_options
@reporting()
def plot(
    model: ModelFile,
    options: ReviewOptions,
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
    force: Force = False,
    kind: Annotated[
        str | None, Option(metavar="NAME", help="slices, effects or residuals.")
    ] = None,
    features: Annotated[
        Repeated, Option(metavar="A,B", help="The features to draw. Default: all.")
    ] = None,
    at: Annotated[
        Repeated,
        Option(metavar="NAME=VALUE", help="Where a slice holds a feature. Repeatable."),
    ] = None,
) -> None:
    """Draw a model, with data if they are given."""
    from kblp._cli import outputs, review

    picture = output or Path(model.name).with_suffix(".png")
    outputs.check(picture, outputs.PICTURE, [model, data], force)
    fitted = kblp.load(model)
    if data:
        fitted = review.with_rows(fitted, data, options)
    review.plot(fitted, picture, kind, features, at or ())


@app.command()
@reporting()
def verify(
    model: ModelFile,
    tol: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="The violation allowed, in each rule's own units. Default: what the fit "
            "allowed, a millionth of the target's standard deviation.",
        ),
    ] = None,
    rules: Annotated[
        Repeated,
        Option("--rule", metavar="TEXT", help="A rule to check in place of its own. Repeatable."),
    ] = None,
    rule_files: Annotated[
        list[Path] | None,
        Option("--rules", metavar="FILE", help="A file with one such rule per line."),
    ] = None,
) -> None:
    """Prove or refute a model's rules, or any others; exit 1 if one is violated.

    \b
    kblp verify model.json --rule "age <= 30 => f <= 0.71"
    """
    from kblp._cli import questions

    if questions.verify(kblp.load(model), rules or (), rule_files or (), tol):
        raise typer.Exit(VIOLATED)


@app.command()
@_with_options
@reporting()
def optimize(model: ModelFile, options: OptimizeOptions) -> None:
    """Find a model's best point, and prove how much better any other can be.

    \b
    kblp optimize model.json --maximize --where "temperature <= 90"
    """
    from kblp._cli import questions

    questions.optimize(kblp.load(model), options)


@app.command()
@_with_options
@reporting()
def invert(
    model: ModelFile,
    options: InvertOptions,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A table with a column of responses.")
    ] = None,
) -> None:
    """Read a monotone model backwards: print the dose for each response, as CSV.

    \b
    kblp invert model.json --response 0.8 --response 1.5
    kblp invert model.json samples.csv --feature dose --at plate=B
    """
    from kblp._cli import inversion

    inversion.invert(kblp.load(model), data, options)


@app.command()
@_with_options
@reporting()
def export(
    source: Annotated[
        Path, Argument(metavar="DATA|MODEL", help="A table for MPS; else a saved model.")
    ],
    options: FitOptions,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".mps or .mps.gz for the program; .c or .onnx for the function; .csv for tables.",
        ),
    ],
    dual: Annotated[
        bool, Option("--dual", help="Write a kernel's dual, which is much quicker on a fine mesh.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a fit's program as MPS, or a saved model as C, ONNX or look-up tables.

    \b
    kblp export data.csv --target y --rule "increasing(age)" -o problem.mps
    kblp export model.json -o model.c
    kblp export model.json -o tables.csv
    """
    from kblp._cli import exporting

    exporting.export(source, options, dual, output, force)


@app.command()
@_with_options
@reporting()
def bench(
    options: KernelOptions,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A table. Default: the paper's tower.")
    ] = None,
    mesh: Annotated[
        Repeated,
        Option(metavar="A,B", help="How many points each rule gets. Default: 1000,10000."),
    ] = None,
    backend: Annotated[
        Repeated,
        Option(metavar="NAME", help="A solver to time. Repeatable. Default: all that are here."),
    ] = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Stop each solve after this long.")
    ] = 30,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the table, as CSV.")
    ] = None,
    plot: Plot = None,
    force: Force = False,
) -> None:
    """Time solvers on a kernel fit, as its mesh grows.

    \b
    kblp bench --mesh 400,2500 --backend interior --backend highs --plot times.png
    kblp bench data.csv --target y --rule "increasing(age)" -o times.csv
    """
    from kblp._cli import timing

    timing.bench(data, options, mesh, backend, time_limit, output, plot, force)


@app.command()
@reporting()
def demo(
    name: Annotated[str | None, Argument(metavar="NAME", help="The example.")] = None,
    path: Annotated[Path | None, Argument(metavar="PATH", help="Its data, if any.")] = None,
    plot: Plot = None,
    force: Force = False,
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
