"""The linear algebra of the interior-point method."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from kblp._dense import DUAL_ROUNDING, DenseLP
from kblp._inputs import EPS, Array, Indices
from kblp._threads import chunks, over_rows

_BLOCK_ROWS = 1024  # rows scaled at a time: enough for BLAS to reach full speed
_MAX_REFINEMENTS = 8
_SMALL_IMBALANCE = 1e-11  # in Dᵀu, whose limit is 1
_MIN_PIVOT = 1e3 * EPS  # below this share of its diagonal entry, a Cholesky pivot is mostly noise

# One kernel value takes as long as this many entries of a matrix-vector or matrix-matrix product.
_GEMV_PER_KERNEL = 16
_SYRK_PER_KERNEL = 300


class StackedRows:
    """The LP's rows, followed by a row of the identity for each column but the intercept.

    Coefficients are measured from `origin`, so that an offset in y costs no digits.
    """

    def __init__(self, lp: DenseLP, origin: Array) -> None:
        self.lp, self.origin = lp, origin
        self.bounded = np.delete(np.arange(lp.columns.size), lp.columns.b)
        self.penalised = lp.columns.penalised
        signed = ~self.penalised[self.bounded]
        lo, hi = np.where(signed, 0.0, -1.0), np.ones(len(self.bounded))
        # At this price a negative v never pays, so the bound v ≥ 0 is exact.
        hi[signed] += 2 * (lp.hi - lp.lo) @ np.abs(lp.matrix[:, lp.columns.v])
        self.lo, self.hi = np.concatenate([lp.lo, lo]), np.concatenate([lp.hi, hi])
        self.target = np.concatenate([lp.residual(origin), -origin[self.bounded]])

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
        """Return by how much u breaks |matrixᵀu| ≤ 1. `closely` allows for rounding, at a cost."""
        matrix = self.lp.matrix
        correlation = imbalance.copy()
        correlation[self.bounded] -= u[len(matrix) :]
        excess = np.abs(correlation) - self.penalised
        excess[self.lp.columns.v] = 0.0
        if closely and excess.max() > 1e-9:
            for rows in chunks(slice(0, len(matrix)), matrix.shape[1]):
                excess -= DUAL_ROUNDING * (np.abs(u[rows]) @ np.abs(matrix[rows]))
        # Restoring the intercept's balance will disturb the other columns.
        off_balance = max(excess[self.lp.columns.b], 0.0) * self.largest_entry
        return max(float(excess.max() + off_balance), 0.0)

    def best_matches(self, wanted: list[Array], fixed: Indices, weights: Array) -> list[Array]:
        """Return the steps, zero in the columns `fixed`, that best move the LP's rows as wanted."""
        kept = np.delete(np.arange(self.lp.columns.size), fixed)
        zero = np.zeros(len(kept))
        newton = NewtonSystem(StackedRows(self.lp.without(fixed), origin=zero))
        newton.factorise(np.delete(weights, len(self.lp.target) + fixed))
        steps = np.zeros((len(wanted), self.lp.columns.size))
        for step, change in zip(steps, wanted, strict=True):
            step[kept] = newton.refine(*newton.solve(np.append(change, zero[1:]), zero), zero)[0]
        return list(steps)


class NewtonSystem:
    """Solves D·dw + du/q = right, Dᵀdu = balance, for stacked rows D and weights q."""

    def __init__(self, rows: StackedRows) -> None:
        self._rows = rows
        self.ill_conditioned = False

    def factorise(self, weights: Array) -> None:
        """Find the triangular R with RᵀR = DᵀQD.

        Cholesky is three times faster than QR but squares the condition number, so QR takes over
        once a nearly singular kernel needs it.
        """
        self._weights = weights
        root = np.sqrt(weights)
        factor = None if self.ill_conditioned else self._cholesky(root)
        self.ill_conditioned = factor is None
        self._factor = self._qr(root) if factor is None else factor

    def solve(self, right: Array, balance: Array) -> tuple[Array, Array]:
        """Return dw and du."""
        dw = self._divide(self._rows.transposed_times(self._weights * right) - balance)
        return dw, self._weights * (right - self._rows.times(dw))

    def refine(self, dw: Array, du: Array, balance: Array) -> tuple[Array, Array]:
        """Correct a solution for rounding."""
        least = math.inf
        for _ in range(_MAX_REFINEMENTS):
            error = self._rows.transposed_times(du) - balance
            if not _SMALL_IMBALANCE < (size := np.abs(error).max()) < least / 2:
                break
            least, correction = size, self._divide(error)
            dw, du = dw + correction, du - self._weights * self._rows.times(correction)
        return dw, du

    def _divide(self, vector: Array) -> Array:
        return np.asarray(lapack.dpotrs(self._factor, vector)[0])

    def _cholesky(self, root: Array) -> Array | None:
        matrix, bounded = self._rows.lp.matrix, self._rows.bounded

        def gram(share: slice) -> Array:
            # NumPy sees that both factors are one array, and calls syrk.
            products = (block.T @ block for block in _scaled_blocks(matrix, root, share))
            return sum(products, start=next(products))

        normal, *rest = over_rows(gram, len(matrix), matrix.shape[1] ** 2 // _SYRK_PER_KERNEL)
        normal = sum(rest, start=normal)
        normal[bounded, bounded] += root[len(matrix) :] ** 2
        diagonal = normal.diagonal().copy()
        factor, failed = lapack.dpotrf(normal.T, clean=0, overwrite_a=1)
        if failed or (factor.diagonal() ** 2 < _MIN_PIVOT * diagonal).any():
            return None
        return np.asarray(factor)

    def _qr(self, root: Array) -> Array:
        matrix, bounded = self._rows.lp.matrix, self._rows.bounded
        size = matrix.shape[1]
        factor = np.zeros((size, size), order="F")
        factor[bounded, bounded] = root[len(matrix) :]
        for block in _scaled_blocks(matrix, root, slice(0, len(matrix))):
            factor = lapack.dtpqrt(0, min(32, size), factor, block, overwrite_a=1)[0]
        return factor


def _scaled_blocks(matrix: Array, root: Array, share: slice) -> Iterator[Array]:
    for start in range(share.start, share.stop, _BLOCK_ROWS):
        rows = slice(start, min(start + _BLOCK_ROWS, share.stop))
        yield matrix[rows] * root[rows, None]
