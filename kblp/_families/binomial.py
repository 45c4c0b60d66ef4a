"""Proportions and classes, through the logit link. A new one is beta-binomial."""

import numpy as np

from kblp._data.observations import are_counts
from kblp._data.rows import Rows
from kblp._data.sampling import Distinct
from kblp._families.counts import LEAST_CURVATURE, Counts
from kblp._families.family import RowCosts
from kblp._families.links import LOGIT
from kblp._util.deferred import special, stats
from kblp._util.numerics import EPS, Array

_CORRELATIONS = (1e-7, 0.99)  # of two trials in a row: the beta-binomial has neither 0 nor 1
_RAREST = 1e-9  # chance of a success or a failure: the beta's shapes must be positive


class Binomial(Counts):
    """y is successes over trials, a row's weight is its trials, and f is the log odds."""

    name = "binomial"
    link = LOGIT
    needs = "proportions from 0 to 1, as successes / trials are; give the trials as exposure"
    error_name = "log loss"
    longest_step = 3.0

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half the deviances."""
        value = np.logaddexp(0, f) - y * f + special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
        curvature = special.expit(f) * special.expit(-f) + LEAST_CURVATURE
        return RowCosts(value, special.expit(f) - y, curvature, curvature)

    def deviances(self, y: Array, predicted: Array) -> Array:
        """Return the log loss, which users know better than the deviance."""
        mean = np.clip(predicted[:, 0], EPS, 1 - EPS)
        return np.asarray(-special.xlogy(y, mean) - special.xlogy(1 - y, 1 - mean))

    def scores(self, rows: Rows, predicted: Array) -> dict[str, float]:
        """Return the usual measures, and for classes the share that is misclassified."""
        found = super().scores(rows, predicted)
        if np.isin(rows.y, (0, 1)).all():
            found["misclassified"] = rows.mean((predicted[:, 0] > 0.5) != rows.y)
        return found

    def dispersion_range(self, rows: Distinct, constant_fit: float) -> tuple[float, float]:
        """Return the dispersion's range. A single trial cannot vary more than the family says."""
        least, most = super().dispersion_range(rows, constant_fit)
        are_single = are_counts(rows) and (rows.exposures == 1).all()
        return least, least if are_single else most

    def mixture_quantiles(self, shares: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the beta-binomial's quantiles, over the trials."""
        trials = np.maximum(np.round(trials), 1)
        successes = stats.betabinom.ppf(shares, trials.astype(int), *_beta_shapes(f, excess))
        return successes / trials

    def mixture_log_likelihoods(self, y: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the beta-binomial's log likelihoods."""
        a, b = _beta_shapes(f, excess)
        return special.betaln(a + y * trials, b + (1 - y) * trials) - special.betaln(a, b)


def _beta_shapes(f: Array, excess: Array) -> tuple[Array, Array]:
    mean = special.expit(f).clip(_RAREST, 1 - _RAREST)
    size = 1 / (excess * mean * (1 - mean)).clip(*_CORRELATIONS) - 1
    return mean * size, (1 - mean) * size
