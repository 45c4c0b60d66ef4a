"""Any number, by least squares. Intervals go by the ranks of the errors, whatever their shape."""

import math

import numpy as np

from kblp._families.family import Forecast, LeftOut, Likelihood, Noise, RowCosts
from kblp._util.deferred import special
from kblp._util.numerics import Array

_KEPT_ERRORS = 999
_LOPSIDED = 200  # errors; fewer cannot place each end of an interval by itself


class Normal(Likelihood):
    """Half the squared error. The noise's dispersion is the variance of a row of weight 1."""

    name = "gaussian"
    error_name = "RMSE"
    quadratic = True

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half the squared errors."""
        ones = np.ones(len(y))
        return RowCosts((f - y) ** 2 / 2, f - y, ones, ones)

    def noise(self, left_out: LeftOut) -> Noise:
        """Keep the errors of all the observations, or as many quantiles of them as a file holds."""
        own = left_out.dispersion / left_out.weights / left_out.optimism**2
        errors = (left_out.rows.y - left_out.f) / np.sqrt(left_out.variance + own)
        counts = left_out.rows.counts
        if counts.sum() <= _KEPT_ERRORS:
            kept = np.sort(np.repeat(errors, counts.round().astype(int)))
        else:
            shares = np.arange(1, _KEPT_ERRORS + 1) / (_KEPT_ERRORS + 1)
            kept = np.quantile(errors, shares, weights=counts, method="inverted_cdf")
        return Noise(left_out.dispersion, tuple(kept.tolist()))

    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Return the range of the known errors, at each row's own scale."""
        scale = np.hypot(forecast.deviation, np.sqrt(noise.dispersion / forecast.weights))
        ends = np.outer(scale, _error_range(np.sort(noise.errors), level))
        # The errors were ranked among the rows, and may be lopsided. The drift is not.
        drift = special.ndtri(0.5 + level / 2) * forecast.drift[:, None]
        widening = np.hypot(ends, drift) - np.abs(ends)
        return np.asarray(forecast.f[:, None] + ends + widening * (-1, 1))


def _error_range(errors: Array, level: float) -> tuple[float, float]:
    """Return the range that holds a share `level` of new errors, by the ranks of the known."""
    one_sided = 0.5 + level / 2
    if len(errors) >= _LOPSIDED:
        return -_above(-errors[::-1], one_sided, one_sided), _above(errors, one_sided, one_sided)
    reach = _above(np.sort(np.abs(errors)), level, one_sided)
    return -reach, reach


def _above(ordered: Array, share: float, normal_share: float) -> float:
    """Return what a new value stays below with this chance. Past the last, tails are normal."""
    count = len(ordered)
    rank = share * (count + 1)
    if rank <= count:
        return float(np.interp(rank, np.arange(1, count + 1), ordered))
    last = 1 - (1 - normal_share) / (1 - share) / (count + 1)
    return float(
        max(ordered[-1] / special.ndtri(max(last, 0.75)), math.ulp(0)) * special.ndtri(normal_share)
    )
