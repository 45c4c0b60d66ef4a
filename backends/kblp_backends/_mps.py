"""Free-format MPS, kept to the part on which GLPK, CBC and HiGHS agree."""

import gzip
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from io import BytesIO
from math import inf

import numpy as np
from scipy import sparse

from kblp_backends.errors import MpsWarning
from kblp_backends.files import write_whole
from kblp_backends.solution import Vector

OBJECTIVE = "cost"
# HiGHS takes a cost or bound this large for infinity, and refuses an entry of LARGE_ENTRY.
INFINITE = 1e20
LARGE_ENTRY = 1e15
# Readers drop entries this small. That is harmless beside entries of ordinary size.
SMALL_ENTRY = 1e-9
# Lines formatted at a time: enough to hide each call's overhead, in a few megabytes.
CHUNK = 2**16
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


class Axis:
    """The names and bounds of a program's rows, or of its columns.

    An index is called ``block_3``, or by `letter` ``R17`` if it is in no plainly named block.
    """

    def __init__(self, blocks: dict[str, slice], letter: str, lower: Vector, upper: Vector) -> None:
        self.lower = lower
        self.upper = upper
        self.names = [f"{letter}{i}" for i in range(len(lower))]
        for name, block in blocks.items():
            if PLAIN_NAME.fullmatch(str(name)):
                self.names[block] = [f"{name}_{i}" for i in range(len(lower[block]))]

    def __iter__(self) -> Iterator[tuple[str, float, float]]:
        return zip(self.names, self.lower.tolist(), self.upper.tolist(), strict=True)


def write(
    path: str | os.PathLike[str],
    c: Vector,
    A: sparse.csr_array,
    Q: sparse.csr_array | None,
    rows: Axis,
    columns: Axis,
) -> None:
    """Write the program with costs `c`, matrix `A` and quadratic part `Q` to `path`."""
    for doubt in _doubts(c, A, Q, rows, columns):
        warnings.warn(
            f"{doubt} Rescale the problem, or lower a huge price.", MpsWarning, stacklevel=3
        )
    compress = os.fspath(path).lower().endswith(".gz")
    with (
        write_whole(path) as file,
        # Digits hardly compress, so higher levels cost several times the time for little.
        gzip.GzipFile("", "wb", 1, file, mtime=0) if compress else nullcontext(file) as stream,
    ):
        stream.writelines(piece.encode("ascii") for piece in text(c, A, Q, rows, columns))


def text(
    c: Vector, A: sparse.csr_array, Q: sparse.csr_array | None, rows: Axis, columns: Axis
) -> Iterator[str]:
    """Yield the file piece by piece."""
    # Without FREE, CBC reads short names by fixed positions.
    yield f"NAME kblp FREE\nROWS\n N {OBJECTIVE}\n"
    yield from (f" {_sense(lower, upper)} {name}\n" for name, lower, upper in rows)
    yield "COLUMNS\n"
    yield from _entry_lines(_with_costs(c, A), [OBJECTIVE, *rows.names], columns.names)
    yield from _right_hand_sides(rows)
    yield from _bounds(columns)
    if Q is not None:
        yield "QUADOBJ\n"  # which lists one triangle, and the reader mirrors it
        yield from _entry_lines(sparse.tril(Q, format="csc"), columns.names, columns.names)
    yield "ENDATA\n"


def _doubts(
    c: Vector, A: sparse.csr_array, Q: sparse.csr_array | None, rows: Axis, columns: Axis
) -> Iterator[str]:
    """Describe the first value of each kind that a reader will misread."""
    for j in np.flatnonzero(abs(c) >= INFINITE)[:1]:
        yield f"The cost of {columns.names[j]} is {c[j]:g}, which HiGHS reads as infinite."
    for axis in (rows, columns):
        sizes = np.abs([axis.lower, axis.upper])
        for i in np.nonzero((sizes >= INFINITE) & (sizes < inf))[1][:1]:
            bound = f"A bound of {axis.names[i]} reaches {INFINITE:g}"
            yield f"{bound}, which HiGHS reads as infinite, and so does CBC."
    if A.nnz:
        largest = abs(A).max(axis=1).toarray()
        yield from _size_doubts("largest entry of row", largest, rows, "the row as empty")
    if Q is not None:
        yield from _size_doubts("curvature of", Q.diagonal(), columns, "it as 0")


def _size_doubts(what: str, sizes: Vector, axis: Axis, misread: str) -> Iterator[str]:
    for i in np.flatnonzero(sizes >= LARGE_ENTRY)[:1]:
        yield f"The {what} {axis.names[i]} reaches {LARGE_ENTRY:g}, which HiGHS refuses."
    for i in np.flatnonzero((sizes > 0) & (sizes <= SMALL_ENTRY))[:1]:
        yield f"The {what} {axis.names[i]} is at most {SMALL_ENTRY:g}; HiGHS reads {misread}."


def _sense(lower: float, upper: float) -> str:
    if lower == upper:
        return "E"
    if lower == -inf and upper == inf:
        return "N"
    # A reader rebuilds a range's other end by addition, which would swamp the smaller end.
    return "G" if abs(lower) <= abs(upper) else "L"


def _with_costs(c: Vector, A: sparse.csr_array) -> sparse.csc_array:
    # The costs are a first row. A column exists only if a line mentions it, so empty ones keep a 0.
    listed = np.flatnonzero((c != 0) | (np.bincount(A.indices, minlength=len(c)) == 0))
    costs = sparse.csr_array((c[listed], listed, [0, len(listed)]), shape=(1, len(c)))
    return sparse.vstack([costs, A], format="csr").tocsc()


def _entry_lines(table: sparse.csc_array, rows: list[str], columns: list[str]) -> Iterator[str]:
    """Yield the lines ``column row value`` of a matrix, many at a time."""
    entries = table.tocoo()
    row_fields = np.array([f" {name} " for name in rows], dtype=object)
    column_fields = np.array([f" {name}" for name in columns], dtype=object)
    for start in range(0, table.nnz, CHUNK):
        part = slice(start, start + CHUNK)
        values = np.array(_value_lines(entries.data[part]), dtype=object)
        fields = column_fields[entries.col[part]], row_fields[entries.row[part]], values
        yield "".join(np.column_stack(fields).ravel().tolist())


def _value_lines(values: Vector) -> list[str]:
    """Return a line for each value, with the fewest digits that are exact."""
    # SciPy's compiled writer of Matrix Market files is several times faster than repr.
    from scipy.io import mmwrite

    file = BytesIO()
    mmwrite(file, values[:, None], symmetry="general")
    return file.getvalue().decode().splitlines(keepends=True)[-len(values) :]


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
