"""Read the columns of a DataFrame of any library, an array or a list, and tell what each holds."""

import datetime
import math
import numbers
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Any, Literal

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kblp._data.features import BOOLEANS
from kblp._data.spelling import read_date, read_number, spells_missing
from kblp._data.zones import days_of, zone_name
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask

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
# Known by name, so that pandas need not be imported for its two.
_ABSENT = ("NoneType", "NAType", "NaTType")


class CellTypeError(InputError, TypeError):
    """A cell is of no type that a table may hold."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column as floats (m,): numbers, days, or positions in `levels`. NaN is missing."""

    kind: Kind
    values: Array
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    zone: str | None = None
    numbered: bool = False

    def recoded(self, codes: Iterable[float]) -> Array:
        """Return each row's entry of `codes`, which has one per level."""
        positions = np.nan_to_num(self.values, nan=-1).astype(np.intp)
        return np.array([*codes, np.nan])[positions]

    def only(self, kept: Mask) -> "Column":
        """Make the other rows missing, and drop the levels that only they had."""
        column = replace(self, values=np.where(kept, self.values, np.nan))
        if self.levels is None or self.ordered or self.kind == "booleans":
            return column
        used = np.isin(np.arange(len(self.levels)), column.values)
        levels = tuple(compress(self.levels, used))
        return replace(self, values=column.recoded(used.cumsum() - 1), levels=levels)

    def quantities(self, label: str, dates: bool = False, zone: str | None = None) -> Array:
        """Return numbers, or with `dates` days since 1970. Text is read as a file's cells are."""
        if self.kind == "dates" if dates else self.kind in ("numbers", "durations", "booleans"):
            return self.values
        holds: str = self.kind
        if self.levels is not None:
            read = partial(read_date, zone=zone) if dates else read_number
            codes = {level: read(level) for level in self.levels}
            strays = [
                level
                for level, code in codes.items()
                if np.isnan(code) and not spells_missing(level)
            ]
            if not strays:
                return self.recoded(codes.values())
            holds = f"{self.kind} such as {strays[0]!r:.60}"
        raise InputError(
            f"{label} holds {holds}, where {'dates' if dates else 'real numbers'} are needed. "
            "After a fit, give it the type that it had then. For a fit, write numbers as 1234.5 "
            "and dates as 2024-12-31, or make it a category and use KnowledgeGAM"
        )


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


def column_names(value: object) -> list[str] | None:
    """Return a DataFrame's column names, if it has them and they are all text."""
    frame = frame_of(value)
    columns = list(getattr(value, "columns", ())) if frame is None else frame.columns
    return columns if columns and all(isinstance(name, str) for name in columns) else None


def default_names(features: int) -> tuple[str, ...]:
    """Return x1, ..., xd."""
    return tuple(f"x{k + 1}" for k in range(features))


def raw_columns(table: Any, name: str = "X") -> list[Any]:
    """Split a table into columns for `read_column`. A vector is one column."""
    frame = frame_of(table, name)
    if frame is not None:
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
    if array.ndim not in (1, 2):
        raise InputError(
            f"{name} must have shape (rows, features), as a DataFrame in memory, an array or a "
            f"list, but its type is {type(table).__name__} and its shape {array.shape}"
        )
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
    return [array] if array.ndim == 1 else list(np.asarray(array).T)


def read_column(raw: Any, label: str, as_levels: bool = False) -> Column:
    """Read one of `raw_columns`. `label` names it in errors.

    With `as_levels`, numbers are levels too, and keep all their digits. Without it, an array of
    text, which has lost its columns' types, gets its numbers back.
    """
    if isinstance(raw, nw.Series):
        return _from_series(raw, label, as_levels)
    if raw.dtype.kind in "SUT" and not as_levels:
        with suppress(ValueError):
            raw = raw.astype(np.float64)
    return _from_array(raw, label, as_levels)


def level_text(value: object) -> str:
    """Write a level. 2 and 2.0 are one level, as a missing value turns integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def sorted_levels(distinct: Iterable[object]) -> tuple[str, ...]:
    """Put levels that spell numbers first, by value, and then the others by their text."""

    def key(level: str) -> tuple[float, str]:
        number = read_number(level)
        return math.inf if math.isnan(number) else number, level

    return tuple(sorted(set(map(level_text, distinct)), key=key))


def _from_series(series: nw.Series[Any], label: str, as_levels: bool) -> Column:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _from_categories(series, label)
    in_numpy = dtype.is_float() or dtype.is_integer() or dtype in (nw.Datetime, nw.Duration)
    if as_levels or not in_numpy or dtype in (nw.Int128, nw.UInt128):
        return _from_objects(series.to_list(), label, as_levels)
    # Each library has its own ways to be missing, so only the other values are converted.
    present = series.drop_nulls()
    column = _from_array(present.to_numpy(), label)
    values = np.full(len(series), np.nan)
    values[~series.is_null().to_numpy().astype(bool)] = column.values
    # NumPy's dates are in UTC, and have lost their zone.
    return replace(column, values=values, zone=_shared_zone(present.head(1).to_list()))


def _from_categories(series: nw.Series[Any], label: str) -> Column:
    """Read a column whose type says that its values are levels, whatever they are."""
    native = series.to_native()
    arrow_type = getattr(getattr(native, "dtype", None), "pyarrow_dtype", None)
    order = None
    if isinstance(series.dtype, nw.Enum):  # also pandas' ordered categorical
        order = list(series.dtype.categories)
    elif getattr(arrow_type or getattr(native, "type", None), "ordered", False):
        import pyarrow as pa  # type: ignore[import-untyped]  # it made this column

        order = pa.chunked_array(native).combine_chunks().dictionary.to_pylist()
    try:
        return _as_levels("categories", series.to_list(), order)
    except TypeError as error:
        raise InputError(f"{label} has levels that cannot be told apart: {error}") from None


def _from_array(array: NDArray[Any], label: str, as_levels: bool = False) -> Column:
    match array.dtype.kind:
        case "f" | "i" | "u" if not as_levels:
            return Column("numbers", array.astype(np.float64, copy=False))
        case "b":
            return Column("booleans", array.astype(np.float64), BOOLEANS)
        case "M":
            return Column("dates", (array - np.datetime64("1970-01-01")) / _DAY)
        case "m" if np.datetime_data(array.dtype)[0] not in ("Y", "M"):  # those vary in length
            return Column("durations", array / _DAY)
        case "S":
            return _from_objects(np.char.decode(array, errors="replace").tolist(), label)
        case "f" | "i" | "u" | "O" | "U" | "T":
            return _from_objects(array.tolist(), label, as_levels)
        case "c":
            raise InputError(f"Complex data not supported: {label} must hold real numbers")
    raise InputError(f"{label} holds values of type {array.dtype}; convert them to numbers")


def _from_objects(cells: list[Any], label: str, as_levels: bool = False) -> Column:
    """Read Python objects, which must all be of one kind."""
    kind = _kind_of(cells, label)
    if kind == "booleans":
        return replace(_as_levels(kind, cells, (False, True)), ordered=False)
    if kind == "text" or (kind == "numbers" and as_levels):
        return _as_levels(kind, cells)
    convert = float if kind == "numbers" else _days
    try:
        values = [np.nan if _is_missing(cell) else convert(cell) for cell in cells]
    except (OverflowError, ValueError) as error:
        raise InputError(f"{label} holds a number that is no float: {error}") from None
    return Column(kind, np.array(values), zone=_shared_zone(cells) if kind == "dates" else None)


def _kind_of(cells: list[Any], label: str) -> Kind:
    """Return the one kind of all the cells that are not missing."""
    by_type = {type(cell): cell for cell in cells if not _is_missing(cell)}
    examples = {_kind_of_cell(cell, label): cell for cell in by_type.values()}
    if len(examples) > 1:
        mixed = " and ".join(f"{kind} such as {cell!r:.40}" for kind, cell in examples.items())
        raise InputError(f"{label} mixes {mixed}; give it one type, with None for a missing value")
    return next(iter(examples), "numbers")


def _kind_of_cell(cell: Any, label: str) -> Kind:
    for base, kind in _KINDS:
        if isinstance(cell, base):
            return kind
    raise CellTypeError(  # scikit-learn's checks look for the last words
        f"{label} holds {cell!r:.60}, a {type(cell).__name__}; each cell of this "
        "argument must be a date, a boolean, a string or a real number"
    )


def _is_missing(cell: Any) -> bool:
    if type(cell).__name__ in _ABSENT:
        return True
    return not hasattr(cell, "__len__") and cell != cell  # NaN and NaT are not themselves


def _as_levels(kind: Kind, cells: list[Any], order: Iterable[object] | None = None) -> Column:
    distinct = [cell for cell in dict.fromkeys(cells) if not _is_missing(cell)]
    text = {cell: level_text(cell) for cell in (distinct if order is None else order)}
    levels = sorted_levels(distinct) if order is None else tuple(text.values())
    position = {level: k for k, level in enumerate(levels)}
    code = {cell: position[text[cell]] for cell in distinct}
    values = np.array([code.get(cell, np.nan) for cell in cells], np.float64)
    numbered = all(isinstance(cell, numbers.Real) and not isinstance(cell, bool) for cell in text)
    return Column(kind, values, levels, ordered=order is not None, numbered=numbered)


def _shared_zone(moments: list[Any]) -> str | None:
    """Return the time zone of some dates. Those of several zones have none but UTC."""
    names = {zone_name(getattr(each, "tzinfo", None)) for each in moments if not _is_missing(each)}
    return names.pop() if len(names) == 1 else None


def _days(value: Any) -> float:
    """Return a duration in days, or a moment in days since 1970. With no time zone it is UTC."""
    if isinstance(value, np.generic):
        return float(_from_array(np.array([value]), "a column").values[0])
    if isinstance(value, datetime.datetime):
        return days_of(value)
    if isinstance(value, datetime.date):
        return days_of(datetime.datetime.combine(value, datetime.time()))
    return float(value / datetime.timedelta(days=1))
