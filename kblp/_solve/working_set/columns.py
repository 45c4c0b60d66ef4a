"""Which centres a round's LP holds. A centre left out would help if its |Dᵀu| exceeds 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kblp._program.block import Block, estimated_sums
from kblp._program.program import Program
from kblp._solve.working_set.draws import draw, largest
from kblp._util.numerics import Array, Indices

_FIRST = 200
_FEW = 500  # this many centres cost little more than _FIRST, so all of them start
_ADDED = 0.7  # per centre in use, in each round
_SPARE = 0.4  # unused centres kept per centre in use: the closest to being wanted
_LEAST = 60
_ROUGHLY = 1e-3  # the error allowed in Dᵀu when it only chooses centres; the check is exact


@dataclass(frozen=True, eq=False)
class Correlations:
    """Dᵀu in all the basis's own columns, roughly, for the duals of some blocks."""

    blocks: Sequence[Block] = ()
    duals: Sequence[Array] = ()
    sums: Array | float = 0.0

    def moved(self, lp: Program, duals: Sequence[Array], negligible: float) -> "Correlations":
        """Follow the duals to new values, visiting only the rows in which they changed."""
        before = dict(zip(self.blocks, self.duals, strict=True))
        changes, after = [], []
        for block, u in zip(lp.blocks, duals, strict=True):
            change, new = _follow(before.pop(block, None), u, negligible / lp.size_of(block))
            changes.append((block, change))
            after.append(new)
        changes += [(block, -u) for block, u in before.items()]  # those of an earlier program
        more = estimated_sums(lp.basis, changes, _ROUGHLY).values
        return Correlations(lp.blocks, after, self.sums + more)


def _follow(old: Array | None, u: Array, negligible: float) -> tuple[Array, Array]:
    """Return the changes from `old` to u that matter, and the duals after them.

    Most duals of a huge mesh are zero, and memory that is never written costs nothing.
    """
    change, new = np.zeros(len(u)), np.zeros(len(u))
    if old is not None:
        held = np.flatnonzero(old != 0)
        new[held] = old[held]
    rows = np.flatnonzero(u != new)
    rows = rows[np.abs(u[rows] - new[rows]) > negligible]
    change[rows], new[rows] = u[rows] - new[rows], u[rows]
    return change, new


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
            np.arange(count) if len(centers) > 0.75 * count - 30 or not self._sparse else centers
        )
