"""Set up the fit of one quantile or several, from a first fit of the mean."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from kblp._data.rows import Rows
from kblp._data.sampling import TUNING_ROWS, Distinct
from kblp._families.gaussian import Normal
from kblp._families.quantiles import Quantiles
from kblp._rules.outputs import Outputs
from kblp._tuning.gam.layouts import Levels
from kblp._tuning.gam.learner import GoOn, learn
from kblp._tuning.gam.plan import Plan
from kblp._tuning.gam.sample import RowLoss, Sample
from kblp._tuning.gam.variance import RESIDUALS, residuals, variance_function_of
from kblp._util.numerics import Array

FENCE = 1.0  # of the range of the middle nine tenths: the first fit sees no y further outside it
ROUNDING = 0.15  # of the spacing between neighbouring quantiles of the residuals
# The pinball loss follows a row less than a square does, and above all in a cell of few rows. With
# these, the range between two quantiles held its share of new rows on simulated tables.
CELLS_SHARE = 0.5  # of the cells' degrees of freedom in the fit of the mean
MOST_LEVERAGE = 0.3
MAX_TIED = 20  # features whose effect may differ between levels, when no search chooses them


def quantile_sample(
    rows: Distinct, family: Quantiles, plan: Plan, multiple: float, go_on: GoOn
) -> tuple[Sample, Plan]:
    """Return the sample and the plan for quantiles."""
    levels = np.array(family.levels)
    low, high = np.quantile(rows.y, [0.05, 0.95], method="nearest")
    reach = FENCE * (high - low) or np.inf
    winsorised = replace(rows, y=np.clip(rows.y, low - reach, high + reach))
    of_mean = replace(plan, may_level=frozenset())  # where the mean is level, the spread may not be
    pilot, _, layouts = learn(Sample.of(winsorised, Normal()), of_mean, rounds=1, go_on=go_on)
    # The pinball loss's residuals are all but signs, in which a search finds far less.
    plan = replace(plan, layouts=layouts, free=(), pilot=pilot)
    count = pilot.sample.count
    unit = pilot.sample.unit
    errors = residuals(winsorised, pilot)
    if np.abs(errors).max() <= 1e-6 * unit:
        errors[:] = 1e-6 * unit
    judged = rows.first(RESIDUALS)
    noise_variance = variance_function_of(judged, errors, plan.layouts, power=1.0)
    deviations = np.sqrt(noise_variance(rows.X))
    scores = errors / deviations[: len(errors)]
    offsets, densities, widths = _shape(scores, judged.weights, levels, count * multiple)
    outputs = Outputs(family.outputs)
    kept = rows.first(TUNING_ROWS // len(outputs)) if outputs.several else rows
    repeated = outputs.rows(kept)
    weight = float(kept.weights.mean())
    family = replace(family, densities=tuple(densities), widths=tuple(widths))
    leverage = (pilot.kernel_freedom + CELLS_SHARE * pilot.cells.freedom) / (count * multiple)
    family = replace(family, stretch=1 / (1 - min(leverage, MOST_LEVERAGE)))
    dispersion = _overlap(levels) * rows.weights.sum() / count / weight
    sample = Sample(
        repeated,
        RowLoss(family, noise_variance, dispersion=weight),
        len(repeated),
        kept.counts,
        kept.copies,
        (dispersion, dispersion),
        start=(pilot.f + offsets[:, None] * deviations)[:, : len(kept)].ravel(),
        unit=unit,
        multiple=multiple * rows.weights.sum() / kept.weights.sum(),
    )
    return sample, _with_level(plan, repeated, levels) if outputs.several else plan


def _shape(errors: Array, weights: Array, levels: Array, count: float) -> tuple[Array, ...]:
    """Return the errors' quantiles, their density there, and how far to round the loss's corner."""

    weights = weights / weights.max()  # equal weights then sum exactly, whatever their size

    def quantiles(at: Array) -> Array:
        return np.quantile(errors, at, weights=weights, method="inverted_cdf")

    tails = np.minimum(levels, 1 - levels)
    window = np.minimum(0.8 * tails, np.sqrt(tails) * len(errors) ** (-1 / 3))
    normal = ndtri(levels + window) - ndtri(levels - window)
    # Ties could make the spacing zero, and a few rows could make it anything.
    spacing = np.clip(
        quantiles(levels + window) - quantiles(levels - window), normal / 4, 4 * normal
    )
    widths = ROUNDING * spacing * (len(errors) / count) ** (1 / 3)
    return quantiles(levels), 2 * window / spacing, widths


def _overlap(levels: Array) -> float:
    """Return how many times over the levels count a row: the correlations' mean row sum."""
    log_odds = np.log(levels / (1 - levels))
    return float(np.exp(-np.abs(log_odds[:, None] - log_odds) / 2).sum() / len(levels))


def _with_level(plan: Plan, rows: Rows, levels: Array) -> Plan:
    """Add the level as a feature. On the scale of normal scores, a shift in spread is straight."""
    scores = ndtri(levels)
    last = len(plan.layouts)
    level = Levels(rows.X[:, -1], len(levels), (scores - scores[0]) / np.ptp(scores))
    layouts = [replace(each, x=x) for each, x in zip(plan.layouts, rows.X.T, strict=False)]
    tied = () if plan.search else tuple((j, last) for j in range(min(last, MAX_TIED)))
    return replace(plan, layouts=(*layouts, level), required=plan.required + tied)
