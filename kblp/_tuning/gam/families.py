"""What a row costs, as a function of its target y and of f on the link's scale."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from kblp._families.links import IDENTITY, LOG, LOGIT, Link
from kblp._model.spread import Spread
from kblp._util.numerics import Array

MAX_LOG_MEAN = 300.0  # a trial step may go far; its cost must be huge, not infinite
STIFFNESS = 3e-3
FLATTEST = 1e-10  # keeps a row's curvature above zero where f is far out


class Costs(NamedTuple):
    """Each row's cost, its slope downhill, its curvature, and the mean of that over y."""

    value: Array
    pull: Array
    curvature: Array
    information: Array


class Family:
    """A negative log likelihood, up to a constant and to the factor 1/noise."""

    link: ClassVar[Link] = IDENTITY
    quadratic: ClassVar[bool] = False
    longest_step: ClassVar[float] = np.inf  # in f, over which a quadratic can stand for the cost

    def costs(self, y: Array, f: Array, points: Array) -> Costs:
        """Return the costs of the rows at `points`."""
        raise NotImplementedError

    def scaled(self, factor: float) -> "Family":
        """Return the family in which y and f cost the same when both are multiplied by `factor`."""
        assert factor == 1, "under a link, y has no unit"
        return self


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """Squared error, in units of `scale`. Where the noise is unequal, `spread` says how."""

    spread: Spread | None = None
    scale: float = 1.0
    quadratic = True

    def variances(self, points: Array) -> Array:
        """Return the noise's variance at some points, up to a factor."""
        shape = self.spread.variances(points) if self.spread else np.ones(len(points))
        return self.scale**2 * shape

    def scaled(self, factor: float) -> "Gaussian":
        """Return the family for y times `factor`."""
        return replace(self, scale=self.scale * factor)

    def costs(self, y: Array, f: Array, points: Array) -> Costs:
        """Return the costs of the rows at `points`."""
        precision = 1 / self.variances(points)
        return Costs(precision * (y - f) ** 2 / 2, precision * (y - f), precision, precision)


class Binomial(Family):
    """Half the deviance of a proportion, where f is the log odds."""

    link = LOGIT
    longest_step = 3.0

    def costs(self, y: Array, f: Array, points: Array) -> Costs:
        """Return the costs of the rows at `points`."""
        value = np.logaddexp(0, f) - y * f + xlogy(y, y) + xlogy(1 - y, 1 - y)
        curvature = expit(f) * expit(-f) + FLATTEST
        return Costs(value, y - expit(f), curvature, curvature)


class Poisson(Family):
    """Half the deviance of a count, where f is the logarithm of its mean."""

    link = LOG
    longest_step = 2.0

    def costs(self, y: Array, f: Array, points: Array) -> Costs:
        """Return the costs of the rows at `points`."""
        mean = np.exp(np.clip(f, -MAX_LOG_MEAN, MAX_LOG_MEAN))
        curvature = mean + FLATTEST * y
        return Costs(mean - y - y * f + xlogy(y, y), y - mean, curvature, curvature)


@dataclass(frozen=True, eq=False)
class Pinball(Family):
    """The pinball loss with its corner rounded, scaled to act as a log likelihood.

    With several levels, the last feature of a point says which. Residuals are measured in units
    of the standard deviation of `noise`. In those units, `densities` holds the residuals' density
    at each level's quantile, and `widths` how far each corner is rounded.
    """

    levels: Array
    densities: Array
    widths: Array
    noise: Gaussian

    def scaled(self, factor: float) -> "Pinball":
        """Return the family for y times `factor`."""
        return replace(self, noise=self.noise.scaled(factor))

    def costs(self, y: Array, f: Array, points: Array) -> Costs:
        """Return the costs of the rows at `points`."""
        which = np.zeros(len(y), int)
        if len(self.levels) > 1:
            points, which = points[:, :-1], points[:, -1].astype(int)
        level, density, width = self.levels[which], self.densities[which], self.widths[which]
        unit = np.sqrt(self.noise.variances(points))
        # With this price the slope's variance equals the mean curvature, as in a likelihood.
        price, r = density / (level * (1 - level)), (y - f) / unit / width
        # Far from the corner the loss is straight. A little curvature keeps Newton's step within
        # a multiple of the residual.
        bend = expit(r) * expit(-r) + STIFFNESS / (1 + np.abs(r))
        return Costs(
            price * width * (level * r + np.logaddexp(0, -r)),
            price * (level - expit(-r)) / unit,
            price * bend / width / unit**2,
            price * density / unit**2,
        )


FAMILIES: dict[str, Family] = {"gaussian": Gaussian(), "binomial": Binomial(), "poisson": Poisson()}
