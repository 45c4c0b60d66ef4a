"""Fit one table, and hold the fit and its proofs to the rules."""

import logging

import numpy as np

from benchmarks.campaign.tables.attack import Attack
from benchmarks.campaign.tables.cases import draw
from benchmarks.campaign.tables.claims import Bound
from benchmarks.campaign.tables.columns import frame_of
from benchmarks.campaign.trial import WRONG

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 2])
    case = draw(rng)
    trial.label = "{}, {} by {}".format(case.kind, *case.table.points.shape)
    log.info("%s", case)
    estimator = trial.attempt(case.fit)
    if estimator is not None:
        trial.check_status(estimator.model_)
        judge(Attack(case, estimator, rng), trial)


def judge(attack, trial):
    warned = trial.has("warning")
    # Several quantiles have one more verdict, that they never cross.
    verdicts = attack.estimator.model_.verify()[: len(attack.case.rules)]
    for index, (rule, verdict) in enumerate(zip(attack.case.rules, verdicts, strict=True)):
        trial.proofs += verdict.status == "proved"
        at_rows = attack.at(rule, attack.case.table.points)
        inside = max(at_rows, attack.inside(rule), key=lambda breach: breach.excess)
        log.info("%s; the judge finds %.3g tolerances", verdict, inside.excess)
        for kind, place, breach in findings(attack, rule, verdict.status, at_rows, inside, warned):
            trial.note(kind, words(attack.case, rule, verdict.status, place, breach))
        if isinstance(rule.claim, Bound) and rule.claim.plain and inside.excess > WRONG:
            try_given_tol(attack, index, inside, trial)
    for error in attack.wrongly_refused[:1]:
        trial.note("refusal", f"predict refuses a row that it must answer: {error}")


def findings(attack, rule, status, at_rows, inside, warned):
    """Yield what is wrong with one rule: the kind of finding, the place and the breach."""
    if status == "proved" and inside.excess > 1:
        yield "refuted proof", "in its box", inside
    if rule.mesh is not None and not warned and (on_mesh := attack.at(rule, rule.mesh)).excess > 1:
        yield "wrong answer", "on its mesh", on_mesh
    if not rule.binding:
        return
    if at_rows.excess > 1:  # no warning excuses this
        yield "wrong answer", "at a training row", at_rows
    elif warned:
        return
    elif inside.excess > (WRONG if status == "violated" else 1):
        yield "wrong answer", "in its box", inside
    elif status == "violated":
        yield "warning", "in its box", inside
    elif (beyond := attack.beyond(rule)).excess > 1:
        yield "wrong answer", "beyond its box", beyond


def try_given_tol(attack, index, breach, trial):
    """A bound that fails must not be proved to within half of that, in the units of `predict`."""
    case, rule = attack.case, attack.case.rules[index]
    mean = case.predict(attack.estimator, frame_of(case.table.columns, breach.point[None]))[0]
    tol = abs(mean - case.target.mean(rule.claim.level)) / 2
    if attack.estimator.model_.verify(tol=tol)[index].status == "proved":
        words = f"{case.text(rule)} is proved with tol={tol:.6g}, but f reaches {mean:.6g}"
        trial.note("refuted proof", words)


def words(case, rule, status, place, breach):
    row = frame_of(case.table.columns, breach.point[None]).iloc[0]
    cells = ", ".join(f"{name}={cell}" for name, cell in row.items())
    failure = f"fails {place} by {breach.excess:.3g} tolerances"
    return f"{case.text(rule)} is {status}, and {failure}, at {cells}"
