"""The functions that a fit is made of, and their weighted sum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._function.kernel_calls import Differentiable, Kernel, evaluate_kernel
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Indices, Mask, require_finite
from kblp._util.threads import each_chunk
from kblp.kernels import Laplacian

# Fourth-order central differences, as {offset: weight}. With a step of a thousandth of a feature's
# spread, truncation and rounding both stay near 1e-10 for kernels of ordinary width.
_STEP = 2.0**-10
_FIRST = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
_SECOND = {-2: -1 / 12, -1: 16 / 12, 0: -30 / 12, 1: 16 / 12, 2: -1 / 12}


@dataclass(frozen=True, eq=False)
class Basis:
    """One kernel function per centre, a constant, and perhaps the features themselves.

    Points, centres and derivatives are in the user's units. With `standardize`, the kernel and the
    linear term see (x − mean) / spread. `axes` lists the features to differentiate along.
    """

    kernel: Kernel
    centers: Array  # (n, d)
    linear: bool
    mean: Array  # (d,)
    spread: Array  # (d,), positive
    standardize: bool = False

    @property
    def scale(self) -> Array:
        """What each feature is divided by before the kernel sees it; shape (d,)."""
        return self.spread if self.standardize else np.ones_like(self.spread)

    @property
    def affine_size(self) -> int:
        """The number of functions that are not kernel functions."""
        return 1 + self.linear * len(self.mean)

    @cached_property
    def inner_centers(self) -> Array:
        """The centres as the kernel sees them."""
        return self.inner(self.centers)

    @cached_property
    def kernel_size(self) -> float:
        """The magnitude of the kernel's values, judged at some of the centres."""
        some = self.centers[:: 1 + len(self.centers) // 20]
        return float(np.abs(replace(self, centers=some).kernel_part(some)).max())

    def inner(self, points: Array) -> Array:
        """Return the points as the kernel sees them."""
        return (points - self.mean) / self.spread if self.standardize else points

    def subset(self, centers: Indices | Mask) -> "Basis":
        """Keep only some of the centres."""
        return replace(self, centers=self.centers[centers])

    def kernel_part(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate the kernel functions; shape (len(points), n)."""
        if not len(points) or not len(self.centers):
            return np.zeros((len(points), len(self.centers)))
        if not axes:
            return evaluate_kernel(self.kernel, self.inner(points), self.inner_centers)
        if isinstance(self.kernel, Laplacian):
            raise InputError(
                "the Laplacian kernel has no derivative at its centres, so it cannot carry "
                "knowledge of slopes or shapes; use Gaussian or Polynomial"
            )
        if isinstance(self.kernel, Differentiable):
            values = self.kernel.derivative(self.inner(points), self.inner_centers, axes)
            return require_finite(values / self.scale[list(axes)].prod(), "kernel", points)
        pure_second = axes[1:] == axes[:1]
        stencil, rest = (_SECOND, ()) if pure_second else (_FIRST, axes[1:])
        step = _STEP * self.spread * (np.arange(len(self.spread)) == axes[0])
        total = sum(c * self.kernel_part(points + k * step, rest) for k, c in stencil.items())
        return np.asarray(total / step[axes[0]] ** (1 + pure_second))

    def affine_part(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate the constant and the linear functions; shape (len(points), affine_size)."""
        values = np.zeros((len(points), self.affine_size))
        if not axes:
            values[:, 0] = 1.0
            if self.linear:
                values[:, 1:] = self.inner(points)
        elif self.linear and len(axes) == 1:
            values[:, 1 + axes[0]] = 1 / self.scale[axes[0]]
        return values


@dataclass(frozen=True, eq=False)
class Function:
    """f = kernel_part·alpha + affine_part·affine, where affine is b followed by w."""

    basis: Basis
    alpha: Array  # (n,)
    affine: Array  # (affine_size,)

    def __call__(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate f or a derivative, in chunks and on all cores; shape (len(points),)."""
        values = np.empty(len(points))

        def fill(rows: slice) -> None:
            values[rows] = self.basis.kernel_part(points[rows], axes) @ self.alpha
            values[rows] += self.basis.affine_part(points[rows], axes) @ self.affine

        each_chunk(fill, len(points), len(self.alpha) + len(self.affine))
        return values
