"""Equation 10 of Mangasarian and Wild as sparse matrices, and its dual.

minimise    Σa + C·Σs + ν·Σz
data        −s ≤ K(A, A)·α + b − y ≤ s
slack       −a ≤ α ≤ a
knowledge   K(xⁱ, A)·α + b − h(xⁱ) + v·g(xⁱ) + zᵢ ≥ 0
            v ≥ 0, z ≥ 0

The other losses and penalty make it a quadratic program, and change two blocks:

squared, Huber   K(A, A)·α + b + t + s⁺ − s⁻ = y, where t costs C·t²/2, and only Huber has s
l2               the coefficients cost half their squares, so there is no slack block and no a
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kblp._program.dense import Answer, Columns, DenseProgram
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import Array, Indices
from kblp_backends import LinearProgram
from kblp_backends.program import MAX_SIZE

_BYTES_PER_ENTRY = 48  # the dense rows, their sparse blocks, and the stacked matrix


class _Data(NamedTuple):
    """The data block: a dense row and a sign per constraint, and the columns t and s."""

    rows: Indices
    signs: Array
    t: sparse.csr_array
    s: sparse.csr_array
    curvature: Array  # of t
    C: Array  # the cost of s


def primal(lp: DenseProgram) -> LinearProgram:
    """Return equation 10. The weights w of a linear term are bounded by `a`, like α."""
    data, (known, known_sign) = _data(lp), _sides(lp, lp.data_rows, len(lp.target))
    bounded = np.flatnonzero(lp.columns.penalised & (not lp.penalty.curved))
    n, ell = len(bounded), len(known)
    nu = np.where(known_sign > 0, lp.hi[known], -lp.lo[known])
    hard = np.isinf(nu)
    alpha = _one_per_row(np.repeat([1.0, -1.0], n), np.tile(bounded, 2), lp.columns.size)
    a = _one_per_row(np.ones(2 * n), np.tile(np.arange(n), 2), n)
    z = _one_per_row(np.ones(ell), np.arange(ell), ell)

    # Every inequality reads "≥", with an upper bound's sign flipped.
    # fmt: off
    A = _stack([
        [_signed(lp.matrix, data.rows, data.signs), data.t, data.s, None, None],  # data
        [alpha,                                     None,   None,   a,    None],  # slack
        [_signed(lp.matrix, known, known_sign),     None,   None,   None, z   ],  # knowledge
    ])
    # fmt: on
    sides = [data.signs * lp.target[data.rows], np.zeros(2 * n), known_sign * lp.target[known]]
    right, t = np.concatenate(sides), len(data.curvature)
    columns = _blocks(_coefficients(lp.columns) | {"t": t, "s": len(data.C), "a": n, "z": ell})
    free = np.zeros(lp.columns.size + t)
    lower, upper = np.zeros(A.shape[1]), np.full(A.shape[1], np.inf)
    lower[: len(free)], lower[lp.columns.v] = -np.inf, 0.0
    upper[columns["z"]][hard] = 0.0
    curvature = lp.columns.penalised / lp.penalty.q if lp.penalty.curved else free[t:]
    return LinearProgram(
        c=np.concatenate([free, data.C, np.ones(n), np.where(hard, 0.0, nu)]),
        A=A,
        row_lower=right,
        row_upper=np.where(np.arange(len(right)) < t, right, np.inf),
        col_lower=lower,
        col_upper=upper,
        rows=_blocks({"data": len(data.rows), "slack": 2 * n, "knowledge": ell}),
        columns=columns,
        Q=_diagonal(np.append(curvature, data.curvature), A.shape[1]),
    )


def _data(lp: DenseProgram) -> _Data:
    m, cost = lp.data_rows, lp.cost[: lp.data_rows]
    if cost.curved:
        one, kinds = sparse.eye_array(m, format="csr"), 0 if cost.quadratic else 2
        s = sparse.csr_array(sparse.hstack([one, -one], format="csr")[:, : kinds * m])
        prices = np.append(lp.hi[:m], -lp.lo[:m])[: kinds * m]
        return _Data(np.arange(m), np.ones(m), one, s, np.ones(m) / cost.q, prices)
    # One s serves both sides of a row, so unequal slopes (a quantile) go into its entries.
    rows, signs = _sides(lp, 0, m)
    C, slope = (lp.hi - lp.lo)[:m] / 2, np.where(signs > 0, lp.hi[rows], -lp.lo[rows])
    s = _one_per_row(np.divide(C[rows], slope, out=np.ones(len(rows)), where=slope > 0), rows, m)
    return _Data(rows, signs, sparse.csr_array((len(rows), 0)), s, np.zeros(0), C)


def knowledge_rows(lp: DenseProgram) -> Indices:
    """Return the dense row that each row of `primal(lp)`'s knowledge block stands for."""
    rows, _ = _sides(lp, lp.data_rows, len(lp.target))
    return rows


def from_primal(lp: DenseProgram, x: Array, duals: Array) -> Answer:
    """Read the coefficients and the dense rows' duals from a solution of `primal(lp)`."""
    data, (known, known_sign) = _data(lp), _sides(lp, lp.data_rows, len(lp.target))
    u = np.zeros(len(lp.target))
    np.add.at(u, data.rows, data.signs * duals[: len(data.rows)])
    np.add.at(u, known, known_sign * duals[len(duals) - len(known) :])
    return Answer(x[: lp.columns.size], u)


def dual(lp: DenseProgram) -> LinearProgram:
    """Return the dual, as a minimisation: its optimum is minus the primal's.

    It has one row per coefficient, however fine the mesh. The l2 penalty adds a column to each.
    """
    m, size = len(lp.target), lp.columns.size
    squared = np.flatnonzero(lp.columns.penalised & lp.penalty.curved)
    upper = (lp.columns.penalised & (not lp.penalty.curved)).astype(float)
    lower = -upper
    lower[lp.columns.v] = -np.inf
    A, extra = _compress(lp.matrix.T), len(squared)
    if extra:
        A = _stack([[A, _one_per_row(-np.ones(extra), squared, size).T.tocsr()]])
    curvature = np.append(np.broadcast_to(lp.cost.q, m), np.full(extra, lp.penalty.q))
    return LinearProgram(
        c=np.pad(-lp.target, (0, extra)),
        A=A,
        row_lower=lower,
        row_upper=upper,
        col_lower=np.pad(lp.lo, (0, extra), constant_values=-np.inf),
        col_upper=np.pad(lp.hi, (0, extra), constant_values=np.inf),
        rows=_blocks(_coefficients(lp.columns)),
        columns=_blocks({"data": lp.data_rows, "knowledge": m - lp.data_rows, "penalty": extra}),
        Q=_diagonal(curvature, m + extra),
    )


def from_dual(lp: DenseProgram, x: Array, duals: Array) -> Answer:
    """Read the coefficients and the dense rows' duals from a solution of `dual(lp)`."""
    return Answer(-duals, x[: len(lp.target)])


def require_memory_for(rows: int, columns: Columns) -> None:
    """Refuse a sparse LP of this many kernel rows if it would not fit."""
    entries = rows * (columns.size + 1) + 4 * columns.size
    job = f"an LP of {rows:,} rows, {columns.size:,} dense columns and {entries:,} entries"
    advice = 'use a coarser mesh or fewer centres, or solve with method="working-set"'
    if entries > MAX_SIZE:
        raise InputError(f"{job} is too large for the solvers' 32-bit indices; {advice}")
    require_memory(entries * _BYTES_PER_ENTRY, job, advice)


def _sides(lp: DenseProgram, start: int, stop: int) -> tuple[Indices, Array]:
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


def _diagonal(leading: Array, size: int) -> sparse.csr_array | None:
    if not leading.any():
        return None
    return sparse.csr_array(sparse.diags_array(np.pad(leading, (0, size - len(leading)))))


def _coefficients(columns: Columns) -> dict[str, int]:
    return {columns.label: columns.own, "b": 1, "w": columns.linear, "v": columns.multipliers}


def _blocks(sizes: dict[str, int]) -> dict[str, slice]:
    """Lay named blocks end to end. Those that the paper lacks are left out when they are empty."""
    ends = zip(sizes.items(), accumulate(sizes.values()), strict=True)
    added = ("w", "t", "penalty")
    return {name: slice(end - size, end) for (name, size), end in ends if size or name not in added}
