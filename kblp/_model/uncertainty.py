"""How sure a spline fit is: a Gaussian posterior for its coefficients, and a model of its noise."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kblp._function.links import IDENTITY, LOG, Link
from kblp._function.net import Scope
from kblp._function.spline import Spline
from kblp._function.spline_basis import SplineBasis
from kblp._util.inputs import Array
from kblp._util.threads import each_chunk

_LOPSIDED = 200  # errors; fewer cannot place each end of an interval by itself
_NO_EXCESS = 1e-12  # a variance this small stands for none, which the mixtures cannot take


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The coefficients of `basis` have the covariance root·rootᵀ, where root is upper triangular.

    Attributes
    ----------
    noise, spread
        With no link, a row of weight 1 has the variance noise·exp(spread(x)). Under a link, `noise`
        is the variance that rows have on its scale, beyond that of their counts.
    errors
        Sorted errors on unseen rows, each in units of its predicted standard deviation.
    weight
        The weight of an ordinary row.
    """

    basis: SplineBasis
    root: Array
    noise: float
    spread: Spline | None
    errors: Array
    weight: float

    def deviations(self, points: Array, term: Scope | None = None) -> Array:
        """Return the standard deviation of f, or of one term, at some points."""
        pairs = zip(self.basis.terms, self.basis.places, strict=True)
        own = [np.arange(place.start, place.stop) for t, place in pairs if t.features == term]
        columns = slice(None) if term is None else np.concatenate([np.arange(0), *own])
        root, found = self.root[columns], np.zeros(len(points))

        def fill(rows: slice) -> None:
            found[rows] = np.linalg.norm(
                self.basis.columns(points[rows])[:, columns] @ root, axis=1
            )

        each_chunk(fill, len(points), len(root) // 8)
        return found

    def of_mean(self, points: Array, f: Array, level: float) -> Array:
        """Return the band round f, on the link's scale; shape (m, 2)."""
        reach = NormalDist().inv_cdf(0.5 + level / 2) * self.deviations(points)
        return f[:, None] + np.outer(reach, (-1, 1))

    def of_observation(
        self, points: Array, f: Array, link: Link, level: float, weights: Array
    ) -> Array:
        """Return the interval for a new y; shape (m, 2)."""
        variance = self.deviations(points) ** 2
        if link is IDENTITY:
            noise = self.noise * np.exp(self.spread(points) if self.spread else 0.0) / weights
            return f[:, None] + np.outer(np.sqrt(variance + noise), self._error_range(level))
        from scipy import stats  # slow to import

        # The mean's own uncertainty makes a count's distribution a mixture with the same moments.
        mean, excess = (
            link.inverse(f).clip(min=1e-300),
            (variance + self.noise).clip(min=_NO_EXCESS),
        )
        ends = np.array([[0.5 - level / 2], [0.5 + level / 2]])
        if link is LOG:
            size = 1 / np.expm1(excess.clip(max=20.0))
            counts = stats.nbinom.ppf(
                ends, size, np.minimum(size / (size + mean * weights), 1 - 1e-16)
            )
            return np.asarray(counts / weights).T
        trials, mean = np.maximum(np.round(weights), 1), mean.clip(1e-9, 1 - 1e-9)
        size = 1 / (excess * mean * (1 - mean)).clip(1e-7, 0.5) - 1
        counts = stats.betabinom.ppf(ends, trials.astype(int), mean * size, (1 - mean) * size)
        return np.asarray(counts / trials).T

    def _error_range(self, level: float) -> tuple[float, float]:
        """Return the range that holds a share `level` of new errors, by the ranks of the known."""
        if len(self.errors) >= _LOPSIDED:
            each = 0.5 + level / 2
            return -_beyond(-self.errors[::-1], each, each), _beyond(self.errors, each, each)
        reach = _beyond(np.sort(np.abs(self.errors)), level, 0.5 + level / 2)
        return -reach, reach


def _beyond(ordered: Array, share: float, normal_share: float) -> float:
    """Return what a new value stays below with this chance. Past the last, tails are normal."""
    count, normal = len(ordered), NormalDist().inv_cdf
    rank = share * (count + 1)
    if rank <= count:
        return float(np.interp(rank, np.arange(1, count + 1), ordered))
    last = 1 - (1 - normal_share) / (1 - share) / (count + 1)
    return max(float(ordered[-1]) / normal(max(last, 0.75)), math.ulp(0)) * normal(normal_share)
