"""The rules that hold at every point, however far it is from the data.

Whoever writes `f >= 0` does not mean "within the range of my rows". A hard constant bound or shape,
with no condition and no mesh, is imposed on one box round all that the fit knows of. Beyond that
box, f is continued so as to keep it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kblp._rules.clipping import Limits
from kblp._rules.regions.contraction import hull
from kblp._rules.regions.region import LARGEST
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Statement
from kblp._rules.text.expression import Expression
from kblp._util.intervals import Interval
from kblp._util.numerics import Array


class Shape(NamedTuple):
    """Along a feature, the derivative of this order is never of the other sign."""

    feature: int
    order: int
    sign: float


def shapes_of(claim: Claim) -> list[Shape]:
    """Return what a claim says, if it is that f is monotone, convex or concave."""
    if isinstance(claim, Curvature):
        return [Shape(k, 2, claim.sign) for k in claim.features]
    factor = _lone_factor(claim)
    axes = claim.terms[0].axes
    if factor is None or claim.target != 0 or len(set(axes)) != 1 or claim.sense == "==":
        return []
    return [Shape(axes[0], len(axes), math.copysign(1.0, claim.sign * factor))]


def constant_bounds(claim: Claim) -> Limits | None:
    """Return the range to which a claim confines f, if it compares f with a constant."""
    factor = _lone_factor(claim)
    if factor is None or claim.terms[0].axes or callable(claim.target):
        return None
    bound = claim.target / factor
    if claim.sense == "==":
        return bound, bound
    return (bound, math.inf) if claim.sign * factor > 0 else (-math.inf, bound)


def unconditional(statements: Iterable[Statement]) -> list[Claim]:
    """Return the hard claims that have no condition and no mesh."""
    return [c for s in statements if s.guaranteed and s.where is None for c in s.claims]


def holds_everywhere(statement: Statement) -> bool:
    """Tell whether a statement has a claim that is to hold at every point."""
    return any(shapes_of(c) or constant_bounds(c) for c in unconditional([statement]))


def enclosing_box(statements: Sequence[Statement], *others: Array) -> Array:
    """Return the box (d, 2) round some others, and the bounded ranges in which rules read f."""
    read = (
        _widened(s.box, (r for r in _ranges_read(s) if np.isfinite(r).all())) for s in statements
    )
    return hull(np.array([*others, *read]))


def places_read(statement: Statement) -> Array:
    """Return a box (d, 2) round a statement's own, and all the places elsewhere that it reads."""
    return _widened(statement.box, _ranges_read(statement)).clip(-LARGEST, LARGEST)


def _widened(box: Array, ranges: Iterable[tuple[int, float, float]]) -> Array:
    box = box.copy()
    for k, low, high in ranges:
        box[k] = min(box[k, 0], low), max(box[k, 1], high)
    return box


def _ranges_read(statement: Statement) -> Iterator[tuple[int, float, float]]:
    for claim in statement.claims:
        for term in claim.terms:
            yield from term.over
    moves = [move for claim in statement.claims for move in claim.moves]
    pieces = pieces_of(statement.where, statement.box) if moves else ()
    for piece in pieces:
        for k, place in moves:
            if isinstance(place, Expression):
                ends = place.enclose(Interval(*piece.box.T[:, None]))
                yield k, float(ends.low[0]), float(ends.high[0])
            else:
                yield k, place, place


def _lone_factor(claim: Claim) -> float | None:
    """Return the constant coefficient of a claim's only term, if that is at the point itself."""
    term, *others = claim.terms
    if others or term.overridden or callable(term.coefficient) or type(claim) is not Claim:
        return None
    return term.coefficient
