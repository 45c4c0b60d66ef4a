"""How people write numbers, dates, booleans and missing values in a cell."""

import datetime
import math
import re
from collections.abc import Callable
from contextlib import suppress

from kblp._data.zones import days_of

_NUMBER = r"\s*[-+−]?(?:[0-9]+(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][-+]?[0-9]+)?\s*"
ANY_NUMBER = re.compile(_NUMBER.format(".,"))
WITH_UNIT = re.compile(rf"[-+−]?[$€£¥]?{ANY_NUMBER.pattern}[^\s0-9]*")  # $5, 12%, 3 kg
_GROUPED = re.compile(r"\s*[-+−]?[0-9]+(?:[.,'’\s][0-9]{2,3})+(?:[.,][0-9]+)?\s*")
_NEGATIVE = re.compile(r"\s*(?:\([0-9][0-9.,]*\)|[0-9][0-9.,]*-)\s*")  # as accountants write it

_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})([T ].+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
ANY_DATE = re.compile(
    rf"(?:[0-9]{{1,4}}([-/.])[0-9]{{1,2}}\1[0-9]{{1,4}}"
    rf"|[0-9]{{1,2}}[-/. ]+{_MONTH}[-/, ]+[0-9]{{2,4}}"
    rf"|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})(?:[T, ].+)?",
    re.IGNORECASE,
)

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "."))
"""What stands for a missing number, date or boolean, in lower case."""


def number_reader(mark: str) -> Callable[[str], float]:
    """Return a function from a cell with this decimal mark to its number, or else to NaN."""
    is_number = re.compile(_NUMBER.format(mark)).fullmatch

    def read(cell: str) -> float:
        return (
            float(cell.strip().replace(mark, ".").replace("−", "-"))
            if is_number(cell)
            else math.nan
        )

    return read


def read_date(cell: str, zone: str | None = None) -> float:
    """Return the days since 1970 of a date that starts with its year, or else NaN.

    A date that names no time zone is read in `zone`.
    """
    parts = _YEAR_FIRST.fullmatch(cell.strip())
    if parts:
        year, _, month, day, time = parts.groups("")
        with suppress(ValueError):
            moment = datetime.datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
            return days_of(moment, zone)
    return math.nan


def number_advice(cell: str, mark: str) -> str | None:
    """Say what to do about a number that is written in another notation."""
    if _NEGATIVE.fullmatch(cell):
        return "which may be a negative number; write those with a leading minus"
    other = "," if mark == "." else "."
    advice = []
    if ANY_NUMBER.fullmatch(cell):
        advice.append(f"if {other!r} is the decimal mark, use --decimal {other}")
    if _GROUPED.fullmatch(cell) and re.search(r"[0-9][^0-9][0-9]{3}(?![0-9])", cell):
        advice.append("if it has thousands separators, save the file without them")
    return f"but --decimal is {mark!r}; {'; '.join(advice)}" if advice else None


def date_advice(cell: str) -> str | None:
    """Say what to do about a date that `read_date` did not take."""
    if not ANY_DATE.fullmatch(cell.strip()):
        return None
    return (
        "which is no valid date of the form year-month-day; other orders can be read in two "
        "ways, so write dates as 2024-12-31, or 2024-12-31 23:59"
    )
