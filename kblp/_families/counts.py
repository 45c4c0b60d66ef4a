"""The distribution of a count whose mean is itself random: negative binomial or beta-binomial.

`excess` is the variance of that mean on the link's scale. A count has `trials` times the mean, as
with an exposure.
"""

import numpy as np
from scipy.special import betaln

from kblp._families.links import LOG, Link
from kblp._util.numerics import Array

_NO_EXCESS = 1e-12  # a variance this small stands for none, which the mixtures cannot take
_MOST_EXCESS = 20.0  # a gamma of shape e⁻²⁰ is already 0 nearly always
_CORRELATIONS = (1e-7, 0.99)  # of two trials in a row: the beta-binomial has neither 0 nor 1
_RAREST = 1e-9  # chance of a success or a failure: the beta's shapes must be positive
_LARGEST_MEAN = 1e9  # beyond it a count is as good as continuous, and its quantiles scale with it


def quantiles(link: Link, shares: Array, f: Array, excess: Array, trials: Array) -> Array:
    """Return the quantiles of a count over its trials. The arguments broadcast."""
    from scipy import stats  # slow to import

    if link is LOG:
        mean = np.exp(f) * trials
        size = _gamma_shape(excess)
        chance = np.minimum(size / (size + np.minimum(mean, _LARGEST_MEAN)), 1 - 1e-16)
        counts = stats.nbinom.ppf(shares, size, chance)
        counts *= np.where(counts > 0, np.maximum(mean / _LARGEST_MEAN, 1), 1)
        return np.asarray(counts / trials)
    trials = np.maximum(np.round(trials), 1)
    shapes = _beta_shapes(link.inverse(f), excess)
    return np.asarray(stats.betabinom.ppf(shares, trials.astype(int), *shapes) / trials)


def log_likelihoods(link: Link, y: Array, f: Array, excess: Array, trials: Array) -> Array:
    """Return the log likelihood of each y, a count over its trials, up to a term in y alone."""
    if link is LOG:
        counts = y * trials
        size = _gamma_shape(excess)
        log_odds = f + np.log(trials / size)
        ways = -betaln(size, counts + 1) - np.log(size + counts)
        return np.asarray(ways + counts * log_odds - (size + counts) * np.logaddexp(0, log_odds))
    a, b = _beta_shapes(link.inverse(f), excess)
    return np.asarray(betaln(a + y * trials, b + (1 - y) * trials) - betaln(a, b))


def _gamma_shape(excess: Array) -> Array:
    """Return the shape of the gamma whose variance over its squared mean is a lognormal's."""
    return np.asarray(1 / np.expm1(excess.clip(_NO_EXCESS, _MOST_EXCESS)))


def _beta_shapes(mean: Array, excess: Array) -> tuple[Array, Array]:
    mean = mean.clip(_RAREST, 1 - _RAREST)
    size = 1 / (excess * mean * (1 - mean)).clip(*_CORRELATIONS) - 1
    return mean * size, (1 - mean) * size
