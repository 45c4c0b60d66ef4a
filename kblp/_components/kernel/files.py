"""A kernel in a model file. One that is the user's own code is known by a few of its values."""

from inspect import signature
from typing import Any, cast

import numpy as np
from msgspec import Struct

from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.saved import decoded, encoded, shaped
from kblp.kernels import Gaussian, Kernel, Laplacian, Linear, Polynomial, evaluate_kernel

_PROBED_CENTERS = 4
_PROBE_TOLERANCE = 1e-8  # allows for another machine's exp and another order of summation
_BUILT_IN: dict[str, Any] = {k.__name__: k for k in (Gaussian, Laplacian, Polynomial, Linear)}


class _Custom(Struct):
    name: str
    points: Array
    values: Array


def kernel_entry(kernel: Any, centers: Array, middle: Array) -> dict[str, Any]:
    """Describe a kernel. The centres, and a point in their middle, are as the kernel sees them."""
    name = type(kernel).__name__
    if _BUILT_IN.get(name) is type(kernel):  # a subclass may compute anything
        return {"type": name} | {
            key: getattr(kernel, key) for key in signature(type(kernel)).parameters
        }
    # Points at several distances from the centres tell narrow kernels apart as well as wide ones.
    centers = centers[:_PROBED_CENTERS]
    points = np.vstack([centers + share * (middle - centers) for share in (0, 0.01, 0.1, 1)])
    custom = _Custom(
        str(getattr(kernel, "__name__", name)), points, _probe(kernel, points, centers)
    )
    return {"type": "custom", **encoded(custom)}


def kernel_from(entry: Any, centers: Array, given: Any) -> Kernel:
    """Undo `kernel_entry`. `given` replaces a kernel that could not be saved."""
    arguments = decoded(entry, dict[str, Any])
    name = str(arguments.pop("type", None))
    if name == "custom":
        return _recognised(decoded(arguments, _Custom), centers, given)
    try:
        kernel: Kernel = _BUILT_IN[name](**decoded(arguments, dict[str, int | float | list[float]]))
        kernel(centers[:0], centers)
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"the file is damaged: its kernel is unusable: {error}") from None
    return kernel


def _recognised(saved: _Custom, centers: Array, given: Any) -> Kernel:
    if not callable(given) or isinstance(given, type):
        raise InputError(
            f"it was fitted with a custom kernel, {saved.name!r}, which a file "
            "cannot hold; pass it again, as in kblp.load(path, kernel=...)"
        )
    points = shaped(saved.points, "kernel.points", -1, centers.shape[1])
    found = _probe(given, points, centers[:_PROBED_CENTERS])
    values = shaped(saved.values, "kernel.values", *found.shape)
    difference = np.abs(found - values).max(initial=0.0)
    if difference > _PROBE_TOLERANCE * np.abs(values).max(initial=0.0):
        raise InputError(
            f"kernel is not the one it was fitted with, {saved.name!r}: their values "
            f"differ by {difference:.3g}; pass the same kernel with the same parameters"
        )
    return cast(Kernel, given)


def _probe(kernel: Kernel, points: Array, centers: Array) -> Array:
    return evaluate_kernel(kernel, points, centers) if len(centers) else np.zeros((0, 0))
