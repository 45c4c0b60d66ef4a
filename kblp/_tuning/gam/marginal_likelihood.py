"""Tune the prior and the dispersion by the marginal likelihood of a weighted least-squares fit."""

from functools import cached_property

import numpy as np

from kblp._components.elimination import Picks
from kblp._families.irls import QuadraticModel
from kblp._tuning.gam.prior import Prior
from kblp._tuning.gam.sample import Sample
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array, Indices

ENOUGH = 0.3  # a gain in log marginal likelihood too small to be worth another step
LONGEST_STEP = 3.0  # in any column's log variance
HALVINGS = 3
MAX_SIGNAL = 1e12  # of any column over the noise; beyond it, rounding would swamp the prior


class Posterior:
    """The coefficients given the data, in units of their prior standard deviations.

    `squares` is half the sum of squares of `count` observations, seen from coefficients of 0 and
    with the intercept at its best.

    Attributes
    ----------
    scales, mean
        The prior's standard deviations, and the posterior's mean in those units.
    misfit
        The sum of the squared residuals, over the dispersion.
    log_marginal_likelihood
        The log marginal likelihood, up to a constant.
    """

    def __init__(
        self, squares: QuadraticModel, count: float, log_variances: Array, dispersion: float
    ) -> None:
        self.dispersion = dispersion
        signal = np.exp(np.minimum(log_variances - np.log(dispersion), 200))
        largest = MAX_SIGNAL / np.maximum(squares.hessian.diagonal(), 1e-100)
        reach = np.sqrt(np.minimum(signal, largest))
        self.scales = reach * np.sqrt(dispersion)
        self._equations = NormalEquations(squares.hessian * reach * reach[:, None], 1.0)
        gradient = self.scales * squares.gradient / dispersion
        self.mean = -self._equations.solve(gradient)
        cost = 2 * squares.value / dispersion + gradient @ self.mean
        self.misfit = max(cost - self.mean @ self.mean, 0.0)
        volume = self._equations.log_determinant + (count - 1) * np.log(dispersion)
        self.log_marginal_likelihood = -(cost + volume) / 2

    @cached_property
    def influence(self) -> Array:
        """The identity less the covariance. Its trace is the effective degrees of freedom."""
        return np.eye(len(self.mean)) - self._equations.inverse

    def variances(self, rows: Array) -> Array:
        """Return the variance of each row's product with the coefficients; `rows` is (p, m)."""
        return np.asarray(
            np.square(self._equations.whiten(rows * self.scales[:, None])).sum(axis=0)
        )

    def log_bayes_factor(self, span: slice) -> float:
        """Return how much log marginal likelihood would be lost without some columns."""
        return float(np.sum(self.losses(np.r_[span])))

    def losses(self, columns: Indices) -> tuple[Array, Array]:
        """Return the log marginal likelihood that is lost as each of some columns is left out.

        They go one after the other. The first part is the worse fit. The second is never positive:
        it is the smaller Occam factor.
        """
        covariance = NormalEquations(-self.influence[np.ix_(columns, columns)], 1.0)
        return covariance.whiten(self.mean[columns]) ** 2 / 2, np.log(covariance.factor.diagonal())


def maximise(
    prior: Prior,
    dispersion: float,
    columns: Picks,
    squares: QuadraticModel,
    sample: Sample,
    steps: int,
) -> tuple[Prior, Posterior]:
    """Take up to `steps` Newton-like steps towards the most probable prior and dispersion."""
    design, values, places = prior.design(columns)
    base = prior.log_variances(columns) - design @ values

    def posterior_at(values: Array, dispersion: float) -> Posterior:
        dispersion = float(np.clip(dispersion, *sample.dispersion_range))
        return Posterior(squares, sample.count, base + design @ values, dispersion)

    best = posterior_at(values, dispersion)
    for _ in range(steps):
        step = _step(best, design, values)
        freedom = max(sample.count - 1 - np.trace(best.influence), 1e-3)
        factor = max(best.misfit / freedom, 1e-3)  # MacKay's update of the dispersion
        for length in 0.5 ** np.arange(HALVINGS):
            moved = values + length * step
            tried = posterior_at(moved, best.dispersion * factor**length)
            gain = (
                tried.log_marginal_likelihood
                - best.log_marginal_likelihood
                - (moved @ moved - values @ values) / 2
            )
            if gain > 0:
                best = tried
                values = moved
                break
        if gain < ENOUGH:
            break
    return prior.with_values({key: values[place] for key, place in places.items()}), best


def _step(posterior: Posterior, design: Array, values: Array) -> Array:
    """Return a step in the prior's hyperparameters.

    The curvature is the mean of the expected and the observed information. For a lone variance
    that gives nearly MacKay's update, which neither overshoots nor crawls when far from the best.
    """
    influence = posterior.influence
    mean = posterior.mean
    gradient = design.T @ (mean**2 - influence.diagonal()) / 2 - values
    information = np.outer(mean, mean)
    information += influence
    information *= influence
    if len(values) <= len(mean):
        curvature = design.T @ (information @ design) / 4 + np.eye(len(values))
        step = np.linalg.solve(curvature, gradient)
    else:  # the same by Woodbury's identity, for many features and few rows
        inner = information @ (design @ design.T) + 4 * np.eye(len(mean))
        step = gradient - np.linalg.solve(inner, information @ (design @ gradient)) @ design
    return step / max(1.0, np.abs(design @ step).max(initial=0) / LONGEST_STEP)
