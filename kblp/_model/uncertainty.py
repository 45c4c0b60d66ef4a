"""How sure a spline fit is: a Gaussian posterior for its coefficients, and a model of its noise."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from kblp._components.net import Scope
from kblp._components.spline.basis import SplineBasis
from kblp._families import counts
from kblp._families.links import IDENTITY, Link
from kblp._model.spread import Spread
from kblp._util.numerics import Array, Indices
from kblp._util.threads import each_chunk

_LOPSIDED = 200  # errors; fewer cannot place each end of an interval by itself
# A count's distribution absorbs this much of f's deviation. With more it would pile up at 0, and
# its interval would shrink as f grew less sure.
MIXED_DEVIATION = 0.5

Side: TypeAlias = tuple[int | None, Literal[">=", "<="]]
"""Names a bound on f: its statement's position, or None for the cut, and its sense."""


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The coefficients of `basis` have the covariance root·rootᵀ, where root is upper triangular.

    Attributes
    ----------
    noise, spread
        With no link, a row of weight 1 has the variance noise·spread(x). Under a link, `noise`
        is the variance that rows have on its scale, beyond that of their counts.
    errors
        Sorted errors on unseen rows, each in units of its predicted standard deviation.
    weight
        The weight of an ordinary row.
    crossed
        The bounds on f beyond which a training y lies. They say nothing of a new one.
    """

    basis: SplineBasis
    root: Array
    noise: float
    spread: Spread | None
    errors: Array
    weight: float
    crossed: tuple[Side, ...]

    def deviations(self, points: Array, term: Scope | None = None) -> Array:
        """Return the standard deviation of f, or of one term, at some points."""
        posterior, drift = self._parts(points, term)
        return np.asarray(np.hypot(posterior, drift))

    def of_mean(self, points: Array, f: Array, level: float) -> Array:
        """Return the band round f, on the link's scale; shape (m, 2)."""
        reach = NormalDist().inv_cdf(0.5 + level / 2) * self.deviations(points)
        return f[:, None] + np.outer(reach, (-1, 1))

    def of_observation(
        self, points: Array, f: Array, link: Link, level: float, weights: Array
    ) -> Array:
        """Return the interval for a new y; shape (m, 2)."""
        posterior, drift = self._parts(points, None)
        normal = NormalDist().inv_cdf(0.5 + level / 2)
        sides = np.array([-1.0, 1.0])
        if link is IDENTITY:
            noise = self.noise * (self.spread.variances(points) if self.spread else 1.0) / weights
            ends = np.outer(np.hypot(posterior, np.sqrt(noise)), self._error_range(level))
            # The errors were ranked among the rows, and may be lopsided. The drift is not.
            widening = np.hypot(ends, normal * drift[:, None]) - np.abs(ends)
            return np.asarray(f[:, None] + ends + sides * widening)
        mixed = np.minimum(posterior, MIXED_DEVIATION)
        shifts = np.outer(normal * (np.hypot(posterior, drift) - mixed), sides)
        excess = (mixed**2 + self.noise)[:, None]
        shares = 0.5 + sides * level / 2
        return counts.quantiles(link, shares, f[:, None] + shifts, excess, weights[:, None])

    def _parts(self, points: Array, term: Scope | None) -> tuple[Array, Array]:
        """Return the posterior's standard deviation, and that of the drift beyond the knots."""
        pairs = zip(self.basis.terms, self.basis.places, strict=True)
        own = [np.arange(place.start, place.stop) for t, place in pairs if t.features == term]
        columns = slice(None) if term is None else np.concatenate([np.arange(0), *own])
        root = self.root[columns]
        posterior = np.zeros(len(points))
        drift = np.zeros(len(points))

        def fill(rows: slice) -> None:
            values = self.basis.columns(points[rows])[:, columns]
            posterior[rows] = np.linalg.norm(values @ root, axis=1)
            drift[rows] = self._drift(points[rows], columns)

        each_chunk(fill, len(points), len(root) // 8)
        return posterior, drift

    def _drift(self, points: Array, columns: slice | Indices) -> Array:
        """Return how far the truth may have moved since the last knots, where the splines end.

        No row tells its slope out there, so that has the prior's distribution at the edge. Under
        the prior, the coefficients are independent and standard normal.
        """
        drift = np.zeros(len(points))
        for j, axis in enumerate(self.basis.axes):
            edge = points[:, j].clip(axis.knots[0], axis.knots[-1])
            distance = np.abs(points[:, j] - edge)
            beyond = np.flatnonzero(distance > 0)
            if axis.degree == 1 or not len(beyond):  # a category has no distances
                continue
            on_edge = points[beyond]
            on_edge[:, j] = edge[beyond]
            slopes = self.basis.columns(on_edge, (j,))[:, columns]
            moved = distance[beyond] * np.hypot.reduce(slopes, axis=1, initial=0.0)
            drift[beyond] = np.hypot(drift[beyond], moved)
        return drift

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
