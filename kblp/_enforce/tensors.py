"""Write a claim as tensor operators, whose control values can impose and prove it on whole boxes.

That is possible if its coefficients are constant, its bound is a constant or a plane, and it reads
f along each feature by itself. Shapes, slope limits, bounds, anchors, and comparisons between
places on one feature are all of that kind.
"""

from dataclasses import replace
from itertools import cycle, islice, product
from typing import cast

import numpy as np

from kblp._components.operators import AxisOperator, TensorOperator
from kblp._rules.missing import may_be_missing
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Peak
from kblp._rules.statement import VALUE, Claim, Term
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression
from kblp._util.intervals import Interval
from kblp._util.numerics import Array

_HALVINGS = 6  # each round of a solve reads every box, and this makes at most 64 of a piece


def operators_of(claim: Claim, region: Region, beyond: bool) -> list[TensorOperator] | None:
    """Return operators whose results must not be negative, if a one-sided claim can be put so.

    With `beyond`, a feature that the condition leaves free takes any value, wherever a flat
    continuation of f still meets the claim.
    """
    if isinstance(claim, Peak):
        return _either_side(claim, region, beyond)
    per_piece = operators_by_piece(claim, region, beyond)
    if per_piece is None:
        return None
    found = []
    for piece, operators in zip(region.pieces, per_piece, strict=True):
        boxes = _cover(piece, region) if jumps(claim) else [piece.box]
        for box, operator in product(boxes, operators):  # what is unbounded stays so
            found.append(replace(operator, box=np.where(np.isinf(operator.box), operator.box, box)))
    return found


def operators_by_piece(
    claim: Claim, region: Region, beyond: bool
) -> list[list[TensorOperator]] | None:
    """Return the operators on the box of each piece of the region: one for each floor."""
    where = region.statement.where or Condition(())
    floors = _floors(claim, len(region.box))
    factors = _factors(claim, len(region.box))
    if not isinstance(where, Condition) or floors is None or factors is None:
        return None
    orders = np.array([max(each.order for each in own) for own in factors])
    unbounded = beyond & ((orders == 0) | ((orders == 1) & (claim.target == 0)))
    unbounded &= ~np.any(floors, axis=0)[:-1]
    unbounded[list(where.features)] = False
    found = []
    for piece in region.pieces:
        box = np.where(unbounded[:, None], (-np.inf, np.inf), piece.box)
        absent = may_be_missing(claim, region.statement, piece)
        found.append([TensorOperator(factors, box, floor, absent) for floor in floors])
    return found


def jumps(claim: Claim) -> bool:
    """Tell whether a claim reads a spline's second derivative, which no search could follow."""
    return any(len(set(term.axes)) < len(term.axes) for term in claim.terms)


def _floors(claim: Claim, features: int) -> list[Array] | None:
    """Return planes that the signed terms must be above, if the target is made of planes.

    A bound on f itself may slope. To be above the largest of several is to be above each.
    """
    target = claim.target
    if not callable(target):
        return [np.append(np.zeros(features), claim.sign * target)]
    if not isinstance(target, Expression) or claim.terms != VALUE:
        return None
    planes = target.planes(features, joined_by="max" if claim.sign > 0 else "min")
    return None if planes is None else list(claim.sign * planes)


def _cover(piece: Piece, region: Region) -> list[Array]:
    """Cover a piece with boxes, by halving those that its edge may cut."""
    if piece.is_box:
        return [piece.box]
    where = cast(Condition, region.statement.where)
    cut = piece.box[None]
    inside: list[Array] = []
    for k in islice(cycle(sorted(where.features)), _HALVINGS):
        halves = np.stack([cut, cut])
        halves[0, :, k, 1] = halves[1, :, k, 0] = cut[:, k].mean(axis=1)
        cut = np.unique(np.concatenate(halves), axis=0)
        cells = Interval(*cut.transpose(2, 0, 1))
        met = [(c.g.enclose(cells).high <= 0) & (not c.equal) for c in where.comparisons()]
        whole = np.all(met, axis=0)
        inside.extend(cut[whole])
        cut = cut[where.possible(cells) & ~whole]
    return [*inside, *cut]


def _either_side(peak: Peak, region: Region, beyond: bool) -> list[TensorOperator] | None:
    """Read the slope before a peak and after it. The claim's own coefficient is at most 1."""
    found = []
    for k, box in enumerate(region.boxes):
        for sense, half in peak.halves(box):
            slope = Claim((Term(axes=(peak.axis,)),), sense, 0.0)
            per_piece = operators_by_piece(slope, region, beyond)
            if per_piece is None:
                return None
            (whole,) = per_piece[k]
            found.append(replace(whole, box=np.where(half == box, whole.box, half)))
    return found


def _factors(claim: Claim, features: int) -> tuple[tuple[AxisOperator, ...], ...] | None:
    """Split the terms by feature. They may differ along one, where they must be functionals."""
    if any(formula is not claim.target for formula in claim.formulas):
        return None
    by_feature = [[_along(term, k) for term in claim.terms] for k in range(features)]
    differing = [k for k, own in enumerate(by_feature) if len(set(own)) > 1]
    if len(differing) != min(len(claim.terms) - 1, 1):
        return None
    summed = differing[0] if differing else 0  # this feature's operators carry the coefficients
    if differing and not all(each.is_functional for each in by_feature[summed]):
        return None
    factors = [tuple(own[:1]) for own in by_feature]
    factors[summed] = tuple(
        replace(operator, factor=claim.sign * cast(float, term.coefficient))
        for term, operator in zip(claim.terms, by_feature[summed], strict=True)
    )
    return tuple(factors)


def _along(term: Term, feature: int) -> AxisOperator:
    limits = {k: (low, high) for k, low, high in term.over}
    place = cast(float | None, term.moves.get(feature))
    return AxisOperator(order=term.axes.count(feature), at=place, over=limits.get(feature))
