"""Hold predictions to the hard rules on values, at rows where the fit did not impose them.

Those are the rows beyond a rule's box, and those between a strict edge and the next training row.
A value that breaks a bound is moved onto it, if that can break no other rule. Any other row that
breaks a rule is refused.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._model.continuation import Continuation
from kblp._rules.everywhere import Shape, constant_bounds, shapes_of
from kblp._rules.link_scale import before_link
from kblp._rules.relations import is_bound, on_values, shifts_of
from kblp._rules.statement import Claim, Field, Statement, values_of
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression
from kblp._rules.units import claim_size, evened
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Indices, Mask

Refusals = dict[str, Mask]
"""For each rule's name, the rows at which no value is known to obey it."""


def is_tested(statement: Statement, claim: Claim) -> bool:
    """Tell whether a hard claim is tested row by row. The continuation keeps plain bounds."""
    return on_values(claim) and (statement.where is not None or not constant_bounds(claim))


@dataclass(frozen=True, eq=False)
class Boxed:
    """A statement, and the box (d, 2) in which it was imposed."""

    statement: Statement
    box: Array

    def reads_true(self, points: Array) -> Mask:
        """Tell at which points the condition, as it was written, is true."""
        where = self.statement.written or self.statement.where
        if isinstance(where, Condition):
            return where.holds(points)
        return self.statement.covers(points)

    def imposed_at(self, points: Array) -> Mask:
        """Tell which points the fit answers for: those in the box, but not just past an edge."""
        inside = ~_beyond(points, self.box)
        if isinstance(where := self.statement.where, Condition) and self.statement.written:
            inside &= where.holds(points) | ~self.reads_true(points)
        return inside


@dataclass(frozen=True, eq=False)
class Guard:
    """The rules of one model.

    Attributes
    ----------
    unsaved
        The box of each hard rule on values that a file could not hold, by its name.
    complete
        Whether `rules` are all that the model was fitted with.
    tol
        The violation that is allowed, in f's units.
    """

    rules: Sequence[Boxed]
    unsaved: Mapping[str, Array]
    complete: bool
    continuation: Continuation
    spread: Array
    tol: float

    def __call__(self, f: Callable[[Array], Array], points: Array) -> tuple[Array, Refusals]:
        """Return f's values, mended where that is safe; and the rows that are refused."""
        values = f(points)
        refusals = {name: _beyond(points, box) for name, box in self.unsaved.items()}
        unimposed = {rule: ~rule.imposed_at(points) for rule, _ in self._tested}
        for rule, claim in self._tested:
            name, refused = rule.statement.name, np.zeros(len(points), dtype=bool)
            asked = np.flatnonzero(unimposed[rule] & claim.speaks(points))
            try:
                asked = asked[rule.reads_true(points[asked])]
                if len(asked) and is_bound(claim):
                    values[asked], refused[asked] = self._mended(
                        rule, claim, points[asked], values[asked]
                    )
                elif len(asked):
                    refused[asked] = self._breaks_relation(claim, f, points[asked])
            except InputError:  # a formula or a callable has no value out there
                refused[asked] = True
            refusals[name] = refused | refusals.get(name, False)
        return values, refusals

    @property
    def names(self) -> list[str]:
        """The names of the rules that are tested."""
        return list(
            dict.fromkeys([*(rule.statement.name for rule, _ in self._tested), *self.unsaved])
        )

    @cached_property
    def _tested(self) -> list[tuple[Boxed, Claim]]:
        return [
            (rule, claim)
            for rule in self.rules
            for claim in rule.statement.claims
            if rule.statement.guaranteed and is_tested(rule.statement, claim)
        ]

    def _mended(
        self, rule: Boxed, claim: Claim, points: Array, values: Array
    ) -> tuple[Array, Mask]:
        """Move values onto a bound that they break, and tell which of them must be refused."""
        coefficient, target = values_of(claim.terms[0].coefficient, points), claim.targets(points)
        with np.errstate(all="ignore"):
            bound = target / coefficient
        broken = self._excess(claim, _constant(values), points) > 0
        moved = np.where(broken & np.isfinite(bound), bound, values)
        refused = self._excess(claim, _constant(moved), points) > 1
        rows = np.flatnonzero(np.abs(moved - values) > self.tol)
        if len(rows):
            refused[rows] |= self._disturbs(rule, claim, points[rows], moved[rows], values[rows])
        return moved, refused

    def _disturbs(
        self, rule: Boxed, mended: Claim, points: Array, moved: Array, before: Array
    ) -> Mask:
        """Tell at which points a move onto a bound could break another rule."""
        low, high = self.continuation.bounds
        disturbs = (moved < low - self.tol) | (moved > high + self.tol) | (not self.complete)
        for other in self.rules:
            for claim in other.statement.claims:
                if other.statement.where is None and (shapes := shapes_of(claim)):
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

    def _spoken_for(self, rule: Boxed, claim: Claim, points: Array) -> Indices:
        """Return the points at which a claim is promised, or may have been proved."""
        anywhere = rule.statement.guaranteed and is_bound(claim)
        categories = np.isinf(self.continuation.box)  # a proof covers their unseen levels too
        box = np.where(categories, self.continuation.box, rule.box)
        rows = np.flatnonzero(claim.speaks(points) & (anywhere | ~_beyond(points, box)))
        return rows[rule.reads_true(points[rows])]

    def _breaks_relation(self, claim: Claim, f: Callable[[Array], Array], points: Array) -> Mask:
        # An equality with a shift fixes f ever further out, where a flat f would seem to meet it.
        repeating = {k for k, _, _ in self.continuation.cycles}
        chained = sorted(shifts_of(claim, points.shape[1]).keys() - repeating)
        too_far = self.continuation.excludes(points)[:, chained].any(axis=1)
        return np.asarray(too_far | ~(self._excess(claim, f, points) <= 1))

    def _excess(self, claim: Claim, f: Callable[[Array], Array], points: Array) -> Array:
        """Return the violation of a claim on values, as a multiple of what is allowed."""
        claim = evened(claim, self.spread)
        violation = claim.violation(lambda at, axes: f(at), points)
        return violation / (self.tol * claim_size(claim, points, self.spread))


def _constant(values: Array) -> Callable[[Array], Array]:
    """Return an f that has these values, for a claim that reads f at the points themselves."""
    return lambda points: values


def _beyond(points: Array, box: Array) -> Mask:
    """Tell which points have a feature beyond a box. A missing one is not."""
    return np.asarray(((points < box[:, 0]) | (points > box[:, 1])).any(axis=1))


def _keeps(rule: Boxed, claim: Claim, side: float, shape: Shape) -> bool:
    """Tell whether raising f (side 1) or lowering it (−1) to a rule's bound keeps a shape.

    The larger of two rising functions rises, if the region in which it is taken has no far end.
    The larger of a convex function and a line is convex, if it is taken all along the feature.
    """
    k, size = shape.feature, len(rule.box)
    where = rule.statement.written or rule.statement.where or Condition(())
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
    edges = [(c.equal, _slope(c.gap, k, size)) for c in where.comparisons()]
    endless = all(gap == 0 or (not equal and gap * side * shape.sign < 0) for equal, gap in edges)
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
