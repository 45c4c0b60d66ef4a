"""The linear algebra of the interior-point method."""

import math
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import lapack

from kblp._families.cost import Cost
from kblp._program.dense import DUAL_ROUNDING, DenseProgram
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import EPS, Array, Indices

_SMALL_RESIDUAL = 1e-11  # in Dᵀu, whose limit is 1
_MIN_PIVOT = 1e3 * EPS  # below this share of its diagonal entry, a Cholesky pivot is mostly noise
_HEAVY = 2  # rows per column: a vertex has one on its kink, and ties add a few
_TALL = 4  # times as many rows as that; with fewer, a QR of all is about as quick


class StackedRows:
    """The program's rows, followed by a row of the identity for each column but the intercept.

    Coefficients are measured from `origin`, so that an offset in y costs no digits.
    """

    def __init__(self, lp: DenseProgram, origin: Array) -> None:
        self.lp = lp
        self.origin = origin
        self.count = len(lp.target)
        self.bounded = np.delete(np.arange(lp.columns.size), lp.columns.b)
        self.target = np.append(lp.residual(origin), -origin[self.bounded])
        multipliers = lp.columns.multipliers
        counts = [len(lp.target), len(self.bounded) - multipliers, multipliers]
        cost = Cost.joined([lp.cost, lp.penalty, Cost(0.0, 0.0)], counts)
        self.lo, self.hi, self.q = map(np.array, (cost.lo, cost.hi, cost.q))
        if lp.curved:
            # The method needs a box. No optimal dual has q·u²/2 above the objective at any point.
            with np.errstate(divide="ignore"):
                limit = 4 * np.sqrt(lp.objective(lp.columns.feasible(origin)) / self.q)
            self.lo = np.fmax(self.lo, -limit)
            self.hi = np.fmin(self.hi, limit)
        # At this price a negative v never pays, so the bound v ≥ 0 is exact.
        widths = (self.hi - self.lo)[: len(lp.target)]
        if multipliers:
            self.hi[-multipliers:] = 1 + 2 * lp.matrix.magnitudes(widths)[lp.columns.v]
        self.cost = Cost(self.lo, self.hi, self.q)

    def times(self, w: Array) -> Array:
        """Multiply the stacked matrix by w."""
        return np.append(self.lp.matrix.times(w), w[self.bounded])

    def transposed_times(self, u: Array) -> Array:
        """Multiply the stacked matrix's transpose by u."""
        total = self.lp.matrix.transposed_times(u[: self.count])
        total[self.bounded] += u[self.count :]
        return total

    def dual_infeasibility(self, u: Array, dual_residual: Array, rounding: bool) -> float:
        """Return by what share matrixᵀu is out of bounds; with `rounding`, beyond its own error."""
        matrix = self.lp.matrix
        columns = self.lp.columns
        correlation = dual_residual.copy()
        correlation[self.bounded] -= u[self.count :]
        violation = np.abs(correlation) - np.where(columns.penalised, self.lp.penalty.steepest, 0.0)
        violation[columns.v] = 0.0
        if rounding and violation.max() > 1e-9:
            violation -= DUAL_ROUNDING * matrix.magnitudes(u[: self.count])
        violation = violation.clip(0.0)
        if self.lp.penalty.curved:  # any matrixᵀu will do, except in the intercept's column
            return float(violation[columns.b] / (np.abs(u[: self.count]).sum() or 1.0))
        # Mending the intercept's column will disturb the others.
        return float(violation.max() + violation[columns.b] * matrix.largest)


class Cholesky:
    """Newton steps from the normal equations: one Gram matrix and its Cholesky factorisation."""

    def __init__(self, rows: StackedRows, weights: Array) -> None:
        self.rows = rows
        self.weights = weights
        penalty = np.zeros(rows.lp.columns.size)
        penalty[rows.bounded] = weights[rows.count :]
        self.equations = NormalEquations(rows.lp.matrix.gram(weights[: rows.count]), penalty)

    @property
    def sound(self) -> bool:
        """Whether the factor has enough digits left."""
        pivots = self.equations.factor.diagonal() ** 2 / self.equations.diagonal
        return self.equations.definite and pivots.min() >= _MIN_PIVOT

    def solve(self, primal: Array | float, dual: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        dw = self.equations.solve(self.rows.transposed_times(self.weights * primal) - dual)
        return dw, self.weights * (primal - self.rows.times(dw))


class _Householder:
    """A QR factorisation of a tall array A, which it overwrites."""

    def __init__(self, tall: Array) -> None:
        size = tall.shape[1]
        self._reflectors, self._blocks, _ = lapack.dgeqrt(min(32, size), tall, overwrite_a=1)
        self._factor = np.asfortranarray(self._reflectors[:size])

    def solve(self, right: Array, dual: Array) -> tuple[Array, Array]:
        """Return the x and r for which A·x + r = right and Aᵀr = dual."""
        turned = self._turn(right, "T")
        wanted = lapack.dtrtrs(self._factor, dual, trans=1)[0]
        x = lapack.dtrtrs(self._factor, turned[: len(dual)] - wanted)[0]
        turned[: len(dual)] = wanted
        return x, self._turn(turned, "N")

    def _turn(self, vector: Array, trans: Literal["N", "T"]) -> Array:
        turned = lapack.dgemqrt(self._reflectors, self._blocks, vector[:, None], trans=trans)[0]
        return np.asarray(turned[:, 0])


class Qr:
    """Newton steps from a Householder QR of the weighted rows, for nearly singular kernels.

    It is three times slower than Cholesky. But it does not square the condition number, and du
    comes from the orthogonal factor, so that Dᵀdu is right however inexact dw is.
    """

    def __init__(self, rows: StackedRows, weights: Array) -> None:
        self.rows = rows
        self._root = np.sqrt(weights)
        count, size = rows.lp.matrix.shape
        # A last row of zeros stands for the intercept's, so that there are enough rows.
        stacked = np.zeros((count + size, size), order="F")
        np.multiply(rows.lp.matrix.entries, self._root[:count, None], out=stacked[:count])
        stacked[count + np.arange(size - 1), rows.bounded] = self._root[count:]
        self._qr = _Householder(stacked)

    def solve(self, primal: Array | float, dual: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        dw, scaled = self._qr.solve(np.append(self._root * primal, 0.0), dual)
        return dw, self._root * scaled[:-1]


class HeavyQr:
    """Newton steps from a QR of the heaviest rows, with the others' Cholesky factor beneath them.

    Near the optimum the few rows on their kinks outweigh the many others by 1e12 and more. Often
    that alone spoils the normal equations, and a QR of a whole mesh is as slow as dozens of steps.
    """

    def __init__(self, light: Cholesky, heavy: Indices, weights: Array) -> None:
        self.rows = light.rows
        self._light = light
        self._heavy = heavy
        self._root = np.sqrt(weights[heavy])
        weighted = self.rows.lp.matrix.rows(heavy) * self._root[:, None]
        self._qr = _Householder(np.asfortranarray(np.vstack([weighted, light.equations.factor])))

    def solve(self, primal: Array | float, dual: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        light = self._light
        primal = np.broadcast_to(primal, light.weights.shape)
        condensed = light.equations.whiten(self.rows.transposed_times(light.weights * primal))
        dw, scaled = self._qr.solve(np.append(self._root * primal[self._heavy], condensed), dual)
        du = light.weights * (primal - self.rows.times(dw))
        du[self._heavy] = self._root * scaled[: len(self._heavy)]
        return dw, du


NewtonSystem: TypeAlias = Cholesky | HeavyQr | Qr
"""Solves D·dw + du/weights = primal and Dᵀdu = dual, for the stacked rows D."""


def factorise(rows: StackedRows, weights: Array) -> NewtonSystem:
    """Use Cholesky as far as it is sound: for all the rows, for all but a few, or for none."""
    cholesky = Cholesky(rows, weights)
    if cholesky.sound:
        return cholesky
    few = _HEAVY * rows.lp.columns.size
    if rows.count > _TALL * few:
        heavy = np.sort(np.argpartition(weights[: rows.count], -few)[-few:])
        others = weights.copy()
        others[heavy] = 0.0
        light = Cholesky(rows, others)
        if light.sound:
            return HeavyQr(light, heavy, weights)
    return Qr(rows, weights)


def refined(newton: NewtonSystem, dw: Array, du: Array, dual: Array) -> tuple[Array, Array]:
    """Correct a solution for rounding, by iterative refinement, while that halves the error."""
    before = math.inf
    while True:
        error = dual - newton.rows.transposed_times(du)
        size = np.abs(error).max()
        if not _SMALL_RESIDUAL < size < before / 2:
            return dw, du
        before = size
        more_w, more_u = newton.solve(0.0, error)
        dw = dw + more_w
        du = du + more_u
