"""Recognise the claims that a spline's control values can impose and prove on a whole box.

They are those with constant coefficients, and bounds that are constants or planes, that read f
along each feature by itself: shapes, slope limits, bounds, anchors, and comparisons between places
on one feature.
"""

from dataclasses import replace
from itertools import cycle, islice
from typing import TypeAlias

import numpy as np

from kblp._components.net import Look, Reading
from kblp._rules.missing import may_be_missing
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature, Peak
from kblp._rules.statement import VALUE, Claim, Term
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression, Step
from kblp._util.intervals import Interval
from kblp._util.numerics import Array

Steps: TypeAlias = tuple[Step, ...]

_HALVINGS = 6  # each round of a solve reads every box, and this makes at most 64 of a piece


def readings_of(
    claim: Claim, region: Region, beyond: bool, closely: bool = True
) -> tuple[Reading, ...] | None:
    """Return a one-sided claim as readings that must not be below their floors, if it can be.

    There is one for the box of each piece of the region. With `beyond`, a feature that the
    condition leaves free takes any value, where a flat continuation of f still meets the claim.
    With `closely`, a claim that `jumps` gets several smaller boxes for a piece that is no box.
    """
    key = claim, beyond, closely
    if key not in region.readings:  # every round of a solve asks again, for every claim
        region.readings[key] = _readings(claim, region, beyond, closely)
    return region.readings[key]


def _readings(
    claim: Claim, region: Region, beyond: bool, closely: bool
) -> tuple[Reading, ...] | None:
    if isinstance(claim, Curvature):
        return None
    if isinstance(claim, Peak):
        return _either_side(claim, region, beyond)
    where, features = region.statement.where or Condition(()), len(region.box)
    if not isinstance(where, Condition) or (floors := _floors(claim, features)) is None:
        return None
    if (looks := _looks(claim, features)) is None:
        return None
    limited = where.features
    orders = np.array([max(look.order for look in own) for own in looks])
    free = (orders == 0) | ((orders == 1) & (claim.target == 0))
    free[list(limited)] = False
    free &= ~np.any(floors, axis=0)[:-1]
    everywhere = (free & beyond)[:, None]
    readings = []
    for piece in region.pieces:
        gaps = may_be_missing(claim, region.statement, piece)
        for box in (
            _cells(piece, where, sorted(limited)) if closely and jumps(claim) else [piece.box]
        ):
            wide = np.where(everywhere, (-np.inf, np.inf), box)
            readings += [Reading(looks, wide, floor, gaps) for floor in floors]
    return tuple(readings)


def _floors(claim: Claim, features: int) -> list[Array] | None:
    """Return planes that the signed terms must be above, if the target is made of planes.

    A bound on f itself may slope. To be above the largest of several is to be above each.
    """
    sign, target = -1.0 if claim.sense == "<=" else 1.0, claim.target
    if not callable(target):
        return [np.append(np.zeros(features), sign * target)]
    if not isinstance(target, Expression) or claim.terms != VALUE:
        return None

    def split(step: Step, operands: list[tuple[Steps, list[Steps]]]) -> tuple[Steps, list[Steps]]:
        whole = (*(earlier for steps, _ in operands for earlier in steps), step)
        each = step.kind == ("max" if sign > 0 else "min")
        return whole, [part for _, parts in operands for part in parts] if each else [whole]

    planes = [Expression(part, target.source).affine(features) for part in target.fold(split)[1]]
    found = [sign * plane for plane in planes if plane is not None]
    return found if len(found) == len(planes) else None


def jumps(claim: Claim) -> bool:
    """Tell whether a claim reads a spline's second derivative, which no search could follow."""
    return any(len(set(term.axes)) < len(term.axes) for term in claim.terms)


def _cells(piece: Piece, where: Condition, limited: list[int]) -> list[Array]:
    """Cover a piece with boxes, by halving those that its edge may cut."""
    if piece.is_box:
        return [piece.box]
    cut, whole = piece.box[None], list[Array]()
    for k in islice(cycle(limited), _HALVINGS):
        lower, upper = cut.copy(), cut.copy()
        lower[:, k, 1] = upper[:, k, 0] = cut[:, k].mean(axis=1)
        cut = np.unique(np.concatenate([lower, upper]), axis=0)
        cut = cut[where.possible(Interval(cut[..., 0], cut[..., 1]))]
        cells = Interval(cut[..., 0], cut[..., 1])
        met = [(c.gap.enclose(cells).high <= 0) & (not c.equal) for c in where.comparisons()]
        whole, cut = [*whole, *cut[np.all(met, axis=0)]], cut[~np.all(met, axis=0)]
    return [*whole, *cut]


def _either_side(peak: Peak, region: Region, beyond: bool) -> tuple[Reading, ...] | None:
    """Read the slope before a peak and after it. The claim's own coefficient is at most 1."""
    found = []
    for k, box in enumerate(region.boxes):
        for sense, half in peak.halves(box):
            whole = readings_of(Claim((Term(axes=(peak.axis,)),), sense, 0.0), region, beyond)
            if whole is None:
                return None
            found.append(replace(whole[k], box=np.where(half == box, whole[k].box, half)))
    return tuple(found)


def _looks(claim: Claim, features: int) -> tuple[tuple[Look, ...], ...] | None:
    """Split the terms by feature. They may differ in one, at fixed places."""
    terms = [_term_looks(term, features) for term in claim.terms]
    if any(None in own for own in terms) or any(callable(t.coefficient) for t in claim.terms):
        return None
    by_feature = [[look for look in column if look] for column in zip(*terms, strict=True)]
    varying = [k for k, own in enumerate(by_feature) if len(set(own)) > 1]
    if len(varying) > 1 or any(not look.fixed for k in varying for look in by_feature[k]):
        return None
    carrier, sign = (*varying, 0)[0], -1.0 if claim.sense == "<=" else 1.0
    factors = [sign * term.coefficient for term in claim.terms if not callable(term.coefficient)]
    summed = tuple(replace(x, factor=c) for c, x in zip(factors, by_feature[carrier], strict=True))
    if len(summed) > 1 and not varying:
        return None
    return tuple(summed if k == carrier else (own[0],) for k, own in enumerate(by_feature))


def _term_looks(term: Term, features: int) -> list[Look | None]:
    looks: list[Look | None] = []
    limits = {k: (low, high) for k, low, high in term.over}
    for k in range(features):
        place, order = None if term.at is None else term.at[k], term.axes.count(k)
        if place is None or (isinstance(place, Expression) and place.feature == k):
            looks.append(Look(order=order, over=limits.get(k)))
        else:
            looks.append(None if callable(place) else Look(order=order, at=place))
    return looks
