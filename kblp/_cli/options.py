"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kblp._families import FAMILIES

Data = Annotated[Path, Argument(metavar="DATA", help="A CSV file with a header.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from 'kblp fit -o'.")]
Target = Annotated[str, Option(metavar="NAME", help="The column to fit.")]
Features = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="The columns to fit it from. Default: all the others."),
]
Rules = Annotated[
    list[str] | None,
    Option(
        "--rule",
        metavar="TEXT",
        help="A rule, such as 'increasing(age)', or if it is soft 'f >= 0; weight=10'. Repeatable.",
    ),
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
Kernel = Annotated[
    str | None, Option(metavar="NAME", help="rbf (the default), laplacian, poly or linear.")
]
Loss = Annotated[
    str | None,
    Option(metavar="NAME", help="For a kernel: absolute (the default), squared or huber:DELTA."),
]
Penalty = Annotated[
    str | None, Option(metavar="NAME", help="For a kernel: l1 (the default) or l2.")
]
ModelKind = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="gam or kernel. Default: the one that the other options or the back end ask for; "
        "else gam in fit, and kernel in export.",
    ),
]
Family = Annotated[
    str | None,
    Option(metavar="NAME", help=f"For a gam: {', '.join(FAMILIES)}. Default: gaussian."),
]
Interactions = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="For a gam: auto (the default), none, or a pair. Repeatable."),
]
Categories = Annotated[
    list[str] | None,
    Option(
        metavar="NAME[=A,B,C]",
        help="For a gam: take a column as a category, perhaps in this order. Repeatable.",
    ),
]
Quantiles = Annotated[
    list[str] | None,
    Option(metavar="NUMBER", help="The quantile of the target to fit; for a gam, also several."),
]
Weights = Annotated[str | None, Option(metavar="NAME", help="A column of row weights.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Stop fitting after this long.")]
Backend = Annotated[str, Option(metavar="NAME", help="The solver; see 'kblp backends'.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg, .pdf or .jpg.")]
Force = Annotated[
    bool, Option("--force", help="Write the output even over a file of another kind.")
]
Decimal = Annotated[str, Option(metavar="MARK", help="The decimal mark in DATA: '.' or ','.")]
Encoding = Annotated[str, Option(metavar="NAME", help="DATA's encoding, such as cp1252 or utf-16.")]
DropMissing = Annotated[
    bool, Option("--drop-missing", help="Drop rows that lack a number, and say how many.")
]
OtherTarget = Annotated[
    str | None,
    Option(metavar="NAME", help="The target's column. Default: the one that was fitted."),
]
