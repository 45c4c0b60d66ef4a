"""Keep a few wild rows from steering the tuning of a mean, by winsorising their residuals.

Only tuning sees the changed y. The final fit sees the true one, and so is still that of the mean.
"""

from dataclasses import replace

import numpy as np

from kblp._data.sampling import Distinct
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.sample import Sample

REACH = 4.0  # standard deviations. Normal noise goes further once in 16,000 rows
# Of the rows, or one. More are the data's own tail, as large claims are among many of 0.
MOST_SHARE = 0.01
LEAST_FREEDOM = 0.01  # of 1 − leverage: with less, a left-out residual is mostly rounding
# A wild row that has bought a wide prior for its own rare level must not pass as merely unsure.
MOST_LEVERAGE = 0.5
_STEPS = 10  # of Huber's (1964) iteration for the standard deviation, which converges from above


def tamed(rows: Distinct, fit: FreeFit) -> Sample:
    """Return the fit's sample with these rows' y, moved to within reach of what others predict."""
    if fit.sample.loss.noise_variance is None:  # too few rows, or too little time, to learn it
        return fit.sample
    y = rows.y
    seen = fit.sample.rows.y
    freedom = np.maximum(1 - fit.leverages(len(y)) / rows.counts, LEAST_FREEDOM)
    predicted = seen - (seen - fit.f) / freedom
    errors = np.sqrt(rows.counts / fit.costs.information / np.maximum(freedom, 1 - MOST_LEVERAGE))
    distances = np.abs(y - predicted) / errors
    reach = np.inf
    for _ in range(_STEPS):
        reach = REACH * np.sqrt(np.average(np.minimum(distances, reach) ** 2, weights=rows.counts))
    ordinary = 1 - max(MOST_SHARE, 1 / rows.counts.sum())
    reach = max(reach, np.quantile(distances, ordinary, weights=rows.counts, method="inverted_cdf"))
    moved = y.clip(predicted - reach * errors, predicted + reach * errors)
    return replace(fit.sample, rows=replace(fit.sample.rows, y=moved))
