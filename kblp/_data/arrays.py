"""Turn what users pass into checked arrays, or say what is wrong with it."""

from collections.abc import Sequence
from typing import Any, cast

import narwhals as nw
import numpy as np

from kblp._data.columns import frame_of, read_column, spelled_number
from kblp._data.features import require_unicode
from kblp._util.errors import InputError
from kblp._util.numerics import Array, require_finite


def as_floats(value: object, name: str) -> Array:
    """Convert to float64, refusing text, dates and complex numbers."""
    if (frame := frame_of(value, name)) is not None:
        return (
            _stacked(list(frame.iter_columns()), name) if frame.columns else np.empty(frame.shape)
        )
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


def _stacked(columns: Sequence[Any], name: str) -> Array:
    """Put a DataFrame's columns of numbers side by side; shape (m, d)."""
    return np.column_stack([_numbers(raw, f"column {raw.name!r} of {name}") for raw in columns])


def _numbers(raw: Any, label: str) -> Array:
    column = read_column(raw, label)
    if column.kind in ("numbers", "booleans"):
        return column.values
    if column.levels is None:
        holds, advice = str(column.kind), "Convert it to a number of days"
    else:
        spelled = [spelled_number(level) for level in column.levels]
        if None not in spelled:
            return column.recoded([number or 0.0 for number in spelled])
        holds = f"{column.kind} such as {column.levels[spelled.index(None)]!r:.60}"
        advice = "Encode it, for instance as one column of 0 and 1 per level"
    raise InputError(
        f"{label} holds {holds}, where real numbers are needed. {advice}, "
        "or use KnowledgeGAM, which takes such features as they are."
    )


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
    """Return points as `as_points` does, taking a DataFrame's columns by name."""
    if columns := columns_by_name(value, name, feature_names):
        value = _stacked(columns, name)
    return as_points(value, name, len(feature_names))


def columns_by_name(value: object, name: str, feature_names: Sequence[str]) -> list[Any] | None:
    """Pick a DataFrame's columns, or return None where either side has no names of its own."""
    frame, columns = frame_of(value, name), column_names(value)
    if frame is None or columns is None:
        return None
    missing = [feature for feature in feature_names if feature not in columns]
    if not missing:
        return [frame.get_column(feature) for feature in feature_names]
    if tuple(feature_names) == default_names(len(feature_names)):
        return None
    raise InputError(f"{name} has no column {missing[0]!r}; its columns are {columns}")


def as_vector(value: object, name: str, length: int) -> Array:
    """Return `length` finite numbers, given as a vector or a single column."""
    vector = as_floats(value, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} must have shape ({length},), one value per row of X, "
            f"but has shape {vector.shape}"
        )
    return require_finite(vector.reshape(length), name)


def as_targets(y: object, weights: Array) -> Array:
    """Return a finite y for each weight. A row without weight needs no value, and gets 0."""
    values = as_floats(y, "y")
    if values.shape in (weights.shape, (len(weights), 1)):
        values = np.where(weights > 0, values.ravel(), 0.0)
    return as_vector(values, "y", len(weights))


def target_name(y: object) -> str:
    """Return a series' name, or else "y"."""
    name = getattr(y, "name", None)
    return require_unicode(name, "the target's name") if isinstance(name, str) and name else "y"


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


def column_names(value: object) -> list[str] | None:
    """Return a DataFrame's column names, if it has them and they are all text."""
    frame = frame_of(value)
    columns = list(getattr(value, "columns", ())) if frame is None else frame.columns
    return columns if columns and all(isinstance(name, str) for name in columns) else None


def default_names(features: int) -> tuple[str, ...]:
    """Return x1, ..., xd."""
    return tuple(f"x{k + 1}" for k in range(features))
