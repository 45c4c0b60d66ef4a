"""A file's cells, as text. Nothing is dropped in silence, and a message names its line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from kblp._cli.console import note
from kblp._cli.names import find
from kblp._cli.options import FileOptions
from kblp._util.errors import InputError
from kblp._util.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file.

    Attributes
    ----------
    cells
        Text, indexed by the line on which each row starts. The columns are numbered from 0.
    header
        The name of each column, as it is written.
    names
        The number of each column that has a name, by its tidied name.
    separator, mark
        What stands between cells, and the decimal mark.
    """

    path: Path
    options: FileOptions
    cells: pd.DataFrame
    header: list[str]
    names: dict[str, int]
    separator: str
    mark: str

    def __getitem__(self, name: str) -> Any:
        return self.cells[self.names[self.column(name)]]

    def column(self, name: str) -> str:
        """Return the file's spelling of a column's name."""
        return find(name, self.names, f"{self.path} has no column")

    def without(self, lines: Any, kind: str, problem: str) -> "Table":
        """Drop rows of some `kind` under --drop-missing, or else refuse the first for `problem`."""
        rows = f"{counted(len(lines), 'row')} {kind}"
        if not self.options.drop_missing:
            advice = f"correct it, or use --drop-missing to drop {rows}"
            raise line_error(self.path, lines[0], f"{problem}; {advice}")
        note(f"dropped {rows} ({spell_lines(lines)})")
        if len(lines) == len(self.cells):
            raise InputError(f"{self.path} has no row left")
        return replace(self, cells=self.cells.drop(lines))

    def spell_cell(self, line: Any, name: str) -> str:
        """Say what a cell holds."""
        cell = self[name][line].strip()
        return f"column {self.column(name)!r} has {listed([cell]) if cell else 'an empty cell'}"

    def cell_error(self, line: Any, name: str, problem: str) -> InputError:
        """Return an error that shows a cell, with its line and its column."""
        return line_error(self.path, line, f"{self.spell_cell(line, name)}, {problem}")


def line_error(path: Path, line: int, problem: str) -> InputError:
    """Return an error that names the file and the line."""
    return InputError(f"{path}, line {line}: {problem}")


def spell_lines(lines: Sequence[int]) -> str:
    """Write "line 3", or "lines 3, 5"."""
    return f"{'line' if len(lines) == 1 else 'lines'} {listed(list(lines))}"
