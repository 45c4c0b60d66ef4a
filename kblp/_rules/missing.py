"""A rule holds also where features are missing, if it can be read without them.

A missing value is NaN.
"""

from itertools import combinations
from typing import Protocol

import numpy as np

from kblp._components.component import Over
from kblp._rules.regions.piece import Piece
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, Statement
from kblp._rules.text.condition import Condition
from kblp._util.numerics import Array, Axes, Mask, has_nan

NOWHERE = -1e100
"""The violation where a claim says nothing: below any other, yet safe to subtract."""

FEW_MISSING = 5
"""Up to this many features that may be missing, each of their 2⁵ subsets is tried."""


class Searched(Protocol):
    """What a search asks of a `Function`, or of a model's predictions."""

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate it, a derivative or an integral. NaN means that it has no value there."""

    @property
    def spikes(self) -> Array:
        """Points at which it may change too quickly for even samples to show."""

    def missing_differs(self, box: Array | None = None) -> set[int]:
        """Return the features whose absence may give no average of its values in a box."""

    def gradient(self, points: Array, axes: Axes) -> Array | None:
        """Return all its slopes, if they come at once."""


def may_be_missing(claim: Claim, statement: Statement, piece: Piece) -> frozenset[int]:
    """Return the features without which a claim still speaks, in one piece of its region."""
    needed = claim.present | piece.present | statement.confined
    return frozenset(range(len(piece.box))) - needed


def missing_to_try(f: Searched, claim: Claim, statement: Statement, piece: Piece) -> list[int]:
    """Return those of them whose absence can break a claim that holds on the piece."""
    # A callable is asked about NaN only in the features that had some in the training rows.
    opaque = claim.opaque or not isinstance(statement.where, Condition | None)
    distinct = f.missing_differs(None if opaque else piece.box)
    return sorted(may_be_missing(claim, statement, piece) & distinct - claim.overridden)


def patterns_of(features: list[int]) -> list[list[int]]:
    """Return every set of some features, the empty one first."""
    return [list(own) for n in range(len(features) + 1) for own in combinations(features, n)]


def filled(points: Array, region: Region) -> Array:
    """Fill the missing values of a region's points, which leaves them in the region."""
    return np.where(np.isnan(points), region.box[:, 0], points)


class Violations:
    """By how much f breaks a claim, at points of a region that may have missing values."""

    def __init__(self, f: Searched, claim: Claim, region: Region) -> None:
        self.f = f
        self.claim = claim
        self.region = region
        tried = (missing_to_try(f, claim, region.statement, piece) for piece in region.pieces)
        self.features = sorted({k for own in tried for k in own})

    def __call__(self, points: Array) -> Array:
        """Return the violation, or NOWHERE where the rule or f lacks what it needs; (ℓ,)."""
        speaks = ~has_nan(points)
        asked = ~speaks & self.claim.speaks(points)
        speaks[asked] = self.region.contains(points[asked])
        values = np.full(len(points), NOWHERE)
        values[speaks] = self.claim.violation(self.f, points[speaks])
        return np.asarray(np.fmax(values, NOWHERE))

    def gradient(self, points: Array) -> Array | None:
        """Return the violation's slopes (ℓ, d), if it is a plain bound and f has them at once."""
        claim = self.claim
        term, *others = claim.terms
        plain = type(claim) is Claim and not (others or term.at or term.over or self.features)
        if not plain or claim.sense == "==" or callable(claim.target) or callable(term.coefficient):
            return None
        with np.errstate(all="ignore"):  # in extreme units a slope may not fit in a float
            slopes = self.f.gradient(points, term.axes)
        if slopes is None or not (np.isfinite(slopes).all() and slopes.any()):
            return None
        return -claim.sign * term.coefficient * slopes

    def with_random_missing(self, points: Array, rng: np.random.Generator) -> Array:
        """Return the points, and copies of them in which few or many features are missing."""
        if not self.features:
            return points
        absent = np.zeros(points.shape, dtype=bool)
        draws = rng.random((len(points), len(self.features)))
        absent[:, self.features] = draws < rng.random((len(points), 1))
        return np.concatenate([points, np.where(absent, np.nan, points)[absent.any(axis=1)]])

    def worst_missing(self, whole: Array, absent: Mask) -> Mask:
        """Mark the features whose absence breaks the claim most, searching from `absent`."""
        if not self.features:
            return absent
        absent = absent.copy()
        values = self(np.where(absent, np.nan, whole))

        def improved_by(trial: Mask) -> bool:
            found = self(np.where(trial, np.nan, whole))
            better = found > values
            absent[better] = trial[better]
            values[better] = found[better]
            return bool(better.any())

        columns = np.arange(whole.shape[1])
        if len(self.features) <= FEW_MISSING:
            for pattern in patterns_of(self.features):
                improved_by(np.broadcast_to(np.isin(columns, pattern), absent.shape))
            return absent
        improved = True
        while improved:  # coordinate ascent; for a sum of curves, one sweep finds the worst
            changes = [improved_by(absent ^ (columns == k)) for k in self.features]
            improved = any(changes)
        return absent


def with_missing_like(X: Array, mesh: Array, statement: Statement) -> Array:
    """Return a mesh whose points lack what random rows of X lack, where the statement allows.

    The first point stays whole, for reports to take places from.
    """
    rows = X[np.random.default_rng(0).integers(len(X), size=len(mesh))]
    absent = np.isnan(rows)
    absent[:1] = False
    needed = statement.confined.union(*(claim.present for claim in statement.claims))
    if isinstance(statement.where, Condition):
        needed |= statement.where.present
    absent[:, sorted(needed)] = False
    incomplete = np.where(absent, np.nan, mesh)
    return np.where(statement.covers(incomplete)[:, None], incomplete, mesh)
