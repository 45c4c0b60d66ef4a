"""How the noise varies from row to row: a sum of curves fitted to the residuals' log squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._data.sampling import Distinct
from kblp._families.gaussian import Normal
from kblp._model.uncertainty import VarianceFunction
from kblp._tuning.gam.bases import function_of
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.layouts import Layout, Numbers
from kblp._tuning.gam.learner import learn
from kblp._tuning.gam.plan import Plan
from kblp._tuning.gam.sample import Sample
from kblp._util.numerics import Array

KNOTS = 8
FEWEST_ROWS = 30  # fewer cannot show unequal noise
RESIDUALS = 4000  # that judge the noise; they place a 90% interval's ends to half a per cent
SOFTENING = 0.05  # of the mean square: added before the logarithm, which a tiny residual would rule
CLEAR_GAIN = 3.0  # in log marginal likelihood, below which the noise is taken to be equal
TRUST = 0.7  # the power of the variance by which rows are weighed: errors count alike everywhere


def residuals(rows: Distinct, fit: FreeFit) -> Array:
    """Return the first rows' residuals, enlarged to make up for their leverage."""
    leverages = fit.leverages(RESIDUALS) / rows.counts[:RESIDUALS]
    freedom = np.maximum(1 - leverages, 0.05)
    return (fit.sample.rows.y - fit.f)[:RESIDUALS] / np.sqrt(freedom)


def variance_function_of(
    rows: Distinct, errors: Array, layouts: Sequence[Layout], power: float
) -> VarianceFunction:
    """Return variances of the size of the rows' squared errors, which follow a power of those."""
    squares = errors**2 if errors.any() else np.ones(len(rows))
    logs = np.log(squares / np.average(squares, weights=rows.counts) + SOFTENING)
    coarse = tuple(
        replace(layout, x=x, count=KNOTS, breaks=())
        if isinstance(layout, Numbers)
        else replace(layout, x=x)
        for layout, x in zip(layouts, rows.X.T, strict=True)
    )
    sample = Sample.of(replace(rows, y=logs, weights=rows.counts), Normal())
    fit = learn(sample, Plan(coarse), rounds=0).fit
    variance = float(np.cov(logs, aweights=rows.counts, bias=True))
    if_equal = -(sample.count - 1) / 2 * (1 + np.log(max(variance, 1e-100)))
    factor = power if fit.posterior.log_marginal_likelihood > if_equal + CLEAR_GAIN else 0.0
    shape = function_of(fit, factor)(rows.X)
    shift = np.log(np.average(squares / np.exp(shape), weights=rows.counts))
    limits = float(shape.min() + shift), float(shape.max() + shift)
    return VarianceFunction(function_of(fit, factor, shift), limits)


def reweighed(rows: Distinct, layouts: Sequence[Layout], fit: FreeFit) -> Sample:
    """Return the fit's sample of these rows, with less weight where the noise is larger."""
    if len(rows) < FEWEST_ROWS:
        return fit.sample
    first = rows.first(RESIDUALS)
    errors = residuals(rows, fit) * np.sqrt(first.weights / first.counts)
    size = np.sqrt(np.average(errors**2, weights=first.counts)) or 1.0
    noise_variance = variance_function_of(first, errors / size, layouts, TRUST)
    return replace(fit.sample, loss=replace(fit.sample.loss, noise_variance=noise_variance))
