"""A round under the user's edit: a general back end solves the whole edited program."""

from dataclasses import dataclass, fields, replace
from itertools import starmap
from typing import NoReturn

import numpy as np

from kblp._program.block import names_of
from kblp._program.editing import Edited, Editor
from kblp._program.program import Program
from kblp._solve.check import RESIDUAL_ROUNDING, Checked, Solved, check
from kblp._solve.dense.solvers import General, second_opinion
from kblp._solve.edited.certificate import Certificate, certify
from kblp._solve.edited.polish import polished, repaired
from kblp._solve.run import Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import Array
from kblp._util.wording import quoted
from kblp_backends import LinearProgram, Solution, Status

# A bound on every column of an unbounded program, whose rows have a size of about 1. It is far
# enough out to show where f escapes, and leaves a solver the digits to meet the rows.
_FAR = 1e6
_BEYOND = 1e2  # times the largest bound of a row, if that is further
_ESCAPES = 10  # refinements to bound a program; one or two close the gap in a mesh
_POLISHES = 4  # each may free a bound or drop a row, where the last shows a dual of the wrong sign


@dataclass(frozen=True, eq=False, kw_only=True)
class _CheckedEdit(Checked):
    """An answer whose gap is that of the edited program. `added_sums` are of the user's rows."""

    edited_gap: float
    added_sums: Array

    def own_sums(self, least: float) -> Array:
        return super().own_sums(least) + self.added_sums

    def _distance(self, cost: float) -> float:
        return self.edited_gap


class EditedRounds:
    """Stands in for a `WorkingSet`, since an edit needs all the rows and columns in every round."""

    def __init__(self, lp: Program, run: Run, editor: Editor) -> None:
        assert isinstance(run.solver, General)
        self.lp = lp
        self._run = run
        self._solver = run.solver
        self._editor = editor
        self._unbounded = 0  # for how many rounds in a row the program has been so

    def solve(self) -> Solved:
        """Do one round, and check its answer against the edited program and the rules."""
        run = self._run
        run.log.rounds += 1
        with run.log.timing("assembly"):
            edited = Edited(self.lp, self._editor)
        program, solution = self._optimum(edited.balanced.program)
        best = self._best(edited, program, solution)
        run.log.say(f"round {run.log.rounds}: edited {program!r}, gap {best.gap:.1e}")
        if best.violation > run.tol:
            self._fail(program, f"misses a row by a relative {best.violation:.1e}")

        w = edited.coefficients(best.x)
        own = check(edited.priced, w, edited.duals(best.duals), run.tol, bounded=False)
        if own.broken:
            raise SolveError(
                f"the answer to the edited program breaks the hard knowledge "
                f"{quoted(names_of(own.broken))}. If the edit loosens its rows, soften the rule "
                "instead; else f's terms are too large to be added up, so leave them a cost"
            )
        # A capped block that is met costs nothing. Any other costs what the edit says.
        each = zip(own.lp.blocks[1:], own.costs[1:], edited.knowledge_costs(best.x), strict=True)
        costs = [capped if block.capped else paid for block, capped, paid in each]
        own = replace(own, costs=[own.costs[0], *costs])
        objective = edited.balanced.cost_unit * (best.objective + edited.balanced.constant)
        change = objective - own.objective
        checked = _CheckedEdit(
            **{field.name: getattr(own, field.name) for field in fields(own)},
            edited_gap=best.gap,
            added_sums=edited.added_sums(best.duals),
        )
        edit_cost = change if abs(change) > run.negligible * abs(objective) else 0.0
        bound = objective - best.gap * abs(objective)
        return Solved(replace(checked, edit_cost=edit_cost, bound=bound), "direct")

    def grow(self, lp: Program) -> None:
        """Go on with a program in which some blocks have more rows, at the prices it had."""
        pairs = zip(lp.blocks[1:], self.lp.blocks[1:], strict=True)
        self.lp = lp.with_blocks([lp.data, *(new.at_price(old.price) for new, old in pairs)])

    def choose(self) -> None:
        """Keep every row and column."""

    def require_bounded(self) -> None:
        """Refuse the last round's answer if only `_FAR` held it."""
        if self._unbounded:
            raise SolveError(
                f"the edit makes the program unbounded, says back end {self._solver.name!r}: its "
                "cost can fall without end. Check the signs of your costs, or add a bound"
            )

    def _optimum(self, program: LinearProgram) -> tuple[LinearProgram, Solution]:
        """Solve the program, in a wide box if it is unbounded: a finer mesh may yet bound it."""
        solution = self._solver.solve(program, self._run)
        self._unbounded = self._unbounded + 1 if solution.status is Status.UNBOUNDED else 0
        if self._unbounded:
            if self._unbounded > _ESCAPES or not any(block.region for block in self.lp.blocks):
                self.require_bounded()
            bounds = np.abs([program.row_lower, program.row_upper])
            far = max(_FAR, _BEYOND * bounds[np.isfinite(bounds)].max())
            lower = np.maximum(program.col_lower, np.minimum(program.col_upper, 0.0) - far)
            upper = np.minimum(program.col_upper, np.maximum(program.col_lower, 0.0) + far)
            program = replace(program, col_lower=lower, col_upper=upper)
            solution = self._solver.solve(program, self._run)
        if solution.status is Status.INFEASIBLE and not self._unbounded and self._empty(program):
            raise InfeasibleKnowledge(
                f"the edit makes the program infeasible, says back end {self._solver.name!r}. The "
                "knowledge can be met without it, so your rows or bounds clash with each other or "
                "with a hard rule, or ask for more than the model's functions can express",
                program=self.lp,
            )
        if solution.status is not Status.OPTIMAL:
            self._fail(program, f"has status {solution.status.value!r} ({solution.message})")
        return program, solution

    def _empty(self, program: LinearProgram) -> bool:
        """Tell whether HiGHS, too, finds no point of a program that was called infeasible."""
        search = replace(program, c=0 * program.c, Q=None)
        return General("highs").solve(search, self._run).status is Status.INFEASIBLE

    def _best(self, edited: Edited, program: LinearProgram, solution: Solution) -> Certificate:
        """Return the solver's answer or a polished one, whichever is shown to be closer."""
        x = self._solver.checked(solution.x, program.c)
        duals = solution.duals
        if duals is None:  # HiGHS then supplies the bound
            duals = General("highs").solve(program, self._run).duals
        if duals is None:
            duals = np.zeros(len(program.row_lower))
        duals = self._solver.checked(duals, program.row_lower)

        def judged(x: Array, duals: Array) -> Certificate:
            x = edited.completed(_tidy(x))
            return certify(program, x, duals, edited.cost_size(x), edited.row_sizes(x))

        found = [judged(x, duals)]
        for _ in range(_POLISHES):
            found += starmap(judged, polished(program, found[-1].x, found[-1].duals))
            if found[-1].error <= self._run.accuracy:
                return found[-1]  # which is at a vertex, with the fewest centres
        found.append(judged(x, repaired(program, x, duals)))
        feasible = [each for each in found if each.violation <= self._run.tol]
        return min(feasible or found, key=lambda each: (each.error, each.objective))

    def _fail(self, program: LinearProgram, finding: str) -> NoReturn:
        """Give up. A failure in the wide box leaves the claim that the program is unbounded."""
        self.require_bounded()
        advice = second_opinion(self._solver.name, program.Q is not None)
        raise SolveError(
            f"the answer of back end {self._solver.name!r} to the edited program {finding}{advice}"
        )


def _tidy(x: Array) -> Array:
    """Set to 0 what is only rounding, so that f has no centre that it does not use."""
    return np.where(np.abs(x) < RESIDUAL_ROUNDING, 0.0, x)
