"""Prepare rows for tuning: where it starts, and what their noise may be."""

import numpy as np

from kblp._data.observations import are_single, dispersion_of_weights, event_weight
from kblp._data.rows import Distinct
from kblp._tuning.gam.families import Binomial, Family
from kblp._tuning.gam.trial import Sample

LEAST_NOISE = 1e-10  # of y's variance. Exact data are given this much, to keep the algebra sound
MOST_NOISE = 10.0
LINK_UNIT = 1.5  # how much a log odds or a log mean is expected to vary


def sample_of(rows: Distinct, family: Family, multiple: float = 1.0) -> Sample:
    """Return counted rows as a sample that starts from their mean."""
    count = float(rows.counts.sum())
    mean = float(np.average(rows.y, weights=rows.weights))
    if family.quadratic:
        variance = np.average((rows.y - mean) ** 2, weights=rows.weights) * (np.ptp(rows.y) > 0)
        unit = float(np.sqrt(variance)) or abs(mean) or 1.0
        total = unit**2 * float(rows.weights.sum()) / count
        noise_range = LEAST_NOISE * total, MOST_NOISE * total
        return Sample(rows, family, count, noise_range, np.full(len(rows), mean), unit, multiple)
    if not family.link.low < mean < family.link.high:
        mean = abs(mean - 0.25 / count)  # its link would be infinite
    start = np.full(len(rows), family.link.forward(mean))
    costs = family.costs(rows.y, start, rows.points)
    # The second part keeps the noise above zero when y is constant.
    total = float((costs.value + 1e-4 * costs.information) @ rows.weights) / count
    noise_range = _dispersion_range(rows, family, total)
    return Sample(rows, family, count, noise_range, start, LINK_UNIT, multiple)


def _dispersion_range(rows: Distinct, family: Family, mean_cost: float) -> tuple[float, float]:
    """Return the noise's range under a link. Counts may vary more than it says, but not less."""
    most = 2 * MOST_NOISE * mean_cost
    if are_single(rows):
        least = dispersion_of_weights(rows)
        if isinstance(family, Binomial):  # a single trial cannot vary more
            return least, least
    else:
        least = event_weight(rows) or LEAST_NOISE * mean_cost
    return least, max(least, most)
