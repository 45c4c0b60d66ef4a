"""Who defaults on a credit card: the simulated data of James, Witten, Hastie and Tibshirani."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns
from kblp._examples.result import Result
from kblp._examples.text import page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULE = "increasing(balance)"
BELIEF = 'f(student="Yes") >= f(student="No")'
_COLUMNS = {"default": str, "student": str, "balance": float, "income": float}
_FEATURES = ["balance", "income", "student"]


def run(path: Path) -> Result:
    """Fit under a true rule, and then ask the data about a plausible false one."""
    table = read_columns(path, "default.csv", _COLUMNS)
    test = table.sample(frac=0.2, random_state=0)
    train = table.drop(test.index)
    X, y = train[_FEATURES], train["default"]
    gam = kblp.KnowledgeGAMClassifier(RULE).fit(X, y)
    line = LogisticRegression(C=1e12, solver="newton-cholesky").fit(_numeric(train), y)
    chances = {
        "with the rule": gam.predict_proba(test[_FEATURES])[:, 1],
        "logistic regression": line.predict_proba(_numeric(test))[:, 1],
        "a constant": np.full(len(test), (y == "Yes").mean()),
    }
    rates = (y == "Yes").groupby(X["student"]).mean()
    checks = kblp.KnowledgeGAMClassifier([RULE, BELIEF]).fit(X, y).check_rules()
    text = page(
        f"The chance of default, fitted to {len(train):,} customers and tested on {len(test):,}.",
        [(verdict.name, verdict.status) for verdict in gam.model_.verify()],
        [
            ("", "log loss"),
            *((name, f"{log_loss(test['default'], p):.4f}") for name, p in chances.items()),
        ],
        f"{rates['Yes']:.1%} of students default, and {rates['No']:.1%} of the others, which "
        "suggests a second rule. A small p-value says that the data contradict a rule:",
        [("rule", "p-value"), *((check.name, f"{check.p_value:.2g}") for check in checks)],
    )
    return Result(text, partial(_draw, gam.model_))


def _numeric(table: pd.DataFrame) -> pd.DataFrame:
    """Give logistic regression numbers of like sizes."""
    return (table[["balance", "income"]] / 1000).assign(student=table["student"] == "Yes")


def _draw(model: kblp.Model) -> "Figure":
    figure, axes = panels([""] * len(_FEATURES))
    model.plot(axes)
    return figure
