"""Tune the prior and the noise by the marginal likelihood, or evidence, of a least-squares fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from kblp._tuning.gam.prior import Columns, Prior
from kblp._util.numerics import Array

ENOUGH = 0.3  # a gain in log evidence too small to be worth another step
LONGEST_STEP = 3.0  # in any column's log variance
HALVINGS = 3
MAX_SIGNAL = 1e12  # of any column over the noise; beyond it, rounding would swamp the prior


@dataclass(frozen=True, eq=False)
class Squares:
    """The sum of squares `total - 2 pull·w + w'(gram)w`, with the intercept at its best.

    It comes from `count` observations. Their noise is known to lie within `noise_range`.
    """

    total: float
    pull: Array
    gram: Array
    count: float
    noise_range: tuple[float, float]


class Posterior:
    """The coefficients given the data, in units of their prior standard deviations."""

    def __init__(self, squares: Squares, log_variances: Array, noise: float) -> None:
        self.noise = noise
        signal = np.exp(np.minimum(log_variances - np.log(noise), 200))
        reach = np.sqrt(
            np.minimum(signal, MAX_SIGNAL / np.maximum(squares.gram.diagonal(), 1e-100))
        )
        self.scales = reach * np.sqrt(noise)
        precision = squares.gram * reach * reach[:, None]
        precision.flat[:: len(reach) + 1] += 1
        self._factor = linalg.cholesky(
            precision.T, lower=True, overwrite_a=True, check_finite=False
        )
        pull = self.scales * squares.pull / noise
        self.mean = linalg.cho_solve((self._factor, True), pull, check_finite=False)
        cost = squares.total / noise - pull @ self.mean
        self.misfit = max(cost - self.mean @ self.mean, 0.0)
        volume = 2 * np.log(self._factor.diagonal()).sum()
        self.evidence = -(cost + volume + (squares.count - 1) * np.log(noise)) / 2

    @cached_property
    def resolution(self) -> Array:
        """The identity less the covariance. Its trace counts the parameters that the data set."""
        if not len(self.mean):
            return self._factor
        lower = lapack.dpotri(self._factor, lower=True)[0]
        resolution = -(lower + lower.T)
        np.fill_diagonal(resolution, 1 - lower.diagonal())
        return np.asarray(resolution)

    def variances(self, rows: Array) -> Array:
        """Return the variance of each row's product with the coefficients; `rows` is (p, m)."""
        scaled = rows * self.scales[:, None]
        whitened = linalg.solve_triangular(self._factor, scaled, lower=True, check_finite=False)
        return np.asarray(np.sum(whitened**2, axis=0))

    def worth(self, span: slice) -> float:
        """Return how much log evidence would be lost without some columns."""
        mean = self.mean[span]
        factor = np.linalg.cholesky(np.eye(len(mean)) - self.resolution[span, span])
        surprise = linalg.solve_triangular(factor, mean, lower=True, check_finite=False)
        return float(surprise @ surprise / 2 + np.log(factor.diagonal()).sum())


def tune(
    prior: Prior, noise: float, columns: Columns, squares: Squares, steps: int
) -> tuple[Prior, Posterior]:
    """Take up to `steps` Newton-like steps towards the most probable effects and noise."""
    design, effects, slots = prior.design(columns)
    base = prior.log_variances(columns) - design @ effects
    fit = Posterior(squares, base + design @ effects, float(np.clip(noise, *squares.noise_range)))
    for _ in range(steps):
        step, factor = _step(fit, design, effects, squares)
        for length in 0.5 ** np.arange(HALVINGS):
            moved = effects + length * step
            noise = float(np.clip(fit.noise * factor**length, *squares.noise_range))
            trial = Posterior(squares, base + design @ moved, noise)
            gain = trial.evidence - fit.evidence - (moved @ moved - effects @ effects) / 2
            if gain > 0:
                fit, effects = trial, moved
                break
        if gain < ENOUGH:
            break
    found = {key: effects[slot] for key, slot in slots.items()}
    return replace(prior, effects={**prior.effects, **found}), fit


def _step(fit: Posterior, design: Array, effects: Array, squares: Squares) -> tuple[Array, float]:
    """Return a step in the effects, and a factor for the noise.

    The curvature is the mean of the expected and the observed information. For a lone variance
    that gives nearly MacKay's update, which neither overshoots nor crawls when far from the best.
    """
    resolution, mean = fit.resolution, fit.mean
    gradient = design.T @ (mean**2 - resolution.diagonal()) / 2 - effects
    information = np.outer(mean, mean)
    information += resolution
    information *= resolution
    if len(effects) <= len(mean):
        curvature = design.T @ (information @ design) / 4 + np.eye(len(effects))
        step = np.linalg.solve(curvature, gradient)
    else:  # the same by Woodbury's identity, for many features and few rows
        inner = information @ (design @ design.T) + 4 * np.eye(len(mean))
        step = gradient - np.linalg.solve(inner, information @ (design @ gradient)) @ design
    step /= max(1.0, np.abs(design @ step).max(initial=0) / LONGEST_STEP)
    freedom = max(squares.count - 1 - np.trace(resolution), 1e-3)
    return step, max(fit.misfit / freedom, 1e-3)
