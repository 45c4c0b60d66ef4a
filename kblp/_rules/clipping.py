"""Bounds that hold because f is cut off at them.

A sum of terms in many features has its extremes in corners that no row is near. To keep even those
within a bound, every term must shrink, and the fit suffers everywhere. Cutting f off costs nothing,
and keeps most other claims true.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from kblp._rules.relations import keeps_its_sign
from kblp._rules.statement import VALUE, Claim, Statement, Term

Limits: TypeAlias = tuple[float, float]
NO_LIMITS: Limits = (-math.inf, math.inf)


def limits_of(statements: Iterable[Statement]) -> Limits:
    """Return the constant bounds that hold everywhere, if a cut there keeps all else true."""
    statements = list(statements)
    everywhere = (s for s in statements if s.where is None and s.mesh is None)
    bounds = [(claim.sense, bound_of(claim)) for s in everywhere for claim in s.claims]
    low = max((x for sense, x in bounds if sense == ">=" and x is not None), default=-math.inf)
    high = min((x for sense, x in bounds if sense == "<=" and x is not None), default=math.inf)
    safe = low < high and all(survives(statement, (low, high)) for statement in statements)
    return (low, high) if safe else NO_LIMITS


def survives(statement: Statement, limits: Limits) -> bool:
    """Tell whether a statement that is true of f stays true when f is cut off."""
    return statement.hard and all(_survives(claim, *limits) for claim in statement.claims)


def beyond_cut(statement: Statement, limits: Limits) -> Statement:
    """Return the statement without the claims that the cut makes true."""

    def implied(claim: Claim) -> bool:
        target = bound_of(claim)
        if target is None or claim.sense == "==":
            return False
        return target <= limits[0] if claim.sense == ">=" else target >= limits[1]

    return replace(statement, claims=tuple(c for c in statement.claims if not implied(c)))


def bound_of(claim: Claim) -> float | None:
    """Return the constant with which a claim compares f itself, if it does."""
    return claim.target if claim.terms == VALUE and not callable(claim.target) else None


def _survives(claim: Claim, low: float, high: float) -> bool:
    target = bound_of(claim)
    if target is not None:
        return (claim.sense == "<=" or target <= high) and (claim.sense == ">=" or target >= low)
    axes = claim.terms[0].axes
    if len(axes) == 2 and claim == Claim((Term(axes=axes[:1] * 2),), claim.sense, 0.0):
        # The larger of a convex function and a constant is convex.
        return {">=": high == math.inf, "<=": low == -math.inf}.get(claim.sense, False)
    linked = any(term.linked for term in claim.terms)
    return type(claim) is Claim and not linked and keeps_its_sign(claim)
