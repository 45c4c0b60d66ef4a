"""The kernel and the price C that an estimator's arguments stand for."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._estimators.kernel.table import Table, at_most
from kblp._function.kernel_calls import Kernel, evaluate_kernel
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_floats, as_positive
from kblp.kernels import Gaussian, Laplacian, Linear, Polynomial

Gamma: TypeAlias = float | Array

_KERNEL_NAMES = ("rbf", "laplacian", "poly", "linear")
_POLY_DEGREE = 3
_PRICE = 30.0  # the default C for a single row
_USUAL_RATIO = 4.0  # of signal to noise, which the default C assumes
_POWER = 1.5  # of that ratio, as the best C grew on simulated curves
_KERNEL_SAMPLE = 100


def has_width(kernel: str | Kernel) -> bool:
    """Tell whether gamma changes this kernel."""
    return isinstance(kernel, str) and kernel != "linear"


def gamma_of(gamma: str | ArrayLike, table: Table) -> Gamma:
    """Return gamma as a positive number, or as one per feature; shape (d,)."""
    if isinstance(gamma, str):
        if gamma != "scale":
            raise InputError(f'gamma must be "scale", a number or one per feature, not {gamma!r}')
        return 1 / max(int(table.varying.sum()), 1)
    given, features = as_floats(gamma, "gamma"), len(table.feature_names)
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


def price_of(C: str | float, kernel: str | Kernel, gamma: Gamma, table: Table) -> float:
    """Return C as a number."""
    if not isinstance(C, str):
        return as_positive(C, "C")
    if C != "auto":
        raise InputError(f'C must be "auto" or a positive number, not {C!r}')
    price = typical_price(table.weights.sum(), table.scale, table.scale / _USUAL_RATIO)
    return price / kernel_size(kernel, gamma, table)


def typical_price(rows: float, signal: float, noise: float) -> float:
    """Return a C for a kernel of size 1, given the deviations of f and of the noise.

    The pull of m rows of pure noise on one coefficient grows as C·√m, and a coefficient stays zero
    while that pull is below 1. So this product is fixed, at a level that rises with the signal.
    """
    return float(_PRICE / math.sqrt(rows) * (signal / noise / _USUAL_RATIO) ** _POWER)


def kernel_size(kernel: str | Kernel, gamma: Gamma, table: Table) -> float:
    """Return the largest value of a typical kernel function at the rows."""
    some = table.X[at_most(_KERNEL_SAMPLE, len(table))]
    some = table.standardized(some) if isinstance(kernel, str) else some
    values = evaluate_kernel(kernel_of(kernel, gamma), some, some)
    return float(np.median(np.abs(values).max(axis=1))) or 1.0
