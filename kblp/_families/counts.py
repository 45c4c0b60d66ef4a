"""What proportions and counts share: y is a count over its trials, whose mean is itself random.

The variance of that mean, on the link's scale, is the *excess*. It is the noise's dispersion.
"""

from abc import abstractmethod

import numpy as np

from kblp._data.observations import are_counts, dispersion_of_weights, event_weight
from kblp._data.sampling import Distinct
from kblp._families.family import ABSORBED_DEVIATION, Forecast, LeftOut, Likelihood, Noise
from kblp._util.numerics import Array

LEAST_CURVATURE = 1e-10  # keeps a row's weight in IRLS above zero where f is far out
_EXCESSES = np.append(0.0, np.geomspace(1e-6, 30, 350))  # neighbours differ by 5%
_CLEAR_GAIN = 2.0  # the log likelihood that an excess must gain: two standard errors


class Counts(Likelihood):
    """A family of counts. A subclass gives the distribution of one whose mean varies."""

    @abstractmethod
    def mixture_quantiles(self, shares: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the quantiles of a count over its trials. The arguments broadcast."""

    @abstractmethod
    def mixture_log_likelihoods(self, y: Array, f: Array, excess: Array, trials: Array) -> Array:
        """Return the log likelihood of each y, up to a term in y alone."""

    def dispersion_range(self, rows: Distinct, constant_fit: float) -> tuple[float, float]:
        """Return the dispersion's range. Counts may vary more than the family says, not less."""
        least, most = super().dispersion_range(rows, constant_fit)
        least = dispersion_of_weights(rows) if are_counts(rows) else event_weight(rows) or least
        return least, max(least, most)

    def observation_weights(self, rows: Distinct) -> Array:
        """Return each row's trials."""
        return rows.exposures if are_counts(rows) else rows.unit_weights

    def noise(self, left_out: LeftOut) -> Noise:
        """Return the likeliest excess, if it is clear."""
        rows = left_out.rows
        mixed = np.minimum(left_out.variance, ABSORBED_DEVIATION**2)
        likelihoods = [
            rows.counts
            @ self.mixture_log_likelihoods(rows.y, left_out.f, mixed + excess, left_out.weights)
            for excess in _EXCESSES
        ]
        best = int(np.argmax(likelihoods))
        clear = likelihoods[best] > likelihoods[0] + _CLEAR_GAIN
        return Noise(float(_EXCESSES[best]) if clear else 0.0)

    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Return quantiles of the mixture."""
        shares, f, variance = forecast.absorbed(level)
        excess = variance + noise.dispersion
        return self.mixture_quantiles(shares, f, excess, forecast.weights[:, None])
