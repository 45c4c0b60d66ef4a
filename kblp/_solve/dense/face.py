"""Tell whether a start is still optimal, by looking for duals that show it.

A linear program's optimum stays where it is while the prices move within a range. By complementary
slackness, the start fixes the dual of each row that is off its kink, and Dᵀu in each column that is
in use. That leaves linear equations for the duals of the tight rows. If those rows outnumber the
columns, as they do in a symmetric problem, the freedom that is left is spent on meeting the bounds.
"""

import numpy as np
from numpy.linalg import norm
from scipy import linalg

from kblp._program.dense import Answer, DenseProgram
from kblp._util.numerics import EPS, Array, or_one

_TIGHT = 1e-7  # of a row's unit: what solvers leave of a residual or a term that should be 0
_MOST_TIES = 3  # tight rows per column; with more, the test is no quicker than a solve
_STEPS = 30  # in `_within`, where a few are usual
_LENGTHS = 0.5 ** np.arange(8)


def confirmed(lp: DenseProgram, w: Array, accuracy: float) -> Answer | None:
    """Return w with duals that leave a relative gap within `accuracy`, if any are found."""
    residual = lp.residual(w)
    tight = np.flatnonzero(np.abs(residual) <= _TIGHT * lp.unit * lp.size)
    penalised = lp.columns.penalised
    used = np.abs(w) * lp.matrix.largest > _TIGHT * lp.unit
    used[lp.columns.b] = True
    if lp.curved or not 0 < len(tight) <= _MOST_TIES * len(w):
        return None

    # Each column's Dᵀu must lie between these, which are equal if it is in use.
    least = np.where(used, penalised * np.sign(w), np.where(penalised, -1.0, -np.inf))
    most = np.where(used, least, 1.0 * penalised)
    u = lp.cost.slope(residual)
    u[tight] = 0.0
    fixed = lp.matrix.transposed_times(u)
    rows = lp.matrix.rows(tight)
    particular, free = _solutions(rows[:, used], (most - fixed)[used])

    idle = rows[:, ~used].T
    move = _within(
        np.vstack([free, idle @ free]),
        np.append(lp.lo[tight] - particular, (least - fixed)[~used] - idle @ particular),
        np.append(lp.hi[tight] - particular, (most - fixed)[~used] - idle @ particular),
    )
    u[tight] = lp.cost[tight].clip(particular + free @ move)
    correlations = fixed + u[tight] @ rows
    infeasibility = np.abs(correlations - correlations.clip(least, most)).max()
    objective = lp.objective(w)
    gap = objective - u @ residual - np.delete(w * correlations, lp.columns.b).sum()
    return Answer(w, u) if infeasibility <= accuracy and gap <= accuracy * objective else None


def _solutions(matrix: Array, right: Array) -> tuple[Array, Array]:
    """Return a u with matrixᵀu = right if there is any, and the directions in which it is free."""
    orthogonal, triangle, order = linalg.qr(matrix, pivoting=True, check_finite=False)
    pivots = np.abs(triangle.diagonal())
    rank = np.count_nonzero(pivots > len(matrix) * EPS * pivots[0])
    within = linalg.solve_triangular(triangle[:rank, :rank], right[order[:rank]], "T")
    return orthogonal[:, :rank] @ within, np.asarray(orthogonal[:, rank:])


def _within(matrix: Array, low: Array, high: Array) -> Array:
    """Seek a z with low ≤ matrix·z ≤ high, by Newton steps on the squared excess (Han, 1980)."""
    lengths = or_one(norm(matrix, axis=1))

    def excess(z: Array) -> Array:
        values = matrix @ z
        return np.asarray((values - values.clip(low, high)) / lengths)

    z = np.zeros(matrix.shape[1])
    for _ in range(_STEPS if len(z) else 0):
        before = excess(z)
        beyond = before != 0
        if not beyond.any():
            break
        step = np.linalg.lstsq(matrix[beyond] / lengths[beyond, None], before[beyond])[0]
        moved = min((z - length * step for length in _LENGTHS), key=lambda z: norm(excess(z)))
        if not norm(excess(moved)) < norm(before):
            break
        z = moved
    return z
