"""Judge an answer, and write its report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._program.block import Block
from kblp._program.program import Program
from kblp._rules.shapes import peaks_of
from kblp._rules.statement import Statement
from kblp._solve.check import Checked
from kblp._solve.prices import Outcome
from kblp._solve.report import Report, StatementReport
from kblp._solve.run import Run
from kblp._solve.shadow_prices import BINDING, pushing, shadow_prices
from kblp._util.numerics import Array, Indices
from kblp._util.threads import own_threads

_SAME_PLACE = 0.01  # of the mesh's box: refinement crowds its points round each place of contact
_HUGE_KERNEL = 1e8


def doubts(outcome: Outcome, run: Run) -> list[str]:
    """List the reasons not to call an answer optimal."""
    found, checked = list(outcome.doubts), outcome.checked
    if not checked.priced_gap <= run.tol:
        if checked.rounds_ran_out:
            found.append(f"the working set was still growing after {checked.rounds_ran_out} rounds")
        found.append(
            f"the duality gap is {checked.priced_gap:.1e}, above tol = {run.tol:g}, so the answer "
            f"of back end {outcome.solver!r} may not be optimal"
        )
        if checked.lp.basis.magnitude > _HUGE_KERNEL:
            found.append("the kernel's values are huge, so try standardize=True")
    if found and run.remaining <= 0:
        found.insert(0, "the time limit ran out")
    return found


def report(lp: Program, statements: Sequence[Statement], outcome: Outcome, run: Run) -> Report:
    """Describe an answer to `lp`, at its true prices."""
    checked, reasons, notes = outcome.checked, doubts(outcome, run), list(outcome.notes)
    if checked.priced_gap <= run.tol < checked.gap:
        notes.append(
            "the knowledge is met within the tolerance; to meet it exactly would cost at least "
            f"{checked.bound:.9g}, if that is possible at all"
        )
    status = "optimal" if not reasons else "time limit" if run.remaining <= 0 else "inaccurate"
    with own_threads(), run.log.timing("check"):
        prices = list(shadow_prices(lp, statements, outcome, run))
    pairs = zip(statements, prices, strict=True)
    return Report(
        status=status,
        backend=outcome.solver,
        rounds=run.log.rounds,
        gap=float(checked.priced_gap),
        complexity=lp.complexity(checked.w),
        data_cost=checked.costs[0],
        statements=tuple(_statement_report(lp, s, checked, price) for s, price in pairs),
        seconds=dict(run.log.seconds),
        notes=(*notes, *reasons),
        method=outcome.method,
    )


def _statement_report(
    lp: Program, statement: Statement, checked: Checked, price: float | None
) -> StatementReport:
    own = {k: _located(block) for k, block in enumerate(lp.blocks) if block.statement is statement}
    worst, at, total, cost = -np.inf, lp.data.points[0].copy(), 0.0, 0.0
    binding, v = [lp.data.points[:0]], [np.empty(0)]
    for k, block in own.items():
        violation = block.violation(checked.residuals[k])
        row = violation.argmax()
        if violation[row] - block.margin > worst:
            worst, at = violation[row] - block.margin, block.points[row].copy()
        total += violation[violation > 0].sum()
        if checked.costs[k] and not statement.hard:
            cost += checked.costs[k] * block.price / checked.lp.blocks[k].price
        binding.append(_binding(block, pushing(checked, k), violation, checked.duals[k]))
        if block.multipliers is not None:
            v.append(checked.w[lp.v_of(k)])
        elif statement.where is not None and block.matrix is None:
            v.append(np.zeros(len(block.sides()) * statement.where(block.points[:1]).shape[1]))
    return StatementReport(
        name=statement.name,
        hard=statement.hard,
        rows=sum(map(len, own.values())),
        worst=max(float(worst), 0.0),
        at=at,
        violation=float(total),
        cost=float(cost),
        binding=np.concatenate(binding),
        v=np.concatenate(v),
        shadow_price=price,
        peaks=tuple(peak.low for peak in peaks_of(statement)),
    )


def _located(block: Block) -> Block:
    """Report a missing feature at the value that it has in the first point."""
    missing = np.isnan(block.points)
    return (
        replace(block, points=np.where(missing, block.points[0], block.points))
        if missing.any()
        else block
    )


def _binding(block: Block, rows: Indices, violation: Array, duals: Array) -> Array:
    """Return the points that hold f in place: on an automatic mesh, one for each place."""
    rows = rows[np.abs(violation[rows]) <= BINDING * block.unit]
    if block.statement is None or block.statement.mesh is not None or not len(rows):
        return block.points[rows]
    points, places = block.points[rows[np.argsort(-np.abs(duals[rows]))]], []
    near = _SAME_PLACE * np.ptp(block.points, axis=0)
    while len(points):
        places.append(points[0])
        points = points[(np.abs(points - points[0]) > near).any(axis=1)]
    return np.array(places)
