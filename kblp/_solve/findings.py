"""Judge an answer, and write its report."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kblp._program.block import EVERY, Block
from kblp._rules.shapes import peaks_of
from kblp._rules.statement import Statement
from kblp._solve.check import RESOLUTION, Checked, Solved
from kblp._solve.dense.solvers import second_opinion
from kblp._solve.report import Report, StatementReport
from kblp._solve.run import Run
from kblp._solve.shadow_prices import shadow_prices, with_duals
from kblp._util.numerics import Array, Indices, separated
from kblp._util.threads import own_threads

_SAME_PLACE = 0.01  # of the mesh's box: refinement crowds its points round each place of contact
_HUGE_KERNEL = 1e8


def doubts_of(solved: Solved, run: Run) -> list[str]:
    """List the reasons not to call an answer optimal."""
    found = list(solved.doubts)
    gap = solved.checked.gap
    if not gap <= run.tol:
        found.append(
            f"the duality gap is {gap:.1e}, above tol = {run.tol:g}, so the answer "
            f"of back end {solved.solver!r} may not be optimal"
            + second_opinion(solved.solver, solved.checked.lp.curved)
        )
        if solved.checked.lp.basis.magnitude > _HUGE_KERNEL:
            found.append("the kernel's values are huge, so try standardize=True")
    if found and run.remaining <= 0:
        found.insert(0, "the time limit ran out")
    return found


def report_of(statements: Sequence[Statement], solved: Solved, run: Run) -> Report:
    """Describe an answer, at the true prices."""
    checked = solved.checked
    doubts = doubts_of(solved, run)
    notes = list(solved.notes)
    if checked.gap <= run.tol < checked.strict_gap:
        notes.append(
            "the knowledge is met within the tolerance; to meet it exactly would cost at least "
            f"{checked.bound:.9g}, if that is possible at all"
        )
    status = "optimal" if not doubts else "time limit" if run.remaining <= 0 else "inaccurate"
    with own_threads(), run.log.timing("check"):
        prices = shadow_prices(statements, solved, run)
    return Report(
        status=status,
        backend=solved.solver,
        rounds=run.log.rounds,
        gap=float(checked.gap),
        complexity=checked.lp.complexity(checked.w),
        data_cost=checked.costs[0] + checked.lp.data.constant,
        statements=tuple(map(partial(_statement_report, checked), statements, prices)),
        seconds=dict(run.log.seconds),
        notes=(*notes, *doubts),
        method=solved.method,
        edit_cost=checked.edit_cost,
    )


def _statement_report(
    checked: Checked, statement: Statement, price: float | None
) -> StatementReport:
    lp = checked.lp
    own = lp.blocks_of(statement)
    worst = -np.inf
    at = lp.data.points[0]
    total = 0.0
    binding = [lp.data.points[:0]]
    v = [np.empty(0)]
    for k, block in own.items():
        violation = checked.violation(k)
        row = violation.argmax()
        if violation[row] - block.margin > worst:
            worst = violation[row] - block.margin
            at = _located(block, row)
        total += violation[violation > 0].sum()
        rows = with_duals(checked, k)
        rows = rows[np.abs(violation[rows]) <= RESOLUTION * block.unit]
        binding.append(_places(block, rows, checked.duals[k]))
        written = [side.multipliers for side in block.subset(np.arange(1)).as_in_the_paper()]
        # Multipliers that the solver had no need of are zero.
        zeros = np.zeros(sum(each.size for each in written if each is not None))
        v.append(zeros if block.multipliers is None else checked.w[lp.multipliers[k]])
    return StatementReport(
        name=statement.name,
        hard=statement.hard,
        rows=sum(map(len, own.values())),
        worst=max(float(worst), 0.0),
        at=at.copy(),
        violation=float(total),
        cost=0.0 if statement.hard else float(sum(map(checked.true_cost, own))),
        binding=np.concatenate(binding),
        v=np.concatenate(v),
        shadow_price=price,
        peaks=tuple(peak.low for peak in peaks_of(statement)),
    )


def _located(block: Block, rows: Any) -> Array:
    """Return some rows' points. A missing feature has the value that it has in the first point."""
    points: Array = block.points[rows]
    return np.where(np.isnan(points), block.points[0], points)


def _places(block: Block, rows: Indices, duals: Array) -> Array:
    """Return the points of some rows that bind: on an automatic mesh, one for each place."""
    if block.statement is None or block.statement.mesh is not None:
        return _located(block, rows)
    near = _SAME_PLACE * np.ptp(_located(block, EVERY), axis=0)
    return separated(_located(block, rows[np.argsort(-np.abs(duals[rows]))]), near)
