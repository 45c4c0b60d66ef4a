"""Turn a table as users have it into an array of floats, and remember how."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from kblp._util.columns import (
    BOOLEANS,
    Column,
    level_text,
    raw_columns,
    read_column,
    spelled_number,
)
from kblp._util.errors import InputError
from kblp._util.features import UNSEEN, Feature
from kblp._util.inputs import Array, column_names, columns_by_name, default_names

MAX_LEVELS = 500  # each level is a coefficient, and a fit takes time near the cube of their number
_SHOWN = 5  # levels in a message


def describe(X: object) -> tuple[Feature, ...]:
    """Tell each column's name and kind, and a category's levels. The rows' order is immaterial."""
    columns = raw_columns(X)
    if not columns:
        raise InputError("X has no columns")
    names = column_names(X) or default_names(len(columns))
    return tuple(
        _feature(name, read_column(raw, _label(name)))
        for name, raw in zip(names, columns, strict=True)
    )


def encode(X: object, features: Sequence[Feature]) -> Array:
    """Return X as floats (m, d). A DataFrame's columns are taken by name.

    A category is its level's position, or UNSEEN with a warning. A date is days since 1970, a
    duration is days, and a missing value is NaN.
    """
    plain = all(feature.levels is None and not feature.date for feature in features)
    if plain and _is_coded(X, len(features)):  # going by columns would take many times as long
        return np.array(X, dtype=np.float64, order="C")
    columns = columns_by_name(X, "X", [feature.name for feature in features]) or raw_columns(X)
    if len(columns) != len(features):
        raise InputError(
            f"X must have shape (points, {len(features)}), one column per feature, "
            f"but has {len(columns)} columns"
        )
    table = np.empty((len(features), len(columns[0])))
    for row, feature, raw in zip(table, features, columns, strict=True):
        column = read_column(raw, _label(feature.name), keep_text=feature.levels is not None)
        row[:] = _encoded(column, feature)
    return np.ascontiguousarray(table.T)


def positions_of(chosen: Iterable[object], names: Sequence[str]) -> tuple[int, ...]:
    """Return the positions of features that are given by name or by position."""
    positions = []
    for feature in chosen:
        if isinstance(feature, str) and feature in names:
            positions.append(names.index(feature))
        elif isinstance(feature, int | np.integer) and 0 <= feature < len(names):
            positions.append(int(feature))
        else:
            raise InputError(f"there is no feature {feature!r}; choose from {_listed(names)}")
    return tuple(positions)


def _stray_words(levels: Sequence[str]) -> list[str]:
    """Return the words among a column's distinct texts, if over twice as many spell numbers."""
    words = [level for level in levels if spelled_number(level) is None]
    return words if 3 * len(words) < len(levels) else []


def _is_coded(X: object, width: int) -> bool:
    if type(X) is not np.ndarray or X.dtype.kind not in "fiu" or X.shape[1:] != (width,):
        return False
    return not np.isinf(X).any()


def _feature(name: str, column: Column) -> Feature:
    if not column.levels:
        date = column.kind == "dates"
        return Feature(name, date=date, zone=column.zone, duration=column.kind == "durations")
    words = _stray_words(column.levels) if column.kind == "text" else []
    strays = f"{_label(name)} is text, but spells numbers apart from {_listed(words)}"
    mend = "convert it to numbers, with NaN for a missing value"
    if len(column.levels) > MAX_LEVELS:
        raise InputError(
            f"{strays}; {mend}"
            if words
            else f"{_label(name)} has {len(column.levels):,} levels, and the limit is "
            f"{MAX_LEVELS}. If it identifies rows, leave it out. If it spells numbers or dates, "
            "convert it. Otherwise merge its rare levels."
        )
    if words:
        warnings.warn(f"{strays}. It is taken as a category; if it is not, {mend}.", stacklevel=4)
    return Feature(name, column.levels, column.ordered)


def _encoded(column: Column, feature: Feature) -> Array:
    if np.isnan(column.values).all():  # an empty column has whatever type its library guessed
        return column.values
    if np.isinf(column.values).any():
        raise InputError(
            f"{_label(feature.name)} is infinite in row {np.isinf(column.values).argmax()}; "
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
    raise _changed(column, feature, f"the levels {_listed(feature.levels)}")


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
            f"{_label(name)} has {_listed(unseen)}, which the fit did not see. "
            "Such rows get the average level.",
            stacklevel=5,
        )
    return codes


def _changed(column: Column, feature: Feature, before: str) -> InputError:
    return InputError(
        f"{_label(feature.name)} holds {column.kind}, but held {before} in the fit; "
        "give it the type that it had then"
    )


def _label(name: str) -> str:
    return f"column {name!r} of X"


def _listed(levels: Sequence[str]) -> str:
    more = f" and {len(levels) - _SHOWN:,} more" if len(levels) > _SHOWN else ""
    return ", ".join(f"{level!r:.60}" for level in levels[:_SHOWN]) + more
