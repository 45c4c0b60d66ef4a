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
from kblp._solve.dense.newton import StackedRows, factorise
from kblp._solve.dense.step import Point, step
from kblp._util.numerics import EPS, Array

_MAX_STEPS = 150
_TRIAL_STEPS = 10  # a start that is still far from feasible after these is given up for a safer one
_ENDGAME = 1e-3  # of complementarity: from here on, rounding can matter
_PATIENCE = 3  # steps without progress, once only rounding can be in the way
_LOOSE = 1e-6  # an answer less accurate than this is too far from its limit to be taken there


class _Best:
    """The best primal and the best dual so far. Near rounding they come from different steps.

    An `interim` answer is a step to a better program. Its gap is only estimated, to first order.
    """

    def __init__(self, rows: StackedRows, interim: bool) -> None:
        self._rows, self._interim = rows, interim
        self.objective, self.bound = math.inf, 0.0
        self.u = np.zeros(len(rows.target))

    @property
    def w(self) -> Array:
        return self._rows.origin + self.point.w

    @property
    def gap(self) -> float:
        return 1 - self.bound / self.objective if self.objective else 0.0

    def offer(self, point: Point, residual: Array, imbalance: Array) -> float:
        """Keep what is better, and return the complementarity relative to the cost of the fit.

        That cost leaves out unmet knowledge, so the data are fitted even where ν dwarfs C.
        """
        rows = self._rows
        costs = rows.cost(residual)
        objective = float(costs.sum())
        complementarity = float(np.vdot(point.room, point.excess))
        self.complementarity = complementarity / (objective or 1.0)
        if objective < self.objective:
            self.objective, self.point = objective, point
        # Weak duality, arranged so that large terms cancel before they are rounded.
        slack = np.where(residual > 0, point.room[1], -point.room[0]) * residual
        if rows.cost.curved:
            best = rows.cost.slope(residual)
            on_parabola = (best - point.u) * (residual - rows.q * (best + point.u) / 2)
            slack = np.where(rows.q > 0, on_parabola, slack)
        unbalanced = abs(imbalance @ (rows.origin * rows.penalised + point.w))
        unbalanced += rows.lp.penalty.conjugate(imbalance[rows.penalised])
        closely = complementarity < _ENDGAME * objective
        shrink = 1.0 if self._interim else 1 + rows.dual_excess(point.u, imbalance, closely)
        bound = (objective - slack.sum() - unbalanced) / shrink
        if bound > self.bound:
            self.bound, self.u = bound, point.u
        knowledge = float(costs[rows.lp.data_rows : len(rows.lp.target)].sum())
        fit = objective if self._interim else objective - knowledge
        return complementarity / max(fit, 1e-4 * objective, math.ulp(0))


def solve_interior(
    lp: DenseProgram,
    accuracy: float,
    deadline: float = math.inf,
    start: Start | None = None,
    interim: bool = False,
) -> Answer:
    """Return the best point found: within a relative gap of `accuracy`, if all goes well."""
    if lp.objective(constant := lp.constant_fit()) == 0:
        return Answer(constant, np.zeros(len(lp.target)))
    with np.errstate(all="ignore"):  # a step that breaks down is never the best
        rows, best = _approach(lp, accuracy, deadline, start, interim)
        w = _vertex(rows, best, accuracy, deadline)
    return Answer(w, lp.cost.clip(best.u[: len(lp.target)]))


def _approach(
    lp: DenseProgram, accuracy: float, deadline: float, start: Start | None, interim: bool = False
) -> tuple[StackedRows, _Best]:
    """Follow the central path from the boldest start that works."""
    if start is not None:
        best = _Best(rows := StackedRows(lp, origin=start.w), interim)
        _iterate(rows, _warm_start(rows, start.duals), best, accuracy, deadline, _TRIAL_STEPS)
        if best.gap <= 30 * accuracy or time.monotonic() > deadline:
            return rows, best
    best = _Best(rows := StackedRows(lp, origin=lp.constant_fit()), interim)
    if not _iterate(rows, _cold_start(rows, _modest(rows)), best, accuracy, deadline, _TRIAL_STEPS):
        _iterate(rows, _cold_start(rows, math.inf), best, accuracy, deadline, _MAX_STEPS)
    return rows, best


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


def _cold_start(rows: StackedRows, radius: float) -> Point:
    lo, hi = np.maximum(rows.lo, -radius), np.minimum(rows.hi, radius)
    return _centred(rows, lo, hi, mu=Cost(lo, hi, rows.q)(rows.target).mean())


def _warm_start(rows: StackedRows, duals: Array) -> Point:
    radius = np.maximum(_modest(rows), 2 * np.append(duals, np.zeros(len(rows.bounded))))
    lo, hi = np.maximum(rows.lo, -radius), np.minimum(rows.hi, radius)
    # Most rows should be free to change sides. A few very costly ones must not make all so.
    stakes = np.quantile(((hi - lo) * np.abs(rows.target))[rows.q == 0].tolist() or [0.0], 0.7)
    return _centred(rows, lo, hi, max(stakes, Cost(lo, hi, rows.q)(rows.target).mean() / 4) / 2)


def _centred(rows: StackedRows, lo: Array, hi: Array, mu: float) -> Point:
    """Return a point with room · excess = mu, whose duals suit the residuals within [lo, hi]."""
    residual, scale = rows.target, mu / (hi - lo)
    total = 2 * scale + np.hypot(2 * scale, residual)
    larger = (total + np.abs(residual)) / 2
    near, far = mu / larger, (hi - lo) * larger / total
    u = np.where(residual > 0, hi - near, lo + near)
    room = np.where(residual > 0, [far, near], [near, far])
    room += [lo - rows.lo, rows.hi - hi]
    if rows.cost.curved:  # a parabola says itself what its dual should be
        u = np.where(rows.q > 0, np.clip(rows.cost.slope(residual), lo / 2, hi / 2), u)
        room = np.where(rows.q > 0, [u - rows.lo, rows.hi - u], room)
    # The dual of v ≥ 0 is the slack of that column's constraint, so its size follows from the rest.
    lp = rows.lp
    signed = slice(len(u) - lp.columns.multipliers, len(u))
    pull = u[: len(lp.target), None] * lp.matrix[:, lp.columns.v]
    u[signed] = np.clip(
        np.abs(pull.sum(axis=0)), 0.1 * np.abs(pull).sum(axis=0) + 1e-3, rows.hi[signed] / 2
    )
    room[:, signed] = u[signed], rows.hi[signed] - u[signed]
    return Point(np.zeros(lp.columns.size), u, room, mu / room)


def _iterate(
    rows: StackedRows, point: Point, best: _Best, accuracy: float, deadline: float, trial: int
) -> bool:
    """Step from `point`. Return False for a bad start, still infeasible after `trial` steps."""
    newton = None
    primal_left = dual_left = 1.0  # of the starting infeasibility, in exact arithmetic
    stalled, last_gap, last_unsettled = 0, math.inf, math.inf
    for number in range(_MAX_STEPS):
        residual = rows.target - rows.times(point.w)
        imbalance = rows.transposed_times(point.u)
        unsettled = best.offer(point, residual, imbalance)
        if max(best.gap, unsettled) <= accuracy or time.monotonic() > deadline:
            return True
        if (number == trial and primal_left > 0.1) or not math.isfinite(unsettled):
            return False
        # In exact arithmetic the gap would now be the complementarity, and both would fall.
        # If they do not, only rounding is left in the way.
        blocked = accuracy < best.gap > max(last_gap / 2, 10 * best.complementarity)
        idle = unsettled > 0.9 * last_unsettled and (best.gap <= accuracy or unsettled < 1e-6)
        spent = unsettled < accuracy or unsettled > last_unsettled / 2
        feasible = max(primal_left, dual_left) < 1e-10
        stalled += feasible and ((blocked and spent) or idle)
        if stalled == _PATIENCE:
            return True
        last_gap, last_unsettled = best.gap, unsettled

        newton = factorise(rows, point.weights(rows), after=newton)
        point, move = step(newton, point, residual, imbalance, refine=unsettled < _ENDGAME)
        primal_left, dual_left = primal_left * (1 - move.primal), dual_left * (1 - move.dual)
    return False


def _vertex(rows: StackedRows, best: _Best, accuracy: float, deadline: float) -> Array:
    """Finish the limit that the steps approach, at a relative cost within `accuracy`.

    The coefficients on their way to zero become zero, and so do the residuals on their way there.
    The other coefficients move to bring that about, in the Newton metric.
    """
    lp, point = rows.lp, best.point
    full = lp.columns.feasible(best.w)
    limit = best.objective * (1 + max(accuracy, min(best.gap, 1e-7)))
    residual, scale = lp.residual(full), np.abs(lp.residual(lp.constant_fit())).mean()
    # Aim a hair to the cheap side of zero, or rounding would be charged at a high price.
    level = np.abs(lp.target).clip(np.abs(lp.target[: lp.data_rows]).max())
    safe = -np.sign((rows.lo + rows.hi)[: len(level)]) * 4 * EPS * level
    kinked = rows.q[: len(level)] == 0
    closing = np.where(kinked & (np.abs(residual) < 1e-6 * scale), residual - safe, 0.0)
    # Under l1, room · |α| is about μ for every centre: one of the two vanishes, the other not.
    size = np.abs(full[: 0 if lp.penalty.curved else lp.columns.own])
    room = point.room[:, len(lp.target) : len(lp.target) + len(size)].min(axis=0)
    unit = max(size.max(initial=0.0), scale / rows.largest_entry)
    for caution in (1.0, 1e-3):
        vanishing = np.flatnonzero(size < caution * room * unit)
        w = full.copy()
        w[vanishing] = 0.0
        if accuracy > _LOOSE and lp.objective(w) <= limit:
            return w
        lost = lp.matrix @ (full - w)
        moves = rows.best_matches([lost + closing, lost], vanishing, point.weights(rows))
        w = min(w, *(lp.columns.feasible(w + move) for move in moves), key=lp.objective)
        if (
            limit < lp.objective(w) < 1.01 * limit
            and len(vanishing)
            and time.monotonic() < deadline
        ):
            # At a very high price, the least violation that this leaves is too much.
            kept = np.delete(np.arange(len(w)), vanishing)
            start = Start(w[kept], np.abs(point.u[: len(lp.target)]))
            _, again = _approach(lp.without(vanishing), accuracy / 10, deadline, start)
            w[kept] = again.w
            w = lp.columns.feasible(w)
        if lp.objective(w) <= limit:
            return w
    return full
