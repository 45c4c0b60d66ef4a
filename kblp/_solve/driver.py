"""One solve from end to end: give each back end its turn, and keep the best answer."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kblp._program.block import Block, names_of
from kblp._program.program import Program
from kblp._solve.check import Checked, Solved, WarmStart
from kblp._solve.cutting_planes import Unfinished, goal_of, prefers_to_pay
from kblp._solve.dense.solvers import second_opinion
from kblp._solve.prices import solve_at_true_prices
from kblp._solve.run import DenseSolver, OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.wording import quoted

_PATIENCE = 5  # with an answer in hand, a better one may take this many times as long
_MOST_SIFTED = 12  # statements in a conflict; each costs one more solve to rule out


def solve(
    lp: Program, run: Run, fallbacks: Sequence[DenseSolver], start: WarmStart | None = None
) -> Solved:
    """Solve with the run's solver. While that fails, try without the start, then the fallbacks."""
    lp = lp.with_blocks(side for block in lp.blocks for side in _banded(block, run))
    cold = [run.solver, *fallbacks] if start else fallbacks
    attempts = [(run.solver, start), *((solver, None) for solver in cold)]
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
            solved = _with_largest_margin(lp, run, warm)
        except OutOfTime:
            failures.append(_no_answer_in_time(lp, solver))
        except Unfinished as error:
            failures.append(str(error))
            break
        except SolveError as error:
            failures.append(str(error))
        except InfeasibleKnowledge as conflict:
            if not answers:  # one that meets the knowledge refutes this
                raise _fewest_in_conflict(conflict, run) from None
        else:
            answers.append(replace(solved, solver=solver.name))
            gap = solved.checked.gap
            # Doubts are the problem's own: a price or a mesh at the edge of precision.
            if gap <= run.tol or solved.doubts:
                break
            failures.append(f"back end {solver.name!r} left a gap of {gap:.1e}")
            now = time.monotonic()
            run = replace(run, deadline=min(run.deadline, now + _PATIENCE * max(now - began, 2.0)))
        if run.remaining <= 0:
            break
    if not answers:
        raise SolveError("; then ".join(dict.fromkeys(failures)))
    best = min(answers, key=lambda solved: solved.checked.gap)
    return best.adding([*notes, *_priced_at_points(best.checked, run), *_blur(best.checked, run)])


def _banded(block: Block, run: Run) -> list[Block]:
    """Widen a hard equality on a continuum to a band within the tolerance.

    Finitely many functions rarely meet an equality everywhere, but can come very close.
    """
    if not (block.region and block.hard and block.sense == "=="):
        return [block]
    if block.searches and not block.region.dimension:
        return [block]
    return [side.with_margin(-goal_of(block, run, relative=True) / 2) for side in block.sides()]


def _with_largest_margin(lp: Program, run: Run, start: WarmStart | None) -> Solved:
    """Solve with the run's margin, or a smaller one if that costs too much or cannot be met."""
    margin = run.margin if any(map(_takes_margin, lp.blocks)) else 0.0
    while margin:
        try:
            solved = solve_at_true_prices(_with_margin(lp, margin), run, start)
        except InfeasibleKnowledge:
            run.log.say("the knowledge leaves no slack for a margin, so it is solved without")
            break
        checked = solved.checked
        if not checked.margin_is_dear:
            note = (
                f"hard inequalities with no mesh keep a relative margin of {margin:.0e}, "
                f"which adds at most {checked.margin_cost:.2g} to the objective"
            )
            return solved.adding([note])
        lp = checked.lp
        start = checked
        margin = margin / 10 if margin > 10 * run.tol else 0.0
    return solve_at_true_prices(_with_margin(lp, 0.0), run, start)


def _takes_margin(block: Block) -> bool:
    return bool(block.region and block.hard and block.claim and block.claim.sense != "==")


def _with_margin(lp: Program, margin: float) -> Program:
    return lp.with_blocks(
        b.with_margin(margin * b.unit) if _takes_margin(b) else b for b in lp.blocks
    )


def _priced_at_points(checked: Checked, run: Run) -> Iterator[str]:
    paying = names_of(b for b in checked.lp.blocks if b.region and prefers_to_pay(checked, b, run))
    if paying:
        yield f"{quoted(paying)} is priced at its mesh points, and may be worse between"


def _blur(checked: Checked, run: Run) -> Iterator[str]:
    if abs(checked.blur) > run.tol * abs(checked.objective):
        yield (
            "f is a sum of large terms that cancel, and their rounding moves the objective by a "
            f"relative {checked.blur / checked.objective:.0e}; the gap leaves that out"
        )


def _fewest_in_conflict(conflict: InfeasibleKnowledge, run: Run) -> InfeasibleKnowledge:
    """Leave out each statement in turn, for good if the rest still cannot be met."""
    lp: Program = conflict._program
    if len(conflict.statements) > _MOST_SIFTED:
        return conflict
    for name in conflict.statements:
        rest = set(conflict.statements) - {name}
        if len(rest) < 2 or name not in conflict.statements:
            continue
        kept = (b for b in lp.blocks if b.hard and b.statement and b.statement.name in rest)
        try:
            solve_at_true_prices(lp.with_blocks([lp.data, *kept]).frozen(), run)
        except InfeasibleKnowledge as fewer:
            conflict = fewer
        except (SolveError, OutOfTime):
            break
    conflict._program = lp
    return conflict


def _no_answer_in_time(lp: Program, solver: DenseSolver) -> str:
    hard = names_of(block for block in lp.blocks if block.hard)
    wanted = f"an answer that obeys the hard knowledge {quoted(hard)}" if hard else "an answer"
    advice = second_opinion(solver.name, True) if lp.curved and solver.name == "highs" else ""
    return f"the time limit ran out before {solver.name!r} had {wanted}; raise time_limit{advice}"
