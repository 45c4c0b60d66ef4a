"""Restore the digits that a general solver's answer has lost.

Solvers drop tiny kernel values, stop at absolute tolerances and print few digits. A large ν
multiplies each of these errors. But they name the right vertex, and least squares on its rows and
columns, from the untruncated kernel, finds that vertex to full precision.
"""

import numpy as np
from scipy import linalg

from kblp._program.dense import Answer, DenseLP
from kblp._util.inputs import Array

_ERRORS = (1e-11, 1e-9, 1e-7, 1e-5)  # how wrong, relatively, the solver's numbers may be


def polish(lp: DenseLP, answer: Answer, accuracy: float) -> Answer:
    """Return the answer, with its primal and its dual each replaced if that improves them."""
    w, u = lp.columns.feasible(answer.w), answer.u.clip(lp.lo, lp.hi)
    w[np.abs(w) * np.abs(lp.matrix).max(axis=0) < 1e-14] = 0.0
    best_w, best_u = w, u
    for error in _ERRORS:
        if _bound(lp, best_u) >= (1 - accuracy) * lp.objective(best_w):
            break
        best_w = min(best_w, _fit_rows(lp, w, error), key=lp.objective)
        best_u = max(best_u, _fit_columns(lp, best_w, u, error), key=lambda u: _bound(lp, u))
    return Answer(best_w, best_u)


def polish_primal(lp: DenseLP, w: Array) -> Array:
    """Return the best of w and its corrections."""
    w = lp.columns.feasible(w)
    return min(w, *(_fit_rows(lp, w, error) for error in _ERRORS), key=lp.objective)


def _fit_rows(lp: DenseLP, w: Array, error: float) -> Array:
    """Move the non-zero coefficients until the rows that nearly hold exactly do so."""
    residual = lp.residual(w)
    rows = np.abs(residual) <= error * (
        np.abs(lp.target[: lp.data_rows]).mean() + np.abs(lp.matrix) @ np.abs(w)
    )
    columns = w != 0
    columns[lp.columns.b] = True
    w = w.copy()
    w[columns] += _least_squares(lp.matrix[np.ix_(rows, columns)], residual[rows])
    return lp.columns.feasible(w)


def _fit_columns(lp: DenseLP, w: Array, u: Array, error: float) -> Array:
    """Move the duals that have room until the columns at their limits are exactly there."""
    for bound in (lp.lo, lp.hi):
        u = np.where(np.abs(u - bound) <= error * np.abs(bound), bound, u)
    room = np.minimum(u - lp.lo, lp.hi - u)
    rows, weights = room > 0, np.sqrt(room[room > 0])
    correlation, penalised = u @ lp.matrix, lp.columns.penalised
    columns = (w != 0) | (penalised & (np.abs(correlation) > 1))
    columns[lp.columns.b] = True
    wanted = penalised * np.sign(np.where(w != 0, w, correlation)) - correlation
    matrix = lp.matrix[np.ix_(rows, columns)].T * weights
    u[rows] += weights * _least_squares(matrix, wanted[columns])
    return u.clip(lp.lo, lp.hi)


def _bound(lp: DenseLP, u: Array) -> float:
    """Estimate the lower bound that u gives. The check computes the real one."""
    excess = np.abs(correlation := u @ lp.matrix) - lp.columns.penalised
    excess[lp.columns.v] = correlation[lp.columns.v]
    return float(lp.target @ u / (1 + max(excess.max(), 0.0)))


def _least_squares(matrix: Array, right: Array) -> Array:
    if not matrix.size:
        return np.zeros(matrix.shape[1])
    return np.asarray(linalg.lstsq(matrix, right, cond=1e-14, lapack_driver="gelsy")[0])
