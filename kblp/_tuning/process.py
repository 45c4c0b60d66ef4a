"""The likelihood of a Gaussian process and its slopes, by which both searches learn scales."""

import numpy as np

from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array


def likelihood_of(y: Array, covariance: Array, noise: Array) -> tuple[float, Array]:
    """Return minus the log likelihood, up to a constant, and its slope in each covariance."""
    equations = NormalEquations(covariance, noise)
    inverse = equations.inverse
    alpha = inverse @ y
    return float(y @ alpha + equations.log_determinant) / 2, (inverse - np.outer(alpha, alpha)) / 2


def scale_slopes(by_log_entry: Array, scaled: Array) -> Array:
    """Return a cost's slope in each log γ, for the covariances exp(−‖z − z′‖²) with z = √γ·x.

    `by_log_entry` (m, m) is its slope in their logarithms, and `scaled` (m, d) is z.
    """
    # This is Σᵢⱼ slopeᵢⱼ·(zᵢₖ − zⱼₖ)² for every k, without an array of shape (m, m, d).
    own = by_log_entry.sum(axis=1) @ scaled**2
    return np.asarray(-2 * (own - (scaled * (by_log_entry @ scaled)).sum(axis=0)))
