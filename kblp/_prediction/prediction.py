"""One output of `predict`, as a function that claims can be about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kblp._components.component import Over
from kblp._components.function import Function
from kblp._families.links import IDENTITY, Link
from kblp._prediction.continuation import Continuation
from kblp._prediction.guard import Guard, Guarded
from kblp._prediction.integrals import PANELS, integral
from kblp._rules.clipping import NO_LIMITS, Cutoff
from kblp._rules.relations import reads
from kblp._rules.statement import Claim
from kblp._util import intervals
from kblp._util.formula import Value
from kblp._util.intervals import Interval, between, exactly
from kblp._util.numerics import Array, Axes, Mask


class Cuts(NamedTuple):
    """Ranges of the limits at which f is cut off, on ℓ boxes. Where `moved`, they may slope."""

    floor: Interval
    ceiling: Interval
    moved: Mask

    def __call__(self, values: Interval) -> Interval:
        """Bound what becomes of some values."""
        return intervals.minimum(intervals.maximum(values, self.floor), self.ceiling)


@dataclass(frozen=True, eq=False)
class Prediction:
    """f, and what is done to it, in this order. With the defaults it is f itself.

    Attributes
    ----------
    panels
        How finely an integral is taken, if it has no closed form.
    """

    f: Function
    continuation: Continuation | None = None
    cutoff: Cutoff = field(default_factory=Cutoff)
    guard: Guard | None = None
    link: Link = IDENTITY
    panels: int = PANELS

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the mean, a derivative or an integral. It is NaN at a row that is refused."""
        if self.has_integrals if over else self.is_plain:
            return self.f(points, axes, over)
        if over:
            return integral(partial(self, axes=axes), points, over, self.breaks, self.panels)
        guarded = self.guarded(points)
        for refused in guarded.refusals.values():
            guarded.values[refused] = np.nan
        slopes = partial(self.slopes, points, guarded)
        return self.link.derivative(guarded.values, slopes, axes) + 0 * guarded.values

    def unguarded(self, points: Array, axes: Axes = ()) -> Array:
        """Evaluate f as it is continued and cut off, or a derivative of that."""
        if not self.cutoff:
            return self._continued(points, axes)
        values = self._continued(points, ())
        cut = self.cutoff(values, points)
        return np.where(cut == values, self._continued(points, axes), 0.0) if axes else cut

    def guarded(self, points: Array) -> Guarded:
        """Return the values on the link's scale, and what the rules made of them."""
        if self.guard is None:
            return Guarded(self.unguarded(points), {}, [])
        guarded = self.guard(self.unguarded, points)
        # The mean is NaN where no one slope keeps both shapes, and overflows far along a steep one.
        with np.errstate(over="ignore"):
            guarded.refusals["convex or concave"] = ~np.isfinite(self.link.inverse(guarded.values))
        return guarded

    def slopes(self, points: Array, guarded: Guarded, axes: Axes) -> Array:
        """Differentiate the guarded values."""
        slopes = np.array(self.unguarded(points, axes))
        for claim, rows in guarded.moves:
            assert self.guard is not None
            slopes[rows] = self.guard.slopes(claim, points[rows], axes)
        return slopes

    def formula(self, x: Sequence[Value]) -> Value:
        """Write `unguarded` down for an export, given each feature's value."""
        value = self.continuation.formula(self.f, x) if self.continuation else self.f.formula(x)
        return self.cutoff.formula(value, x)

    def cut_side(self, points: Array) -> Array:
        """Return 1 where a value is raised to a limit, −1 where it is lowered, and else 0."""
        return np.sign(self.guarded(points).values - self.uncut.unguarded(points))

    @property
    def untouched_box(self) -> Array:
        """A box (d, 2) in which f is neither continued nor held to a rule. It may be empty."""
        everywhere = np.tile(NO_LIMITS, (len(self.f.spread), 1))
        rest = self.within(everywhere)
        if rest.guard:
            return rest.guard.idle_box
        return rest.continuation.box if rest.continuation else everywhere

    def _continued(self, points: Array, axes: Axes) -> Array:
        if self.continuation is None:
            return self.f(points, axes)
        return self.continuation(self.f, points, axes)

    # What a search asks of a function.

    @property
    def spikes(self) -> Array:
        """As in `Function`."""
        return self.f.spikes

    def missing_differs(self, box: Array | None = None) -> set[int]:
        """Return the features whose absence is most worth a search."""
        return self.f.missing_differs(box) | self.cutoff.features

    def gradient(self, points: Array, axes: Axes) -> Array | None:
        """As in `Function`, if it is f itself."""
        return self.f.gradient(points, axes) if self.is_plain else None

    # What a proof asks.

    @property
    def is_plain(self) -> bool:
        """Whether it is f itself."""
        return self.is_linear and self.continuation is None

    @property
    def has_integrals(self) -> bool:
        """Whether its integrals are those that f's components know."""
        return self.is_plain and not self.f.has_flexible_terms

    @property
    def on_link_scale(self) -> bool:
        """Whether no link is undone."""
        return self.link == IDENTITY

    @property
    def is_linear(self) -> bool:
        """Whether it is the sum of what it makes of each of f's terms."""
        cut_beyond = self.continuation and self.continuation.cuts_within(NO_LIMITS)
        return self.on_link_scale and not (self.cutoff or self.guard or cut_beyond)

    @property
    def uncut(self) -> "Prediction":
        """f as it is continued, and no more."""
        return Prediction(
            self.f, self.continuation and replace(self.continuation, bounds=NO_LIMITS)
        )

    def within(self, box: Array) -> "Prediction":
        """Leave out the steps that change nothing in a box (d, 2)."""
        continuation = self.continuation
        continues = continuation and continuation.matters(self.f, box, self.cutoff.limits)
        guards = self.guard and self.guard.matters(box)
        return replace(
            self,
            continuation=continuation if continues else None,
            guard=self.guard if guards else None,
        )

    def as_read(self, claim: Claim) -> "Prediction":
        """Leave out the terms of f that add nothing to a claim, and so need no bounds."""
        return replace(self, f=self.f.keeping(partial(reads, claim))) if self.is_linear else self

    def inputs(self, box: Array) -> set[int]:
        """Return the features on which it may depend, within a box (d, 2)."""
        if self.guard:
            return set(range(len(box)))
        beyond = self.continuation.leaves(box) if self.continuation else set()
        return self.f.inputs | self.cutoff.features | beyond

    def cuts_on(self, boxes: Interval) -> Cuts:
        """Bound the limits on some boxes (ℓ, d), with NaN as in `Component.range_on`."""
        count = len(boxes.low)
        floor, ceiling = (exactly(np.full(count, end)) for end in self.cutoff.limits)
        others = [own.limits_on(boxes) for own in self.cutoff.levels]
        if self.continuation:
            others.append(self.continuation.limits_on(boxes))
        moved = np.zeros(count, dtype=bool)
        if self.guard:
            anywhere = Interval(np.fmax(boxes.low, -np.inf), np.fmin(boxes.high, np.inf))  # for NaN
            highest, lowest = self.guard.reach(anywhere)
            others.append((between(-math.inf, highest), between(lowest, math.inf)))
            moved = (highest > -math.inf) | (lowest < math.inf)
        for low, high in others:
            floor = intervals.maximum(floor, low)
            ceiling = intervals.minimum(ceiling, high)
        return Cuts(floor, ceiling, moved)

    def steps(self, feature: int) -> Array:
        """Return the fixed places along a number at which f, as it is continued, may jump."""
        continuation = self.continuation
        if continuation and (continuation.cycles or continuation.cuts_within(self.cutoff.limits)):
            return np.union1d(self.f.steps(feature), continuation.edges(feature))
        return self.f.steps(feature)

    def corners(self, feature: int) -> Array:
        """Return the fixed places at which its slope may."""
        edges = self.continuation.edges(feature) if self.continuation else ()
        return np.unique(np.concatenate([self.f.corners(feature), self.steps(feature), edges]))

    def breaks(self, feature: int) -> Array:
        """Return the fixed places at which anything may jump, also where values are moved."""
        edges = self.guard.edges(feature) if self.guard else ()
        return np.unique(np.concatenate([self.corners(feature), self.f.knots(feature), edges]))
