"""Turn what users pass into checked arrays, or say what is wrong with it."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kblp._util.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)


def as_floats(value: object, name: str) -> Array:
    """Convert to float64, refusing text, dates and complex numbers."""
    try:
        raw = np.asarray(value)
        if raw.dtype.kind in "cmMSU":
            raise TypeError(f"it holds values of type {raw.dtype}")
        if raw.dtype.kind == "O" and hasattr(value, "to_numpy"):  # pandas' own missing value
            raw = value.to_numpy(na_value=np.nan)
        if isinstance(value, np.ma.MaskedArray):
            raw = np.ma.filled(value.astype(np.float64), np.nan)
        return np.asarray(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from None


def require_finite(values: Array, name: str, points: Array | None = None) -> Array:
    """Return `values`, or name the first row that holds NaN or infinity, and its point."""
    if np.isfinite(values).all():
        return values
    first = tuple(np.argwhere(~np.isfinite(np.atleast_1d(values)))[0])
    what = "NaN" if np.isnan(np.atleast_1d(values)[first]) else "infinite"
    place = "" if points is None else f", the point {format_point(points[first[0]])}"
    raise InputError(f"{name} is {what} in row {first[0]}{place}; every value must be finite")


def as_points(value: object, name: str, features: int | None = None) -> Array:
    """Return finite points of shape (n, d). A 1-D input is n points with one feature."""
    points = as_floats(value, name)
    shape = points.shape
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(f"{name} must have shape (points, features), but has shape {shape}")
    if features is not None and points.shape[1] != features:
        raise InputError(
            f"{name} must have shape (points, {features}), one column per feature, "
            f"but has shape {shape}"
        )
    return require_finite(points, name)


def as_named_points(value: object, name: str, feature_names: Sequence[str]) -> Array:
    """Return points as `as_points` does, taking a DataFrame's columns by name.

    Columns go by position where either side has no names of its own.
    """
    columns = column_names(value)
    if columns is not None:
        missing = [feature for feature in feature_names if feature not in columns]
        if not missing:
            frame: Any = value
            value = frame[list(feature_names)]
        elif tuple(feature_names) != default_names(len(feature_names)):
            raise InputError(f"{name} has no column {missing[0]!r}; its columns are {columns}")
    return as_points(value, name, len(feature_names))


def as_vector(value: object, name: str, length: int) -> Array:
    """Return `length` finite numbers, given as a vector or a single column."""
    vector = as_floats(value, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} must have shape ({length},), one value per row of X, "
            f"but has shape {vector.shape}"
        )
    return require_finite(vector.reshape(length), name)


def as_number(value: object, name: str) -> float:
    """Return a finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    if not np.isfinite(number := float(value)):
        raise InputError(f"{name} must be finite, not {value}")
    return number


def as_positive(value: object, name: str) -> float:
    """Return a finite number above zero."""
    if (number := as_number(value, name)) <= 0:
        raise InputError(f"{name} must be positive, not {value}")
    return number


def as_count(value: object, name: str) -> int:
    """Return a whole number of at least one."""
    if not (number := as_positive(value, name)).is_integer():
        raise InputError(f"{name} must be a whole number, not {value}")
    return int(number)


def as_box(value: object, name: str) -> Array:
    """Return (low, high) pairs as shape (d, 2). A single pair is one feature."""
    box = np.atleast_2d(as_floats(value, name))
    if box.ndim != 2 or box.shape[1] != 2 or not len(box):
        raise InputError(f"{name} must be one (low, high) pair per feature, not shape {box.shape}")
    require_finite(box, name)
    for row, (low, high) in enumerate(box):
        if low > high:
            raise InputError(f"{name} has low {low:g} above high {high:g} in row {row}")
    return box.copy()


def column_names(value: object) -> list[str] | None:
    """Return a DataFrame's column names, if it has them and they are all text."""
    columns = list(getattr(value, "columns", ()))
    return columns if columns and all(isinstance(name, str) for name in columns) else None


def default_names(features: int) -> tuple[str, ...]:
    """Return x1, ..., xd."""
    return tuple(f"x{k + 1}" for k in range(features))


def format_point(point: Array, names: Sequence[str] | None = None) -> str:
    """Write a point for a message, as (1, 2) or (age=1, dose=2)."""
    labels = [""] * len(point) if names is None else [f"{name}=" for name in names]
    return "(" + ", ".join(f"{label}{x:.6g}" for label, x in zip(labels, point, strict=True)) + ")"
