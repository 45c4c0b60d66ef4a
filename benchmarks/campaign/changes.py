"""Fit a table twice, with a change between that must change nothing."""

import logging
from dataclasses import replace

import dask.dataframe as dd
import numpy as np

from benchmarks.campaign.draws import choose, decades, pick
from benchmarks.campaign.tables.cases import KERNELS, draw_case
from benchmarks.campaign.tables.columns import Number
from benchmarks.campaign.trial import TOL, WRONG

KINDS = {"gaussian": 40, "binomial": 10, "poisson": 10, "classifier": 10}
KINDS |= {"kernel": 22, "kernel classifier": 8}
PARTITIONS = 4

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 3])
    case = draw(rng)
    change = choose(rng, CHANGES[:-1] if case.kind in KERNELS else CHANGES)
    trial.label = f"{case.kind}, {change.__name__}"
    log.info("%s", case)
    judge(case, change, rng, trial)


def draw(rng):
    kind = pick(rng, KINDS)
    # In more features a kernel's rules get a margin, which is no part of the problem as stated.
    features = rng.integers(2, 4 if kind in KERNELS else 7)
    rows = round(decades(rng, 40, 100 if kind in KERNELS else 600))
    case, _ = draw_case(rng, kind, rows, features, rules=rng.integers(3))
    case.arguments.pop("max_centers", None)  # a cap would draw the centres at random
    return case


# Each change returns the estimator that it fitted, and the case's rows as that one reads them.


def order_of_rows(case, rng):
    order = rng.permutation(len(case.y))
    shuffled = case.frame.iloc[order]
    return case.estimator().fit(shuffled, case.y[order], case.table.weights[order]), case.frame


def order_of_columns(case, rng):
    frame = case.frame.iloc[:, ::-1]
    return case.estimator().fit(frame, case.y, case.table.weights), frame


def constant_column(case, rng):
    frame = case.frame
    frame.insert(int(rng.integers(frame.shape[1] + 1)), "constant", choose(rng, [0, 1, -273.15]))
    return case.estimator().fit(frame, case.y, case.table.weights), frame


def unit_of_a_feature(case, rng):
    (first, *others), factor = case.table.columns, decades(rng, 1e-6, 1e6)
    rescaled = Number(first.name, factor * first.offset, factor * first.unit)
    changed = replace(case, table=replace(case.table, columns=(rescaled, *others)))
    return changed.fit(), changed.frame


def dask_shuffle(case, rng):
    frame = case.frame
    whole = frame.assign(y=case.y, weight=case.table.weights, key=rng.permutation(len(frame)))
    rows = dd.from_pandas(whole, npartitions=PARTITIONS).shuffle("key")
    return case.estimator().fit(rows[list(frame)], rows["y"], rows["weight"]), frame


CHANGES = (order_of_rows, order_of_columns, constant_column, unit_of_a_feature, dask_shuffle)


def judge(case, change, rng, trial):
    first = trial.attempt(case.fit)
    if first is None:
        return
    second, frame = trial.attempt(change, case, rng) or (None, None)
    if second is None:
        return
    trial.check_status(first.model_)
    trial.check_status(second.model_)
    if trial.findings:
        return
    objectives = first.model_.objective, second.model_.objective
    slack = WRONG * TOL * max(objectives)
    if case.kind in KERNELS and abs(objectives[0] - objectives[1]) > slack:
        trial.note("wrong answer", "the objective goes from {:.9g} to {:.9g}".format(*objectives))
    elif case.kind not in KERNELS or case.arguments.get("loss") == "squared":
        before, after = case.predict(first, case.frame), case.predict(second, frame)
        excess = distance(case, first, before, after) / allowed_distance(slack)
        log.info("the predictions move by %.3g tolerances", excess)
        if excess > 1:
            move = abs(after - before).max()
            trial.note("wrong answer", f"f moves by {excess:.3g} tolerances, and up to {move:.3g}")
    trial.compared = not trial.findings


def allowed_distance(slack):
    """A fit within `slack` of the least objective is within √(2·slack) of the optimum. Two are."""
    return 2 * np.sqrt(2 * slack)


def distance(case, estimator, before, after):
    """Return how far the predictions moved, in the norm of the loss's curvature.

    For the Gaussian family the noise is taken to be as large as y's deviation, which is its most.
    """
    weights, mean = case.table.weights, (before + after) / 2
    if case.kind == "kernel":
        variance = 1 / estimator.C_
    elif case.target.link == "identity":
        weights, variance = weights / weights.mean(), (case.scale * case.target.unit) ** 2
    else:
        variance = mean * (1 - mean) if case.target.link == "logit" else mean
    return np.sqrt(weights @ ((after - before) ** 2 / variance))
