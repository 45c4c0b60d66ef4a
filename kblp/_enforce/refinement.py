"""Bound a claim's violation closely by a spline's control values, in any number of features.

The largest control value is found by variable elimination, so features that share no term cost
little. It lies above the spline by the square of the knots' spacing. So knots are inserted where it
is, until it is low enough. The box is cut in two only for what no knot can mend: a condition that
is no box, cell effects, limits by level, and terms that link too many features to be eliminated.
"""

import heapq
import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from kblp._components.control_net import ControlNet
from kblp._components.elimination import Picks
from kblp._components.function import Function
from kblp._enforce.budget import BRIEF, Budget
from kblp._enforce.incumbents import Incumbents
from kblp._enforce.multipliers import relaxed
from kblp._enforce.nodes import Cut, Node, cut_for_condition, cut_for_disagreement
from kblp._enforce.tensors import operators_by_piece
from kblp._prediction.prediction import Prediction
from kblp._rules.clipping import bound_of
from kblp._rules.regions.region import LARGEST, Region
from kblp._rules.shapes import Curvature, Peak
from kblp._rules.statement import Claim
from kblp._util.intervals import Interval, between
from kblp._util.numerics import Array

_NEW_KNOTS = 4  # along a feature in one round. More would make the tables large for little gain
_SAMPLES = 16  # of a piece, from which its multipliers start
_ROUND_COST = 3e6  # in the units of `Enclosure.cost`, apart from the tables' entries
_HOPELESS = 0.01  # of the budget, for a bound that cannot get close
_PATIENCE = 8  # rounds on one box, after which any cut is better than more of them
_MAX_ROUNDS = 40  # on a box that cannot be cut. Each brings the bound about four times as close


class _Bounded(NamedTuple):
    """What one round learnt of a box.

    Attributes
    ----------
    highest, attained
        A bound on the smooth part's violation, and how low knots and multipliers could bring that.
    places, mixed
        Points near the highest control values, and those whose mixture attains the latter.
    """

    net: ControlNet
    picks: Picks
    highest: float
    attained: float
    places: Array
    mixed: Array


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
        budget = budget.part(_HOPELESS if self._is_hopeless(found) else 1.0)
        brief = budget.part(BRIEF)
        order = count()
        queue: list[tuple[float, int, Node]] = []
        settled = [-math.inf]

        def work_on(node: Node) -> None:
            upper, successors = self._round(node, found, brief if found.refuted else budget)
            if not successors:
                settled.append(upper)
            for each in filter(None, map(Node.contracted, successors)):
                heapq.heappush(queue, (-upper, -next(order), replace(each, upper=upper)))

        for root in self._roots:  # whatever the budget, so that there is a bound
            work_on(root)
        while queue and queue[0][-1].upper > found.level:
            if not (brief if found.refuted else budget).affords(0):
                break
            work_on(heapq.heappop(queue)[-1])
        return max([*settled, *(node.upper for *_, node in queue)])

    def _is_hopeless(self, found: Incumbents) -> bool:
        """Tell whether even the worst point so far could not be settled, as beside a kernel."""
        worst = found.points[:1]
        return any(
            self._finished(node, height, Interval(worst, worst))[0] > found.level
            for node in self._roots
            for height in node.claim.violation(self.smooth, worst).tolist()
        )

    @cached_property
    def _roots(self) -> list[Node]:
        roots = []
        for side in self.claim.sides:
            per_piece = operators_by_piece(side, self.region, beyond=False)
            if per_piece is None:
                return []
            for piece, operators in zip(self.region.pieces, per_piece, strict=True):
                unit = np.random.default_rng(0).random((_SAMPLES, len(piece.free)))
                points = piece.from_unit_cube(unit).clip(*piece.box.T)
                roots += [Node(side, piece, operator, points) for operator in operators]
        return roots

    def _round(self, node: Node, found: Incumbents, budget: Budget) -> tuple[float, list[Node]]:
        """Bound a box. Return the bound, and if that does not settle it, what takes its place."""
        g = node.points @ node.planes[:, :-1].T + node.planes[:, -1]
        multipliers, weights, attained = relaxed(self._heights(node, node.points), g)
        floor = node.operator.floor - multipliers @ node.planes
        net = cast(ControlNet, self.smooth.control_net(replace(node.operator, floor=floor)))
        budget.spend(_ROUND_COST + net.cost)
        highest = -net.lower_bound
        upper = min(node.upper, float(self._finished(node, highest, node.boxes)[0]))
        if upper <= found.level:
            return upper, []

        depth = min(upper - found.level, highest - attained)
        picks = net.below(max(net.least + depth, np.nextafter(net.least, np.inf)))
        box = node.numeric_box
        places = np.fmin(np.fmax(net.points(picks)[:_NEW_KNOTS], box[:, 0]), box[:, 1])
        found.visit(node.piece.project(np.vstack([places, weights @ node.points]))[0], node.absent)
        if not len(node.planes):
            attained = max(attained, self._heights(node, places).max())
        bounded = _Bounded(net, picks, highest, attained, places, node.points[weights > 0])
        excess = upper - found.level
        return upper, self._successors(node, bounded, excess) if excess > 0 else []

    def _successors(self, node: Node, bounded: _Bounded, excess: float) -> list[Node]:
        """Refine a box whose bound is too high by `excess`, or cut it if that cannot be enough."""
        net, picks, highest, attained, places, mixed = bounded
        node = replace(node, points=np.vstack([mixed, node.points[-_SAMPLES:], places]))
        may_settle = highest - attained >= excess
        cut = cut_for_disagreement(net, picks, node, (highest - attained) / 2)
        if may_settle and cut:  # more knots would only make the tables harder to eliminate
            return self._parts(node, cut)
        node = node.with_knots(places)
        if may_settle and node.rounds <= _PATIENCE:
            return [node]
        cut = self._cut_for_flexible(node, highest, places[0], excess)
        cut = cut or cut_for_condition(node, mixed)
        if cut:
            return self._parts(node, cut)
        return [node] if may_settle and node.rounds <= _MAX_ROUNDS else []

    def _parts(self, node: Node, cut: Cut) -> list[Node]:
        whole = cut.feature in self.region.statement.whole
        return node.parts(cut, self.prediction.steps(cut.feature), whole)

    def _heights(self, node: Node, points: Array) -> Array:
        """Return the violation that the smooth part alone would have at some points."""
        points = np.where(np.isnan(node.operator.box[:, 0]), np.nan, points)
        return node.claim.violation(self.smooth, points)

    def _finished(self, node: Node, highest: float, boxes: Interval) -> Array:
        """Bound the violation on some boxes, given a bound on that of the smooth part."""
        target = bound_of(node.claim)
        if target is None:
            return np.full(len(boxes.low), highest)
        with np.errstate(all="ignore"):
            values = between(-np.inf, highest) * -node.claim.sign + target
            for each in self.flexible.components:
                values += each.range_on(boxes)
            return ((self.prediction.cuts_on(boxes)(values) - target) * -node.claim.sign).high

    def _cut_for_flexible(
        self, node: Node, highest: float, point: Array, excess: float
    ) -> Cut | None:
        """Return the cut along the feature that would lower the bound most if it were held."""
        boxes = node.boxes
        point = np.where(np.isnan(boxes.high), np.nan, point)
        held = np.vstack([np.eye(point.size, dtype=bool), np.ones(point.size, dtype=bool)])
        trials = Interval(np.where(held, point, boxes.low), np.where(held, point, boxes.high))
        bounds = (self._finished(node, highest, each).clip(max=LARGEST) for each in (boxes, trials))
        gains = np.subtract(*bounds)
        if gains[-1] <= (0.0 if node.piece.is_box else excess / 2) or not gains[:-1].max() > 0:
            return None
        feature = int(gains[:-1].argmax())
        return Cut(feature, *node.numeric_box[feature])
