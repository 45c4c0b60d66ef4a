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
from kblp._enforce.search import local_maxima, swept
from kblp._families.links import IDENTITY, Link
from kblp._model.fit import Fit
from kblp._model.points import presentable
from kblp._model.questions.regions import Where, candidates
from kblp._rules.missing import NOWHERE
from kblp._rules.statement import VALUE, Claim, Sense
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, as_positive

_TOL = 1e-3  # of y's spread: far below any model's own error
_SPARE = 0.99  # of the tolerance is used, so that rounding cannot cost the proof
_FIRST_SAMPLES = 2**10  # for a point from which the proof starts. It finds any better one itself
_LAST_SAMPLES = 2**15  # for a search in place of a proof
# A thousandth is more often within reach than a rule's tolerance is, so it gets more work.
_EFFORT = 4.0
_IN_MANY_AXES = 0.15


@dataclass(frozen=True)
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
    fit: Fit, sense: Sense, where: Where, tol: float | None, time_limit: float | None
) -> Optimum:
    """Return the maximum, which is the least number that f is "<=", or for ">=" the minimum."""
    fit.outputs.require_single("fit one quantile alone to find its optimum")
    tol = _TOL * fit.mean_scale if tol is None else as_positive(tol, "tol")
    budget = Budget(_EFFORT * FULL, in_many_axes=_IN_MANY_AXES)
    if time_limit is not None:
        budget = Budget(math.inf, time.monotonic() + as_positive(time_limit, "time_limit"), 1.0)
    claim = Claim(VALUE, sense, 0.0)
    X = fit.searched_rows
    linked = replace(fit.main_prediction, link=IDENTITY)
    question = Question(linked, candidates(fit, claim, where), fit.features, X)
    link = fit.family.link
    found = Incumbents(question.violations, None, partial(_beyond, link, -claim.sign, _SPARE * tol))
    _search(found, _FIRST_SAMPLES)
    bound = question.bound(found, budget)
    _search(found, _LAST_SAMPLES if bound > found.level and time_limit is None else 1)
    if found.worst == NOWHERE:
        raise InputError(
            "predict refuses every row of the region; fit with a domain that covers it"
        )

    point = decode_point(presentable(found.points[0], question, found.violations), fit.features)
    value = float(fit.predict(fit.points(point))[0, 0])
    with np.errstate(over="ignore"):
        limit = float(link.inverse(-claim.sign * bound))
    if math.isclose(limit, value, rel_tol=8 * EPS):  # the link may round them the other way
        limit = max(limit, value) if sense == "<=" else min(limit, value)
    gap = claim.sign * (value - limit)
    return Optimum(point, value, limit, "proved" if 0 <= gap <= tol else "sampled")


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
