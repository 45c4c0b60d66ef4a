"""Turn a table as users have it into an array of floats, and remember how."""

import datetime
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kblp._data.arrays import column_names, columns_by_name, default_names
from kblp._data.census import Census
from kblp._data.columns import (
    BOOLEANS,
    Column,
    label_of,
    level_text,
    listed,
    raw_columns,
    read_column,
    spelled_number,
)
from kblp._data.features import UNSEEN, Feature
from kblp._data.zones import days_of
from kblp._util.errors import InputError
from kblp._util.numerics import Array


def census_of(X: object, weights_for: Callable[[int], Array] = np.ones) -> list[Census]:
    """Count each column. `weights_for` gives the weights of a table with so many rows."""
    columns = raw_columns(X)
    if not columns:
        raise InputError("X has no columns")
    names = column_names(X) or default_names(len(columns))
    weights = weights_for(len(columns[0]))
    return [
        Census.of(name, read_column(raw, label_of(name)), weights)
        for name, raw in zip(names, columns, strict=True)
    ]


def describe(X: object) -> tuple[Feature, ...]:
    """Tell each column's name and kind, and a category's levels. The rows' order is immaterial."""
    return tuple(column.feature() for column in census_of(X))


def encode(
    X: object, features: Sequence[Feature], weights_for: Callable[[int], Array] | None = None
) -> Array:
    """Return X as floats (m, d). A DataFrame's columns are taken by name.

    A category is its level's position, or UNSEEN with a warning. A date is days since 1970, a
    duration is days, and a missing value is NaN. Rows to which `weights_for` gives no weight may
    hold anything.
    """
    plain = not any(f.levels or f.date or f.identifier for f in features)
    if plain and _is_coded(X, len(features)):  # going by columns would take many times as long
        return np.array(X, dtype=np.float64, order="C")
    columns = columns_by_name(X, "X", [feature.name for feature in features]) or raw_columns(X)
    if len(columns) != len(features):
        raise InputError(
            f"X must have shape (points, {len(features)}), one column per feature, "
            f"but has {len(columns)} columns"
        )
    table = np.zeros((len(features), len(columns[0])))
    kept = None if weights_for is None else weights_for(len(columns[0])) > 0
    for row, feature, raw in zip(table, features, columns, strict=True):
        if feature.identifier:
            continue
        column = read_column(raw, label_of(feature.name), keep_text=feature.levels is not None)
        row[:] = _encoded(column if kept is None else column.only(kept), feature)
    return np.ascontiguousarray(table.T)


def code_of(value: object, feature: Feature) -> float:
    """Encode one value that was written for a feature. A date is read in the feature's zone."""
    if feature.date and (moment := _as_moment(value)) is not None:
        return days_of(moment, feature.zone)
    return float(encode([[value]], [feature])[0, 0])


def coded_domain(domain: Any, features: Sequence[Feature]) -> Any:
    """Write a domain's dates and durations as days. What is malformed is refused later."""
    by_name = {feature.name: feature for feature in features}
    if isinstance(domain, Mapping):
        return {name: _coded_ends(ends, by_name.get(name)) for name, ends in domain.items()}
    if not isinstance(domain, list | tuple | np.ndarray) or not np.iterable(domain):
        return domain
    if len(domain) == len(features):
        return list(map(_coded_ends, domain, features))
    return _coded_ends(domain, features[0]) if len(features) == 1 else domain


def _coded_ends(ends: Any, feature: Feature | None) -> Any:
    if feature is None or not (feature.date or feature.duration) or not np.iterable(ends):
        return ends
    in_days = int | float | np.floating | np.int32 | np.int64  # np.integer includes durations
    return [end if isinstance(end, in_days) else code_of(end, feature) for end in ends]


def _as_moment(value: object) -> datetime.datetime | None:
    """Read a date or a time of any library, or its ISO text."""
    if not isinstance(value, str | datetime.date | np.datetime64):
        return None
    try:
        return datetime.datetime.fromisoformat(str(value))
    except ValueError:
        return None


def positions_of(chosen: Iterable[object], names: Sequence[str]) -> tuple[int, ...]:
    """Return the positions of features that are given by name or by position."""
    positions = []
    for feature in chosen:
        if isinstance(feature, str) and feature in names:
            positions.append(names.index(feature))
        elif isinstance(feature, int | np.integer) and 0 <= feature < len(names):
            positions.append(int(feature))
        else:
            raise InputError(f"there is no feature {feature!r}; choose from {listed(names)}")
    return tuple(positions)


def _is_coded(X: object, width: int) -> bool:
    if type(X) is not np.ndarray or X.dtype.kind not in "fiu" or X.shape[1:] != (width,):
        return False
    return not np.isinf(X).any()


def _encoded(column: Column, feature: Feature) -> Array:
    if np.isnan(column.values).all():  # an empty column has whatever type its library guessed
        return column.values
    if np.isinf(column.values).any():
        raise InputError(
            f"{label_of(feature.name)} is infinite in row {np.isinf(column.values).argmax()}; "
            "every value must be finite, or NaN if it is missing"
        )
    if feature.levels is None:
        allowed = ("dates",) if feature.date else ("numbers", "durations", "booleans")
        if column.kind in allowed:
            return column.values
        raise _changed(column, feature, allowed[0])
    if column.kind == "numbers" and feature.levels == BOOLEANS:
        if np.isin(column.values[~np.isnan(column.values)], (0, 1)).all():
            return column.values
    elif column.kind == "numbers":
        if any(spelled_number(level) is not None for level in feature.levels):
            return _positions(_as_levels(column.values), feature.name, feature.levels)
    elif column.levels is not None:
        return _positions(column, feature.name, feature.levels)
    raise _changed(column, feature, f"the levels {listed(feature.levels)}")


def _as_levels(values: Array) -> Column:
    """Read numbers as the levels that they spell."""
    distinct, positions = np.unique(values, return_inverse=True)
    levels = tuple(level_text(value) for value in distinct[~np.isnan(distinct)].tolist())
    return Column("categories", np.where(np.isnan(values), np.nan, positions), levels)


def _positions(column: Column, name: str, levels: tuple[str, ...]) -> Array:
    """Translate the column's own levels to `levels`."""
    own, position = column.levels or (), {level: k for k, level in enumerate(levels)}
    codes = column.recoded([position.get(level, UNSEEN) for level in own])
    if unseen := [own[int(k)] for k in np.unique(column.values[codes == UNSEEN])]:
        warnings.warn(
            f"{label_of(name)} has {listed(unseen)}, which the fit did not see. "
            "Such rows get the average level.",
            stacklevel=5,
        )
    return codes


def _changed(column: Column, feature: Feature, before: str) -> InputError:
    return InputError(
        f"{label_of(feature.name)} holds {column.kind}, but held {before} in the fit; "
        "give it the type that it had then"
    )
