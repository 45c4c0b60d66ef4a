"""How sure a fit is: a Gaussian posterior for its coefficients, and a model of its noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import numpy as np

from kblp._components.basis import Basis
from kblp._components.elimination import Scope
from kblp._components.function import Function
from kblp._data.features import Feature
from kblp._families.family import Forecast, Noise
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._rules.statement import Sense
from kblp._util.deferred import special
from kblp._util.numerics import Array, Indices
from kblp._util.saved import Positive, require, shaped
from kblp._util.threads import each_chunk

_DIGITS = "<f4"  # seven digits are plenty for an error, and halve the largest part of a file

Side: TypeAlias = tuple[int | str | None, Sense]
"""Names a bound on f, with its sense: by its statement's position, or as the cut's or a level's."""


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """How the noise's variance differs from row to row: its logarithm, and that one's range.

    At a wild value of a feature the logarithm may be anything, and its exponential would give that
    one row the weight of all the others. So it is cut off at the `limits` of its own rows.
    """

    logarithm: Function
    limits: Limits = NO_LIMITS

    def __call__(self, points: Array) -> Array:
        """Return the variance at some points, up to a factor; shape (m,)."""
        return np.asarray(np.exp(self.logarithm(points).clip(*self.limits)))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The coefficients of `basis` have the covariance root·rootᵀ, where root is upper triangular.

    Attributes
    ----------
    digits, scales
        That triangle by rows, in single precision, and a power of two that multiplies each row.
    weight, exposure
        Those of an ordinary row. The exposure is None if the fit had none.
    crossed
        The bounds on f beyond which a training y lies. They say nothing of a new one.
    """

    basis: Basis
    digits: bytes
    scales: Array
    noise: Noise
    noise_variance: VarianceFunction | None
    weight: Positive
    crossed: tuple[Side, ...] = ()
    exposure: Positive | None = None

    @staticmethod
    def packed(root: Array) -> tuple[bytes, Array]:
        """Return a root's `digits` and `scales`. y's units may be beyond single precision."""
        scales = np.ldexp(1.0, np.frexp(np.abs(root).max(axis=1))[1])
        digits = (root / scales[:, None])[np.triu_indices(len(root))]
        return digits.astype(_DIGITS).tobytes(), scales

    def forecast(self, points: Array, f: Array, weights: Array) -> Forecast:
        """Return what is known of f, whose values at some points are given."""
        if self.noise_variance:
            weights = weights / self.noise_variance(points)
        deviation, drift = self._deviations(points, None)
        return Forecast(f, deviation, drift, weights)

    def band(self, points: Array, f: Array, level: float, term: Scope | None = None) -> Array:
        """Return the band round the values of f or of one term, on the link's scale; (m, 2)."""
        errors = self.errors(points, None if term is None else [term])
        return f[:, None] + np.outer(special.ndtri(0.5 + level / 2) * errors, (-1, 1))

    def errors(self, points: Array, terms: Sequence[Scope] | None) -> Array:
        """Return the standard errors of f, or of the sum of some terms; shape (m,)."""
        return np.asarray(np.hypot(*self._deviations(points, terms)))

    def validate(self, features: Sequence[Feature], own_features: Sequence[Feature]) -> None:
        """Refuse what was read from a file, given the fitted function's features and the user's."""
        self.basis.validate(features)
        size = self.basis.size
        shaped(self.scales, "uncertainty.scales", size)
        require(len(self.digits) == 2 * size * (size + 1), "its uncertainty is incomplete")
        shaped(np.frombuffer(self.digits, _DIGITS), "uncertainty.digits", -1)
        if self.noise_variance:
            self.noise_variance.logarithm.validate(own_features)
            require(
                self.noise_variance.limits[0] <= self.noise_variance.limits[1],
                "noise_variance.limits are reversed",
            )

    def _deviations(self, points: Array, terms: Sequence[Scope] | None) -> Array:
        """Return the posterior's standard deviation, and that of the drift; shape (2, m)."""
        columns = np.concatenate([*map(self.basis.columns_of, terms)]) if terms else slice(None)
        wanted: Sequence[Scope | None] = [None] if terms is None else terms
        root = np.zeros((self.basis.size, self.basis.size))
        root[np.triu_indices(len(root))] = np.frombuffer(self.digits, _DIGITS)
        root = (root * self.scales[:, None])[columns]
        deviations = np.zeros((2, len(points)))

        def fill(rows: slice) -> None:
            values = self.basis.columns(points[rows])[:, columns]
            pairs = product(self.basis.parts, wanted)
            further = [part.further_deviation(points[rows], term) for part, term in pairs]
            deviations[0, rows] = np.linalg.norm(np.column_stack([values @ root, *further]), axis=1)
            deviations[1, rows] = self._drift(points[rows], columns)

        each_chunk(fill, len(points), len(root) // 8)
        return deviations

    def _drift(self, points: Array, columns: slice | Indices) -> Array:
        """Return how far the truth may have moved since the edges, beyond which f is flat.

        No row tells its slope out there, so that has the prior's distribution at the edge. Under
        the prior, the coefficients are independent and standard normal.
        """
        drift = np.zeros(len(points))
        for part, j in product(self.basis.parts, range(points.shape[1])):
            edge = points[:, j].clip(*part.flat_beyond(j))
            distance = np.abs(points[:, j] - edge)
            beyond = np.flatnonzero(distance > 0)
            if len(beyond):
                on_edge = points[beyond]
                on_edge[:, j] = edge[beyond]
                slopes = self.basis.columns(on_edge, (j,))[:, columns]
                moved = distance[beyond] * np.hypot.reduce(slopes, axis=1, initial=0.0)
                drift[beyond] = np.hypot(drift[beyond], moved)
        return drift
