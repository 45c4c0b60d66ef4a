"""How the noise varies from row to row: a sum of curves fitted to the residuals' log squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._estimators.gam.bases import spline_of
from kblp._estimators.gam.families import Gaussian
from kblp._estimators.gam.layouts import Layout, Numbers
from kblp._estimators.gam.learner import Plan, learn
from kblp._estimators.gam.rows import Rows
from kblp._estimators.gam.samples import sample_of
from kblp._estimators.gam.trial import Sample, Trial
from kblp._util.inputs import Array

KNOTS = 8
FEWEST_ROWS, MAX_ROWS = 30, 4000  # fewer cannot show unequal noise, and more add little
SOFTENING = 0.05  # of the mean square: added before the logarithm, which a tiny residual would rule
EVIDENCE = 3.0  # in favour of unequal noise, below which it is taken to be equal
TRUST = 0.7  # the power of the variance by which rows are weighed: errors count alike everywhere


def residuals(trial: Trial) -> Array:
    """Return the first rows' residuals, enlarged to make up for each row's pull on its own fit."""
    freedom = np.maximum(1 - trial.leverages(MAX_ROWS), 0.05)
    return np.asarray((trial.sample.rows.y - trial.f)[:MAX_ROWS] / np.sqrt(freedom))


def noise_of(rows: Rows, errors: Array, layouts: Sequence[Layout], power: float) -> Gaussian:
    """Return noise of the errors' size, whose variance follows a power of theirs."""
    rows = rows[: len(errors)]
    squares = errors**2 if errors.any() else np.ones(len(rows))
    logs = np.log(squares / squares.mean() + SOFTENING)
    first = Rows(rows.points, logs, np.ones(len(rows)))
    coarse = tuple(
        replace(layout, x=x, count=KNOTS, breaks=())
        if isinstance(layout, Numbers)
        else replace(layout, x=x)
        for layout, x in zip(layouts, first.points.T, strict=True)
    )
    trial, _ = learn(sample_of(first, Gaussian()), Plan(coarse, search=False, rounds=0))
    equal = -(len(first) - 1) / 2 * (1 + np.log(max(first.y.var(), 1e-100)))
    factor = power if trial.posterior.evidence > equal + EVIDENCE else 0.0
    shape = Gaussian(spline_of(trial, factor)).variances(rows.points)
    return Gaussian(spline_of(trial, factor, np.log(np.mean(squares / shape))))


def reweighed(layouts: Sequence[Layout], trial: Trial) -> Sample:
    """Return the trial's sample, with less weight where the noise is larger."""
    rows = trial.sample.rows
    if len(rows) < FEWEST_ROWS:
        return trial.sample
    errors = residuals(trial) * np.sqrt(rows.weights[:MAX_ROWS])
    size = np.sqrt(np.mean(errors**2)) or 1.0
    return replace(trial.sample, family=noise_of(rows, errors / size, layouts, TRUST))
