"""The share of Bulgarians of each age who had antibodies to hepatitis A (Keiding, 1991)."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.special import kl_div
from sklearn.linear_model import LogisticRegression

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns
from kblp._examples.report import Result, page, row, verdicts
from kblp._util.numerics import Array

_AGES = (5, 15, 25, 35, 50)


def force_of_infection(model: kblp.Model, ages: ArrayLike) -> Array:
    """Return f′/(1 − f): the yearly rate at which those who have not had the disease catch it."""
    return model.derivative(ages, "age") / (1 - model.predict(ages))


def logistic_line(ages: pd.DataFrame, positive: ArrayLike, negative: ArrayLike) -> Array:
    """Return the prevalence at each age by the two-parameter GLM, logit(f) = a + b·age."""
    glm = LogisticRegression(C=1e12, solver="newton-cholesky")
    glm.fit(pd.concat([ages, ages]), np.repeat([1, 0], len(ages)), np.append(positive, negative))
    return np.asarray(glm.predict_proba(ages)[:, 1])


def run(path: Path) -> Result:
    """Fit with and without the rule, and read the force of infection from the slope."""
    columns = dict.fromkeys(("age", "positive", "total"), float)
    table = read_columns(path, "the hepatitis data", columns, hepatitis_A_positive="positive")
    X = table.query("total > 0").copy()
    positive = X.pop("positive")
    total = X.pop("total")
    y = (positive / total).rename("prevalence")
    # Each age weighs as many as were tested.
    model = kblp.KnowledgeGAM("increasing(age)", family="binomial").fit(X, y, total).model_
    fits = {
        "increasing curve": model.predict(X),
        "curve without the rule": kblp.KnowledgeGAM(family="binomial").fit(X, y, total).predict(X),
        "two-parameter GLM": logistic_line(X, positive, total - positive),
    }
    deviances = [["", "deviance"]]
    for name, p in fits.items():
        deviances.append(row(name, 2 * total @ (kl_div(y, p) + kl_div(1 - y, 1 - p)), ".1f"))
    by_age = [("age", "prevalence", "90% band", "force of infection, per year")]
    for age in _AGES:
        (band,) = model.predict_interval([age], kind="mean")
        (force,) = force_of_infection(model, [age])
        by_age.append(
            (str(age), f"{model([age]):.2f}", "{:.2f} to {:.2f}".format(*band), f"{force:.3f}")
        )
    text = page(
        f"Antibodies to hepatitis A in {total.sum():.0f} people of {len(X)} ages. "
        "They last for life, so the prevalence rises with age:",
        verdicts(model),
        deviances,
        by_age,
    )
    return Result(text, partial(_draw, model))


def _draw(model: kblp.Model) -> Figure:
    figure, (left, right) = panels(["the share with antibodies", "the force of infection"])
    model.plot(left)
    ages = kblp.Grid(model._fit.domain, 400).points()
    right.plot(ages, force_of_infection(model, ages), color="#0b5394", lw=2)
    right.set(xlabel="age", ylabel="f′ / (1 − f), per year", ylim=(0, None))
    return figure
