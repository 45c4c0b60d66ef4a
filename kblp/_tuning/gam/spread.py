"""How the noise varies from row to row: a sum of curves fitted to the residuals' log squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._data.rows import Distinct
from kblp._model.spread import Spread
from kblp._tuning.gam.bases import spline_of
from kblp._tuning.gam.families import Gaussian
from kblp._tuning.gam.layouts import Layout, Numbers
from kblp._tuning.gam.learner import Plan, learn
from kblp._tuning.gam.samples import sample_of
from kblp._tuning.gam.trial import Sample, Trial
from kblp._util.numerics import Array

KNOTS = 8
FEWEST_ROWS, MAX_ROWS = 30, 4000  # fewer cannot show unequal noise, and more add little
SOFTENING = 0.05  # of the mean square: added before the logarithm, which a tiny residual would rule
EVIDENCE = 3.0  # in favour of unequal noise, below which it is taken to be equal
TRUST = 0.7  # the power of the variance by which rows are weighed: errors count alike everywhere


def residuals(rows: Distinct, trial: Trial) -> Array:
    """Return the first rows' residuals, enlarged to make up for each row's pull on its own fit."""
    leverages = trial.leverages(MAX_ROWS) / rows.counts[:MAX_ROWS]
    freedom = np.maximum(1 - leverages, 0.05)
    return np.asarray((rows.y - trial.f)[:MAX_ROWS] / np.sqrt(freedom))


def noise_of(rows: Distinct, errors: Array, layouts: Sequence[Layout], power: float) -> Gaussian:
    """Return noise of the size of the rows' errors, whose variance follows a power of theirs."""
    squares = errors**2 if errors.any() else np.ones(len(rows))
    logs = np.log(squares / np.average(squares, weights=rows.counts) + SOFTENING)
    coarse = tuple(
        replace(layout, x=x, count=KNOTS, breaks=())
        if isinstance(layout, Numbers)
        else replace(layout, x=x)
        for layout, x in zip(layouts, rows.points.T, strict=True)
    )
    sample = sample_of(replace(rows, y=logs, weights=rows.counts), Gaussian())
    trial, _ = learn(sample, Plan(coarse, search=False, rounds=0))
    variance = float(np.cov(logs, aweights=rows.counts, bias=True))
    equal = -(sample.count - 1) / 2 * (1 + np.log(max(variance, 1e-100)))
    factor = power if trial.posterior.evidence > equal + EVIDENCE else 0.0
    shape = spline_of(trial, factor)(rows.points)
    shift = np.log(np.average(squares / np.exp(shape), weights=rows.counts))
    limits = float(shape.min() + shift), float(shape.max() + shift)
    return Gaussian(Spread(spline_of(trial, factor, shift), limits))


def reweighed(rows: Distinct, layouts: Sequence[Layout], trial: Trial) -> Sample:
    """Return the trial's sample of these rows, with less weight where the noise is larger."""
    if len(rows) < FEWEST_ROWS:
        return trial.sample
    first = rows.first(MAX_ROWS)
    errors = residuals(rows, trial) * np.sqrt(first.weights / first.counts)
    size = np.sqrt(np.average(errors**2, weights=first.counts)) or 1.0
    return replace(trial.sample, family=noise_of(first, errors / size, layouts, TRUST))
