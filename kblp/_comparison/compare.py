"""Solve each problem on each back end, and tabulate the results."""

import math
import os
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kblp._fitting.problem import Problem
from kblp._solve.dense.solvers import available_backends, name_of
from kblp._solve.settings import Settings
from kblp._util.errors import (
    AccuracyWarning,
    BackendUnavailable,
    InfeasibleKnowledge,
    InputError,
    KblpError,
)
from kblp._util.wording import one_line
from kblp.kernels import Gaussian
from kblp_backends import Backend

COLUMNS = ["case", "backend", "points", "seconds", "objective", "gap", "status"]
# Of the objective. Two checked answers may each be 1e-6 from the optimum, and a little more where
# each has refined its own mesh.
_AGREEMENT = 1e-5
_NEARLY = 0.95  # of the time limit: a solver's own clock may run out a little before kblp's
_LINE = 200  # characters of a solver's last words


class _Outcome(NamedTuple):
    seconds: float
    objective: float
    gap: float
    status: str
    reason: str


def compare(
    problems: Problem | Mapping[Any, Problem],
    backends: str | Backend | Sequence[str | Backend] | None = None,
    *,
    time_limit: float | None = None,
    plot: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Time some back ends on your own problems. Every answer is checked as in `Problem.solve`.

    Parameters
    ----------
    problems
        A `Problem`, or a dict from a label to one.
    backends
        Names or objects, as in `Problem.solve`. By default `available_backends()`.
    time_limit
        Seconds for each solve.
    plot
        A .png, .svg, .pdf or .jpg file in which to draw the times.
    progress
        Show each result on standard error as it comes.

    Returns
    -------
    DataFrame
        A row for each problem and back end. Its columns are the `case`, the `backend`, the distinct
        mesh `points` before any refinement, the `seconds`, the `objective`, the `gap`, and the
        `status`. That is a report's, or else ``"time limit"``, ``"infeasible"``, ``"unavailable"``
        or ``"failed"``. ``attrs["reasons"]`` says why a row is not optimal, by the row's index.

    Warns
    -----
    AccuracyWarning
        If two back ends that finish give different objectives.

    Examples
    --------
    >>> problem = Problem([0, 1, 2], [0, 2, 1], kernel=Gaussian(1), C=10)
    >>> compare(problem, ["interior", "highs"], progress=False).status.tolist()
    ['optimal', 'optimal']
    """
    cases = _cases(problems)
    chosen = checked_backends(backends)
    Settings(time_limit=time_limit)  # which refuses a bad one
    if plot is not None:
        from kblp._comparison import picture  # matplotlib is slow to import

        picture.require_savable(plot)
    for backend in chosen:
        _warm_up(backend)

    rows: list[tuple[Any, ...]] = []
    reasons = {}
    for label, problem in cases.items():
        points = _mesh_points(problem)
        for backend in chosen:
            *figures, reason = outcome = _outcome(problem, backend, time_limit)
            if reason:
                reasons[len(rows)] = reason
            rows.append((label, name_of(backend), points, *figures))
            if progress:
                done = f"{len(rows)}/{len(cases) * len(chosen)} {label}, {name_of(backend)}"
                said = f"{done}: {outcome.status} in {outcome.seconds:.3g} s. {reason}"
                print(one_line(said, _LINE), file=sys.stderr, flush=True)
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs["reasons"] = reasons
    for text in _disagreements(table, len(chosen)):
        warnings.warn(text, AccuracyWarning, stacklevel=2)
    if plot is not None:
        picture.save(table, plot)
    return table


def _cases(problems: Problem | Mapping[Any, Problem]) -> Mapping[Any, Problem]:
    cases = {"problem": problems} if isinstance(problems, Problem) else problems
    if not (
        isinstance(cases, Mapping) and {isinstance(p, Problem) for p in cases.values()} == {True}
    ):
        raise InputError(
            f"problems must be a Problem, or a dict from a label to one, not {problems!r}"
        )
    return cases


def checked_backends(
    backends: str | Backend | Sequence[str | Backend] | None,
) -> list[str | Backend]:
    """Return the back ends. One that is not installed gets a row, but a misspelt name an error."""
    if backends is None:
        return [*available_backends()]
    chosen = [*backends] if np.iterable(backends) and not isinstance(backends, str) else [backends]
    if not chosen:
        raise InputError("backends is empty; leave it out to compare all that are installed")
    for backend in chosen:
        with suppress(BackendUnavailable):
            Settings(backend).begin(quadratic=False)
    return chosen


def _warm_up(backend: str | Backend) -> None:
    """Pay for a built-in back end's imports now, so that they count against no problem."""
    if isinstance(backend, str):
        with suppress(KblpError):
            Problem([0, 1, 2], [0, 2, 1], kernel=Gaussian(1))._solve(Settings(backend))


def _mesh_points(problem: Problem) -> int:
    first = problem._fitter.first
    meshes = [problem._fitter.rows.X[:0], *(block.points for block in first.blocks)]
    return int((~pd.DataFrame(np.concatenate(meshes)).duplicated()).sum())


def _outcome(problem: Problem, backend: str | Backend, time_limit: float | None) -> _Outcome:
    """Solve from nothing. Shadow prices are left out, since they are not the back end's work."""
    fitter = problem._fitter
    fitter.program(fitter.first)  # what this caches would else be paid for by the first back end
    began = time.perf_counter()
    try:
        report = fitter.fit(
            Settings(backend, time_limit=time_limit, shadow_prices=False)
        ).fit.report
    except Exception as error:  # a back end of the user's own may raise anything
        seconds = time.perf_counter() - began
        status = _status_of(error, late=seconds >= _NEARLY * (time_limit or math.inf))
        return _Outcome(seconds, math.nan, math.nan, status, str(error) or repr(error))
    seconds = time.perf_counter() - began
    reason = "" if report.status == "optimal" else "; ".join(report.notes)
    return _Outcome(seconds, report.objective, report.gap, report.status, reason)


def _status_of(error: Exception, late: bool) -> str:
    if isinstance(error, BackendUnavailable):
        return "unavailable"
    if isinstance(error, InfeasibleKnowledge):
        return "infeasible"
    return "time limit" if late else "failed"


def _disagreements(table: pd.DataFrame, backends: int) -> Iterator[str]:
    """Describe each case on which the back ends that finished do not agree."""
    for start in range(0, len(table), backends):
        rows = table.iloc[start : start + backends]
        finished = rows[rows.status.isin(["optimal", "inaccurate", "infeasible"])]
        objectives = finished.objective.fillna(math.inf).to_numpy()
        if not np.allclose(objectives, objectives.min(initial=math.inf), rtol=_AGREEMENT, atol=0):
            found = zip(finished.backend, objectives, finished.status, strict=True)
            listed = ", ".join(f"{name} {value:.9g} ({status})" for name, value, status in found)
            yield f"the objectives of {rows.case.iloc[0]!r} disagree: {listed}"
