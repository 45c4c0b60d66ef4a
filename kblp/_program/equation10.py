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

from typing import TypeAlias

import numpy as np
from scipy import sparse

from kblp._families.cost import Cost
from kblp._program.dense import Answer, Columns, DenseProgram
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import Array, spans
from kblp_backends import LinearProgram
from kblp_backends.program import MAX_SIZE

Sparse: TypeAlias = sparse.csr_array

_BYTES_PER_ENTRY = 48  # the dense rows, their sparse blocks, and the stacked matrix


def primal(lp: DenseProgram) -> LinearProgram:
    """Return equation 10. The weights w of a linear term are bounded by `a`, like α."""
    data = _data_sides(lp)
    knowledge = knowledge_sides(lp)
    t, s, C = _errors(lp, data)
    alpha = _identity(lp.columns.size)[lp.columns.penalised & (not lp.penalty.curved)]
    a = _identity(alpha.shape[0])
    z = _identity(knowledge.shape[0])
    nu = _slopes(lp, knowledge)

    # Every inequality reads "≥". Each block has the coefficients, and then variables of its own.
    blocks = {
        "data": (_compressed(data @ lp.matrix.entries), sparse.hstack([t, s])),
        "slack": (sparse.vstack([alpha, -alpha]), sparse.vstack([a, a])),
        "knowledge": (_compressed(knowledge @ lp.matrix.entries), z),
    }
    shared, own = zip(*blocks.values(), strict=True)
    A = sparse.hstack([sparse.vstack(shared), sparse.block_diag(own, format="csr")], format="csr")
    rows = _laid_out({name: block.shape[0] for name, (block, _) in blocks.items()})
    widths = {"t": t.shape[1], "s": len(C), "a": a.shape[1], "z": len(nu)}
    columns = _laid_out(_coefficients(lp.columns) | widths)

    right = np.concatenate([data @ lp.target, np.zeros(2 * a.shape[0]), knowledge @ lp.target])
    free = columns["s"].start
    lower = np.zeros(A.shape[1])
    lower[:free] = -np.inf
    lower[lp.columns.v] = 0.0
    upper = np.full(A.shape[1], np.inf)
    upper[columns["z"]][np.isinf(nu)] = 0.0  # hard knowledge
    curvature = np.zeros(A.shape[1])
    if lp.penalty.curved:
        curvature[: lp.columns.size] = lp.columns.penalised / lp.penalty.q
    if t.nnz:
        curvature[columns["t"]] = 1 / lp.cost[: lp.data_rows].q
    return LinearProgram(
        c=np.concatenate([np.zeros(free), C, a.diagonal(), np.nan_to_num(nu, posinf=0.0)]),
        A=A,
        row_lower=right,
        row_upper=np.where(np.arange(len(right)) < t.nnz, right, np.inf),
        col_lower=lower,
        col_upper=upper,
        rows=rows,
        columns=columns,
        Q=sparse.diags_array(curvature, format="csr"),
    )


def _errors(lp: DenseProgram, data: Sparse) -> tuple[Sparse, Sparse, Array]:
    """Return the columns t and s of the data block, and the cost C of s."""
    m = lp.data_rows
    none = sparse.csr_array((data.shape[0], 0))
    if lp.cost[:m].quadratic:
        return _identity(m), none, np.zeros(0)
    if lp.cost[:m].curved:
        s = sparse.hstack([_identity(m), -_identity(m)], format="csr")
        return _identity(m), s, np.append(lp.hi[:m], -lp.lo[:m])
    # One s serves both sides of a row, so unequal slopes (a quantile) go into its entries.
    C = (lp.hi - lp.lo)[:m] / 2
    slopes = _slopes(lp, data)
    s = data[:, :m]
    s.data = np.divide(C[s.indices], slopes, out=np.ones(s.nnz), where=slopes > 0)
    return none, s, C


class Slacks:
    """The variable that takes up each row of `primal`: the first after the coefficients."""

    def __init__(self, program: LinearProgram, coefficients: int) -> None:
        own = program.A[:, coefficients:]
        own.sort_indices()
        self._columns = coefficients + own.indices[own.indptr[:-1]]
        self._entries = own.data[own.indptr[:-1]]
        self._equations = program.row_lower == program.row_upper

    def rises(self, shortfall: Array, columns: int) -> Array:
        """Return how far each variable must move for no row to fall short. Added rows have none."""
        steps = shortfall[: len(self._entries)] / self._entries
        rises = np.zeros(columns)
        np.maximum.at(rises, self._columns, steps)
        rises[self._columns[self._equations]] = steps[self._equations]
        return rises


def from_primal(lp: DenseProgram, x: Array, duals: Array) -> Answer:
    """Read the coefficients and the dense rows' duals from a solution of `primal(lp)`."""
    data = _data_sides(lp)
    knowledge = knowledge_sides(lp)
    u = duals[: data.nnz] @ data + duals[len(duals) - knowledge.nnz :] @ knowledge
    return Answer(x[: lp.columns.size], u)


def dual(lp: DenseProgram) -> LinearProgram:
    """Return the dual, as a minimisation: its optimum is minus the primal's.

    It has one row per coefficient, however fine the mesh. The l2 penalty adds a column to each.
    """
    m = len(lp.target)
    penalty = -_identity(lp.columns.size)[:, lp.columns.penalised & lp.penalty.curved]
    extra = penalty.nnz
    upper = (lp.columns.penalised & (not lp.penalty.curved)).astype(float)
    lower = -upper
    lower[lp.columns.v] = -np.inf
    cost = Cost.joined([lp.cost, lp.penalty], [m, extra])
    return LinearProgram(
        c=np.pad(-lp.target, (0, extra)),
        A=sparse.hstack([_compressed(lp.matrix.entries.T), penalty], format="csr"),
        row_lower=lower,
        row_upper=upper,
        col_lower=np.asarray(cost.lo),
        col_upper=np.asarray(cost.hi),
        rows=_laid_out(_coefficients(lp.columns)),
        columns=_laid_out({"data": lp.data_rows, "knowledge": m - lp.data_rows, "penalty": extra}),
        Q=sparse.diags_array(np.asarray(cost.q), format="csr"),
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


def _sides(lp: DenseProgram, rows: slice) -> Sparse:
    """Return the matrix that turns some dense rows into inequalities that read "≥".

    Each of its rows has one entry: 1 for a dense row's lower bound, or −1 for its upper bound.
    """
    has_side = np.column_stack([(lp.hi > 0) | (lp.lo == 0), (lp.lo < 0) | (lp.hi == 0)])
    row, side = np.nonzero(has_side[rows])
    sides = _identity(len(lp.target))[rows][row]
    sides.data = 1.0 - 2.0 * side
    return sides


def _data_sides(lp: DenseProgram) -> Sparse:
    """Under a loss with a parabola, each row of data is one equation."""
    data = slice(lp.data_rows)
    return _identity(len(lp.target))[data] if lp.cost[data].curved else _sides(lp, data)


def knowledge_sides(lp: DenseProgram) -> Sparse:
    """Return the matrix that makes `primal(lp)`'s knowledge block from the dense rows."""
    return _sides(lp, slice(lp.data_rows, None))


def _slopes(lp: DenseProgram, sides: Sparse) -> Array:
    """Return what a unit of each inequality's violation costs."""
    return np.where(sides.data > 0, lp.hi[sides.indices], -lp.lo[sides.indices])


def _compressed(matrix: Array) -> Sparse:
    """Convert to CSR, several times faster than SciPy's way through coordinates."""
    present = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    starts = np.append(0, present.sum(axis=1)).cumsum(dtype=np.int32)
    return Sparse((matrix[present], columns[present], starts), matrix.shape)


def _identity(size: int) -> Sparse:
    return sparse.eye_array(size, format="csr")


def _coefficients(columns: Columns) -> dict[str, int]:
    return {columns.label: columns.own, "b": 1, "w": columns.linear, "v": columns.multipliers}


def _laid_out(sizes: dict[str, int]) -> dict[str, slice]:
    """Lay named blocks end to end. Those that the paper lacks are left out when they are empty."""
    blocks = zip(sizes, spans(sizes.values()), strict=True)
    return {name: span for name, span in blocks if sizes[name] or name not in ("w", "t", "penalty")}
