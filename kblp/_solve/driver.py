"""One solve from end to end: try the back ends, judge the answer, and write the report."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kblp._knowledge.regions.region import Region
from kblp._knowledge.statement import Statement
from kblp._program.whole import WholeLP
from kblp._solve.check import Checked
from kblp._solve.prices import Outcome
from kblp._solve.refine import refine
from kblp._solve.report import Report, StatementReport
from kblp._solve.run import DenseSolver, OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.inputs import Array

_BINDING = 1e-6  # a row binds if its residual and its dual pass this share of their scales
_PATIENCE = 5  # with an answer in hand, a better one may take this many times as long
_HUGE_KERNEL = 1e8


def solve(
    lp: WholeLP,
    regions: Mapping[Statement, Region],
    run: Run,
    fallbacks: Sequence[DenseSolver],
    start: Array | None = None,
) -> tuple[WholeLP, Outcome]:
    """Solve with the run's solver. While that fails, try without the start, then the fallbacks."""
    attempts = [(run.solver, start)] * (start is not None)
    attempts += [(solver, None) for solver in (run.solver, *fallbacks)]
    answers: list[tuple[WholeLP, Outcome, DenseSolver]] = []
    notes: list[str] = []
    failures: list[str] = []
    deadline, began = run.deadline, time.monotonic()
    for solver, w in attempts:
        if solver is not run.solver:
            notes.append(f"{failures[-1]}, so {solver.name!r} had a turn")
            run.say(notes[-1])
        run.solver = solver
        try:
            final, outcome = refine(lp, regions, run, w)
        except OutOfTime:
            failures.append(f"the time limit ran out before {solver.name!r} had a usable answer")
        except SolveError as error:
            failures.append(str(error))
        except InfeasibleKnowledge:
            if not answers:  # one that meets the knowledge refutes this
                raise
        else:
            answers.append((final, outcome, solver))
            # Doubts are the problem's own: a price or a mesh at the edge of precision.
            if outcome.checked.priced_gap <= run.tol or outcome.doubts:
                break
            failures.append(
                f"back end {solver.name!r} left a gap of {outcome.checked.priced_gap:.1e}"
            )
            now = time.monotonic()
            run.deadline = min(run.deadline, now + _PATIENCE * max(now - began, 2.0))
        if run.remaining <= 0:
            break
    run.deadline = deadline
    if not answers:
        raise SolveError("; then ".join(dict.fromkeys(failures)))
    final, outcome, run.solver = min(answers, key=lambda answer: answer[1].checked.priced_gap)
    return final, replace(outcome, notes=(*notes, *outcome.notes))


def doubts(outcome: Outcome, run: Run) -> list[str]:
    """List the reasons not to call an answer optimal."""
    found, checked = list(outcome.doubts), outcome.checked
    if checked.priced_gap > run.tol:
        if checked.rounds_ran_out:
            found.append(f"the working set was still growing after {checked.rounds_ran_out} rounds")
        found.append(
            f"the duality gap is {checked.priced_gap:.1e}, above tol = {run.tol:g}, so the answer "
            f"of back end {run.solver.name!r} may not be optimal"
        )
        if checked.lp.basis.kernel_size > _HUGE_KERNEL:
            found.append("the kernel's values are huge, so try standardize=True")
    if found and run.remaining <= 0:
        found.insert(0, "the time limit ran out")
    return found


def report(lp: WholeLP, statements: Sequence[Statement], outcome: Outcome, run: Run) -> Report:
    """Describe an answer to `lp`, at its true prices."""
    checked, reasons, notes = outcome.checked, doubts(outcome, run), list(outcome.notes)
    if checked.priced_gap <= run.tol < checked.gap:
        notes.append(
            "the knowledge is met within the tolerance; to meet it exactly would cost at least "
            f"{checked.bound:.9g}, if that is possible at all"
        )
    return Report(
        status="optimal" if not reasons else "time limit" if run.remaining <= 0 else "inaccurate",
        backend=run.solver.name,
        rounds=run.rounds,
        gap=float(checked.priced_gap),
        complexity=float(np.abs(checked.w[lp.columns.penalised]).sum()),
        data_cost=checked.costs[0],
        statements=tuple(_statement_report(lp, s, checked) for s in statements),
        seconds=dict(run.seconds),
        notes=(*notes, *reasons),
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
        if checked.costs[k] and not statement.hard:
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
