"""A sum of kernel functions in a model file."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from kblp._components.kernel.basis import KernelBasis, KernelSum
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.saved import Count, Matrix, Number, Positive, Vector, shaped
from kblp.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial

_PROBED_CENTERS = 4
_PROBE_TOLERANCE = 1e-8  # leaves room for another machine's exp and another order of summation


class _Gaussian(Struct, tag="Gaussian"):
    mu: Positive | list[Positive]


class _Laplacian(Struct, tag="Laplacian"):
    mu: Positive


class _Polynomial(Struct, tag="Polynomial"):
    degree: Count
    coef0: Number


class _Linear(Struct, tag="Linear"):
    pass


class _Custom(Struct, tag="custom"):
    name: str
    points: Matrix
    values: Matrix


# They go by exact type: a subclass may compute anything.
_BUILT_IN: dict[Any, Any] = {
    Gaussian: _Gaussian,
    Laplacian: _Laplacian,
    Polynomial: _Polynomial,
    Linear: _Linear,
}


class SavedKernelSum(Struct):
    """The keys that hold the function."""

    kernel: _Gaussian | _Laplacian | _Polynomial | _Linear | _Custom
    standardize: bool
    mean: Vector
    spread: list[Positive]
    centers: Matrix
    alpha: Vector
    b: Number
    w: Vector | None

    @classmethod
    def of(cls, f: KernelSum, domain: Array) -> "SavedKernelSum":
        """Describe f. A custom kernel is sampled in the domain, to be recognised later."""
        basis, w = f.basis, f.w.tolist() if f.basis.linear else None
        arrays = (array.tolist() for array in (basis.mean, basis.spread, basis.centers, f.alpha))
        mean, spread, centers, alpha = arrays
        kernel = _described(basis, domain)
        return cls(kernel, basis.standardize, mean, spread, centers, alpha, float(f.affine[0]), w)

    def function(self, features: int, given: Kernel | None) -> KernelSum:
        """Rebuild f. `given` stands in for a kernel that could not be saved."""
        basis = KernelBasis(
            self._kernel(features, given),
            shaped(self.centers, "centers", -1, features),
            self.w is not None,
            shaped(self.mean, "mean", features),
            shaped(self.spread, "spread", features),
            self.standardize,
        )
        if isinstance(self.kernel, _Custom):
            _require_same_values(self.kernel, basis)
        affine = np.append(self.b, shaped(self.w or [], "w", basis.linear))
        return KernelSum(basis, shaped(self.alpha, "alpha", basis.size), affine)

    def _kernel(self, features: int, given: Kernel | None) -> Kernel:
        if isinstance(self.kernel, _Custom):
            if not callable(given) or isinstance(given, type):
                raise InputError(
                    f"it was fitted with a custom kernel, {self.kernel.name!r}, which a file "
                    "cannot hold; pass it again, as in kblp.load(path, kernel=...)"
                )
            return given
        if isinstance(self.kernel, _Gaussian) and isinstance(self.kernel.mu, list):
            shaped(self.kernel.mu, "kernel.mu", features)
        kind = next(kind for kind, saved in _BUILT_IN.items() if isinstance(self.kernel, saved))
        kernel: Kernel = kind(**msgspec.structs.asdict(self.kernel))
        if given not in (None, kernel):
            raise InputError(f"it holds its own kernel, {kernel!r}; leave out the kernel argument")
        return kernel


def _described(basis: KernelBasis, domain: Array) -> Any:
    kernel = basis.kernel
    if saved := _BUILT_IN.get(type(kernel)):
        return saved(*(getattr(kernel, name) for name in saved.__struct_fields__))
    # Points at several distances from the centres tell narrow kernels apart as well as wide ones.
    centers = basis.centers[:_PROBED_CENTERS]
    inside = domain @ (1 / math.e, 1 - 1 / math.e)
    points = np.vstack([centers + share * (inside - centers) for share in (0, 0.01, 0.1, 1)])
    name = str(getattr(kernel, "__name__", type(kernel).__name__))
    return _Custom(name, points.tolist(), _probe(basis, points).tolist())


def _probe(basis: KernelBasis, points: Array) -> Array:
    return replace(basis, centers=basis.centers[:_PROBED_CENTERS]).curved(points)


def _require_same_values(saved: _Custom, basis: KernelBasis) -> None:
    found = _probe(basis, shaped(saved.points, "kernel.points", -1, len(basis.mean)))
    values = shaped(saved.values, "kernel.values", *found.shape)
    difference = np.abs(found - values).max(initial=0.0)
    if difference > _PROBE_TOLERANCE * np.abs(values).max(initial=0.0):
        raise InputError(
            f"kernel is not the one it was fitted with, {saved.name!r}: their values "
            f"differ by {difference:.3g}; pass the same kernel with the same parameters"
        )
