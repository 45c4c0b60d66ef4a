"""Bound a claim's violation closely by a spline's control values, in any number of features.

The largest control value is found by variable elimination, so features that share no term cost
little. It lies above the spline by the square of the knots' spacing. So knots are inserted where it
is, until it is low enough. The box is cut in two only for what no knot can mend: a condition that
is no box, cell effects, limits by level, and terms that link too many features to be eliminated.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from kblp._components.control_net import ControlNet
from kblp._components.elimination import Picks
from kblp._components.function import Function
from kblp._components.operators import TensorOperator
from kblp._data.features import UNSEEN
from kblp._enforce.budget import BRIEF, Budget
from kblp._enforce.halving import cut_points
from kblp._enforce.incumbents import Incumbents
from kblp._enforce.multipliers import planes_under, relaxed
from kblp._enforce.tensors import operators_by_piece
from kblp._prediction.prediction import Prediction
from kblp._rules.clipping import bound_of
from kblp._rules.regions.contraction import contract
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature, Peak
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._util.intervals import Interval, between
from kblp._util.numerics import Array, or_one

_NEW_KNOTS = 4  # along a feature in one round. More would make the tables large for little gain
_SAMPLES = 16  # of a piece, from which its multipliers start
_ROUND_COST = 3e6  # in the units of `Enclosure.cost`, apart from the tables' entries
_HOPELESS = 0.01  # of the budget, for a bound that cannot get close
_PATIENCE = 8  # rounds on one box, after which any cut is better than more of them
_MAX_ROUNDS = 40  # on a box that cannot be cut. Each brings the bound about four times as close


@dataclass(frozen=True, eq=False)
class _Node:
    """A box within a piece, and the `points` in it from which its multipliers are found."""

    claim: Claim
    piece: Piece
    operator: TensorOperator
    points: Array
    upper: float = math.inf
    rounds: int = 0

    @cached_property
    def planes(self) -> Array:
        """The piece's condition as planes, along the features whose control values can take one."""
        planes = planes_under(self.piece, self.numeric_box) if not self.piece.is_box else None
        if planes is None:
            return np.zeros((0, len(self.piece.box) + 1))
        others = [own[0].order > 0 or own[0].is_functional for own in self.operator.factors]
        return planes[~planes[:, :-1][:, others].any(axis=1)]

    @property
    def numeric_box(self) -> Array:
        """The box, with the piece's range for a feature that is missing."""
        return np.where(np.isnan(self.operator.box), self.piece.box, self.operator.box)

    @property
    def boxes(self) -> Interval:
        """The box, as `Component.range_on` takes it."""
        low, high = self.operator.box.T.copy()
        low[sorted(self.operator.may_be_missing)] = np.nan
        return Interval(low[None], high[None])


class _Cut(NamedTuple):
    """A feature along which to cut a box, and a range that the cut should divide."""

    feature: int
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Refiner:
    """Bounds a claim on a region.

    Attributes
    ----------
    smooth, flexible
        The part of f that has control values, and the rest, which only a constant bound may read.
    """

    prediction: Prediction
    claim: Claim
    region: Region
    smooth: Function
    flexible: Function

    @classmethod
    def of(cls, prediction: Prediction, claim: Claim, region: Region) -> "Refiner | None":
        """Return a refiner, if the prediction and the claim have control values."""
        f = prediction.f
        smooth, flexible = (
            Function([each for each in f.components if each.flexible == kind], f.spread)
            for kind in (False, True)
        )
        if bound_of(claim) is None:
            suits = prediction.is_plain and not flexible.components
        else:
            suits = prediction.continuation is None and prediction.on_link_scale
        refiner = cls(prediction, claim, region, smooth, flexible)
        if not (suits and not isinstance(claim, Curvature | Peak) and refiner._roots):
            return None
        return refiner if smooth.control_net(refiner._roots[0].operator) else None

    def bound(self, found: Incumbents, budget: Budget) -> float:
        """Work on the box with the highest bound until all are settled, and return that bound."""
        order = count()
        queue = [(-node.upper, next(order), node) for node in self._roots]
        settled = -math.inf
        budget = budget.part(_HOPELESS if self._is_hopeless(found) else 1.0)
        brief = budget.part(BRIEF)
        while queue and -queue[0][0] > found.level:
            current = brief if found.refuted else budget
            if not current.affords(0) and -queue[0][0] < math.inf:
                break
            node = heapq.heappop(queue)[-1]
            upper, successors = self._round(node, found, current)
            settled = settled if successors else max(settled, upper)
            for each in filter(None, map(_contracted, successors)):
                heapq.heappush(queue, (-upper, -next(order), replace(each, upper=upper)))
        return max([settled, *(node.upper for *_, node in queue)])

    def _is_hopeless(self, found: Incumbents) -> bool:
        """Tell whether even the worst point so far could not be settled, as beside a kernel."""
        worst = found.points[:1]
        return any(
            self._finished(node, height, Interval(worst, worst))[0] > found.level
            for node in self._roots
            for height in node.claim.violation(self.smooth, worst).tolist()
        )

    @cached_property
    def _roots(self) -> list[_Node]:
        roots = []
        for side in self.claim.sides:
            per_piece = operators_by_piece(side, self.region, beyond=False)
            if per_piece is None:
                return []
            for piece, operators in zip(self.region.pieces, per_piece, strict=True):
                unit = np.random.default_rng(0).random((_SAMPLES, len(piece.free)))
                points = piece.from_unit_cube(unit).clip(*piece.box.T)
                roots += [_Node(side, piece, operator, points) for operator in operators]
        return roots

    def _round(self, node: _Node, found: Incumbents, budget: Budget) -> tuple[float, list[_Node]]:
        """Bound a box. Return the bound, and if that does not settle it, what takes its place."""
        heights = self._heights(node, node.points)
        g = _planes_at(node.planes, node.points)
        multipliers, weights, attained = relaxed(heights, g)
        floor = node.operator.floor - multipliers @ node.planes
        net = cast(ControlNet, self.smooth.control_net(replace(node.operator, floor=floor)))
        budget.spend(_ROUND_COST + net.cost)
        highest = -net.lower_bound
        upper = min(node.upper, float(self._finished(node, highest, node.boxes)[0]))
        if upper <= found.level:
            return upper, []
        depth = min(upper - found.level, highest - attained)
        picks = net.below(max(net.least + depth, np.nextafter(net.least, np.inf)))
        places = net.points(picks)[:_NEW_KNOTS].clip(*node.numeric_box.T)
        places = np.where(np.isnan(places), node.numeric_box[:, 0], places)
        mixture = weights @ node.points
        self._visit(node, np.vstack([places, mixture]), found)
        excess = upper - found.level
        if excess <= 0:
            return upper, []
        points = np.vstack([node.points[weights > 0], node.points[-_SAMPLES:], places])
        refined = replace(node, operator=_with_knots(node.operator, places), points=points)
        attained = (
            attained if len(node.planes) else max(attained, self._heights(node, places).max())
        )
        # No knot and no multiplier can bring the bound below what some points attain.
        may_settle = highest - attained >= excess
        cut = _disagreement(net, picks, node, (highest - attained) / 2) if may_settle else None
        if cut:  # more knots would only make the tables harder to eliminate
            return upper, list(self._halves(replace(node, points=points), cut))
        if not may_settle or node.rounds >= _PATIENCE:
            cut = self._cut_for_flexible(node, highest, places[0], excess)
            cut = cut or _cut_for_condition(node, node.points[weights > 0])
        if cut:
            return upper, list(self._halves(refined, cut))
        goes_on = may_settle and node.rounds < _MAX_ROUNDS
        return upper, [replace(refined, rounds=node.rounds + 1)] if goes_on else []

    def _heights(self, node: _Node, points: Array) -> Array:
        """Return the violation that the smooth part alone would have at some points."""
        points = np.where(np.isnan(node.operator.box[:, 0]), np.nan, points)
        return node.claim.violation(self.smooth, points)

    def _finished(self, node: _Node, highest: float, boxes: Interval) -> Array:
        """Bound the violation on some boxes, given a bound on that of the smooth part."""
        target = bound_of(node.claim)
        if target is None:
            return np.full(len(boxes.low), highest)
        with np.errstate(all="ignore"):
            values = between(-np.inf, highest) * -node.claim.sign + target
            for each in self.flexible.components:
                values += each.range_on(boxes)
            return ((self.prediction.cuts_on(boxes)(values) - target) * -node.claim.sign).high

    def _visit(self, node: _Node, points: Array, found: Incumbents) -> None:
        ends = node.operator.box[:, 1]
        absent = {k: ends[k] for k in range(len(ends)) if not node.piece.box[k, 0] <= ends[k]}
        found.visit(node.piece.project(points)[0], absent)

    def _cut_for_flexible(
        self, node: _Node, highest: float, point: Array, excess: float
    ) -> _Cut | None:
        """Return the cut along the feature that would lower the bound most if it were held."""
        boxes = node.boxes
        point = np.where(np.isnan(boxes.high), np.nan, point)
        held = np.vstack([np.eye(point.size, dtype=bool), np.ones(point.size, dtype=bool)])
        trials = Interval(np.where(held, point, boxes.low), np.where(held, point, boxes.high))
        gains = self._finished(node, highest, boxes) - self._finished(node, highest, trials)
        if gains[-1] <= (0.0 if node.piece.is_box else excess / 2) or not gains[:-1].max() > 0:
            return None
        feature = int(gains[:-1].argmax())
        return _Cut(feature, *node.numeric_box[feature])

    def _halves(self, node: _Node, cut: _Cut) -> Iterator[_Node]:
        """Yield the parts of a box. A feature that may be missing is first made so, or not so."""
        k = cut.feature
        operator = node.operator
        whole = k in self.region.statement.whole
        low, high = operator.box[k]
        steps = self.prediction.steps(k)
        if k in operator.may_be_missing:
            ranges = [(low, high), (math.nan, math.nan), *[(UNSEEN, UNSEEN)] * whole]
        else:
            end, start = cut_points(np.array(cut.low), np.array(cut.high), steps, whole)
            ranges = [(low, float(end)), (float(start), high)] if end < high and low < start else []
        for ends in ranges:
            box = operator.box.copy()
            box[k] = ends
            part = replace(operator, box=box, may_be_missing=operator.may_be_missing - {k})
            yield replace(node, operator=part, rounds=0)


def _planes_at(planes: Array, points: Array) -> Array:
    return points @ planes[:, :-1].T + planes[:, -1]


def _with_knots(operator: TensorOperator, places: Array) -> TensorOperator:
    splits = {k: (*operator.splits.get(k, ()), *own) for k, own in enumerate(places.T.tolist())}
    return replace(operator, splits=splits)


def _disagreement(net: ControlNet, picks: Picks, node: _Node, gap: float) -> _Cut | None:
    """Return a cut between the places that two terms chose for one feature.

    None if the terms could agree at a cost to the bound of no more than `gap`.
    """
    chosen: dict[int, set[int]] = {}
    for scope, positions in picks.items():
        for k, position in zip(scope, positions[0].tolist(), strict=True):
            chosen.setdefault(k, set()).add(position)
    differing = [k for k, own in chosen.items() if len(own) > 1]
    agreed = (table[*(min(chosen[k]) for k in scope)] for scope, table in net.tables.items())
    if not differing or net.constant + sum(agreed) - net.least <= gap:
        return None
    ranges = {k: net.places[k][sorted(chosen[k])] for k in differing}
    widths = or_one(np.ptp(node.piece.box, axis=1))
    feature = max(differing, key=lambda k: np.ptp(ranges[k]) / widths[k])
    return _Cut(feature, ranges[feature].min(), ranges[feature].max())


def _cut_for_condition(node: _Node, mixed: Array) -> _Cut | None:
    """Return a cut along a feature of the condition: best, one in which some points differ."""
    piece = node.piece
    tied = np.flatnonzero(piece.ties[:, :-1].any(axis=0))
    features = sorted({*cast(Condition, piece.constraints).features, *tied, *piece.tied})
    box = node.numeric_box
    width = np.nan_to_num(np.ptp(node.operator.box, axis=1))
    merit = (np.ptp(mixed, axis=0) + width / 4) / or_one(np.ptp(piece.box, axis=1))
    feature = max(features, key=merit.__getitem__, default=None)
    return None if feature is None else _Cut(int(feature), *box[feature])


def _contracted(node: _Node) -> _Node | None:
    """Shrink a box round the piece's condition, and move its points there. None if it is empty."""
    box = contract(cast(Condition, node.piece.constraints), node.numeric_box)
    if box is None:
        return None
    operator = replace(node.operator, box=np.where(np.isnan(node.operator.box), np.nan, box))
    return replace(node, operator=operator, points=node.points.clip(*box.T))
