"""The rows of CSV files as people save them. Nothing is dropped or misread in silence."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from kblp._cli.console import note
from kblp._cli.names import find, fold, tidy
from kblp._data.spelling import ANY_NUMBER
from kblp._util.errors import InputError
from kblp._util.wording import counted

# A one-column file fits all three. The comma comes last, so that 1,5 then stays in one piece.
_SEPARATORS = (";", "\t", ",")
_HEADER_LINES = 100
_MOST_LINES_LISTED = 5
_LONGEST_CELL = 2**31 - 1  # the most that the csv module takes on every system
_LONGEST_CELL_SHOWN = 40
_UNNAMED = re.compile(r"(?:Unnamed: [0-9]+)?")  # blank, or what pandas makes of a blank


@dataclass(frozen=True)
class CsvFile:
    """A file, and how to read it."""

    path: Path
    decimal: str = "."
    encoding: str = "utf-8-sig"
    drop_missing: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}")

    def error(self, line: int, problem: str) -> InputError:
        """Return an error that names the file and the line."""
        return InputError(f"{self.path}, line {line}: {problem}")


@dataclass(frozen=True, eq=False)
class Table:
    """A file's rows, as text.

    Attributes
    ----------
    header
        The k names as they are written.
    names
        The place of each column that has a name, by its tidied name.
    cells, lines
        The k columns of m cells each, and the line on which each row starts.
    """

    file: CsvFile
    header: tuple[str, ...]
    names: dict[str, int]
    cells: list[list[str]]
    lines: list[int]

    def column(self, name: str) -> str:
        """Return the file's spelling of a column's name."""
        return find(name, list(self.names), f"{self.file.path} has no column")

    def cells_of(self, name: str) -> list[str]:
        """Return the cells of the column with this name."""
        return self.cells[self.names[self.column(name)]]

    def without(self, dropped: Sequence[bool], reason: str) -> "Table":
        """Drop some rows, and say so."""
        _note_dropped(list(compress(self.lines, dropped)), reason)
        kept = [not drop for drop in dropped]
        cells = [list(compress(column, kept)) for column in self.cells]
        return replace(self, cells=cells, lines=list(compress(self.lines, kept)))

    def cell_error(self, row: int, name: str, problem: str) -> InputError:
        """Return an error that shows a cell, with its line and its column."""
        cell = self.cells_of(name)[row].strip()
        shown = cell[:_LONGEST_CELL_SHOWN] + "..." * (len(cell) > _LONGEST_CELL_SHOWN)
        found = f"has {shown!r}" if cell else "has an empty cell"
        return self.file.error(self.lines[row], f"column {self.column(name)!r} {found}, {problem}")


class _Row(NamedTuple):
    """A row's first line, counted from 1, its cells, and the number up to its last filled one."""

    line: int
    cells: list[str]
    filled: int

    @property
    def width(self) -> int:
        return len(self.cells)


def read_table(file: CsvFile, expected: Sequence[str]) -> Table:
    """Read a file whose header should have the `expected` names, which help to find it."""
    csv.field_size_limit(_LONGEST_CELL)
    lines = _read_lines(file)
    separator, start = _find_header(file, lines, expected)
    records = _records(file, lines, separator, start, strict=True)
    head = next(records)
    names = _names(file, start, head.cells, expected)
    if title := [k for k in range(1, start) if lines[k - 1].strip(f"{separator} \n")]:
        note(f"the header is on line {start}; skipped {_lines(title)} above it")
    body = list(records)
    rows = _full_rows(file, head, [row for row in body if row.filled])
    width = max(row.filled for row in [head, *rows])
    if beyond := [row.line for row in rows if row.filled > head.filled]:
        note(f"there are cells beyond the last named column ({_lines(beyond)})")
    if width == 1:  # here an empty row may be a missing value
        _note_dropped([row.line for row in body if not row.filled], "without a value")
    cells = [[row.cells[k] for row in rows] for k in range(width)]
    return Table(file, tuple(head.cells[:width]), names, cells, [row.line for row in rows])


def _names(file: CsvFile, line: int, header: list[str], expected: Sequence[str]) -> dict[str, int]:
    """Return the place of each column that has a name, after checking the names."""
    named = [(name, k) for k, name in enumerate(map(tidy, header)) if not _UNNAMED.fullmatch(name)]
    for name in expected:
        find(name, [name for name, _ in named], f"{file.path}, line {line}: there is no column")
    for name, count in Counter(fold(name) for name, _ in named).items():
        if count > 1:
            problem = f"{count} columns are called {name!r}, apart from case and spaces; rename one"
            raise file.error(line, problem)
    return dict(named)


def _read_lines(file: CsvFile) -> list[str]:
    advice = "name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8 CSV"
    try:
        with file.path.open(encoding=file.encoding) as stream:
            # Files that were joined keep their byte-order marks, at the starts of lines.
            lines = [line.lstrip("\ufeff") for line in stream]
    except LookupError:
        raise InputError(f"--encoding {file.encoding!r} is unknown; try cp1252 or utf-16") from None
    except UnicodeError:
        raise InputError(f"{file.path} is not text in {file.encoding}; {advice}") from None
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise file.error(number, f"there is a zero byte, so this is not plain text; {advice}")
    return lines


def _records(
    file: CsvFile, lines: list[str], separator: str, start: int, *, strict: bool
) -> Iterator[_Row]:
    """Yield each row from line `start` on."""
    reader, first = csv.reader(lines[start - 1 :], delimiter=separator, strict=strict), start
    try:
        for cells in reader:
            filled = len(cells)
            while filled and not cells[filled - 1].strip():
                filled -= 1
            yield _Row(first, cells, filled)
            first = start + reader.line_num
    except csv.Error as error:
        raise file.error(first, f"cannot read this row ({error}); check its quotes") from None


def _find_header(file: CsvFile, lines: list[str], expected: Sequence[str]) -> tuple[str, int]:
    """Return the separator and line that give the most expected names, then the most names."""
    wanted, best, found = set(map(fold, expected)), (0, 0), None
    for separator in _SEPARATORS:
        for row in _records(file, lines[:_HEADER_LINES], separator, 1, strict=False):
            names = [fold(cell) for cell in row.cells if cell.strip()]
            words = sum(not ANY_NUMBER.fullmatch(name) for name in names)
            if (score := (len(wanted.intersection(names)), words)) > best:
                best, found = score, (separator, row.line)
    if found is None:
        raise InputError(f"{file.path} has no header; its first line must name the columns")
    return found


def _full_rows(file: CsvFile, head: _Row, rows: list[_Row]) -> list[_Row]:
    """Refuse rows of another length, whose cells may have slipped, or drop the short ones."""
    if not rows:
        raise InputError(f"{file.path} has no rows below its header on line {head.line}")
    # The header, or else every row, may end in separators that the other lacks.
    widths = Counter(row.width for row in rows if row.width >= head.filled)
    width = head.width if head.width in widths or not widths else widths.most_common(1)[0][0]
    for row in rows:
        if row.width == width and row.filled <= head.width:
            continue
        problem = f"this row has {counted(row.width, 'cell')}, but the header has {head.width}"
        if row.filled > head.width or row.width > width:
            advice = "put quotes round cells that hold the separator, as with --decimal ,"
            raise file.error(row.line, f"{problem}; {advice}")
        if not file.drop_missing:
            raise file.error(row.line, f"{problem}; correct it, or use --drop-missing")
    _note_dropped([row.line for row in rows if row.width < width], "with too few cells")
    if not (full := [row for row in rows if row.width >= width]):
        raise InputError(f"{file.path} has no row as long as its header")
    return full


def _note_dropped(lines: list[int], reason: str) -> None:
    if lines:
        note(f"dropped {counted(len(lines), 'row')} {reason} ({_lines(lines)})")


def _lines(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_MOST_LINES_LISTED]))
    return f"line{'s' * (len(lines) > 1)} {shown}{', ...' * (len(lines) > _MOST_LINES_LISTED)}"
