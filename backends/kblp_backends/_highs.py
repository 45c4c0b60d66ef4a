"""HiGHS, through highspy."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from math import inf
from threading import Event
from time import perf_counter
from typing import Any, ClassVar

import highspy
import numpy as np
from scipy import sparse

from kblp_backends.backend import DUAL_TOLERANCE, FALLBACK_TOLERANCE, BuiltInBackend
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram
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
STATUSES = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}


class Highs(BuiltInBackend):
    """HiGHS's interior-point method, with crossover to a vertex."""

    name = "highs"
    form = "dual"
    quadratic = True
    fallback: ClassVar = {"solver": "simplex", "dual_feasibility_tolerance": FALLBACK_TOLERANCE}

    def version(self) -> str:
        return (
            f"{highspy.HIGHS_VERSION_MAJOR}.{highspy.HIGHS_VERSION_MINOR}"
            f".{highspy.HIGHS_VERSION_PATCH}"
        )

    def _solve(
        self, lp: LinearProgram, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        settings = SETTINGS if lp.Q is None else SETTINGS | QUADRATIC_SETTINGS
        for option, value in {**settings, "time_limit": time_limit, **options}.items():
            _set_option(highs, option, value)
        if _pass_model(highs, lp) == highspy.HighsStatus.kError:
            message = "HiGHS refused the program, as it does if an entry reaches 1e15"
            return Solution(Status.FAILED, message=message), 0.0

        start = perf_counter()
        _run_interruptibly(highs)
        seconds = perf_counter() - start

        status = STATUSES.get(highs.getModelStatus(), Status.FAILED)
        message = highs.modelStatusToString(highs.getModelStatus())
        if status is not Status.OPTIMAL:
            return Solution(status, message=message), seconds
        found = highs.getSolution()
        x, duals = np.array(found.col_value), np.array(found.row_dual)
        return Solution(status, x, duals, message), seconds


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


def _run_interruptibly(highs: highspy.Highs) -> None:
    """Solve in another thread, since Python sees no Ctrl-C while its main thread is in HiGHS."""
    abandoned = Event()

    def poll(event: Any) -> None:
        if abandoned.is_set():
            event.interrupt()

    highs.cbSimplexInterrupt.subscribe(poll)
    highs.cbIpmInterrupt.subscribe(poll)
    with ThreadPoolExecutor(1) as worker:
        try:
            worker.submit(highs.run).result()
        finally:
            abandoned.set()
