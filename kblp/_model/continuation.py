"""How f goes on beyond the box in which it was fitted, so that its bounds and shapes still hold.

Past an edge, f is its value on the edge, plus the distance times a constant slope. A constant slope
disturbs no shape along another feature. A slope of the right sign keeps f monotone, and one that is
as steep as any on that edge keeps it convex. Last, f is cut off at its bounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kblp._components.basis import Function
from kblp._components.net import Look, Reading
from kblp._data.features import Feature
from kblp._enforce.search import find_peaks
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._rules.everywhere import Shape, constant_bounds, places_read, shapes_of, unconditional
from kblp._rules.regions.region import Region
from kblp._rules.relations import on_values, period_of
from kblp._rules.statement import Claim, Sense, Statement, Term
from kblp._util.numerics import Array, Mask

_EDGE_POINTS = 64  # at which a slope is read, where any of those found will do
_SEARCH_POINTS = 2048  # at which the search for the steepest slope starts
_SAFETY = 0.01  # of the slopes' range on an edge: what that search may have missed


@dataclass(frozen=True, eq=False)
class Continuation:
    """What f is outside a box.

    Attributes
    ----------
    box
        Shape (d, 2). It is infinite along a category.
    slopes
        Below the box and above it, for each feature; shape (d, 2). NaN where no constant slope
        keeps the shapes. None if no shape is stated, so that f goes on by its own formula.
    bounds
        Between which f lies at every point.
    cycles
        For each feature along which f repeats, where a cycle starts and its length.
    """

    box: Array
    slopes: Array | None = None
    bounds: Limits = NO_LIMITS
    cycles: tuple[tuple[int, float, float], ...] = ()

    def __call__(self, f: Function, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate the continued f, or a derivative of it; shape (m,)."""
        outside = self.excludes(points).any(axis=1)
        if not outside.any():
            return f(points, axes)
        points = self._wrapped(points)
        values = self._uncut(f, points, ())
        cut = np.where(outside, values.clip(*self.cut), values)
        return np.where(cut == values, self._uncut(f, points, axes), 0 * cut) if axes else cut

    @property
    def cut(self) -> Limits:
        """Where f is cut off outside the box. If it is flat there, it keeps its bounds anyway."""
        return NO_LIMITS if self.slopes is not None and not self.slopes.any() else self.bounds

    def excludes(self, points: Array) -> Mask:
        """Tell which features of each point lie beyond the box; shape (m, d)."""
        return np.asarray((points < self.box[:, 0]) | (points > self.box[:, 1]))

    def _wrapped(self, points: Array) -> Array:
        points, beyond = points.copy(), self.excludes(points)
        for k, start, period in self.cycles:
            points[beyond[:, k], k] = start + np.mod(points[beyond[:, k], k] - start, period)
        return points

    def _uncut(self, f: Function, points: Array, axes: tuple[int, ...]) -> Array:
        if self.slopes is None:
            return f(points, axes)
        edge, beyond = points.clip(*self.box.T), self.excludes(points)
        slopes = np.where(points < edge, self.slopes[:, 0], self.slopes[:, 1])
        if not axes:
            with np.errstate(over="ignore", invalid="ignore"):  # as far out as 1e308
                rises = np.where(beyond, slopes * (points - edge), 0.0)
                return np.asarray(f(edge) + rises.sum(axis=1))
        straight = slopes[:, axes[0]] if len(axes) == 1 else 0.0
        return np.where(beyond[:, list(axes)].any(axis=1), straight, f(edge, axes))


def continuation_of(
    functions: Sequence[Function],
    statements: Sequence[Statement],
    boxes: Sequence[Array],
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
    ranges = [NO_LIMITS, *filter(None, map(constant_bounds, claims))]
    low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
    cycles = {
        found[0]: (found[0], float(places_read(statement, own)[found[0], 0]), found[1])
        for statement, own in zip(statements, boxes, strict=True)
        for claim in unconditional([statement])
        if (found := period_of(claim, len(features)))
    }
    slopes = np.zeros(box.shape) if shapes else None
    for k in numbers if shapes else ():
        for side in (0, 1):
            assert slopes is not None
            edge = _Edge(functions, enclosing, k, side)
            # A trend would carry f away from its anchors, and into its bounds.
            slope = 0.0 if has_value_rules else edge.gentlest()
            slopes[k, side] = edge.kept(slope, [s for s in shapes if s.feature == k], tol)
    return Continuation(box, slopes, (min(low, high), high), tuple(cycles.values()))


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
        low, high = -math.inf, math.inf
        if bends := {shape.sign for shape in shapes if shape.order == 2}:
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
        others = [k for k in range(len(self.box)) if k != self.feature]
        looks = [(Look(),)] * len(self.box)
        looks[self.feature] = (Look(factor=sign, order=1),)
        net = f.net(Reading(tuple(looks), self.box, may_be_missing=frozenset(others)))
        if net is not None:
            return net.least
        sense: Sense = ">=" if sign > 0 else "<="
        claim = Claim((Term(axes=(self.feature,)),), sense, 0.0)
        region = Region(Statement("an edge", (claim,)), self.box, [""] * len(self.box))
        return -float(find_peaks(f, claim, region, self.box.T[:0], _SEARCH_POINTS)[1][0])
