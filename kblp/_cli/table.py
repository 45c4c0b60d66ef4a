"""CSV files as people save them. Nothing is dropped or misread in silence.

pandas reads the cells. It reports neither a row's line nor that a row is short, so a first pass
with the csv module finds the header and the shape of each row.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from kblp._cli.console import counted, note
from kblp._cli.names import find, fold, tidy
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Indices

# A one-column file fits all three. The comma comes last, so that 1,5 then stays in one piece.
_SEPARATORS = (";", "\t", ",")
_HEADER_LINES = 100
_MOST_LINES_LISTED = 5
_LONGEST_CELL_SHOWN = 40
_NUMBER = r"\s*[-+−]?(?:[0-9]+(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][-+]?[0-9]+)?\s*"
ANY_NUMBER = re.compile(_NUMBER.format(".,"))
_GROUPED = re.compile(r"\s*[-+−]?[0-9]+(?:[.,'’\s][0-9]{2,3})+(?:[.,][0-9]+)?\s*")
_NEGATIVE = re.compile(r"\s*(?:\([0-9][0-9.,]*\)|[0-9][0-9.,]*-)\s*")  # as accountants write it
_UNNAMED = re.compile(r"(?:Unnamed: [0-9]+)?")  # blank, or what pandas makes of a blank
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?")
_SUM_TOLERANCE = 1e-4  # a spreadsheet saves the rounded figures that it shows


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
        The cells, of shape (m, k), and the line on which each row starts, of shape (m,).
    """

    file: CsvFile
    header: tuple[str, ...]
    names: dict[str, int]
    cells: pd.DataFrame
    lines: Indices

    def column(self, name: str) -> str:
        """Return the file's spelling of a column's name."""
        return find(name, list(self.names), f"{self.file.path} has no column")

    def numbers(self, names: Sequence[str]) -> tuple["Table", Array]:
        """Return the rows that have numbers in these columns, and the numbers; shape (m, d)."""
        places = [self.names[self.column(name)] for name in names]
        values = np.column_stack([self._column_numbers(place) for place in places])
        bad = ~np.isfinite(values)
        if bad.any() and not self.file.drop_missing:
            row, k = np.argwhere(bad)[0]
            rows = counted(int(bad.any(axis=1).sum()), "row")
            advice = f"correct it, or use --drop-missing to drop {rows}"
            raise self._cell_error(row, places[k], f"where a number is needed; {advice}")
        kept = np.asarray(~bad.any(axis=1))
        _note_dropped(self.lines[~kept].tolist(), "with a missing or non-numeric cell")
        if not kept.any():
            raise InputError(f"{self.file.path} has no row with all the numbers needed")
        return replace(self, cells=self.cells.loc[kept], lines=self.lines[kept]), values[kept]

    def without_total(self, values: Array) -> Array:
        """Refuse or drop a last row that sums up the rest. `values` is from `numbers`."""
        last, total = values[-1], values[:-1].sum(axis=0)
        # In fewer rows, such as 1, 2, 3, a sum is too often chance.
        sums = len(values) > 4 and last.all() and np.allclose(last, total, _SUM_TOLERANCE, 0)
        labelled = any(
            _TOTAL.fullmatch(fold(cells.iloc[-1])) and (cells == cells.iloc[-1]).sum() == 1
            for _, cells in self.cells.items()
        )
        if not (sums or labelled):
            return values
        if not self.file.drop_missing:
            raise self.file.error(
                self.lines[-1],
                "this looks like a row of totals; remove it or use --drop-missing. "
                "If it is data, move it up",
            )
        _note_dropped([self.lines[-1]], "of totals")
        return values[:-1]

    def _column_numbers(self, place: int) -> Array:
        """Convert one column, with NaN for each cell that is no number."""
        mark, cells = self.file.decimal, self.cells[place].tolist()
        is_number = re.compile(_NUMBER.format(mark)).fullmatch
        values = np.array(
            [
                float(cell.strip().replace(mark, ".").replace("−", "-"))
                if is_number(cell)
                else np.nan
                for cell in cells
            ]
        )
        # These are numbers to their reader. Dropping them would bias the rest.
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if advice := _notation_advice(cells[row], mark):
                raise self._cell_error(row, place, advice)
        if len(cells) > 1 and np.isnan(values).all():
            advice = "and no number in any row; name the numeric columns with --features in a fit"
            raise self._cell_error(0, place, advice)
        return values

    def _cell_error(self, row: int, place: int, problem: str) -> InputError:
        cell = str(self.cells.iat[row, place]).strip()
        shown = cell[:_LONGEST_CELL_SHOWN] + "..." * (len(cell) > _LONGEST_CELL_SHOWN)
        found = f"has {shown!r}" if cell else "has an empty cell"
        name = tidy(self.header[place])
        return self.file.error(self.lines[row], f"column {name!r} {found}, {problem}")


def _notation_advice(cell: str, mark: str) -> str | None:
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


class _Row(NamedTuple):
    """A row's first and last line, counted from 1, its number of cells, and its last filled one."""

    first: int
    last: int
    width: int
    filled: int


def read_table(file: CsvFile, expected: Sequence[str]) -> Table:
    """Read a file whose header should have the `expected` names, which help to find it."""
    lines = _read_lines(file)
    separator, start = _find_header(file, lines, expected)
    records = _records(file, lines, separator, start, strict=True)
    head, header = next(records)
    names = _names(file, start, header, expected)
    if title := [k for k in range(1, start) if lines[k - 1].strip(f"{separator} \n")]:
        note(f"the header is on line {start}; skipped {_lines(title)} above it")
    body = [row for row, _ in records]
    rows = _full_rows(file, head, [row for row in body if row.filled])
    width = max(row.filled for row in [head, *rows])
    cells = pd.read_csv(
        io.StringIO("".join(line for row in rows for line in lines[row.first - 1 : row.last])),
        sep=separator,
        header=None,
        usecols=range(width),
        dtype=str,
        na_filter=False,
    )
    if beyond := [row.first for row in rows if row.filled > head.filled]:
        note(f"there are cells beyond the last named column ({_lines(beyond)})")
    if width == 1:  # here an empty row may be a missing value
        _note_dropped([row.first for row in body if not row.filled], "without a value")
    return Table(file, tuple(header[:width]), names, cells, np.array([row.first for row in rows]))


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
            lines = stream.readlines()
    except LookupError:
        raise InputError(f"--encoding {file.encoding!r} is unknown; try cp1252 or utf-16") from None
    except UnicodeError:
        raise InputError(f"{file.path} is not text in {file.encoding}; {advice}") from None
    for number, line in enumerate(lines, 1):
        if "\0" in line:  # pandas would cut the cell short
            raise file.error(number, f"there is a zero byte, so this is not plain text; {advice}")
    return lines


def _records(
    file: CsvFile, lines: list[str], separator: str, start: int, *, strict: bool
) -> Iterator[tuple[_Row, list[str]]]:
    """Yield each row from line `start` on, with its cells."""
    reader, first = csv.reader(lines[start - 1 :], delimiter=separator, strict=strict), start
    try:
        for cells in reader:
            last, filled = start - 1 + reader.line_num, len(cells)
            while filled and not cells[filled - 1].strip():
                filled -= 1
            yield _Row(first, last, len(cells), filled), cells
            first = last + 1
    except csv.Error as error:
        raise file.error(first, f"cannot read this row ({error}); check its quotes") from None


def _find_header(file: CsvFile, lines: list[str], expected: Sequence[str]) -> tuple[str, int]:
    """Return the separator and line that give the most expected names, then the most names."""
    wanted, best, found = set(map(fold, expected)), (0, 0), None
    for separator in _SEPARATORS:
        with suppress(InputError):  # under the wrong separator, a row can be one oversized cell
            for row, cells in _records(file, lines[:_HEADER_LINES], separator, 1, strict=False):
                names = [fold(cell) for cell in cells if cell.strip()]
                words = sum(not ANY_NUMBER.fullmatch(name) for name in names)
                if (score := (len(wanted.intersection(names)), words)) > best:
                    best, found = score, (separator, row.first)
    if found is None:
        raise InputError(f"{file.path} has no header; its first line must name the columns")
    return found


def _full_rows(file: CsvFile, head: _Row, rows: list[_Row]) -> list[_Row]:
    """Refuse rows of another length, whose cells may have slipped, or drop the short ones."""
    if not rows:
        raise InputError(f"{file.path} has no rows below its header on line {head.first}")
    # The header, or else every row, may end in separators that the other lacks.
    widths = Counter(row.width for row in rows if row.width >= head.filled)
    width = head.width if head.width in widths or not widths else widths.most_common(1)[0][0]
    for row in rows:
        if row.width == width and row.filled <= head.width:
            continue
        problem = f"this row has {counted(row.width, 'cell')}, but the header has {head.width}"
        if row.filled > head.width or row.width > width:
            advice = "put quotes round cells that hold the separator, as with --decimal ,"
            raise file.error(row.first, f"{problem}; {advice}")
        if not file.drop_missing:
            raise file.error(row.first, f"{problem}; correct it, or use --drop-missing")
    _note_dropped([row.first for row in rows if row.width < width], "with too few cells")
    if not (full := [row for row in rows if row.width >= width]):
        raise InputError(f"{file.path} has no row as long as its header")
    return full


def _note_dropped(lines: list[int], reason: str) -> None:
    if lines:
        note(f"dropped {counted(len(lines), 'row')} {reason} ({_lines(lines)})")


def _lines(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_MOST_LINES_LISTED]))
    return f"line{'s' * (len(lines) > 1)} {shown}{', ...' * (len(lines) > _MOST_LINES_LISTED)}"
