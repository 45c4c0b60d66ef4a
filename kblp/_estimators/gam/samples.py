"""Prepare rows for tuning: how many observations they are, and what their noise may be."""

import numpy as np

from kblp._estimators.gam.families import Binomial, Family
from kblp._estimators.gam.rows import Rows
from kblp._estimators.gam.trial import Sample
from kblp._util.inputs import Array

LEAST_NOISE = 1e-10  # of y's variance. Exact data are given this much, to keep the algebra sound
MOST_NOISE = 10.0
SHARED = 0.75  # distinct values per row, below which equal rows are taken to arise by chance
LINK_UNIT = 1.5  # how much a log odds or a log mean is expected to vary


def sample_of(rows: Rows, family: Family, multiple: float = 1.0) -> Sample:
    """Return distinct rows as a sample that starts from their mean."""
    count, mean = observations(rows), float(np.average(rows.y, weights=rows.weights))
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
    noise_range = LEAST_NOISE * total, 2 * MOST_NOISE * total
    if isinstance(family, Binomial) and np.isin(rows.y, (0, 1)).all():
        # Single trials say nothing of the noise. Weights below 1 can only be relative.
        noise_range = (min(1.0, float(rows.weights.mean())),) * 2
    elif _whole(rows.y * rows.weights):  # counts may vary more than their family says, not less
        noise_range = 1.0, max(1.0, noise_range[1])
    return Sample(rows, family, count, noise_range, start, LINK_UNIT, multiple)


def observations(rows: Rows) -> float:
    """Return how many independent observations some distinct rows stand for.

    As a rule a repeated row is a copy, and taking it for a second measurement would make the noise
    seem to be zero. But where both points and targets take few values, equal rows are to be
    expected, and whole weights count them.
    """
    few = SHARED * len(rows)
    if _whole(rows.weights) and len(np.unique(rows.y)) < few:
        points = np.nan_to_num(rows.points, nan=np.inf)
        if len(np.unique(points, axis=0)) < few:
            return float(rows.weights.sum())
    return float(len(rows))


def _whole(values: Array) -> bool:
    return np.allclose(values, np.round(values), rtol=1e-6, atol=0)
