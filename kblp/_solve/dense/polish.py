"""Restore the digits that a general solver's answer has lost.

Solvers drop tiny kernel values, stop at absolute tolerances and print few digits. A large ν
multiplies each of these errors. But they name the right vertex, and least squares on its rows and
columns, from the untruncated kernel, finds that vertex to full precision.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from kblp._program.dense import Answer, DenseProgram
from kblp._util.numerics import Array, Mask
from kblp_backends.solution_files import PRINTED_RELATIVE

_ERRORS = (1e-11, 1e-9, 1e-7, 1e-5)  # how wrong, relatively, the solver's numbers may be
# Sizes of a term of f, where the targets are of order 1.
_ROUNDING = 1e-14
_RESIDUE = 1e-8


def polish(lp: DenseProgram, answer: Answer) -> Answer:
    """Return the answer, corrected if that improves it."""
    w = lp.columns.feasible(answer.w)
    # An interior point leaves a residue in each column whose Dᵀu is short of the penalty's slope.
    spare = lp.columns.penalised * (1 - np.abs(answer.u @ lp.matrix.entries))
    residue = _ROUNDING if lp.penalty.curved else spare.clip(_ROUNDING, _RESIDUE)
    w[np.abs(w) * np.abs(lp.matrix.entries).max(axis=0) < residue] = 0.0
    if not lp.curved:
        w = _at_its_vertex(lp, w)
    return _on_its_face(lp, w, lp.cost.clip(answer.u))


def polish_primal(lp: DenseProgram, w: Array) -> Array:
    """Return the best of w and its corrections.

    Under an offset in y, a printed intercept has few digits left that matter, and its error would
    hide which rows hold exactly. So it is found again first, and the offset is taken out.
    """
    origin = lp.constant_fit()
    reach = PRINTED_RELATIVE * abs(w[lp.columns.b])
    centred = replace(lp, target=lp.residual(origin))
    w = _with_best_intercept(centred, lp.columns.feasible(w) - origin, reach)
    return origin + _at_its_vertex(centred, w)


def _with_best_intercept(lp: DenseProgram, w: Array, reach: float) -> Array:
    """Move the intercept by at most `reach`, to where the objective is least."""
    from scipy.optimize import minimize_scalar  # slow to import

    step = np.zeros(len(w))
    step[lp.columns.b] = reach

    def cost(share: float) -> float:
        return lp.objective(w + share * step)

    share = minimize_scalar(cost, bounds=(-1, 1), options={"xatol": _ERRORS[0]}).x
    return np.asarray(w + share * step) if cost(share) < cost(0.0) else w


def _at_its_vertex(lp: DenseProgram, w: Array) -> Array:
    """Move the non-zero coefficients until the rows that nearly hold exactly do so."""
    residual = lp.residual(w)
    sizes = np.abs(lp.target[: lp.data_rows]).mean() + np.abs(lp.matrix.entries) @ np.abs(w)
    columns = w != 0
    columns[lp.columns.b] = True
    candidates = [w]
    for error in _ERRORS:
        rows = np.abs(residual) <= error * sizes
        moved = w.copy()
        moved[columns] += _least_squares(lp.matrix.entries[np.ix_(rows, columns)], residual[rows])
        candidates.append(lp.columns.feasible(moved))
    return min(candidates, key=lp.objective)


def _on_its_face(lp: DenseProgram, w: Array, u: Array) -> Answer:
    """Solve the KKT conditions on the active rows and columns."""
    penalised = lp.columns.penalised
    squared = penalised & lp.penalty.curved
    q = np.broadcast_to(lp.cost.q, len(u))
    primal_residual = lp.residual(w) - q * u
    dual_residual = penalised * lp.penalty.slope(w) - u @ lp.matrix.entries
    size = np.abs(lp.target[: lp.data_rows]).mean() or 1.0
    rows = (lp.lo < u) & (u < lp.hi) & (np.abs(primal_residual) < _ERRORS[-1] * size)
    columns = (w != 0) | squared
    columns[lp.columns.b] = True
    matrix = lp.matrix.entries[np.ix_(rows, columns)]
    step = _newton_step(
        matrix, q[rows], squared[columns], primal_residual[rows], dual_residual[columns]
    )
    moved = np.append(w, u)
    moved[np.append(columns, rows)] += step
    better = Answer(lp.columns.feasible(moved[: len(w)]), lp.cost.clip(moved[len(w) :]))
    # Between rows that nearly coincide, the step can ruin the duals and hardly move the objective.
    widening = estimated_gap(lp, better) - estimated_gap(lp, Answer(w, u))
    return better if widening <= _ERRORS[1] * lp.objective(w) else Answer(w, u)


def _newton_step(matrix: Array, q: Array, squared: Mask, primal: Array, dual: Array) -> Array:
    """Solve matrix·dw + q·du = primal and matrixᵀdu − squared·dw = dual; return dw, then du.

    A QR of each kind of row leaves no more of them than there are columns. Without it, the time
    would grow as the cube of a mesh's size.
    """
    size = matrix.shape[1]
    curved = q > 0
    root = np.sqrt(np.where(curved, q, 1.0))
    kinds = [linalg.qr(matrix[own] / root[own, None], mode="economic") for own in (~curved, curved)]
    (kinked_span, kinked), (curved_span, smooth) = kinds
    reduced = np.vstack([kinked, smooth])
    curvature = np.repeat([0.0, 1.0], [len(kinked), len(smooth)])
    system = np.block([[reduced, np.diag(curvature)], [np.diag(-1.0 * squared), reduced.T]])
    scaled = primal / root
    within = scaled[curved] @ curved_span
    step = _least_squares(system, np.concatenate([scaled[~curved] @ kinked_span, within, dual]))
    dw, on_kinks, on_curves = np.split(step, [size, size + len(kinked)])
    du = np.empty(len(q))
    du[~curved] = kinked_span @ on_kinks
    du[curved] = scaled[curved] + curved_span @ (on_curves - within)
    return np.append(dw, du / root)


def estimated_gap(lp: DenseProgram, answer: Answer) -> float:
    """Estimate the duality gap. The check computes the real one."""
    penalised = lp.columns.penalised
    correlation = answer.u @ lp.matrix.entries
    violation = np.abs(correlation) - np.where(penalised, lp.penalty.hi, 0.0)
    violation[lp.columns.v] = correlation[lp.columns.v]
    conjugates = lp.cost.conjugate(answer.u) + lp.penalty.conjugate(correlation[penalised])
    bound = (lp.target @ answer.u - conjugates) / (1 + violation.max(initial=0.0))
    return abs(lp.objective(answer.w) - float(bound))  # only infeasible duals overshoot


def _least_squares(matrix: Array, right: Array) -> Array:
    return linalg.lstsq(matrix, right, cond=1e-14, lapack_driver="gelsy")[0]
