"""The best point of a region, with a bound on the best possible.

The largest value of f is the largest violation of the claim f ≤ 0. So a proof finds it, if it sets
out to show that no violation is much above the worst one that it has seen.
"""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from kblp._data.features import decode_point
from kblp._enforce.budget import FULL, Budget
from kblp._enforce.decision import Question
from kblp._enforce.incumbents import Incumbents
from kblp._enforce.search import SEARCHED_ROWS, local_maxima, swept
from kblp._families.links import IDENTITY, Link
from kblp._model.fit import Fit
from kblp._rules.missing import NOWHERE
from kblp._rules.regions.splitting import pieces_of, unknown_levels
from kblp._rules.statement import VALUE, Claim, Sense, Statement
from kblp._rules.text.condition import Comparison, Condition, all_of
from kblp._rules.text.edges import with_open_edges
from kblp._rules.text.expression import RuleText, leaf
from kblp._rules.text.parser import parse_condition
from kblp._util.errors import InputError
from kblp._util.numerics import as_positive

_TOL = 1e-3  # of y's spread: far below any model's own error
_SPARE = 0.99  # of the tolerance is used, so that rounding cannot cost the proof
_FIRST_SAMPLES = 2**10  # for a point from which the proof starts. It finds any better one itself
_LAST_SAMPLES = 2**15  # for a search in place of a proof
# A thousandth is more often within reach than a rule's tolerance is, so it gets more work.
_EFFORT = 4.0
_IN_MANY_AXES = 0.15


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best point that was found, and how much better any other can be.

    Attributes
    ----------
    point
        A dict from each feature's name to its value or its level's label.
    value
        What `predict` gives there.
    bound
        No point of the region is beyond it. It is infinite if nothing is known.
    status
        ``"proved"`` if `bound` is within the tolerance of `value`, and else ``"sampled"``.
    """

    point: dict[str, Any]
    value: float
    bound: float
    status: Literal["proved", "sampled"]


def optimum(
    fit: Fit, sense: Sense, where: str | None, tol: float | None, time_limit: float | None
) -> Optimum:
    """Return the maximum, which is the least number that f is "<=", or for ">=" the minimum."""
    fit.outputs.require_single("fit one quantile alone to find its optimum")
    tol = _TOL * fit.mean_scale if tol is None else as_positive(tol, "tol")
    budget = Budget(_EFFORT * FULL, in_many_axes=_IN_MANY_AXES)
    if time_limit is not None:
        budget = Budget(math.inf, time.monotonic() + as_positive(time_limit, "time_limit"), 1.0)
    claim = Claim(VALUE, sense, 0.0)
    X = fit.rows.at_most(SEARCHED_ROWS).X if fit.rows else None
    linked = replace(fit.main_prediction, link=IDENTITY)
    question = Question(linked, _candidates(fit, claim, where), fit.features, X)
    link = fit.family.link
    found = Incumbents(question.violations, None, partial(_beyond, link, -claim.sign, _SPARE * tol))
    _search(found, _FIRST_SAMPLES)
    bound = question.bound(found, budget)
    _search(found, _LAST_SAMPLES if bound > found.level and time_limit is None else 1)
    if found.worst == NOWHERE:
        raise InputError(
            "predict refuses every row of the region; fit with a domain that covers it"
        )

    point = decode_point(found.points[0], fit.features)
    value = float(fit.predict(fit.points([list(point.values())]))[0, 0])
    with np.errstate(over="ignore"):
        limit = float(link.inverse(-claim.sign * bound))
    limit = max(limit, value) if sense == "<=" else min(limit, value)
    return Optimum(point, value, limit, "proved" if abs(limit - value) <= tol else "sampled")


def _candidates(fit: Fit, claim: Claim, where: str | None) -> Statement:
    """Return a claim about the points of the domain that meet a condition, and lack nothing."""
    everything = frozenset(range(len(fit.features)))
    statement = Statement(where or "the domain", (claim,), box=fit.domain, confined=everything)
    if where is None:
        return statement
    if not isinstance(where, str) or not where.strip():
        raise InputError(f"where must be a condition as text, such as 'x1 <= 2', not {where!r}")
    source = RuleText(where, fit.features)
    condition = parse_condition(source)
    levels = (leaf("feature", (0, len(where)), k, source) for k in unknown_levels(condition))
    zero = leaf("number", (0, len(where)), 0.0, source)
    seen = Condition(tuple(Comparison(zero.then("-", level)) for level in levels))
    statement = with_open_edges(replace(statement, where=all_of([condition, seen])))
    if not pieces_of(statement.where, fit.domain):
        named = [(fit.features[k], fit.domain[k]) for k in sorted(condition.features)]
        ranges = [
            f"{x.name} from {x.spell(a)} to {x.spell(b)}" for x, (a, b) in named if not x.levels
        ]
        raise InputError(
            f"the region of {where!r} is empty: no point of the domain meets it. "
            + (f"It has {', '.join(ranges)}; fit with a wider one" if ranges else "")
        )
    return statement


def _search(found: Incumbents, samples: int) -> None:
    """Climb from the best point so far, and from the best of some fresh ones."""
    violations = found.violations
    search = partial(local_maxima, violations.f, violations.claim, violations.region)
    maxima, _ = search(found.points[:1], samples)
    found.visit(maxima)
    if samples == _LAST_SAMPLES:
        found.visit(search(swept(violations, maxima), 1)[0])


def _beyond(link: Link, sign: float, tol: float, height: float) -> float:
    """Return the height, which is a sign times link(f), at which f is better by `tol`."""
    with np.errstate(over="ignore", divide="ignore"):
        mean = np.clip(link.inverse(sign * height) + sign * tol, link.low, link.high)
        return float(sign * link.forward(mean))
