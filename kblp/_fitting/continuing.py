"""Choose the slopes with which a fitted f goes on beyond its box, so as to keep its shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from kblp._components.function import Function
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._data.features import Feature
from kblp._enforce.search import local_maxima
from kblp._prediction.continuation import Continuation
from kblp._rules.clipping import NO_LIMITS
from kblp._rules.everywhere import Shape, constant_bounds, places_read, shapes_of, unconditional
from kblp._rules.regions.region import Region
from kblp._rules.relations import on_values, periods_of
from kblp._rules.statement import Claim, Sense, Statement, Term
from kblp._util.numerics import Array

_EDGE_POINTS = 64  # at which a slope is read, where any of those found will do
_SEARCH_POINTS = 2048  # at which the search for the steepest slope starts
_SAFETY = 0.01  # of the slopes' range on an edge: what that search may have missed


def continuation_of(
    functions: Sequence[Function],
    statements: Sequence[Statement],
    enclosing: Array,
    features: Sequence[Feature],
    tol: float,
) -> Continuation | None:
    """Return the continuation that keeps some statements, or None if none speaks of it.

    `functions` are the model's outputs, which all get the same slopes and so never cross. The
    statements hold in `enclosing` (d, 2), to within `tol` in f's units.
    """
    claims = unconditional(statements)
    shapes = [shape for claim in claims for shape in shapes_of(claim)]
    has_value_rules = any(on_values(c) for s in statements if s.guaranteed for c in s.claims)
    if not (shapes or has_value_rules):
        return None
    numbers = [k for k, feature in enumerate(features) if feature.levels is None]
    box = np.tile([-math.inf, math.inf], (len(features), 1))
    box[numbers] = enclosing[numbers]
    lows, highs = zip(NO_LIMITS, *filter(None, map(constant_bounds, claims)), strict=True)
    bounds = min(max(lows), min(highs)), min(highs)
    cycles = {
        k: (k, float(places_read(statement)[k, 0]), period)
        for statement in statements
        for claim in unconditional([statement])
        for k, period in periods_of(claim, len(features)).items()
    }
    if not shapes:
        return Continuation(box, None, bounds, tuple(cycles.values()))
    slopes = np.zeros(box.shape)
    for k, side in product(numbers, (0, 1)):
        edge = _Edge(functions, enclosing, k, side)
        # A trend would carry f away from its anchors, and into its bounds.
        slope = 0.0 if has_value_rules else edge.gentlest()
        slopes[k, side] = edge.kept(slope, [s for s in shapes if s.feature == k], tol)
    return Continuation(box, slopes, bounds, tuple(cycles.values()))


@dataclass(frozen=True, eq=False)
class _Edge:
    """The face of a box at which a feature is least (side 0) or greatest (side 1)."""

    functions: Sequence[Function]
    whole: Array
    feature: int
    side: int

    @property
    def box(self) -> Array:
        box = self.whole.copy()
        box[self.feature] = self.whole[self.feature, self.side]
        return box

    def gentlest(self) -> float:
        """Return the slope nearest to zero, so that a plane goes on as it is. A spline is flat."""
        if any(f.levels_off for f in self.functions):
            return 0.0
        low, high = self.box.T
        points = np.random.default_rng(0).uniform(low, high, (_EDGE_POINTS, len(low)))
        slopes = np.concatenate([f(points, (self.feature,)) for f in self.functions])
        return float(np.clip(0.0, slopes.min(), slopes.max()))

    def kept(self, slope: float, shapes: Sequence[Shape], tol: float) -> float:
        """Return the slope nearest to this that keeps some shapes along the feature, or NaN."""
        low, high = NO_LIMITS
        bends = {shape.sign for shape in shapes if shape.order == 2}
        if bends:
            least, greatest = self._slope_range()
            outwards = 1.0 if self.side else -1.0
            low = greatest if outwards in bends else low
            high = least if -outwards in bends else high
        if low - high > tol / self.functions[0].spread[self.feature]:
            return math.nan
        slope = min(max(slope, low), high)
        for sign in (shape.sign for shape in shapes if shape.order == 1):
            slope = sign * max(sign * slope, 0.0)
        return slope + 0.0

    def _slope_range(self) -> tuple[float, float]:
        """Bound the slopes on the edge: by control values if f has them, and else by search."""
        least = min(self._least(f, 1.0) for f in self.functions)
        greatest = -min(self._least(f, -1.0) for f in self.functions)
        spare = 0.0 if self.functions[0].levels_off else _SAFETY * (greatest - least)
        return least - spare, greatest + spare

    def _least(self, f: Function, sign: float) -> float:
        """Return the least of the slope times a sign."""
        slope = AxisOperator(factor=sign, order=1)
        net = f.control_net(TensorOperator.along(self.feature, slope, self.box))
        if net is not None:
            return net.lower_bound
        sense: Sense = ">=" if sign > 0 else "<="
        claim = Claim((Term(axes=(self.feature,)),), sense, 0.0)
        region = Region(Statement("an edge", (claim,)), self.box, [""] * len(self.box))
        return -float(local_maxima(f, claim, region, self.box.T[:0], _SEARCH_POINTS)[1][0])
