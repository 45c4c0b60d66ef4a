"""Turn arguments that must be numbers into checked arrays, or say what is wrong with them."""

from collections.abc import Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np

from kblp._data.columns import frame_of, read_column
from kblp._data.features import plain_features
from kblp._data.tables import encode
from kblp._util.errors import InputError
from kblp._util.numerics import Array, require_finite


def as_floats(value: object, name: str) -> Array:
    """Convert to float64, refusing text, dates and complex numbers."""
    frame = frame_of(value, name)
    if frame is not None:
        labels = {f"column {raw.name!r} of {name}": raw for raw in frame.iter_columns()}
        columns = [read_column(raw, label).quantities(label) for label, raw in labels.items()]
        return np.column_stack(columns) if columns else np.empty(frame.shape)
    try:
        raw = np.asarray(value)
        if raw.dtype.kind in "cmMSU":
            raise TypeError(f"it holds values of type {raw.dtype}")
        if raw.dtype.kind == "O" and nw.dependencies.is_pandas_like_series(value):
            raw = cast(Any, value).to_numpy(na_value=np.nan)  # pandas' own missing value
        if isinstance(value, np.ma.MaskedArray):
            raw = np.ma.filled(value.astype(np.float64), np.nan)
        return np.asarray(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from None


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


def as_weights(sample_weight: object, rows: int) -> Array:
    """Return a weight for each row. One number serves all."""
    weights = as_floats(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if not weights.ndim:
        weights = np.full(rows, weights)
    weights = as_vector(weights, "sample_weight", rows)
    if (weights < 0).any():
        row = weights.argmin()
        raise InputError(f"sample_weight is negative ({weights[row]:g}) in row {row}")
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
