"""A primal-dual interior-point method for dense rows with slopes.

This is the Frisch–Newton method of quantile regression (Portnoy and Koenker, 1997), with
Mehrotra's predictor and corrector and Gondzio's centrality correctors. Each |αⱼ| and each bound
vⱼ ≥ 0 is one more row, of the identity, so that every row is treated alike: its dual u lies in
[lo, hi], and its residual is split into a negative and a positive part.

Arrays of shape (2, rows) hold such pairs. `room` is (u − lo, hi − u), `parts` is the residual's
(negative, positive) part, and at the optimum room · parts = 0.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from kblp._program.dense import Answer, DenseLP, Start, row_costs
from kblp._solve.dense.newton import NewtonSystem, Qr, StackedRows, factorise, refined
from kblp._util.inputs import EPS, Array

_MAX_STEPS = 150
_TRIAL_STEPS = 10  # a start that is still far from feasible after these is given up for a safer one
_ENDGAME = 1e-3  # of complementarity: from here on, rounding can matter
_PATIENCE = 3  # steps without progress, once only rounding can be in the way
_CORRECTORS = 2
_LOOSE = 1e-6  # an answer less accurate than this is too far from its limit to be taken there
_SIGN = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class _Point:
    """An iterate, or a direction from one."""

    w: Array
    u: Array  # kept beside room: lo + room[0] would lose its digits in a wide box
    room: Array
    parts: Array

    @property
    def weights(self) -> Array:
        """Each row's weight in the Newton matrix."""
        return np.asarray(1 / (self.parts / self.room).sum(axis=0))

    def moved(self, direction: "_Point", primal: float, dual: float, rows: StackedRows) -> "_Point":
        u, room = self.u + dual * direction.u, self.room + dual * direction.room
        # Rounding lets the two drift apart. Near a bound room has the digits, and elsewhere u.
        from_room = np.where(room[0] < room[1], rows.lo + room[0], rows.hi - room[1])
        u = np.where(room.min(axis=0) < 2 * np.abs(u), from_room, u)
        return _Point(self.w + primal * direction.w, u, room, self.parts + primal * direction.parts)

    def reach(self, direction: "_Point") -> tuple[float, float]:
        """Return the longest primal and dual steps, up to 1, that stay inside."""
        primal = -float((direction.parts / self.parts).min())
        dual = -float((direction.room / self.room).min())
        return 1 / max(primal, 1.0), 1 / max(dual, 1.0)

    def products(self, direction: "_Point", primal: float, dual: float) -> Array:
        return (self.room + dual * direction.room) * (self.parts + primal * direction.parts)


class _Best:
    """The best primal and the best dual so far. Near rounding they come from different steps."""

    def __init__(self, rows: StackedRows) -> None:
        self._rows = rows
        self.objective, self.bound = math.inf, 0.0
        self.u = np.zeros(len(rows.target))

    @property
    def w(self) -> Array:
        return self._rows.origin + self.point.w

    @property
    def gap(self) -> float:
        return 1 - self.bound / self.objective if self.objective else 0.0

    def offer(self, point: _Point, residual: Array, imbalance: Array) -> float:
        """Keep what is better, and return the complementarity relative to the cost of the fit.

        That cost leaves out unmet knowledge, so the data are fitted even where ν dwarfs C.
        """
        rows = self._rows
        costs = row_costs(residual, rows.lo, rows.hi)
        objective = float(costs.sum())
        complementarity = float(np.vdot(point.room, point.parts))
        self.complementarity = complementarity / (objective or 1.0)
        if objective < self.objective:
            self.objective, self.point = objective, point
        slack = np.where(residual > 0, point.room[1], -point.room[0]) @ residual
        excess = rows.dual_excess(
            point.u, imbalance, closely=complementarity < _ENDGAME * objective
        )
        bound = (objective - slack - abs(imbalance @ (rows.origin * rows.penalised + point.w))) / (
            1 + excess
        )
        if bound > self.bound:
            self.bound, self.u = bound, point.u
        fit = objective - float(costs[rows.lp.data_rows : len(rows.lp.target)].sum())
        return complementarity / max(fit, 1e-4 * objective, math.ulp(0))


def solve_interior(
    lp: DenseLP, accuracy: float, deadline: float = math.inf, start: Start | None = None
) -> Answer:
    """Return the best point found: within a relative gap of `accuracy`, if all goes well."""
    if lp.objective(constant := lp.constant_fit()) == 0:
        return Answer(constant, np.zeros(len(lp.target)))
    with np.errstate(all="ignore"):  # a step that breaks down is never the best
        rows, best = _approach(lp, accuracy, deadline, start)
        w = _vertex(rows, best, accuracy, deadline)
    return Answer(w, np.clip(best.u[: len(lp.target)], lp.lo, lp.hi))


def _approach(
    lp: DenseLP, accuracy: float, deadline: float, start: Start | None
) -> tuple[StackedRows, _Best]:
    """Follow the central path from the boldest start that works."""
    if start is not None:
        best = _Best(rows := StackedRows(lp, origin=start.w))
        _iterate(rows, _warm_start(rows, start.duals), best, accuracy, deadline, _TRIAL_STEPS)
        if best.gap <= 30 * accuracy or time.monotonic() > deadline:
            return rows, best
    best = _Best(rows := StackedRows(lp, origin=lp.constant_fit()))
    if not _iterate(rows, _cold_start(rows, _modest(rows)), best, accuracy, deadline, _TRIAL_STEPS):
        _iterate(rows, _cold_start(rows, math.inf), best, accuracy, deadline, _MAX_STEPS)
    return rows, best


def _modest(rows: StackedRows) -> float:
    """Return a likely size for any dual.

    Most knowledge can be met, and then its duals end near those of the data, far below its price.
    Starting there halves the number of steps.
    """
    return 5 * max(float((rows.hi - rows.lo)[: rows.lp.data_rows].max()), 1.0)


def _cold_start(rows: StackedRows, radius: float) -> _Point:
    lo, hi = np.maximum(rows.lo, -radius), np.minimum(rows.hi, radius)
    return _centred(rows, lo, hi, mu=row_costs(rows.target, lo, hi).mean())


def _warm_start(rows: StackedRows, duals: Array) -> _Point:
    radius = np.maximum(_modest(rows), 2 * np.append(duals, np.zeros(len(rows.bounded))))
    lo, hi = np.maximum(rows.lo, -radius), np.minimum(rows.hi, radius)
    # Most rows should be free to change sides. A few very costly ones must not make all so.
    stakes = float(np.quantile((hi - lo) * np.abs(rows.target), 0.7))
    return _centred(rows, lo, hi, mu=max(stakes, row_costs(rows.target, lo, hi).mean() / 4) / 2)


def _centred(rows: StackedRows, lo: Array, hi: Array, mu: float) -> _Point:
    """Return a point with room · parts = mu, whose duals suit the residuals within [lo, hi]."""
    residual, scale = rows.target, mu / (hi - lo)
    total = 2 * scale + np.hypot(2 * scale, residual)
    larger = (total + np.abs(residual)) / 2
    near, far = mu / larger, (hi - lo) * larger / total
    u = np.where(residual > 0, hi - near, lo + near)
    room = np.where(residual > 0, [far, near], [near, far])
    room += [lo - rows.lo, rows.hi - hi]
    # The dual of v ≥ 0 is the slack of that column's constraint, so its size follows from the rest.
    lp = rows.lp
    signed = slice(len(u) - lp.columns.multipliers, len(u))
    pull = u[: len(lp.target), None] * lp.matrix[:, lp.columns.v]
    u[signed] = np.clip(
        np.abs(pull.sum(axis=0)), 0.1 * np.abs(pull).sum(axis=0) + 1e-3, rows.hi[signed] / 2
    )
    room[:, signed] = u[signed], rows.hi[signed] - u[signed]
    return _Point(np.zeros(lp.columns.size), u, room, mu / room)


def _iterate(
    rows: StackedRows, point: _Point, best: _Best, accuracy: float, deadline: float, trial: int
) -> bool:
    """Step from `point`. Return False for a bad start, still infeasible after `trial` steps."""
    newton = None
    primal_left = dual_left = 1.0  # of the starting infeasibility, in exact arithmetic
    stalled, last_gap, last_unsettled = 0, math.inf, math.inf
    for step in range(_MAX_STEPS):
        residual = rows.target - rows.times(point.w)
        imbalance = rows.transposed_times(point.u)
        unsettled = best.offer(point, residual, imbalance)
        if max(best.gap, unsettled) <= accuracy or time.monotonic() > deadline:
            return True
        if (step == trial and primal_left > 0.1) or not math.isfinite(unsettled):
            return False
        # In exact arithmetic the gap would now be the complementarity, and both would fall.
        blocked = accuracy < best.gap > max(last_gap / 2, 10 * best.complementarity)
        idle = unsettled > 0.9 * last_unsettled and (best.gap <= accuracy or unsettled < 1e-6)
        spent = unsettled < accuracy or unsettled > last_unsettled / 2
        feasible = max(primal_left, dual_left) < 1e-10
        stalled += feasible and ((blocked and spent) or idle)
        if stalled == _PATIENCE:
            return True
        last_gap, last_unsettled = best.gap, unsettled

        newton = factorise(rows, point.weights, after=newton)
        direction = _direction(newton, point, residual, imbalance, refine=unsettled < _ENDGAME)
        # A short step means a poorly centred point, so it stays further from the boundary.
        primal, dual = (length * (0.9 + 0.095 * length) for length in point.reach(direction))
        point = point.moved(direction, primal, dual, rows)
        primal_left, dual_left = primal_left * (1 - primal), dual_left * (1 - dual)
    return False


def _direction(
    newton: NewtonSystem, point: _Point, residual: Array, imbalance: Array, refine: bool
) -> _Point:
    """Return the predictor-corrector direction."""
    products = point.room * point.parts
    mismatch = residual + point.parts[0] - point.parts[1]

    def complete(change: Array, dw: Array, du: Array) -> _Point:
        room = _SIGN * du
        return _Point(dw, du, room, (change - point.parts * room) / point.room)

    def towards(change: Array) -> _Point:
        """Return the Newton direction that alters room · parts by `change`."""
        pull = change / point.room
        return complete(change, *newton.solve(mismatch + pull[0] - pull[1], -imbalance))

    affine = towards(-products)
    mu = products.mean()
    lengths = point.reach(affine)
    goal = mu * min(point.products(affine, *lengths).mean() / mu, 1.0) ** 3
    trust = min(1.0, 2 * min(lengths))  # a predictor that is cut short says little about curvature
    change = goal - products - trust * affine.room * affine.parts
    best = towards(change)
    lengths = point.reach(best)
    for _ in range(_CORRECTORS):
        if min(lengths) > 0.9:
            break
        hoped = point.products(best, *(min(1.0, 1.2 * length + 0.2) for length in lengths))
        push = np.maximum(np.clip(hoped, 0.1 * goal, 10 * goal) - hoped, -10 * goal)
        trial = towards(change + push)
        if sum(longer := point.reach(trial)) < 1.01 * sum(lengths):
            break
        change, best, lengths = change + push, trial, longer
    if not refine and not isinstance(newton, Qr):
        return best
    return complete(change, *refined(newton, best.w, best.u, -imbalance))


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
    safe = (
        -np.sign(lp.lo + lp.hi)
        * 4
        * EPS
        * np.abs(lp.target).clip(np.abs(lp.target[: lp.data_rows]).max())
    )
    closing = np.where(np.abs(residual) < 1e-6 * scale, residual - safe, 0.0)
    # room · |α| is about mu for every centre: one of the two vanishes, and the other does not.
    size = np.abs(full[: lp.columns.centers])
    room = point.room[:, len(lp.target) : len(lp.target) + len(size)].min(axis=0)
    unit = max(size.max(), scale / rows.largest_entry)
    for caution in (1.0, 1e-3):
        vanishing = np.flatnonzero(size < caution * room * unit)
        w = full.copy()
        w[vanishing] = 0.0
        if accuracy > _LOOSE and lp.objective(w) <= limit:
            return w
        lost = lp.matrix @ (full - w)
        steps = rows.best_matches([lost + closing, lost], vanishing, point.weights)
        w = min(w, *(lp.columns.feasible(w + step) for step in steps), key=lp.objective)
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
