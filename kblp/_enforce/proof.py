"""Prove a claim at every point of its region, or find where it fails, by branch and bound."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from kblp._components.function import Function
from kblp._enforce.bounds import Bounder, expansions_of
from kblp._enforce.curvature import FEW_AXES, CurvatureBounder
from kblp._rules.missing import FEW_MISSING, Violations, missing_to_try, patterns_of
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.relations import reads
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._util.numerics import Array, Indices, Mask, separated
from kblp._util.threads import own_threads

BRIEF = 0.05  # the share of the budget for a search that is not expected to end in a proof
_BUDGET = 3.5e9  # in the units of `Bounder.cost`; about 25 s on one core
_BATCH = 1024  # boxes that are halved at once: enough to hide Python's overhead
_ROUND_BOXES = 100  # a round costs at least as much as this many boxes, however few it has
_ROUNDS_PER_CHECK = 16  # between checks for rounding, each of which costs about a round
_PRECISION = 1e-3  # to which the worst violation is located, as a share of it
_MAX_POINTS = 100  # that are reported; a fit adds a row for each
_KEPT_POINTS = 20_000  # from which those are chosen; most crowd round the same few maxima
_SEPARATION = 0.02  # of the region's box, between points that are reported


@dataclass(frozen=True, eq=False)
class Proof:
    """The outcome of `prove`.

    Attributes
    ----------
    holds
        True if the violation is at most the tolerance at every point of the region.
    worst
        The violation at the first of `points`; negative if the claim has slack there.
    points
        Well-separated points of the region with the largest violations seen, worst first; (k, d).
    """

    holds: bool
    worst: float
    points: Array


def can_prove(f: Function, claim: Claim, region: Region) -> bool:
    """Tell whether f, the claim and the condition all have rigorous bounds."""
    provable = isinstance(region.statement.where, Condition | None) and not claim.opaque
    return provable and all(expansions_of(_as_read(f, claim), claim).values())


def prove(f: Function, claim: Claim, region: Region, tol: float, *, effort: float = 1.0) -> Proof:
    """Try to show that f breaks the claim by at most `tol` anywhere in the region.

    `can_prove` must allow it. `effort` scales the budget, which counts work and not time.
    """
    f = _as_read(f, claim)
    cases, holds = _cases(f, claim, region)
    with own_threads():
        found = _Incumbents(Violations(f, claim, region), tol)
        found.visit(region.sample(256))
        budget = effort * _BUDGET
        for done, (piece, missing) in enumerate(cases):
            share = budget / (len(cases) - done)
            if len(piece.free) > FEW_AXES:  # only a claim with much slack can be proved, and soon
                share *= BRIEF
            found.missing = missing
            closed, spent = _branch_and_bound(_bounder(f, claim, piece, missing), found, share)
            budget = budget - spent
            holds = holds and closed
    return Proof(holds and found.worst <= tol, found.worst, found.separated())


def bound_at_a_glance(f: Function, claim: Claim, region: Region) -> float:
    """Bound the violation on the whole box of each piece. In a small region that can be close.

    `can_prove` must allow it.
    """
    f = _as_read(f, claim)
    cases, complete = _cases(f, claim, region)
    bounds = [-np.inf if complete else np.inf]
    for piece, missing in cases:
        bounder = _bounder(f, claim, replace(piece, constraints=Condition(())), missing)
        bounds.append(bounder(*piece.box[bounder.free].T[:, None]).upper[0])
    return float(np.max(bounds))


def _as_read(f: Function, claim: Claim) -> Function:
    """Leave out the components that add nothing to a claim, and so need no bounds."""
    kept = (each for each in f.components if reads(claim, each.features) or not each.features)
    return Function(kept, f.spread)


def _bounder(f: Function, claim: Claim, piece: Piece, missing: list[int]) -> Bounder:
    kind = CurvatureBounder if isinstance(claim, Curvature) else Bounder
    return kind(f.without(missing), claim, piece)


def _cases(f: Function, claim: Claim, region: Region) -> tuple[list[tuple[Piece, list[int]]], bool]:
    """Return each piece with each set of missing features, and whether those cover the region.

    The small ones come first: what they leave of their share of the budget goes to the others.
    """
    cases = []
    complete = True
    moved = {k for term in claim.terms for k in term.overridden}
    for piece in region.pieces:
        absent = missing_to_try(f, claim, region.statement, piece)
        # A claim that sets a missing feature in one term reads two functions, which no series has.
        if len(absent) > FEW_MISSING or moved & set(absent):
            absent = []
            complete = False
        cases += [(_flattened(piece, missing), missing) for missing in patterns_of(absent)]
    return sorted(cases, key=lambda case: len(case[0].free)), complete


def _flattened(piece: Piece, missing: list[int]) -> Piece:
    """Take the width from the missing features, unless an `or` that is left whole reads them."""
    unread = sorted(set(missing) - cast(Condition, piece.constraints).features)
    box = piece.box.copy()
    box[unread, 1] = box[unread, 0]
    return replace(piece, box=box)


class _Incumbents:
    """The worst points seen so far, worst first. Those that come next lack `missing` features."""

    def __init__(self, violations: Violations, tol: float) -> None:
        self.violations = violations
        self.tol = tol
        self.missing: list[int] = []
        self.points = np.zeros((0, len(violations.region.box)))
        self.values = np.zeros(0)

    @property
    def worst(self) -> float:
        return float(self.values.max(initial=-np.inf))

    def visit(self, points: Array) -> None:
        """Note the violation at those of some points that are in the region."""
        points = points.copy()
        points[:, self.missing] = np.nan
        points = points[self.violations.region.contains(points)]
        values = np.append(self.values, self.violations(points))
        kept = np.argsort(-values, kind="stable")[:_KEPT_POINTS]
        self.points = np.vstack([self.points, points])[kept]
        self.values = values[kept]

    def separated(self) -> Array:
        """Return the worst point, then the worst that is not near it, and so on."""
        points = self.points[self.values > 0] if self.worst > self.tol else self.points
        return separated(points, _SEPARATION * self.violations.region.widths, _MAX_POINTS)


class _Boxes(NamedTuple):
    low: Array  # (ℓ, k)
    high: Array
    upper: Array  # (ℓ,), a bound on the violation
    cut: Indices  # (ℓ,), the axis along which to halve it, or −1 if it is too small, as at a pole
    depth: Indices

    def select(self, rows: Mask | Indices) -> "_Boxes":
        return _Boxes._make(column[rows] for column in self)


def _branch_and_bound(bounder: Bounder, found: _Incumbents, budget: float) -> tuple[bool, float]:
    """Halve the boxes with the highest bounds until none is above the tolerance.

    Return whether that came about, and the work spent.
    """
    low, high = bounder.piece.box[bounder.free].T[:, None]
    boxes = _examine(bounder, found, low, high, np.zeros(1, dtype=np.intp))
    complete = True
    spent = 0.0
    deadline = budget
    level = found.tol  # a box whose bound is not above this is dropped
    rounds = 0
    while True:
        violated = found.worst > found.tol
        if violated:
            deadline = min(deadline, spent + BRIEF * budget)
            level = max(level, (1 + _PRECISION) * found.worst)
        undecided = boxes.upper > level
        complete &= not (undecided & (boxes.cut < 0)).any()
        boxes = boxes.select(undecided & (boxes.cut >= 0))
        if not len(boxes.upper):
            return complete and not violated, spent
        hopeless = not violated and spent + 2 * len(boxes.upper) * bounder.cost > budget
        if hopeless or spent >= deadline:
            return False, spent
        rounds += 1
        if rounds % _ROUNDS_PER_CHECK == 0:
            # If rounding keeps even one point from being proved, look only for what exceeds it.
            corner = boxes.low[[boxes.upper.argmax()]]
            (floor,), point, _ = bounder(corner, corner)
            found.visit(bounder.piece.on_equalities(point))
            if found.worst <= found.tol and level < floor < np.inf:
                complete = False
                level = 2 * floor
        order = np.argpartition(-boxes.upper, min(_BATCH, len(boxes.upper) - 1))
        children = _examine(bounder, found, *_halve(boxes.select(order[:_BATCH])))
        spent += max(len(children.upper), _ROUND_BOXES) * bounder.cost
        rest = boxes.select(order[_BATCH:])
        boxes = _Boxes._make(map(np.concatenate, zip(rest, children, strict=True)))


def _halve(boxes: _Boxes) -> tuple[Array, Array, Indices]:
    cut = boxes.cut[:, None] == np.arange(boxes.low.shape[1])
    middle = boxes.low / 2 + boxes.high / 2
    low = np.vstack([boxes.low, np.where(cut, middle, boxes.low)])
    high = np.vstack([np.where(cut, middle, boxes.high), boxes.high])
    return low, high, np.tile(boxes.depth + 1, 2)


def _examine(
    bounder: Bounder, found: _Incumbents, low: Array, high: Array, depth: Indices
) -> _Boxes:
    """Bound each box, try its most suspect point, and choose where it would be cut."""
    upper, suspects, looseness = bounder(low, high)
    doubtful = upper > min(found.tol, found.worst)
    if doubtful.any():
        found.visit(bounder.piece.project(suspects[doubtful])[0])
    # The loosest axis finds a thin ridge quickly, but is only a guess; so some cuts go by width.
    width = (high - low) / np.ptp(bounder.piece.box[bounder.free], axis=1).clip(min=1e-300)
    by_width = (depth % (2 * low.shape[1] + 1) == 0) | ~(looseness.max(axis=1) > 0)
    middle = low / 2 + high / 2
    divisible = (low < middle) & (middle < high)
    merit = np.where(divisible, np.where(by_width[:, None], width, looseness), -1.0)
    cut = np.where(divisible.any(axis=1), merit.argmax(axis=1), -1)
    return _Boxes(low, high, upper, cut, depth)
