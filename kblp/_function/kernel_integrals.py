"""Integrals of kernel functions along some features.

They are in closed form for the Gaussian kernel. Gauss's quadrature is exact for a polynomial one,
and has no bound on its error for any other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import erf, roots_legendre

from kblp._function.basis import Over, Series
from kblp._function.kernel_calls import Kernel
from kblp._function.kernel_series import KernelSeries
from kblp._util.inputs import EPS, Array, Indices
from kblp._util.intervals import EVERYTHING
from kblp.kernels import Gaussian, Linear, Polynomial

_NODES = 4  # per panel
_PANELS = {1: 64, 2: 8}  # per feature, by the number of features; one panel for more


def by_quadrature(
    evaluate: Callable[[Array], Array], kernel: Kernel, points: Array, over: Over
) -> Array:
    """Integrate `evaluate(points)`, which gives a row per point."""
    places, weights = _nodes(kernel, over)
    axes = [axis for axis, _, _ in over]
    distinct, positions = np.unique(moved(points, axes, 0.0), axis=0, return_inverse=True)
    rows = (w * evaluate(moved(distinct, axes, at)) for at, w in zip(places, weights, strict=True))
    return np.asarray(sum(rows))[positions]


def gaussian_means(kernel: Gaussian, centers: Array, over: Over) -> Array:
    """Return the mean, between the limits, of each centre's factors along these features; (n,)."""
    means, rates = np.ones(len(centers)), np.sqrt(kernel._per_feature(centers.shape[1]))
    for k, low, high in over:
        area = erf(rates[k] * (high - centers[:, k])) - erf(rates[k] * (low - centers[:, k]))
        means *= area * math.sqrt(math.pi) / 2 / (rates[k] * (high - low))
    return means


@dataclass(frozen=True, eq=False)
class IntegralSeries:
    """The series of an integral: a weighted sum of those of `inner`, with features held at places.

    `slip` bounds what rounding in the closed form adds to the value, or to a derivative per rate.
    """

    inner: KernelSeries
    along: list[int]
    places: Array  # (k, len(along))
    weights: Array  # (k,)
    slip: float = 0.0

    @classmethod
    def of(cls, series: KernelSeries, over: Over, volume: float) -> "IntegralSeries":
        """Integrate a Gaussian or polynomial series. The limits are as its kernel sees them."""
        along, (_, low, high) = [k for k, _, _ in over], np.array(over).T
        shift, scale = moved(series.shift, along, 0.0), moved(series.scale, along, 1.0)
        inner = replace(series, shift=shift, scale=scale)
        if not isinstance(kernel := series.kernel, Gaussian):
            places, weights = _nodes(kernel, over)
            return cls(inner, along, places, weights * volume / weights.sum())
        # A bump's integral is a bump in the other features, here read on its crest.
        middle, reach = low / 2 + high / 2, 1 / inner.rates[along] + np.abs(low) + np.abs(high)
        alpha = series.alpha * gaussian_means(kernel, series.centers, over)
        level = replace(inner, centers=moved(series.centers, along, middle), alpha=alpha)
        slip = 16 * EPS * (reach / (high - low)).sum() * np.abs(series.alpha).sum() * volume
        return cls(level, along, middle[None], np.array([volume]), float(slip))

    @property
    def rates(self) -> Array:
        """How fast the integral changes along each feature; shape (d,)."""
        return moved(self.inner.rates, self.along, 0.0)

    def order(self, size: int) -> int:
        """Return the degree of the series on boxes that extend along `size` axes."""
        return self.inner.order(size)

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""
        return len(self.weights) * self.inner.cost(size)

    def series(self, along: tuple[int, ...], middle: Array, radius: Array, axes: Indices) -> Series:
        """Expand the derivative `along` some features."""
        flat = moved(radius, self.along, 0.0)
        own = [
            self.inner.series(along, moved(middle, self.along, x), flat, axes) for x in self.places
        ]
        coefficients = np.tensordot(self.weights, [each.coefficients for each in own], 1)
        # Twice: a remainder allows for its series' rounding, which is more than this sum's.
        remainder = 2 * self.weights @ np.array([each.remainder for each in own])
        slip = self.slip * (2 * self.rates[list(along)]).prod()
        return Series(coefficients, remainder + slip, EVERYTHING)


def moved(points: Array, axes: list[int], place: Array | float) -> Array:
    """Return a copy of some points, with some features set to one place."""
    points = points.copy()
    points[..., axes] = place
    return points


def _nodes(kernel: Kernel, over: Over) -> tuple[Array, Array]:
    """Return places (k, len(over)) and their weights (k,)."""
    count, panels = _NODES, _PANELS.get(len(over), 1)
    if isinstance(kernel, Polynomial) and type(kernel) in (Polynomial, Linear):
        count, panels = kernel.degree // 2 + 1, 1
    roots, shares = roots_legendre(count)
    unit = ((np.arange(panels)[:, None] + (roots + 1) / 2) / panels).ravel()
    shares = np.tile(shares / 2 / panels, panels)
    picks = np.array(list(product(range(len(unit)), repeat=len(over))))
    _, low, high = np.array(over).T
    return low + unit[picks] * (high - low), (shares[picks] * (high - low)).prod(axis=1)
