"""Turn a table as users have it into an array of floats, and remember how."""

import datetime
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kblp._data.columns import (
    Column,
    column_names,
    default_names,
    raw_columns,
    read_column,
)
from kblp._data.features import BOOLEANS, UNSEEN, Feature
from kblp._data.spelling import PLAIN_NUMBER
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.wording import counted, listed


def encode(
    table: object,
    features: Sequence[Feature],
    weights_for: Callable[[int], Array] = np.ones,
    name: str = "X",
) -> Array:
    """Return a table as floats (m, d). A DataFrame's columns are taken by name.

    A category is its level's position, or UNSEEN with a warning. A date is days since 1970, a
    duration is days, and a missing value is NaN. Rows to which `weights_for` gives no weight may
    hold anything.
    """
    if _is_coded(table, features):  # going by columns would take many times as long
        return np.ascontiguousarray(table, dtype=np.float64)
    columns = matched_columns(table, [feature.name for feature in features], name)
    coded = np.zeros((len(features), len(columns[0])))
    kept = weights_for(len(columns[0])) > 0
    for row, feature, raw in zip(coded, features, columns, strict=True):
        if not feature.identifier:
            label = f"column {feature.name!r} of {name}"
            column = read_column(raw, label, as_levels=feature.levels is not None)
            row[:] = _encoded(column.only(kept), feature, label)
    return np.ascontiguousarray(coded.T)


def code_of(value: object, feature: Feature) -> float:
    """Encode one value that was written for a feature. A date is read in the feature's zone."""
    if feature.date and isinstance(value, datetime.date | np.datetime64):
        value = str(value)
    return float(encode([[value]], [feature])[0, 0])


def is_several(value: object) -> bool:
    """Tell whether something holds several values, unlike a cell of a table."""
    return bool(np.iterable(value)) and not isinstance(value, str)


def seen_code(value: object, feature: Feature) -> float:
    """Encode one value as `code_of` does, but refuse a level that the fit did not see."""
    if is_several(value):
        raise InputError(f"{feature.name!r} needs one value, not {value!r:.60}")
    if feature.levels is None or feature.identifier:
        return code_of(value, feature)
    with warnings.catch_warnings(action="ignore"):
        code = code_of(value, feature)
    if code == UNSEEN:
        raise InputError(
            f"{feature.name!r} has no level {value!r}; choose from {listed(feature.levels)}"
        )
    return code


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


def _is_coded(table: object, features: Sequence[Feature]) -> bool:
    if any(feature.levels or feature.date or feature.identifier for feature in features):
        return False
    if type(table) is not np.ndarray or table.dtype.kind not in "fiu":
        return False
    return table.shape[1:] == (len(features),) and not np.isinf(table).any()


def matched_columns(table: object, wanted: list[str], name: str) -> list[Any]:
    """Pick the columns by name, or by position where either side has no names of its own."""
    columns = raw_columns(table, name)
    names = column_names(table)
    if names:
        missing = [each for each in wanted if each not in names]
        if not missing:
            return [columns[names.index(each)] for each in wanted]
        if tuple(wanted) != default_names(len(wanted)):
            raise InputError(f"{name} has no column {missing[0]!r}; its columns are {names}")
    if len(columns) != len(wanted):
        raise InputError(
            f"{name} must have shape (points, {len(wanted)}), one column per feature, "
            f"but has {counted(len(columns), 'column')}"
        )
    return columns


def _encoded(column: Column, feature: Feature, label: str) -> Array:
    if np.isnan(column.values).all():  # an empty column has whatever type its library guessed
        return column.values
    if feature.levels is not None:
        return _positions(column, feature.levels, label)
    values = column.quantities(label, feature.date, feature.zone)
    if np.isinf(values).any():
        raise InputError(
            f"{label} is infinite in row {np.isinf(values).argmax()}; "
            "every value must be finite, or NaN if it is missing"
        )
    return values


def _positions(column: Column, levels: tuple[str, ...], label: str) -> Array:
    """Translate the column's own levels to those of the fit."""
    own = column.levels or ()
    if column.kind == "numbers" and levels == BOOLEANS and {"0", "1"}.issuperset(own):
        levels = "0", "1"
    if not own or (column.kind == "numbers" and not any(map(PLAIN_NUMBER.fullmatch, levels))):
        raise InputError(
            f"{label} holds {column.kind}, but held the levels {listed(levels)} in the fit; "
            "give it the type that it had then"
        )
    position = {level: k for k, level in enumerate(levels)}
    codes = column.recoded(position.get(level, UNSEEN) for level in own)
    unseen = [own[int(k)] for k in np.unique(column.values[codes == UNSEEN])]
    if unseen:
        warnings.warn(
            f"{label} has {listed(unseen)}, which the fit did not see. "
            "Such rows get the average level.",
            stacklevel=5,
        )
    return codes
