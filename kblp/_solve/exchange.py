"""The round trip through an outside solver: export the program, and check the answer to it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kblp._data.arrays import as_floats
from kblp._families.cost import Cost
from kblp._program import equation10
from kblp._program.program import Program, split_like
from kblp._program.scaling import InUnits, scaled_dual, scaled_primal
from kblp._rules.statement import Statement
from kblp._solve.check import Solved, check
from kblp._solve.dense.polish import polish_primal
from kblp._solve.prices import solve_at_true_prices
from kblp._solve.run import Run
from kblp._util.errors import InputError, SolveError
from kblp._util.numerics import Array, require_finite
from kblp_backends import LinearProgram, Solution, Status, read_solution_file

_FILE_DIGITS = 1e-5  # CBC prints 8 digits; a row off by more than this belongs to another LP
_SOLVERS_ERROR = 1e-3  # a gap below this is more likely a solver's tolerance than another's answer

OutsideAnswer = str | os.PathLike[str] | Solution | ArrayLike


@dataclass(frozen=True, eq=False)
class StatementRows:
    """A statement's rows in an exported program (in the dual, its columns), and their points."""

    name: str
    rows: slice
    points: Array  # one per row; shape (rows, d)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Export(LinearProgram):
    """A `LinearProgram` that says where each statement's rows are, and what its units are.

    A solution times `column_units`, and a row times `row_units`, are in the user's units.
    """

    statements: tuple[StatementRows, ...]
    row_units: Array
    column_units: Array


def export(lp: Program, statements: Sequence[Statement], form: str) -> Export:
    """Return equation 10, or its dual. A last column, fixed at 1, carries any constant cost."""
    if form not in ("primal", "dual"):
        raise InputError(f'form must be "primal" or "dual", not {form!r}')
    lp = _written_out(lp.uncapped())
    scaled = (scaled_primal if form == "primal" else scaled_dual)(lp, lp.dense())
    constant = lp.data.constant
    if constant:
        scaled = _with_constant(scaled, constant if form == "primal" else -constant)
    program = scaled.program
    start = (program.rows if form == "primal" else program.columns)["knowledge"].start
    places = []
    for statement in statements:
        own = (block.points for block in lp.blocks_of(statement).values())
        points = np.concatenate([lp.data.points[:0], *own])
        places.append(StatementRows(statement.name, slice(start, start + len(points)), points))
        start += len(points)
    return Export(
        **vars(program),
        statements=tuple(places),
        row_units=scaled.row_units,
        column_units=scaled.column_units,
    )


def _with_constant(scaled: InUnits, cost: float) -> InUnits:
    lp = scaled.program
    rows, size = lp.A.shape
    wider = replace(
        lp,
        c=np.append(lp.c, cost),
        A=sparse.csr_array(sparse.hstack([lp.A, sparse.csr_array((rows, 1))], format="csr")),
        col_lower=np.append(lp.col_lower, 1.0),
        col_upper=np.append(lp.col_upper, 1.0),
        columns=lp.columns | {"constant": slice(size, size + 1)},
        Q=None if lp.Q is None else sparse.csr_array(sparse.block_diag([lp.Q, np.zeros((1, 1))])),
    )
    return InUnits(wider, scaled.row_units, np.append(scaled.column_units, 1.0))


def checked_answer(answer: OutsideAnswer, whole: Program, run: Run, edited: bool) -> Solved:
    """Read an answer to the exported primal, and hold it against a bound from kblp's own solve.

    Files have no duals, or too few digits of them. An answer to an `edited` program need only obey
    this one's rows. So need one that was handed over in memory, but it is doubted if it costs more.
    """
    lp = _written_out(whole.uncapped())
    dense = lp.dense()
    scaled = scaled_primal(lp, dense)
    program = scaled.program
    from_file = isinstance(answer, str | os.PathLike)
    name = str(answer) if from_file else "the solution"
    x, duals = _values(answer, name, program, edited)
    size = abs(program.A) @ np.abs(x) + np.abs(program.row_lower) + 1.0  # rows are of order 1
    if (program.row_lower - program.A @ x > _FILE_DIGITS * size).any():
        raise SolveError(f"{name} breaks this problem's constraints: is it another's solution?")
    x = x * scaled.column_units
    duals = duals / scaled.row_units

    own = solve_at_true_prices(whole.frozen(), run)
    caps = {(b.claim, b.statement): b.price for b in own.checked.lp.blocks if b.capped}
    knowledge = (b.at_price(caps.get((b.claim, b.statement), b.nu)) for b in lp.blocks[1:])
    priced = lp.with_blocks([lp.data, *knowledge])
    costs = Cost.joined([block.cost for block in priced.blocks], [*map(len, lp.blocks)])
    dense = replace(dense, cost=costs)
    u = split_like(equation10.from_primal(dense, x, duals).u, lp.blocks)
    given = lp.columns.feasible(x[: lp.columns.size])
    for w in (polish_primal(dense.at_one_size()[0], given), given):  # a polish may undo an edit
        checked = replace(check(priced, w, u, run.tol), bound=own.checked.bound)
        if checked.gap <= run.tol:
            break
    if checked.gap > run.tol and from_file and not edited:
        close = checked.gap < _SOLVERS_ERROR
        raise SolveError(
            f"{name} is not optimal for this problem: its objective is {checked.objective:.9g}, "
            f"but {own.checked.objective:.9g} is possible. "
            + (
                "Solvers do stop this early. Run glpsol with --xcheck, or cbc with -primalT 1e-11 "
                f"-dualT 1e-11, or accept it with tol={2 * checked.gap:.0e}"
                if close
                else "Is it another's solution? If you changed the program, pass edited=True. "
                "Else run glpsol with --nopresol --noscale, or cbc with -scaling off "
                "-dualT 1e-9 -primalSimplex"
            )
        )
    if checked.broken:
        raise SolveError(f"{name} breaks hard knowledge by more than tol = {run.tol:g}; raise tol")
    source = "solution file" if from_file else "outside solution"
    return Solved(checked, "", source, own.notes, own.doubts)


def _values(
    answer: OutsideAnswer, name: str, program: LinearProgram, edited: bool
) -> tuple[Array, Array]:
    """Return the values of the program's own columns, and the duals of its own rows."""
    if isinstance(answer, str | os.PathLike):
        answer = read_solution_file(answer, program, extended=edited)
    elif not isinstance(answer, Solution):
        answer = Solution(Status.OPTIMAL, as_floats(answer, "the solution"))
    if answer.status is not Status.OPTIMAL or answer.x is None:
        raise SolveError(f"{name} holds no optimal solution: its solver said {answer.message!r}")
    rows, columns = program.A.shape
    if answer.x.ndim != 1 or len(answer.x) < columns:
        raise InputError(
            f"{name} has shape {answer.x.shape}, but needs a value for each of the {columns:,} "
            "columns of to_lp()"
        )
    # With no duals, every row that holds exactly is reported as binding.
    duals = np.ones(rows) if answer.duals is None or len(answer.duals) < rows else answer.duals
    return require_finite(answer.x[:columns], name), duals[:rows]


def _written_out(lp: Program) -> Program:
    """Give every side of every statement its own rows and its own v, as the paper does."""
    lp = lp.with_blocks([lp.data, *(side for b in lp.blocks[1:] for side in b.as_in_the_paper())])
    equation10.require_memory_for(lp.row_count + len(lp.data), lp.columns)
    return lp
