"""Prove a claim at every point of its region, or find where it fails, by branch and bound."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from kblp._components.component import Over
from kblp._components.function import Function
from kblp._components.series import Expansion
from kblp._enforce.bounds import Bounder
from kblp._enforce.curvature import CurvatureBounder
from kblp._rules.missing import Violations, gaps_to_try, patterns_of, with_pattern
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._util.numerics import Array, Indices, Mask, separated
from kblp._util.threads import own_threads

BRIEF = 0.05  # the effort of a proof that only looks for a violation
_BUDGET = 3.5e9  # in the units of `Bounder.cost`; about 25 s on one core
_MANY_AXES = 5  # from here on, only a claim with room to spare can be proved, and that is quick
_MANY_AXES_SHARE = 0.04
_LOCATING_SHARE = 0.1  # of the budget, to find the worst point once the claim is known to fail
_MAX_GAPS = 4  # features that may be missing; each doubles the number of proofs
_BATCH = 1024
_ROUND_BOXES = 100  # a round costs at least as much as this many boxes, however few it has
_ROUNDS_PER_CHECK = 16
_PRECISION = 1e-3  # of the worst violation
_MINOR = 0.01  # violations below this share of the worst are not tracked down
_MAX_POINTS = 100
_KEPT_POINTS = 20_000
_SEPARATION = 0.02  # of the region's box, between points that are reported


@dataclass(frozen=True, eq=False)
class Proof:
    """The outcome of `prove`.

    Attributes
    ----------
    holds
        True if the violation is at most the tolerance at every point of the region.
    worst
        The violation at the first of `points`; negative if the claim has room there.
    points
        Well-separated points of the region with the largest violations seen, worst first; (k, d).
    """

    holds: bool
    worst: float
    points: Array


def can_prove(f: Function, claim: Claim, region: Region) -> bool:
    """Tell whether f, the claim and the condition all have rigorous bounds."""
    provable = isinstance(region.statement.where, Condition | None) and not claim.opaque
    return provable and _expansions(f, claim) is not None


def prove(f: Function, claim: Claim, region: Region, tol: float, *, effort: float = 1.0) -> Proof:
    """Try to show that f breaks the claim by at most `tol` anywhere in the region.

    `can_prove` must allow it. `effort` scales the budget, which counts work and not time.
    """
    kind = CurvatureBounder if isinstance(claim, Curvature) else Bounder
    cases, holds = _cases(f, claim, region)
    with own_threads():
        record = _Record(Violations(f, claim, region), tol)
        record.visit(region.sample(256))
        budget = effort * _BUDGET
        for done, (piece, missing) in enumerate(cases):
            share = budget / (len(cases) - done)
            share *= _MANY_AXES_SHARE if len(piece.free) >= _MANY_AXES else 1.0
            expansions = _expansions(f.without(missing), claim)
            assert expansions is not None
            record.missing = missing
            closed, spent = _branch_and_bound(kind(expansions, claim, piece), record, share)
            budget, holds = budget - spent, holds and closed
    return Proof(holds and record.worst <= tol, record.worst, record.separated())


def _cases(f: Function, claim: Claim, region: Region) -> tuple[list[tuple[Piece, list[int]]], bool]:
    """Return each piece with each pattern of gaps, and whether those cover the whole region.

    The small ones come first: what they leave of their share of the budget goes to the others.
    """
    cases, complete = [], True
    moved = {k for term in claim.terms for k in (*term.moves, *(j for j, _, _ in term.over))}
    for piece in region.pieces:
        gaps = gaps_to_try(f, claim, region.statement, piece)
        # A claim that sets a missing feature in one term reads two functions, which no series has.
        if len(gaps) > _MAX_GAPS or moved & set(gaps):
            gaps, complete = [], False
        cases += [(_narrowed(piece, missing), missing) for missing in patterns_of(gaps)]
    return sorted(cases, key=lambda case: len(case[0].free)), complete


def _narrowed(piece: Piece, missing: list[int]) -> Piece:
    """Take the width from the missing features, unless an `or` that is left whole reads them."""
    unread = sorted(set(missing) - cast(Condition, piece.constraints).features)
    box = piece.box.copy()
    box[unread, 1] = box[unread, 0]
    return replace(piece, box=box)


def _expansions(f: Function, claim: Claim) -> dict[Over, Expansion] | None:
    """Return the series of f, and of each integral that the claim reads, if all have some."""
    order = max(len(term.axes) for term in claim.terms)
    found = {over: f.expansion(order, over) for over in {term.over for term in claim.terms}}
    return None if None in found.values() else cast(dict[Over, Expansion], found)


class _Record:
    """The worst points seen so far. Those that come next lack the features in `missing`."""

    def __init__(self, violations: Violations, tol: float) -> None:
        self.violations, self.region, self.tol = violations, violations.region, tol
        self.missing: list[int] = []
        self.points, self.values = np.zeros((0, len(self.region.box))), np.zeros(0)

    @property
    def worst(self) -> float:
        return float(self.values.max(initial=-np.inf))

    def visit(self, points: Array) -> Array:
        """Note the violation at each point, and return it; −∞ for a point outside the region."""
        points = with_pattern(points, self.missing)
        values, inside = np.full(len(points), -np.inf), self.region.contains(points)
        values[inside] = self.violations(points[inside])
        self.points = np.vstack([self.points, points[inside]])
        self.values = np.append(self.values, values[inside])
        if len(self.values) > 2 * _KEPT_POINTS:
            kept = np.argpartition(-self.values, _KEPT_POINTS)[:_KEPT_POINTS]
            self.points, self.values = self.points[kept], self.values[kept]
        return values

    def separated(self) -> Array:
        """Return the worst point, then the worst that is not near it, and so on."""
        order = np.argsort(-self.values, kind="stable")
        if self.worst > self.tol:
            order = order[self.values[order] > 0]
        return separated(
            self.points[order], _SEPARATION * np.ptp(self.region.box, axis=1), _MAX_POINTS
        )


class _Boxes(NamedTuple):
    low: Array  # (ℓ, k)
    high: Array
    upper: Array  # (ℓ,), a bound on the violation
    seen: Array  # (ℓ,), a violation found in or near the box
    cut: Indices  # (ℓ,), the axis along which to halve it
    depth: Indices

    def select(self, rows: Mask | Indices) -> "_Boxes":
        return _Boxes._make(column[rows] for column in self)


def _branch_and_bound(bounder: Bounder, record: _Record, budget: float) -> tuple[bool, float]:
    """Halve the boxes with the highest bounds until none is above the tolerance.

    Return whether that came about, and the work spent.
    """
    low, high = bounder.piece.box[bounder.axes].T[:, None]
    boxes = _examine(bounder, record, low, high, np.zeros(1, dtype=np.intp))
    level, complete, spent, deadline, rounds = record.tol, True, 0.0, budget, 0
    while True:
        if (worst := record.worst) > record.tol:
            deadline = min(deadline, spent + _LOCATING_SHARE * budget)
            level = max(level, _MINOR * worst)
            located = (boxes.upper <= (1 + _PRECISION) * worst) & (boxes.upper <= 2 * boxes.seen)
            boxes = boxes.select(~located)
        boxes = boxes.select(boxes.upper > level)
        if not len(boxes.upper):
            return complete and worst <= record.tol, spent
        hopeless = worst <= record.tol and spent + 2 * len(boxes.upper) * bounder.cost > budget
        if hopeless or spent >= deadline:
            return False, spent

        order = np.argpartition(-boxes.upper, min(_BATCH, len(boxes.upper) - 1))
        parents, rest = boxes.select(order[:_BATCH]), boxes.select(order[_BATCH:])
        if (stuck := parents.cut < 0).any():  # too small to halve, as at a pole
            complete, boxes = False, boxes.select(np.delete(order, np.flatnonzero(stuck)))
            continue
        rounds += 1
        if rounds % _ROUNDS_PER_CHECK == 0:
            # If rounding keeps even one point from being proved, look only for what exceeds it.
            corner = parents.low[[parents.seen.argmax()]]
            (floor,), point, _ = bounder(corner, corner)
            record.visit(bounder.piece.settle(point))
            if record.worst <= record.tol and level < floor < np.inf:
                complete, level = False, 2 * floor
        children = _examine(bounder, record, *_halve(parents))
        spent += max(len(children.upper), _ROUND_BOXES) * bounder.cost
        boxes = _Boxes._make(map(np.concatenate, zip(rest, children, strict=True)))


def _halve(boxes: _Boxes) -> tuple[Array, Array, Indices]:
    cut = boxes.cut[:, None] == np.arange(boxes.low.shape[1])
    middle = boxes.low / 2 + boxes.high / 2
    low = np.vstack([boxes.low, np.where(cut, middle, boxes.low)])
    high = np.vstack([np.where(cut, middle, boxes.high), boxes.high])
    return low, high, np.tile(boxes.depth + 1, 2)


def _examine(bounder: Bounder, record: _Record, low: Array, high: Array, depth: Indices) -> _Boxes:
    """Bound each box, try its most suspect point, and choose where it would be cut."""
    upper, suspects, blame = bounder(low, high)
    seen, doubtful = np.full(len(low), -np.inf), upper > min(record.tol, record.worst)
    if doubtful.any():
        seen[doubtful] = record.visit(bounder.piece.pull(suspects[doubtful])[0])
    # Blame finds a thin ridge quickly, but is only a guess; so some cuts go by width alone.
    width = (high - low) / np.ptp(bounder.piece.box[bounder.axes], axis=1).clip(min=1e-300)
    by_width = (depth % (2 * low.shape[1] + 1) == 0) | ~(blame.max(axis=1) > 0)
    middle = low / 2 + high / 2
    divisible = (low < middle) & (middle < high)
    merit = np.where(divisible, np.where(by_width[:, None], width, blame), -1.0)
    return _Boxes(
        low, high, upper, seen, np.where(divisible.any(axis=1), merit.argmax(axis=1), -1), depth
    )
