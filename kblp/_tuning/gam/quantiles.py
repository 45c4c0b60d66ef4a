"""Set up the fit of one quantile or several, from a first fit of the mean."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from kblp._data.rows import TUNING_ROWS, Distinct, Rows
from kblp._tuning.gam.families import Gaussian, Pinball
from kblp._tuning.gam.layouts import Levels
from kblp._tuning.gam.learner import Plan, learn
from kblp._tuning.gam.samples import sample_of
from kblp._tuning.gam.spread import MAX_ROWS, noise_of, residuals
from kblp._tuning.gam.trial import Sample
from kblp._util.numerics import Array

FENCE = 1.0  # of the range of the middle nine tenths: the first fit sees no y further outside it
ROUNDING = 0.15  # of the gap between neighbouring quantiles of the residuals
MAX_TIED = 20  # features whose effect may differ between levels, when no search chooses them


def quantile_sample(
    rows: Distinct, levels: Array, plan: Plan, multiple: float, go_on: Callable[[str], bool]
) -> tuple[Sample, Plan]:
    """Return the sample and the plan for quantiles. Several levels become one more feature."""
    low, high = np.quantile(rows.y, [0.05, 0.95], method="nearest")
    reach = FENCE * (high - low) or np.inf
    fenced = replace(rows, y=np.clip(rows.y, low - reach, high + reach))
    tame = sample_of(fenced, Gaussian())
    first, _ = learn(tame, replace(plan, rounds=1), go_on=go_on)
    errors = residuals(fenced, first)
    errors = (
        errors
        if np.abs(errors).max() > 1e-6 * tame.unit
        else np.full(len(errors), 1e-6 * tame.unit)
    )
    judged = rows.first(MAX_ROWS)
    noise = noise_of(judged, errors, plan.layouts, power=1.0)
    units = np.sqrt(noise.variances(rows.points))
    offsets, densities, widths = _shape(
        errors / units[: len(errors)], judged.weights, levels, tame.count * multiple
    )

    kept = rows.first(TUNING_ROWS // len(levels)) if len(levels) > 1 else rows
    start = (first.f + offsets[:, None] * units)[:, : len(kept)].ravel()
    multiple *= rows.weights.sum() / kept.weights.sum()
    overlap = _overlap(levels) * rows.weights.sum() / tame.count
    stacked = kept.at_levels(len(levels)) if len(levels) > 1 else kept
    if len(levels) > 1:
        plan = _with_level(plan, stacked, levels)
    family = Pinball(levels, densities, widths, noise)
    sample = Sample(stacked, family, len(stacked), (overlap, overlap), start, tame.unit, multiple)
    return sample, plan


def _shape(errors: Array, weights: Array, levels: Array, count: float) -> tuple[Array, ...]:
    """Return the errors' quantiles, their density there, and how far to round the loss's corner."""

    weights = weights / weights.max()  # equal weights then sum exactly, whatever their size

    def quantiles(at: Array) -> Array:
        return np.asarray(np.quantile(errors, at, weights=weights, method="inverted_cdf"))

    tails = np.minimum(levels, 1 - levels)
    window = np.minimum(0.8 * tails, np.sqrt(tails) * len(errors) ** (-1 / 3))
    normal = ndtri(levels + window) - ndtri(levels - window)
    # Ties could make the gap zero, and a few rows could make it anything.
    gap = np.clip(quantiles(levels + window) - quantiles(levels - window), normal / 4, 4 * normal)
    widths = ROUNDING * gap * (len(errors) / count) ** (1 / 3)
    return quantiles(levels), 2 * window / gap, widths


def _overlap(levels: Array) -> float:
    """Return how many times over the levels count a row: the correlations' mean row sum."""
    log_odds = np.log(levels / (1 - levels))
    return float(np.exp(-np.abs(log_odds[:, None] - log_odds) / 2).sum() / len(levels))


def _with_level(plan: Plan, rows: Rows, levels: Array) -> Plan:
    """Add the level as a feature. On the scale of normal scores, a shift in spread is straight."""
    scores, last = ndtri(levels), len(plan.layouts)
    level = Levels(rows.points[:, -1], len(levels), (scores - scores[0]) / np.ptp(scores))
    layouts = [replace(each, x=x) for each, x in zip(plan.layouts, rows.points.T, strict=False)]
    tied = () if plan.search else tuple((j, last) for j in range(min(last, MAX_TIED)))
    return replace(plan, layouts=(*layouts, level), required=plan.required + tied)
