"""Rounds of refinement: add the rows that the fit breaks and solve again, until there are none.

The rows are points of an automatic mesh, found by search, or a spline's control values.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kblp._program.block import Block, names_of, quoted
from kblp._program.program import Program
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._solve.check import Checked, rounding_level
from kblp._solve.leaks import aim_of, find_leaks, free_features, prefers_to_pay
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import OutOfTime, Run, Warm
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import Array

MAX_REFINEMENTS = 150
_CONTROL_ROUNDS = 4  # times as many rounds are allowed where none needs a search
_FIXED_POINTS = 2048  # for a soft statement, whose cost is a sum over its region
_FIRST_POINTS = 32  # per free feature, and for at least two
_OVERSHOOT = 1.1  # puts points at the ends of a region of one dimension too
_ROUGH = 0.1  # of the leak: a fit that will be superseded need not be solved any closer
_ROUGHEST = 0.01
_MARGIN_COST = 0.05  # of the objective: a margin that costs more shrinks tenfold


@dataclass(frozen=True, eq=False)
class Solved:
    """A program at its true prices, with its meshes as they stand, and an answer to it.

    `omitted` is the part of the data's cost that the program's rows leave out, as a constant.
    """

    lp: Program
    outcome: Outcome
    rough: bool = False
    omitted: float = 0.0


class Unfinished(SolveError):
    """Time or rounds ran out while hard knowledge was broken. No other solver would mend that."""


def first_mesh(region: Region) -> Array:
    """Return the points that an automatic mesh starts with."""
    if not region.statement.hard:
        return region.sample(_FIXED_POINTS)
    return on_every_face(region, _FIRST_POINTS * max(free_features(region), 2))


def on_every_face(region: Region, count: int) -> Array:
    """Spread points over the inside of a region and over its faces, down to the edges.

    A smooth f breaks a rule on the boundary first, where an even sample has no point. Stretching
    a point s-fold from the middle leaves about 1/s of its coordinates inside the box.
    """
    points, middle = region.sample(count), region.box.mean(axis=1)
    stretch = _OVERSHOOT * np.linspace(1, max(free_features(region), 1), len(points))[:, None]
    pushed = np.clip(middle + stretch * (points - middle), *region.box.T)
    return np.unique(region.project(points, pushed), axis=0)


def refine(
    lp: Program, regions: Mapping[Statement, Region], run: Run, start: Warm | None = None
) -> Solved:
    """Solve, adding rows for the statements in `regions` until they hold everywhere."""
    lp = replace(lp, blocks=tuple(b for block in lp.blocks for b in _banded(block, regions, run)))
    statements = {k: block.statement for k, block in enumerate(lp.blocks) if block.may_grow}
    growing = {k: regions[s] for k, s in statements.items() if s and s in regions}
    if run.margin and growing:
        try:
            return _rounds(_with_margin(lp, growing, run.margin), growing, run, start)
        except InfeasibleKnowledge:
            run.log.say("the knowledge leaves no room for a margin, so it is solved without")
    return _rounds(_with_margin(lp, growing, 0.0), growing, run, start)


def _rounds(lp: Program, growing: Mapping[int, Region], run: Run, start: Warm | None) -> Solved:
    """Solve roughly while there are leaks, then closely, and end on a thorough search."""
    solved = _solve(lp, run, _ROUGHEST if growing else 0.0, start)
    searched = any(lp.blocks[k].matrix is None for k in growing)
    limit = MAX_REFINEMENTS * (1 if searched else _CONTROL_ROUNDS)
    with suppress(OutOfTime):
        for number in range(1, limit + 1):
            leaks = find_leaks(solved.lp, growing, solved.outcome.checked, run, number)
            if not leaks.blocks and solved.rough:
                solved = _solve(solved.lp, run, 0.0, solved.outcome.checked.warm)
                leaks = find_leaks(solved.lp, growing, solved.outcome.checked, run, number)
            checked, margin = solved.outcome.checked, _margin(solved.lp)
            too_dear = _margin_cost(checked) > _MARGIN_COST * checked.objective
            if searched and not leaks.blocks and not too_dear:
                leaks = find_leaks(solved.lp, growing, checked, run, number, thorough=True)
            if not (leaks.blocks or too_dear):
                return _concluded(solved, growing, [], run)
            if number == limit or run.remaining <= 0:
                break
            finer = solved.lp.changed(leaks.blocks)
            count = finer.row_count - solved.lp.row_count
            run.log.say(f"refinement {number}: {count} new rows, leak {leaks.worst:.1e}")
            if too_dear:
                margin = margin / 10 if margin > 10 * run.tol else 0.0
                finer = _with_margin(finer, growing, margin)
            roughness = min(_ROUGH * (leaks.worst + margin), _ROUGHEST) * (number + 1 < limit)
            solved = _solve(finer, run, roughness, checked.warm)
    return _stopped_short(solved, growing, run)


def _stopped_short(solved: Solved, growing: Mapping[int, Region], run: Run) -> Solved:
    """Return the last answer when time or rounds have run out, if it obeys the hard knowledge.

    That takes a search, which is part of the check, and so is finished whatever the time.
    """
    lp, checked = solved.lp, solved.outcome.checked
    # The answer may be a rough one, so its rows are judged again, at the true tolerance.
    misses = {k: _miss(lp, k, checked) for k, block in enumerate(lp.blocks) if block.hard}
    if broken := [lp.blocks[k] for k, miss in misses.items() if miss > run.tol]:
        raise _unfinished(broken, max(misses.values()), run)
    unhurried = replace(run, deadline=math.inf)
    hard = {k: region for k, region in growing.items() if lp.blocks[k].hard}
    for thorough in (False, True):
        leaks = find_leaks(lp, hard, checked, unhurried, seed=0, thorough=thorough)
        if leaks.worst > run.tol:
            raise _unfinished(leaks.blocks.values(), leaks.worst, run)
    doubts = []
    soft = {k: region for k, region in growing.items() if k not in hard}
    leaks = find_leaks(lp, soft, checked, unhurried, seed=0, thorough=True)
    if leaks.worst > run.tol:
        doubts.append(
            f"the knowledge {quoted(names_of(leaks.blocks.values()))} is still broken "
            f"between mesh points, by {leaks.worst:.1e} of the scale of y"
        )
    return _concluded(solved, growing, doubts, run)


def _miss(lp: Program, index: int, checked: Checked) -> float:
    """Return how far an answer breaks a block's claim at its rows, relative to the block's unit."""
    block = lp.blocks[index]
    violation = block.violation(checked.residuals[index]) - block.margin
    return float((violation - rounding_level(lp, block, block.target)).max() / block.unit)


def _unfinished(broken: Iterable[Block], worst: float, run: Run) -> Unfinished:
    finding = (
        f"the hard knowledge {quoted(names_of(broken))} was still broken, by {worst:.1e} of the "
        "scale of y"
    )
    if run.remaining <= 0:
        return Unfinished(f"the time limit ran out while {finding}; raise time_limit")
    return Unfinished(
        f"the rounds of refinement ran out while {finding}; raise tol or margin, or give it a "
        "mesh or a weight"
    )


def _concluded(
    solved: Solved, growing: Mapping[int, Region], doubts: list[str], run: Run
) -> Solved:
    lp, outcome = solved.lp, solved.outcome
    notes = (*outcome.notes, *_notes(lp, growing, outcome.checked, run))
    return Solved(lp, Outcome(outcome.checked, notes, (*outcome.doubts, *doubts)))


def _notes(lp: Program, growing: Iterable[int], checked: Checked, run: Run) -> Iterator[str]:
    if margin := _margin(lp):
        yield (
            f"hard inequalities with no mesh keep a relative margin of {margin:.0e}, which adds "
            f"at most {_margin_cost(checked):.2g} to the objective"
        )
    if paying := names_of(lp.blocks[k] for k in growing if prefers_to_pay(lp, k, checked, run)):
        yield f"{quoted(paying)} is priced at its mesh points, and may be worse between"


def _solve(lp: Program, run: Run, roughness: float, start: Warm | None) -> Solved:
    """Solve to a tolerance of `roughness`, if that is above the run's."""
    run.log.latest = lp
    if roughness > run.tol:
        try:
            return Solved(lp, solve_at_true_prices(lp, run.roughly(roughness), start), rough=True)
        except (InfeasibleKnowledge, SolveError):
            pass  # only a close solve may pass such a verdict
    return Solved(lp, solve_at_true_prices(lp, run, start))


def _with_margin(lp: Program, growing: Iterable[int], margin: float) -> Program:
    """Set the margin of the hard inequalities that are refined."""
    blocks = ((k, lp.blocks[k]) for k in growing)
    unequal = {k: b for k, b in blocks if b.hard and b.claim and b.claim.sense != "=="}
    return lp.changed({k: b.with_margin(margin * b.unit) for k, b in unequal.items()})


def _margin(lp: Program) -> float:
    return max(block.margin / block.unit for block in lp.blocks)


def _margin_cost(checked: Checked) -> float:
    """Bound what the margin adds to the objective: the duals are feasible without it too."""
    pairs = zip(checked.lp.blocks, checked.duals, strict=True)
    return float(sum(block.margin * abs(u).sum() for block, u in pairs if block.margin > 0))


def _banded(block: Block, regions: Mapping[Statement, Region], run: Run) -> list[Block]:
    """Widen a hard equality on a continuum to a band within the tolerance.

    Finitely many functions rarely meet an equality everywhere, but can come very close.
    """
    region = regions.get(block.statement) if block.statement else None
    if region is None or not (block.hard and block.sense == "=="):
        return [block]
    if block.matrix is None and not free_features(region):
        return [block]
    return [side.with_margin(-aim_of(block, run, relative=True) / 2) for side in block.sides()]
