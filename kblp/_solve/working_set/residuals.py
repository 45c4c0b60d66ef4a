"""The residuals of one block, kept up to date only as far as anything depends on them."""

import numpy as np

from kblp._data.mesh import mesh_box
from kblp._program.block import EVERY
from kblp._program.program import Program
from kblp._util.numerics import Array, Indices, Mask, Selection

_TIGHT = 1e-3  # of the block's unit: a row that may have less slack is read, whatever the rounding
_FEW = 2_000_000  # entries; so few are simply evaluated
_WATCHED = 3.0  # a row with more slack than this many worst violations is safe for a round
_WATCHED_SHARE = 0.05  # and so are all but this share, until the others are met


class Residuals:
    """A residual for each row of a block.

    After `refresh`, each of the `values` is exact, or is an older value with so much
    slack that the row is provably still met. `follow` is cheaper, and promises nothing.
    """

    def __init__(self, lp: Program, index: int) -> None:
        self._lp = lp
        self._index = index
        self._block = block = lp.blocks[index]
        many = len(block) * lp.columns.own > _FEW and not block.grid_factors(lp.basis, len(block))
        self._skips = many and block.plain
        self.values = np.zeros(len(block))
        self.watched: Mask | None = None  # the rows that may be violated next; None is all
        self._sources: list[Array] = []  # the w behind any of the values
        self._fresh: Array | None = None

    def watch(self, violation: Array, worst: float) -> None:
        """Choose the rows that the next round may break, if they are few."""
        if self._skips:
            share = np.clip(3 * np.mean(violation > 0), _WATCHED_SHARE, 1.0)
            near = violation >= max(-_WATCHED * worst, np.quantile(violation, 1 - share))
            if np.count_nonzero(near) < len(near) / 2:
                self.watched = near

    def follow(self, w: Array, held: Indices) -> None:
        """Update the rows in hand and those that are watched."""
        if self.watched is None:
            self.refresh(w)
        else:
            self._update(w, np.union1d(np.flatnonzero(self.watched), held))

    def refresh(self, w: Array) -> None:
        """Update every row that may cost anything at w."""
        if self._fresh is not w:
            self._update(w, self._not_cleared(w))
            self._fresh = w

    def for_check(self, w: Array, held: Indices) -> Array:
        """Return the residuals, exact in the rows in hand and in all that are broken or tight."""
        self.refresh(w)
        values = self.values.copy()
        if self._sources[1:]:
            values[held] = self._lp.residual(self._index, w, held)
        return values

    def _update(self, w: Array, rows: Selection) -> None:
        self.values[rows] = self._lp.residual(self._index, w, rows)
        self._sources = [w] if rows is EVERY else [*self._sources, w]

    def _not_cleared(self, w: Array) -> Selection:
        """Leave out the rows that have more slack than f can have moved since they were read."""
        block = self._block
        if not (self._skips and self._sources and block.multipliers is None):
            return EVERY
        box = mesh_box(block.points)
        moved = max(self._lp.basis.function(w - old).largest_value(box) for old in self._sources)
        near = ~(block.violation(self.values) < -moved - _TIGHT * block.unit)
        return np.flatnonzero(near) if np.count_nonzero(near) < len(near) / 2 else EVERY
