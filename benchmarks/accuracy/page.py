"""Write the tables of docs/accuracy.md."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import real, results, synthetic
from benchmarks.accuracy.methods import METHODS

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"
FEWEST_SPLITS = 3  # with fewer, a figure is left off the page


def publish(name: str, rows: dict[str, dict[str, str]], path: Path = PAGE) -> None:
    """Replace the table that follows a comment such as ``<!-- error -->``."""
    table = pd.DataFrame.from_dict(rows, orient="index").fillna("")
    table = table.loc[list(rows), (table != "").any()]
    lines = [["case", *table], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    old = rf"(<!-- {name} -->\n\n)(?:\|.*\n)*\n?"
    page, found = re.subn(
        old, lambda match: f"{match[1]}{text}\n", path.read_text(encoding="utf-8")
    )
    if found != 1:
        raise ValueError(f"{path} must have the comment <!-- {name} --> once")
    path.write_text(page, encoding="utf-8")


def ranged(value: float, by_split: pd.Series, digits: int = 2) -> str:
    """Write a figure, and the least and the greatest that it is on one split."""
    return f"{value:.{digits}f} ({by_split.min():.{digits}f}–{by_split.max():.{digits}f})"


def error(fits: pd.DataFrame, method: str) -> str:
    """Give the GAM's mean error, and another method's as a multiple of it on the same splits."""
    errors = fits.pivot(index="split", columns="method", values="error")
    if method == "GAM":
        return f"{errors.GAM.mean():.4g} ± {errors.GAM.sem():.2g} ({errors.GAM.count()})"
    shared = errors[["GAM", method]].dropna()
    ratio = shared[method].mean() / shared.GAM.mean()
    spread = (shared[method] - ratio * shared.GAM).sem() / shared.GAM.mean()  # by the delta method
    cell = f"{ratio:.2f} ± {spread:.2f}"
    cell = f"**{cell}**" if round(ratio, 2) < 1 else cell
    return cell if len(shared) == errors.GAM.count() else f"{cell} ({len(shared)})"


def broken(fits: pd.DataFrame, method: str) -> str:
    own = fits[fits.method == method]
    shares = {"{:.2%}": own.broken.mean(), "{:.0%} proved": own.proved.mean()}
    return ", ".join(form.format(share) for form, share in shares.items() if pd.notna(share))


def cells(
    cases: Iterable[str], cell: Callable[[pd.DataFrame, str], str]
) -> dict[str, dict[str, str]]:
    fits = results.read()
    fits = fits[fits.groupby(["case", "method"]).split.transform("count") >= FEWEST_SPLITS]
    by_case = dict(list(fits.groupby("case")))
    measured = {case: by_case[case] for case in cases if case in by_case}
    return {
        case: {name: cell(fits, name) if name in set(fits.method) else "" for name in METHODS}
        for case, fits in measured.items()
        if "GAM" in set(fits.method)
    }


def publish_results() -> None:
    results.compact()
    publish("real", cells(real.CASES, error))
    publish("synthetic", cells(synthetic.CASES, error))
    publish("broken", cells(real.CASES, broken))
