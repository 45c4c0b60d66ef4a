"""One step of the interior-point method.

Every row has a dual u in [lo, hi], and a residual r. At the optimum, r − q·u is zero unless u is
at a bound: it may be negative where u = lo, and positive where u = hi. To write that as equations,
each row gets two pairs of positive numbers, held in arrays of shape (2, rows):

    room   = (u − lo, hi − u)
    excess = the (negative, positive) parts of r − q·u

The optimum then solves three equations:

    balance           Dᵀu = 0
    residuals         target − D·w − q·u = excess[1] − excess[0]
    complementarity   room · excess = 0, entry by entry

The method keeps all four numbers positive, and takes Newton steps towards room · excess = μ for
an ever smaller μ.
"""

from dataclasses import dataclass

import numpy as np

from kblp._solve.dense.newton import NewtonSystem, Qr, StackedRows, refined
from kblp._util.numerics import Array

_CORRECTORS = 2  # each costs one more solve with the same factorisation; a third rarely pays
_SIGN = np.array([[1.0], [-1.0]])  # how u changes the two entries of room


@dataclass(frozen=True)
class Point:
    """An iterate, or a direction from one."""

    w: Array
    u: Array  # kept beside room: lo + room[0] would lose its digits in a wide box
    room: Array
    excess: Array

    def weights(self, rows: StackedRows) -> Array:
        """Return each row's weight in the Newton matrix."""
        return np.asarray(1 / ((self.excess / self.room).sum(axis=0) + rows.q))


@dataclass(frozen=True)
class Move:
    """A direction, and how far w and the duals can each follow it, up to 1, and stay inside."""

    direction: Point
    primal: float
    dual: float

    @property
    def shorter(self) -> float:
        """The shorter of the two lengths."""
        return min(self.primal, self.dual)


def step(
    newton: NewtonSystem, point: Point, residual: Array, imbalance: Array, refine: bool
) -> tuple[Point, Move]:
    """Return the next iterate, and the move that led to it. `refine` corrects for rounding."""
    stepper = _Stepper(newton, point, residual, imbalance)
    change, move = stepper.corrected(*stepper.predicted())
    if refine or isinstance(newton, Qr):
        direction = refined(newton, move.direction.w, move.direction.u, -imbalance)
        move = stepper.completed(change, *direction)
    # A short move means a poorly centred point, so it stays further from the boundary.
    primal, dual = (length * (0.9 + 0.095 * length) for length in (move.primal, move.dual))
    return _moved(point, move.direction, primal, dual, newton.rows), Move(
        move.direction, primal, dual
    )


class _Stepper:
    """Newton directions from one point, which all share one factorisation."""

    def __init__(
        self, newton: NewtonSystem, point: Point, residual: Array, imbalance: Array
    ) -> None:
        self.newton, self.point, self.imbalance = newton, point, imbalance
        self.mismatch = residual - newton.rows.q * point.u + point.excess[0] - point.excess[1]

    def predicted(self) -> tuple[Array, float]:
        """Return the change to ask of room · excess, and the μ that it aims at (Mehrotra).

        A trial step straight at μ = 0 shows how much progress is possible, and how far the products
        bend away from Newton's straight line.
        """
        products = self.point.room * self.point.excess
        trial = self.towards(-products)
        reached = self._products_after(trial.direction, trial.primal, trial.dual)
        goal = products.mean() * min(reached.mean() / products.mean(), 1.0) ** 3
        trust = min(1.0, 2 * trial.shorter)  # a trial that is cut short says little of the bend
        return goal - products - trust * trial.direction.room * trial.direction.excess, goal

    def corrected(self, change: Array, goal: float) -> tuple[Array, Move]:
        """Lengthen the move, by pushing the products that block it towards the goal (Gondzio)."""
        best = self.towards(change)
        for _ in range(_CORRECTORS):
            if best.shorter > 0.9:
                break
            longer = (min(1.0, 1.2 * length + 0.2) for length in (best.primal, best.dual))
            hoped = self._products_after(best.direction, *longer)
            push = np.maximum(np.clip(hoped, goal / 10, 10 * goal) - hoped, -10 * goal)
            trial = self.towards(change + push)
            if trial.primal + trial.dual < 1.01 * (best.primal + best.dual):
                break
            change, best = change + push, trial
        return change, best

    def towards(self, change: Array) -> Move:
        """Return the Newton move that alters room · excess by `change`."""
        pull = change / self.point.room
        right = self.mismatch + pull[0] - pull[1]
        return self.completed(change, *self.newton.solve(right, -self.imbalance))

    def completed(self, change: Array, dw: Array, du: Array) -> Move:
        """Work out the rest of a move from the changes in w and u."""
        point, room = self.point, _SIGN * du
        excess = (change - point.excess * room) / point.room
        primal = 1 / max(-float((excess / point.excess).min()), 1.0)
        dual = 1 / max(-float((room / point.room).min()), 1.0)
        if self.newton.rows.cost.curved:  # q ties the two together
            primal = dual = min(primal, dual)
        return Move(Point(dw, du, room, excess), primal, dual)

    def _products_after(self, direction: Point, primal: float, dual: float) -> Array:
        point = self.point
        return (point.room + dual * direction.room) * (point.excess + primal * direction.excess)


def _moved(point: Point, direction: Point, primal: float, dual: float, rows: StackedRows) -> Point:
    u, room = point.u + dual * direction.u, point.room + dual * direction.room
    # Rounding lets the two drift apart. Near a bound room has the digits, and elsewhere u.
    from_room = np.where(room[0] < room[1], rows.lo + room[0], rows.hi - room[1])
    u = np.where(room.min(axis=0) < 2 * np.abs(u), from_room, u)
    return Point(point.w + primal * direction.w, u, room, point.excess + primal * direction.excess)
