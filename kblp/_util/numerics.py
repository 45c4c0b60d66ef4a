"""The types of arrays, and checks on single numbers."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from itertools import accumulate, pairwise, starmap
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kblp._util.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Selection: TypeAlias = Indices | Mask | slice
Axes: TypeAlias = tuple[int, ...]
"""The features along which to differentiate: () is the value, and (0, 0) is ∂²/∂x₁²."""

EPS = float(np.finfo(np.float64).eps)
EXACT_INTEGERS = 2**53  # below it, every whole number is a float
# Fourth-order central differences, as {offset: weight}, for a first and for a second derivative.
_STENCILS = {
    1: {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12},
    2: {-2: -1 / 12, -1: 16 / 12, 0: -30 / 12, 1: 16 / 12, 2: -1 / 12},
}


def as_number(value: object, name: str) -> float:
    """Return a finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not np.isfinite(number):
        raise InputError(f"{name} must be finite, not {value}")
    return number


def as_positive(value: object, name: str) -> float:
    """Return a finite number above zero."""
    number = as_number(value, name)
    if number <= 0:
        raise InputError(f"{name} must be positive, not {value}")
    return number


def as_count(value: object, name: str) -> int:
    """Return a whole number of at least one."""
    number = as_positive(value, name)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, not {value}")
    return int(number)


def require_finite(values: Array, name: str, points: Array | None = None) -> Array:
    """Return `values`, or name the first row that holds NaN or infinity, and its point."""
    if np.isfinite(values).all():
        return values
    values = np.atleast_1d(values)
    first = tuple(np.argwhere(~np.isfinite(values))[0])
    what = "NaN" if np.isnan(values[first]) else "infinite"
    place = "" if points is None else f", the point {format_point(points[first[0]])}"
    raise InputError(f"{name} is {what} in row {first[0]}{place}; every value must be finite")


def format_point(point: Array, names: Sequence[str] | None = None) -> str:
    """Write a point for a message, as (1, 2) or (age=1, dose=2)."""
    labels = [""] * len(point) if names is None else [f"{name}=" for name in names]
    return "(" + ", ".join(f"{label}{x:.6g}" for label, x in zip(labels, point, strict=True)) + ")"


def nearest_power_of_two(sizes: Array) -> Array:
    """Round positive sizes to units by which a division changes no digit."""
    return np.exp2(np.round(np.log2(sizes)))


def or_one(sizes: Array) -> Array:
    """Return sizes that can be divided by: each 0 becomes 1."""
    return np.where(sizes > 0, sizes, 1.0)


def count_uncommon(values: Array) -> int:
    """Count the values that differ from the commonest."""
    return len(values) - int(np.unique(values, return_counts=True)[1].max())


def first_alike(values: Array) -> Indices:
    """Return for each value the position of the first that equals it."""
    _, first, value = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first[value])


def spans(sizes: Iterable[int]) -> list[slice]:
    """Return where parts of these sizes lie, when they are laid end to end."""
    return list(starmap(slice, pairwise(accumulate(sizes, initial=0))))


def separated(points: Array, near: Array, most: float = np.inf) -> Array:
    """Return the first point, then the first that is not within `near` (d,) of it, and so on."""
    chosen: list[Array] = []
    while len(points) and len(chosen) < most:
        chosen.append(points[0])
        points = points[(np.abs(points - points[0]) > near).any(axis=1)]
    return np.array(chosen).reshape(-1, len(near))


def has_nan(points: Array) -> Mask:
    """Tell which points (m, d) lack some feature; shape (m,)."""
    return np.asarray(np.isnan(points).any(axis=1))


def outside(points: Array, box: Array) -> Mask:
    """Tell which features of some points (m, d) lie beyond a box (d, 2). A missing one does not."""
    return (points < box[:, 0]) | (points > box[:, 1])


def differences(f: Callable[[Array], Array], points: Array, axes: Axes, steps: Array) -> Array:
    """Differentiate along some features by finite differences, given a step for each; (d,)."""
    if not axes:
        return f(points)
    order = axes.count(axes[0])
    step = np.diag(steps)[axes[0]]
    terms = (
        weight * differences(f, points + offset * step, axes[order:], steps)
        for offset, weight in _STENCILS[order].items()
    )
    return np.asarray(sum(terms) / steps[axes[0]] ** order)


def rows_of_arrays(holder: Any, rows: Selection) -> dict[str, Any]:
    """Return some rows of each of a dataclass's fields that is an array, by the field's name."""
    values = {each.name: getattr(holder, each.name) for each in fields(holder)}
    return {name: x[rows] for name, x in values.items() if isinstance(x, np.ndarray)}
