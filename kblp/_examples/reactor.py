"""A simulated batch reactor, in which A turns into the product B, and B into waste."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import kblp
from kblp._examples.report import Result, page
from kblp._util.numerics import Array

RUNS = 100
NOISE = 0.01  # the deviation of a measured yield
DOMAIN = {"temperature": (60.0, 140.0), "minutes": (5.0, 60.0)}
# Hot and concentrated, the product would run away.
LIMITS = ["temperature >= 120 => f <= 0.55", "temperature >= 120 => f <= 0.65"]
LONGEST = 30  # minutes, that a batch may take
WHERE = f"minutes <= {LONGEST}"


def true_yield(temperature: Array, minutes: Array) -> Array:
    """Return the share of B. Both steps are of first order, with rates by Arrhenius's law."""
    warmth = 1 / 373.15 - 1 / (temperature + 273.15)
    making = 0.08 * np.exp(4500 * warmth)
    spoiling = 0.012 * np.exp(8000 * warmth)
    left = np.exp(-making * minutes) - np.exp(-spoiling * minutes)
    return np.asarray(making / (spoiling - making) * left)


def run() -> Result:
    """Fit the yield, ask whether two limits hold, and find the best setting."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.uniform(*ends, RUNS) for name, ends in DOMAIN.items()})
    y = pd.Series(true_yield(*X.to_numpy().T) + rng.normal(0, NOISE, RUNS), name="yield")
    model = kblp.KnowledgeGAM(domain=DOMAIN).fit(X, y).model_
    verdicts = model.verify(knowledge=LIMITS)
    best = model.maximize(WHERE)
    rows = [(each.name, each.status, _place(each)) for each in verdicts]
    text = page(
        f"A reactor's yield, fitted to {RUNS} simulated runs. Above 120 °C, a high yield is "
        "dangerous. The fit was told of no limit, but the model can be asked about any:",
        rows,
        f"The best setting with {WHERE} is {_setting(best.point)}:",
        [
            ("predicted yield", f"{best.value:.4f}", ""),
            ("no setting is above", f"{best.bound:.4f}", best.status),
            ("the simulator's yield there", f"{true_yield(**best.point):.4f}", ""),
        ],
    )
    return Result(text, partial(_draw, model, best))


def _setting(point: dict[str, float]) -> str:
    return "{temperature:.1f} °C for {minutes:.1f} minutes".format(**point)


def _place(verdict: kblp.Verdict) -> str:
    return f"at {_setting(verdict.point)}" if verdict.status == "violated" else ""


def _draw(model: kblp.Model, best: kblp.Optimum) -> Figure:
    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    ax = figure.subplots()
    model.plot(ax, kind="slices")
    ax.axhline(LONGEST, color="0.15", lw=1.2, ls="--", label=f"the edge of {WHERE}")
    label = f"the best setting, with a yield of {best.value:.2f}"
    ax.plot(*best.point.values(), "*", ms=20, mfc="#ffb000", mec="0.1", label=label)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
