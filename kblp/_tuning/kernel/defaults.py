"""The kernel and its width that an estimator's arguments stand for."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats
from kblp._data.canonical import standardized
from kblp._data.rows import Rows
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_positive
from kblp.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial, evaluate_kernel

Gamma: TypeAlias = float | Array

_KERNEL_NAMES = ("rbf", "laplacian", "poly", "linear")
_POLY_DEGREE = 3
_KERNEL_SAMPLE = 100


def has_width(kernel: str | Kernel) -> bool:
    """Tell whether gamma changes this kernel."""
    return isinstance(kernel, str) and kernel != "linear"


def gamma_of(gamma: str | ArrayLike, table: Rows) -> Gamma:
    """Return gamma as a positive number, or as one per feature; shape (d,)."""
    if isinstance(gamma, str):
        if gamma != "scale":
            raise InputError(f'gamma must be "scale", a number or one per feature, not {gamma!r}')
        return 1 / max(int(table.varying.sum()), 1)
    given = as_floats(gamma, "gamma")
    features = len(table.names)
    if given.shape not in ((), (features,)):
        raise InputError(
            f"gamma must be a number or one per feature, shape ({features},), "
            f"but has shape {given.shape}"
        )
    values = [as_positive(value, "gamma") for value in given.flat]
    return np.array(values) if given.ndim else values[0]


def kernel_of(kernel: str | Kernel, gamma: Gamma) -> Kernel:
    """Return the kernel that a name stands for, or the user's own."""
    if callable(kernel) and not isinstance(kernel, type):
        return kernel
    if not isinstance(kernel, str) or kernel not in _KERNEL_NAMES:
        raise InputError(
            f"kernel must be one of {_KERNEL_NAMES}, or a callable such as Gaussian(mu=1), "
            f"not {kernel!r}"
        )
    if kernel == "rbf":
        return Gaussian(gamma)
    if kernel == "linear":
        return Linear()
    if isinstance(gamma, np.ndarray):
        raise InputError(f'gamma must be one number for {kernel!r}; one per feature needs "rbf"')
    return Laplacian(gamma) if kernel == "laplacian" else Polynomial(_POLY_DEGREE, 1 / gamma)


def kernel_size(kernel: str | Kernel, gamma: Gamma, table: Rows) -> float:
    """Return the largest value of a typical kernel function at the rows."""
    some = table.at_most(_KERNEL_SAMPLE).X
    some = standardized(table, some) if isinstance(kernel, str) else some
    values = evaluate_kernel(kernel_of(kernel, gamma), some, some)
    return float(np.median(np.abs(values).max(axis=1))) or 1.0
