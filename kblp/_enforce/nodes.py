"""The boxes that `refinement` works on, and the ways to cut one in two."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from kblp._components.control_net import ControlNet
from kblp._components.elimination import Picks
from kblp._components.operators import TensorOperator
from kblp._data.features import UNSEEN
from kblp._enforce.halving import cut_points
from kblp._enforce.multipliers import planes_under
from kblp._rules.regions.contraction import contract
from kblp._rules.regions.piece import Piece
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, or_one


@dataclass(frozen=True, eq=False)
class Node:
    """A box within a piece, with the knots that were inserted there.

    Attributes
    ----------
    points
        Some of the box, from which the multipliers of the piece's condition are found.
    upper
        The least bound on the violation so far.
    rounds
        How often it was bounded since it was last cut.
    """

    claim: Claim
    piece: Piece
    operator: TensorOperator
    points: Array
    upper: float = math.inf
    rounds: int = 0

    @cached_property
    def planes(self) -> Array:
        """The piece's condition as planes, along the features whose control values can take one."""
        if self.piece.is_box:
            return np.zeros((0, len(self.piece.box) + 1))
        planes = planes_under(self.piece, self.numeric_box)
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

    @property
    def absent(self) -> dict[int, float]:
        """The code of each feature that is missing or unseen in the whole box."""
        ends = enumerate(self.operator.box[:, 1].tolist())
        return {k: end for k, end in ends if not self.piece.box[k, 0] <= end}

    def with_knots(self, places: Array) -> "Node":
        """Insert a knot along each feature at some places (k, d)."""
        before = self.operator.splits
        splits = {k: (*before.get(k, ()), *own) for k, own in enumerate(places.T.tolist())}
        return replace(self, operator=replace(self.operator, splits=splits), rounds=self.rounds + 1)

    def parts(self, cut: "Cut", steps: Array, whole: bool) -> list["Node"]:
        """Cut the box, if it can be. A feature that may be missing is first made so, or not so.

        The cut is at one of the feature's `steps` if it can be, or between levels if it is `whole`.
        """
        k = cut.feature
        operator = self.operator
        low, high = operator.box[k]
        if k in operator.may_be_missing:
            ranges = [(low, high), (math.nan, math.nan), *[(UNSEEN, UNSEEN)] * whole]
        else:
            end, start = cut_points(np.array(cut.low), np.array(cut.high), steps, whole)
            ranges = [(low, float(end)), (float(start), high)] if end < high and low < start else []
        parts = []
        for ends in ranges:
            box = operator.box.copy()
            box[k] = ends
            part = replace(operator, box=box, may_be_missing=operator.may_be_missing - {k})
            parts.append(replace(self, operator=part, rounds=0))
        return parts

    def contracted(self) -> "Node | None":
        """Shrink the box round the condition, and move the points there. None if it is empty."""
        box = contract(cast(Condition, self.piece.constraints), self.numeric_box)
        if box is None:
            return None
        operator = replace(self.operator, box=np.where(np.isnan(self.operator.box), np.nan, box))
        return replace(self, operator=operator, points=self.points.clip(*box.T))


class Cut(NamedTuple):
    """A feature along which to cut a box, and a range that the cut should divide."""

    feature: int
    low: float
    high: float


def cut_for_disagreement(net: ControlNet, picks: Picks, node: Node, gap: float) -> Cut | None:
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
    return Cut(feature, ranges[feature].min(), ranges[feature].max())


def cut_for_condition(node: Node, mixed: Array) -> Cut | None:
    """Return a cut along a feature of the condition: best, one in which some points differ."""
    piece = node.piece
    tied = np.flatnonzero(piece.ties[:, :-1].any(axis=0))
    features = sorted({*cast(Condition, piece.constraints).features, *tied, *piece.tied})
    box = node.numeric_box
    width = np.nan_to_num(np.ptp(node.operator.box, axis=1))
    merit = (np.ptp(mixed, axis=0) + width / 4) / or_one(np.ptp(piece.box, axis=1))
    feature = max(features, key=merit.__getitem__, default=None)
    return None if feature is None else Cut(int(feature), *box[feature])
