"""Hold predictions to the hard rules on values, at rows where the fit did not impose them.

Those are the rows beyond a rule's box, and those between a strict edge and the next training row.
A value that breaks a bound is moved onto it, if that can break no other rule. Any other row that
breaks a rule is refused.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kblp._prediction.continuation import Continuation
from kblp._rules.everywhere import Shape, constant_bounds, shapes_of
from kblp._rules.link_scale import before_link
from kblp._rules.regions.contraction import intersection
from kblp._rules.relations import is_bound, on_values, shifts_of
from kblp._rules.statement import Claim, Field, Statement, values_of
from kblp._rules.text.condition import Condition
from kblp._rules.text.edges import may_be_in_gap
from kblp._rules.text.expression import Expression
from kblp._rules.units import claim_size, normalized
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.intervals import EVERYTHING, Interval, exactly
from kblp._util.numerics import Array, Axes, Indices, Mask, differences, outside
from kblp._util.saved import Positive

_STEP = 2.0**-13  # of a feature's spread: near the fourth root of the machine precision
_UNLIMITED = 1e300  # stands for no bound in an export, since solvers take no infinite number


class Guarded(NamedTuple):
    """What becomes of f at some rows.

    Attributes
    ----------
    refusals
        For each rule's name, the rows at which no value is known to obey it.
    moves
        Claims, each with the rows that were moved onto its bound by more than the tolerance.
    """

    values: Array
    refusals: dict[str, Mask]
    moves: list[tuple[Claim, Indices]]


def is_tested(statement: Statement, claim: Claim) -> bool:
    """Tell whether a hard claim is tested row by row. The continuation keeps plain bounds."""
    return on_values(claim) and (statement.where is not None or not constant_bounds(claim))


@dataclass(frozen=True, eq=False)
class Unsaved:
    """What a file remembers of a statement that was made of callables.

    Attributes
    ----------
    worst, at
        As `verify` found them before the model was saved.
    unit
        The violation that it allowed, per unit of relative tolerance.
    tested
        Whether predictions beyond its box were held to it.
    """

    name: str
    box: Array
    worst: float
    at: Array
    unit: Positive
    tested: bool


@dataclass(frozen=True, eq=False)
class Guard:
    """The rules of one model.

    Attributes
    ----------
    unsaved
        What a file remembers of the others that the model was fitted with.
    tol
        The violation that is allowed, in f's units.
    """

    rules: Sequence[Statement]
    unsaved: Sequence[Unsaved]
    continuation: Continuation
    spread: Array
    tol: float

    def __call__(self, f: Callable[[Array], Array], points: Array) -> Guarded:
        """Mend f's values where that is safe, and tell which rows are refused."""
        values = f(points)
        moves = []
        refusals = {
            s.name: np.asarray(outside(points, s.box).any(axis=1)) for s in self.unsaved if s.tested
        }
        unimposed = {rule: ~rule.imposed_at(points) for rule, _ in self._tested}
        for rule, claim in self._tested:
            refused = np.zeros(len(points), dtype=bool)
            asked = np.flatnonzero(unimposed[rule] & claim.speaks(points))
            try:
                asked = asked[rule.written_true(points[asked])]
                if len(asked) and is_bound(claim):
                    before = values[asked]
                    values[asked], refused[asked] = self._mended(rule, claim, points[asked], before)
                    moves.append((claim, asked[np.abs(values[asked] - before) > self.tol]))
                elif len(asked):
                    refused[asked] = self._breaks_relation(claim, f, points[asked])
            except InputError:  # a formula or a callable has no value out there
                refused[asked] = True
            refusals[rule.name] = refused | refusals.get(rule.name, False)
        return Guarded(values, refusals, moves)

    def formula(self, value: Value, x: Sequence[Value]) -> Value:
        """Write the moves down for an export. It can refuse no row, and calls no user's code."""
        # By the way in which each moves a value: the floor, and then the ceiling.
        limits: dict[float, Any] = {1.0: -_UNLIMITED, -1.0: _UNLIMITED}
        for rule, claim in self._bounds:
            if rule.text is None:
                continue
            asked = self._asked_formula(rule, x)
            factor = _written(claim.terms[0].coefficient, x)
            bound = _written(claim.target, x) / factor
            for side, way in product(claim.sides, limits):
                tighter = asked & (factor * side.sign * way > 0) & ((bound - limits[way]) * way > 0)
                limits[way] = tighter.choose(bound, limits[way])
        low, high = (each if isinstance(each, Value) else each * np.inf for each in limits.values())
        return value.clip(low, high)

    def _asked_formula(self, rule: Statement, x: Sequence[Any]) -> Any:
        """Write down whether a rule speaks of a point, but was not imposed there."""
        ends = zip(x, rule.box, strict=True)
        asked = reduce(operator.or_, ((own < low) | (own > high) for own, (low, high) in ends))
        if isinstance(rule.where, Condition):
            asked = (rule.written or rule.where).formula(x) & (asked | ~rule.where.formula(x))
        return asked

    def slopes(self, claim: Claim, points: Array, axes: Axes) -> Array:
        """Differentiate the bound of a claim, which is f where values were moved onto it."""
        return differences(partial(_bound, claim), points, axes, _STEP * self.spread)

    def reach(self, boxes: Interval) -> tuple[Array, Array]:
        """Tell how high it may raise a value in each box (ℓ, d), and how low it may take one."""
        highest = np.full(len(boxes.low), -np.inf)
        lowest = -highest
        for rule, claim in self._bounds:
            asked = self._may_be_asked(rule, boxes)
            coefficient = _enclosed(claim.terms[0].coefficient, boxes)
            with np.errstate(all="ignore"):
                bound = _enclosed(claim.target, boxes) / coefficient
                signs = [coefficient * side.sign for side in claim.sides]
            for sign in signs:
                highest = np.where(asked & (sign.high > 0), np.fmax(highest, bound.high), highest)
                lowest = np.where(asked & (sign.low < 0), np.fmin(lowest, bound.low), lowest)
        return highest, lowest

    def edges(self, feature: int) -> Array:
        """Return places along a feature at which it may start or stop to move values."""
        ends = [end for rule, _ in self._bounds for end in rule.box[feature]]
        for rule, _ in self._bounds:
            where = rule.written or rule.where
            limits = [c.limit for c in where.comparisons()] if isinstance(where, Condition) else []
            ends += [limit[1] for limit in limits if limit and limit[0] == feature]
        return np.union1d(ends, np.nextafter(ends, np.inf))

    def matters(self, box: Array) -> bool:
        """Tell whether it may move or refuse any row in a box (d, 2)."""
        boxes = Interval(*box.T[:, None])
        left = (outside(box.T, s.box)[:, self._numbers].any() for s in self.unsaved if s.tested)
        return any(left) or any(self._may_be_asked(rule, boxes)[0] for rule, _ in self._tested)

    @property
    def idle_box(self) -> Array:
        """A box (d, 2) within the continuation's in which no row is tested. Gaps leave it empty."""
        tested = [rule for rule, _ in self._tested]
        box = self.continuation.box
        for own in [rule.box for rule in tested] + [s.box for s in self.unsaved if s.tested]:
            box, _ = intersection(box, own)
        return np.full_like(box, np.nan) if any(rule.edges for rule in tested) else box

    @property
    def names(self) -> list[str]:
        """The names of the rules that are tested."""
        names = [rule.name for rule, _ in self._tested] + [s.name for s in self.unsaved if s.tested]
        return list(dict.fromkeys(names))

    @cached_property
    def _tested(self) -> list[tuple[Statement, Claim]]:
        return [
            (rule, claim)
            for rule in self.rules
            for claim in rule.claims
            if rule.guaranteed and is_tested(rule, claim)
        ]

    @property
    def _bounds(self) -> list[tuple[Statement, Claim]]:
        return [(rule, claim) for rule, claim in self._tested if is_bound(claim)]

    @property
    def _numbers(self) -> Mask:
        """Which features are numbers. A fit covers all of a category, and its unseen levels."""
        return np.asarray(np.isfinite(self.continuation.box[:, 0]))

    def _may_be_asked(self, rule: Statement, boxes: Interval) -> Mask:
        """Tell which boxes may hold a row of which a rule speaks, but where it is not imposed."""
        within = (boxes.low >= rule.box[:, 0]) & (boxes.high <= rule.box[:, 1])
        unimposed = ~within[:, self._numbers].all(axis=1) | may_be_in_gap(rule, boxes)
        where = rule.written or rule.where
        speaks = where.possible(boxes) if isinstance(where, Condition) else True
        return np.asarray(unimposed & speaks)

    def _mended(
        self, rule: Statement, claim: Claim, points: Array, values: Array
    ) -> tuple[Array, Mask]:
        """Move values onto a bound that they break, and tell which of them must be refused."""
        bound = _bound(claim, points)
        broken = self._excess(claim, _constant(values), points) > 0
        moved = np.where(broken & np.isfinite(bound), bound, values)
        refused = self._excess(claim, _constant(moved), points) > 1
        rows = np.flatnonzero(np.abs(moved - values) > self.tol)
        if len(rows):
            refused[rows] |= self._disturbs(rule, claim, points[rows], moved[rows], values[rows])
        return moved, refused

    def _disturbs(
        self, rule: Statement, mended: Claim, points: Array, moved: Array, before: Array
    ) -> Mask:
        """Tell at which points a move onto a bound could break another rule."""
        low, high = self.continuation.bounds
        disturbs = (moved < low - self.tol) | (moved > high + self.tol) | bool(self.unsaved)
        for other in self.rules:
            for claim in other.claims:
                shapes = shapes_of(claim)
                if other.where is None and shapes:
                    for side in (-1.0, 1.0):
                        kept = all(_keeps(rule, mended, side, shape) for shape in shapes)
                        disturbs |= (side * (moved - before) > 0) & (not kept)
                elif any(term.moves or term.over for term in claim.terms):
                    disturbs[:] = True  # it may read these points from anywhere
                elif claim is not mended:
                    rows = self._spoken_for(other, claim, points)
                    if len(rows) and is_bound(claim):
                        rows = rows[self._excess(claim, _constant(moved[rows]), points[rows]) > 1]
                    disturbs[rows] = True
        return disturbs

    def _spoken_for(self, rule: Statement, claim: Claim, points: Array) -> Indices:
        """Return the points at which a claim is promised, or may have been proved."""
        anywhere = rule.guaranteed and is_bound(claim)
        box = np.where(self._numbers[:, None], rule.box, self.continuation.box)
        rows = np.flatnonzero(claim.speaks(points) & (anywhere | ~outside(points, box).any(axis=1)))
        return rows[rule.written_true(points[rows])]

    def _breaks_relation(self, claim: Claim, f: Callable[[Array], Array], points: Array) -> Mask:
        # An equality with a shift fixes f ever further out, where a flat f would seem to meet it.
        repeating = {k for k, _, _ in self.continuation.cycles}
        chained = sorted(shifts_of(claim, points.shape[1]).keys() - repeating)
        too_far = outside(points, self.continuation.box)[:, chained].any(axis=1)
        return too_far | ~(self._excess(claim, f, points) <= 1)

    def _excess(self, claim: Claim, f: Callable[[Array], Array], points: Array) -> Array:
        """Return the violation of a claim on values, as a multiple of what is allowed."""
        claim = normalized(claim, self.spread)
        violation = claim.violation(lambda at, *_: f(at), points)
        return violation / (self.tol * claim_size(claim, points, self.spread))


def _bound(claim: Claim, points: Array) -> Array:
    """Return the value of f at which a claim on it alone is just met."""
    with np.errstate(all="ignore"):
        return claim.targets(points) / values_of(claim.terms[0].coefficient, points)


def _written(formula: Field | float, x: Sequence[Value]) -> Any:
    """Write down a rule's formula or constant."""
    return formula.formula(x) if isinstance(formula, Expression) else x[0].writer.value(formula)


def _enclosed(formula: Field | float, boxes: Interval) -> Interval:
    if isinstance(formula, Expression):
        return formula.enclose(boxes)
    return EVERYTHING if callable(formula) else exactly(formula)


def _constant(values: Array) -> Callable[[Array], Array]:
    """Return an f that has these values, for a claim that reads f at the points themselves."""
    return lambda points: values


def _keeps(rule: Statement, claim: Claim, side: float, shape: Shape) -> bool:
    """Tell whether raising f (side 1) or lowering it (−1) to a rule's bound keeps a shape.

    The larger of two rising functions rises, if the region in which it is taken has no far end.
    The larger of a convex function and a line is convex, if it is taken all along the feature.
    """
    k = shape.feature
    size = len(rule.box)
    where = rule.written or rule.where or Condition(())
    coefficient = claim.terms[0].coefficient
    if not isinstance(where, Condition) or _slope(coefficient, k, size) != 0:
        return False
    # A link keeps a bound's direction, but bends it.
    target, factor = before_link(claim.target) if shape.order == 1 else (claim.target, 1.0)
    slope = _slope(target, k, size) / factor
    if slope != 0 and callable(coefficient):
        return False
    slope *= 1.0 if callable(coefficient) else coefficient
    if shape.order == 2:
        return side == shape.sign and k not in where.features and not np.isnan(slope)
    edges = [(c.equal, _slope(c.g, k, size)) for c in where.comparisons()]
    endless = all(g == 0 or (not equal and g * side * shape.sign < 0) for equal, g in edges)
    return endless and slope * shape.sign >= 0


def _slope(formula: Field | float, feature: int, features: int) -> float:
    """Return a formula's slope along a feature, or NaN unless that is known to be constant."""
    if not callable(formula):
        return 0.0
    if not isinstance(formula, Expression):
        return np.nan
    if feature not in formula.features:
        return 0.0
    line = formula.affine(features)
    return np.nan if line is None else float(line[feature])
