"""Who defaults on a credit card: the simulated data of James, Witten, Hastie and Tibshirani."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns, train_and_test
from kblp._examples.report import Result, page, row, verdicts

RULE = "increasing(balance)"
BELIEF = 'f(student="Yes") >= f(student="No")'
_COLUMNS = {"balance": float, "income": float, "student": str, "default": str}


def run(path: Path) -> Result:
    """Fit under a true rule, and then ask the data about a plausible false one."""
    X, test = train_and_test(read_columns(path, "default.csv", _COLUMNS))
    y = X.pop("default")
    gam = kblp.KnowledgeGAMClassifier(RULE).fit(X, y)
    line = LogisticRegression(C=1e12, solver="newton-cholesky").fit(
        pd.get_dummies(X, drop_first=True), y
    )
    defaults = y == "Yes"
    chances = {
        "with the rule": gam.predict_proba(test),
        "logistic regression": line.predict_proba(pd.get_dummies(test)[line.feature_names_in_]),
        "a constant": np.full(len(test), defaults.mean()),
    }
    rates = defaults.groupby(X["student"]).mean()
    checks = kblp.KnowledgeGAMClassifier([RULE, BELIEF]).fit(X, y).check_rules()
    text = page(
        f"The chance of default, fitted to {len(X):,} customers and tested on {len(test):,}.",
        verdicts(gam.model_),
        [
            ("", "log loss"),
            *(row(name, log_loss(test["default"], p), ".4f") for name, p in chances.items()),
        ],
        f"{rates['Yes']:.1%} of students default, and {rates['No']:.1%} of the others, which "
        "suggests a second rule. A small p-value says that the data contradict a rule:",
        [("rule", "p-value"), *(row(check.name, check.p_value, ".2g") for check in checks)],
    )
    return Result(text, partial(_draw, gam.model_))


def _draw(model: kblp.Model) -> Figure:
    figure, axes = panels([""] * len(model.feature_names))
    model.plot(axes)
    return figure
