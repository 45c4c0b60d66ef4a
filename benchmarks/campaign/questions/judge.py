"""Fit a table of few features, and put every kind of question to the model or to its file."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import kblp
from benchmarks.campaign import flexible
from benchmarks.campaign.draws import choose, decades, pick
from benchmarks.campaign.questions import calls, claims, optima
from benchmarks.campaign.tables.cases import KERNELS, SPLINES, draw_case
from benchmarks.campaign.tables.rules import Rule

CLAIMS = 4  # that each model is asked about

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 9])
    case = draw(rng)
    log.info("%s", case)
    estimator = trial.attempt(case.fit)
    if estimator is None:
        return
    model = estimator.model_
    trial.label = f"{case.kind}: {model._fit.function.summary}"
    if rng.random() < 0.5:
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.json"))
            model = kblp.load(Path(folder, "model.json"))
    for _ in range(CLAIMS):
        claims.judge(case, estimator, model, rng, trial)
    if not isinstance(case.arguments.get("quantile"), list):
        optima.judge(case, estimator, model, rng, trial)
        calls.judge(case, model, rng, trial)
    trial.compared = True


def draw(rng):
    """Draw a case whose rules, if any, are quick to fit. Many make `predict` differ from f."""
    if rng.random() < 0.3:
        return flexible.draw(rng, features=rng.integers(2, 6))
    kind = pick(rng, SPLINES | KERNELS)
    rows = round(decades(rng, 40, 400))
    case, author = draw_case(rng, kind, rows, choose(rng, [1, 2, 2, 3, 3, 4, 6, 9]), 0)
    rules = author.rules(rng.integers(2 if kind in KERNELS else 3))
    if rng.random() < 0.4:
        rules = [Rule(author.bound()), *rules[:1]]
    return replace(case, rules=rules)
