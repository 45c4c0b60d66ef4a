"""The residuals of one block, kept up to date only as far as anything depends on them."""

import numpy as np

from kblp._program.block import EVERY, Rows
from kblp._program.program import Program
from kblp._util.inputs import Array, Indices

_WITHIN = 1e-3  # of the block's unit: the error allowed to an estimate, which few rows come within
_FEW = 2_000_000  # entries; so few are simply evaluated


class Residuals:
    """A residual for each row of a block.

    After `refresh`, each of the `values` has the right sign and is within `doubt` of the truth, or
    else is an older value with so much room that the row is provably still met.
    """

    def __init__(self, lp: Program, index: int) -> None:
        self._lp, self._index, self._block = lp, index, lp.blocks[index]
        self._within = _WITHIN * self._block.unit * (len(self._block) * lp.columns.own > _FEW)
        self.values = np.zeros(len(self._block))
        self._sources: list[tuple[Array, float]] = []  # the w behind any value, with its error
        self._fresh: Array | None = None
        self._doubt = 0.0

    def update(self, w: Array, rows: Rows) -> float:
        """Bring some rows up to date, and return the bound on their error."""
        lp, index = self._lp, self._index
        values, error = lp.estimated_residual(index, w, rows, self._within)
        if error:
            close = np.flatnonzero(np.abs(values) <= error)
            values[close] = lp.residual(index, w, close if isinstance(rows, slice) else rows[close])
        if rows is EVERY:
            self.values, self._sources = values, [(w, error)]
        else:
            self.values[rows] = values
            self._sources += [(w, error)] * bool(self._sources)
        return error

    def refresh(self, w: Array) -> None:
        """Update every row that may cost anything at w."""
        if self._fresh is not w:
            self._fresh, self._doubt = w, self.update(w, self._not_cleared(w))

    def settled(self, w: Array, needed: Indices) -> Array:
        """Return the residuals, exact in the `needed` rows and in all that are broken or tight."""
        self.refresh(w)
        values = self.values.copy()
        if self._doubt or len(self._sources) > 1:
            violation = self._block.violation(values)
            wanted = violation >= min(violation.max(), 0.0) - self._within
            wanted[needed] = True
            rows = EVERY if wanted.all() else np.flatnonzero(wanted)
            values[rows] = self._lp.residual(self._index, w, rows)
        return values

    def _not_cleared(self, w: Array) -> Rows:
        """Leave out the rows that have more room than f can have moved since they were read."""
        block = self._block
        if not (self._within and self._sources) or block.sense == "==":
            return EVERY
        moved = max(block.drift(self._lp.basis, old, w) + error for old, error in self._sources)
        near = ~(block.violation(self.values) < -moved - self._within)
        return np.flatnonzero(near) if np.count_nonzero(near) < len(near) / 2 else EVERY
