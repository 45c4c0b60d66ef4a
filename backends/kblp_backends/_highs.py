"""HiGHS, through highspy."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from threading import current_thread, main_thread
from types import MappingProxyType
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from kblp_backends._highs_settings import FALLBACK_TOLERANCE, HIGHS_SETTINGS
from kblp_backends._process import solve_in_child
from kblp_backends._segments import ROUNDS, Segments
from kblp_backends.backend import OUT_OF_TIME, POLL, BuiltInBackend, Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.program import MAX_SIZE, LinearProgram, is_diagonal, plain
from kblp_backends.solution import Solution, Status, Vector

# Presolve finds nothing to remove from a dense matrix.
SETTINGS = {"output_flag": False, "solver": "ipm", "presolve": "off", **HIGHS_SETTINGS}
QUADRATIC_SETTINGS = {
    "solver": "choose",
    # By default HiGHS adds 1e-7 to Q's diagonal, which moves the optimum when a variable is large.
    "qp_regularization_value": 0.0,
}
# For each row. From a similar LP's basis most runs take under two; at this many, the interior-point
# method would have finished from nothing.
PIVOTS_EACH = 4
# HiGHS's active-set method for quadratic programs can cycle. Runs that ended took under 10 steps
# for each row and column.
STEPS_EACH = 20
# Once rows times entries exceed this, that method often stalls, at times where nothing can
# interrupt it. A larger program gets it only if `_by_segments` cannot apply, in a child process.
ACTIVE_SET_WORK = 2e6
STATUSES = {
    highspy.HighsModelStatus.kOptimal: Status.OPTIMAL,
    highspy.HighsModelStatus.kInfeasible: Status.INFEASIBLE,
    highspy.HighsModelStatus.kUnbounded: Status.UNBOUNDED,
    highspy.HighsModelStatus.kTimeLimit: Status.TIME_LIMIT,
}
REFUSED = Solution(Status.FAILED, message="HiGHS refused it, as it does if an entry reaches 1e15")


class Highs(BuiltInBackend):
    """HiGHS's interior-point method, with crossover to a vertex."""

    name = "highs"
    form = "dual"
    quadratic = True
    fallback = MappingProxyType(
        {
            "solver": "simplex",
            "dual_feasibility_tolerance": FALLBACK_TOLERANCE,
            "qp_regularization_value": 1e-10,
        }
    )

    def version(self) -> str:
        return highspy.Highs().version()  # type: ignore[no-untyped-call]

    def solve_from(
        self,
        lp: LinearProgram,
        duals: Vector,
        *,
        time_limit: float | None = None,
        options: Options | None = None,
    ) -> Solution:
        """Solve as `solve` does, but try the simplex method first, from a similar LP's `duals`."""
        return self._timed(partial(self._pivot_first, duals), lp, time_limit, options)

    def _pivot_first(
        self, duals: Vector, lp: LinearProgram, watch: Stopwatch, options: Options
    ) -> Solution:
        if lp.Q is None and options.get("solver", "simplex") == "simplex":
            simplex = {"solver": "simplex", "simplex_iteration_limit": PIVOTS_EACH * len(duals)}
            highs = _configured({**SETTINGS, **simplex, **options}, watch)
            if _load(highs, lp):
                highs.setBasis(_basis_at(lp, duals))
                found = _run(highs, watch)
                if found.status is Status.OPTIMAL:
                    return found
        return self._solve(lp, watch, options)

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        if lp.Q is None:
            settings = {**SETTINGS, **options}
            solve = _in_child if settings["solver"] == "pdlp" else _here  # PDLP heeds no interrupt
            return solve(lp, settings, watch)

        steps = min(STEPS_EACH * sum(lp.A.shape), MAX_SIZE)
        settings = {**SETTINGS, **QUADRATIC_SETTINGS, "qp_iteration_limit": steps, **options}
        small = lp.A.shape[0] * lp.A.nnz <= ACTIVE_SET_WORK
        if is_diagonal(lp.Q) and settings["solver"] != "qpasm":
            found = _by_segments(lp, lp.Q.diagonal(), {**SETTINGS, **options}, watch)
            if found.status is not Status.FAILED or not small:
                return found
        return (_here if small else _in_child)(lp, settings, watch)


def _basis_at(lp: LinearProgram, duals: Vector) -> Any:
    """Return the basis that some duals suggest: rows that have none, and the cheapest columns.

    HiGHS mends a basis that is marked as alien, should it be singular.
    """
    status = highspy.HighsBasisStatus
    kinds = np.array([status.kLower, status.kBasic, status.kUpper])
    reduced_costs = lp.c - duals @ lp.A
    columns = np.where(reduced_costs > 0, 0, 2)
    columns[np.argsort(np.abs(reduced_costs))[: np.count_nonzero(duals)]] = 1
    basis = highspy.HighsBasis()
    basis.col_status = kinds[columns].tolist()
    basis.row_status = kinds[1 - np.sign(duals).astype(int)].tolist()
    basis.alien = True
    return basis


def _here(lp: LinearProgram, settings: Options, watch: Stopwatch) -> Solution:
    highs = _configured(settings, watch)
    return _run(highs, watch) if _load(highs, lp) else REFUSED


def _in_child(lp: LinearProgram, settings: Options, watch: Stopwatch) -> Solution:
    _configured(settings, watch)  # so that a bad option is refused here
    return solve_in_child(partial(_here, plain(lp), settings, Stopwatch()), watch)


def _by_segments(
    lp: LinearProgram, diagonal: Vector, settings: Options, watch: Stopwatch
) -> Solution:
    """Solve a quadratic program whose Q is `diagonal` with the simplex method, round by round."""
    segments = Segments(lp, diagonal)
    highs = _configured({**settings, "solver": "simplex"}, watch)
    if not _load(highs, segments.program):
        return REFUSED
    m, n = lp.A.shape
    centre = np.zeros(len(segments.curved))
    for _ in range(ROUNDS):
        found = _run(highs, watch)
        if found.status is Status.UNBOUNDED:  # perhaps only because the last segment is straight
            break
        if found.x is None or found.duals is None:
            return found
        if segments.settled(centre, found.x, found.duals):
            return replace(found, x=found.x[:n], duals=found.duals[:m])
        centre = segments.centre(found.x)
        highs.changeColsCost(len(centre), segments.curved.astype(np.int32), segments.costs(centre))
        for row, side in enumerate(centre, start=m):
            highs.changeRowBounds(row, side, side)
    return Solution(Status.FAILED, message="The piecewise linear approximations did not converge")


def _run(highs: highspy.Highs, watch: Stopwatch) -> Solution:
    with watch.solving():
        _run_interruptibly(highs, watch)
    ended = highs.getModelStatus()
    if ended == highspy.HighsModelStatus.kInterrupt:
        return OUT_OF_TIME
    status = STATUSES.get(ended, Status.FAILED)
    message = highs.modelStatusToString(ended)
    if status is not Status.OPTIMAL:
        return Solution(status, message=message)
    found = highs.getSolution()
    return Solution(status, np.array(found.col_value), np.array(found.row_dual), message)


def _configured(settings: Options, watch: Stopwatch) -> Any:
    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for option, value in {"time_limit": watch.remaining, **settings}.items():
        with suppress(TypeError):
            if highs.setOptionValue(option, value) != highspy.HighsStatus.kError:
                continue
        raise InputError(f"options: HiGHS refuses {option}={value!r}. Check its name and value.")
    for callback in highs.callbacks:
        if callback.callback_type.name.endswith("Interrupt"):
            callback.subscribe(lambda event: event.interrupt(not watch.remaining))
    return highs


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
        Q = sparse.tril(lp.Q, format="csc")
        triangle = highspy.HessianFormat.kTriangular
        status = highs.passHessian(n, Q.nnz, triangle, Q.indptr, Q.indices, Q.data)
    return bool(status != highspy.HighsStatus.kError)


def _run_interruptibly(highs: Any, watch: Stopwatch) -> None:
    """Keep the main thread out of HiGHS, where it would see no Ctrl-C."""
    if current_thread() is not main_thread():
        highs.run()
        return
    with ThreadPoolExecutor(1) as pool:
        try:
            outcome = pool.submit(highs.run)
            while wait([outcome], POLL).not_done:
                pass
        except BaseException:
            watch.deadline = -inf  # so that HiGHS stops at its next step
            raise
    outcome.result()
