"""Solve a program whose data are condensed.

If the loss is not a square, this is Newton's method round the rounds: each step fits the loss's
quadratic model under all the knowledge.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kblp._program.data import Condensed
from kblp._program.program import Program
from kblp._solve.check import Checked, check
from kblp._solve.refine import Solved
from kblp._solve.run import Run, Warm
from kblp._util.numerics import Array

_MAX_STEPS = 60
_HALVINGS = 30
_NO_DIFFERENCE = 1e-9  # in log likelihood. A perfect fit costs 0, and so has no relative gap
_ROUNDING = 1e-13  # of the objective: a step that raises it by less has not failed


Solve: TypeAlias = Callable[[Program, Run, Warm | None], Solved]


def solve_condensed(
    solve: Solve, lp: Program, data: Condensed, run: Run
) -> tuple[Solved, Condensed]:
    """Return the answer, and the data with their moments taken there.

    It repeats `solve` until an answer passes the check at the loss's own slopes. The check then
    needs only that the loss lies above its tangent, not that the model is good.
    """
    start, reached, best = None, None, np.inf
    for _ in range(_MAX_STEPS):
        solved = solve(lp, run, start)
        if data.exact:
            return replace(solved, omitted=data.omitted), replace(data, w=solved.outcome.checked.w)
        answer = solved.outcome.checked
        checked, data = _at(answer.w, answer, data, run)
        if checked.priced_gap <= run.tol or solved.outcome.doubts or run.remaining <= 0:
            break
        # Both ends of the step obey the knowledge, so every point between them does.
        taken, there = checked, data
        for _ in range(_HALVINGS):
            if reached is None or taken.objective + there.omitted <= best + _ROUNDING * abs(best):
                break
            taken, there = _at((taken.w + reached) / 2, answer, data, run)
        reached, best = taken.w, taken.objective + there.omitted
        lp, start = solved.lp.changed({0: taken.lp.data}), answer.warm
    final = solved.lp.changed({0: checked.lp.data})
    return Solved(final, replace(solved.outcome, checked=checked), omitted=data.omitted), data


def _at(w: Array, answer: Checked, data: Condensed, run: Run) -> tuple[Checked, Condensed]:
    """Check w against the loss's model at w, with the knowledge's duals from an answer."""
    data, old = replace(data, w=w), answer.lp.data
    lp = answer.lp.changed({0: data.block(old.unit, old.points.shape[1])})
    slopes = lp.data.cost.slope(lp.residual(0, w))
    checked = check(lp, w, [slopes, *answer.duals[1:]], run.tol)
    return replace(checked, rounding=checked.rounding + _NO_DIFFERENCE), data
