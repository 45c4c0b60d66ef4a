"""How people write numbers, dates, booleans and missing values in a cell."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from kblp._data.zones import days_of

# So few values are levels, even if they are "36 months" and "60 months", the uneven doses of a
# design, or one to a row as in a table of totals by month.
FEW_LEVELS = 12

FORMULA = re.compile(r"\s*[=+@-]\s*\S")  # the start of a text that a spreadsheet would run
PLAIN_NUMBER = re.compile(r"\s*+[-+−]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?\s*+")
"""A number with either decimal mark."""

GROUPED = re.compile(
    r"\s*+[-+−]?[1-9][0-9]{0,2}(?:[.,'’\s][0-9]{2})*(?:[.,'’\s][0-9]{3})+(?:[.,][0-9]+)?\s*+"
)
"""A number that may have thousands separators."""

NEGATIVE = re.compile(r"\s*+(?:\([0-9][0-9.,]*\)|[0-9][0-9.,]*-)\s*+")
"""A negative number as accountants write it."""

ANY_NUMBER = re.compile(f"{PLAIN_NUMBER.pattern}|{GROUPED.pattern}|{NEGATIVE.pattern}")

_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})([T ].+)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
ANY_DATE = re.compile(
    rf"\s*+(?:[0-9]{{1,4}}([-/.])[0-9]{{1,2}}\1[0-9]{{1,4}}"
    rf"|[0-9]{{1,2}}[-/. ]+{_MONTH}[-/, ]+[0-9]{{2,4}}"
    rf"|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})(?:[T, ].+)?\s*+",
    re.IGNORECASE,
)

_PATTERNS = {
    "numbers": ANY_NUMBER,
    "dates": ANY_DATE,
    "booleans": re.compile(r"\s*+(?:true|false)\s*+", re.IGNORECASE),
    # $5, 12%, 3 kg
    "amounts": re.compile(rf"\s*+[-+−]?[$€£¥]?{PLAIN_NUMBER.pattern}[^\s0-9]*\s*+"),
}
_MISSING = re.compile(r"\s*+(?:na|#?n/a|<na>|nan|nat|null|none|[-?.]|)\s*+", re.IGNORECASE)


def spells_missing(cell: str) -> bool:
    """Tell whether a cell stands for a missing number, date or boolean."""
    return bool(_MISSING.fullmatch(cell))


def spelt_kind(cells: Iterable[str]) -> str:
    """Tell what most cells spell: "numbers", "dates", "booleans", "amounts" with units, or "text".

    The majority decides, so that a stray word is refused and does not make a category of numbers.
    """
    counts = {cell: n for cell, n in Counter(cells).items() if not spells_missing(cell)}
    for kind, pattern in _PATTERNS.items():
        matches = sum(n for cell, n in counts.items() if pattern.fullmatch(cell))
        if 2 * matches > sum(counts.values()):
            return "text" if kind == "amounts" and len(counts) <= FEW_LEVELS else kind
    return "text"


def read_number(cell: str, mark: str = ".") -> float:
    """Return the number in a cell with this decimal mark, or else NaN."""
    other_mark = "," if mark == "." else "."
    if other_mark in cell or not PLAIN_NUMBER.fullmatch(cell):
        return math.nan
    return float(cell.strip().replace(mark, ".").replace("−", "-"))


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


def as_cell(text: str) -> str:
    """Keep a text from acting as a formula in a spreadsheet, by a leading '."""
    return f"'{text}" if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text
