"""The share of Bulgarians of each age who had antibodies to hepatitis A (Keiding, 1991)."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import kl_div
from sklearn.linear_model import LogisticRegression

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns
from kblp._examples.result import Result
from kblp._examples.text import page
from kblp._util.numerics import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AGES = (5, 15, 25, 35, 50)


def fit(table: pd.DataFrame, knowledge: tuple[str, ...]) -> kblp.KnowledgeGAM:
    """Fit the prevalence. Each age weighs as many as were tested."""
    prevalence = (table["positive"] / table["total"]).rename("prevalence")
    gam = kblp.KnowledgeGAM(knowledge, family="binomial")
    return gam.fit(table[["age"]], prevalence, sample_weight=table["total"])


def force_of_infection(model: kblp.Model, ages: Array) -> Array:
    """Return f′/(1 − f): the yearly rate at which those who have not had the disease catch it."""
    return model.derivative(ages, "age") / (1 - model.predict(ages))


def logistic_line(table: pd.DataFrame) -> Array:
    """Return the prevalence in each row by the two-parameter GLM, logit(f) = a + b·age."""
    ages, outcomes = np.tile(table[["age"]], (2, 1)), np.repeat([1, 0], len(table))
    counts = np.concatenate([table["positive"], table["total"] - table["positive"]])
    glm = LogisticRegression(C=1e12, solver="newton-cholesky").fit(ages, outcomes, counts)
    return np.asarray(glm.predict_proba(ages[: len(table)])[:, 1])


def deviance(table: pd.DataFrame, prevalence: Array) -> float:
    """Return twice the log-likelihood that is lost against a fit through every point."""
    positive, total = table["positive"], table["total"]
    lost = kl_div(positive, total * prevalence) + kl_div(total - positive, total * (1 - prevalence))
    return 2 * float(lost.sum())


def run(path: Path) -> Result:
    """Fit with and without the rule, and read the force of infection from the slope."""
    columns = dict.fromkeys(("age", "positive", "total"), float)
    table = read_columns(path, "the hepatitis data", columns, hepatitis_A_positive="positive")
    table = table[table["total"] > 0]
    gam, free = fit(table, ("increasing(age)",)), fit(table, ())
    model, ages = gam.model_, np.array(_AGES, dtype=float)
    fits = {
        "increasing curve": gam.predict(table[["age"]]),
        "curve without the rule": free.predict(table[["age"]]),
        "two-parameter GLM": logistic_line(table),
    }
    by_age = zip(
        ages,
        model.predict(ages),
        model.predict_interval(ages, kind="mean"),
        force_of_infection(model, ages),
        strict=True,
    )
    text = page(
        f"Antibodies to hepatitis A in {table['total'].sum():.0f} people of {len(table)} ages. "
        "They last for life, so the prevalence rises with age:",
        [(verdict.name, verdict.status) for verdict in model.verify()],
        [("", "deviance"), *((name, f"{deviance(table, p):.1f}") for name, p in fits.items())],
        [
            ("age", "prevalence", "90% band", "force of infection, per year"),
            *(
                (f"{a:g}", f"{p:.2f}", f"{low:.2f} to {high:.2f}", f"{force:.3f}")
                for a, p, (low, high), force in by_age
            ),
        ],
    )
    return Result(text, partial(_draw, model, table))


def _draw(model: kblp.Model, table: pd.DataFrame) -> "Figure":
    figure, (left, right) = panels(["the share with antibodies", "the force of infection"])
    model.plot(left)
    ages = np.linspace(table["age"].min(), table["age"].max(), 400)
    right.plot(ages, force_of_infection(model, ages), color="#0b5394", lw=2)
    right.set(xlabel="age", ylabel="f′ / (1 − f), per year", ylim=(0, None))
    return figure
