"""Ask for an optimum, and try to beat its bound."""

import logging

import numpy as np
import pandas as pd

from benchmarks.campaign.draws import choose, deviation
from benchmarks.campaign.questions.inquiry import Inquiry, around, as_written, located
from benchmarks.campaign.tables.claims import Bound
from benchmarks.campaign.tables.columns import ranged
from benchmarks.campaign.tables.conditions import EVERYWHERE, Total
from benchmarks.campaign.tables.judge import words
from benchmarks.campaign.tables.rules import Author, Rule

ROUNDING = 1e-9  # of the domain, in the judge's numbers

log = logging.getLogger(__name__)


def judge(case, estimator, model, rng, trial):
    columns, sign = case.table.columns, choose(rng, [-1, 1])
    condition = draw_condition(rng, case.table)
    where = None if condition == EVERYWHERE else condition.text(columns)
    best = trial.attempt(model.minimize if sign > 0 else model.maximize, where)
    if best is None:
        return
    log.info("where %s: %s", where, best)
    trial.proofs += best.status == "proved"
    for fault in faults(case, model, rng, condition, best):
        trial.note("wrong answer", f"where {where}, {fault}: {best}")
    (level,), (blur,) = case.target.values(np.array([best.bound]))
    if np.isfinite(blur):
        rule = Rule(Bound(sign, level), condition)
        breach = Inquiry(case, estimator, rng, tidy=True).inside(rule)
        if breach.excess > 1:
            trial.note("refuted proof", words(case, rule, "an optimum's bound", "there", breach))


def draw_condition(rng, table):
    author = Author.of(rng, table, smooth=True)
    if rng.random() < 0.3:
        j, k = (choose(rng, author.numbers) for _ in range(2))
        return Total(j, k, choose(rng, ["<=", ">="]), rng.uniform(0.5, 1.3))
    return as_written(author.condition(without=None))


def faults(case, model, rng, condition, best):
    table = case.table
    point = located(table.columns, best.point)
    inside = (point >= -ROUNDING).all() and (point[ranged(table.columns)] <= 1 + ROUNDING).all()
    if not (inside and condition.holds(around(rng, table.columns, point)).any()):
        yield "the point is no candidate"
    if model.predict(pd.DataFrame([best.point]))[0] != best.value:
        yield "the value is not what predict gives"
    # A sample of the rows may have told y's spread.
    if best.status == "proved" and abs(best.bound - best.value) > 1.1e-3 * deviation(
        case.y, table.weights
    ):
        yield "the bound is too far away for a proof"
