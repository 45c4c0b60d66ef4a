"""Interval arithmetic on arrays, rounded outwards.

A result encloses every value that the operation takes where it is defined. Ends may be infinite
and are never NaN, unless a function that takes boxes gives that a meaning. Callers silence
NumPy's warnings, once, with `np.errstate(all="ignore")`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._util.numerics import EPS, Array, Mask

_LARGEST = float(np.finfo(np.float64).max)
# NumPy's exp, log, sin, cos, tanh and power are good to four units in the last place.
_LIBRARY_ULPS = 8

Operand: TypeAlias = "Interval | Array | float"


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    """The numbers from `low` to `high`, element by element."""

    low: Array
    high: Array

    @property
    def magnitude(self) -> Array:
        """The largest absolute value."""
        return np.maximum(-self.low, self.high)

    @property
    def ends(self) -> Array:
        """The low and the high ends, along a last axis of their own."""
        return np.stack([self.low, self.high], axis=-1)

    @property
    def empty(self) -> Mask:
        """Where an intersection has left nothing."""
        return self.low > self.high

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0.0), self.magnitude)

    def __add__(self, other: Operand) -> "Interval":
        other = exactly(other)
        return _outward(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Operand) -> "Interval":
        return self + -exactly(other)

    def __mul__(self, other: Operand) -> "Interval":
        other = exactly(other)
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        # Zero times an infinite end is NaN. Another corner then gives the limit, or all are zero.
        low = reduce(np.fmin, corners)
        high = reduce(np.fmax, corners)
        return _outward(np.where(np.isnan(low), 0.0, low), np.where(np.isnan(high), 0.0, high))

    def __truediv__(self, other: Operand) -> "Interval":
        return self * reciprocal(exactly(other))

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def __or__(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def between(low: ArrayLike, high: ArrayLike) -> Interval:
    """Return the interval with these ends."""
    return Interval(np.asarray(low, dtype=np.float64), np.asarray(high, dtype=np.float64))


EVERYTHING = between(-np.inf, np.inf)


def exactly(value: Operand) -> Interval:
    """Return a number as an interval, and an interval as it is."""
    return value if isinstance(value, Interval) else between(value, value)


def choose(mask: Mask, yes: Interval, no: Interval) -> Interval:
    """Take each element from one interval or the other."""
    return Interval(np.where(mask, yes.low, no.low), np.where(mask, yes.high, no.high))


def range_where(values: Array, chosen: Mask) -> Interval:
    """Return the range of the chosen values in each row."""
    low = values.min(axis=1, where=chosen, initial=np.inf)
    return Interval(low, values.max(axis=1, where=chosen, initial=-np.inf))


def _outward(low: Array, high: Array, ulps: int = 1) -> Interval:
    # Relative, so that zero stays zero and 1/x keeps its sign. Underflow, below 1e-307, is ignored.
    low = np.minimum(low, _LARGEST)
    high = np.maximum(high, -_LARGEST)
    return Interval(
        np.fmax(low - np.abs(low) * (ulps * EPS), -np.inf),
        np.fmin(high + np.abs(high) * (ulps * EPS), np.inf),
    )


def _rising(function: Callable[[Array], Array], x: Interval, start: float = -np.inf) -> Interval:
    """Enclose a function that rises, and is defined from `start` on."""
    low = np.maximum(x.low, start)
    high = np.maximum(x.high, start)
    return _outward(function(low), function(high), _LIBRARY_ULPS)


def reciprocal(x: Interval) -> Interval:
    """Enclose 1/x."""
    across = (x.low < 0) & (x.high > 0)
    return _outward(
        np.where(across | (x.high == 0), -np.inf, 1 / x.high),
        np.where(across | (x.low == 0), np.inf, 1 / x.low),
    )


def power(x: Interval, exponent: float) -> Interval:
    """Enclose x to a constant power. A fractional power needs x ≥ 0."""
    if exponent == 0:
        return exactly(np.ones_like(x.low))
    if exponent < 0:
        return reciprocal(power(x, -exponent))
    if exponent % 2 == 1:
        return _rising(lambda t: t**exponent, x)
    return _rising(lambda t: t**exponent, abs(x) if exponent % 2 == 0 else x, start=0.0)


def raised(base: Interval, exponent: Interval) -> Interval:
    """Enclose a power whose exponent varies."""
    return choose(base.low < 0, EVERYTHING, exp(exponent * log(base)))


def _wave(function: Callable[[Array], Array], x: Interval, crest: float) -> Interval:
    """Enclose a sine wave that has a crest at this share of each turn."""
    turns = _outward(x.low / math.tau, x.high / math.tau, ulps=4)

    def passes(phase: float) -> Mask:
        shifted = turns - phase
        return np.floor(shifted.high) >= shifted.low

    a = function(x.low)
    b = function(x.high)
    ends = _outward(np.minimum(a, b), np.maximum(a, b), _LIBRARY_ULPS)
    return Interval(
        np.where(passes(crest + 0.5), -1.0, ends.low), np.where(passes(crest), 1.0, ends.high)
    )


sqrt = partial(_rising, np.sqrt, start=0.0)
exp = partial(_rising, np.exp)
log = partial(_rising, np.log, start=0.0)
tanh = partial(_rising, np.tanh)
sin = partial(_wave, np.sin, crest=0.25)
cos = partial(_wave, np.cos, crest=0.0)


def minimum(a: Interval, b: Interval) -> Interval:
    """Enclose the smaller of two values."""
    return Interval(np.minimum(a.low, b.low), np.minimum(a.high, b.high))


def maximum(a: Interval, b: Interval) -> Interval:
    """Enclose the larger of two values."""
    return -minimum(-a, -b)
