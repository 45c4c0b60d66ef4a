"""One solve from end to end: try the back ends, judge the answer, and write the report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kblp._errors import SolveError
from kblp._inputs import Array
from kblp._knowledge.region import Region
from kblp._knowledge.statement import Statement
from kblp._report import Report, StatementReport
from kblp._rows import WholeLP
from kblp._solve.check import Checked
from kblp._solve.prices import Outcome
from kblp._solve.refine import refine
from kblp._solve.run import DenseSolver, OutOfTime, Run

_BINDING = 1e-6  # a row binds if its residual and its dual pass this share of their scales


def solve(
    lp: WholeLP,
    regions: Mapping[Statement, Region],
    run: Run,
    fallbacks: Sequence[DenseSolver],
    start: Array | None = None,
) -> tuple[WholeLP, Outcome]:
    """Solve with the run's solver, then with the fallbacks while the answer fails its check."""
    try:
        solved = refine(lp, regions, run, start)
    except OutOfTime:
        raise SolveError(
            f"the time limit ran out before back end {run.solver.name!r} had an answer that "
            "meets the hard knowledge"
            if any(np.isinf(b.price) for b in lp.blocks)
            else f"the time limit ran out before back end {run.solver.name!r} had an answer"
        ) from None
    except SolveError as error:
        if not fallbacks:
            raise
        return _fall_back(lp, regions, run, fallbacks, str(error))
    checked = solved[1].checked
    # With doubts, the limit was the problem's own: a price or a mesh at the edge of precision.
    if checked.priced_gap <= run.tol or solved[1].doubts or not fallbacks or run.remaining <= 0:
        return solved
    first = run.solver
    try:
        reason = f"back end {first.name!r} left a gap of {checked.gap:.1e}"
        other = _fall_back(lp, regions, run, fallbacks, reason)
        if other[1].checked.gap < checked.gap:
            return other
    except SolveError as error:
        run.say(str(error))
    run.solver = first
    return solved


def _fall_back(
    lp: WholeLP,
    regions: Mapping[Statement, Region],
    run: Run,
    fallbacks: Sequence[DenseSolver],
    reason: str,
) -> tuple[WholeLP, Outcome]:
    run.solver = fallbacks[0]
    run.say(note := f"{reason}, so {run.solver.name!r} took over")
    lp, outcome = solve(lp, regions, run, fallbacks[1:])
    return lp, replace(outcome, notes=(note, *outcome.notes))


def doubts(outcome: Outcome, run: Run) -> list[str]:
    """List the reasons not to call an answer optimal."""
    found = list(outcome.doubts)
    checked = outcome.checked
    if checked.gap > run.tol:
        cause = (
            "the hard knowledge is met only within the tolerance, and the exact optimum costs more"
            if checked.priced_gap <= run.tol
            else f"the answer of back end {run.solver.name!r} may not be optimal"
        )
        found.append(f"the duality gap is {checked.gap:.1e}, above tol = {run.tol:g}: {cause}")
        if checked.rounds_ran_out:
            found.insert(
                0, f"the working set was still growing after {checked.rounds_ran_out} rounds"
            )
    if found and run.remaining <= 0:
        found.insert(0, "the time limit ran out")
    return found


def report(lp: WholeLP, statements: Sequence[Statement], outcome: Outcome, run: Run) -> Report:
    """Describe an answer to `lp`, at its true prices."""
    checked, reasons = outcome.checked, doubts(outcome, run)
    return Report(
        status="optimal" if not reasons else "time limit" if run.remaining <= 0 else "inaccurate",
        backend=run.solver.name,
        rounds=run.rounds,
        gap=float(checked.gap),
        complexity=float(np.abs(checked.w[lp.columns.penalised]).sum()),
        data_cost=checked.costs[0],
        statements=tuple(_statement_report(lp, s, checked) for s in statements),
        seconds=dict(run.seconds),
        notes=(*outcome.notes, *reasons),
    )


def _statement_report(lp: WholeLP, statement: Statement, checked: Checked) -> StatementReport:
    own = {k: block for k, block in enumerate(lp.blocks) if block.statement is statement}
    worst, at, total, cost, binding, v = -np.inf, np.empty(0), 0.0, 0.0, [], []
    least_price = min(lp.blocks[0].price, 1.0)
    for k, block in own.items():
        violation, duals = block.violation(checked.residuals[k]), checked.duals[k]
        row = violation.argmax()
        if violation[row] + block.leeway > worst:
            worst, at = violation[row] + block.leeway, block.points[row].copy()
        total += violation[violation > 0].sum()
        if checked.costs[k]:
            cost += checked.costs[k] * block.price / checked.lp.blocks[k].price
        rows = np.flatnonzero(duals)
        pushing = np.abs(duals[rows]) > _BINDING * min(block.price, least_price / lp.size_of(block))
        touching = np.abs(violation[rows]) <= _BINDING * block.unit
        binding.append(block.points[rows[pushing & touching]])
        if block.multipliers is not None:
            v.append(checked.w[lp.v_of(k)])
        elif statement.where is not None:
            sides = 1 + (block.sense == "==")
            v.append(np.zeros(sides * statement.where(block.points[:1]).shape[1]))
    return StatementReport(
        name=statement.name,
        hard=statement.hard,
        rows=sum(map(len, own.values())),
        worst=max(float(worst), 0.0),
        at=at,
        violation=float(total),
        cost=float(cost),
        binding=np.concatenate(binding),
        v=np.concatenate([np.empty(0), *v]),
    )
