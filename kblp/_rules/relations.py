"""Recognise claims about f's values: at the point itself, or in relation to other points."""

import numpy as np

from kblp._rules.statement import Claim
from kblp._rules.text.expression import Expression


def on_values(claim: Claim) -> bool:
    """Tell whether a claim reads nothing but values of f, so that predictions can test it."""
    return not any(term.axes or term.over for term in claim.terms)


def is_bound(claim: Claim) -> bool:
    """Tell whether a claim reads nothing but f's value at the point itself."""
    return on_values(claim) and len(claim.terms) == 1 and not claim.terms[0].moves


def shifts_of(claim: Claim, features: int) -> dict[int, float]:
    """Return the features along which an equality reads f a fixed distance away, and how far."""
    moves = (move for term in claim.terms for move in term.moves.items())
    lines = {k: place.affine(features) for k, place in moves if isinstance(place, Expression)}
    return {
        k: float(line[-1])
        for k, line in lines.items()
        if claim.sense == "==" and line is not None
        if line[-1] and np.array_equal(line[:-1], np.arange(features) == k)
    }


def periods_of(claim: Claim, features: int) -> dict[int, float]:
    """Return a feature's period, if all that a claim says is that f repeats along it."""
    if len(claim.terms) != 2 or claim.target != 0 or not on_values(claim):
        return {}
    one, other = claim.terms
    opposite = not callable(one.coefficient) and other.coefficient == -one.coefficient
    if not opposite or len(one.moves) + len(other.moves) != 1:
        return {}
    return {feature: abs(shift) for feature, shift in shifts_of(claim, features).items()}
