"""A first guess at the widths and the noise, from the marginal likelihood of a Gaussian process.

Cross-validation cannot search d widths at once, but this likelihood has a cheap gradient.
"""

import math
import time
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from kblp._components.bumps.bumps import gaussian
from kblp._data.canonical import merged, size_of_y, standardized, tame
from kblp._data.rows import Rows, moments_of
from kblp._tuning.process import likelihood_of, scale_slopes
from kblp._util.numerics import EPS, Array
from kblp._util.threads import own_threads

_MAX_ROWS = 400  # a step costs their cube
_MAX_STEPS = 60
_ENOUGH = 1e-6  # a relative gain in likelihood that no longer changes the widths much
# Normal priors on each log γ, round the usual width, and on the log of the noise's variance. They
# keep a few rows from settling many widths, or from passing for free of noise by chance.
_WIDTH_DEVIATION = 2.0
_NOISE_DEVIATION = 5.0
_USUAL_NOISE = 0.1
# Bounds on γ and on the variances of the signal and the noise, for standardised X and y.
_BOUNDS = np.log([(1e-5, 1e2), (1e-2, 1e5), (1e-12, 1e1)])
_JITTER = 4 * EPS  # of the signal's variance, per row: what lets the covariance matrix factorise


@dataclass(frozen=True, eq=False)
class Process:
    """γ for each standardised feature, shape (d,), and the deviations of f and of the noise."""

    gammas: Array
    signal: float
    noise: float


def likeliest_process(table: Rows, deadline: float) -> Process:
    """Return the most probable process, or the best found when `time.time` passes the deadline."""

    def on_time(intermediate_result: OptimizeResult) -> None:
        if time.time() > deadline:
            raise StopIteration

    some = merged(tame(table)).at_most(_MAX_ROWS)
    varying = some.varying
    gammas = np.full(len(varying), 1 / max(int(varying.sum()), 1))
    logs = _usual_logs(int(varying.sum()))
    mean, deviation = moments_of(some.y, some.weights)
    if deviation and varying.any() and time.time() < deadline:
        X = standardized(table, some.X)[:, varying]
        y = (some.y - mean) / deviation
        with own_threads():
            logs = minimize(
                _cost,
                logs,
                args=(X, y, some.weights.mean() / some.weights),
                jac=True,
                method="L-BFGS-B",
                bounds=_BOUNDS[[0] * X.shape[1] + [1, 2]].tolist(),
                options={"maxiter": _MAX_STEPS, "ftol": _ENOUGH},
                callback=on_time,
            ).x
    # Two digits are more than the data determine, and hide the rounding of a change of units.
    *gammas[varying], signal, noise = [float(f"{value:.2g}") for value in np.exp(logs)]
    return Process(gammas, math.sqrt(signal) * size_of_y(some), math.sqrt(noise) * size_of_y(some))


def _usual_logs(features: int) -> Array:
    return np.log([1 / features for _ in range(features)] + [1.0, _USUAL_NOISE])


def _cost(logs: Array, X: Array, y: Array, noise_factors: Array) -> tuple[float, Array]:
    """Return minus the log posterior and its gradient, in the logs of (γ..., signal, noise)."""
    *gammas, signal, noise = np.exp(logs)
    scaled = X * np.sqrt(gammas)
    smooth = signal * gaussian(scaled, scaled)
    smooth[np.diag_indices(len(y))] *= 1 + _JITTER * len(y)
    cost, by_entry = likelihood_of(y, smooth, noise * noise_factors)
    deviations = np.append(np.full(len(gammas), _WIDTH_DEVIATION), [np.inf, _NOISE_DEVIATION])
    prior = (logs - _usual_logs(len(gammas))) / deviations
    gradient = by_entry * smooth
    variances = gradient.sum(), noise * np.diag(by_entry) @ noise_factors
    slopes = np.append(scale_slopes(gradient, scaled), variances)
    return float(cost + prior @ prior / 2), prior / deviations + slopes
