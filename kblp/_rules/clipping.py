"""Bounds that hold because f is cut off at them.

A sum of terms in many features has its extremes in corners that no row is near. To keep even those
within a bound, every term must shrink, and the fit suffers everywhere. Cutting f off costs nothing,
and keeps most other claims true.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kblp._data.features import UNSEEN, Feature
from kblp._rules.relations import keeps_its_sign
from kblp._rules.statement import VALUE, Claim, Statement, Term
from kblp._rules.text.condition import Condition
from kblp._util.formula import Value
from kblp._util.intervals import Interval, range_where
from kblp._util.numerics import Array, Indices, Mask
from kblp._util.saved import Count, require, shaped

Limits: TypeAlias = tuple[float, float]
NO_LIMITS: Limits = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class LevelLimits:
    """Limits by a category: a (low, high) row for an unseen level, each level, and NaN."""

    feature: Count
    table: Array

    def rows(self, points: Array) -> Indices:
        """Return each point's row of the table."""
        x = points[:, self.feature].clip(UNSEEN, len(self.table) - 3)
        return np.asarray(np.nan_to_num(x - UNSEEN, nan=len(self.table) - 1).round(), np.intp)

    def limits_on(self, boxes: Interval) -> tuple[Interval, Interval]:
        """Bound both limits on boxes (ℓ, d), with NaN as in `Component.range_on`."""
        low = boxes.low[:, self.feature, None].round()
        high = boxes.high[:, self.feature, None].round()
        levels = np.arange(UNSEEN, len(self.table) - 2)
        met = np.hstack([(levels <= high) & ~(levels < low), np.isnan(low)])
        floor, ceiling = (np.broadcast_to(ends, met.shape) for ends in self.table.T)
        return range_where(floor, met), range_where(ceiling, met)

    @classmethod
    def of(cls, j: int, levels: int, statements: Sequence[Statement]) -> "LevelLimits":
        """Return the limits that some statements set, whose conditions name only category j."""
        table = np.tile(NO_LIMITS, (levels + 2, 1))
        for statement in statements:
            rows = _covered(statement, j, levels)
            low, high = _tightest([statement])
            table[rows] = np.maximum(table[rows], (low, -math.inf))
            table[rows] = np.minimum(table[rows], (math.inf, high))
        return cls(j, table)

    def within(self, statement: Statement) -> Array:
        """Return the rows of the table that points of a statement's region may have."""
        if _lone_feature(statement) != self.feature:
            return self.table
        return self.table[_covered(statement, self.feature, len(self.table) - 2)]

    def formula(self, x: Sequence[Any]) -> list[Value]:
        """Write the two limits down for an export. What is no level's position is unseen."""
        own = x[self.feature]
        level = np.floor(own.clip(UNSEEN, len(self.table) - 3))
        row = (own == own).choose((level == own).choose(level - UNSEEN, 0.0), len(self.table) - 1)
        return [row.look_up(ends) for ends in self.table.T]


@dataclass(frozen=True, eq=False)
class Cutoff:
    """Where f is cut off: at `limits` everywhere, and at those of a point's `levels`."""

    limits: Limits = NO_LIMITS
    levels: tuple[LevelLimits, ...] = ()

    def __bool__(self) -> bool:
        return self.limits != NO_LIMITS or bool(self.levels)

    @property
    def features(self) -> set[int]:
        """The categories on which the limits depend."""
        return {own.feature for own in self.levels}

    def __call__(self, values: Array, points: Array) -> Array:
        """Cut off f's values at some points."""
        values = values.clip(*self.limits)
        for own in self.levels:
            values = values.clip(*own.table[own.rows(points)].T)
        return values

    def at(self, value: float, x: Sequence[float]) -> float:
        """Cut off f's value at one point, which lacks no level."""
        value = min(max(value, self.limits[0]), self.limits[1])
        for own in self.levels:
            low, high = own.table[int(x[own.feature] - UNSEEN)].tolist()
            value = min(max(value, low), high)
        return value

    def formula(self, value: Value, x: Sequence[Value]) -> Value:
        """Write the cut down for an export."""
        value = value.clip(*self.limits)
        for own in self.levels:
            value = value.clip(*own.formula(x))
        return value

    def keeps(self, statement: Statement) -> bool:
        """Tell whether a statement that is true of f stays true when f is cut off."""
        ends = np.vstack([self.limits, *(own.within(statement) for own in self.levels)])
        low = ends[:, 0].max()
        high = ends[:, 1].min()
        # Two levels may be cut off differently, so no claim may compare them.
        compared = {k for c in statement.claims for t in c.terms for k in (*t.axes, *t.overridden)}
        apart = compared.isdisjoint(self.features)
        survive = all(_survives(claim, low, high) for claim in statement.claims)
        in_order = bool((ends[:, 0] < ends[:, 1]).all())
        return not self or (in_order and statement.hard and apart and survive)

    def remainder(self, statement: Statement) -> Statement:
        """Return the statement without the claims that the cut makes true."""
        low, high = self.limits
        for own in self.levels:
            table = own.within(statement)
            low = max(low, table[:, 0].min(initial=math.inf))
            high = min(high, table[:, 1].max(initial=-math.inf))

        def implied(claim: Claim) -> bool:
            target = bound_of(claim)
            if target is None or claim.sense == "==":
                return False
            return target <= low if claim.sense == ">=" else target >= high

        return replace(statement, claims=tuple(c for c in statement.claims if not implied(c)))

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse limits that were read from a file, if they do not suit these features."""
        for own in self.levels:
            levels = features[own.feature].levels if own.feature < len(features) else None
            require(levels, "limits by level must be those of a category")
            table = shaped(own.table, "limits by level", len(levels or ()) + 2, 2, finite=False)
            require((table[:, 0] < table[:, 1]).all(), "limits by level are reversed")


def cutoff_of(statements: Sequence[Statement], features: Sequence[Feature]) -> Cutoff:
    """Return the cut at as many constant bounds as keeps all else true.

    Those are the bounds with no condition, and the bounds whose condition names one category alone.
    """
    unmeshed = [each for each in statements if each.mesh is None]
    limits = _tightest([each for each in unmeshed if each.where is None])
    levels = []
    for j, feature in enumerate(features):
        own = [each for each in unmeshed if _lone_feature(each) == j and feature.levels]
        found = LevelLimits.of(j, len(feature.levels or ()), own)
        if np.isfinite(found.table).any():
            levels.append(found)
    options = Cutoff(limits, tuple(levels)), Cutoff(limits), Cutoff()
    return next(cutoff for cutoff in options if all(map(cutoff.keeps, statements)))


def _tightest(statements: Sequence[Statement]) -> Limits:
    """Return the range to which some statements' constant inequalities confine f."""
    bounds = [(claim.sense, bound_of(claim)) for each in statements for claim in each.claims]
    low = max((x for sense, x in bounds if sense == ">=" and x is not None), default=-math.inf)
    high = min((x for sense, x in bounds if sense == "<=" and x is not None), default=math.inf)
    return low, high


def _lone_feature(statement: Statement) -> int | None:
    """Return the one feature that a statement's condition names, if it names only one."""
    named = statement.where.features if isinstance(statement.where, Condition) else set()
    return min(named) if len(named) == 1 else None


def _covered(statement: Statement, category: int, levels: int) -> Mask:
    """Tell whether a statement's condition is true for an unseen level, each level, and NaN."""
    points = np.zeros((levels + 2, len(statement.box)))
    points[:, category] = *np.arange(UNSEEN, levels), math.nan
    return statement.written_true(points)


def bound_of(claim: Claim) -> float | None:
    """Return the constant with which a claim compares f itself, if it does."""
    return claim.target if claim.terms == VALUE and not callable(claim.target) else None


def _survives(claim: Claim, low: float, high: float) -> bool:
    target = bound_of(claim)
    if target is not None:
        return (claim.sense == "<=" or target <= high) and (claim.sense == ">=" or target >= low)
    axes = claim.terms[0].axes
    if len(axes) == 2 and claim == Claim((Term(axes=axes[:1] * 2),), claim.sense, 0.0):
        # The larger of a convex function and a constant is convex.
        return {">=": high == math.inf, "<=": low == -math.inf}.get(claim.sense, False)
    linked = any(term.linked for term in claim.terms)
    return type(claim) is Claim and not linked and keeps_its_sign(claim)
