"""The way back from an outside solver: read its answer to an export, and check it."""

import os
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats
from kblp._families.cost import Cost
from kblp._program import equation10
from kblp._program.block import names_of
from kblp._program.dense import Answer, DenseProgram
from kblp._program.export import laid_out
from kblp._program.program import Program, split_like
from kblp._program.scaling import scaled_dual, scaled_primal
from kblp._solve.check import Solved, check
from kblp._solve.dense.polish import polish_primal
from kblp._solve.prices import solve_at_true_prices
from kblp._solve.run import Run
from kblp._util.errors import InputError, SolveError
from kblp._util.numerics import Array, require_finite
from kblp._util.wording import quoted
from kblp_backends import LinearProgram, Solution, Status
from kblp_backends.solution_files import SolutionFile

_FILE_DIGITS = 1e-5  # CBC prints 8 digits; a row off by more than this belongs to another LP
_SOLVERS_ERROR = 1e-3  # a gap below this is more likely a solver's tolerance than another's answer
_DUAL_COLUMNS = ("data_", "knowledge_", "penalty_")  # how their names start

OutsideAnswer: TypeAlias = str | os.PathLike[str] | Solution | ArrayLike


class _Read(NamedTuple):
    """An outside answer in the user's units, with the program as it was exported."""

    lp: Program
    dense: DenseProgram
    answer: Answer


def checked_answer(answer: OutsideAnswer, whole: Program, run: Run, edited: bool) -> Solved:
    """Read an answer to either export, and hold it against a bound from kblp's own solve.

    Files have no duals, or too few digits of them. An answer to an `edited` program need only obey
    this one's rows. So need one that was handed over in memory, but it is doubted if it costs more.
    """
    source = _source(answer)
    from_file = isinstance(source, SolutionFile)
    name = str(answer) if from_file else "the solution"
    read = _read_dual if _is_dual(source, whole) else _read_primal
    lp, dense, outside = read(source, name, whole, edited)

    own = solve_at_true_prices(whole.frozen(), run)
    caps = {(b.claim, b.statement): b.price for b in own.checked.lp.blocks if b.capped}
    knowledge = (b.at_price(caps.get((b.claim, b.statement), b.nu)) for b in lp.blocks[1:])
    priced = lp.with_blocks([lp.data, *knowledge])
    costs = Cost.joined([block.cost for block in priced.blocks], [*map(len, lp.blocks)])
    dense = replace(dense, cost=costs)
    u = split_like(outside.u, lp.blocks)
    given = lp.columns.feasible(outside.w)
    for w in (polish_primal(dense.at_one_size()[0], given), given):  # a polish may undo an edit
        checked = replace(check(priced, w, u, run.tol), bound=own.checked.bound)
        if checked.gap <= run.tol:
            break
    if checked.broken:
        miss = max(checked.violation(k).max() / lp.blocks[k].unit for k in checked.unmet)
        raise SolveError(
            f"{name} breaks the hard knowledge {quoted(names_of(checked.broken))} by a relative "
            f"{miss:.1e}. "
            + (
                f"Tighten the solver's tolerance on rows, or accept it with tol={2 * miss:.0e}"
                if miss < _SOLVERS_ERROR
                else "Is it another's solution?"
            )
        )
    if checked.gap > run.tol and from_file and not edited:
        close = checked.gap < _SOLVERS_ERROR
        raise SolveError(
            f"{name} is not optimal for this problem: its objective is {checked.objective:.9g}, "
            f"but {own.checked.objective:.9g} is possible. "
            + (
                "Solvers do stop this early. Run glpsol with --xcheck, or cbc with -primalT 1e-11 "
                f"-dualT 1e-11, or accept it with tol={2 * checked.gap:.0e}"
                if close
                else "Is it another's solution? If you changed the program, read it in Python with "
                "edited=True. Else run glpsol with --nopresol --noscale, or cbc with "
                "-scaling off -dualT 1e-9"
            )
        )
    solver = "solution file" if from_file else "outside solution"
    return Solved(checked, "", solver, own.notes, own.doubts)


def _source(answer: OutsideAnswer) -> SolutionFile | Solution:
    if isinstance(answer, str | os.PathLike):
        return SolutionFile.read(answer)
    if isinstance(answer, Solution):
        given = {"x": answer.x, "duals": answer.duals}
        arrays: Any = {
            k: as_floats(v, f"the solution's {k}") for k, v in given.items() if v is not None
        }
        return replace(answer, **arrays)
    return Solution(Status.OPTIMAL, as_floats(answer, "the solution"))


def _is_dual(source: SolutionFile | Solution, lp: Program) -> bool:
    """Tell by the columns' names, or else by their number: the primal always has more."""
    if isinstance(source, SolutionFile) and source.columns:
        return all(name.startswith(_DUAL_COLUMNS) for name in source.columns)
    x = source.solution.x if isinstance(source, SolutionFile) else source.x
    squares = lp.columns.penalised.sum() if lp.penalty.curved else 0
    return x is not None and np.shape(x) == (lp.row_count + squares,)


def _read_primal(source: SolutionFile | Solution, name: str, whole: Program, edited: bool) -> _Read:
    lp = laid_out(whole, "primal")
    dense = lp.dense()
    scaled = scaled_primal(lp, dense)
    program = scaled.program
    x, duals = _values(source, name, program, edited)
    size = abs(program.A) @ np.abs(x) + np.abs(program.row_lower) + 1.0  # rows are of order 1
    if (program.row_lower - program.A @ x > _FILE_DIGITS * size).any():
        raise SolveError(f"{name} breaks this problem's constraints: is it another's solution?")
    # With no duals, every row that holds exactly is reported as binding.
    duals = (1.0 if duals is None else duals) / scaled.row_units
    return _Read(lp, dense, equation10.from_primal(dense, x * scaled.column_units, duals))


def _read_dual(source: SolutionFile | Solution, name: str, whole: Program, edited: bool) -> _Read:
    if edited:
        raise InputError(f"{name} answers the dual, but only the primal may be edited")
    lp = laid_out(whole, "dual")
    dense = lp.dense()
    scaled = scaled_dual(lp, dense)
    x, duals = _values(source, name, scaled.program, edited)
    if duals is None:
        raise InputError(
            f"{name} answers the dual, where f's coefficients are the duals of the rows, and it "
            "has none. Run cbc with -printingOptions all; give Gurobi or SCIP the primal"
        )
    answer = equation10.from_dual(dense, x * scaled.column_units, duals / scaled.row_units)
    return _Read(lp, dense, answer)


def _values(
    source: SolutionFile | Solution, name: str, program: LinearProgram, edited: bool
) -> tuple[Array, Array | None]:
    """Return the values of the program's own columns, and any duals of its own rows."""
    answer = source.solution_of(program, edited) if isinstance(source, SolutionFile) else source
    if answer.status is not Status.OPTIMAL or answer.x is None:
        raise SolveError(f"{name} holds no optimal solution: its solver said {answer.message!r}")
    rows, columns = program.A.shape
    if answer.x.ndim != 1 or len(answer.x) < columns:
        raise InputError(
            f"{name} has shape {answer.x.shape}, but needs a value for each of the {columns:,} "
            "columns of to_lp()"
        )
    x = require_finite(answer.x[:columns], name)
    if answer.duals is None or len(answer.duals) < rows:
        return x, None
    return x, require_finite(answer.duals[:rows], f"the duals of {name}")
