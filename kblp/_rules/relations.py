"""Recognise kinds of claims: bounds, comparisons of two values, slopes' signs and periods."""

import numpy as np

from kblp._rules.statement import Claim


def on_values(claim: Claim) -> bool:
    """Tell whether a claim reads nothing but values of f, so that predictions can test it."""
    return not any(term.axes or term.over for term in claim.terms)


def is_bound(claim: Claim) -> bool:
    """Tell whether a claim reads nothing but f's value at the point itself."""
    return on_values(claim) and len(claim.terms) == 1 and not claim.moves


def reads(claim: Claim, features: frozenset[int]) -> bool:
    """Tell whether a function of only these features could make a claim true or false.

    It has no slope along another feature, and the same value at two places along one.
    """
    if _compares_two_values(claim) and features.isdisjoint(k for k, _ in claim.moves):
        return False
    return any(features.issuperset(term.axes) for term in claim.terms)


def shifts_of(claim: Claim, features: int) -> dict[int, float]:
    """Return the features along which an equality reads f a fixed distance away, and how far."""
    lines = {k: place.affine(features) for k, place in claim.moves if callable(place)}
    return {
        k: float(line[-1])
        for k, line in lines.items()
        if claim.sense == "==" and line is not None
        if line[-1] and np.array_equal(line[:-1], np.arange(features) == k)
    }


def periods_of(claim: Claim, features: int) -> dict[int, float]:
    """Return a feature's period, if all that a claim says is that f repeats along it."""
    if not _compares_two_values(claim) or len(claim.moves) != 1:
        return {}
    return {feature: abs(shift) for feature, shift in shifts_of(claim, features).items()}


def keeps_its_sign(claim: Claim) -> bool:
    """Tell whether a claim compares one slope with zero, or one value with another.

    Such a claim about f is true of any increasing function of f too.
    """
    term, *others = claim.terms
    slope = len(term.axes) == 1 and not (others or term.over) and claim.target == 0
    return slope or _compares_two_values(claim)


def _compares_two_values(claim: Claim) -> bool:
    match [term.coefficient for term in claim.terms]:
        case [one, other] if not callable(one):
            return other == -one and claim.target == 0 and on_values(claim)
    return False
