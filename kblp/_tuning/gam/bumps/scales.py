"""Learn a scale for each of the kernel's features, by the marginal likelihood of a few rows.

The kernel competes with the splines of the same features. So the process has their covariance
too, times a factor that is learnt with the scales: a smooth function needs them no longer.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from kblp._components.bumps.bumps import gaussian
from kblp._tuning.process import likelihood_of, scale_slopes
from kblp._util.numerics import Array, Indices

MAX_STEPS = 60
ENOUGH = 0.02  # a gain in log marginal likelihood that is not worth another step
# Normal priors on logarithms. A feature may well be of no use, and splines of none at all.
GAMMA_DEVIATION = 4.0
SIGNAL_DEVIATION = 4.0
SPLINES_DEVIATION = 8.0
NOISE_DEVIATION = 5.0
KNOWN_NOISE_DEVIATION = 0.01  # where the family fixes the dispersion
FURTHEST = 4.0  # deviations from the prior's mean
FIRST_SPLINES = -1.5  # deviations. From near 0, the search would never leave the splines' own fit
# The mean of ‖z − z′‖² between two rows that the prior expects. The search starts there too, and
# finds its way from a wide kernel to a narrow one, but seldom back.
USUAL_DISTANCE = 0.1
JITTER = 1e-12  # of the covariance's diagonal, so that it factorises


class Scales(NamedTuple):
    """A kernel's γ for each feature and its variance, and the log marginal likelihood it gains.

    `splines` and `noise` are the factors by which those variances change beside it.
    """

    gammas: Array
    signal: float
    splines: float
    noise: float
    gain: float


@dataclass(frozen=True, eq=False)
class Process:
    """Some rows, of which the splines and the kernel are to explain `y` (m,).

    Attributes
    ----------
    z, features
        Their coordinates (m, k), and which of the kernel's features each coordinate belongs to.
    splines, noise
        The splines' prior covariance (m, m), and each row's variance (m,).
    known_noise
        Whether the family says how large that is.
    """

    y: Array
    z: Array
    features: Indices
    splines: Array
    noise: Array
    known_noise: bool

    def likeliest(self) -> Scales:
        """Return the most probable scales."""
        count = self.features.max() + 1
        size = np.average(self.y**2, weights=1 / self.noise)
        means = np.log([USUAL_DISTANCE / (2 * count)] * count + [size, 1, 1])
        of_noise = KNOWN_NOISE_DEVIATION if self.known_noise else NOISE_DEVIATION
        others = [SIGNAL_DEVIATION, SPLINES_DEVIATION, of_noise]
        deviations = np.array([GAMMA_DEVIATION] * count + others)

        def best(start: Array, with_kernel: bool) -> tuple[float, Array]:
            def cost(u: Array) -> tuple[float, Array]:
                value, gradient = self._cost(np.exp(means + deviations * u), size, with_kernel)
                return value + float(u @ u) / 2, gradient * deviations + u

            options: Any = {"maxiter": MAX_STEPS, "ftol": ENOUGH / len(self.y)}
            bounds = [(-FURTHEST, FURTHEST)] * len(start)
            found = minimize(
                cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
            return found.fun, means + deviations * found.x

        without, _ = best(np.zeros(len(means)), with_kernel=False)
        cost, logs = best(np.append(np.zeros(count), [0, FIRST_SPLINES, 0]), with_kernel=True)
        # One decimal is more than the rows determine, and hides the rounding of a change of units.
        *gammas, signal, splines, noise = np.exp(logs.round(1))
        return Scales(np.array(gammas), signal, splines, noise, without - cost)

    def _cost(self, values: Array, level: float, with_kernel: bool) -> tuple[float, Array]:
        """Return minus the log likelihood, and its slopes in the logarithms of `values`.

        `level` is the variance of the intercept.
        """
        *gammas, signal, splines, noise = values
        scaled = self.z * np.sqrt(gammas)[self.features]
        smooth = signal * gaussian(scaled, scaled) if with_kernel else np.zeros_like(self.splines)
        covariance = smooth + splines * self.splines + level
        diagonal = noise * self.noise + JITTER * covariance.diagonal()
        cost, by_entry = likelihood_of(self.y, covariance, diagonal)
        of_kernel = by_entry * smooth
        of_gammas = np.bincount(self.features, scale_slopes(of_kernel, scaled))
        of_splines = splines * np.vdot(by_entry, self.splines)
        of_noise = noise * by_entry.diagonal() @ self.noise
        return cost, np.append(of_gammas, [of_kernel.sum(), of_splines, of_noise])
