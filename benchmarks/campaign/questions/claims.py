"""Ask about a new rule, true or false, and hold the verdict to what `predict` does."""

import logging
from dataclasses import replace

import numpy as np

from benchmarks.campaign.draws import choose, decades, deviation
from benchmarks.campaign.questions.inquiry import Inquiry, around, as_written, located
from benchmarks.campaign.tables.claims import Bend, Bound, Slope, moved
from benchmarks.campaign.tables.columns import UNSEEN, snapped
from benchmarks.campaign.tables.conditions import EVERYWHERE, Joined, Limit
from benchmarks.campaign.tables.judge import words
from benchmarks.campaign.tables.rules import Author, Rule
from benchmarks.campaign.tables.target import Target
from benchmarks.campaign.trial import TOL, WRONG

CLEAR = 1000  # tolerances. A search that misses a smaller violation is not held against it

log = logging.getLogger(__name__)


def judge(case, estimator, model, rng, trial):
    if case.target.link != "identity" and rng.random() < 0.3:  # a claim about the mean itself
        case = replace(case, target=Target(unit=deviation(case.y, case.table.weights)))
    inquiry = Inquiry(case, estimator, rng)
    rule = barely_true_or_false(inquiry, draw_rule(inquiry))
    verdicts = trial.attempt(lambda: model.verify(knowledge=case.text(rule)))
    if verdicts is None:
        return
    (verdict,) = verdicts
    breach = inquiry.inside(rule)
    log.info("%s; the judge finds %.3g tolerances", verdict, breach.excess)
    trial.proofs += verdict.status == "proved"
    if verdict.status == "proved" and breach.excess > 1:
        trial.note("refuted proof", words(case, rule, "proved", "in its box", breach))
    elif verdict.status == "sampled" and breach.excess > CLEAR:
        trial.note("warning", words(case, rule, "sampled", "in its box", breach))
    elif verdict.status == "violated" and not is_confirmed(inquiry, rule, verdict):
        trial.note("wrong answer", f"{case.text(rule)} is met at the point of {verdict}")


def draw_rule(inquiry):
    """Draw a rule, and let some reach beyond the domain along one number."""
    case, rng = inquiry.case, inquiry.rng
    author = Author.of(rng, case.table, smooth=case.arguments.get("kernel") != "laplacian")
    rule = author.formula_rule() if rng.random() < 0.15 else author.rule()
    condition = as_written(rule.condition)
    if rng.random() < 0.25:
        j = getattr(rule.claim, "j", 0)
        j = j if j in author.numbers else 0
        inquiry.reach = np.where(np.arange(len(case.table.columns)) == j, rng.uniform(1, 2), 1.0)
        limit = Limit(j, "<=", *[inquiry.reach[j]] * 3)
        condition = limit if condition == EVERYWHERE else Joined("and", (condition, limit))
    return Rule(rule.claim, condition)


def barely_true_or_false(inquiry, rule):
    """Move a bound or a slope's limit to just either side of the worst that the judge finds."""
    claim, case, rng = rule.claim, inquiry.case, inquiry.rng
    if not isinstance(claim, Bound | Slope) or (isinstance(claim, Slope) and claim.plain):
        return rule
    worst = inquiry.inside(rule).excess * TOL * case.scale
    if not np.isfinite(worst):
        return rule
    shift = claim.sign * (worst + choose(rng, [-1, 1, 1]) * decades(rng, 1e-3, 0.3))
    if isinstance(claim, Bound):
        return Rule(replace(claim, level=claim.level - shift), rule.condition)
    limit = claim.limit - shift / case.table.spread(claim.j)
    return Rule(replace(claim, limit=limit), rule.condition)


def is_confirmed(inquiry, rule, verdict):
    """Tell whether the rule fails at a verdict's point: for a derivative, over some short step."""
    case, rng, claim = inquiry.case, inquiry.rng, rule.claim
    if isinstance(case.arguments.get("quantile"), list):  # the judge sees only the last quantile
        return True
    columns = case.table.columns
    point = located(columns, verdict.point)
    if UNSEEN in point[[getattr(column, "boolean", False) for column in columns]]:
        return True  # the judge's booleans have no third value
    points = around(rng, columns, point)
    if not rule.condition.holds(points).any():
        return False
    steps = rng.choice([-1, 1], len(points)) * decades(rng, 1e-7, 1e-2, len(points))
    if isinstance(claim, Slope | Bend):
        start = points[:, claim.j] - steps * rng.choice([0, 0.5], len(points))
        points = snapped(columns, moved(points, claim.j, start))
    elif not claim.on_values:  # a ladder's verdict names the lower level of a step
        points = moved(points, claim.j, points[:, claim.j] + 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # a date's step may be rounded to nothing
        stencil = claim.stencil(case.table, points, steps)
        short = inquiry.shortfalls(claim, stencil, np.arange(len(points)), blur=0)
    return bool((short > 1 / WRONG).any())
