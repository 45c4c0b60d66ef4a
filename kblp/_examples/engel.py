"""Engel's curve: what 235 Belgian households spent on food, against their income."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import kblp
from kblp._examples.figures import curves
from kblp._examples.reading import read_columns
from kblp._examples.result import Result
from kblp._examples.text import page

RULES = ("increasing(income)", "concave(income)", "0 <= f <= income")
_INCOMES = (0, 5000)
_FOLDS = 5


def read(path: Path) -> pd.DataFrame:
    """Read the columns income and foodexp."""
    return read_columns(path, "engel.csv", {"income": float, "foodexp": float})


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
    folds = np.random.default_rng(0).permutation(len(table)) % _FOLDS
    errors = [
        fit(table[folds != k], knowledge).predict(test[["income"]]) - test["foodexp"].to_numpy()
        for k, test in table.groupby(folds)
    ]
    return float(np.abs(np.concatenate(errors)).mean())


def run(path: Path) -> Result:
    """Compare the curves with and without knowledge, and check the published median line."""
    table = read(path)
    cases = {"without knowledge": (), "with knowledge": RULES}
    models = {name: fit(table, knowledge) for name, knowledge in cases.items()}
    rows = [("", f"{_FOLDS}-fold mean absolute error", "spending at no income", "least slope")]
    incomes = np.linspace(*_INCOMES, 501)
    for name, knowledge in cases.items():
        spending = models[name].predict(incomes)
        slope = np.gradient(spending, incomes).min()
        error = held_out_error(table, knowledge)
        rows.append((name, f"{error:.1f}", f"{spending[0]:z.1f}", f"{slope:.2f}"))
    line = kblp.Problem(table[["income"]], table["foodexp"], kernel=kblp.Linear()).solve()
    intercept, at_one = line.predict([0, 1])
    text = page(
        f"Median food spending against income, for {len(table)} households. The knowledge holds "
        f"for incomes from {_INCOMES[0]} to {_INCOMES[1]}:",
        [(verdict.name, verdict.status) for verdict in models["with knowledge"].verify(1e-3)],
        rows,
        f"A linear kernel without knowledge gives {intercept:.3f} + {at_one - intercept:.5f} * "
        "income. The published median line is 81.482 + 0.56018 * income.",
    )
    return Result(text, partial(curves, models))
