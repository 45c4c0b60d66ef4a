"""The one form that all knowledge takes, whether it came as callables or as text."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import reduce
from itertools import starmap
from typing import Literal, Self, TypeAlias

import numpy as np

from kblp._components.component import Over
from kblp._components.function import Function
from kblp._data.arrays import as_named_points
from kblp._data.features import BOOLEANS, Feature
from kblp._data.mesh import Grid, Mesh, Sobol, mesh_box
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression, Formula
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Axes, Mask, as_positive, has_nan, outside

Field: TypeAlias = Callable[[Array], Array]
"""A function of points (ℓ, d). It returns finite values, or raises InputError."""

Evaluate: TypeAlias = Callable[..., Array]
"""Gives f, or a derivative or an integral of it, as a `Function` does."""

Sense: TypeAlias = Literal[">=", "<=", "=="]
MIRRORED: dict[Sense, Sense] = {"<=": ">=", ">=": "<=", "==": "=="}
NO_BOUND: dict[Sense, float] = {"<=": math.inf, ">=": -math.inf, "==": math.nan}
"""The target that every f meets."""

# A mesh that spans less of a feature's domain is read as a condition on that feature.
_CONFINING_SHARE = 0.5


def values_of(formula: Field | float, points: Array) -> Array:
    """Evaluate a field or a constant; shape (ℓ,)."""
    return formula(points) if callable(formula) else np.full(len(points), formula)


@dataclass(frozen=True)
class Term:
    """coefficient(x) times f, differentiated along `axes` and evaluated at x.

    `at` pairs each feature that is replaced, as in f(x1=0), with its new value. `linked` marks a
    term that was written for link(f). `over` lists the features along which f is integrated, with
    infinite limits for the whole domain until `on` fills them in.
    """

    coefficient: Formula = 1.0
    axes: Axes = ()
    at: tuple[tuple[int, Formula], ...] = ()
    linked: bool = False
    over: Over = ()

    def on(self, domain: Array) -> "Term":
        """Return the term with the limits that it takes from the domain (d, 2)."""
        over = tuple(
            (k, float(domain[k, 0]), float(domain[k, 1])) if math.isinf(low) else (k, low, high)
            for k, low, high in self.over
        )
        if not all(0 < high - low < math.inf for _, low, high in over):
            raise InputError(
                "an integral needs a range of positive and finite width; give it limits, as in "
                "integral(f, x1, 0, 1), or give a domain"
            )
        return replace(self, over=over)

    @property
    def moves(self) -> dict[int, Formula]:
        """The features that are replaced, and by what."""
        return dict(self.at)

    @property
    def overridden(self) -> set[int]:
        """The features that are replaced or integrated, so that f does not get x's own."""
        return {*self.moves, *(k for k, _, _ in self.over)}

    def location(self, points: Array) -> Array:
        """Return where f is evaluated for each point; shape (ℓ, d)."""
        places = points.copy() if self.at else points
        for k, place in self.at:
            places[:, k] = values_of(place, points)
        return places


VALUE = (Term(),)
"""The terms of a claim about f itself."""


@dataclass(frozen=True)
class Claim:
    """Σ terms ≥ target(x), or ≤, or ==.

    `of_mean` marks a claim that was written for the mean, and has been restated for link(mean).
    """

    terms: tuple[Term, ...]
    sense: Sense
    target: Field | float
    _: KW_ONLY
    of_mean: bool = field(default=False, compare=False)

    @property
    def sign(self) -> float:
        """−1 if it bounds its terms from above, and else 1."""
        return -1.0 if self.sense == "<=" else 1.0

    @property
    def sides(self) -> list[Self]:
        """The one-sided claims that say the same: two for an equality."""
        if self.sense != "==":
            return [self]
        return [replace(self, sense=">="), replace(self, sense="<=")]

    @property
    def formulas(self) -> list[Expression]:
        """The expressions among the target, the coefficients and the replaced features."""
        own = (x for term in self.terms for x in (term.coefficient, *term.moves.values()))
        return [x for x in (self.target, *own) if isinstance(x, Expression)]

    @property
    def moves(self) -> list[tuple[int, Formula]]:
        """The features that any term replaces, and by what."""
        return [move for term in self.terms for move in term.at]

    @property
    def overridden(self) -> set[int]:
        """The features that every term replaces or integrates."""
        return set.intersection(*(term.overridden for term in self.terms))

    @property
    def opaque(self) -> bool:
        """Whether it has a user's callable, of which nothing is known but its values."""
        return callable(self.target) and not isinstance(self.target, Expression)

    @property
    def present(self) -> frozenset[int]:
        """The features without which it says nothing: those of its formulas and its slopes."""
        formulas = (x.features for x in self.formulas)
        slopes = (set(term.axes) - set(term.moves) for term in self.terms)
        return frozenset().union(*formulas, *slopes)

    def speaks(self, points: Array) -> Mask:
        """Tell which points have all the features that it needs; shape (ℓ,)."""
        return ~has_nan(points[:, sorted(self.present)])

    def targets(self, points: Array) -> Array:
        """Return the target at some points; shape (ℓ,). It is infinite where there is no bound."""
        if not isinstance(self.target, Expression):
            return values_of(self.target, points)
        values = self.target.unchecked(points)
        usable = np.isfinite(values) | (values == NO_BOUND[self.sense])
        if not usable.all():
            raise self.target.undefined_at(points[usable.argmin()])
        return values

    def on(self, domain: Array, box: Array) -> "Claim":
        """Return the claim with what it takes from the domain, and from its statement's box."""
        return replace(self, terms=tuple(term.on(domain) for term in self.terms))

    def weights(self, points: Array, f: Function | None = None) -> Array | None:
        """Return factors (ℓ, terms) for the rows at some points, if the terms need any."""
        return None

    def values(self, f: Evaluate, points: Array) -> Array:
        """Return the sum of the terms; shape (ℓ,)."""
        return combine(self.terms, f, points, self.weights(points))

    def violation(self, f: Evaluate, points: Array) -> Array:
        """Return by how much f breaks the claim, negative where it has slack; shape (ℓ,)."""
        shortfall = self.targets(points) - self.values(f, points)
        return np.abs(shortfall) if self.sense == "==" else self.sign * shortfall


def combine(
    terms: tuple[Term, ...],
    evaluate: Evaluate,
    points: Array,
    weights: Array | None = None,
) -> Array:
    """Apply the terms to `evaluate(points, axes, over)`, which gives a value or a row per point.

    `weights` (ℓ, terms) multiply the coefficients.
    """

    def apply(k: int, term: Term) -> Array:
        values = evaluate(term.location(points), term.axes, term.over)
        if weights is not None:
            values = (weights[:, k] * values.T).T
        if term.coefficient != 1:
            values = (values_of(term.coefficient, points) * values.T).T
        return values

    return reduce(operator.add, starmap(apply, enumerate(terms)))


@dataclass(frozen=True, eq=False)
class Statement:
    """Where every component of `where`(x) is ≤ 0, all the claims hold.

    `where` returns shape (ℓ, k). `text` is set for rules alone. Along the features in `whole`, the
    statement speaks of whole numbers alone: a callable may give each level a bound of its own.

    Attributes
    ----------
    box
        The box (d, 2) in which it is imposed, once it is bound to a table.
    written, edges
        If strict edges were moved past the rows on them: the condition as it was written, and for
        each strict comparison its new edge, or None.
    confined
        The features of which a mesh covers only a part. Where one is missing, nothing is said.
    """

    name: str
    claims: tuple[Claim, ...]
    where: Field | None = None
    mesh: Mesh | None = None
    nu: float | None = None
    weight: float | None = None
    restrict: bool = True
    text: str | None = None
    whole: tuple[int, ...] = ()
    box: Array = field(default_factory=lambda: np.zeros((0, 2)))
    written: Condition | None = None
    edges: tuple[float | None, ...] = ()
    confined: frozenset[int] = frozenset()

    @property
    def hard(self) -> bool:
        """Whether no violation is allowed."""
        return self.nu is None and self.weight is None

    @property
    def guaranteed(self) -> bool:
        """Whether it must hold throughout its region: it is hard, and has no mesh of its own."""
        return self.hard and self.mesh is None

    def on(self, domain: Array, box: Array) -> "Statement":
        """Return the statement as it applies in a domain and in its own box, both (d, 2)."""
        claims = tuple(claim.on(domain, box) for claim in self.claims)
        spanned = domain if self.mesh is None else mesh_box(self.mesh)
        narrow = np.ptp(spanned, axis=1) < _CONFINING_SHARE * np.ptp(domain, axis=1)
        return replace(
            self, claims=claims, box=box, confined=frozenset(np.flatnonzero(narrow).tolist())
        )

    def covers(self, points: Array) -> Mask:
        """Tell which points meet the condition; shape (ℓ,)."""
        if self.where is None or not len(points):
            return np.ones(len(points), dtype=bool)
        return np.asarray((self.where(points) <= 0).all(axis=1))

    def written_true(self, points: Array) -> Mask:
        """Tell at which points the condition, as it was written, is true."""
        where = self.written or self.where
        return where.holds(points) if isinstance(where, Condition) else self.covers(points)

    def imposed_at(self, points: Array) -> Mask:
        """Tell which points a fit answers for: those in the box, unless just past a strict edge."""
        inside = ~outside(points, self.box).any(axis=1)
        if self.written and isinstance(self.where, Condition):
            inside &= self.where.holds(points) | ~self.written.holds(points)
        return np.asarray(inside)


def rounded(points: Array, whole: tuple[int, ...]) -> Array:
    """Return a copy of some points, moved to the nearest level of each of these features."""
    points = points.copy()
    points[:, whole] = points[:, whole].round()
    return points


def is_ordered(feature: Feature) -> bool:
    """Tell whether a feature's values have an order. False comes before True."""
    return feature.ordered or feature.levels in (None, BOOLEANS)


def derivative_fault(along: Sequence[Feature]) -> str | None:
    """Say why f has no derivative along these features, if it has none."""
    if len(along) > 2:
        return f"this derivative has order {len(along)}; the highest is 2"
    for feature in along:
        if not is_ordered(feature):
            return (
                f"the levels of {feature.name!r} have no order, so f has no slope along it; make "
                'it an ordered categorical, or compare two levels, as in f(x="b") >= f(x="a")'
            )
        if feature.levels is not None and along.count(feature) > 1:
            return f"{feature.name!r} is a category, so f has no curvature along it"
    return None


def check_options(nu: float | None, weight: float | None, name: str | None) -> None:
    """Check the arguments that `Knowledge` and `rule` share."""
    if nu is not None and weight is not None:
        raise InputError("give nu (a price per mesh point) or weight (in data points), not both")
    for label, value in (("nu", nu), ("weight", weight)):
        if value is not None:
            as_positive(value, label)
    if name is not None and not isinstance(name, str):
        raise InputError(f"name must be text, not {name!r}")


def bind_mesh(mesh: object, statement: str, features: Sequence[Feature]) -> Mesh | None:
    """Check a statement's mesh against the problem's features."""
    label = f"mesh of {statement!r}"
    if mesh is None:
        return None
    if isinstance(mesh, Grid | Sobol):
        if len(mesh.bounds) != len(features):
            raise InputError(
                f"{label} has bounds for {len(mesh.bounds)} features, but X has {len(features)}"
            )
        return mesh
    points = as_named_points(mesh, label, [feature.name for feature in features])
    if not len(points):
        raise InputError(f"{label} has no points")
    return points
