"""The commands and their options. Each imports its work when it runs, to keep --help quick."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kblp._cli.console import VIOLATED, reporting, say

app = typer.Typer(
    help="Fit a function to data and to what you know about it, by linear programming.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help pages take as long to import as all the rest
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV file with a header.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from 'kblp fit -o'.")]
Target = Annotated[str, Option(metavar="NAME", help="The column to fit.")]
Features = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="The columns to fit it from. Default: all the others."),
]
Rules = Annotated[
    list[str] | None,
    Option("--rule", metavar="TEXT", help="A rule, such as 'increasing(age)'. Repeatable."),
]
RuleFiles = Annotated[
    list[Path] | None,
    Option("--rules", metavar="FILE", help="A file with one rule per line and # comments."),
]
Domains = Annotated[
    list[str] | None,
    Option(
        "--domain",
        metavar="NAME=LOW:HIGH",
        help="The range of a feature in which the rules hold. Repeatable. Default: the data's.",
    ),
]
Price = Annotated[
    float | None,
    Option("--C", metavar="NUMBER", help="Larger follows the data more closely. Default: tuned."),
]
Gamma = Annotated[
    str | None,
    Option(
        metavar="NUMBER",
        help="Larger makes the kernel narrower; A,B gives one per feature. Default: tuned.",
    ),
]
Kernel = Annotated[str, Option(metavar="NAME", help="rbf, laplacian, poly or linear.")]
Quantile = Annotated[float, Option(metavar="NUMBER", help="The quantile of the target to fit.")]
Backend = Annotated[str, Option(metavar="NAME", help="The solver; see 'kblp backends'.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg, .pdf or .jpg.")]
Decimal = Annotated[str, Option(metavar="MARK", help="The decimal mark in DATA: '.' or ','.")]
Encoding = Annotated[str, Option(metavar="NAME", help="DATA's encoding, such as cp1252 or utf-16.")]
DropMissing = Annotated[
    bool, Option("--drop-missing", help="Drop rows that lack a number, and say how many.")
]


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="kblp")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"kblp {version('kblp')}")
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
    data: Data,
    target: Target,
    features: Features = None,
    rules: Rules = None,
    rule_files: RuleFiles = None,
    domains: Domains = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model, as JSON.")
    ] = None,
    plot: Plot = None,
    C: Price = None,
    gamma: Gamma = None,
    kernel: Kernel = "rbf",
    quantile: Quantile = 0.5,
    backend: Backend = "auto",
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8-sig",
    drop_missing: DropMissing = False,
) -> None:
    """Fit a column of a CSV file under rules, and verify them.

    \b
    kblp fit data.csv --target y --rule "increasing(age)" -o model.json --plot fit.png
    """
    from kblp._cli import fitting, outputs, table, task

    outputs.check(text=output, picture=plot, inputs=[data, *(rule_files or ())])
    file = table.CsvFile(data, decimal, encoding, drop_missing)
    job = task.read_task(file, target, features or (), rules or (), rule_files or (), domains or ())
    fitting.fit(job, fitting.Settings(C, gamma, kernel, quantile, backend), output, plot)


@app.command()
@reporting()
def predict(
    model: ModelFile,
    data: Data,
    column: Annotated[str, Option(metavar="NAME", help="The new column's name.")] = "prediction",
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8-sig",
    drop_missing: DropMissing = False,
) -> None:
    """Print a CSV file with a model's predictions added."""
    from kblp import load
    from kblp._cli import prediction, table

    prediction.predict(load(model), table.CsvFile(data, decimal, encoding, drop_missing), column)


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
) -> None:
    """Check a model's rules everywhere; exit 1 if one is violated."""
    from kblp import load
    from kblp._cli.verdicts import show_verdicts

    if not show_verdicts(load(model), tol):
        raise typer.Exit(VIOLATED)


@app.command()
@reporting()
def export(
    data: Data,
    target: Target,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The MPS file; .gz compresses it.")
    ],
    features: Features = None,
    rules: Rules = None,
    rule_files: RuleFiles = None,
    domains: Domains = None,
    C: Price = None,
    gamma: Gamma = None,
    kernel: Kernel = "rbf",
    quantile: Quantile = 0.5,
    backend: Backend = "auto",
    decimal: Decimal = ".",
    encoding: Encoding = "utf-8-sig",
    drop_missing: DropMissing = False,
) -> None:
    """Write the linear program that 'fit' solves as an MPS file."""
    from kblp._cli import fitting, outputs, table, task

    outputs.check(text=output, inputs=[data, *(rule_files or ())])
    file = table.CsvFile(data, decimal, encoding, drop_missing)
    job = task.read_task(file, target, features or (), rules or (), rule_files or (), domains or ())
    fitting.export(job, fitting.Settings(C, gamma, kernel, quantile, backend), output)


@app.command()
@reporting()
def demo(
    name: Annotated[str | None, Argument(metavar="NAME", help="The example.")] = None,
    path: Annotated[Path | None, Argument(metavar="PATH", help="Its data, if any.")] = None,
    plot: Plot = None,
) -> None:
    """Run an example, or list them."""
    from kblp._cli import tour

    tour.demo(name, path, plot)


@app.command()
@reporting()
def backends() -> None:
    """List the solvers, and how to install the missing ones."""
    from kblp._cli import tour

    tour.backends()
