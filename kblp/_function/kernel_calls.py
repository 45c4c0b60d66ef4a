"""What kblp asks of any kernel, built in or not."""

from collections.abc import Callable
from typing import TypeAlias

from numpy.typing import ArrayLike

from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_floats, require_finite

Kernel: TypeAlias = Callable[[Array, Array], ArrayLike]


def knows_derivatives(kernel: Kernel) -> bool:
    """Tell whether a kernel has a method ``derivative(X, Y, axes)`` that belongs to its call.

    A subclass that overrides the call alone inherits the derivative of another function.
    """
    owners = (getattr(owner, "__dict__", {}) for owner in (kernel, *type(kernel).__mro__))
    return "derivative" in next(own for own in owners if {"derivative", "__call__"} & {*own})


def evaluate_kernel(kernel: Kernel, X: Array, Y: Array) -> Array:
    """Call any kernel, and check what it returns."""
    values = as_floats(kernel(X, Y), "the kernel's result")
    if values.shape != (len(X), len(Y)):
        raise InputError(
            f"kernel must return shape {(len(X), len(Y))} for {len(X)} points and {len(Y)} "
            f"centres, but returned shape {values.shape}"
        )
    return require_finite(values, "kernel", X)
