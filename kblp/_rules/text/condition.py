"""A rule's condition: comparisons joined by `and` and `or`."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np

from kblp._rules.text.expression import Expression
from kblp._util.formula import Value
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Mask, has_nan

# How far a coordinate may be from meeting an equality, relative to its size. It covers the drift
# of np.arange over ten thousand steps.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Comparison:
    """g(x) ≤ 0, or g(x) = 0 if `equal`.

    Where a feature that it reads is missing, it is false.

    Attributes
    ----------
    sizes
        The mesh's largest magnitude per feature, which tells 1e-17 from zero.
    strict
        It was written with < or >. Only `holds` leaves out the edge: regions are closed.
    other_than
        If it is the part of `category != level` that holds where the category's level is unseen or
        missing: the position of that level.
    """

    g: Expression
    equal: bool = False
    sizes: tuple[float, ...] | float = 0.0
    strict: bool = False
    other_than: int | None = None

    @property
    def unknown(self) -> bool:
        """Whether it says that a category has no known level."""
        return self.other_than is not None

    @cached_property
    def present(self) -> frozenset[int]:
        """The features without which this is false."""
        return frozenset(() if self.unknown else self.g.features)

    @cached_property
    def limit(self) -> tuple[int, float, float] | None:
        """For a bare feature compared with a number: its position, the number, and g's slope."""
        match [(step.kind, step.value) for step in self.g.postfix]:
            case [("feature", axis), ("number", number), ("-", _)]:
                return int(axis), number + 0.0, 1.0
            case [("number", number), ("feature", axis), ("-", _)]:
                return int(axis), number + 0.0, -1.0
        return None

    def violation(self, points: Array) -> Array:
        """Return a number that is ≤ 0 where this holds, and NaN where undefined; shape (ℓ,)."""
        values = self.g.unchecked(points)
        if self.equal:
            nearest = self.least_violation(Interval(points, points))
            values = np.where(np.isfinite(values), nearest, np.abs(values))
        missing = has_nan(points[:, sorted(self.g.features)])
        values[missing] = -np.inf if self.unknown else np.inf
        return values

    def holds(self, points: Array) -> Mask:
        """Tell at which points this reads true; shape (ℓ,)."""
        violation = self.violation(points)
        return violation < 0 if self.strict else violation <= 0

    def formula(self, x: Sequence[Value]) -> Any:
        """Write `holds` down for an export."""
        g: Any = self.g.formula(x)
        if self.equal:
            return g == 0
        return ~(g > 0) if self.unknown else g < 0 if self.strict else g <= 0

    def least_violation(self, boxes: Interval) -> Array:
        """Bound the violation from below on boxes (ℓ, d); shape (ℓ,)."""
        if not self.equal:
            return self.g.enclose(boxes).low
        slack = ROUNDING * np.maximum(boxes.magnitude, self.sizes)
        return abs(self.g.enclose(Interval(boxes.low - slack, boxes.high + slack))).low


@dataclass(frozen=True)
class Either:
    """At least one of the options holds."""

    options: tuple["Condition", ...]

    @property
    def present(self) -> frozenset[int]:
        """The features without which this is false."""
        return frozenset.intersection(*(option.present for option in self.options))

    def violation(self, points: Array) -> Array:
        """Return a number that is ≤ 0 where this holds, and NaN where undefined; shape (ℓ,)."""
        values = np.array([option.columns(points).max(axis=1) for option in self.options])
        least = np.fmin.reduce(values)
        return np.asarray(np.where(least <= 0, least, values.min(axis=0)))


Conjunct: TypeAlias = Comparison | Either


@dataclass(frozen=True)
class Condition:
    """All of the parts hold."""

    parts: tuple[Conjunct, ...]

    def __call__(self, points: Array) -> Array:
        """Return g, which is ≤ 0 in every column inside the region; shape (ℓ, k)."""
        values = self.columns(points)
        undefined = has_nan(values)
        if undefined.any():
            point = points[undefined.argmax()]
            culprit = next(c for c in self.comparisons() if np.isnan(c.violation(point[None])))
            raise culprit.g.undefined_at(point)
        return np.where(np.isinf(values), np.sign(values), values)

    @property
    def present(self) -> frozenset[int]:
        """The features without which this is false."""
        return frozenset().union(*(part.present for part in self.parts))

    @property
    def features(self) -> set[int]:
        """The positions of the features that appear."""
        return {k for comparison in self.comparisons() for k in comparison.g.features}

    def holds(self, points: Array) -> Mask:
        """Tell at which points this reads true, which it does not where undefined; shape (ℓ,)."""
        return self.decide(lambda comparison: comparison.holds(points), len(points))

    def formula(self, x: Sequence[Value]) -> Any:
        """Write `holds` down for an export."""
        met = (
            part.formula(x)
            if isinstance(part, Comparison)
            else reduce(operator.or_, (option.formula(x) for option in part.options))
            for part in self.parts
        )
        return reduce(operator.and_, met)

    def decide(self, test: Callable[[Comparison], Mask], count: int) -> Mask:
        """Join the results of a test of each comparison by `and` and `or`; shape (count,)."""
        met = np.ones(count, dtype=bool)
        for part in self.parts:
            if isinstance(part, Comparison):
                met &= test(part)
            else:
                met &= np.any([option.decide(test, count) for option in part.options], axis=0)
        return met

    def mapped(self, change: Callable[[Comparison], Comparison]) -> "Condition":
        """Return the condition with each comparison changed, in the order of `comparisons`."""
        parts: list[Conjunct] = []
        for part in self.parts:
            if isinstance(part, Comparison):
                parts.append(change(part))
            else:
                parts.append(Either(tuple(option.mapped(change) for option in part.options)))
        return Condition(tuple(parts))

    def columns(self, points: Array) -> Array:
        """Return each part's violation, NaN where it is undefined and unguarded; shape (ℓ, k)."""
        values = np.empty((len(self.parts), len(points))).T
        for k, part in enumerate(self.parts):
            values[:, k] = part.violation(points)
        undefined = np.isnan(values)
        if undefined.any():
            # A guard protects its own edge too: x > 0 is closed, but x*log(x) has no value at 0.
            edges = [isinstance(part, Comparison) and not part.equal for part in self.parts]
            guarded = ((values > 0) | ((values == 0) & edges)).any(axis=1, keepdims=True)
            values[undefined & guarded] = np.inf
        return values

    def possible(self, boxes: Interval) -> Mask:
        """Tell which boxes (ℓ, d) may hold a point that meets this; shape (ℓ,)."""
        return self.decide(
            lambda comparison: comparison.least_violation(boxes) <= 0, len(boxes.low)
        )

    def comparisons(self) -> Iterator[Comparison]:
        """Yield every comparison, at any depth."""
        for part in self.parts:
            if isinstance(part, Comparison):
                yield part
            else:
                for option in part.options:
                    yield from option.comparisons()


def all_of(members: Sequence[Condition]) -> Condition:
    """Join conditions by `and`."""
    return Condition(tuple(part for member in members for part in member.parts))


def any_of(members: Sequence[Condition]) -> Condition:
    """Join conditions by `or`."""
    return members[0] if len(members) == 1 else Condition((Either(tuple(members)),))
