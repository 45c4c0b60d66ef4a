"""Kernel functions at some centres, a constant and a linear term; and their weighted sum."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from kblp._components.basis import Basis, Estimate, Expansion, Function, Over, volume
from kblp._components.grid import GridPoints
from kblp._components.kernel.estimates import by_products, by_series
from kblp._components.kernel.integrals import (
    IntegralSeries,
    by_exact_quadrature,
    by_refined_quadrature,
    gaussian_means,
    is_polynomial,
    laplacian_means,
    moved,
    require_few_features,
)
from kblp._components.kernel.series import KernelSeries
from kblp._data.mesh import mesh_box
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, Array, Indices, require_finite
from kblp._util.threads import each_chunk
from kblp.kernels import (
    Gaussian,
    Kernel,
    Laplacian,
    Linear,
    Polynomial,
    evaluate_kernel,
    knows_derivatives,
)

# Fourth-order central differences, as {offset: weight}. With a step of a thousandth of a feature's
# spread, truncation and rounding both stay near 1e-10 for kernels of ordinary width.
_STEP = 2.0**-10
_FIRST = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
_SECOND = {-2: -1 / 12, -1: 16 / 12, 0: -30 / 12, 1: 16 / 12, 2: -1 / 12}
_TILE = 2048  # centres
_BATCH = 2**17  # points that an estimate copies at a time
# How many derivatives each kernel has. They go by exact type: a subclass may compute anything.
_SMOOTHNESS = {Gaussian: 2, Polynomial: 2, Linear: 2, Laplacian: 0}
_RADIAL = (Gaussian, Laplacian)


@dataclass(frozen=True, eq=False)
class KernelBasis(Basis):
    """One kernel function per centre, a constant, and perhaps the features themselves.

    With `standardize`, the kernel and the linear term see (x − mean) / spread.
    """

    kernel: Kernel
    centers: Array  # (n, d), in the user's units
    has_linear: bool
    mean: Array  # (d,)
    spread: Array  # (d,)
    standardize: bool = False
    label = "alpha"

    @property
    def size(self) -> int:
        """The number of centres."""
        return len(self.centers)

    @property
    def linear(self) -> int:
        """The number of linear weights."""
        return self.has_linear * len(self.mean)

    @property
    def shift(self) -> Array:
        """What is taken from each feature before the kernel sees it; shape (d,)."""
        return self.mean if self.standardize else np.zeros_like(self.mean)

    @property
    def scale(self) -> Array:
        """What each feature is then divided by; shape (d,)."""
        return self.spread if self.standardize else np.ones_like(self.spread)

    @cached_property
    def inner_centers(self) -> Array:
        """The centres as the kernel sees them."""
        return self.inner(self.centers)

    @cached_property
    def magnitude(self) -> float:
        """The size of the kernel's values, judged at some of the centres."""
        some = self.centers[:: 1 + self.size // 20]
        return float(np.abs(replace(self, centers=some).curved(some)).max(initial=0.0))

    def inner(self, points: Array) -> Array:
        """Return the points as the kernel sees them."""
        return (points - self.mean) / self.spread if self.standardize else points

    def curved(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the kernel functions; shape (len(points), n)."""
        kernel: Any = self.kernel
        if not len(points) or not self.size:
            return np.zeros((len(points), self.size))
        if axes and type(kernel).__call__ is Laplacian.__call__:
            raise InputError(
                "the Laplacian kernel has no derivative at its centres, so it cannot carry "
                "knowledge of slopes or shapes; use Gaussian or Polynomial"
            )
        if over:
            return self._integrals(points, axes, over)
        if not axes:
            return evaluate_kernel(kernel, self.inner(points), self.inner_centers)
        if knows_derivatives(kernel):
            values = kernel.derivative(self.inner(points), self.inner_centers, axes)
            return require_finite(values / self.scale[list(axes)].prod(), "kernel", points)
        pure_second = axes[1:] == axes[:1]
        stencil, rest = (_SECOND, ()) if pure_second else (_FIRST, axes[1:])
        step = _STEP * self.spread * (np.arange(len(self.spread)) == axes[0])
        total = sum(c * self.curved(points + k * step, rest) for k, c in stencil.items())
        return np.asarray(total / step[axes[0]] ** (1 + pure_second))

    def affine(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the constant and the linear functions; shape (len(points), 1 + linear)."""
        values = np.zeros((len(points), 1 + self.linear))
        if over:  # a straight line's mean is its value in the middle
            along, middle = [k for k, _, _ in over], [low / 2 + high / 2 for _, low, high in over]
            return volume(over) * self.affine(moved(points, along, np.array(middle)), axes)
        if not axes:
            values[:, 0] = 1.0
            if self.linear:
                values[:, 1:] = self.inner(points)
        elif self.linear and len(axes) == 1:
            values[:, 1 + axes[0]] = 1 / self.scale[axes[0]]
        return values

    def inner_limits(self, over: Over) -> Over:
        """Return an integral's limits as the kernel sees them."""
        shift, scale = self.shift, self.scale
        return tuple((k, (a - shift[k]) / scale[k], (b - shift[k]) / scale[k]) for k, a, b in over)

    def _integrals(self, points: Array, axes: tuple[int, ...], over: Over) -> Array:
        along = [k for k, _, _ in over]
        if type(self.kernel) is Gaussian:
            level = replace(self, centers=moved(self.centers, along, self.mean[along]))
            means = gaussian_means(self.kernel, self.inner_centers, self.inner_limits(over))
            return level.curved(moved(points, along, self.mean[along]), axes) * means * volume(over)
        distinct, positions = np.unique(moved(points, along, 0.0), axis=0, return_inverse=True)
        return self._numerical_integrals(distinct, axes, over)[positions]

    def _numerical_integrals(self, points: Array, axes: tuple[int, ...], over: Over) -> Array:
        kernel = self.kernel
        if is_polynomial(kernel):
            return by_exact_quadrature(partial(self.curved, axes=axes), kernel, points, over)
        require_few_features(over)
        if type(kernel) is Laplacian:
            inner = self.inner(points), self.inner_centers, self.inner_limits(over)
            return laplacian_means(kernel, *inner) * volume(over)
        values = np.empty((len(points), self.size))
        for k, center in enumerate(self.centers):
            evaluate = partial(self.subset(np.array([k])).curved, axes=axes)
            values[:, k] = by_refined_quadrature(evaluate, center, self.spread, points, over)
        return values

    def function(self, w: Array) -> "KernelSum":
        """Return the function with these coefficients, less its terms that are zero."""
        support = np.flatnonzero(w[: self.size])
        return KernelSum(self.subset(support), w[support], w[self.size :][: 1 + self.linear])

    def coefficients(self, f: Function) -> Array | None:
        """Return the coefficients of those terms of f that this basis has too."""
        if not isinstance(f, KernelSum):
            return None
        alpha = dict(zip(map(bytes, f.basis.centers), f.alpha, strict=True))
        affine = np.append(f.affine, np.zeros(self.linear))[: 1 + self.linear]
        return np.append([alpha.get(bytes(center), 0.0) for center in self.centers], affine)

    def subset(self, columns: Indices) -> "KernelBasis":
        """Keep only some of the centres."""
        return replace(self, centers=self.centers[columns])

    def distinct(self) -> "KernelBasis":
        """Keep the first of equal centres: the optimum is the same, and α stays sparse."""
        return self.subset(np.sort(np.unique(self.centers, axis=0, return_index=True)[1]))

    def tiles(self) -> list[Basis]:
        """Cut the centres into runs of which a few rows fit the cache."""
        runs = np.array_split(np.arange(self.size), self.size // _TILE + 1)
        return [self] if len(runs) == 1 else [self.subset(run) for run in runs]

    def whitened(self) -> Basis:
        """Return the same functions, combined so that αᵀKα/2 becomes ‖w‖²/2."""
        from kblp._components.kernel.orthonormal import Orthonormal  # it builds on this module

        return Orthonormal.of(self)

    def factorises(self, grid: GridPoints, rows: int) -> bool:
        """Tell whether the kernel is a product over the features, and the grid suits that."""
        return type(self.kernel) is Gaussian and grid.suits(self.size, rows)

    def grid_factors(self, grid: GridPoints, rows: int) -> list[Array] | None:
        """Return one matrix per feature whose product is the kernel, if that helps on this grid."""
        if not self.factorises(grid, rows):
            return None
        kernel: Any = self.kernel
        mu = np.broadcast_to(kernel.mu, len(self.scale))
        return [
            np.exp(-mu[k] * ((axis[:, None] - self.centers[:, k]) / self.scale[k]) ** 2)
            for k, axis in enumerate(grid.axes)
        ]

    def grid_sums(self, grid: GridPoints, rows: Indices, u: Array) -> Array | None:
        """Return Kᵀu and |K|ᵀ|u| over some points of a grid, if the kernel factorises."""
        if (factors := self.grid_factors(grid, len(rows))) is None:
            return None
        return np.array([grid.transposed_times(factors, rows, x) for x in (u, np.abs(u))])

    def estimate_sums(self, points: Array, u: Array, within: float) -> Estimate | None:
        """Return Kᵀu, which is a sum of kernels too: those at the points, read at the centres."""
        return self.estimate(self.centers, points, u, within)

    def estimate(self, at: Array, sources: Array, weights: Array, within: float) -> Estimate | None:
        """Estimate K(at, sources)·weights, if the kernel is the Gaussian or the Laplacian."""
        kernel: Any = self.kernel
        if type(kernel) not in _RADIAL or not (len(at) and len(sources)):
            return None
        root, at, sources = type(kernel) is Laplacian, self.inner(at), self.inner(sources)
        rate, middle = kernel.mu if root else np.sqrt(kernel.mu), mesh_box(sources).mean(axis=1)
        at, sources = at - middle, sources - middle
        at *= rate
        sources *= rate
        series = None if root else by_series(at, sources, weights, within)
        return series or by_products(at, sources, weights, root, within)

    def drift(self, old: Array, new: Array, points: Array) -> float:
        """Bound the change in f by its norm: where k(x, x) = 1, |K(x, ·)·α| ≤ √(αᵀKα)."""
        change = self.function(new - old)
        centers, alpha = change.basis.centers, change.alpha
        if type(self.kernel) not in _RADIAL or len(alpha) > len(points) / 20:  # too dear
            return math.inf
        rounding = 4 * EPS * (len(alpha) + len(self.mean) + 8)
        square = alpha @ KernelSum(change.basis, alpha, 0 * change.affine)(centers)
        reach = np.append(1.0, np.abs(self.inner(mesh_box(points).T)).max(0) if self.linear else [])
        sizes = np.abs(old[: self.size + len(reach)]) + np.abs(new[: self.size + len(reach)])
        noise = rounding * (sizes[: self.size].sum() + sizes[self.size :] @ reach)
        norm = math.sqrt(abs(square) + rounding * np.abs(alpha).sum() ** 2)
        return float(norm + np.abs(change.affine) @ reach + noise)


@dataclass(frozen=True, eq=False)
class KernelSum(Function):
    """f = K(x, centers)·alpha + b + w·x, where `affine` is b followed by any w."""

    basis: KernelBasis
    alpha: Array  # (n,)
    affine: Array  # (1 + basis.linear,)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return len(self.alpha) + len(self.affine)

    @property
    def w(self) -> Array:
        """The weights of the linear term, zero if there is none; shape (d,)."""
        return self.affine[1:] if self.basis.linear else np.zeros_like(self.basis.mean)

    @property
    def spread(self) -> Array:
        """The features' standard deviations."""
        return self.basis.spread

    @property
    def details(self) -> Array:
        """The centres: a narrow kernel has its spikes there."""
        return self.basis.centers

    def __call__(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate f or a derivative, in chunks and on all cores; shape (len(points),)."""
        values = np.empty(len(points))

        def fill(rows: slice) -> None:
            values[rows] = self.basis.curved(points[rows], axes, over) @ self.alpha
            values[rows] += self.basis.affine(points[rows], axes, over) @ self.affine

        each_chunk(fill, len(points), self.size)
        return values

    def on_grid(self, grid: GridPoints, rows: int) -> Array | None:
        """Evaluate f on a grid, if the kernel factorises."""
        if (factors := self.basis.grid_factors(grid, rows)) is None:
            return None
        basis, axes = self.basis, grid.axes if self.basis.linear else []
        line = [self.w[k] * (x - basis.shift[k]) / basis.scale[k] for k, x in enumerate(axes)]
        return grid.times(factors, self.alpha, self.affine[0], line)

    def estimate(self, points: Array, within: float) -> Estimate | None:
        """Evaluate f with an error of at most `within`, if the kernel has a quick way."""
        basis, values, error = self.basis, np.empty(len(points)), 0.0
        for start in range(0, len(points), _BATCH):
            some = points[start : start + _BATCH]
            if (found := basis.estimate(some, basis.centers, self.alpha, within)) is None:
                return None
            values[start : start + _BATCH] = found.values + basis.affine(some) @ self.affine
            error = max(error, found.error)
        return Estimate(values, error)

    def expansion(self, order: int, over: Over = ()) -> Expansion | None:
        """Return the series of a built-in kernel that has derivatives of this order."""
        basis, used = self.basis, self.alpha != 0
        kernel: Any = basis.kernel
        if order > _SMOOTHNESS.get(type(kernel), -1) or (over and type(kernel) is Laplacian):
            return None
        terms = basis.inner_centers[used], self.alpha[used], self.affine[0], self.w
        series = KernelSeries(kernel, *terms, basis.shift, basis.scale)
        return IntegralSeries.of(series, basis.inner_limits(over), volume(over)) if over else series
