"""SciPy's ``linprog``."""

import warnings
from functools import partial
from threading import Lock
from types import MappingProxyType
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from kblp_backends._highs_settings import FALLBACK_TOLERANCE, HIGHS_SETTINGS
from kblp_backends._process import is_long, solve_in_child
from kblp_backends.backend import BuiltInBackend, Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, plain, split_bounds
from kblp_backends.solution import Solution, Status

SETTINGS = {"method": "highs-ipm", "presolve": False, **HIGHS_SETTINGS}
# linprog does not document all of those. It passes them on to HiGHS, with this warning.
PASSED_ON = "Unrecognized options.*passed to HiGHS"
METHODS = ("highs", "highs-ds", "highs-ipm")
# Python's warning filters are shared by all threads.
_FILTERS = Lock()


class Scipy(BuiltInBackend):
    """The copy of HiGHS inside SciPy. The option ``method`` is linprog's argument of that name."""

    name = "scipy"
    form = "dual"
    fallback = MappingProxyType(
        {"method": "highs-ds", "dual_feasibility_tolerance": FALLBACK_TOLERANCE}
    )

    def version(self) -> str:
        return scipy.__version__

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        settings = {**SETTINGS, "time_limit": watch.remaining, **options}
        if options:
            _check(settings)
        if is_long(lp):  # nothing can interrupt linprog
            return solve_in_child(partial(_solve_here, plain(lp), settings), watch)
        with watch.solving():
            return _solve_here(lp, settings)


def _solve_here(lp: LinearProgram, settings: dict[str, Any]) -> Solution:
    unranged = _without_ranges(lp)
    result = _linprog(unranged.to_linprog(), settings)
    status = _status(result)
    if status is not Status.OPTIMAL:
        return Solution(status, message=result.message)
    equal, capped, floored = split_bounds(unranged.row_lower, unranged.row_upper)
    duals = np.zeros(lp.A.shape[0])
    duals[equal] = result.eqlin.marginals
    duals[capped] = result.ineqlin.marginals[: len(capped)]
    duals[floored] = -result.ineqlin.marginals[len(capped) :]
    return Solution(status, result.x[: len(lp.c)], duals, result.message)


def _linprog(arguments: dict[str, Any], settings: dict[str, Any], strict: bool = False) -> Any:
    """Call linprog. If `strict`, its warnings are raised."""
    # Slow to import, and not needed to list the back ends.
    from scipy.optimize import OptimizeWarning, linprog

    options: Any = dict(settings)
    method = options.pop("method")
    with _FILTERS, warnings.catch_warnings():
        if strict:
            warnings.simplefilter("error", OptimizeWarning)
        warnings.filterwarnings("ignore", PASSED_ON, OptimizeWarning)
        return linprog(**arguments, method=method, options=options)


def _check(settings: dict[str, Any]) -> None:
    """Try the settings on a trivial program, since linprog only warns of a bad one."""
    if settings["method"] not in METHODS:
        raise InputError(f"options: method is {settings['method']!r}; choose from {METHODS}.")
    try:
        _linprog({"c": [1.0]}, settings, strict=True)
    except (Warning, TypeError, ValueError) as error:
        raise InputError(f"options: linprog refuses them: {error}") from None


def _without_ranges(lp: LinearProgram) -> LinearProgram:
    """Make each ranged row an equation with a bounded slack; linprog would need it twice."""
    ranged = np.isfinite(lp.row_lower) & np.isfinite(lp.row_upper) & (lp.row_lower < lp.row_upper)
    slacks = sparse.eye_array(len(ranged), format="csr")[:, ranged]
    return LinearProgram(
        c=np.pad(lp.c, (0, ranged.sum())),
        A=sparse.hstack([lp.A, -slacks], format="csr"),
        row_lower=np.where(ranged, 0.0, lp.row_lower),
        row_upper=np.where(ranged, 0.0, lp.row_upper),
        col_lower=np.append(lp.col_lower, lp.row_lower[ranged]),
        col_upper=np.append(lp.col_upper, lp.row_upper[ranged]),
    )


def _status(result: Any) -> Status:
    # Codes 1 and 2 also stand for an iteration limit and a refused model.
    match result.status:
        case 0:
            return Status.OPTIMAL
        case 1 if result.message.startswith("Time limit"):
            return Status.TIME_LIMIT
        case 2 if result.message.startswith("The problem is infeasible"):
            return Status.INFEASIBLE
        case 3:
            return Status.UNBOUNDED
    return Status.FAILED
