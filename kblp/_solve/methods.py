"""Solve a program whose prices are all moderate, by the method that suits its size and form."""

from dataclasses import replace

import numpy as np

from kblp._program.dense import Start
from kblp._program.program import Program, split
from kblp._solve.check import Checked, check
from kblp._solve.dense.solvers import Interior
from kblp._solve.projection import project
from kblp._solve.run import Run, Warm
from kblp._solve.working_set.rounds import WorkingSet

# Up to these sizes, one dense solve is about as fast as several small ones.
_DIRECT_ENTRIES = 1_500_000
_DIRECT_ENTRIES_WARM = 50_000
_DIRECT_COLUMNS = 600


def solve_whole(lp: Program, run: Run, start: Warm | None = None) -> Checked:
    """Solve and check."""
    own_choice = run.method == "auto" and isinstance(run.solver, Interior)
    if own_choice and (checked := project(lp, run, start)) is not None:
        return replace(checked, method="nearest")
    if run.method == "working-set" or (run.method == "auto" and not _is_small(lp, start)):
        return replace(WorkingSet(lp, run, start).solve(), method="working-set")
    return replace(_directly(lp, run, start), method="direct")


def _is_small(lp: Program, start: Warm | None) -> bool:
    equalities = any(block.sense == "==" for block in lp.blocks[1:])
    limit = _DIRECT_ENTRIES if start is None or equalities else _DIRECT_ENTRIES_WARM
    return lp.row_count * lp.columns.size <= limit and lp.columns.own <= _DIRECT_COLUMNS


def _directly(lp: Program, run: Run, start: Warm | None) -> Checked:
    with run.log.timing("kernel"):
        dense = lp.dense()
    duals = np.repeat(
        [np.inf if b.sense == "==" else 0.0 for b in lp.blocks], [*map(len, lp.blocks)]
    )
    answer = run.solve(dense, run.accuracy, Start(start.w, duals) if start else None)
    with run.log.timing("check"):
        checked = check(lp, answer.w, split(answer.u, lp.blocks), run.tol)
    run.log.announce(lp.row_count, lp.columns.own, lp, checked.priced_gap)
    return checked
