"""Clarabel, an interior-point solver of conic programs (Goulart and Chen, 2024)."""

from functools import partial
from types import MappingProxyType
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from kblp_backends._process import is_long, solve_in_child
from kblp_backends.backend import TRIVIAL, BuiltInBackend, Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, plain, split_bounds
from kblp_backends.solution import Solution, Status

# It ends at no vertex, so these are the answer's own digits. At the usual 1e-8, too few are left
# to tell which rows bind.
ACCURACY = 1e-12
# Where rounding keeps it from that, it says "AlmostSolved" if it has reached this.
LEAST_ACCURACY = 1e-7
TOLERANCES = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
SETTINGS = {
    "verbose": False,
    "presolve_enable": False,  # all that it does is to take a bound of 1e20 for none
    **dict.fromkeys(TOLERANCES, ACCURACY),
    **{f"reduced_{name}": LEAST_ACCURACY for name in TOLERANCES},
}
LARGEST_COST = 1e4  # as much as its own equilibration takes out; larger costs are scaled down
STATUSES = {
    "Solved": Status.OPTIMAL,
    "AlmostSolved": Status.OPTIMAL,
    "PrimalInfeasible": Status.INFEASIBLE,
    "DualInfeasible": Status.UNBOUNDED,
    "MaxTime": Status.TIME_LIMIT,
}


class Clarabel(BuiltInBackend):
    """Clarabel, for linear and quadratic programs."""

    name = "clarabel"
    form = "primal"
    quadratic = True
    fallback = MappingProxyType({"equilibrate_enable": False})

    def version(self) -> str:
        return str(clarabel.__version__)

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        settings = {**SETTINGS, "time_limit": watch.remaining, **options}
        if options:
            _refuse_bad(options, settings)
        if is_long(lp):  # nothing can interrupt a factorisation
            return solve_in_child(partial(_solve_here, plain(lp), settings), watch)
        with watch.solving():
            return _solve_here(lp, settings)


def _refuse_bad(options: Options, settings: Options) -> None:
    """Try the settings on a trivial program, since some are read only as a solve starts."""
    try:
        _solve_here(TRIVIAL, settings)
    except Exception as error:  # Clarabel's own errors have no narrower class
        raise InputError(f"options: Clarabel refuses {dict(options)}: {error}") from None


def _configured(settings: Options) -> Any:
    configured = clarabel.DefaultSettings()
    for option, value in settings.items():
        setattr(configured, option, value)
    return configured


def _solve_here(lp: LinearProgram, settings: Options) -> Solution:
    """Write each bound of a row or a column as G·x + s = h, where s = 0 or s ≥ 0."""
    m, n = lp.A.shape
    A = sparse.vstack([lp.A, sparse.eye_array(n)], format="csr")
    lower = np.append(lp.row_lower, lp.col_lower)
    upper = np.append(lp.row_upper, lp.col_upper)
    equal, capped, floored = split_bounds(lower, upper)
    rows = np.concatenate([equal, capped, floored])
    signs = np.repeat([1.0, -1.0], [len(equal) + len(capped), len(floored)])
    G = sparse.csc_array(sparse.diags_array(signs) @ A[rows])
    h = np.concatenate([upper[equal], upper[capped], -lower[floored]])
    cones = [clarabel.ZeroConeT(len(equal)), clarabel.NonnegativeConeT(len(rows) - len(equal))]
    Q = sparse.csc_array((n, n)) if lp.Q is None else sparse.triu(lp.Q, format="csc")
    unit = max(abs(lp.c).max() / LARGEST_COST, 1.0)

    found = clarabel.DefaultSolver(
        Q / unit, lp.c / unit, G, h, cones, _configured(settings)
    ).solve()
    message = str(found.status)
    status = STATUSES.get(message, Status.FAILED)
    if status is not Status.OPTIMAL:
        return Solution(status, message=message)
    duals = np.zeros(m + n)
    np.subtract.at(duals, rows, unit * signs * found.z)
    return Solution(status, np.array(found.x), duals[:m], f"Optimal ({message})")
