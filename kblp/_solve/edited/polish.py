"""Restore the digits of an answer to any program, as OSQP does (Stellato and others, 2020).

A solver's answer shows which rows and bounds hold exactly. With those as equations, the conditions
for an optimum are linear. They are solved with a little regularisation, whose effect a few steps of
iterative refinement then remove.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from kblp._solve.edited.certificate import pressed, reduced_costs
from kblp._util.numerics import Array
from kblp_backends import LinearProgram

_REGULARISATION = 1e-11  # above rounding, so that rows that repeat each other do no harm
_REFINEMENTS = 4


def polished(lp: LinearProgram, x: Array, duals: Array) -> Iterator[tuple[Array, Array]]:
    """Yield corrections of a point and its duals. Only a check can tell which is the best."""
    x = x.clip(lp.col_lower, lp.col_upper)
    row_bounds = pressed(duals, lp.row_lower, lp.row_upper)
    # An interior point leaves both a slack and a dual. Of the two, the larger is real.
    rows = (np.abs(lp.A @ x - row_bounds) < np.abs(duals)) | (lp.row_lower == lp.row_upper)
    at_lower = x - lp.col_lower <= lp.col_upper - x
    nearest = np.where(at_lower, lp.col_lower, lp.col_upper)
    pressure = np.where(at_lower, 1.0, -1.0) * reduced_costs(lp, x, duals)
    free = (np.abs(x - nearest) > pressure) & (lp.col_lower < lp.col_upper)
    x = np.where(free, x, nearest)
    duals = np.where(rows, duals, 0.0)

    A = lp.A[rows][:, free]
    m, n = A.shape
    Q = sparse.csr_array((n, n)) if lp.Q is None else lp.Q[free][:, free]
    shift = _REGULARISATION * sparse.eye_array(n + m)
    factors = splu(sparse.csc_array(sparse.block_array([[Q, -A.T], [A, None]]) + shift))

    # In a linear program the two sides are independent, and where the optimum is not unique the
    # rounding in one would drive the other far along it.
    for coupled in (False, True) if lp.Q is not None else (False,):
        moved = x.copy()
        moved_duals = duals.copy()
        for _ in range(_REFINEMENTS):
            misses = np.zeros((n + m, 2))
            misses[n:, 0] = (row_bounds - lp.A @ moved)[rows]
            misses[:n, 1] = -reduced_costs(lp, moved, moved_duals)[free]
            steps = factors.solve(misses)
            moved[free] += steps[:n] @ [1, coupled]
            moved_duals[rows] += steps[n:] @ [coupled, 1]
        yield moved, moved_duals
