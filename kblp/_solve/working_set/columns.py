"""Which centres a round's LP holds. A centre left out would help if its |Dᵀu| exceeds 1."""

import numpy as np

from kblp._program.program import Program
from kblp._solve.working_set.draws import draw, largest
from kblp._util.inputs import Array, Indices

_FIRST = 200
_FEW = 500  # this many centres cost little more than _FIRST, so all of them start
_ADDED = 0.7  # per centre in use, in each round
_SPARE = 0.4  # unused centres kept per centre in use: the closest to being wanted
_LEAST = 60
_ROUGHLY = 1e-3  # the error allowed in Dᵀu when it only chooses centres; the check is exact


def sums_in(lp: Program, index: int, columns: Indices, u: Array, within: float) -> Array:
    """Return Dᵀu over one block, in some of the columns, reading only rows where u is not 0."""
    own, rows = columns[columns < lp.columns.own], np.flatnonzero(u if len(columns) else [])
    sums = lp.with_columns(own).estimated_sums(index, rows, u[rows], within).values
    return np.append(sums[: len(own)], sums[len(own) + columns[len(own) :] - lp.columns.own])


class Correlations:
    """Dᵀu over one block, roughly and in every column, kept up to date as u changes."""

    def __init__(self) -> None:
        self._u: Array | float = 0.0
        self._sums: Array | float = 0.0

    def at(self, lp: Program, index: int, u: Array, negligible: float) -> Array:
        """Return Dᵀu in the basis's own columns, visiting only the rows whose duals changed."""
        change = u - self._u
        change[np.abs(change) * lp.size_of(lp.blocks[index]) <= negligible] = 0.0
        more = sums_in(lp, index, np.arange(lp.columns.own), change, _ROUGHLY)
        self._u, self._sums = self._u + change, (sums := self._sums + more)
        return sums


class ColumnSet:
    """The working centres, as positions among all. The l2 penalty uses every one."""

    def __init__(self, lp: Program, alpha: Array, rng: np.random.Generator) -> None:
        count, self._sparse = lp.columns.own, not lp.penalty.curved
        self._rng, self._dropped = rng, np.zeros(count, dtype=bool)
        used = np.count_nonzero(alpha)
        if used and (count > 1.5 * _FEW or used < count / 4):
            self._take(np.union1d(np.flatnonzero(alpha), rng.permutation(count)[:_LEAST]))
        else:
            self._take(
                np.sort(rng.permutation(count)[: count if used or count <= _FEW else _FIRST])
            )

    def excess(self, correlations: Array) -> Array:
        """Return by how much each centre left out breaks its constraint in the dual."""
        excess: Array = np.maximum(np.abs(correlations) - 1, 0.0)
        excess[self.centers] = 0.0
        return excess

    def choose(self, alpha: Array, correlations: Array) -> None:
        """Keep the centres in use and those closest to it, and draw from those that would help."""
        used, excess = np.count_nonzero(alpha), self.excess(correlations)
        wanted = np.flatnonzero(excess)
        added = wanted[draw(excess[wanted], int(max(_LEAST, _ADDED * used)), self._rng)]
        merit = np.where(alpha != 0, np.inf, np.abs(correlations))[self.centers]
        keep = self._dropped[self.centers]  # each is dropped only once, so rounds cannot cycle
        keep[largest(merit, int(used + max(_LEAST / 2, _SPARE * used)))] = True
        self._dropped[self.centers[~keep]] = True
        self._take(np.union1d(self.centers[keep], added))

    def _take(self, centers: Indices) -> None:
        # With most of them in, the rest cost less to hold than the rounds to fetch them.
        count = len(self._dropped)
        self.centers = (
            np.arange(count) if len(centers) > 0.6 * count - 30 or not self._sparse else centers
        )
