"""Links, which map a mean that must stay in a range to a scale on which f is free."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from kblp._util.deferred import special
from kblp._util.numerics import Array, Axes

_LARGEST_LOG = 300.0  # its exponential can still be squared


@dataclass(frozen=True)
class Link:
    """An increasing map from the means between `low` and `high` to all numbers.

    `slopes` gives the inverse's first and second derivatives, as functions of the mean.
    """

    name: str
    low: float
    high: float
    forward: Callable[..., Array] = field(compare=False, repr=False)
    inverse: Callable[..., Array] = field(compare=False, repr=False)
    slopes: Callable[[Array], tuple[Array, Array]] = field(compare=False, repr=False)

    def derivative(self, linked: Array, along: Callable[[Axes], Array], axes: Axes) -> Array:
        """Return the mean or a derivative of it, given its link and what differentiates that."""
        means = self.inverse(linked)
        if not axes:
            return means
        slope, bend = self.slopes(means)
        result = slope * along(axes)
        if axes[1:] and bend.any():
            result += bend * along(axes[:1]) * along(axes[1:])
        return result

    def steepest(self, low: float, high: float) -> float:
        """Return the largest slope of the inverse between two places on the link's scale."""
        places = np.array([low, min(max(0.0, low), high), high])  # the logit's is steepest at 0
        with np.errstate(over="ignore"):
            return float(self.slopes(self.inverse(places))[0].max())


def _logit(mean: Array) -> Array:
    return np.asarray(special.logit(mean))


def _expit(linked: Array) -> Array:
    """Return 1 / (1 + exp(−t)). SciPy's own would double the time that `kblp predict` takes."""
    with np.errstate(over="ignore"):
        return cast(Array, 1 / (1 + np.exp(-linked)))


def _straight(mean: Array) -> tuple[Array, Array]:
    return np.ones_like(mean), np.zeros_like(mean)


def _logistic(mean: Array) -> tuple[Array, Array]:
    slope = mean * (1 - mean)
    return slope, slope * (1 - 2 * mean)


def _exponential(mean: Array) -> tuple[Array, Array]:
    return mean, mean


IDENTITY = Link("identity", -math.inf, math.inf, np.positive, np.positive, _straight)
LOGIT = Link("logit", 0.0, 1.0, _logit, _expit, _logistic)
LOG = Link("log", 0.0, math.inf, np.log, np.exp, _exponential)


def finite_exp(f: Array) -> Array:
    """Return exp(f). A trial step may go far, and its cost must then be huge, but not infinite."""
    return np.exp(np.clip(f, -_LARGEST_LOG, _LARGEST_LOG))
