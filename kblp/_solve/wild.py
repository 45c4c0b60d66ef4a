"""Solve with wild values of y moved nearer, if their cost is a straight line anyway.

That changes the objective by a constant, so the gap is no longer relative to their cost.
"""

from dataclasses import replace

import numpy as np

from kblp._program.data import Observed
from kblp._program.program import Program
from kblp._solve.check import Solved, WarmStart
from kblp._solve.likelihood import Solve


def solve_observed(solve: Solve, lp: Program, data: Observed, start: WarmStart | None) -> Solved:
    """Return the answer. If the fit comes near a value that was moved, it is solved as it was."""
    true = lp.data
    wild = np.flatnonzero(data.rows.wild)
    if true.cost.quadratic or not len(wild):
        return solve(lp, start)
    moved = replace(true, target=true.target.clip(*data.rows.tame_range))
    solved = solve(lp.with_data(moved), start)
    checked = solved.checked
    cost = true.cost[wild]
    near = checked.residuals[0][wild]
    far = near + (true.target - moved.target)[wild]
    if (cost.slope(near - np.sign(far - near) * true.unit) != cost.slope(far)).any():
        return solve(checked.lp.with_data(true), None)
    moved = replace(moved, constant=float((cost(far) - cost(near)).sum()))
    return replace(solved, checked=replace(checked, lp=checked.lp.with_data(moved)))
