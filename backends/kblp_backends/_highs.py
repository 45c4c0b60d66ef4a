"""HiGHS, through highspy."""

from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial
from math import inf
from threading import Event, Thread
from time import perf_counter
from typing import Any, ClassVar

import highspy
import numpy as np
from scipy import sparse

from kblp_backends._process import solve_in_child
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
from kblp_backends.program import MAX_SIZE, LinearProgram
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
# The active-set method for quadratic programs can cycle. Runs that ended took under 10 steps for
# each row and column.
STEPS_EACH = 100
# Nothing interrupts that method's search for a first point, so a quadratic program whose rows times
# entries exceed this is solved in a child process. So is any program under PDLP.
IN_PROCESS_WORK = 2e6
STATUSES = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}


class Highs(BuiltInBackend):
    """HiGHS's interior-point method, with crossover to a vertex; its active-set method for a QP."""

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
        settings: dict[str, object] = {**SETTINGS, "time_limit": seconds_until(deadline)}
        if lp.Q is not None:
            steps = min(STEPS_EACH * sum(lp.A.shape), MAX_SIZE)
            settings |= {**QUADRATIC_SETTINGS, "qp_iteration_limit": steps}
        settings |= options
        large_quadratic = lp.Q is not None and lp.A.shape[0] * lp.A.nnz > IN_PROCESS_WORK
        if large_quadratic or settings["solver"] == "pdlp":
            _configured(settings)  # so that a bad option is refused here
            return solve_in_child(partial(_solve_here, lp, settings), deadline)
        return _solve_here(lp, settings, deadline)


def _solve_here(lp: LinearProgram, settings: Mapping[str, object], deadline: float = inf) -> Timed:
    highs = _configured(settings)
    if _pass_model(highs, lp) == highspy.HighsStatus.kError:
        message = "HiGHS refused the program, as it does if an entry reaches 1e15"
        return Solution(Status.FAILED, message=message), 0.0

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


def _configured(settings: Mapping[str, object]) -> highspy.Highs:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in settings.items():
        _set_option(highs, option, value)
    return highs


def _set_option(highs: highspy.Highs, option: str, value: Any) -> None:
    try:
        accepted = highs.setOptionValue(option, value) != highspy.HighsStatus.kError
    except TypeError:
        accepted = False
    if not accepted:
        raise InputError(f"options: HiGHS refuses {option}={value!r}. Check its name and value.")


def _pass_model(highs: Any, lp: LinearProgram) -> Any:
    m, n = lp.A.shape
    A = lp.A.tocsc()
    layout = (highspy.MatrixFormat.kColwise, highspy.ObjSense.kMinimize, 0.0)
    vectors = (lp.c, lp.col_lower, lp.col_upper, lp.row_lower, lp.row_upper)
    continuous = np.zeros(n, dtype=np.int32)
    # The form that takes arrays is four times faster than filling a HighsLp.
    status = highs.passModel(
        n, m, A.nnz, *layout, *vectors, A.indptr, A.indices, A.data, continuous
    )
    if lp.Q is None or status == highspy.HighsStatus.kError:
        return status
    Q = sparse.tril(lp.Q, format="csc")
    return highs.passHessian(
        n, Q.nnz, highspy.HessianFormat.kTriangular, Q.indptr, Q.indices, Q.data
    )


def _run_interruptibly(highs: highspy.Highs, deadline: float) -> None:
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
