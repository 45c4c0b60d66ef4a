"""Engel's curve: what 235 Belgian households spent on food, against their income."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import kblp
from kblp._examples.figures import curves
from kblp._examples.reading import FOLDS, read_columns
from kblp._examples.report import Result, page, verdicts

RULES = ("increasing(income)", "concave(income)", "0 <= f <= income")
_INCOMES = (0, 5000)


def fit(table: pd.DataFrame, knowledge: tuple[str, ...]) -> kblp.Model:
    """Fit the median of food spending."""
    return kblp.Problem(
        table[["income"]],
        table["foodexp"],
        kernel=kblp.Gaussian(mu=0.5),
        knowledge=knowledge,
        domain=[_INCOMES],
        centers=np.linspace(*_INCOMES, 41),  # few households are rich, but the rules hold there too
        linear=True,
        standardize=True,
    ).solve()


def held_out_error(table: pd.DataFrame, knowledge: tuple[str, ...]) -> float:
    """Return the cross-validated mean absolute error."""
    folds = np.random.default_rng(0).permutation(len(table)) % FOLDS
    errors = [
        fit(table[folds != k], knowledge).predict(test) - test["foodexp"]
        for k, test in table.groupby(folds)
    ]
    return float(pd.concat(errors).abs().mean())


def run(path: Path) -> Result:
    """Compare the curves with and without knowledge, and check the published median line."""
    table = read_columns(path, "engel.csv", {"income": float, "foodexp": float})
    rows = [("", f"{FOLDS}-fold mean absolute error", "spending at no income", "least slope")]
    incomes = np.linspace(*_INCOMES, 501)
    models = {}
    for name, knowledge in (("without knowledge", ()), ("with knowledge", RULES)):
        models[name] = fit(table, knowledge)
        spending = models[name].predict(incomes)
        slope = np.gradient(spending, incomes).min()
        error = held_out_error(table, knowledge)
        rows.append((name, f"{error:.1f}", f"{spending[0]:z.1f}", f"{slope:.2f}"))
    line = kblp.Problem(table[["income"]], table["foodexp"], kernel=kblp.Linear()).solve()
    intercept, at_one = line.predict([0, 1])
    text = page(
        f"Median food spending against income, for {len(table)} households. The knowledge holds "
        f"for incomes from {_INCOMES[0]} to {_INCOMES[1]}:",
        verdicts(models["with knowledge"], 1e-3),
        rows,
        f"A linear kernel without knowledge gives {intercept:.3f} + {at_one - intercept:.5f} * "
        "income. The published median line is 81.482 + 0.56018 * income.",
    )
    return Result(text, partial(curves, models))
