"""Find the header and the rows of a file, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from kblp._cli.console import note
from kblp._cli.margins import without_margins
from kblp._cli.names import find, fold, tidy
from kblp._cli.options import FileOptions
from kblp._cli.table import Table, line_error, spell_lines
from kblp._data.features import Feature
from kblp._data.spelling import PLAIN_NUMBER
from kblp._util.errors import InputError

# A one-column file fits all three. The comma comes last, so that 1,5 then stays in one piece.
_SEPARATORS = (";", "\t", ",")
_HEADER_LINES = 100
_UNNAMED = re.compile(r"(?:Unnamed: [0-9]+)?")  # blank, or what pandas makes of a blank
_PACKAGES = {".xlsx": "openpyxl", ".parquet": "pyarrow"}  # what pandas reads each with


class _Row(NamedTuple):
    """A row's first line, counted from 1, its cells, and the number up to its last filled one."""

    line: int
    cells: list[str]
    filled: int


def read_table(path: Path, options: FileOptions, columns: Sequence[Feature]) -> Table:
    """Read a file that should have these columns. Their names help to find its header."""
    expected = [column.name for column in columns]
    lines = _as_csv(path) if path.suffix.lower() in _PACKAGES else _read_lines(path, options)
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    separator, start = _find_header(path, lines, expected)
    head, *body = _records(path, lines, separator, start, strict=True)
    names = _names(path, head, expected)
    title = [k for k in range(1, start) if lines[k - 1].strip(f"{separator} \n")]
    if title:
        note(f"the header is on line {start}; skipped {spell_lines(title)} above it")
    rows = [row for row in body if row.filled]
    if not rows:
        raise InputError(f"{path} has no rows below its header on line {start}")
    short = _short_lines(path, head, rows)
    width = max(row.filled for row in [head, *rows])
    if width == 1:  # here an empty line is a missing value, unless it ends the file
        rows = [row for row in body if row.cells or row.line < rows[-1].line]
    padding = [""] * width
    padded = [(row.cells + padding)[:width] for row in rows]
    cells = pd.DataFrame(padded, [row.line for row in rows], dtype=object)
    for number in range(width):
        if number not in names.values() and any(map(str.strip, cells[number])):
            note(f"column {number + 1} has no name, so it is not a feature")
    mark = options.decimal or ("." if separator == "," else _commoner_mark(cells))
    table = Table(path, options, cells, head.cells[:width], names, separator, mark)
    if short:
        table = table.without(short, "with too few cells", "this row is shorter than the header")
    return without_margins(table, {level for each in columns for level in each.levels or ()})


def _read_lines(path: Path, options: FileOptions) -> list[str]:
    advice = "name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8 CSV"
    try:
        with path.open(encoding=options.encoding) as stream:
            # Files that were joined keep their byte-order marks, at the starts of lines.
            lines = [line.lstrip("\ufeff") for line in stream]
    except LookupError:
        raise InputError(f"--encoding {options.encoding!r} is unknown; try cp1252") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in {options.encoding}; {advice}") from None
    if any("\0" in line for line in lines):
        raise InputError(f"{path} has a zero byte, so it is not plain text; {advice}")
    return lines


def _as_csv(path: Path) -> list[str]:
    """Return a Parquet file, or a workbook's first sheet, as CSV with one line for each row."""
    ending = path.suffix.lower()
    workbook = ending == ".xlsx"
    with path.open("rb") as file:
        try:
            if workbook:
                frame = pd.read_excel(
                    file, engine="openpyxl", header=None, dtype=object, na_filter=False
                )
            else:
                frame = pd.read_parquet(file, engine="pyarrow", dtype_backend="pyarrow")
        except ImportError:
            raise InputError(f"to read {path}, run: pip install {_PACKAGES[ending]}") from None
        except Exception as error:  # a damaged file raises errors of many kinds
            raise InputError(f"{path} cannot be read as {ending}: {error}") from None
    # A line break in a cell becomes a space, so that the rows keep their numbers.
    rows = frame.to_csv(header=not workbook, index=False, lineterminator="\0").split("\0")
    return [" ".join(row.splitlines()) for row in rows]


def _records(
    path: Path, lines: list[str], separator: str, start: int, *, strict: bool
) -> Iterator[_Row]:
    """Yield each row from line `start` on."""
    reader = csv.reader(lines[start - 1 :], delimiter=separator, strict=strict)
    line = start
    try:
        for cells in reader:
            filled = len(cells)
            while filled and not cells[filled - 1].strip():
                filled -= 1
            yield _Row(line, cells, filled)
            line = start + reader.line_num
    except csv.Error as error:
        raise line_error(path, line, f"cannot read this row ({error}); check its quotes") from None


def _find_header(path: Path, lines: list[str], expected: Sequence[str]) -> tuple[str, int]:
    """Return the separator and line that give the most expected names, then the most names."""
    wanted = set(map(fold, expected))
    scores = {}
    for separator in _SEPARATORS:
        for row in _records(path, lines[:_HEADER_LINES], separator, 1, strict=False):
            names = [fold(cell) for cell in row.cells if cell.strip()]
            words = sum(not PLAIN_NUMBER.fullmatch(name) for name in names)
            scores[separator, row.line] = len(wanted.intersection(names)), words
    if not any(map(any, scores.values())):
        raise InputError(f"{path} has no header; its first line must name the columns")
    return max(scores, key=scores.__getitem__)


def _names(path: Path, head: _Row, expected: Sequence[str]) -> dict[str, int]:
    """Return the number of each column that has a name, after checking the names."""
    names = {
        name: k for k, name in enumerate(map(tidy, head.cells)) if not _UNNAMED.fullmatch(name)
    }
    for name in expected:
        find(name, names, f"{path}, line {head.line}: there is no column")
    for name, count in Counter(map(fold, head.cells)).items():
        if name and count > 1:
            problem = f"{count} columns are called {name!r}, apart from case and spaces; rename one"
            raise line_error(path, head.line, problem)
    return names


def _short_lines(path: Path, head: _Row, rows: list[_Row]) -> list[int]:
    """Find the rows that are too short, and refuse any that is too long: its cells have slipped."""
    # The header, or else every row, may end in separators that the other lacks.
    length = len(head.cells)
    lengths = Counter(len(row.cells) for row in rows if len(row.cells) >= head.filled)
    usual = length if length in lengths else max(lengths, key=lengths.__getitem__, default=length)
    for row in rows:
        if row.filled > length or len(row.cells) > usual:
            raise line_error(
                path,
                row.line,
                f"this row has {len(row.cells)} cells, but the header has {length}; put quotes "
                "round cells that hold the separator, as with --decimal ,",
            )
    return [row.line for row in rows if len(row.cells) < usual]


def _commoner_mark(cells: pd.DataFrame) -> str:
    numbers = "".join(filter(PLAIN_NUMBER.fullmatch, cells.to_numpy().flat))
    return max(".,", key=numbers.count)
