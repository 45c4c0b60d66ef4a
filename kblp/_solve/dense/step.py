"""One step of the interior-point method.

Every row has a dual u in [lo, hi], and a residual r. At the optimum, r − q·u is zero unless u is
at a bound: it may be negative where u = lo, and positive where u = hi. To write that as equations,
each row gets two pairs of positive numbers, held in arrays of shape (2, rows):

    slack = (u − lo, hi − u)
    parts = the (negative, positive) parts of r − q·u

With D the stacked rows, the optimum makes three things zero:

    the dual residual      Dᵀu
    the primal residual    target − D·w − q·u + parts[0] − parts[1]
    the complementarity    slack · parts, entry by entry

The method keeps all four numbers positive, and takes Newton steps towards slack · parts = μ for
an ever smaller μ. Each is a predictor and a corrector (Mehrotra, 1992), and then centrality
correctors (Gondzio, 1996).
"""

from typing import NamedTuple

import numpy as np

from kblp._solve.dense.newton import Cholesky, NewtonSystem, StackedRows, refined
from kblp._util.numerics import Array

_CORRECTORS = 2  # each costs one more solve with the same factorisation; a third rarely pays


class Point(NamedTuple):
    """An iterate, or a direction from one."""

    w: Array
    u: Array  # kept beside the slack: lo + slack[0] would lose its digits in a wide box
    slack: Array
    parts: Array

    def weights(self, rows: StackedRows) -> Array:
        """Return each row's weight in the normal equations."""
        return np.asarray(1 / ((self.parts / self.slack).sum(axis=0) + rows.q))

    def moved(self, direction: "Point", lengths: Array) -> "Point":
        """Follow a direction, by a primal and a dual step length."""
        primal, dual = lengths
        return Point(
            self.w + primal * direction.w,
            self.u + dual * direction.u,
            self.slack + dual * direction.slack,
            self.parts + primal * direction.parts,
        )

    @property
    def complementarity(self) -> Array:
        """The products that vanish at the optimum."""
        return self.slack * self.parts


def step(
    newton: NewtonSystem, point: Point, residual: Array, dual_residual: Array, refine: bool
) -> tuple[Point, Array]:
    """Return the next iterate, and the primal and dual step lengths that led to it.

    `refine` corrects the direction for rounding.
    """
    rows = newton.rows
    primal_residual = residual - rows.q * point.u + point.parts[0] - point.parts[1]

    def completed(change: Array, dw: Array, du: Array) -> tuple[Point, Array]:
        """Return a whole direction, and the longest steps, up to 1, that stay in the interior."""
        slack = np.array([du, -du])
        parts = (change - point.parts * slack) / point.slack
        lengths = -1 / np.minimum([(parts / point.parts).min(), (slack / point.slack).min()], -1)
        if rows.cost.curved:  # q ties the two together
            lengths[:] = lengths.min()
        return Point(dw, du, slack, parts), lengths

    def towards(change: Array) -> tuple[Point, Array]:
        """Return the Newton direction that alters the complementarity by `change`."""
        lower, upper = change / point.slack
        return completed(change, *newton.solve(primal_residual + lower - upper, -dual_residual))

    # The affine-scaling predictor aims at μ = 0. It shows how much progress is possible, and the
    # second-order term, of which it says little if it is cut short.
    products = point.complementarity
    affine, lengths = towards(-products)
    centring = min(point.moved(affine, lengths).complementarity.mean() / products.mean(), 1.0) ** 3
    mu = centring * products.mean()
    change = mu - products - min(1.0, 2 * lengths.min()) * affine.complementarity
    direction, lengths = towards(change)

    # Lengthen the steps, by moving the products that block them towards μ.
    for _ in range(_CORRECTORS):
        if lengths.min() > 0.9:
            break
        hoped = point.moved(direction, np.minimum(1.2 * lengths + 0.2, 1.0)).complementarity
        corrected = change + np.maximum(hoped.clip(mu / 10, 10 * mu) - hoped, -10 * mu)
        trial, longer = towards(corrected)
        if longer.sum() < 1.01 * lengths.sum():
            break
        change = corrected
        direction = trial
        lengths = longer

    if refine or not isinstance(newton, Cholesky):
        dw, du = refined(newton, direction.w, direction.u, -dual_residual)
        direction, lengths = completed(change, dw, du)
    # A short step means a poorly centred point, so it stays further from the boundary.
    lengths *= 0.9 + 0.095 * lengths
    w, u, slack, parts = point.moved(direction, lengths)
    # Rounding lets u and its slack drift apart. Near a bound the slack has the digits.
    from_slack = np.where(slack[0] < slack[1], rows.lo + slack[0], rows.hi - slack[1])
    u = np.where(slack.min(axis=0) < 2 * np.abs(u), from_slack, u)
    return Point(w, u, slack, parts), lengths
