"""Upper bounds on a claim's violation, on boxes within one piece of a region."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from kblp._components.component import Over
from kblp._components.enclosure import Enclosure, Mixture, Places
from kblp._enforce.finished import enclosure_of
from kblp._enforce.formulas import expand
from kblp._prediction.prediction import Prediction
from kblp._rules.regions.piece import Piece
from kblp._rules.statement import Claim, Term
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.expression import Expression, Formula
from kblp._rules.units import Normalized
from kblp._util import taylor
from kblp._util.intervals import Interval, exactly
from kblp._util.numerics import Array, Axes, Indices
from kblp._util.taylor import Taylor, coordinates, hull

_OPERATION_COST = 100  # of one operation on Taylor models, per axis, as in `Enclosure.cost`
_BOX_COST = 1000  # of the bookkeeping for one box, in the same units


class Bounds(NamedTuple):
    """What is known of each of ℓ boxes."""

    upper: Array  # (ℓ,), −∞ where the box misses the piece
    suspects: Array  # (ℓ, d), where the violation seems largest; perhaps outside the piece
    looseness: Array  # (ℓ, k), how much of the bound's excess comes from each axis


@dataclass(frozen=True, eq=False)
class Bounder:
    """Bounds the violation of one claim on boxes, given by two corners (ℓ, len(free)).

    `absent` has the code of each feature that is missing or unseen.
    """

    prediction: Prediction
    claim: Claim
    piece: Piece
    absent: Mapping[int, float] = field(default_factory=dict)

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
        series = sum(self._enclosures[term.over].cost(size) for term in terms)
        return _BOX_COST + series + (operations + 4) * size * _OPERATION_COST

    def __call__(self, low: Array, high: Array) -> Bounds:
        """Bound the violation on each box."""
        with np.errstate(all="ignore"):
            features = self._features(Interval(low, high))
            constraints = self._constraints(features)
            upper, u, looseness = self._maximum(features, constraints)
            possible = self._condition.possible(hull(features))
            for constraint in constraints:
                possible &= ~(constraint.span.low > 0)
        suspects = np.tile(self.piece.box[:, 0], (len(low), 1))
        suspects[:, self.free] = (low + (high - low) * (1 + np.nan_to_num(u)) / 2).clip(low, high)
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
        divisors = claim.divisors_on(hull(features))
        violated = found.upper > 0
        upper = (exactly(found.upper) / np.where(violated, divisors.low, divisors.high)).high
        return found._replace(upper=np.where(violated, upper, np.minimum(upper, 0.0)))

    def _maximum_by_sign(self, features: list[Taylor], constraints: list[Taylor]) -> Bounds:
        """Bound a scaled claim that compares one term with 0: only its coefficient's sign counts.

        That serves also where the coefficient passes through 0, and no division could.
        """
        (term,) = self.claim.terms
        model = self._model(term, [(1.0, term.axes)], features)
        coefficient = cast(Expression, term.coefficient).enclose(hull(features))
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
    def _enclosures(self) -> dict[Over, Enclosure]:
        return cast(dict[Over, Enclosure], enclosures_of(self.prediction, self.claim))

    @cached_property
    def _groups(self) -> Mapping[Term, Mixture]:
        """Gather the terms that differ only in axes and by a constant, so that series cancel."""
        groups: dict[Term, list[tuple[float, Axes]]] = defaultdict(list)
        for term in self.claim.terms:
            if callable(term.coefficient):
                groups[replace(term, axes=())].append((1.0, term.axes))
            else:
                groups[Term(at=term.at, over=term.over)].append((term.coefficient, term.axes))
        return groups

    def _features(self, boxes: Interval) -> list[Taylor]:
        """Return the model of each feature, be it free, fixed or tied."""
        own = coordinates(boxes)
        origin = own[0]
        features = [origin.enclosing(value) for value in self.piece.box[:, 0]]
        for axis, model in zip(self.free, own, strict=True):
            features[axis] = model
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

    def _model(self, term: Term, mixture: Mixture, features: list[Taylor]) -> Taylor:
        """Return the model of a mixture of f's derivatives, placed and integrated as a term is."""
        places = features.copy()
        for k, code in self.absent.items():
            value = np.full(len(features[k].value), code)
            places[k] = replace(features[k].enclosing(0.0), value=value, span=exactly(value))
        for k, place in term.at:
            places[k] = expand(place, features)
        moved = term.at or len(self.piece.tied)
        enclosure = self._enclosures[term.over]
        return enclosure.model(mixture, Places(places, None if moved else self.free))


def enclosures_of(prediction: Prediction, claim: Claim) -> dict[Over, Enclosure | None]:
    """Return the enclosure of the prediction, or of each integral of it, that the claim needs."""
    order = max(len(term.axes) for term in claim.terms)
    return {term.over: enclosure_of(prediction, order, term.over) for term in claim.terms}


def _worst_of(found: list[Bounds]) -> Bounds:
    """Choose, for each box, the highest of several bounds."""
    uppers = np.array([bounds.upper for bounds in found])
    worst = uppers.argmax(axis=0), np.arange(uppers.shape[1])
    return Bounds._make(np.array(part)[worst] for part in zip(*found, strict=True))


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
