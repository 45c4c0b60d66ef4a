"""The residuals of one block, kept up to date only as far as anything depends on them."""

import numpy as np

from kblp._program.block import EVERY, Rows
from kblp._program.program import Program
from kblp._util.numerics import Array, Indices, Mask

_WITHIN = 1e-3  # of the block's unit: the error allowed to an estimate, which few rows come within
_FEW = 2_000_000  # entries; so few are simply evaluated
_WATCHED = 3.0  # a row with more room than this many worst violations is safe for a round
_WATCHED_SHARE = 0.05  # and so are all but this share, until the others are met
_SCOUTS = 40_000  # random rows that stand for a much larger mesh
_ALARM = 30  # broken rows among them: enough to fill a round, or to show that the watch has failed
_CROWD = 300  # broken working rows: the block may be one that cannot be met


class Residuals:
    """A residual for each row of a block.

    After `refresh`, each of the `values` has the right sign, or is an older value with so much
    room that the row is provably still met. `follow` is cheaper, and promises nothing.
    """

    def __init__(self, lp: Program, index: int, negligible: float) -> None:
        self._lp, self._index, self._block = lp, index, lp.blocks[index]
        self._negligible = negligible
        self._within = _WITHIN * self._block.unit * (len(self._block) * lp.columns.own > _FEW)
        self.values = np.zeros(len(self._block))
        self.watched: Mask | None = None  # the rows that may be violated next; None is all
        self._scouts: Indices = np.arange(0)
        self._sources: list[tuple[Array, float]] = []  # the w behind any value, with its error
        self._fresh: Array | None = None
        self._doubt = 0.0

    def send_scouts(self, rng: np.random.Generator) -> None:
        """Let a sample stand for a huge block until the fit comes near, and then keep a lookout."""
        if (size := len(self._block)) > 5 * _SCOUTS and not self._block.factorises(self._lp.basis):
            self._scouts = np.flatnonzero(rng.random(size) < _SCOUTS / size)

    def watch(self, violation: Array, worst: float, broken: int) -> None:
        """Choose the rows that the next round may break, if they are few."""
        if self._within and self._sources and not self._block.factorises(self._lp.basis):
            some = violation[:: 1 + len(violation) // 10_000]
            share = min(max(_WATCHED_SHARE, 3 * broken / len(violation)), 1.0)
            near = violation >= max(-_WATCHED * worst, np.quantile(some, 1 - share))
            if np.count_nonzero(near) < len(near) / 2:
                self.watched = near

    def follow(self, w: Array, working: Indices) -> None:
        """Update the working rows, those watched and the scouts, or all if these cannot tell."""
        scouts, scouting = self._scouts, len(self._scouts) and not self._sources
        if self.watched is not None or scouting:
            read = np.zeros(len(self.values), bool) if self.watched is None else self.watched.copy()
            read[working] = True
            outposts = scouts[~read[scouts]]
            read[scouts] = True
            self._update(w, np.flatnonzero(read))
            found, paying = self._broken(outposts), self._broken(working)
            if (found > _ALARM and paying < _CROWD) if scouting else found <= _ALARM:
                return
        self.refresh(w)

    def refresh(self, w: Array) -> None:
        """Update every row that may cost anything at w."""
        if self._fresh is not w:
            self._fresh, self._doubt = w, self._update(w, self._not_cleared(w))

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

    def _update(self, w: Array, rows: Rows) -> float:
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

    def _broken(self, rows: Indices) -> int:
        return int(np.count_nonzero(self._block.violation(self.values[rows]) > self._negligible))

    def _not_cleared(self, w: Array) -> Rows:
        """Leave out the rows that have more room than f can have moved since they were read."""
        block = self._block
        quick = not self._within or block.factorises(self._lp.basis)
        if quick or not self._sources or block.sense == "==":
            return EVERY
        moved = max(block.drift(self._lp.basis, old, w) + error for old, error in self._sources)
        near = ~(block.violation(self.values) < -moved - self._within)
        return np.flatnonzero(near) if np.count_nonzero(near) < len(near) / 2 else EVERY
