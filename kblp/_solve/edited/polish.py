"""Restore the digits of an answer to any program, as OSQP does (Stellato and others, 2020).

A solver's answer shows which rows and bounds hold exactly. With those as equations, the conditions
for an optimum are linear. They are solved with a little regularisation, whose effect a few steps of
iterative refinement then remove.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from kblp._solve.edited.certificate import pressed, reduced_costs
from kblp._util.numerics import Array, Mask
from kblp_backends import LinearProgram
from kblp_backends.program import is_diagonal

_REGULARISATION = 1e-11  # above rounding, so that rows that repeat each other do no harm
_REFINEMENTS = 4


def polished(lp: LinearProgram, x: Array, duals: Array) -> Iterator[tuple[Array, Array]]:
    """Yield corrections of a point and its duals. Only a check can tell which is the best."""
    rows, free, x = _active_set(lp, x, duals)
    row_bounds = pressed(duals, lp.row_lower, lp.row_upper)
    duals = np.where(rows, duals, 0.0)
    A = lp.A[rows][:, free]
    m, n = A.shape
    factors = _factorised(A, None if lp.Q is None else lp.Q[free][:, free])

    # In a linear program the two sides are independent, and where the optimum is not unique the
    # rounding in one would drive the other far along it.
    for coupling in [0.0] if lp.Q is None else [0.0, 1.0]:
        moved = x.copy()
        moved_duals = duals.copy()
        for _ in range(_REFINEMENTS):
            misses = np.zeros((n + m, 2))
            misses[n:, 0] = (row_bounds - lp.A @ moved)[rows]
            misses[:n, 1] = -reduced_costs(lp, moved, moved_duals)[free]
            steps = factors.solve(misses)
            moved[free] += steps[:n] @ [1.0, coupling]
            moved_duals[rows] += steps[n:] @ [coupling, 1.0]
        yield moved, moved_duals


def repaired(lp: LinearProgram, x: Array, duals: Array) -> Array:
    """Return duals that leave no free column a reduced cost, each moved in proportion to its size.

    Refinement crowds its points, so an interior point may show more rows than can hold exactly. A
    polish then fails. This leaves x alone, and hardly moves the small duals, so their signs last.
    """
    rows, free, _ = _active_set(lp, x, duals)
    if lp.Q is not None and is_diagonal(lp.Q):
        # In a curved column, a small reduced cost adds only its square to the gap.
        free &= lp.Q.diagonal() == 0
    duals = np.where(rows, duals, 0.0)
    either_sign = lp.row_lower == lp.row_upper
    weights = np.where(either_sign, 1.0, np.minimum(np.abs(duals), 1.0))[rows]
    A = sparse.csr_array(sparse.diags_array(weights) @ lp.A[rows][:, free])
    m, n = A.shape
    factors = _factorised(A, None)
    for _ in range(_REFINEMENTS):
        misses = np.append(-reduced_costs(lp, x, duals)[free], np.zeros(m))
        duals[rows] += weights * factors.solve(misses)[n:]
    return duals


def _active_set(lp: LinearProgram, x: Array, duals: Array) -> tuple[Mask, Mask, Array]:
    """Return the rows that hold exactly, the free columns, and x with the others on their bounds.

    An interior point leaves both a slack and a dual. Of the two, the larger is real.
    """
    x = x.clip(lp.col_lower, lp.col_upper)
    slack = np.abs(lp.A @ x - pressed(duals, lp.row_lower, lp.row_upper))
    rows = (slack < np.abs(duals)) | (lp.row_lower == lp.row_upper)
    at_lower = x - lp.col_lower <= lp.col_upper - x
    nearest = np.where(at_lower, lp.col_lower, lp.col_upper)
    pressure = np.where(at_lower, 1.0, -1.0) * reduced_costs(lp, x, duals)
    free = (np.abs(x - nearest) > pressure) & (lp.col_lower < lp.col_upper)
    return rows, free, np.where(free, x, nearest)


def _factorised(A: sparse.csr_array, Q: sparse.csr_array | None) -> "SuperLU[np.float64]":
    """Factorise the conditions Q·dx − Aᵀdy = dual misses, and A·dx = primal misses."""
    m, n = A.shape
    blocks: Any = [[Q, -A.T], [A, None]]
    conditions = sparse.block_array(blocks)
    return splu(sparse.csc_array(conditions + _REGULARISATION * sparse.eye_array(n + m)))
