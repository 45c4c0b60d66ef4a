"""A primal-dual interior-point method for dense rows: where it starts, and when it stops.

This is the Frisch–Newton method of quantile regression (Portnoy and Koenker, 1997). The penalty on
each coefficient and each bound v ≥ 0 is one more row, of the identity, so that every row is treated
alike. `step` has the equations.
"""

import math
import time

import numpy as np

from kblp._families.cost import Cost
from kblp._program.dense import Answer, DenseProgram, Start
from kblp._solve.dense.newton import StackedRows, factorise, refined
from kblp._solve.dense.step import Point, step
from kblp._util.numerics import EPS, Array, Indices

_MAX_STEPS = 150  # runs that converge take a few dozen
_TRIAL_STEPS = 10  # a start that is still far from feasible after these is given up for a safer one
_WARM = 1 / 8  # of the usual μ, for a start near the answer; it saves a fifth of the steps
_ENDGAME = 1e-3  # of relative complementarity: from here on, rounding can matter
_PATIENCE = 3  # steps without progress, once only rounding can be in the way
_ROUGH = 1e-6  # a less accurate answer only leads to the next round, so its gap may be an estimate
# But duals that price other columns must have Dᵀu right to this share of its limit. Those of an
# early step can show a small gap and be far off, and then rounds fetch centres at random, for ever.
_PRICING = 3e-3


class _Path:
    """Follows the central path, and keeps the best primal and the best dual on it.

    Near rounding the two come from different steps.

    Attributes
    ----------
    accuracy, deadline
        The relative gap, and the time, at which to stop.
    point, objective
        The best primal iterate, and its cost.
    u, bound
        The best duals, and the lower bound that they give.
    """

    def __init__(self, lp: DenseProgram, origin: Array, accuracy: float, deadline: float) -> None:
        self.rows = StackedRows(lp, origin)
        self.accuracy = accuracy
        self.deadline = deadline
        self.objective = math.inf
        self.bound = 0.0
        self.u = np.zeros(len(self.rows.target))

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        return 1 - self.bound / self.objective if self.objective else 0.0

    @property
    def w(self) -> Array:
        """The best coefficients."""
        return self.rows.lp.columns.feasible(self.rows.origin + self.point.w)

    def follow(self, point: Point, trial: int = _TRIAL_STEPS) -> bool:
        """Step from a point. Return False if still infeasible after `trial` steps."""
        rows = self.rows
        infeasibility = np.ones(2)  # primal and dual, as shares of the start's, but for rounding
        stalled = 0
        before = math.inf
        for number in range(_MAX_STEPS):
            residual = rows.target - rows.times(point.w)
            dual_residual = rows.transposed_times(point.u)
            complementarity = self._record(point, residual, dual_residual)
            if max(self.gap, complementarity) <= self.accuracy or time.monotonic() > self.deadline:
                return True
            if (number == trial and infeasibility[0] > 0.1) or not math.isfinite(complementarity):
                return False
            # At a feasible point the gap should be the complementarity, and both should fall.
            # If they do not, only rounding is left in the way.
            if infeasibility.max() < 1e-10 and (
                complementarity < self.accuracy or before / 2 < complementarity < 1e-6
            ):
                stalled += 1
            if stalled == _PATIENCE:
                return True
            before = complementarity

            newton = factorise(rows, point.weights(rows))
            refine = complementarity < _ENDGAME
            point, lengths = step(newton, point, residual, dual_residual, refine)
            infeasibility *= 1 - lengths
        return False

    def _record(self, point: Point, residual: Array, dual_residual: Array) -> float:
        """Keep what is better, and return the complementarity relative to the cost of the fit.

        Unless the answer may be rough, that cost leaves out unmet knowledge, so that the data are
        fitted even where ν dwarfs C.
        """
        rows = self.rows
        costs = rows.cost(residual)
        objective = float(costs.sum())
        complementarity = float(point.complementarity.sum())
        if objective < self.objective:
            self.objective = objective
            self.point = point
        # Weak duality, as each row's share of the gap, so that large terms cancel before rounding.
        gaps = np.where(residual > 0, point.slack[1], -point.slack[0]) * residual
        if rows.cost.curved:
            best = rows.cost.slope(residual)
            on_parabola = (best - point.u) * (residual - rows.q * (best + point.u) / 2)
            gaps = np.where(rows.q > 0, on_parabola, gaps)
        penalised = rows.lp.columns.penalised
        error = abs(dual_residual @ (rows.origin * penalised + point.w))
        error += rows.lp.penalty.conjugate(dual_residual[penalised])
        bound = objective - gaps.sum() - error
        fit = objective
        if self.accuracy <= _ROUGH:
            endgame = complementarity < _ENDGAME * objective
            bound /= 1 + rows.dual_infeasibility(point.u, dual_residual, endgame)
            fit -= costs[rows.lp.data_rows : len(rows.lp.target)].sum()
        elif rows.lp.lacks_columns and np.abs(dual_residual).max() > _PRICING:
            bound = 0.0
        # Far from feasible duals the bound is only a guess, which a cheaper point can refute.
        if bound > self.bound or self.gap < -max(self.accuracy, _ROUGH):
            self.bound = bound
            self.u = point.u
        return complementarity / max(fit, 1e-4 * objective, math.ulp(0))


def solve_interior(
    lp: DenseProgram, accuracy: float, deadline: float = math.inf, start: Start | None = None
) -> Answer:
    """Return the best point found: within a relative gap of `accuracy`, if all goes well."""
    if lp.objective(lp.constant_fit()) == 0:
        return Answer(lp.constant_fit(), np.zeros(len(lp.target)))
    with np.errstate(all="ignore"):  # a step that breaks down is never the best
        path = _from_boldest_start(lp, accuracy, deadline, start)
        # A rough answer is purified only so that its unused columns can be dropped.
        drops = lp.lacks_columns or lp.matrix.reads_entries
        w = _purified(path) if accuracy <= _ROUGH or drops else path.w
    return Answer(w, lp.cost.clip(path.u[: len(lp.target)]))


def _from_boldest_start(
    lp: DenseProgram, accuracy: float, deadline: float, start: Start | None
) -> _Path:
    """Try a warm start, then a cold one with modest duals, then one with duals of any size."""
    if start is not None:
        path = _Path(lp, start.w, accuracy, deadline)
        expected = np.pad(start.duals, (0, len(path.rows.bounded)))
        path.follow(_start(path.rows, np.maximum(_modest(path.rows), 2 * expected), _WARM))
        if path.gap <= 30 * accuracy or time.monotonic() > deadline:
            return path
    path = _Path(lp, lp.constant_fit(), accuracy, deadline)
    if not path.follow(_start(path.rows, _modest(path.rows))):
        path.follow(_start(path.rows, math.inf), _MAX_STEPS)
    return path


def _modest(rows: StackedRows) -> float:
    """Return a likely size for any dual.

    Most knowledge can be met, and then its duals end near those of the data, far below its price.
    Starting there halves the number of steps.
    """
    data = slice(rows.lp.data_rows)
    if not rows.cost.curved:
        return 5 * max(float((rows.hi - rows.lo)[data].max()), 1.0)
    slopes = np.abs(rows.cost.slope(rows.target)[data]).max()
    return 10 * max(float(slopes), rows.lp.penalty.typical(np.abs(rows.target[data]).mean() or 1.0))


def _start(rows: StackedRows, radius: Array | float, share: float = 1.0) -> Point:
    """Return a perfectly centred point at the origin, with duals within `radius`.

    The duals suit the residuals, and μ is a `share` of what a row then costs on average.
    """
    lo = np.maximum(rows.lo, -radius)
    hi = np.minimum(rows.hi, radius)
    residual = rows.target
    mu = share * Cost(lo, hi, rows.q)(residual).mean()
    # Solve slack · parts = μ, where the parts differ by the residual, without cancellation.
    least = 2 * mu / (hi - lo)
    total = least + np.hypot(least, residual)
    larger = (total + np.abs(residual)) / 2
    near = mu / larger
    far = (hi - lo) * larger / total
    u = np.where(residual > 0, hi - near, lo + near)
    slack = np.where(residual > 0, [far, near], [near, far])
    slack += [lo - rows.lo, rows.hi - hi]
    if rows.cost.curved:  # a parabola says itself what its dual should be
        u = np.where(rows.q > 0, np.clip(rows.cost.slope(residual), lo / 2, hi / 2), u)
        slack = np.where(rows.q > 0, [u - rows.lo, rows.hi - u], slack)
    return Point(np.zeros(rows.lp.columns.size), u, slack, mu / slack)


def _purified(path: _Path) -> Array:
    """Finish the limit that the steps approach, at a relative cost within the accuracy.

    The coefficients on their way to zero become zero, and so do the residuals on their way there.
    The other coefficients move to bring that about, in the Newton metric.
    """
    rows = path.rows
    lp = rows.lp
    full = path.w
    residual = lp.residual(full)
    scale = np.abs(lp.residual(lp.constant_fit())).mean()
    # Aim a hair to the cheap side of zero, or rounding would be charged at a high price.
    level = np.abs(lp.target).clip(np.abs(lp.target[: lp.data_rows]).max())
    safe = -np.sign((rows.lo + rows.hi)[: len(level)]) * 4 * EPS * level
    kinked = rows.q[: len(level)] == 0
    closing = np.where(kinked & (np.abs(residual) < 1e-6 * scale), residual - safe, 0.0)
    # Under l1, slack · |α| is about μ for every centre: one of the two vanishes, the other not.
    size = np.abs(full[: 0 if lp.penalty.curved else lp.columns.own])
    slack = path.point.slack[:, len(level) : len(level) + len(size)].min(axis=0)
    unit = max(size.max(initial=0.0), scale / lp.matrix.largest)
    allowed = path.objective * (1 + max(path.accuracy, min(path.gap, 1e-7)))
    for caution in (1.0, 1e-3):
        vanishing = np.flatnonzero(size < caution * slack * unit)
        w = _without(vanishing, full, closing, path)
        if lp.objective(w) <= allowed:
            return w
    # Among rows that nearly coincide, one step cannot tell which bind. A whole solve can.
    if len(vanishing) and max(path.accuracy, path.gap) <= _ROUGH:
        w = _solved_without(vanishing, path)
    return w if lp.objective(w) <= allowed else full


def _solved_without(vanishing: Indices, path: _Path) -> Array:
    lp = path.rows.lp
    kept = np.delete(np.arange(lp.columns.size), vanishing)
    start = Start(path.w[kept], np.abs(path.u[: len(lp.target)]))
    w = np.zeros(lp.columns.size)
    w[kept] = _from_boldest_start(lp.without(vanishing), path.accuracy, path.deadline, start).w
    return w


def _without(vanishing: Indices, full: Array, closing: Array, path: _Path) -> Array:
    """Zero some coefficients, and let the others make up for them, with `closing` or without."""
    lp = path.rows.lp
    w = full.copy()
    w[vanishing] = 0.0
    kept = np.delete(np.arange(len(w)), vanishing)
    zero = np.zeros(len(kept))
    weights = np.delete(path.point.weights(path.rows), len(lp.target) + vanishing)
    newton = factorise(StackedRows(lp.without(vanishing), zero), weights)
    lost = lp.matrix.times(full - w)
    candidates = [w]
    rough = path.accuracy > _ROUGH
    for change in [lost] if rough else [lost + closing, lost]:
        dw, du = newton.solve(np.append(change, zero[1:]), zero)
        if not rough:
            dw, du = refined(newton, dw, du, zero)
        moved = w.copy()
        moved[kept] += dw
        candidates.append(lp.columns.feasible(moved))
    return min(candidates, key=lp.objective)
