"""The linear algebra of the interior-point method."""

import math
from functools import cached_property, reduce
from itertools import pairwise, starmap
from operator import iadd
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import lapack

from kblp._families.cost import Cost
from kblp._program.dense import DUAL_ROUNDING, DenseProgram
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.threads import chunks, over_rows

_BLOCK_ROWS = 1024  # rows scaled at a time: enough for BLAS to reach full speed
_MAX_REFINEMENTS = 8
_SMALL_IMBALANCE = 1e-11  # in Dᵀu, whose limit is 1
_MIN_PIVOT = 1e3 * EPS  # below this share of its diagonal entry, a Cholesky pivot is mostly noise

# One kernel value takes as long as this many entries of a matrix-vector or matrix-matrix product.
_GEMV_PER_KERNEL = 8
_SYRK_PER_KERNEL = 300


class StackedRows:
    """The program's rows, followed by a row of the identity for each column but the intercept.

    Coefficients are measured from `origin`, so that an offset in y costs no digits.
    """

    def __init__(self, lp: DenseProgram, origin: Array) -> None:
        self.lp, self.origin = lp, origin
        self.bounded = np.delete(np.arange(lp.columns.size), lp.columns.b)
        self.penalised = lp.columns.penalised
        self.target = np.concatenate([lp.residual(origin), -origin[self.bounded]])
        costs, counts = [lp.cost, lp.penalty], [len(lp.target), len(self.bounded)]
        cost, signed = Cost.joined(costs, counts), len(self.target) - lp.columns.multipliers
        self.lo, self.hi, self.q = map(np.array, (cost.lo, cost.hi, cost.q))
        self.lo[signed:] = self.q[signed:] = 0.0
        if lp.curved:
            # The method needs a box. No optimal dual has q·u²/2 above the objective at any point.
            with np.errstate(divide="ignore"):
                limit = 4 * np.sqrt(lp.objective(lp.columns.feasible(origin)) / self.q)
            self.lo, self.hi = np.fmax(self.lo, -limit), np.fmin(self.hi, limit)
        # At this price a negative v never pays, so the bound v ≥ 0 is exact.
        widths = (self.hi - self.lo)[: len(lp.target)]
        self.hi[signed:] = 1 + 2 * widths @ np.abs(lp.matrix[:, lp.columns.v])
        self.cost = Cost(self.lo, self.hi, self.q)

    @cached_property
    def largest_entry(self) -> float:
        """The largest magnitude in the matrix."""
        return float(max(self.lp.matrix.max(), -self.lp.matrix.min()))

    def times(self, w: Array) -> Array:
        """Multiply the stacked matrix by w."""
        matrix = self.lp.matrix
        shares = over_rows(lambda rows: matrix[rows] @ w, len(matrix), len(w) // _GEMV_PER_KERNEL)
        return np.concatenate([*shares, w[self.bounded]])

    def transposed_times(self, u: Array) -> Array:
        """Multiply the stacked matrix's transpose by u."""
        matrix = self.lp.matrix
        width = matrix.shape[1] // _GEMV_PER_KERNEL
        total, *rest = over_rows(lambda rows: u[rows] @ matrix[rows], len(matrix), width)
        total[self.bounded] += u[len(matrix) :]
        return sum(rest, start=total)

    def dual_excess(self, u: Array, imbalance: Array, closely: bool) -> float:
        """Return by how much matrixᵀu is out of bounds. `closely` allows for rounding."""
        matrix = self.lp.matrix
        correlation = imbalance.copy()
        correlation[self.bounded] -= u[len(matrix) :]
        excess = np.abs(correlation) - np.where(self.penalised, self.lp.penalty.steepest, 0.0)
        excess[self.lp.columns.v] = 0.0
        if closely and excess.max() > 1e-9:
            for rows in chunks(slice(0, len(matrix)), matrix.shape[1]):
                excess -= DUAL_ROUNDING * (np.abs(u[rows]) @ np.abs(matrix[rows]))
        # Restoring the intercept's balance will disturb the other columns.
        off_balance = max(excess[self.lp.columns.b], 0.0) * self.largest_entry
        if self.lp.penalty.curved:  # any matrixᵀu will do, so only the balance matters
            total = float(np.abs(u[: len(matrix)]).sum())
            return max(float(excess[self.lp.columns.b]), 0.0) / (total or 1.0)
        return max(float(excess.max() + off_balance), 0.0)

    def best_matches(self, wanted: list[Array], fixed: Indices, weights: Array) -> list[Array]:
        """Return the steps, zero in the columns `fixed`, that best move the rows as wanted."""
        kept = np.delete(np.arange(self.lp.columns.size), fixed)
        zero = np.zeros(len(kept))
        rest = StackedRows(self.lp.without(fixed), origin=zero)
        newton = factorise(rest, np.delete(weights, len(self.lp.target) + fixed))
        steps = np.zeros((len(wanted), self.lp.columns.size))
        for step, change in zip(steps, wanted, strict=True):
            step[kept] = refined(newton, *newton.solve(np.append(change, zero[1:]), zero), zero)[0]
        return list(steps)


class Cholesky:
    """Newton steps from the normal equations: one BLAS syrk and one Cholesky factorisation."""

    def __init__(self, rows: StackedRows, weights: Array) -> None:
        self.rows, self._weights = rows, weights
        matrix, root = rows.lp.matrix, np.sqrt(weights)

        def product(start: int, stop: int) -> Array:
            block = matrix[start:stop] * root[start:stop, None]
            return block.T @ block  # NumPy sees that both are one array, and calls syrk

        def gram(share: slice) -> Array:
            edges = [*range(share.start, share.stop, _BLOCK_ROWS), share.stop]
            return reduce(iadd, starmap(product, pairwise(edges)))

        width = matrix.shape[1] ** 2 // _SYRK_PER_KERNEL
        normal = reduce(iadd, over_rows(gram, len(matrix), width))
        penalty = np.insert(weights[len(matrix) :], rows.lp.columns.b, 0.0)
        self._equations = NormalEquations(normal, penalty)
        pivots = self._equations.factor.diagonal() ** 2
        self.sound = (
            self._equations.definite and (pivots >= _MIN_PIVOT * self._equations.diagonal).all()
        )

    def solve(self, right: Array | None, balance: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        gradient = balance
        if right is not None:
            gradient = balance - self.rows.transposed_times(self._weights * right)
        dw = -self._equations.solve(gradient)
        return dw, self._weights * ((0.0 if right is None else right) - self.rows.times(dw))


class Qr:
    """Newton steps from a Householder QR of the weighted rows, for nearly singular kernels.

    It is three times slower than Cholesky. But it does not square the condition number, and du
    comes from the orthogonal factor, so that Dᵀdu is right however inexact dw is.
    """

    def __init__(self, rows: StackedRows, weights: Array) -> None:
        self.rows, self._root = rows, np.sqrt(weights)
        matrix = rows.lp.matrix
        count, size = matrix.shape
        # A last row of zeros stands for the intercept's, so that there are enough rows.
        stacked = np.zeros((count + size, size), order="F")
        np.multiply(matrix, self._root[:count, None], out=stacked[:count])
        stacked[count + np.arange(size - 1), rows.bounded] = self._root[count:]
        self._reflectors, self._blocks, _ = lapack.dgeqrt(min(32, size), stacked, overwrite_a=1)
        self._factor = np.asfortranarray(self._reflectors[:size])

    def solve(self, right: Array | None, balance: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        turned = np.zeros(len(self._reflectors))
        if right is not None:
            turned = self._turn(np.append(self._root * right, 0.0), "T")
        wanted = lapack.dtrtrs(self._factor, balance, trans=1)[0]
        dw = lapack.dtrtrs(self._factor, turned[: len(balance)] - wanted)[0]
        turned[: len(balance)] = wanted
        return dw, self._root * self._turn(turned, "N")[:-1]

    def _turn(self, vector: Array, trans: Literal["N", "T"]) -> Array:
        turned = lapack.dgemqrt(self._reflectors, self._blocks, vector[:, None], trans=trans)[0]
        return np.asarray(turned[:, 0])


NewtonSystem: TypeAlias = Cholesky | Qr
"""Solves D·dw + du/q = right and Dᵀdu = balance, for stacked rows D and weights q."""


def factorise(rows: StackedRows, weights: Array, after: NewtonSystem | None = None) -> NewtonSystem:
    """Use Cholesky until it first proves unsound, and QR from then on."""
    if not isinstance(after, Qr) and (cholesky := Cholesky(rows, weights)).sound:
        return cholesky
    return Qr(rows, weights)


def refined(newton: NewtonSystem, dw: Array, du: Array, balance: Array) -> tuple[Array, Array]:
    """Correct a solution for rounding, for as long as that helps."""
    least = math.inf
    for _ in range(_MAX_REFINEMENTS):
        error = balance - newton.rows.transposed_times(du)
        if not _SMALL_IMBALANCE < (size := np.abs(error).max()) < least / 2:
            break
        more_w, more_u = newton.solve(None, error)
        least, dw, du = size, dw + more_w, du + more_u
    return dw, du
