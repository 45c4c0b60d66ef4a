"""Upper bounds on a claim's violation, on boxes within one piece of a region."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from kblp._components.component import Over
from kblp._components.function import Function
from kblp._components.series import Expansion, exponents
from kblp._enforce import taylor
from kblp._enforce.taylor import Taylor, expand
from kblp._rules.regions.piece import Piece
from kblp._rules.statement import Claim, Term
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.expression import Expression, Formula
from kblp._rules.units import Normalized
from kblp._util.intervals import EVERYTHING, Interval, exactly
from kblp._util.numerics import EPS, Array, Indices, or_one
from kblp._util.threads import each_chunk

_Mixture: TypeAlias = list[tuple[float, tuple[int, ...]]]
"""Derivatives of f, each with its constant coefficient."""

_OPERATION_COST = (
    100  # of one operation on Taylor models, per axis, in the units of `Expansion.cost`
)
_BOX_COST = 1000  # of the bookkeeping for one box, in the same units


class Bounds(NamedTuple):
    """What is known of each of ℓ boxes."""

    upper: Array  # (ℓ,), −∞ where the box misses the piece
    suspects: Array  # (ℓ, d), where the violation seems largest; perhaps outside the piece
    looseness: Array  # (ℓ, k), how much of the bound's excess comes from each axis


@dataclass(frozen=True, eq=False)
class Bounder:
    """Bounds f's violation of one claim on boxes, given by two corners (ℓ, len(free))."""

    f: Function
    claim: Claim
    piece: Piece

    @cached_property
    def free(self) -> Indices:
        """The piece's free features. A single point is a box of no width along one feature."""
        return self.piece.free if len(self.piece.free) else np.zeros(1, dtype=np.intp)

    @cached_property
    def cost(self) -> int:
        """The work for one box."""
        size = len(self.free)
        terms = self.claim.terms
        formulas = self.claim.formulas + [c.g for c in self._condition.comparisons()]
        operations = sum(len(formula.postfix) for formula in formulas)
        operations += sum(3 * size**2 for term in terms if term.at or len(self.piece.tied))
        series = sum(self._expansions[term.over].cost(size) for term in terms)
        return _BOX_COST + series + (operations + 4) * size * _OPERATION_COST

    def __call__(self, low: Array, high: Array) -> Bounds:
        """Bound the violation on each box."""
        middle = low / 2 + high / 2
        radius = np.maximum(high - middle, middle - low) * (1 + 2 * EPS)
        with np.errstate(all="ignore"):
            features = self._features(middle, radius, Interval(low, high))
            constraints = self._constraints(features)
            upper, u, looseness = self._maximum(features, constraints)
            possible = self._condition.possible(_hull(features))
            for constraint in constraints:
                possible &= ~(constraint.span.low > 0)
        suspects = np.tile(self.piece.box[:, 0], (len(low), 1))
        suspects[:, self.free] = np.clip(middle + radius * np.nan_to_num(u), low, high)
        upper[np.isnan(upper)] = np.inf  # an overflow must never pass for a bound
        return Bounds(np.where(possible, upper, -np.inf), suspects, looseness)

    def _maximum(self, features: list[Taylor], constraints: list[Taylor]) -> Bounds:
        """Bound the violation where the constraints are ≤ 0. The suspects are values of u."""
        claim = self.claim
        if isinstance(claim, Normalized) and len(claim.terms) == 1 and claim.target == 0:
            return self._maximum_by_sign(features, constraints)
        shortfall = expand(cast(Formula, claim.target), features)
        for term, mixture in self._groups.items():
            model = self._model(term, mixture, features)
            if callable(term.coefficient):
                model = (expand(term.coefficient, features) * model).tightened()
            shortfall = shortfall - model
        sides = (shortfall if side.sign > 0 else -shortfall for side in claim.sides)
        found = _worst_of([_constrained_maximum(side, constraints) for side in sides])
        if not isinstance(claim, Normalized):
            return found
        divisors = claim.divisors_on(_hull(features))
        violated = found.upper > 0
        upper = (exactly(found.upper) / np.where(violated, divisors.low, divisors.high)).high
        return found._replace(upper=np.where(violated, upper, np.minimum(upper, 0.0)))

    def _maximum_by_sign(self, features: list[Taylor], constraints: list[Taylor]) -> Bounds:
        """Bound a scaled claim that compares one term with 0: only its coefficient's sign counts.

        That serves also where the coefficient passes through 0, and no division could.
        """
        (term,) = self.claim.terms
        model = self._model(term, [(1.0, term.axes)], features)
        coefficient = cast(Expression, term.coefficient).enclose(_hull(features))
        signed = [coefficient * side.sign for side in self.claim.sides]
        found = []
        for sign, shortfall in ((1.0, -model), (-1.0, model)):
            bounds = _constrained_maximum(shortfall, constraints)
            possible = np.any([(each * sign).high > 0 for each in signed], axis=0)
            found.append(bounds._replace(upper=np.where(possible, bounds.upper, -np.inf)))
        return _worst_of(found)

    @property
    def _condition(self) -> Condition:
        return cast(Condition, self.piece.constraints)

    @cached_property
    def _expansions(self) -> dict[Over, Expansion]:
        return cast(dict[Over, Expansion], expansions_of(self.f, self.claim))

    @cached_property
    def _groups(self) -> dict[Term, _Mixture]:
        """Gather the terms that differ only in axes and by a constant, so that series cancel."""
        groups = defaultdict(list)
        for term in self.claim.terms:
            if callable(term.coefficient):
                groups[replace(term, axes=())].append((1.0, term.axes))
            else:
                groups[Term(at=term.at, over=term.over)].append((term.coefficient, term.axes))
        return groups

    def _features(self, middle: Array, radius: Array, box: Interval) -> list[Taylor]:
        """Return the model of each feature, be it free, fixed or tied."""
        count, size = middle.shape
        zeros = np.zeros((count, size))
        origin = Taylor(zeros[:, 0], zeros, np.zeros((count, size, size)), zeros, EVERYTHING)
        features = [origin.enclosing(value) for value in self.piece.box[:, 0]]
        for k, axis in enumerate(self.free):
            gradient = radius * np.eye(size)[k]
            span = Interval(box.low[:, k], box.high[:, k])
            features[axis] = replace(origin, value=middle[:, k], gradient=gradient, span=span)
        for axis, row in zip(self.piece.tied, self.piece.ties, strict=True):
            terms = (features[k].times(row[k]) for k in np.flatnonzero(row[:-1]))
            features[axis] = sum(terms, start=origin.enclosing(row[-1]))
        return features

    def _constraints(self, features: list[Taylor]) -> list[Taylor]:
        """Return models of functions that are ≤ 0 throughout the piece."""
        constraints = []
        for part in self._condition.parts:
            if isinstance(part, Comparison):
                g = expand(part.g, features)
                constraints += [g, -g] if part.equal else [g]
        for axis in self.piece.tied:
            low, high = (features[axis].enclosing(end) for end in self.piece.box[axis])
            constraints += [low - features[axis], features[axis] - high]
        return constraints

    def _model(self, term: Term, mixture: _Mixture, features: list[Taylor]) -> Taylor:
        """Return the model of a mixture of f's derivatives, placed and integrated as a term is."""
        expansion = self._expansions[term.over]
        places = features.copy()
        for k, place in term.at:
            places[k] = expand(place, features)
        middle = np.column_stack([place.value for place in places])
        if not term.at and not len(self.piece.tied):
            radius = np.column_stack([feature.gradient.sum(axis=1) for feature in features])
            return _mixture(expansion, mixture, middle, radius, self.free)
        # Expand f on a box round the places, and substitute their own models.
        radius = (_hull(places) - middle).magnitude
        free = np.flatnonzero(radius.any(axis=0)) if radius.any() else self.free
        outer = _mixture(expansion, mixture, middle, radius, free)
        like = features[0]
        units = []
        for k in free:
            offset = replace(places[k], value=0 * like.value, span=places[k].span - middle[:, k])
            units.append(offset * like.enclosing(exactly(1.0) / or_one(radius[:, k])))
        error = sum(
            taylor.shared(outer.error[:, j], unit.variation) for j, unit in enumerate(units)
        )
        total = replace(like.enclosing(outer.value), error=np.asarray(error), span=EVERYTHING)
        for j, unit in enumerate(units):
            row = (other.times(outer.quadratic[:, j, k]) for k, other in enumerate(units))
            total = total + unit * sum(row, start=like.enclosing(outer.gradient[:, j]))
        return total.tightened(outer.span)


def expansions_of(f: Function, claim: Claim) -> dict[Over, Expansion | None]:
    """Return the expansion of f, or of each integral of it, that the claim needs."""
    order = max(len(term.axes) for term in claim.terms)
    return {term.over: f.expansion(order, term.over) for term in claim.terms}


def _worst_of(found: list[Bounds]) -> Bounds:
    """Choose, for each box, the highest of several bounds."""
    uppers = np.array([bounds.upper for bounds in found])
    worst = uppers.argmax(axis=0), np.arange(uppers.shape[1])
    return Bounds._make(np.array(part)[worst] for part in zip(*found, strict=True))


def _mixture(
    expansion: Expansion, mixture: _Mixture, middle: Array, radius: Array, free: Indices
) -> Taylor:
    """Return the model of a mixture of f's derivatives, on boxes (ℓ, d)."""
    powers = exponents(len(free), expansion.order(len(free)))
    coefficients = np.zeros((len(middle), len(powers)))
    remainder, low, high = np.zeros((3, len(middle)))

    def fill(rows: slice) -> None:
        span = exactly(0.0)
        with np.errstate(all="ignore"):
            for weight, along in mixture:
                series = expansion.series(along, middle[rows], radius[rows], free)
                coefficients[rows] += weight * series.coefficients
                remainder[rows] += abs(weight) * series.remainder
                span += series.span * weight
        low[rows] = span.low
        high[rows] = span.high

    each_chunk(fill, len(middle), expansion.cost(len(free)) // 8)
    looseness = (radius * expansion.rates)[:, free] ** 2
    model = _truncate(
        coefficients, powers, taylor.shared(remainder, looseness), Interval(low, high)
    )
    return model.tightened(looseness=looseness)


def _truncate(coefficients: Array, powers: Indices, error: Array, span: Interval) -> Taylor:
    """Keep a series' terms up to second order, and count the rest as error."""
    degrees = powers.sum(axis=1)
    gradient = coefficients[:, degrees == 1]
    count, size = gradient.shape
    half = np.zeros((count, size, size))  # `exponents` lists a lower triangle row by row
    half[:, *np.tril_indices(size)] = coefficients[:, degrees == 2] / 2
    higher = degrees > 2
    rest = np.abs(coefficients[:, higher]) @ (powers[higher] / degrees[higher, None])
    error = (error + rest) * (1 + (len(powers) + 8) * EPS)
    return Taylor(coefficients[:, 0], gradient, half + half.mT, error, span)


def _constrained_maximum(model: Taylor, constraints: list[Taylor]) -> Bounds:
    """Bound a model where the constraints are ≤ 0, by Lagrangian relaxation.

    There, F ≤ F − λ·g for any λ ≥ 0. The λ that cancels F's gradient across an edge bounds a box
    that the edge cuts as closely as any other.
    """
    upper, u = model.maximum()
    for g in constraints:
        multiplier = np.vecdot(model.gradient, g.gradient) / np.vecdot(g.gradient, g.gradient)
        cut = (multiplier > 0) & np.isfinite(multiplier) & (g.span.high > 0)
        if cut.any():
            relaxed = model - g.times(np.where(cut, multiplier, 0.0))
            bound, point = relaxed.maximum()
            better = cut & (bound < upper)
            model = taylor.choose(better, relaxed, model)
            upper = np.where(better, bound, upper)
            u = np.where(better[:, None], point, u)
    mixed = model.quadratic_size - np.abs(np.linalg.diagonal(model.quadratic))
    looseness = model.error + mixed / 4
    return Bounds(upper, u, edge_looseness(looseness, model.variation.sum(axis=1), constraints))


def edge_looseness(looseness: Array, variation: Array, constraints: list[Taylor]) -> Array:
    """Add looseness where an edge cuts a box, as the bound may come from outside the piece."""
    for g in constraints:
        looseness = looseness + (g.span.high > 0)[:, None] * taylor.shared(variation, g.variation)
    return np.nan_to_num(looseness, nan=np.inf)


def _hull(models: list[Taylor]) -> Interval:
    low, high = zip(*((model.span.low, model.span.high) for model in models), strict=True)
    return Interval(np.column_stack(low), np.column_stack(high))
