"""Turn arguments that must be numbers into checked arrays, or say what is wrong with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series

from kblp._data.columns import raw_columns, read_column
from kblp._data.features import plain_features
from kblp._data.tables import encode
from kblp._util.errors import InputError
from kblp._util.numerics import Array, require_finite


def as_floats(value: Any, name: str) -> Array:
    """Convert to float64, refusing words, dates and complex numbers."""
    if _is_table(value):
        columns = [read_column(raw, name).quantities(name) for raw in raw_columns(value, name)]
        return np.transpose(columns).reshape(getattr(value, "shape", -1)).copy()
    try:
        raw = np.asarray(value)
        if raw.dtype.kind in "cmMSU":
            raise TypeError(f"it holds values of type {raw.dtype}")
        return np.asarray(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from None


def _is_table(value: object) -> bool:
    if isinstance(value, np.ndarray):  # asking narwhals takes longer than a small kernel matrix
        return isinstance(value, np.ma.MaskedArray)
    return is_into_series(value) or is_into_dataframe(value)


def shape_of(value: Any) -> tuple[int, ...]:
    """Return the shape of a table or of nested lists, whatever they hold."""
    return tuple(value.shape) if hasattr(value, "shape") else np.asarray(value, dtype=object).shape


def as_points(value: object, name: str) -> Array:
    """Return finite points of shape (n, d). A 1-D input is n points with one feature."""
    points = as_floats(value, name)
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or points.shape[1] == 0:
        raise InputError(f"{name} must have shape (points, features), but has shape {points.shape}")
    return require_finite(points, name)


def as_named_points(value: object, name: str, feature_names: Sequence[str]) -> Array:
    """Return a finite copy of some points (n, d), taking a DataFrame's columns by name."""
    return require_finite(encode(value, plain_features(feature_names), name=name), name).copy()


def as_vector(value: object, name: str, length: int) -> Array:
    """Return `length` finite numbers, given as a vector or a single column."""
    vector = as_floats(value, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} must have shape ({length},), one value per row of X, "
            f"but has shape {vector.shape}"
        )
    return require_finite(vector.reshape(length), name)


def as_weights(given: object, rows: int, name: str = "sample_weight") -> Array:
    """Return a weight for each row. One number serves all."""
    weights = as_floats(1.0 if given is None else given, name)
    if not weights.ndim:
        weights = np.full(rows, weights)
    weights = as_vector(weights, name, rows)
    if (weights < 0).any():
        row = weights.argmin()
        raise InputError(f"{name} is negative ({weights[row]:g}) in row {row}")
    return weights


def as_box(value: object, name: str) -> Array:
    """Return (low, high) pairs as shape (d, 2). A single pair is one feature."""
    box = np.atleast_2d(as_floats(value, name))
    if box.ndim != 2 or box.shape[1] != 2 or not len(box):
        raise InputError(f"{name} must be one (low, high) pair per feature, not shape {box.shape}")
    require_finite(box, name)
    for row, (low, high) in enumerate(box.tolist()):
        if low > high:
            raise InputError(f"{name} has low {low:g} above high {high:g} in row {row}")
        if high - low == np.inf:
            raise InputError(
                f"{name} runs from {low:g} to {high:g} in row {row}, a width that no float holds; "
                "give the range in which the function will be used"
            )
    return box.copy()
