"""Upper bounds on a claim's violation, on boxes within one piece of a region."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from kblp._components.component import Over
from kblp._components.series import Expansion, exponents
from kblp._enforce import taylor
from kblp._enforce.taylor import Taylor, expand
from kblp._rules.regions.piece import Piece
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.expression import Expression
from kblp._rules.units import Scaled
from kblp._util.intervals import EVERYTHING, Interval, between, exactly
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.threads import each_chunk

_Formula: TypeAlias = Expression | float
_Group: TypeAlias = tuple[_Formula, tuple[_Formula, ...] | None, Over]
_Mixture: TypeAlias = list[tuple[float, tuple[int, ...]]]
"""Derivatives of f, each with its constant coefficient."""

_STEP_COST = 100  # of one operation on Taylor models, per axis, in the units of `Expansion.cost`
_BOX_COST = 1000


class Bounds(NamedTuple):
    """What is known of each of ℓ boxes."""

    upper: Array  # (ℓ,), −∞ where the box misses the piece
    suspects: Array  # (ℓ, d), where the violation looks largest; perhaps outside the piece
    blame: Array  # (ℓ, k), each axis's part in the bound's looseness


@dataclass(frozen=True, eq=False)
class Bounder:
    """Bounds one claim on boxes over `axes`, given by two corners of shape (ℓ, k)."""

    expansions: Mapping[Over, Expansion]  # of f, and of each integral of it that the claim reads
    claim: Claim
    piece: Piece

    @cached_property
    def axes(self) -> Indices:
        """The piece's free features. A single point is a box of no width along one feature."""
        return self.piece.free if len(self.piece.free) else np.zeros(1, dtype=np.intp)

    @cached_property
    def cost(self) -> int:
        """The work for one box."""
        size, terms = len(self.axes), self.claim.terms
        fields = [
            self.claim.target,
            *(comparison.gap for comparison in self._condition.comparisons()),
        ]
        fields += [field for term in terms for field in (term.coefficient, *(term.at or ()))]
        steps = sum(len(field.steps) for field in fields if isinstance(field, Expression))
        steps += sum(3 * size**2 for term in terms if term.at or len(self.piece.tied))
        series = sum(self.expansions[term.over].cost(size) for term in terms)
        return _BOX_COST + series + (steps + 4) * size * _STEP_COST

    def __call__(self, low: Array, high: Array) -> Bounds:
        """Bound the violation on each box."""
        middle = low / 2 + high / 2
        radius = np.maximum(high - middle, middle - low) * (1 + 2 * EPS)
        with np.errstate(all="ignore"):
            features = self._features(middle, radius, Interval(low, high))
            limits = self._limits(features)
            upper, u, blame = self._maximum(features, limits)
            hull = _hull(features)
            possible = self._condition.possible(hull)
            for limit in limits:
                possible &= ~(limit.span.low > 0)
        suspects = np.tile(self.piece.box[:, 0], (len(low), 1))
        suspects[:, self.axes] = np.clip(middle + radius * np.nan_to_num(u), low, high)
        upper[np.isnan(upper)] = np.inf  # an overflow must never pass for a bound
        return Bounds(np.where(possible, upper, -np.inf), suspects, blame)

    def _maximum(self, features: list[Taylor], limits: list[Taylor]) -> tuple[Array, Array, Array]:
        """Return a bound on the violation, a u near it, and the axes' blame."""
        claim = self.claim
        if not isinstance(claim, Scaled):
            return self._maximum_as_written(features, limits)
        if len(claim.terms) == 1 and claim.target == 0:
            return self._maximum_by_sign(features, limits)
        upper, u, blame = self._maximum_as_written(features, limits)
        divisors = claim.divisors_on(_hull(features))
        scaled = (exactly(upper) / np.where(upper > 0, divisors.low, divisors.high)).high
        return np.where(upper > 0, scaled, np.minimum(scaled, 0.0)), u, blame

    def _maximum_by_sign(
        self, features: list[Taylor], limits: list[Taylor]
    ) -> tuple[Array, Array, Array]:
        """Bound a scaled claim that compares one term with 0: only its coefficient's sign counts.

        That serves also where the coefficient passes through 0, and no division could.
        """
        (term,) = self.claim.terms
        at = cast(tuple[_Formula, ...] | None, term.at)
        read = self._read(self.expansions[term.over], [(1.0, term.axes)], at, features)
        coefficient = cast(Expression, term.coefficient).enclose(_hull(features))
        positive, negative = coefficient.high > 0, coefficient.low < 0
        wanted = {
            ">=": (positive, negative),
            "<=": (negative, positive),
            "==": (positive | negative, positive | negative),
        }
        found = []
        for shortfall, possible in zip((-read, read), wanted[self.claim.sense], strict=True):
            upper, u, blame = _constrained_maximum(shortfall, limits)
            found.append((np.where(possible, upper, -np.inf), u, blame))
        return _worst_of(found)

    def _maximum_as_written(
        self, features: list[Taylor], limits: list[Taylor]
    ) -> tuple[Array, Array, Array]:
        shortfall = expand(cast(_Formula, self.claim.target), features)
        for (coefficient, at, over), mixture in self._groups.items():
            term = self._read(self.expansions[over], mixture, at, features)
            if isinstance(coefficient, Expression):
                term = (expand(coefficient, features) * term).tightened()
            shortfall = shortfall - term
        sides = {">=": [shortfall], "<=": [-shortfall], "==": [shortfall, -shortfall]}
        return _worst_of([_constrained_maximum(side, limits) for side in sides[self.claim.sense]])

    @property
    def _condition(self) -> Condition:
        return cast(Condition, self.piece.constraints)

    @cached_property
    def _groups(self) -> dict[_Group, _Mixture]:
        """Gather terms that differ only by a constant, so that their whole series cancel."""
        groups = defaultdict(list)
        for term in self.claim.terms:
            factor = (
                (term.coefficient, 1.0) if callable(term.coefficient) else (1.0, term.coefficient)
            )
            groups[factor[0], term.at, term.over].append((factor[1], term.axes))
        return cast(dict[_Group, _Mixture], groups)

    def _features(self, middle: Array, radius: Array, box: Interval) -> list[Taylor]:
        free = taylor.coordinates(middle, radius)
        features = [free[0].flat(value) for value in self.piece.box[:, 0]]
        for k, axis in enumerate(self.axes):
            features[axis] = replace(free[k], span=Interval(box.low[:, k], box.high[:, k]))
        for axis, row in zip(self.piece.tied, self.piece.ties, strict=True):
            terms = (features[k].times(row[k]) for k in np.flatnonzero(row[:-1]))
            features[axis] = sum(terms, start=free[0].flat(row[-1]))
        return features

    def _limits(self, features: list[Taylor]) -> list[Taylor]:
        """Return models of functions that are ≤ 0 throughout the piece."""
        limits = []
        for part in self._condition.parts:
            if isinstance(part, Comparison):
                gap = expand(part.gap, features)
                limits += [gap, -gap] if part.equal else [gap]
        for axis in self.piece.tied:
            low, high = (features[axis].flat(end) for end in self.piece.box[axis])
            limits += [low - features[axis], features[axis] - high]
        return limits

    def _read(
        self,
        expansion: Expansion,
        mixture: _Mixture,
        at: tuple[_Formula, ...] | None,
        features: list[Taylor],
    ) -> Taylor:
        """Return the model of a mixture of f's derivatives, read at the point `at`(x)."""
        if at is None and not len(self.piece.tied):
            middle = np.column_stack([feature.value for feature in features])
            radius = np.column_stack([feature.slope.sum(axis=1) for feature in features])
            return _mixture(expansion, mixture, middle, radius, self.axes)
        # Expand f on a box round the points that are read, and substitute their own models.
        places = features if at is None else [expand(field, features) for field in at]
        middle = np.column_stack([place.value for place in places])
        radius = (_hull(places) - middle).magnitude
        axes = np.flatnonzero(radius.any(axis=0)) if radius.any() else self.axes
        outer, like = _mixture(expansion, mixture, middle, radius, axes), features[0]
        units = []
        for k in axes:
            offset = replace(places[k], value=0 * like.value, span=places[k].span - middle[:, k])
            units.append(offset * like.flat(exactly(1.0) / np.where(radius[:, k], radius[:, k], 1)))
        blame = sum(taylor.shared(outer.error[:, j], unit.swing) for j, unit in enumerate(units))
        total = replace(like.flat(outer.value), error=np.asarray(blame), span=EVERYTHING)
        for j, unit in enumerate(units):
            row = (other.times(outer.curve[:, j, k]) for k, other in enumerate(units))
            total = total + unit * sum(row, start=like.flat(outer.slope[:, j]))
        return total.tightened(outer.span)


def _worst_of(found: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    """Choose, for each box, the result of `_constrained_maximum` that has the highest bound."""
    uppers = np.array([upper for upper, _, _ in found])
    worse = uppers.argmax(axis=0), np.arange(uppers.shape[1])
    upper, u, blame = (np.array(part)[worse] for part in zip(*found, strict=True))
    return upper, u, blame


def _mixture(
    expansion: Expansion, mixture: _Mixture, middle: Array, radius: Array, axes: Indices
) -> Taylor:
    """Return the model of a mixture of f's derivatives, on boxes (ℓ, d)."""
    count, powers = len(middle), exponents(len(axes), expansion.order(len(axes)))
    coefficients, remainder = np.zeros((count, len(powers))), np.zeros(count)
    span = between(np.zeros(count), np.zeros(count))

    def fill(rows: slice) -> None:
        with np.errstate(all="ignore"):
            for weight, along in mixture:
                series = expansion.series(along, middle[rows], radius[rows], axes)
                coefficients[rows] += weight * series.coefficients
                remainder[rows] += abs(weight) * series.remainder
                total = Interval(span.low[rows], span.high[rows]) + series.span * weight
                span.low[rows], span.high[rows] = total.low, total.high

    each_chunk(fill, count, expansion.cost(len(axes)) // 8)
    blame = (radius * expansion.rates)[:, axes] ** 2
    model = _truncate(coefficients, powers, taylor.shared(remainder, blame), span)
    return model.tightened(blame=blame)


def _truncate(coefficients: Array, powers: Indices, error: Array, span: Interval) -> Taylor:
    """Keep a series' terms up to second order, and count the rest as error."""
    size, degrees = powers.shape[1], powers.sum(axis=1)
    column = {
        tuple(np.repeat(range(size), powers[c]).tolist()): int(c)
        for c in np.flatnonzero(degrees <= 2)
    }
    curve = np.empty((len(coefficients), size, size))
    for j, k in combinations_with_replacement(range(size), 2):
        curve[:, j, k] = curve[:, k, j] = coefficients[:, column[j, k]] / (1 + (j != k))
    higher = degrees > 2
    rest = np.abs(coefficients[:, higher]) @ (powers[higher] / degrees[higher, None])
    slope = coefficients[:, [column[k,] for k in range(size)]]
    error = (error + rest) * (1 + (len(powers) + 8) * EPS)
    return Taylor(coefficients[:, column[()]], slope, curve, error, span)


def _constrained_maximum(model: Taylor, limits: list[Taylor]) -> tuple[Array, Array, Array]:
    """Return a bound on the model where the limits are ≤ 0, a u near it, and the axes' blame.

    There, F ≤ F − λ·limit for any λ ≥ 0. The λ that cancels F's slope across an edge bounds a box
    that the edge cuts as closely as any other.
    """
    upper, u = model.maximum()
    for limit in limits:
        price = (model.slope * limit.slope).sum(axis=1) / (limit.slope**2).sum(axis=1)
        if (cut := (price > 0) & np.isfinite(price) & (limit.span.high > 0)).any():
            relaxed = model - limit.times(np.where(cut, price, 0.0))
            bound, point = relaxed.maximum()
            better = cut & (bound < upper)
            model, upper = taylor.choose(better, relaxed, model), np.where(better, bound, upper)
            u = np.where(better[:, None], point, u)
    mixed = model.bend - np.abs(np.einsum("bkk->bk", model.curve))
    blame = model.error + mixed / 4
    for limit in limits:  # a cut box's bound may come from outside the piece
        cut = limit.span.high > 0
        blame = blame + cut[:, None] * taylor.shared(model.swing.sum(axis=1), limit.swing)
    return upper, u, np.nan_to_num(blame, nan=np.inf)


def _hull(models: list[Taylor]) -> Interval:
    low, high = zip(*((model.span.low, model.span.high) for model in models), strict=True)
    return Interval(np.column_stack(low), np.column_stack(high))
