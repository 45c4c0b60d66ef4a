"""Column generation: which centres a round holds. Another would help if its |Dᵀu| exceeds 1."""

import numpy as np

from kblp._program.program import Program
from kblp._solve.working_set.sampler import draw, largest
from kblp._util.numerics import Array, Indices

_FIRST = 200
_FEW = 500  # this many centres cost little more than _FIRST, so all of them start
_ADDED = 0.7  # per centre in use, in each round
_SPARE = 0.4  # unused centres kept per centre in use: the closest to being wanted
_LEAST = 60


class ColumnSet:
    """The basis's own columns that are in hand, as positions. The l2 penalty uses every one."""

    def __init__(self, lp: Program, alpha: Array, rng: np.random.Generator) -> None:
        count = lp.columns.own
        self._sparse = not lp.penalty.curved
        self._rng = rng
        self._dropped = np.zeros(count, dtype=bool)
        self._correlations = np.zeros(count)
        used = np.flatnonzero(alpha)
        others = _LEAST if len(used) else count if count <= _FEW else _FIRST
        self._take(np.union1d(used, rng.permutation(count)[:others]))

    def price(self, correlations: Array) -> float:
        """Take a round's Dᵀu, and return how far any column left out is beyond its limit of 1."""
        self._correlations = np.abs(correlations)
        return float(self._excess().max(initial=0.0))

    def choose(self, alpha: Array, effort: float) -> None:
        """Keep the centres in use and those closest to it, and draw from those that would help.

        `effort` multiplies the number of those that are not in use.
        """
        used = np.count_nonzero(alpha)
        added = draw(self._excess(), int(effort * max(_LEAST, _ADDED * used)), self._rng)
        merit = np.where(alpha != 0, np.inf, self._correlations)[self.own]
        keep = self._dropped[self.own]  # each is dropped only once, so rounds cannot cycle
        keep[largest(merit, int(used + effort * max(_LEAST / 2, _SPARE * used)))] = True
        self._dropped[self.own[~keep]] = True
        self._take(np.union1d(self.own[keep], added))

    def forget_drops(self) -> None:
        """Let every column be dropped once more, since the program has changed."""
        self._dropped[:] = False

    def _excess(self) -> Array:
        excess: Array = np.maximum(self._correlations - 1, 0.0)
        excess[self.own] = 0.0
        return excess

    def _take(self, own: Indices) -> None:
        # With most of them in, the rest cost less to hold than the rounds to fetch them.
        count = len(self._dropped)
        self.own = own if self._sparse and len(own) <= 0.75 * count - 30 else np.arange(count)
