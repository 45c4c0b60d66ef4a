"""What kblp asks of any kernel, built in or not."""

from collections.abc import Callable
from typing import Protocol, TypeAlias, runtime_checkable

from numpy.typing import ArrayLike

from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_floats, require_finite

Kernel: TypeAlias = Callable[[Array, Array], ArrayLike]


@runtime_checkable
class Differentiable(Protocol):
    """A kernel that knows its own derivatives. Others are differentiated numerically."""

    def derivative(self, X: Array, Y: Array, axes: tuple[int, ...]) -> Array:
        """Differentiate k(x, y) in x along one or two features; shape (m, n)."""


def evaluate_kernel(kernel: Kernel, X: Array, Y: Array) -> Array:
    """Call any kernel, and check what it returns."""
    values = as_floats(kernel(X, Y), "the kernel's result")
    if values.shape != (len(X), len(Y)):
        raise InputError(
            f"kernel must return shape {(len(X), len(Y))} for {len(X)} points and {len(Y)} "
            f"centres, but returned shape {values.shape}"
        )
    return require_finite(values, "kernel", X)
