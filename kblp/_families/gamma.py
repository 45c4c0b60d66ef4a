"""Positive amounts, such as costs, whose spread grows with their mean. f is the log of the mean."""

import numpy as np

from kblp._families.family import Forecast, LeftOut, Likelihood, Noise, RowCosts
from kblp._families.links import LOG, finite_exp
from kblp._util.deferred import special
from kblp._util.numerics import Array, Mask


class Gamma(Likelihood):
    """A row's variance is its squared mean times the noise's dispersion, over its weight."""

    name = "gamma"
    link = LOG
    needs = "positive numbers"
    longest_step = 2.0

    def allows(self, y: Array) -> Mask:
        """Tell which values are positive."""
        return y > 0

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half the deviances."""
        log_ratio = np.log(y) - f
        ratio = finite_exp(log_ratio)
        return RowCosts(ratio - 1 - log_ratio, 1 - ratio, ratio, np.ones(len(y)))

    def noise(self, left_out: LeftOut) -> Noise:
        """Keep the dispersion that tuning found."""
        return Noise(left_out.dispersion)

    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Return the gamma's quantiles. On the log scale, f's deviation adds to their reach."""
        shape = forecast.weights[:, None] / noise.dispersion
        shares = np.array([1 - level, 1, 1 + level]) / 2
        low, median, high = np.log(special.gammaincinv(shape, shares).clip(1e-300) / shape).T
        doubt = special.ndtri(shares[-1]) * np.hypot(forecast.deviation, forecast.drift)
        logs = [median - np.hypot(median - low, doubt), median + np.hypot(high - median, doubt)]
        return np.exp(np.add(forecast.f, logs)).T
