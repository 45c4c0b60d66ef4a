"""Free-format MPS, kept to the part on which GLPK, CBC and HiGHS agree."""

import gzip
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from math import inf

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kblp_backends.errors import MpsWarning
from kblp_backends.files import write_whole

OBJECTIVE = "cost"
# HiGHS takes a cost or bound this large for infinity, and refuses an entry of LARGE_ENTRY.
INFINITE = 1e20
LARGE_ENTRY = 1e15
# Readers drop entries this small. That is harmless beside entries of ordinary size.
SMALL_ENTRY = 1e-9
# Neither GLPK nor CBC keeps a smaller entry of an MPS file.
UNREAD_ENTRY = 1e-14
# Lines formatted at a time: enough to hide each call's overhead, in a few megabytes.
CHUNK = 2**16
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")

Bounds = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class Axis:
    """The names and bounds of a program's rows, or of its columns."""

    names: list[str]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]

    def __iter__(self) -> Iterator[tuple[str, float, float]]:
        return zip(self.names, self.lower.tolist(), self.upper.tolist(), strict=True)


def names(blocks: dict[str, slice], size: int, letter: str) -> list[str]:
    """Name each index ``block_3``, or ``R17`` by `letter` if it is in no plainly named block."""
    result = [f"{letter}{i}" for i in range(size)]
    for name, block in blocks.items():
        if PLAIN_NAME.fullmatch(str(name)):
            result[block] = [f"{name}_{i}" for i in range(len(range(size)[block]))]
    return result


def write(
    path: str | os.PathLike[str],
    c: NDArray[np.float64],
    A: sparse.csr_array,
    Q: sparse.csr_array | None,
    rows: Axis,
    columns: Axis,
) -> None:
    """Write the program with costs `c`, matrix `A` and quadratic part `Q` to `path`."""
    for doubt in chain(_doubts(c, A, rows, columns), _quadratic_doubts(Q, columns)):
        warnings.warn(f"{doubt} Rescale the problem.", MpsWarning, stacklevel=3)
    entries = _entry_lines(_with_costs(c, A), [OBJECTIVE, *rows.names], columns.names)
    text = _sections(OBJECTIVE, rows, columns, entries, _quadratic_part(Q, columns))
    compress = os.fspath(path).lower().endswith(".gz")
    with (
        write_whole(path) as file,
        # Digits hardly compress, so higher levels cost several times the time for little.
        gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as stream,
    ):
        stream.writelines(piece.encode("ascii") for piece in text)


def numbered_text(
    c: NDArray[np.float64], A: sparse.csr_array, row_bounds: Bounds, column_bounds: Bounds
) -> Iterator[str]:
    """Yield a file whose rows and columns are named by number, which is the fastest to write.

    The lines of a Matrix Market file, which compiled code formats, are then those of MPS.
    """
    m, n = A.shape
    rows = Axis([str(i) for i in range(2, m + 2)], *row_bounds)
    columns = Axis([str(j) for j in range(1, n + 1)], *column_bounds)
    A = A.copy()
    A.data[abs(A.data) < UNREAD_ENTRY] = 0
    A.eliminate_zeros()
    return _sections("1", rows, columns, _numbered_lines(_with_costs(c, A).T.tocoo()), [])


def _sections(
    objective: str, rows: Axis, columns: Axis, entries: Iterable[str], quadratic: Iterable[str]
) -> Iterator[str]:
    # Without FREE, CBC reads short names by fixed positions.
    yield f"NAME kblp FREE\nROWS\n N {objective}\n"
    yield from (f" {_sense(lower, upper)} {name}\n" for name, lower, upper in rows)
    yield "COLUMNS\n"
    yield from chain(entries, _right_hand_sides(rows), _bounds(columns), quadratic)
    yield "ENDATA\n"


def _doubts(
    c: NDArray[np.float64], A: sparse.csr_array, rows: Axis, columns: Axis
) -> Iterator[str]:
    if abs(c).max() >= INFINITE:
        j = abs(c).argmax()
        yield f"The cost of {columns.names[j]} is {c[j]:g}, which HiGHS reads as infinite."
    for axis in (rows, columns):
        bounds = np.nan_to_num([axis.lower, axis.upper], posinf=0, neginf=0)
        huge = abs(bounds).max(axis=0) >= INFINITE
        if huge.any():
            name = axis.names[huge.argmax()]
            yield f"A bound of {name} reaches {INFINITE:g}, which HiGHS reads as infinite."
    largest = abs(A).max(axis=1).toarray().ravel() if A.nnz else np.zeros(0)
    if (large := largest >= LARGE_ENTRY).any():
        name = rows.names[large.argmax()]
        yield f"An entry of row {name} reaches {LARGE_ENTRY:g}, which HiGHS refuses."
    if (faint := (largest > 0) & (largest <= SMALL_ENTRY)).any():
        name = rows.names[faint.argmax()]
        yield f"No entry of row {name} exceeds {SMALL_ENTRY:g}, so HiGHS reads it as empty."


def _quadratic_doubts(Q: sparse.csr_array | None, columns: Axis) -> Iterator[str]:
    diagonal = np.zeros(0) if Q is None else Q.diagonal()
    if (large := diagonal >= LARGE_ENTRY).any():
        name = columns.names[large.argmax()]
        yield f"The curvature of {name} reaches {LARGE_ENTRY:g}, which HiGHS refuses."
    if (faint := (diagonal > 0) & (diagonal <= SMALL_ENTRY)).any():
        name = columns.names[faint.argmax()]
        yield f"The curvature of {name} is at most {SMALL_ENTRY:g}, which HiGHS reads as 0."


def _sense(lower: float, upper: float) -> str:
    if lower == upper:
        return "E"
    if lower == -inf and upper == inf:
        return "N"
    # A reader rebuilds a range's other end by addition, which would swamp the smaller end.
    return "G" if abs(lower) <= abs(upper) else "L"


def _with_costs(c: NDArray[np.float64], A: sparse.csr_array) -> sparse.csc_array:
    # The costs are a first row. A column exists only if a line mentions it, so empty ones keep a 0.
    listed = np.flatnonzero((c != 0) | (np.bincount(A.indices, minlength=len(c)) == 0))
    costs = sparse.csr_array((c[listed], listed, [0, len(listed)]), shape=(1, len(c)))
    return sparse.vstack([costs, A], format="csr").tocsc()


def _quadratic_part(Q: sparse.csr_array | None, columns: Axis) -> Iterator[str]:
    if Q is not None:
        # The section lists one triangle, and the reader mirrors it.
        yield "QUADOBJ\n"
        yield from _entry_lines(sparse.tril(Q, format="csc"), columns.names, columns.names)


def _entry_lines(table: sparse.csc_array, rows: list[str], columns: list[str]) -> Iterator[str]:
    """Yield the lines ``column row value`` of a matrix, many at a time."""
    row_fields = np.array([f" {name} " for name in rows], dtype=object)
    column_fields = np.array([f" {name}" for name in columns], dtype=object)
    for start in range(0, table.nnz, CHUNK):
        part = np.arange(start, min(start + CHUNK, table.nnz))
        fields = [""] * (3 * len(part))
        fields[0::3] = column_fields[np.searchsorted(table.indptr, part, "right") - 1].tolist()
        fields[1::3] = row_fields[table.indices[part]].tolist()
        fields[2::3] = _market_lines(table.data[part, None]).splitlines(keepends=True)
        yield "".join(fields)


def _numbered_lines(table: sparse.coo_array) -> Iterator[str]:
    for start in range(0, table.nnz, CHUNK):
        part = slice(start, start + CHUNK)
        piece = sparse.coo_array((table.data[part], (table.row[part], table.col[part])))
        yield " " + _market_lines(piece).replace("\n", "\n ").removesuffix(" ")


def _market_lines(matrix: NDArray[np.float64] | sparse.coo_array) -> str:
    """Return the entries' lines of a Matrix Market file, with the fewest digits that are exact."""
    # SciPy's compiled writer is several times faster than repr.
    from scipy.io import mmwrite

    file = BytesIO()
    mmwrite(file, matrix, symmetry="general")
    file.seek(0)
    while file.readline().startswith(b"%"):  # the comments, and then the line of sizes
        pass
    return file.read().decode("ascii")


def _right_hand_sides(rows: Axis) -> Iterator[str]:
    yield "RHS\n"
    for name, lower, upper in rows:
        side = min(lower, upper, key=abs)
        if 0 < abs(side) < inf:
            yield f" rhs {name} {side!r}\n"
    yield "RANGES\n"
    for name, lower, upper in rows:
        if 0 < upper - lower < inf:
            yield f" range {name} {upper - lower!r}\n"


def _bounds(columns: Axis) -> Iterator[str]:
    yield "BOUNDS\n"
    for name, lower, upper in columns:
        if lower == upper:
            yield f" FX bound {name} {lower!r}\n"
            continue
        if lower == -inf:
            yield f" {'FR' if upper == inf else 'MI'} bound {name}\n"
        elif lower != 0:
            yield f" LO bound {name} {lower!r}\n"
        if upper != inf:
            yield f" UP bound {name} {upper!r}\n"
