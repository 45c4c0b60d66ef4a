"""HiGHS, through highspy."""

from collections.abc import Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from math import inf
from threading import Event, Thread
from time import perf_counter
from typing import Any, ClassVar

import highspy
import numpy as np
from scipy import sparse

from kblp_backends._process import solve_in_child
from kblp_backends._segments import ROUNDS, Segments, is_diagonal
from kblp_backends.backend import (
    DUAL_TOLERANCE,
    FALLBACK_TOLERANCE,
    OUT_OF_TIME,
    POLL,
    BuiltInBackend,
    Timed,
    seconds_until,
)
from kblp_backends.errors import InputError
from kblp_backends.program import MAX_SIZE, LinearProgram, Vector
from kblp_backends.solution import Solution, Status

SETTINGS = {
    "output_flag": False,
    "solver": "ipm",
    "dual_feasibility_tolerance": DUAL_TOLERANCE,
    # Presolve finds nothing to remove from a dense matrix.
    "presolve": "off",
    # Scaling by a kernel's tiniest entries makes the simplex method slow, or fail.
    "simplex_scale_strategy": 0,
    # The least allowed. Dropping entries up to the default, 1e-9, shows when α is large.
    "small_matrix_value": 1e-12,
    # By default 1e20 means infinity.
    "infinite_cost": inf,
    "infinite_bound": inf,
}
QUADRATIC_SETTINGS = {
    "solver": "choose",
    # By default HiGHS adds 1e-7 to Q's diagonal, which moves the optimum when a variable is large.
    "qp_regularization_value": 0.0,
}
# HiGHS's active-set method for quadratic programs can cycle. Runs that ended took under 10 steps
# for each row and column.
STEPS_EACH = 20
# Once rows times entries exceed this, that method often stalls, at times where nothing can
# interrupt it. A larger program goes to `_by_segments` if it can, and else to a child process.
ACTIVE_SET_WORK = 2e6
STATUSES = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}
REFUSED = Solution(Status.FAILED, message="HiGHS refused it, as it does if an entry reaches 1e15")

Settings = Mapping[str, object]


class Highs(BuiltInBackend):
    """HiGHS's interior-point method, with crossover to a vertex."""

    name = "highs"
    form = "dual"
    quadratic = True
    fallback: ClassVar = {
        "solver": "simplex",
        "dual_feasibility_tolerance": FALLBACK_TOLERANCE,
        "qp_regularization_value": 1e-10,
    }

    def version(self) -> str:
        return (
            f"{highspy.HIGHS_VERSION_MAJOR}.{highspy.HIGHS_VERSION_MINOR}"
            f".{highspy.HIGHS_VERSION_PATCH}"
        )

    def _solve(self, lp: LinearProgram, deadline: float, options: Mapping[str, object]) -> Timed:
        if lp.Q is None:
            settings = {**SETTINGS, **options}
            solve = _in_child if settings["solver"] == "pdlp" else _here  # PDLP heeds no interrupt
            return solve(lp, settings, deadline)

        steps = min(STEPS_EACH * sum(lp.A.shape), MAX_SIZE)
        settings = {**SETTINGS, **QUADRATIC_SETTINGS, "qp_iteration_limit": steps, **options}
        small = lp.A.shape[0] * lp.A.nnz <= ACTIVE_SET_WORK
        if not is_diagonal(lp.Q) or settings["solver"] == "qpasm":
            return (_here if small else _in_child)(lp, settings, deadline)
        first, seconds = _here(lp, settings, deadline) if small else (None, 0.0)
        if first and first.status in (Status.OPTIMAL, Status.TIME_LIMIT):
            return first, seconds
        found, more = _by_segments(lp, lp.Q.diagonal(), {**SETTINGS, **options}, deadline)
        return first if first and found.status is Status.FAILED else found, seconds + more


def _here(lp: LinearProgram, settings: Settings, deadline: float = inf) -> Timed:
    highs = _configured(settings, deadline)
    return _run(highs, deadline) if _load(highs, lp) else (REFUSED, 0.0)


def _in_child(lp: LinearProgram, settings: Settings, deadline: float) -> Timed:
    _configured(settings, deadline)  # so that a bad option is refused here
    return solve_in_child(partial(_here, lp, settings), deadline)


def _by_segments(lp: LinearProgram, diagonal: Vector, settings: Settings, deadline: float) -> Timed:
    """Solve a quadratic program whose Q is `diagonal` with the simplex method, round by round."""
    segments = Segments(lp, diagonal)
    highs = _configured({**settings, "solver": "simplex"}, deadline)
    if not _load(highs, segments.program):
        return REFUSED, 0.0
    (m, n), centre, seconds = lp.A.shape, np.zeros(len(segments.curved)), 0.0
    for _ in range(ROUNDS):
        found, more = _run(highs, deadline)
        seconds += more
        if found.status is Status.UNBOUNDED:  # perhaps only because the last segment is straight
            break
        if found.x is None or found.duals is None:
            return found, seconds
        if segments.settled(centre, found.x, found.duals):
            return replace(found, x=found.x[:n], duals=found.duals[:m]), seconds
        centre = segments.centre(found.x)
        highs.changeColsCost(len(centre), segments.curved.astype(np.int32), segments.costs(centre))
        for row, side in zip(segments.links, centre.tolist(), strict=True):
            highs.changeRowBounds(row, side, side)
    return Solution(Status.FAILED, message="The linear stand-ins did not settle"), seconds


def _run(highs: highspy.Highs, deadline: float) -> Timed:
    start = perf_counter()
    _run_interruptibly(highs, deadline)
    seconds = perf_counter() - start

    if highs.getModelStatus() == highspy.HighsModelStatus.kInterrupt:
        return OUT_OF_TIME, seconds
    status = STATUSES.get(highs.getModelStatus(), Status.FAILED)
    message = highs.modelStatusToString(highs.getModelStatus())
    if status is not Status.OPTIMAL:
        return Solution(status, message=message), seconds
    found = highs.getSolution()
    return Solution(status, np.array(found.col_value), np.array(found.row_dual), message), seconds


def _configured(settings: Settings, deadline: float) -> highspy.Highs:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"time_limit": seconds_until(deadline), **settings}.items():
        _set_option(highs, option, value)
    return highs


def _set_option(highs: highspy.Highs, option: str, value: Any) -> None:
    try:
        accepted = highs.setOptionValue(option, value) != highspy.HighsStatus.kError
    except TypeError:
        accepted = False
    if not accepted:
        raise InputError(f"options: HiGHS refuses {option}={value!r}. Check its name and value.")


def _load(highs: Any, lp: LinearProgram) -> bool:
    """Pass `lp` to HiGHS. Return whether it was accepted."""
    m, n = lp.A.shape
    A = lp.A.tocsc()
    layout = (highspy.MatrixFormat.kColwise, highspy.ObjSense.kMinimize, 0.0)
    vectors = (lp.c, lp.col_lower, lp.col_upper, lp.row_lower, lp.row_upper)
    continuous = np.zeros(n, dtype=np.int32)
    # The form that takes arrays is four times faster than filling a HighsLp.
    status = highs.passModel(
        n, m, A.nnz, *layout, *vectors, A.indptr, A.indices, A.data, continuous
    )
    if lp.Q is not None and status != highspy.HighsStatus.kError:
        Q, triangle = sparse.tril(lp.Q, format="csc"), highspy.HessianFormat.kTriangular
        status = highs.passHessian(n, Q.nnz, triangle, Q.indptr, Q.indices, Q.data)
    return bool(status != highspy.HighsStatus.kError)


def _run_interruptibly(highs: Any, deadline: float) -> None:
    """Solve in another thread, since Python sees no Ctrl-C while its main thread is in HiGHS."""
    abandoned = Event()
    outcome: Future[object] = Future()

    def poll(event: Any) -> None:
        if abandoned.is_set() or perf_counter() >= deadline:
            event.interrupt()

    def run() -> None:
        try:
            outcome.set_result(highs.run())
        except Exception as error:
            outcome.set_exception(error)

    for callback in highs.callbacks:
        if callback.callback_type.name.endswith("Interrupt"):
            callback.clear()  # of an earlier round
            callback.subscribe(poll)
    # An executor would refuse the work once the main thread has ended.
    worker = Thread(target=run)
    try:
        worker.start()
        while wait([outcome], POLL).not_done:
            pass
    finally:
        abandoned.set()
        while worker.is_alive():
            worker.join(POLL)
    outcome.result()
