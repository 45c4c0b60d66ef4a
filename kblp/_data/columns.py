"""Read the columns of a DataFrame of any library, an array or a list, and tell what each holds."""

import datetime
import numbers
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kblp._data.features import require_unicode
from kblp._data.zones import days_of, zone_name
from kblp._util.errors import InputError

BOOLEANS = ("False", "True")
_SHOWN = 5  # levels in a message
_DAY = np.timedelta64(1, "D")

Kind = Literal["numbers", "dates", "durations", "booleans", "text", "categories"]
# The first match counts: Python's booleans, and NumPy's durations, are integers too.
_KINDS: tuple[tuple[Any, Kind], ...] = (
    (bool | np.bool_, "booleans"),
    (str, "text"),
    (datetime.date | np.datetime64, "dates"),
    (datetime.timedelta | np.timedelta64, "durations"),
    (numbers.Real | Decimal, "numbers"),
)


@dataclass(frozen=True, eq=False)
class Column:
    """One column as floats (m,): numbers, days, or positions in `levels`. NaN is missing."""

    kind: Kind
    values: NDArray[np.float64]
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    zone: str | None = None

    def recoded(self, codes: Sequence[float]) -> NDArray[np.float64]:
        """Return each row's entry of `codes`, which has one per level."""
        positions = np.nan_to_num(self.values, nan=len(codes)).astype(np.intp)
        return np.array([*codes, np.nan])[positions]

    def only(self, kept: NDArray[np.bool_]) -> "Column":
        """Make the other rows missing, and drop the levels that only they had."""
        column = replace(self, values=np.where(kept, self.values, np.nan))
        if self.levels is None or self.ordered or self.kind == "booleans":
            return column
        used = np.isin(np.arange(len(self.levels)), column.values)
        levels = tuple(compress(self.levels, used))
        return replace(self, values=column.recoded((used.cumsum() - 1).tolist()), levels=levels)


def frame_of(value: Any, name: str = "X") -> nw.DataFrame[Any] | None:
    """Return a DataFrame of any library in narwhals' wrapping, and None for anything else."""
    if isinstance(value, np.ndarray) or not nw.dependencies.is_into_dataframe(value):
        return None
    try:
        frame: nw.DataFrame[Any] = nw.from_native(value, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        counts = " ".join(str(error).split("\n- ")[1:])
        raise InputError(f"the column names of {name} must differ, but it has {counts}") from None
    return frame


def raw_columns(table: Any, name: str = "X") -> list[Any]:
    """Split a table into columns for `read_column`. A vector is one column."""
    if (frame := frame_of(table, name)) is not None:
        return list(frame.iter_columns())
    if nw.dependencies.is_into_series(table):
        return [nw.from_native(table, series_only=True)]
    if hasattr(table, "toarray"):
        raise InputError(f"{name} is sparse, and kblp needs a dense table; pass {name}.toarray()")
    # NumPy would give all of a list's cells one type, and so turn numbers into text.
    try:
        array = np.asanyarray(table, dtype=object if isinstance(table, list | tuple) else None)
    except ValueError as error:
        raise InputError(f"the rows of {name} must be alike: {error}") from None
    if not array.ndim:
        raise InputError(
            f"{name} must be a DataFrame in memory, an array or a list, not {type(table).__name__}"
        )
    if array.ndim > 2:
        raise InputError(f"{name} must have shape (rows, features), but has shape {array.shape}")
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    return [array] if array.ndim == 1 else list(np.asarray(array).T)


def read_column(raw: Any, label: str, keep_text: bool = False) -> Column:
    """Read one of `raw_columns`. `label` names it in errors.

    An array of text has lost its columns' types, so there a column that spells numbers is read as
    numbers, unless `keep_text`.
    """
    if isinstance(raw, nw.Series):
        try:
            return _from_series(raw, label)
        except UnicodeEncodeError as error:  # a library's hashing could not take a cell
            require_unicode(error.object, f"in {label}, the level")
            raise
    if raw.dtype.kind in "SUT" and not keep_text:
        with suppress(ValueError):
            raw = raw.astype(np.float64)
    return _from_array(raw, label)


def label_of(name: str) -> str:
    """Name a column of X in a message."""
    return f"column {name!r} of X"


def listed(levels: Sequence[str]) -> str:
    """Write the first few levels for a message."""
    more = f" and {len(levels) - _SHOWN:,} more" if len(levels) > _SHOWN else ""
    return ", ".join(f"{level!r:.60}" for level in levels[:_SHOWN]) + more


def level_text(value: object) -> str:
    """Write a level. 2 and 2.0 are one level, as a missing value turns integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def spelled_number(text: str) -> float | None:
    """Return the finite number that a text spells, if it spells one."""
    with suppress(ValueError):
        if np.isfinite(number := float(text)):
            return number
    return None


def _from_series(series: nw.Series[Any], label: str) -> Column:
    """Read the values that are there, since each library has its own ways to be missing."""
    if series.implementation.is_pyarrow() and series.dtype == nw.String:
        series = series.cast(nw.String)  # Arrow cannot filter its views of strings
    there = ~series.is_null().to_numpy().astype(bool)
    present = series if there.all() else series.drop_nulls()
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        column = _from_levels(present)
    else:
        column = _from_array(present.to_numpy(), label)
    if series.dtype == nw.Datetime:  # NumPy's dates are in UTC, and have lost their zone
        column = replace(column, zone=_shared_zone(present.head(1).to_list()))
    values = np.full(len(there), np.nan)
    values[there] = column.values
    return replace(column, values=values)


def _from_levels(series: nw.Series[Any]) -> Column:
    """Read text or categories with the library's own hashing."""
    order = None
    if isinstance(series.dtype, nw.Enum):  # also pandas' ordered categorical
        order = list(series.dtype.categories)
    elif series.implementation.is_pyarrow() and series.dtype == nw.Categorical:
        arrow = series.to_native().combine_chunks()
        order = arrow.dictionary.to_pylist() if arrow.type.ordered else None
        series = nw.new_series("", arrow.dictionary_decode(), backend="pyarrow").drop_nulls()
    distinct = series.unique().to_list()
    levels = sorted_levels(distinct) if order is None else tuple(map(level_text, order))
    position = {level: k for k, level in enumerate(levels)}
    codes = [position[level_text(value)] for value in distinct]
    values: Any = series.replace_strict(distinct, codes, return_dtype=nw.Int64) if codes else []
    kind: Kind = "text" if series.dtype == nw.String else "categories"
    return Column(kind, np.asarray(values, dtype=np.float64), levels, order is not None)


def _from_array(array: NDArray[Any], label: str) -> Column:
    match array.dtype.kind:
        case "f" | "i" | "u":
            return Column("numbers", array.astype(np.float64, copy=False))
        case "b":
            return Column("booleans", array.astype(np.float64), BOOLEANS)
        case "M":
            return Column("dates", (array - np.datetime64("1970-01-01")) / _DAY)
        case "m":
            return Column("durations", array / _DAY)
        case "S":
            return _from_objects(np.char.decode(array, errors="replace").tolist(), label)
        case "O" | "U" | "T":
            return _from_objects(array.tolist(), label)
        case "c":
            raise InputError(f"Complex data not supported: {label} must hold real numbers")
    raise InputError(f"{label} holds values of type {array.dtype}; pass a DataFrame or 2-D array")


def _from_objects(cells: list[Any], label: str) -> Column:
    """Read Python objects, which must all be of one kind."""
    # pandas' two missing values are known by name, so that pandas need not be imported.
    types = set(map(type, cells))
    absent = {t for t in types if t.__name__ in ("NoneType", "NAType", "NaTType")}
    kinds = {
        t: next((k for base, k in _KINDS if issubclass(t, base)), None) for t in types - absent
    }
    if None in kinds.values():
        odd = next(cell for cell in cells if kinds.get(type(cell), "") is None)
        raise InputError(
            f"{label} holds {odd!r:.60}, a {type(odd).__name__}; "
            "convert the column to numbers, text, booleans or dates"
        )
    if absent:
        cells = [np.nan if type(cell) in absent else cell for cell in cells]
    if set(kinds.values()) <= {"numbers"}:
        try:
            return Column("numbers", np.array(cells, dtype=np.float64))
        except (OverflowError, ValueError) as error:
            raise InputError(f"{label} holds a number that is no float: {error}") from None
    distinct = [cell for cell in dict.fromkeys(cells) if cell == cell]  # NaN is not itself
    examples = {kinds[type(cell)]: cell for cell in distinct}
    if len(examples) > 1:
        mixed = " and ".join(f"{kind} such as {cell!r:.40}" for kind, cell in examples.items())
        raise InputError(f"{label} mixes {mixed}; give it one type, with None for a missing value")
    kind = next(iter(examples), None) or "numbers"
    levels = None
    if kind in ("text", "booleans"):
        levels = BOOLEANS if kind == "booleans" else sorted_levels(distinct)
        position = {level: k for k, level in enumerate(levels)}
        code: dict[Any, float] = {cell: position[str(cell)] for cell in distinct}
    else:
        code = {cell: _days(cell) if kind != "numbers" else cell for cell in distinct}
    values = np.array([code.get(cell, np.nan) for cell in cells], np.float64)
    return Column(kind, values, levels, zone=_shared_zone(cells) if kind == "dates" else None)


def _shared_zone(moments: list[Any]) -> str | None:
    """Return the time zone of some dates. Those of several zones have none but UTC."""
    names = {zone_name(getattr(moment, "tzinfo", None)) for moment in moments if moment == moment}
    return names.pop() if len(names) == 1 else None


def sorted_levels(distinct: list[Any]) -> tuple[str, ...]:
    """Put levels that spell numbers first, by value, and then the others by their text."""

    def key(level: str) -> tuple[float, str]:
        return np.inf if (number := spelled_number(level)) is None else number, level

    return tuple(sorted(set(map(level_text, distinct)), key=key))


def _days(value: Any) -> float:
    """Return a duration in days, or a moment in days since 1970. With no time zone it is UTC."""
    if isinstance(value, np.generic):
        return float(_from_array(np.array([value]), "").values[0])
    if isinstance(value, datetime.datetime):
        return days_of(value)
    if isinstance(value, datetime.date):
        return days_of(datetime.datetime.combine(value, datetime.time()))
    return float(value / datetime.timedelta(days=1))
