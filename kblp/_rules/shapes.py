"""Two shapes that are more than one linear claim: joint convexity, and a single peak."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kblp._components.function import Function
from kblp._rules.statement import Claim, Evaluate, Sense, Statement, combine
from kblp._rules.text.expression import Expression
from kblp._util.numerics import Array, has_nan, or_one

# A row overstates the mixed derivatives by this share. Finitely many directions then suffice, and
# unlike a fixed margin it still lets f be straight along a feature.
_CAUTION = 1e-3
_TURN = 0.05  # of the box's width: how far from a peak its claim reaches full strength


@dataclass(frozen=True)
class Curvature(Claim):
    """The Hessian in some features has no negative eigenvalue, or for "<=" no positive one.

    The terms are its upper triangle. Each feature is measured in the spread of its domain, so the
    eigenvalues are in f's units. A row is the second derivative along one direction.
    """

    features: tuple[int, ...]

    def on(self, domain: Array, box: Array) -> "Curvature":
        """Return the claim with each feature in the units of its domain."""
        spread = or_one(np.ptp(domain, axis=1) / 12**0.5)
        terms = (replace(t, coefficient=float(spread[[*t.axes]].prod())) for t in self.terms)
        return replace(self, terms=tuple(terms))

    def violation(self, f: Evaluate, points: Array) -> Array:
        """Return how far the lowest eigenvalue is below zero; shape (ℓ,)."""
        entries = self.entries(f, points)
        lowest = np.linalg.eigvalsh(self.matrices(np.nan_to_num(entries)))[:, 0]
        return np.where(has_nan(entries), np.nan, -lowest)

    def entries(self, f: Evaluate, points: Array) -> Array:
        """Return each term's value, with the sign for which it should be convex; (ℓ, terms)."""
        return self.sign * np.column_stack([combine((term,), f, points) for term in self.terms])

    def matrices(self, entries: Array) -> Array:
        """Fill symmetric matrices (..., n, n) from their upper triangles (..., terms)."""
        size = len(self.features)
        place = np.zeros((size, size), dtype=np.intp)
        place[np.triu_indices(size)] = np.arange(len(self.terms))
        return entries[..., np.maximum(place, place.T)]

    def weights(self, points: Array, f: Function | None = None) -> Array:
        """Return rows along f's weakest direction at each point; with no f, along any."""
        if f is not None:
            return self.weakest(self.entries(f, points))
        return self._along(np.random.default_rng(0).normal(size=(len(points), len(self.features))))

    def weakest(self, entries: Array) -> Array:
        """Return the terms' weights along the direction of each lowest eigenvalue; (ℓ, terms)."""
        return self._along(np.linalg.eigh(self.matrices(entries))[1][..., 0])

    def _along(self, directions: Array) -> Array:
        """Return the terms' weights in the second derivatives along some directions (ℓ, n)."""
        j, k = np.triu_indices(len(self.features))
        unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        return np.asarray(unit[:, j] * unit[:, k] * np.where(j == k, 1.0, 2 * (1 + _CAUTION)))


@dataclass(frozen=True)
class Peak(Claim):
    """Along a feature, f rises up to `low` and falls from `high` on. A fit has low == high.

    The one term is the slope, with a coefficient that is positive before and negative after.
    """

    feature: Expression
    low: float = -np.inf
    high: float = np.inf
    turn: float = 1.0

    def halves(self, box: Array) -> Iterator[tuple[Sense, Array]]:
        """Yield the parts of a box (d, 2) in which f must rise, and fall."""
        sides: dict[Sense, tuple[float, float]] = {
            ">=": (-np.inf, self.low),
            "<=": (self.high, np.inf),
        }
        for sense, limits in sides.items():
            half = box.copy()
            half[self.axis] = box[self.axis].clip(*limits)
            if half[self.axis, 0] < half[self.axis, 1]:
                yield sense, half

    @property
    def axis(self) -> int:
        """The feature's position."""
        return self.terms[0].axes[0]

    def on(self, domain: Array, box: Array) -> "Peak":
        """Return the claim that the peak is somewhere in the box, which says nothing yet."""
        low, high = box[self.axis].tolist()
        return replace(self, turn=_TURN * (high - low) or 1.0).between(low, high)

    def between(self, low: float, high: float) -> "Peak":
        """Return the claim that the peak is between two places, or at one."""
        before, after = (
            self.feature.then("-", end).then("/", -self.turn).then("tanh") for end in (low, high)
        )
        coefficient = (
            before.then("max", 0).then("+", after.then("min", 0)) if low < high else before
        )
        terms = (replace(self.terms[0], coefficient=coefficient),)
        return replace(self, terms=terms, low=low, high=high)


def peaks_of(statement: Statement) -> list[Peak]:
    """Return a statement's unimodal claims."""
    return [claim for claim in statement.claims if isinstance(claim, Peak)]


def with_peaks(statement: Statement, peaks: Iterator[Peak]) -> Statement:
    """Return a statement in which each unimodal claim has given way to the next of `peaks`."""
    claims = tuple(next(peaks) if isinstance(c, Peak) else c for c in statement.claims)
    return replace(statement, claims=claims)
