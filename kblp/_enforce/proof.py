"""Bound a claim's violation on its region by branch and bound, with Taylor models of each box."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from kblp._components.function import Function
from kblp._data.features import UNSEEN
from kblp._enforce.bounds import Bounder, enclosures_of
from kblp._enforce.budget import BRIEF, FULL, Budget
from kblp._enforce.curvature import FEW_AXES, CurvatureBounder
from kblp._enforce.halving import Halver
from kblp._enforce.incumbents import Incumbents, Proof
from kblp._prediction.prediction import Prediction
from kblp._rules.missing import FEW_MISSING, Violations, may_be_missing, missing_to_try
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._util.numerics import Array, Indices, Mask
from kblp._util.threads import own_threads

_BATCH = 1024  # boxes that are halved at once: enough to hide Python's overhead
_ROUND_BOXES = 100  # a round costs at least as much as this many boxes, however few it has
_ROUNDS_PER_CHECK = 16  # between checks for rounding, each of which costs about a round


def can_prove(prediction: Prediction, claim: Claim, region: Region) -> bool:
    """Tell whether the prediction, the claim and the condition all have rigorous bounds."""
    provable = isinstance(region.statement.where, Condition | None) and not claim.opaque
    return provable and all(enclosures_of(prediction.as_read(claim), claim).values())


def prove(
    f: Function,
    claim: Claim,
    region: Region,
    tol: float,
    *,
    effort: float = 1.0,
    deadline: float = math.inf,
) -> Proof:
    """Try to show that f breaks the claim by at most `tol` anywhere in the region.

    `can_prove` must allow it. `effort` and `deadline` make the `Budget`.
    """
    with own_threads():
        found = Incumbents(Violations(f, claim, region), tol)
        found.visit(region.sample(256))
        budget = Budget(effort * FULL, deadline)
        return found.proof(bound_by_halving(Prediction(f), found, budget))


def bound_by_halving(prediction: Prediction, found: Incumbents, budget: Budget) -> float:
    """Bound the violation of the claim that `found` is about. `can_prove` must allow it."""
    region = found.violations.region
    bounders, complete = _bounders(prediction, found.violations.claim, region)
    bound = -math.inf if complete else math.inf
    for done, bounder in enumerate(bounders):
        share = 1 / (len(bounders) - done)
        if len(bounder.free) > FEW_AXES:
            share *= budget.in_many_axes
        halver = Halver.of(bounder, region.statement.whole)
        bound = max(bound, _branch_and_bound(halver, found, budget.part(share)))
    return bound


def bound_at_a_glance(f: Function, claim: Claim, region: Region) -> float:
    """Bound the violation on the whole box of each piece. In a small region that can be close.

    `can_prove` must allow it.
    """
    bounders, complete = _bounders(Prediction(f), claim, region)
    bounds = [-np.inf if complete else np.inf]
    for bounder in bounders:
        on_box = replace(bounder, piece=replace(bounder.piece, constraints=Condition(())))
        bounds.append(on_box(*on_box.piece.box[on_box.free].T[:, None]).upper[0])
    return float(np.max(bounds))


def _bounders(prediction: Prediction, claim: Claim, region: Region) -> tuple[list[Bounder], bool]:
    """Return a bounder for each piece and each way to lack features, and whether that is all.

    The small ones come first: what they leave of their share of the budget goes to the others.
    """
    prediction = prediction.as_read(claim)
    kind = CurvatureBounder if isinstance(claim, Curvature) else Bounder
    inputs = prediction.inputs(region.box) - claim.overridden
    read = inputs.union(*(formula.features for formula in claim.formulas))
    bounders = []
    complete = True
    for piece in region.pieces:
        codes = _codes_to_try(prediction, claim, region, piece)
        codes = {k: own for k, own in codes.items() if k in inputs}
        if len(codes) > FEW_MISSING:
            codes = {}
            complete = False
        for chosen in product(*([None, *own] for own in codes.values())):
            absent = {k: code for k, code in zip(codes, chosen, strict=True) if code is not None}
            bounders.append(kind(prediction, claim, _narrowed(piece, read - {*absent}), absent))
    return sorted(bounders, key=lambda bounder: len(bounder.piece.free)), complete


def _codes_to_try(
    prediction: Prediction, claim: Claim, region: Region, piece: Piece
) -> dict[int, list[float]]:
    """Return the codes of missing and unseen values that can break a claim which holds on a piece.

    In a spline, most of them give an average of the other values. A cut or a link spoils that.
    """
    f = prediction.f
    statement = region.statement
    if not f.takes_missing or (prediction.is_linear and not f.has_flexible_terms):
        return {k: [math.nan] for k in missing_to_try(f, claim, statement, piece)}
    absent = sorted(may_be_missing(claim, statement, piece))
    return {k: [math.nan, UNSEEN] if k in statement.whole else [math.nan] for k in absent}


def _narrowed(piece: Piece, read: set[int]) -> Piece:
    """Take the width from the features that neither the claim nor the condition reads."""
    tied = {*piece.tied.tolist(), *np.flatnonzero(piece.ties.any(axis=0)).tolist()}
    needed = read | tied | cast(Condition, piece.constraints).features
    unread = [k for k in range(len(piece.box)) if k not in needed]
    box = piece.box.copy()
    box[unread, 1] = box[unread, 0]
    return replace(piece, box=box)


class _Boxes(NamedTuple):
    low: Array  # (ℓ, k)
    high: Array
    upper: Array  # (ℓ,), a bound on the violation
    cut: Indices  # (ℓ,), the axis along which to halve it, or −1 if it is too small, as at a pole
    depth: Indices

    def select(self, rows: Mask | Indices) -> "_Boxes":
        return _Boxes._make(column[rows] for column in self)


def _branch_and_bound(halver: Halver, found: Incumbents, budget: Budget) -> float:
    """Halve the boxes with the highest bounds until all are settled, and return the highest."""
    bounder = halver.bounder
    low, high = bounder.piece.box[bounder.free].T[:, None]
    boxes = _examine(halver, found, low, high, np.full(1, np.inf), np.zeros(1, dtype=np.intp))
    settled = -math.inf  # the highest bound of any box that was dropped
    blur = -math.inf  # below which no bound can go
    brief = budget.part(BRIEF)
    rounds = 0
    while True:
        kept = (boxes.upper > max(found.level, blur)) & (boxes.cut >= 0)
        settled = boxes.upper.max(where=~kept, initial=settled)
        boxes = boxes.select(kept)
        # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
        current = brief if found.refuted else budget
        needed = 0 if found.refuted else 2 * len(boxes.upper) * bounder.cost
        if not (len(boxes.upper) and current.affords(needed)):
            return float(boxes.upper.max(initial=settled))
        rounds += 1
        if rounds % _ROUNDS_PER_CHECK == 0:
            blur = max(blur, _blur(bounder, found, boxes.low[[boxes.upper.argmax()]]))
        order = np.argpartition(-boxes.upper, min(_BATCH, len(boxes.upper) - 1))
        batch = boxes.select(order[:_BATCH])
        halves = halver.halves(batch.low, batch.high, batch.cut)
        inherited = np.tile(batch.upper, 2), np.tile(batch.depth + 1, 2)
        children = _examine(halver, found, *halves, *inherited)
        current.spend(max(len(children.upper), _ROUND_BOXES) * bounder.cost)
        rest = boxes.select(order[_BATCH:])
        boxes = _Boxes._make(map(np.concatenate, zip(rest, children, strict=True)))


def _blur(bounder: Bounder, found: Incumbents, corner: Array) -> float:
    """If rounding keeps even one point from being settled, return a level that settles it."""
    (floor,), point, _ = bounder(corner, corner)
    found.visit(bounder.piece.on_equalities(point), bounder.absent)
    return float(2 * floor - found.worst) if found.level < floor < math.inf else -math.inf


def _examine(
    halver: Halver, found: Incumbents, low: Array, high: Array, known: Array, depth: Indices
) -> _Boxes:
    """Bound each box, if closer than is `known`, try its most suspect point, and choose its cut."""
    bounder = halver.bounder
    upper, suspects, looseness = bounder(low, high)
    upper = np.minimum(upper, known)
    doubtful = upper > min(found.level, found.worst)
    if doubtful.any():
        found.visit(bounder.piece.project(suspects[doubtful])[0], bounder.absent)
    return _Boxes(low, high, upper, halver.axes(low, high, looseness, depth), depth)
