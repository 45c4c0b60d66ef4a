"""Prove a claim about a prediction that is cut off from claims about the sum before it is."""

import math
from dataclasses import replace

import numpy as np

from kblp._prediction.prediction import Cuts, Prediction
from kblp._rules.clipping import bound_of
from kblp._rules.everywhere import places_read
from kblp._rules.relations import keeps_its_sign, on_values
from kblp._rules.shapes import Curvature
from kblp._rules.statement import VALUE, Claim, Sense, Statement
from kblp._util.intervals import EVERYTHING, Interval


def bound_by_limits(prediction: Prediction, statement: Statement) -> float:
    """Bound the violation of a lone, constant bound by the limits alone."""
    (claim,) = statement.claims
    target = bound_of(claim)
    if target is None or not prediction.on_link_scale:
        return math.inf
    values = cuts_for(prediction, statement)(EVERYTHING)
    ends = {"<=": values.high[0], ">=": values.low[0]}
    return max(side.sign * float(target - ends[side.sense]) for side in claim.sides)


def idle_limits(prediction: Prediction, statement: Statement) -> list[Statement]:
    """Return statements that f keeps within those of its limits that could break a lone claim.

    If they are true of the uncut prediction, and so is the claim, then it is true of the cut one.
    """
    (claim,) = statement.claims
    cuts = cuts_for(prediction, statement)
    read = statement
    if any(term.overridden for term in claim.terms):
        read = replace(statement, where=None, written=None, edges=(), mesh=None)
        read = replace(read, box=places_read(statement), confined=frozenset())
    limits: dict[Sense, float] = {">=": cuts.floor.high[0], "<=": cuts.ceiling.low[0]}
    idle = [Claim(VALUE, sense, float(limit)) for sense, limit in limits.items()]
    even = _is_even(prediction, claim)
    return [
        replace(read, claims=(bound,))
        for bound in idle
        if bound.sign * limits[bound.sense] > -math.inf and not _stays_true(claim, bound.sign, even)
    ]


def cuts_for(prediction: Prediction, statement: Statement) -> Cuts:
    """Bound the limits at all the places that a statement reads, and at any level."""
    low, high = places_read(statement).T
    low[list(prediction.cutoff.features)] = np.nan
    return prediction.cuts_on(Interval(low[None], high[None]))


def _is_even(prediction: Prediction, claim: Claim) -> bool:
    """Tell whether the limits are the same at all the places that a claim compares."""
    continuation = prediction.continuation
    beyond = continuation and continuation.cuts_within(prediction.cutoff.limits)
    compared = {k for term in claim.terms for k in (*term.axes, *term.overridden)}
    return not (prediction.guard or beyond) and compared.isdisjoint(prediction.cutoff.features)


def _stays_true(claim: Claim, side: float, even: bool) -> bool:
    """Tell whether a claim stays true if f is raised to a limit (side 1), or lowered (−1)."""
    factors = [term.coefficient for term in claim.terms]
    favours = claim.sense != "==" and all(
        not callable(factor) and claim.sign * factor * side > 0 for factor in factors
    )
    if not any(term.axes for term in claim.terms):
        return favours or (even and on_values(claim) and keeps_its_sign(claim))
    if callable(claim.target) or any(each.sign * claim.target > 0 for each in claim.sides):
        return False  # f is flat where it is cut off
    if isinstance(claim, Curvature):
        return even and favours
    term, *others = claim.terms
    # The larger of a convex function and a constant is convex.
    bends_its_way = term.axes == term.axes[:1] * 2 and favours
    return even and not (others or term.over) and (len(term.axes) == 1 or bends_its_way)
