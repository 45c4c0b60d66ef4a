"""One solve from end to end: give each back end its turn, and keep the best answer."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kblp._program.block import names_of, quoted
from kblp._program.program import Program
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._solve.prices import fewest_in_conflict
from kblp._solve.refine import Solved, Unfinished, refine
from kblp._solve.run import DenseSolver, OutOfTime, Run, Warm
from kblp._util.errors import InfeasibleKnowledge, SolveError

_PATIENCE = 5  # with an answer in hand, a better one may take this many times as long


def solve(
    lp: Program,
    regions: Mapping[Statement, Region],
    run: Run,
    fallbacks: Sequence[DenseSolver],
    start: Warm | None = None,
) -> Solved:
    """Solve with the run's solver. While that fails, try without the start, then the fallbacks."""
    attempts: list[tuple[DenseSolver, Warm | None]] = [(s, None) for s in (run.solver, *fallbacks)]
    if start is not None:
        attempts.insert(0, (run.solver, start))
    answers: list[Solved] = []
    notes: list[str] = []
    failures: list[str] = []
    began = time.monotonic()
    for solver, warm in attempts:
        if solver is not run.solver:
            notes.append(f"{failures[-1]}, so {solver.name!r} had a turn")
            run.log.say(notes[-1])
        run = replace(run, solver=solver)
        try:
            solved = refine(lp, regions, run, warm)
        except OutOfTime:
            failures.append(_no_answer_in_time(lp, solver))
        except Unfinished as error:
            failures.append(str(error))
            break
        except SolveError as error:
            failures.append(str(error))
        except InfeasibleKnowledge as conflict:
            if not answers:  # one that meets the knowledge refutes this
                raise fewest_in_conflict(run.log.latest or lp, conflict, run) from None
        else:
            named = replace(
                solved.outcome, solver=solver.name, method=solved.outcome.checked.method
            )
            answers.append(replace(solved, outcome=named))
            # Doubts are the problem's own: a price or a mesh at the edge of precision.
            if (gap := solved.outcome.checked.priced_gap) <= run.tol or solved.outcome.doubts:
                break
            failures.append(f"back end {solver.name!r} left a gap of {gap:.1e}")
            now = time.monotonic()
            run = replace(run, deadline=min(run.deadline, now + _PATIENCE * max(now - began, 2.0)))
        if run.remaining <= 0:
            break
    if not answers:
        raise SolveError("; then ".join(dict.fromkeys(failures)))
    best = min(answers, key=lambda solved: solved.outcome.checked.priced_gap)
    return replace(best, outcome=replace(best.outcome, notes=(*notes, *best.outcome.notes)))


def _no_answer_in_time(lp: Program, solver: DenseSolver) -> str:
    hard = names_of(block for block in lp.blocks if block.hard)
    wanted = f"an answer that obeys the hard knowledge {quoted(hard)}" if hard else "an answer"
    return f"the time limit ran out before {solver.name!r} had {wanted}; raise time_limit"
