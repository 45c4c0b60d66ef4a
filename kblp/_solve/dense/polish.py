"""Restore the digits that a general solver's answer has lost.

Solvers drop tiny kernel values, stop at absolute tolerances and print few digits. A large ν
multiplies each of these errors. But they name the right vertex, and least squares on its rows and
columns, from the untruncated kernel, finds that vertex to full precision.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from kblp._program.dense import Answer, DenseProgram
from kblp._util.numerics import Array

_ERRORS = (1e-11, 1e-9, 1e-7, 1e-5)  # how wrong, relatively, the solver's numbers may be
_PRINTED = 1e-7  # the relative error of a number that CBC has printed


def polish(lp: DenseProgram, answer: Answer, accuracy: float) -> Answer:
    """Return the answer, with its primal and its dual each replaced if that improves them."""
    w, u = lp.columns.feasible(answer.w), lp.cost.clip(answer.u)
    w[np.abs(w) * np.abs(lp.matrix).max(axis=0) < 1e-14] = 0.0
    if lp.curved:
        return _on_its_face(lp, w, u)
    best_w, best_u = w, u
    for error in _ERRORS:
        if _bound(lp, best_u) >= (1 - accuracy) * lp.objective(best_w):
            break
        best_w = min(best_w, _fit_rows(lp, w, error), key=lp.objective)
        best_u = max(best_u, _fit_columns(lp, best_w, u, error), key=lambda u: _bound(lp, u))
    return Answer(best_w, best_u)


def polish_primal(lp: DenseProgram, w: Array) -> Array:
    """Return the best of w and its corrections.

    Under an offset in y, a printed intercept has few digits left that matter, and its error would
    hide which rows hold exactly. So it is found again first, and the offset is taken out.
    """
    origin = lp.constant_fit()
    reach = _PRINTED * abs(w[lp.columns.b])
    centred = replace(lp, target=lp.residual(origin))
    w = _with_best_intercept(centred, lp.columns.feasible(w) - origin, reach)
    corrected = (_fit_rows(centred, w, error) for error in _ERRORS)
    return origin + min(w, *corrected, key=centred.objective)


def _with_best_intercept(lp: DenseProgram, w: Array, reach: float) -> Array:
    """Move the intercept by at most `reach`, to where the objective is least."""
    from scipy.optimize import minimize_scalar  # slow to import

    step = reach * (np.arange(len(w)) == lp.columns.b)
    residual = lp.residual(w)
    change = lp.matrix @ step

    def cost(share: float) -> float:
        return float(lp.cost(residual - share * change).sum())

    share = minimize_scalar(cost, bounds=(-1, 1), options={"xatol": _ERRORS[0]}).x
    return np.asarray(w + share * step) if cost(share) < cost(0.0) else w


def _fit_rows(lp: DenseProgram, w: Array, error: float) -> Array:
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


def _fit_columns(lp: DenseProgram, w: Array, u: Array, error: float) -> Array:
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


def _on_its_face(lp: DenseProgram, w: Array, u: Array) -> Answer:
    """Solve a quadratic program's conditions of optimality on the rows and columns in play."""
    penalised, residual = lp.columns.penalised, lp.residual(w)
    q, size = np.broadcast_to(lp.cost.q, len(u)), np.abs(lp.target[: lp.data_rows]).mean() or 1.0
    rows = (lp.lo < u) & (u < lp.hi) & (np.abs(residual - q * u) < _ERRORS[-1] * size)
    columns = (w != 0) | (penalised & lp.penalty.curved)
    columns[lp.columns.b] = True
    matrix, bend = lp.matrix[np.ix_(rows, columns)], (penalised * lp.penalty.curved)[columns]
    system = np.block([[matrix, np.diag(q[rows])], [-np.diag(1.0 * bend), matrix.T]])
    wanted = (penalised * lp.penalty.slope(w) - u @ lp.matrix)[columns]
    step = _least_squares(system, np.append((residual - q * u)[rows], wanted))
    better_w, better_u = w.copy(), u.copy()
    better_w[columns] += step[: columns.sum()]
    better_u[rows] += step[columns.sum() :]
    better = Answer(lp.columns.feasible(better_w), lp.cost.clip(better_u))
    return better if lp.objective(better.w) <= lp.objective(w) * (1 + _ERRORS[1]) else Answer(w, u)


def _bound(lp: DenseProgram, u: Array) -> float:
    """Estimate the lower bound that u gives. The check computes the real one."""
    excess = np.abs(correlation := u @ lp.matrix) - lp.columns.penalised
    excess[lp.columns.v] = correlation[lp.columns.v]
    return float(lp.target @ u / (1 + max(excess.max(), 0.0)))


def _least_squares(matrix: Array, right: Array) -> Array:
    if not matrix.size:
        return np.zeros(matrix.shape[1])
    return np.asarray(linalg.lstsq(matrix, right, cond=1e-14, lapack_driver="gelsy")[0])
