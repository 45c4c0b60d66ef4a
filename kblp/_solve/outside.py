"""Check an answer that an outside solver wrote to a file."""

import os
from dataclasses import replace

import numpy as np

from kblp._program import equation10
from kblp._program.whole import WholeLP, split
from kblp._solve.check import check
from kblp._solve.dense.polish import polish_primal
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import Run
from kblp._util.errors import SolveError
from kblp_backends import Status, read_solution_file

_FILE_DIGITS = 1e-5  # CBC prints 8 digits; a row off by more than this belongs to another LP


def checked_outside_answer(
    path: str | os.PathLike[str], exported: WholeLP, compact: WholeLP, run: Run
) -> Outcome:
    """Read the answer to `exported`, and hold it against a bound from `compact`, the same LP.

    The bound is kblp's own, since such files have no duals or too few digits of them.
    """
    equation10.require_room(exported.row_count + len(exported.blocks[0]), exported.columns)
    dense = exported.dense()
    program = equation10.primal(dense)
    solution = read_solution_file(path, program)
    if solution.status is not Status.OPTIMAL or solution.x is None:
        raise SolveError(f"{path} holds no optimal solution: its solver said {solution.message!r}")
    x = solution.x
    size = abs(program.A) @ np.abs(x) + np.abs(program.row_lower) + exported.blocks[0].unit
    if (program.row_lower - program.A @ x > _FILE_DIGITS * size).any():
        raise SolveError(f"{path} breaks this problem's constraints: is it another's solution?")

    own = solve_at_true_prices(compact, run).checked
    prices = {(b.claim, b.statement): b.price for b in own.lp.blocks if b.stand_in}
    lp = replace(
        exported,
        blocks=tuple(
            block.at_price(prices[key])
            if (key := (block.claim, block.statement)) in prices
            else block
            for block in exported.blocks
        ),
    )
    w = polish_primal((lp.dense() if prices else dense).at_one_size()[0], x[: lp.columns.size])
    # With no duals in the file, every row that holds exactly is reported as binding.
    duals = np.ones(len(program.row_lower)) if solution.duals is None else solution.duals
    u = equation10.from_primal(dense, x, duals).u
    checked = replace(check(lp, w, split(u, lp.blocks), run.tol), bound=own.bound)
    if checked.gap > run.tol:
        raise SolveError(
            f"{path} is not optimal for this problem: its objective is {checked.objective:.9g}, "
            f"but {own.objective:.9g} is possible. Is it another's solution? If not, run glpsol "
            "with --nopresol --noscale, or cbc with -scaling off"
        )
    return Outcome(checked)
