"""Kernel functions at some centres, and their weighted sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self, cast

import numpy as np

from kblp._components.component import Component, Estimate, Over, Part, volume
from kblp._components.enclosure import Enclosure, SeriesEnclosure
from kblp._components.grid import GridPoints
from kblp._components.kernel.estimates import by_series, in_single_precision
from kblp._components.kernel.files import kernel_entry, kernel_from
from kblp._components.kernel.gram import pivoted_cholesky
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
from kblp._components.kernel.transform import Centres, Gaussians, products_if_quicker
from kblp._components.series import Expansion
from kblp._data.features import Feature
from kblp._util.deferred import distance, linalg
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.matrices import Matrix, Products
from kblp._util.numerics import Array, Axes, Indices, Selection, differences, or_one, require_finite
from kblp._util.saved import decoded, encoded, require, shaped
from kblp._util.threads import chunks, each_chunk, over_rows
from kblp._util.wording import counted
from kblp.kernels import Gaussian, Laplacian, Linear, Polynomial, evaluate_kernel, knows_derivatives

# Of a feature's spread. In finite differences with this step, truncation and rounding both stay
# near 1e-10 for kernels of ordinary width.
_STEP = 2.0**-10
# The highest derivative with bounds. It goes by exact type: a subclass may compute anything.
_SMOOTHNESS = {Gaussian: 2, Polynomial: 2, Linear: 2, Laplacian: 1}


@dataclass(frozen=True, eq=False)
class KernelBasis(Part):
    """One kernel function per centre. With `standardize`, the kernel sees (x − mean) / spread."""

    kernel: Any
    centers: Array  # (n, d), in the user's units
    mean: Array  # (d,)
    spread: Array  # (d,)
    standardize: bool = False

    kind = "kernel basis"
    label = "alpha"

    @property
    def size(self) -> int:
        """The number of centres."""
        return len(self.centers)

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
        return float(np.abs(replace(self, centers=some).columns(some)).max(initial=0.0))

    def inner(self, points: Array) -> Array:
        """Return the points as the kernel sees them."""
        return (points - self.mean) / self.spread if self.standardize else points

    def in_widths(self, points: Array) -> Array:
        """Return points in the units in which a Gaussian or a Laplacian has μ = 1."""
        rate = np.sqrt(self.kernel.mu) if type(self.kernel) is Gaussian else self.kernel.mu
        shifted = points - self.mean  # first, to keep the digits of features that lie far from 0
        shifted *= rate / self.scale
        return shifted

    def inner_limits(self, over: Over) -> Over:
        """Return an integral's limits as the kernel sees them."""
        shift = self.shift
        scale = self.scale
        return tuple((k, (a - shift[k]) / scale[k], (b - shift[k]) / scale[k]) for k, a, b in over)

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the kernel functions; shape (len(points), n)."""
        if not len(points) or not self.size:
            return np.zeros((len(points), self.size))
        if axes and type(self.kernel).__call__ is Laplacian.__call__:
            raise InputError(
                "the Laplacian kernel has no derivative at its centres, so it cannot carry "
                "knowledge of slopes or shapes, and has no curvature; use Gaussian or Polynomial"
            )
        if over:
            return self._integrals(points, axes, over)
        if not axes:
            return evaluate_kernel(self.kernel, self.inner(points), self.inner_centers)
        if knows_derivatives(self.kernel):
            values = self.kernel.derivative(self.inner(points), self.inner_centers, axes)
            return require_finite(values / self.scale[list(axes)].prod(), "kernel", points)
        return differences(self.columns, points, axes, _STEP * self.spread)

    def laplacian_slopes(self, points: Array, feature: int) -> Array:
        """Return the Laplacians' slopes. They jump at a centre, so no fit can use them."""
        z = self.inner(points)
        lengths = distance.cdist(z, self.inner_centers)
        leans = (z[:, feature, None] - self.inner_centers[:, feature]) / or_one(lengths)
        rate = self.kernel.mu
        return np.asarray(-rate / self.scale[feature] * leans * np.exp(-rate * lengths))

    def component(self, w: Array) -> "KernelSum":
        """Return the sum with these coefficients, less its terms that are zero."""
        support = np.flatnonzero(w)
        return KernelSum(self.subset(support), w[support])

    def coefficients(self, other: Component) -> Array:
        """Return the coefficients of those centres of another sum that this basis has too."""
        if not isinstance(other, KernelSum):
            return np.zeros(self.size)
        alpha = dict(zip(map(bytes, other.basis.centers), other.alpha, strict=True))
        return np.array([alpha.get(bytes(center), 0.0) for center in self.centers])

    def subset(self, columns: Indices) -> "KernelBasis":
        """Keep only some of the centres."""
        return replace(self, centers=self.centers[columns])

    def distinct(self) -> "KernelBasis":
        """Keep the first of equal centres: the optimum is the same, and α stays sparse."""
        return self.subset(np.sort(np.unique(self.centers, axis=0, return_index=True)[1]))

    def whitened(self) -> "Orthonormal":
        """Return the same functions, combined so that αᵀKα/2 becomes ‖w‖²/2."""
        pivots, factor = pivoted_cholesky(self.kernel, self.inner_centers)
        return Orthonormal(self.subset(pivots), factor)

    @property
    def separable(self) -> bool:
        """Whether the kernel is the Gaussian."""
        return type(self.kernel) is Gaussian

    def grid_factors(self, grid: GridPoints, rows: int) -> list[Array] | None:
        """Return the Gaussian's factor along each feature, if that helps on this grid."""
        if not self.separable or not grid.suits(self.size, rows):
            return None
        mu = np.broadcast_to(self.kernel.mu, len(self.scale))
        return [
            np.exp(-mu[k] * ((axis[:, None] - self.centers[:, k]) / self.scale[k]) ** 2)
            for k, axis in enumerate(grid.axes)
        ]

    def implicit_columns(self, points: Array) -> Matrix | None:
        """Return Gaussians as a fast transform, where that is quicker than their entries."""
        if type(self.kernel) is not Gaussian:
            return None
        evaluate = partial(self._written_out, points)
        return Gaussians.if_quicker(self.in_widths(points), self._centres, evaluate)

    def quick_products(self, points: Array) -> Products | None:
        """Return the fast transform of Gaussians, where that is quicker than to evaluate them."""
        if type(self.kernel) is not Gaussian:
            return None
        return products_if_quicker(self.in_widths(points), self._centres)

    def estimate_sums(self, points: Array, u: Array, within: float) -> Estimate | None:
        """Return Kᵀu, which is a sum of kernels too: those at the points, read at the centres."""
        if type(self.kernel) is not Gaussian or not len(points):
            return None
        return by_series(self._centres.points, self.in_widths(points), u, within)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.in_widths(self.centers))

    def _written_out(self, points: Array, rows: Selection) -> Array:
        points = points[rows]
        values = np.empty((len(points), self.size))

        def fill(piece: slice) -> None:
            values[piece] = self.columns(points[piece])

        each_chunk(fill, len(points), self.size)
        return values

    def _integrals(self, points: Array, axes: Axes, over: Over) -> Array:
        along = [k for k, _, _ in over]
        if type(self.kernel) is Gaussian:
            level = replace(self, centers=moved(self.centers, along, self.mean[along]))
            means = gaussian_means(self.kernel, self.inner_centers, self.inner_limits(over))
            values = level.columns(moved(points, along, self.mean[along]), axes)
            return values * means * volume(over)
        distinct, positions = np.unique(moved(points, along, 0.0), axis=0, return_inverse=True)
        return self._numerical_integrals(distinct, axes, over)[positions]

    def _numerical_integrals(self, points: Array, axes: Axes, over: Over) -> Array:
        if is_polynomial(self.kernel):
            return by_exact_quadrature(partial(self.columns, axes=axes), self.kernel, points, over)
        require_few_features(over)
        if type(self.kernel) is Laplacian:
            inner = self.inner(points), self.inner_centers, self.inner_limits(over)
            return laplacian_means(self.kernel, *inner) * volume(over)
        values = np.empty((len(points), self.size))
        for k, center in enumerate(self.centers):
            evaluate = partial(self.subset(np.array([k])).columns, axes=axes)
            values[:, k] = by_refined_quadrature(evaluate, center, self.spread, points, over)
        return values


@dataclass(frozen=True, eq=False)
class Orthonormal(Part):
    """The columns K(x, centres)·L⁻ᵀ, where K = L·Lᵀ at the centres. Then α = L⁻ᵀ·w."""

    kernels: KernelBasis
    factor: Array

    kind = "orthonormal kernel basis"

    @property
    def size(self) -> int:
        """The number of centres that are kept."""
        return self.kernels.size

    @property
    def magnitude(self) -> float:
        """The size of the columns' values."""
        return math.sqrt(self.kernels.magnitude)

    @property
    def separable(self) -> bool:
        """Whether the kernels are."""
        return self.kernels.separable

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the orthonormal functions. At the centres they are K·L⁻ᵀ = L."""
        if not (axes or over) and all(bytes(point) in self._rows for point in points):
            return self.factor[[self._rows[bytes(point)] for point in points]]
        return self._solve(self.kernels.columns(points, axes, over).T).T

    def component(self, w: Array) -> "KernelSum":
        """Return the sum of kernel functions that these coefficients stand for."""
        return self.kernels.component(self._solve(w, "T"))

    def coefficients(self, other: Component) -> Array:
        """Return Lᵀα, for those centres of another sum that this basis has too."""
        return self.kernels.coefficients(other) @ self.factor

    @cached_property
    def _rows(self) -> dict[bytes, int]:
        return {bytes(center): row for row, center in enumerate(self.kernels.centers)}

    def _solve(self, right: Array, trans: Literal["N", "T"] = "N") -> Array:
        return linalg.solve_triangular(self.factor, right, trans, lower=True, check_finite=False)


@dataclass(frozen=True, eq=False)
class KernelSum(Component):
    """K(x, centers)·alpha."""

    basis: KernelBasis
    alpha: Array  # (n,)

    kind = "kernel"

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the sum or a derivative, in chunks and on all cores."""
        values = np.empty(len(points))
        columns = partial(self.basis.columns, axes=axes, over=over)
        if type(self.basis.kernel) is Laplacian and len(axes) == 1 and not over:
            columns = partial(self.basis.laplacian_slopes, feature=axes[0])

        def fill(rows: slice) -> None:
            values[rows] = columns(points[rows]) @ self.alpha

        each_chunk(fill, len(points), self.size + 1)
        return values

    @property
    def features(self) -> frozenset[int]:
        """All of them."""
        return frozenset(range(len(self.basis.mean)))

    @property
    def size(self) -> int:
        """The number of centres."""
        return len(self.alpha)

    @property
    def summary(self) -> str:
        """The centres and the kernel."""
        return f"{counted(self.size, 'centre')} of a {type(self.basis.kernel).__name__} kernel"

    @property
    def parameters(self) -> dict[str, Any]:
        """All that the formula has. A plane with a linear term gives its own w."""
        own = {name: getattr(self.basis, name) for name in ("kernel", "centers", "shift", "scale")}
        return own | {"alpha": self.alpha, "w": np.zeros_like(self.basis.mean)}

    @property
    def typical(self) -> Array:
        """The features' means."""
        return self.basis.mean

    @property
    def spikes(self) -> Array:
        """The centres, at which a narrow kernel has its peaks."""
        return self.basis.centers

    def formula(self, x: Sequence[Value]) -> Value | float:
        """Write the sum down, as arithmetic on vectors with an entry for each centre."""
        basis = self.basis
        if type(basis.kernel) not in _SMOOTHNESS:
            raise InputError(
                f"the kernel {basis.kernel!r} is Python code, which cannot be exported; "
                "fit with Gaussian, Laplacian, Polynomial or Linear"
            )
        if not self.size:
            return 0.0
        z = [(own - basis.shift[k]) / basis.scale[k] for k, own in enumerate(x)]
        pairs = zip(z, basis.inner_centers.T, strict=True)
        values: Any
        if is_polynomial(basis.kernel):
            values = (sum(a * b for a, b in pairs) + basis.kernel.coef0) ** basis.kernel.degree
        elif type(basis.kernel) is Laplacian:
            values = np.exp(-basis.kernel.mu * np.sqrt(sum((a - b) * (a - b) for a, b in pairs)))
        else:
            mu = np.broadcast_to(basis.kernel.mu, len(x))
            values = np.exp(-sum((a - b) * (a - b) * mu[k] for k, (a, b) in enumerate(pairs)))
        return cast(Value, values * self.alpha).total()

    def enclosure(self, order: int, over: Over = ()) -> Enclosure | None:
        """Enclose a built-in kernel that has derivatives of this order."""
        expansion = self._expansion(order, over)
        return None if expansion is None else SeriesEnclosure(expansion)

    def _expansion(self, order: int, over: Over = ()) -> Expansion | None:
        basis = self.basis
        kind = type(basis.kernel)
        if order > _SMOOTHNESS.get(kind, -1) or (over and kind is Laplacian):
            return None
        series = KernelSeries(
            basis.kernel, basis.inner_centers, self.alpha, basis.shift, basis.scale
        )
        return IntegralSeries.of(series, basis.inner_limits(over), volume(over)) if over else series

    def largest_value(self, box: Array) -> float:
        """Return the sum's norm: where k(x, x) = 1, |K(x, ·)·α| is at most √(αᵀKα)."""
        series = self._expansion(0)
        radial = type(self.basis.kernel) in (Gaussian, Laplacian)
        return series.norm if radial and isinstance(series, KernelSeries) else math.inf

    def gradient(self, points: Array, axes: Axes) -> Array | None:
        """Return a Gaussian sum's: each slope of a term is the term times −2μ·(x − centre)."""
        basis = self.basis
        if type(basis.kernel) is not Gaussian or len(axes) > 1:
            return None
        rates = -2 * np.asarray(basis.kernel.mu) / basis.scale
        terms = basis.columns(points, axes) * self.alpha
        offsets, centres = ((x - basis.mean) / basis.scale for x in (points, basis.centers))
        slopes = offsets * terms.sum(axis=1, keepdims=True) - terms @ centres
        for k in axes:  # the derivative's own factor, x − centre, has a slope too
            slopes[:, k] += self(points) / basis.scale[k]
        return np.asarray(rates * slopes)

    def estimate(self, points: Array) -> Estimate:
        """Evaluate a sum of Gaussians or Laplacians in single precision."""
        basis = self.basis
        if type(basis.kernel) not in (Gaussian, Laplacian) or not (self.size and len(points)):
            return Estimate(self(points), 0.0)
        sources = basis.in_widths(basis.centers)
        root = type(basis.kernel) is Laplacian
        values = np.empty(len(points))

        def fill(rows: slice) -> float:
            quick = in_single_precision(basis.in_widths(points[rows]), sources, self.alpha, root)
            values[rows], error = quick or Estimate(self(points[rows]), 0.0)
            return error

        def largest_error(share: slice) -> float:
            return max(map(fill, chunks(share, points.shape[1])))

        return Estimate(values, max(over_rows(largest_error, len(points), self.size)))

    def on_grid(self, grid: GridPoints, points: Array, rows: Selection) -> Array:
        """Evaluate the sum on a grid, by its factors if the kernel has such."""
        factors = self.basis.grid_factors(grid, len(points[rows]))
        return grid.times(factors, self.alpha)[rows] if factors else self(points[rows])

    def entry(self) -> dict[str, Any]:
        """Return what a file holds of the sum."""
        basis = self.basis
        described = kernel_entry(basis.kernel, basis.inner_centers, basis.inner(basis.mean))
        return dict(encoded(replace(self, basis=replace(basis, kernel=described))))

    @classmethod
    def from_entry(cls, entry: dict[str, Any], code: object) -> Self:
        """Undo `entry`. `code` replaces a kernel that could not be saved."""
        saved = decoded(entry, cls)
        basis = saved.basis
        mean = shaped(basis.mean, "mean", -1)
        require((shaped(basis.spread, "spread", len(mean)) > 0).all(), "spread must be positive")
        basis = replace(basis, centers=shaped(basis.centers, "centers", -1, len(mean)))
        kernel = kernel_from(basis.kernel, basis.inner_centers, code)
        return cls(replace(basis, kernel=kernel), shaped(saved.alpha, "alpha", basis.size))

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse centres of other features."""
        shaped(self.basis.mean, "mean", len(features))
