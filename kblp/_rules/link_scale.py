"""Restate knowledge about a mean as knowledge about link(mean), which is what is fitted.

A link rises strictly. So it keeps the sign of a slope and the order of two values, and it turns a
bound into a bound. No other claim stays linear.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from kblp._families.links import IDENTITY, Link
from kblp._rules.everywhere import constant_bounds
from kblp._rules.relations import keeps_its_sign
from kblp._rules.statement import MIRRORED, Claim, Field, Sense, Statement, values_of
from kblp._rules.text.expression import Expression
from kblp._util.errors import InputError
from kblp._util.numerics import Array, format_point

# Where a formula's bound says nothing, as a lower bound of 0 does, it is moved this far into the
# means' range, so that it is finite on the link's scale.
_TINY = 1e-300


def on_link_scale(statement: Statement, link: Link) -> Statement:
    """Return the statement with every claim about link(f). It may be left with no claim."""
    claims = (_restated(claim, link, statement.name) for claim in statement.claims)
    return replace(statement, claims=tuple(claim for claim in claims if claim is not None))


def passes_through(claim: Claim, link: Link) -> bool:
    """Tell whether a claim is best judged for link(f). One that names link(f) can be nothing else.

    A bound must be a constant that some mean can meet.
    """
    if link == IDENTITY or any(term.linked for term in claim.terms) or keeps_its_sign(claim):
        return True
    low, high = constant_bounds(claim) or (link.high, link.low)
    return low < link.high and high > link.low


def _restated(claim: Claim, link: Link, name: str) -> Claim | None:
    linked = [term.linked for term in claim.terms]
    plain = replace(claim, terms=tuple(replace(term, linked=False) for term in claim.terms))
    if link == IDENTITY or all(linked):
        return plain
    if not any(linked):
        if keeps_its_sign(claim):
            return replace(plain, of_mean=True)
        (term, *others) = claim.terms
        if not (others or term.axes or term.over or callable(term.coefficient)):
            sense = claim.sense if term.coefficient > 0 else MIRRORED[claim.sense]
            target = _Bound(claim.target, term.coefficient, sense, link, name).linked()
            terms = (replace(term, coefficient=1.0),)
            return None if target is None else Claim(terms, sense, target, of_mean=True)
    raise InputError(
        f"{name!r} cannot pass through the {link.name} link, as only bounds, anchors, increasing, "
        "decreasing and orders such as f(x=1) >= f(x=0) can. Write the whole claim as a rule for "
        "link(f): convex(x) becomes d(link(f), x, x) >= 0, convex(x, y) becomes "
        "convex(link(f), x, y), and a slope limit d(link(f), x) <= 2"
    )


def before_link(target: Field | float) -> tuple[Field | float, float]:
    """Return a bound's formula as it was written for the mean, and what that is divided by."""
    if isinstance(target, _Formula):
        return target.bound.target, target.bound.factor
    return target, 1.0


@dataclass(frozen=True)
class _Bound:
    """The mean is ≥ target/factor, or ≤, or ==. A call gives the bound on the link's scale."""

    target: Field | float
    factor: float
    sense: Sense
    link: Link
    name: str

    def linked(self) -> Field | float | None:
        """Return the bound on the link's scale, or None if every mean meets it."""
        if isinstance(self.target, Expression):
            return _Formula(self._formula(self.target).postfix, self.target.source, self)
        if callable(self.target):
            return self
        mean = self.target / self.factor
        (value,) = self._forward(np.array([mean]), None)
        return float(value) if self.link.low < mean < self.link.high else None

    def __call__(self, points: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._forward(values_of(self.target, points) / self.factor, points)

    def _forward(self, means: Array, points: Array | None) -> Array:
        low = self.link.low
        high = self.link.high
        impossible = (means <= low) & (self.sense != ">=") | (means >= high) & (self.sense != "<=")
        if impossible.any():
            row = impossible.argmax()
            place = "" if points is None else f" at {format_point(points[row])}"
            raise InputError(
                f"{self.name!r} asks for f {self.sense} {means[row]:g}{place}, but under the "
                f"{self.link.name} link f lies strictly between {low:g} and {high:g}; "
                "give a bound inside that range"
            )
        with np.errstate(divide="ignore"):
            values = self.link.forward(np.clip(means, low, high))
        return np.nan_to_num(values, neginf=math.log(_TINY), posinf=-math.log(_TINY))

    def _formula(self, target: Expression) -> Expression:
        """Write log(mean), less log(1 − mean) for the logit, so that a proof can bound it."""

        def log(argument: Expression, may_vanish: bool) -> Expression:
            return (argument.then("max", _TINY) if may_vanish else argument).then("log")

        mean = target if self.factor == 1 else target.then("/", self.factor)
        above = log(mean, self.sense == ">=")
        if math.isinf(self.link.high):
            return above
        return above.then("-", log(mean.then("negate").then("+", 1.0), self.sense == "<="))


@dataclass(frozen=True)
class _Formula(Expression):
    """A bound's formula on the link's scale, which says why if the bound is impossible."""

    bound: _Bound = field(compare=False)

    def undefined_at(self, point: Array) -> InputError:
        self.bound(point[None])
        return super().undefined_at(point)
