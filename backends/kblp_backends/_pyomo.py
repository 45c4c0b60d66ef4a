"""Any solver that Pyomo knows, through Pyomo's own driver."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from io import StringIO
from math import ceil
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.common.tee import capture_output
from pyomo.common.tempfiles import TempfileManager

from kblp_backends._process import is_long, solve_in_child
from kblp_backends._pyomo_model import model_of
from kblp_backends._pyomo_solvers import known_of
from kblp_backends.backend import OUT_OF_TIME, TRIVIAL, BuiltInBackend, Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, plain
from kblp_backends.solution import Solution, Status

# Pyomo's termination conditions. A convex program's local optimum is its optimum.
STATUSES = {
    "optimal": Status.OPTIMAL,
    "globallyOptimal": Status.OPTIMAL,
    "locallyOptimal": Status.OPTIMAL,
    "infeasible": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "infeasibleOrUnbounded": Status.UNBOUNDED,  # `BuiltInBackend` finds out which
    "maxTimeLimit": Status.TIME_LIMIT,
}
# Pyomo passes options on unchecked, and most solvers only mention a bad one in their logs.
COMPLAINT = re.compile(r"unknown|invalid|illegal|error|no match|not one of", re.IGNORECASE)
ERROR = re.compile(r"ERROR: *(.*)")
# Of a row's size, and far beyond any solver's tolerance. If HiGHS refuses the rows, as it does if
# an entry reaches 1e15, Pyomo goes on to solve without them.
ROW_ERROR = 1e-3
LONGEST_LIMIT = 10**6  # seconds; GLPK counts milliseconds in 32 bits
# Pyomo keeps one stack of temporary files, and standard output is the whole process's.
_TURN = Lock()


class Pyomo(BuiltInBackend):
    """The solver that ``SolverFactory(solver)`` gives."""

    def __init__(self, solver: str) -> None:
        names = [name for name in pyo.SolverFactory if not name.startswith("_")]
        # Given any other name, Pyomo would run whichever program is called that.
        if solver.partition(":")[0] not in names:
            close = get_close_matches(solver.lower(), names, n=1)
            raise InputError(
                f"Pyomo knows no solver {solver!r}. "
                + (f"Did you mean 'pyomo:{close[0]}'? " if close else "")
                + "'pyomo help --solvers' lists those that it does. For a solver that reads AMPL's "
                "files, install its program on the PATH, and give 'pyomo:asl:PROGRAM'."
            )
        self._solver = solver
        self._known = known_of(solver)
        self.name = f"pyomo:{solver}"
        self.form = self._known.form
        self.quadratic = self._known.quadratic
        self.fallback = self._known.fallback

    def version(self) -> str | None:
        with _TURN, _silenced(StringIO()):
            driver = pyo.SolverFactory(self._solver)
            if not driver.available(exception_flag=False):
                return None
            return ".".join(map(str, driver.version() or ["unknown"]))

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        known = self._known
        settings = {**known.settings, **({} if lp.Q is None else known.for_quadratic), **options}
        if options:
            self._refuse_bad(options, settings)
        if is_long(lp):
            return solve_in_child(partial(self._in_workspace, plain(lp), settings), watch)
        return self._here(lp, settings, watch, StringIO())

    def _refuse_bad(self, options: Options, settings: Options) -> None:
        """Try the settings on a trivial program, and read what the solver says of them."""
        log = StringIO()
        tried = self._here(TRIVIAL, settings, Stopwatch(), log)
        for line in [*log.getvalue().splitlines(), tried.message]:
            if COMPLAINT.search(line) and any(str(name) in line for name in options):
                raise InputError(f"options: {self.name} refuses {dict(options)}: {line.strip()}")

    def _in_workspace(self, lp: LinearProgram, settings: Options) -> Solution:
        """Solve in a child process, with every file in the folder that is cleared after it."""
        TempfileManager.tempdir = str(Path.cwd())
        return self._here(lp, settings, Stopwatch(), StringIO())

    def _here(
        self, lp: LinearProgram, settings: Options, watch: Stopwatch, log: StringIO
    ) -> Solution:
        """Solve, and write to `log` all that Pyomo and the solver print."""
        model = model_of(lp)
        if self._known.duals:
            model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        try:
            with _TURN, _silenced(log), TempfileManager, watch.solving():
                driver = self._driver(model, settings)
                seconds = watch.remaining
                limit = {"timelimit": ceil(seconds)} if seconds < LONGEST_LIMIT else {}
                if not seconds:
                    return OUT_OF_TIME
                results = driver.solve(model, load_solutions=False, tee=True, **limit)
                found = _solution(lp, model, results)
        except Exception as error:  # each driver has errors of its own
            found = Solution(Status.FAILED, message=f"{type(error).__name__}: {error}")
        if found.status is not Status.OPTIMAL and not watch.remaining:
            return OUT_OF_TIME  # which drivers give many names, "infeasible" among them
        if found.status is Status.FAILED:
            errors = ERROR.findall(log.getvalue())
            return replace(found, message=" / ".join([found.message, *errors[:1]]))
        return found

    def _driver(self, model: Any, settings: Options) -> Any:
        """Return a driver that is ready to solve the model."""
        driver = pyo.SolverFactory(self._solver)
        driver.options.update(settings)
        if self._known.sets_options_late:
            cost = model.cost.expr
            model.cost.expr = 0.0
            model.rows.deactivate()
            driver.solve(model, load_solutions=False, tee=True)
            model.rows.activate()
            model.cost.expr = cost
        elif hasattr(driver, "set_instance"):  # a persistent driver needs this first
            driver.set_instance(model)
        return driver


@contextmanager
def _silenced(log: StringIO) -> Iterator[None]:
    with capture_output(log, capture_fd=True), LoggingIntercept(log, "pyomo"):
        yield


def _solution(lp: LinearProgram, model: Any, results: Any) -> Solution:
    message = results.solver.termination_condition.name
    status = STATUSES.get(message, Status.FAILED)
    if status is not Status.OPTIMAL:
        return Solution(status, message=message)
    model.solutions.load_from(results)
    m, n = lp.A.shape
    # A column with no cost and no entries gets no value, and any will do.
    x = np.array([model.x[j].value or 0.0 for j in range(n)]).clip(lp.col_lower, lp.col_upper)
    values = lp.A @ x
    missed = abs(values - values.clip(lp.row_lower, lp.row_upper))
    if (missed > ROW_ERROR * (1 + abs(lp.A) @ abs(x))).any():
        return Solution(Status.FAILED, message=f"{message}, but its answer breaks a row")
    given = getattr(model, "dual", None)
    duals = np.array([given.get(model.rows[i], 0.0) for i in range(m)]) if given else None
    return Solution(status, x, duals, message)
