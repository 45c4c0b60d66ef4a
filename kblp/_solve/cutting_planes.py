"""The one loop that adds violated rows: solve on some rows, find others that are broken, repeat.

A broken row is one of three things. It may be in the program already, and only outside the working
set. It may be a new point of an automatic mesh, found by search. Or it may be a new control value.
"""

from typing import NamedTuple

import numpy as np

from kblp._enforce.separation import Search
from kblp._program.block import Block, names_of
from kblp._program.program import Program
from kblp._solve.check import Checked, Solved, WarmStart, rounding_level
from kblp._solve.edited.rounds import EditedRounds
from kblp._solve.infeasibility import is_sound
from kblp._solve.run import Run
from kblp._solve.working_set.projection import Projection
from kblp._solve.working_set.restricted import WorkingSet
from kblp._util.errors import SolveError
from kblp._util.numerics import Indices
from kblp._util.wording import quoted

MAX_REFINEMENTS = 150
_CONTROL_REFINEMENTS = 4  # times as many are allowed where none needs a search
# So many searches need not wait for the optimum on a mesh. On a coarse one, f spends many rounds
# and centres on slipping between the points.
_EARLY_REFINEMENTS = 20
_FINEST = 1e-9  # of a claim's unit: what the solver can still resolve


class Unfinished(SolveError):
    """Time or rounds ran out while hard knowledge was broken. No other solver would mend that."""


class _Cut(NamedTuple):
    """A block that has gained rows, and its worst violation relative to its unit."""

    block: Block
    violation: float


def solve_with_cutting_planes(lp: Program, run: Run, start: WarmStart | None) -> Solved:
    """Solve a program whose prices are all moderate, and check the answer.

    If a hard block is not met at its price, its rows no longer grow, and the answer shows that.
    Nor do any grow under a margin that is too dear.
    """
    if run.editor:
        rounds = EditedRounds(lp, run, run.editor)
        solved = _refine_until_met(rounds, run)
        rounds.require_bounded()
        return solved
    if Projection.suits(lp, run, start):
        projection = Projection(lp, run, start)
        if projection.equations.definite:
            solved = _refine_until_met(projection, run)
            last_chance = run.remaining <= 0 and is_sound(solved.checked, run)
            if solved.checked.gap <= run.tol or last_chance:
                return solved
            lp = solved.checked.lp
    return _refine_until_met(WorkingSet(lp, run, start), run)


def _refine_until_met(working: WorkingSet | EditedRounds, run: Run) -> Solved:
    """Do rounds, and add cutting planes, until the answer is optimal and no search finds more."""
    growing = [block for block in working.lp.blocks if block.region]
    searches = any(block.searches for block in growing)
    early = _EARLY_REFINEMENTS if searches else MAX_REFINEMENTS
    limit = MAX_REFINEMENTS if searches else MAX_REFINEMENTS * _CONTROL_REFINEMENTS
    projects = isinstance(working, Projection)
    refinements = 0
    while True:
        solved = working.solve()
        cuts = {}
        if solved is None:  # rows or columns outside the working set still matter
            assert isinstance(working, WorkingSet)
            # A search costs more than a round, and reading control values costs less. But only a
            # projection knows which rows bind: others would drop the new ones, and find them again.
            worthwhile = working.lacks_centres if searches else growing and projects
            if worthwhile and working.has_shape and refinements < early:
                refinements += 1
                cuts = _cutting_planes(working.checked(bounded=False).checked, run, refinements)
        else:
            # The interior point takes over from a projection that is too poor to seek cuts from.
            failed = projects and not is_sound(solved.checked, run)
            if solved.checked.broken or solved.checked.margin_is_dear or failed:
                return solved
            refinements += 1
            cuts = _cutting_planes(solved.checked, run, refinements)
            if searches and not cuts:
                cuts = _cutting_planes(solved.checked, run, refinements, thorough=True)
            if not cuts:
                return solved
            if refinements >= limit or run.remaining <= 0:
                return _stopped_short(solved, run)
        if cuts:
            old = working.lp
            blocks = (cuts[k].block if k in cuts else b for k, b in enumerate(old.blocks))
            working.grow(old.with_blocks(blocks))
            added = working.lp.row_count - old.row_count
            worst = max(cut.violation for cut in cuts.values())
            run.log.say(f"refinement {refinements}: {added} new rows, violation {worst:.1e}")
        working.choose()


def _cutting_planes(
    checked: Checked, run: Run, seed: int, thorough: bool = False
) -> dict[int, _Cut]:
    """Look for violations in the region of each block that has one. The keys are positions."""
    lp = checked.lp
    f = lp.basis.function(checked.w)
    search = Search(seed, thorough, run.deadline)
    cuts = {}
    for k, block in enumerate(lp.blocks):
        if block.region is None or prefers_to_pay(checked, block, run):
            continue
        force = np.abs(checked.duals[k])
        binding = np.argsort(-force)[: 2 * f.size + 8]
        binding = binding[force[binding] > 1e-4 * force.max()]
        allowed = _allowed_violation(checked, k, binding, run)
        with run.log.timing("search"):
            more, violation = block.with_cutting_planes(
                f, lp.basis, block.points[binding], allowed, search
            )
        if more is not block:
            cuts[k] = _Cut(more, violation / block.unit)
    return cuts


def prefers_to_pay(checked: Checked, block: Block, run: Run) -> bool:
    """Tell whether a soft claim is broken by choice. More points would only raise its price."""
    return not block.hard and any(
        checked.pays(k) and checked.violation(k).max() > run.tol * other.unit
        for k, other in enumerate(checked.lp.blocks)
        if other.claim is block.claim
    )


def goal_of(block: Block, run: Run, relative: bool) -> float:
    """Return the violation to get under: half the tolerance, which leaves the rest to a proof.

    Where y is large it is less than was asked, so that the absolute `verify(tol)` passes too.
    """
    unit = block.unit if relative else min(block.unit, 1.0)
    return max(run.tol * unit / 2, min(_FINEST, run.tol / 2) * block.unit)


def _allowed_violation(checked: Checked, index: int, binding: Indices, run: Run) -> float:
    """Return the goal, or more if the answer misses the rows that bind by more than that."""
    block = checked.lp.blocks[index]
    equality = block.claim is not None and block.claim.sense == "=="
    goal = goal_of(block, run, relative=checked.lp.basis.standardize or equality)
    missed = float(checked.violation(index)[binding].max(initial=0.0)) - block.margin
    noise = rounding_level(checked.lp, block, block.target[binding]).max(initial=0.0)
    return float(max(goal, missed + goal / 4) + noise)


def _stopped_short(solved: Solved, run: Run) -> Solved:
    """Return the last answer when time or rounds have run out, if it obeys the hard knowledge.

    That takes a search, which is part of the check, and so is finished whatever the time.
    """
    doubts = {}
    for thorough in (False, True):
        for block, violation in _cutting_planes(solved.checked, run, 0, thorough).values():
            if violation <= run.tol:
                continue
            name = quoted(names_of([block]))
            by = f"by {violation:.1e} of the scale of y"
            if block.hard:
                finding = f"the hard knowledge {name} was still broken, {by}"
                raise Unfinished(
                    f"the time limit ran out while {finding}; raise time_limit"
                    if run.remaining <= 0
                    else f"the rounds of refinement ran out while {finding}; raise tol or margin, "
                    "or give it a mesh or a weight"
                )
            doubts[name] = f"the knowledge {name} is still broken between mesh points, {by}"
    return solved.adding(doubts=doubts.values())
