"""Equation 10 of Mangasarian and Wild as sparse matrices, and its dual.

minimise    Σa + C·Σs + ν·Σz
data        −s ≤ K(A, A)·α + b − y ≤ s
slack       −a ≤ α ≤ a
knowledge   K(xⁱ, A)·α + b − h(xⁱ) + v·g(xⁱ) + zᵢ ≥ 0
            v ≥ 0, z ≥ 0
"""

from itertools import accumulate

import numpy as np
from scipy import sparse

from kblp._program.dense import Answer, Columns, DenseLP
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Indices
from kblp._util.limits import require_memory
from kblp_backends import LinearProgram
from kblp_backends.program import MAX_SIZE

_BYTES_PER_ENTRY = 48  # the dense rows, their sparse blocks, and the stacked matrix


def primal(lp: DenseLP) -> LinearProgram:
    """Return equation 10. The weights w of a linear term are bounded by `a`, like α."""
    data, data_sign = _sides(lp, 0, lp.data_rows)
    known, known_sign = _sides(lp, lp.data_rows, len(lp.target))
    penalised = np.flatnonzero(lp.columns.penalised)
    m, n, ell = lp.data_rows, len(penalised), len(known)

    # One s serves both sides of a data row, so unequal slopes (a quantile) go into its entries.
    C = (lp.hi - lp.lo)[:m] / 2
    slope = np.where(data_sign > 0, lp.hi[data], -lp.lo[data])
    s = _one_per_row(np.divide(C[data], slope, out=np.ones(len(data)), where=slope > 0), data, m)
    nu = np.where(known_sign > 0, lp.hi[known], -lp.lo[known])
    hard = np.isinf(nu)
    alpha = _one_per_row(np.repeat([1.0, -1.0], n), np.tile(penalised, 2), lp.columns.size)
    a = _one_per_row(np.ones(2 * n), np.tile(np.arange(n), 2), n)
    z = _one_per_row(np.ones(ell), np.arange(ell), ell)

    # Every row reads "≥", with an upper bound's sign flipped.
    # fmt: off
    A = _stack([
        [_signed(lp.matrix, data, data_sign),   s,    None, None],  # data
        [alpha,                                 None, a,    None],  # slack
        [_signed(lp.matrix, known, known_sign), None, None, z   ],  # knowledge
    ])
    # fmt: on
    right = [data_sign * lp.target[data], np.zeros(2 * n), known_sign * lp.target[known]]
    sizes = {"alpha": lp.columns.centers, "b": 1, "w": lp.columns.linear}
    sizes |= {"v": lp.columns.multipliers, "s": m, "a": n, "z": ell}
    columns = _blocks(sizes)
    lower, upper = np.zeros(A.shape[1]), np.full(A.shape[1], np.inf)
    lower[: lp.columns.v.start] = -np.inf
    upper[columns["z"]][hard] = 0.0
    return LinearProgram(
        c=np.concatenate([np.zeros(lp.columns.size), C, np.ones(n), np.where(hard, 0.0, nu)]),
        A=A,
        row_lower=np.concatenate(right),
        row_upper=np.full(A.shape[0], np.inf),
        col_lower=lower,
        col_upper=upper,
        rows=_blocks({"data": len(data), "slack": 2 * n, "knowledge": ell}),
        columns=columns,
    )


def from_primal(lp: DenseLP, x: Array, duals: Array) -> Answer:
    """Read the coefficients and the dense rows' duals from a solution of `primal(lp)`."""
    data, data_sign = _sides(lp, 0, lp.data_rows)
    known, known_sign = _sides(lp, lp.data_rows, len(lp.target))
    u = np.zeros(len(lp.target))
    np.add.at(u, data, data_sign * duals[: len(data)])
    np.add.at(u, known, known_sign * duals[len(duals) - len(known) :])
    return Answer(x[: lp.columns.size], u)


def dual(lp: DenseLP) -> LinearProgram:
    """Return the dual, as a minimisation: its optimum is minus the primal's.

    It has one row per coefficient, however fine the mesh.
    """
    upper = lp.columns.penalised.astype(float)
    lower = -upper
    lower[lp.columns.v] = -np.inf
    sizes = {"alpha": lp.columns.centers, "b": 1, "w": lp.columns.linear}
    return LinearProgram(
        c=-lp.target,
        A=_compress(lp.matrix.T),
        row_lower=lower,
        row_upper=upper,
        col_lower=lp.lo,
        col_upper=lp.hi,
        rows=_blocks(sizes | {"v": lp.columns.multipliers}),
        columns=_blocks({"data": lp.data_rows, "knowledge": len(lp.target) - lp.data_rows}),
    )


def from_dual(lp: DenseLP, x: Array, duals: Array) -> Answer:
    """Read the coefficients and the dense rows' duals from a solution of `dual(lp)`."""
    return Answer(-duals, x)


def require_room(rows: int, columns: Columns) -> None:
    """Refuse a sparse LP of this many kernel rows if it would not fit."""
    entries = rows * (columns.size + 1) + 4 * columns.size
    job = f"an LP of {rows:,} rows, {columns.size:,} dense columns and {entries:,} entries"
    advice = 'use a coarser mesh or fewer centres, or solve with method="working-set"'
    if entries > MAX_SIZE:
        raise InputError(f"{job} is too large for the solvers' 32-bit indices; {advice}")
    require_memory(entries * _BYTES_PER_ENTRY, job, advice)


def _sides(lp: DenseLP, start: int, stop: int) -> tuple[Indices, Array]:
    """List the inequalities that some dense rows stand for, as a row and a sign each."""
    rows, lo, hi = np.arange(start, stop), lp.lo[start:stop], lp.hi[start:stop]
    has_side = np.column_stack([(hi > 0) | (lo == 0), (lo < 0) | (hi == 0)])
    row, side = np.nonzero(has_side)
    return rows[row], 1.0 - 2.0 * side


def _signed(matrix: Array, rows: Indices, signs: Array) -> sparse.csr_array:
    chosen = matrix[rows]
    chosen *= signs[:, None]
    return _compress(chosen)


def _compress(matrix: Array) -> sparse.csr_array:
    """Convert to CSR, several times faster than SciPy's way through coordinates."""
    present = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    starts = np.concatenate([[0], present.sum(axis=1).cumsum()]).astype(np.int32)
    return sparse.csr_array((matrix[present], columns[present], starts), shape=matrix.shape)


def _one_per_row(values: Array, columns: Indices, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1, dtype=np.int32)
    return sparse.csr_array((values, columns.astype(np.int32), starts), shape=(len(values), width))


def _stack(blocks: list[list[sparse.csr_array | None]]) -> sparse.csr_array:
    """Join blocks. With None spelled out as empty CSR, SciPy keeps to its fast path."""
    heights = [next(b.shape[0] for b in row if b is not None) for row in blocks]
    widths = [
        next(b.shape[1] for b in column if b is not None) for column in zip(*blocks, strict=True)
    ]
    filled = [
        [
            sparse.csr_array((height, width)) if b is None else b
            for b, width in zip(row, widths, strict=True)
        ]
        for row, height in zip(blocks, heights, strict=True)
    ]
    return sparse.csr_array(sparse.block_array(filled, format="csr"))


def _blocks(sizes: dict[str, int]) -> dict[str, slice]:
    """Lay named blocks end to end. The paper has no linear term, so an empty one is left out."""
    ends = zip(sizes.items(), accumulate(sizes.values()), strict=True)
    return {name: slice(end - size, end) for (name, size), end in ends if size or name != "w"}
