"""Integrals of kernel functions along some features.

They are in closed form for the Gaussian kernel, and the Laplacian is a mixture of Gaussians.
Gauss's quadrature is exact for a polynomial kernel. For any other it is refined until it settles.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import TypeAlias, TypeGuard

import numpy as np

from kblp._components.component import Over
from kblp._components.kernel.series import KernelSeries
from kblp._components.series import Series
from kblp._util.deferred import distance, special
from kblp._util.errors import InputError
from kblp._util.intervals import EVERYTHING
from kblp._util.numerics import EPS, Array, Axes, Indices, format_point
from kblp._util.threads import chunks
from kblp.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial

# exp(−r) is the integral of exp(−1/4s)·exp(−s·r²)/√(4πs) over log s (Bochner's subordination).
# On these nodes the trapezoid rule gives it to 1e-10, at any r.
_LOG_STEP = 0.4
_LOG_RATES = np.arange(-5.0, 50.0, _LOG_STEP)

_MOST_EXACT_NODES = 10_000  # each is one call of the kernel
_MOST_NODES = 2**17  # for one centre: 48 along each of three features
_COUNTS = (8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 2048)  # on each side of a centre
_SETTLED = 1e-7  # of the integral: a tenth of the usual tolerance, and the finer rule is far closer
_PROBES = (0.0, 0.01, 0.1, 1.0)  # spreads from a centre: a bump or its slope is large at one

Integrand: TypeAlias = Callable[[Array], Array]


def is_polynomial(kernel: Kernel) -> TypeGuard[Polynomial]:
    """Tell whether a kernel is a polynomial. A subclass may compute anything."""
    return type(kernel) in (Polynomial, Linear)


def require_few_features(over: Over) -> None:
    """Refuse an integral along more features than a quadrature can cover."""
    most = int(math.log(_MOST_NODES, 2 * _COUNTS[1]))  # it takes two rules to see an error
    if len(over) > most:
        raise InputError(
            f"this kernel can be integrated along at most {most} features at once, not "
            f"{len(over)}; use the Gaussian kernel, whose integrals are exact"
        )


def laplacian_means(kernel: Laplacian, points: Array, centers: Array, over: Over) -> Array:
    """Return each centre's mean between the limits, as a mixture of Gaussians'; shape (m, n)."""
    rates = np.exp(_LOG_RATES)
    weights = _LOG_STEP * np.exp(-1 / (4 * rates)) / np.sqrt(4 * math.pi * rates)
    rates = rates * kernel.mu**2
    shares = weights[:, None] * _bump_means(np.sqrt(rates)[:, None, None], centers, over)
    along = integrated(over)
    squares = distance.cdist(moved(points, along, 0.0), moved(centers, along, 0.0), "sqeuclidean")
    terms = (share * np.exp(-rate * squares) for rate, share in zip(rates, shares, strict=True))
    return np.asarray(sum(terms))


def by_exact_quadrature(
    evaluate: Integrand, kernel: Polynomial, points: Array, over: Over
) -> Array:
    """Integrate a polynomial kernel's `evaluate(points)`, which gives a row per point."""
    places, weights = _exact_nodes(kernel, over)
    axes = integrated(over)
    rows = (w * evaluate(moved(points, axes, at)) for at, w in zip(places, weights, strict=True))
    return np.asarray(sum(rows))


def by_refined_quadrature(
    evaluate: Integrand, center: Array, spread: Array, points: Array, over: Over
) -> Array:
    """Integrate one centre's function, on more and more nodes until two rules agree.

    The error is judged against the function's largest integral, which probes near the centre find.
    """
    axes = integrated(over)
    wanted = moved(np.vstack([points, center + np.outer(_PROBES, spread)]), axes, 0.0)
    distinct, positions = np.unique(wanted, axis=0, return_inverse=True)
    before = np.full(len(distinct), np.inf)
    for count in _COUNTS:
        if (2 * count) ** len(over) > _MOST_NODES:
            break
        sums, sizes = _weighted_sums(evaluate, distinct, axes, *_nodes_round(center, over, count))
        if np.abs(sums - before).max() <= _SETTLED * sizes.max():
            return np.asarray(sums[positions[: len(points)]])
        before = sums
    raise InputError(
        f"the integral of this kernel round the centre {format_point(center)} does not settle to "
        f"{_SETTLED:g}, as the kernel is too rough or too narrow for a quadrature; use the "
        "Gaussian or the Laplacian kernel, or integrate along fewer features"
    )


def _weighted_sums(
    evaluate: Integrand, points: Array, axes: list[int], places: Array, weights: Array
) -> Array:
    """Return the quadrature of a function, and of its magnitude; shape (2, len(points))."""
    sums = np.empty((2, len(points)))
    for rows in chunks(slice(0, len(points)), places.size):
        nodes = np.repeat(points[rows, None], len(places), axis=1)
        nodes[..., axes] = places
        values = evaluate(nodes.reshape(-1, points.shape[1])).reshape(-1, len(places))
        sums[:, rows] = values @ weights, np.abs(values) @ weights
    return sums


def gaussian_means(kernel: Gaussian, centers: Array, over: Over) -> Array:
    """Return the mean, between the limits, of each centre's factors along these features; (n,)."""
    rates = np.sqrt(kernel._per_feature(centers.shape[1]))
    return _bump_means(rates[integrated(over)], centers, over)


def _bump_means(rates: Array, centers: Array, over: Over) -> Array:
    """Return the mean of exp(−‖rates·(x − centre)‖²) on the box of an integral's features."""
    _, low, high = np.array(over).T
    own = centers[:, integrated(over)]
    areas = (
        (special.erf(rates * (high - own)) - special.erf(rates * (low - own)))
        * math.sqrt(math.pi)
        / 2
    )
    return np.asarray((areas / (rates * (high - low))).prod(axis=-1))


@dataclass(frozen=True, eq=False)
class IntegralSeries:
    """The series of an integral: a weighted sum of those of `inner`, with features held at places.

    `rounding` bounds the closed form's error in the value, or in a derivative per rate.
    """

    inner: KernelSeries
    along: list[int]
    places: Array  # (k, len(along))
    weights: Array  # (k,)
    rounding: float = 0.0

    @classmethod
    def of(cls, series: KernelSeries, over: Over, volume: float) -> "IntegralSeries":
        """Integrate a Gaussian or polynomial series. The limits are as its kernel sees them."""
        along = integrated(over)
        _, low, high = np.array(over).T
        shift = moved(series.shift, along, 0.0)
        scale = moved(series.scale, along, 1.0)
        inner = replace(series, shift=shift, scale=scale)
        kernel = series.kernel
        if not isinstance(kernel, Gaussian):
            assert is_polynomial(kernel)
            places, weights = _exact_nodes(kernel, over)
            return cls(inner, along, places, weights * volume / weights.sum())
        # A bump's integral is a bump in the other features, here read on its crest.
        middle = low / 2 + high / 2
        reach = 1 / inner.rates[along] + np.abs(low) + np.abs(high)
        alpha = series.alpha * gaussian_means(kernel, series.centers, over)
        level = replace(inner, centers=moved(series.centers, along, middle), alpha=alpha)
        rounding = 16 * EPS * (reach / (high - low)).sum() * np.abs(series.alpha).sum() * volume
        return cls(level, along, middle[None], np.array([volume]), float(rounding))

    @property
    def rates(self) -> Array:
        """How fast the integral changes along each feature; shape (d,)."""
        return moved(self.inner.rates, self.along, 0.0)

    def order(self, size: int) -> int:
        """Return the degree of the series on boxes that extend along `size` features."""
        return self.inner.order(size)

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""
        return len(self.weights) * self.inner.cost(size)

    def series(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        """Expand the derivative `along` some features."""
        flat = moved(radius, self.along, 0.0)
        own = [
            self.inner.series(along, moved(middle, self.along, x), flat, free) for x in self.places
        ]
        coefficients = np.tensordot(self.weights, [each.coefficients for each in own], 1)
        # Twice: a remainder allows for its series' rounding, which is more than this sum's.
        remainder = 2 * self.weights @ np.array([each.remainder for each in own])
        rounding = self.rounding * (2 * self.rates[list(along)]).prod()
        return Series(coefficients, remainder + rounding, EVERYTHING)


def integrated(over: Over) -> list[int]:
    """Return the features of an integral."""
    return [k for k, _, _ in over]


def moved(points: Array, axes: list[int], place: Array | float) -> Array:
    """Return a copy of some points, with some features set to one place."""
    points = points.copy()
    points[..., axes] = place
    return points


def _exact_nodes(kernel: Polynomial, over: Over) -> tuple[Array, Array]:
    """Return places (k, len(over)) and weights (k,) that are exact for a polynomial kernel."""
    count = kernel.degree // 2 + 1
    if count ** len(over) > _MOST_EXACT_NODES:
        raise InputError(
            f"an integral of this polynomial kernel along {len(over)} features takes "
            f"{count ** len(over):,} nodes; use a lower degree, or the Gaussian kernel"
        )
    unit, shares = _legendre(count)
    places = [low + unit * (high - low) for _, low, high in over]
    return _product_rule(places, [shares * (high - low) for _, low, high in over])


def _nodes_round(center: Array, over: Over, count: int) -> tuple[Array, Array]:
    """Return places and weights that crowd towards a centre, where a kernel has its peak."""
    unit, shares = _legendre(count)
    places = []
    weights = []
    for axis, low, high in over:
        peak = np.clip(center[axis], low, high)
        reaches = np.array([end - peak for end in (low, high) if end != peak])
        places.append(peak + np.outer(reaches, unit**2).ravel())
        weights.append(np.outer(np.abs(reaches), 2 * unit * shares).ravel())
    return _product_rule(places, weights)


@cache
def _legendre(count: int) -> tuple[Array, Array]:
    """Return Gauss's nodes and weights on (0, 1)."""
    roots, weights = special.roots_legendre(count)
    return (roots + 1) / 2, weights / 2


def _product_rule(places: list[Array], weights: list[Array]) -> tuple[Array, Array]:
    """Combine a rule for each feature into one on their box."""
    grid = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1)
    return grid.reshape(-1, len(places)), reduce(np.multiply.outer, weights).ravel()
