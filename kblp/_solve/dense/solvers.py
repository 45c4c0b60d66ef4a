"""The interior-point method and the general LP back ends, behind one interface."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import kblp_backends
from kblp._program import equation10
from kblp._program.dense import Answer, DenseProgram, Start
from kblp._solve.dense.interior import solve_interior
from kblp._solve.dense.polish import estimated_gap, polish
from kblp._solve.run import DenseSolver, OutOfTime, Run
from kblp._util.errors import InputError, SolveError
from kblp._util.matrices import Stored
from kblp._util.numerics import Array
from kblp_backends import Backend, LinearProgram, Solution, Status
from kblp_backends.program import has_clarabel, quadratic_backends

# Solvers allow a row to miss by 1e-7. Of a wild y's size, that would be far beyond the tolerance.
_MOST_UNITS = 4


def available_backends() -> list[str]:
    """Return the names that `Problem.solve` accepts as `backend` here, besides ``"pyomo:NAME"``."""
    return [Interior.name, *kblp_backends.available_backends()]


def get_backend(name: str) -> Backend:
    """Return the back end called `name`, which `Problem.solve` accepts in place of the name.

    ``"pyomo:NAME"`` is any solver that Pyomo knows. All but ``"interior"`` also solve any
    `LinearProgram`.

    Raises
    ------
    InputError
        If there is none of that name.
    BackendUnavailable
        If its solver is not installed.
    """
    if name == Interior.name:
        return Interior()
    return kblp_backends.get_backend(name, others=[Interior.name])


def name_of(backend: str | Backend) -> str:
    """Return what reports call a back end."""
    if isinstance(backend, str):
        return backend
    return str(getattr(backend, "name", type(backend).__name__))


def solvers_for(
    backend: str | Backend, options: Mapping[str, object] | None, quadratic: bool
) -> list[DenseSolver]:
    """Return the solvers to try, in order."""
    if backend == "auto":
        return [*solvers_for(Interior(), options, quadratic), General("highs")]
    found = get_backend(backend) if isinstance(backend, str) else backend
    if isinstance(found, Interior):
        if options:
            raise InputError('options go to an outside solver, such as backend="highs"')
        return [found]
    if not isinstance(found, Backend):
        raise InputError(f"backend must be a name or have a solve(lp) method, not {backend!r}")
    if quadratic and not getattr(found, "quadratic", False):
        raise InputError(
            f"back end {name_of(found)!r} takes only linear programs, and this loss or "
            f'penalty makes a quadratic program; use backend="interior" or {quadratic_backends()}'
        )
    return [General(found, options)]


def second_opinion(tried: str, quadratic: bool) -> str:
    """Return the end of a message that names Clarabel, if it is here and suits a program."""
    if not quadratic or tried == "clarabel" or not has_clarabel():
        return ""
    return '; for a second opinion, try backend="clarabel"'


class Interior:
    """kblp's own solver."""

    name = "interior"
    quadratic = True
    structured = True

    def __call__(self, lp: DenseProgram, run: Run, accuracy: float, start: Start | None) -> Answer:
        """Return the best point found by the deadline."""
        with run.log.timing("solve"):
            return solve_interior(lp, accuracy, run.deadline, start)

    def solve(self, lp: LinearProgram, **_: object) -> Solution:
        """Refuse a general program, which no longer has the structure that this solver needs."""
        raise InputError(
            '"interior" works on the rows of a fit, not on a LinearProgram; call '
            'problem.solve(backend="interior"), or give the program to get_backend("highs")'
        )


@dataclass(frozen=True)
class General:
    """A back end for general LPs, by name or as an object."""

    backend: str | Backend
    options: Mapping[str, object] | None = None
    structured = False

    @property
    def name(self) -> str:
        """What reports call it."""
        return name_of(self.backend)

    def __call__(self, lp: DenseProgram, run: Run, accuracy: float, start: Start | None) -> Answer:
        """Solve with the targets brought to order 1, since solvers' tolerances are absolute."""
        origin = lp.constant_fit()
        target = lp.residual(origin)
        paying = np.abs(target[lp.cost(target) > 0])
        if not len(paying):
            return Answer(origin, np.zeros(len(target)))
        scale = 2.0 ** math.ceil(math.log2(min(paying.mean(), _MOST_UNITS * lp.unit)))
        # Each penalty keeps its form: l1 has the unit of the targets, and l2 that unit squared.
        sizes = np.ones(lp.columns.size)
        gain = 1.0
        if lp.penalty.curved:  # its columns may have any size, as a spline's have that of y
            size = np.abs(lp.matrix.entries[:, : lp.columns.own]).max(initial=0.0) or 1.0
            sizes[lp.columns.penalised] = size
            gain = size**2 / scale
        cost = lp.cost.rescaled(1 / scale, gain)
        matrix = Stored(lp.matrix.entries / sizes)
        scaled = replace(lp, matrix=matrix, target=target / scale, cost=cost)
        near = None if start is None else (start.w - origin) * sizes / scale
        answer = polish(scaled, self._solve_dense(scaled, run, near))
        if estimated_gap(scaled, answer) > run.tol * scaled.objective(answer.w):
            answer = _with_better_duals(scaled, answer, run)
        return Answer(origin + scale * answer.w / sizes, answer.u / gain)

    def solve(self, program: LinearProgram, run: Run, duals: Array | None = None) -> Solution:
        """Hand over any program, perhaps with the duals of a similar one, or raise OutOfTime."""
        if run.remaining <= 0:
            raise OutOfTime
        given: dict[str, Any] = {"options": self.options} if self.options else {}
        if math.isfinite(run.remaining):
            given["time_limit"] = run.remaining
        backend = self._backend
        with run.log.timing("solve"):
            if duals is not None and hasattr(backend, "solve_from"):
                solution: Solution = backend.solve_from(program, duals, **given)
            else:
                solution = backend.solve(program, **given)
        hand_over = solution.seconds.get("hand-over", 0.0)
        run.log.seconds["solve"] -= hand_over
        run.log.seconds["hand-over"] += hand_over
        if solution.status is Status.TIME_LIMIT:
            raise OutOfTime
        return solution

    @cached_property
    def _backend(self) -> Backend:
        return get_backend(self.backend) if isinstance(self.backend, str) else self.backend

    def _solve_dense(self, lp: DenseProgram, run: Run, near: Array | None) -> Answer:
        dual = getattr(self._backend, "form", "primal") == "dual" and not lp.curved
        with run.log.timing("assembly"):
            equation10.require_memory_for(len(lp.target) + lp.data_rows, lp.columns)
            program = equation10.dual(lp) if dual else equation10.primal(lp)
        solution = self.solve(program, run, -near if dual and near is not None else None)
        if solution.status is not Status.OPTIMAL:
            raise SolveError(
                f"back end {self.name!r} stopped with status {solution.status.value!r} "
                f"({solution.message}). The program it was given has an optimum, so the cause is "
                f"numerical or an option{second_opinion(self.name, lp.curved)}"
            )
        x = self.checked(solution.x, program.c)
        if solution.duals is None and not dual:  # kblp's own solver then supplies the bound
            return Answer(x[: lp.columns.size], Interior()(lp, run, run.accuracy, None).u)
        read = equation10.from_dual if dual else equation10.from_primal
        return read(lp, x, self.checked(solution.duals, program.row_lower))

    def checked(self, values: Array | None, like: Array) -> Array:
        """Return values from the back end, if they are finite and have the right shape."""
        if values is None or np.shape(values) != like.shape or not np.isfinite(values).all():
            raise SolveError(f"back end {self.name!r} returned missing or non-finite values")
        return np.asarray(values, dtype=float)


def _with_better_duals(lp: DenseProgram, answer: Answer, run: Run) -> Answer:
    """Let kblp's own solver bound the optimum, if it does so better. The coefficients stay.

    Where the duals are not unique, an interior point can end on huge ones that have few digits.
    """
    own = Answer(answer.w, Interior()(lp, run, run.accuracy, None).u)
    return min(answer, own, key=partial(estimated_gap, lp))
