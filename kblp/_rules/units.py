"""Measure a claim's violation in the units of f, whatever its coefficients are.

`exp(x) * f >= 0` says no more than `f >= 0`. As written, its violation changes by decades with x,
so that no one tolerance could suit it. Divided by its largest coefficient at each point, it does.
A slope is compared with a value per spread of its feature, and an integral per unit of its range.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from kblp._components.component import volume
from kblp._components.function import Function
from kblp._rules.statement import Claim, Term, values_of
from kblp._util.intervals import Interval, exactly, maximum
from kblp._util.numerics import Array, or_one


@dataclass(frozen=True)
class Normalized(Claim):
    """A claim that is divided, at each point, by the largest of |coefficient|·factor.

    The result is in the units of its plainest term, whose size is `size` when f has size 1.
    `factors` are the terms' sizes over that.
    """

    factors: tuple[float, ...]
    size: float

    @classmethod
    def of(cls, claim: Claim, spread: Array) -> "Normalized":
        """Scale a claim, given the spread of each feature."""
        sizes = [_term_size(term, spread) for term in claim.terms]
        orders = [len(term.axes) + len(term.over) for term in claim.terms]
        size = max(s for s, order in zip(sizes, orders, strict=True) if order == min(orders))
        factors = tuple(own / size for own in sizes)
        return cls(claim.terms, claim.sense, claim.target, factors, size, of_mean=claim.of_mean)

    def divisor(self, points: Array) -> Array:
        """Return what the claim is divided by; shape (ℓ,). It is 1 where f has no part in it."""
        coefficients = np.abs([values_of(term.coefficient, points) for term in self.terms])
        return or_one((coefficients.T * self.factors).max(axis=1))

    def divisors_on(self, boxes: Interval) -> Interval:
        """Bound the largest of |coefficient|·factor on boxes (ℓ, d); shape (ℓ,)."""
        sizes = (
            abs(t.coefficient.enclose(boxes) if callable(t.coefficient) else exactly(t.coefficient))
            * factor
            for t, factor in zip(self.terms, self.factors, strict=True)
        )
        return reduce(maximum, sizes)

    def targets(self, points: Array) -> Array:
        """Return the scaled target at some points; shape (ℓ,)."""
        return super().targets(points) / self.divisor(points)

    def weights(self, points: Array, f: Function | None = None) -> Array:
        """Return the factors (ℓ, terms) that scale the rows at some points."""
        return np.repeat(1 / self.divisor(points)[:, None], len(self.terms), axis=1)


def normalized(claim: Claim, spread: Array) -> Claim:
    """Return the claim, scaled if its coefficients vary. Those of a peak do so by design."""
    varies = type(claim) is Claim and any(callable(term.coefficient) for term in claim.terms)
    return Normalized.of(claim, spread) if varies else claim


def constant_factor(claim: Claim, spread: Array) -> float:
    """Return what a claim that `normalized` left alone must be divided by, to be in f's units."""
    if type(claim) is not Claim:
        return 1.0
    return float(Normalized.of(claim, spread).divisor(np.zeros((1, len(spread))))[0])


def claim_size(claim: Claim, points: Array, spread: Array) -> float:
    """Return the size of a claim's terms when f has size 1 and varies as the features do."""
    if isinstance(claim, Normalized):
        return claim.size
    some = points[:: 1 + len(points) // 256]
    size = sum(
        np.abs(values_of(term.coefficient, some)).max() * _term_size(term, spread)
        for term in claim.terms
    )
    return float(size) or 1.0


def _term_size(term: Term, spread: Array) -> float:
    return float(volume(term.over) / spread[[*term.axes]].prod())
