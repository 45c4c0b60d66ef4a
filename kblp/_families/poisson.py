"""Counts and rates, through the log link. A new one is negative binomial."""

import numpy as np

from kblp._families.counts import LEAST_CURVATURE, Counts
from kblp._families.family import RowCosts
from kblp._families.links import LOG, finite_exp
from kblp._util.deferred import special, stats
from kblp._util.numerics import EPS, Array

# The least excess stands for none, which the mixture cannot take. At the most, the mean is already
# 0 nearly always.
_EXCESS_RANGE = (1e-12, 20.0)
_LARGEST_MEAN = 1e9  # beyond it a count is as good as continuous, and its quantiles scale with it


class Poisson(Counts):
    """y is a count over its exposure, which is the row's weight, and f is the log of its mean."""

    name = "poisson"
    link = LOG
    needs = "counts or rates, which are never negative"
    longest_step = 2.0

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half the deviances."""
        mean = finite_exp(f)
        curvature = mean + LEAST_CURVATURE * y
        return RowCosts(mean - y - y * f + special.xlogy(y, y), mean - y, curvature, curvature)

    def mixture_quantiles(self, shares: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the negative binomial's quantiles, over the exposure."""
        mean = np.exp(f) * trials
        size = _gamma_shape(excess)
        chance = np.minimum(size / (size + np.minimum(mean, _LARGEST_MEAN)), 1 - EPS / 2)
        counts = stats.nbinom.ppf(shares, size, chance)
        counts *= np.where(counts > 0, np.maximum(mean / _LARGEST_MEAN, 1), 1)
        return counts / trials

    def mixture_log_likelihoods(self, y: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the negative binomial's log likelihoods."""
        counts = y * trials
        size = _gamma_shape(excess)
        log_odds = f + np.log(trials / size)
        ways = -special.betaln(size, counts + 1) - np.log(size + counts)
        return np.asarray(ways + counts * log_odds - (size + counts) * np.logaddexp(0, log_odds))


def _gamma_shape(excess: Array) -> Array:
    """Return the shape of the gamma whose variance over its squared mean is a lognormal's."""
    return np.asarray(1 / np.expm1(excess.clip(*_EXCESS_RANGE)))
