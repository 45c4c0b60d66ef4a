"""Dᵀu over a whole block, for duals of which only a few change from round to round."""

import numpy as np

from kblp._program.program import Program
from kblp._solve.working_set.residuals import Residuals
from kblp._util.numerics import Array, Indices


class RunningSums:
    """The last sums and their duals, so that the next need only add the rows that have changed."""

    def __init__(self, lp: Program, index: int, residuals: Residuals) -> None:
        self._lp = lp
        self._block = lp.blocks[index]
        self._residuals = residuals
        self._u = np.zeros(len(self._block))
        self._sums = np.zeros(lp.columns.own)
        self._current = np.zeros(lp.columns.own, dtype=bool)

    def of(self, u: Array, own: Indices, within: float, least: float = 0.0) -> Array:
        """Return Dᵀu in some own columns. A dual that has changed by `least` or less may wait.

        Each call may add an error of `within`, though usually far less.
        """
        if self._residuals.products:
            return self._residuals.products.transposed_times(u)[own]
        change = u - self._u
        changed = np.flatnonzero(np.abs(change) > least)
        self._u[changed] = u[changed]
        rows = np.flatnonzero(self._u)
        kept = self._current[own] & (2 * len(changed) < len(rows))
        self._sums[own[kept]] += self._summed(own[kept], changed, change, within)
        self._sums[own[~kept]] = self._summed(own[~kept], rows, self._u, within)
        self._current[:] = False
        self._current[own] = True
        return self._sums[own]

    def _summed(self, own: Indices, rows: Indices, u: Array, within: float) -> Array:
        if not (len(own) and len(rows)):
            return np.zeros(len(own))
        basis = self._lp.with_columns(own).basis
        return self._block.estimated_sums(basis, rows, u[rows], within).values
