"""Solve a program whose data are summed: IRLS, where each step obeys all the knowledge."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from kblp._families.irls import irls
from kblp._program.data import Summed
from kblp._program.program import Program
from kblp._solve.check import Solved, WarmStart, check
from kblp._solve.run import Run
from kblp._util.numerics import Array

_MAX_PASSES = 60
_HALVINGS = 30
_NO_DIFFERENCE = 1e-9  # in log likelihood. A perfect fit costs 0, and so has no relative gap
_ROUNDING = 1e-13  # of the objective: a step that raises it by less has not failed

Solve: TypeAlias = Callable[[Program, WarmStart | None], Solved]


class _Iterate(NamedTuple):
    """Coefficients that obey the knowledge, checked against the data's model at them."""

    solved: Solved
    data: Summed

    @property
    def cost(self) -> float:
        return self.solved.checked.objective + self.solved.checked.lp.data.constant


def solve_summed(solve: Solve, lp: Program, data: Summed, run: Run) -> tuple[Solved, Summed]:
    """Return the answer, and the data with their model taken there.

    It repeats `solve` until an answer passes the check on the model that is taken at that very
    answer. The model then has the loss's own value and gradient, so the gap is the loss's too, but
    for terms of third order in the step that is left.
    """
    if data.exact:
        solved = solve(lp, None)
        return solved, data.at(solved.checked.w)

    def checked_at(w: Array, answer: Solved) -> _Iterate:
        """Check w against the loss's model at w, with the knowledge's duals from an answer."""
        there = data.at(w)
        program = answer.checked.lp.with_data(there.block(lp.data.unit))
        slopes = program.data.cost.slope(program.residual(0, w))
        checked = check(program, w, [slopes, *answer.checked.duals[1:]], run.tol)
        checked = replace(checked, rounding=checked.rounding + _NO_DIFFERENCE)
        return _Iterate(replace(answer, checked=checked), there)

    def passes(iterate: _Iterate) -> bool:
        return iterate.solved.checked.gap <= run.tol

    def minimise(last: _Iterate | None) -> tuple[_Iterate, bool]:
        answer = solve(last.solved.checked.lp, last.solved.checked) if last else solve(lp, None)
        reached = checked_at(answer.checked.w, answer)
        return reached, passes(reached) or bool(answer.doubts) or run.remaining <= 0

    def shorten(last: _Iterate | None, new: _Iterate) -> _Iterate:
        """Halve the step until it is downhill. Its ends obey the knowledge, so all of it does."""
        for _ in range(_HALVINGS):
            if not last or passes(new) or new.cost <= last.cost + _ROUNDING * abs(last.cost):
                break
            new = checked_at((last.data.w + new.data.w) / 2, new.solved)
        return new

    return irls(minimise, shorten, _MAX_PASSES)
