"""Draw the rows that stand for a linearised block.

Three things each decide whether the rounds converge. Rows are drawn by leverage, or the fit flies
off at the edges. They are drawn evenly through space, which cuts the noise of a random draw about
fourfold. And each neighbourhood has its own idea of "near the kink", because residuals can be a
hundred times smaller in one place than in another.
"""

import numpy as np
from scipy.spatial import KDTree

from kblp._program.program import Program
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array, Indices
from kblp._util.threads import each_chunk

_PROBES = 16  # random directions that estimate each row's leverage, to about a third
_PROBED_ROWS = 12_000  # among more, a row's leverage is about that of its neighbours
_ROWS_PER_CELL = 500  # so many tell a cell's spread of residuals well enough
_EVEN_SHARE = 0.4  # of the rows go to all cells alike; the rest go where rows changed sides
_GUARD_SHARE = 0.1  # more rows, drawn whatever their residual, to stop a wild step


class Sampler:
    """Draws rows of one block, and gives the probability with which it drew each."""

    def __init__(self, lp: Program, index: int, rng: np.random.Generator) -> None:
        self._rng = rng
        points = lp.blocks[index].points / lp.basis.spread
        self._size = len(points)
        self._cell_count = lp.columns.size
        # In a k-d tree's order, rows that are close in the list are close in space.
        self._order = KDTree(points, leafsize=4, balanced_tree=False, compact_nodes=False).indices
        self._places = np.argsort(self._order)
        self._cells = self._places * self._cell_count // self._size
        self._some = self._order[:: 1 + self._size // (_ROWS_PER_CELL * self._cell_count)]
        self._leverage = self._estimate_leverage(lp, index)

    def anywhere(self, count: float) -> tuple[Indices, Array]:
        """Draw about `count` rows, knowing nothing of the residuals."""
        return self._draw(self._leverage * (count / self._size))

    def near_kinks(
        self, count: float, distance: Array, band: float, moved: Indices
    ) -> tuple[Indices, Array]:
        """Draw about `count` rows, mostly from the `band` rows at the least distance from a kink.

        `moved` lists the rows that last changed sides: the fit is still unsettled around them.
        """
        density = min(count / min(max(band, 1.0), self._size), 1.0)
        unrest = np.bincount(self._cells[moved], minlength=self._cell_count) + 1e-9
        share = _EVEN_SHARE + (1 - _EVEN_SHARE) * unrest / unrest.mean()
        distance = distance / self._leverage
        reach = self._reach(distance, np.minimum(share * count / self._size / density, 0.99))
        chance = _taper(reach[self._cells], distance)
        if density < 1:
            chance *= np.minimum(density * self._leverage, 1.0)
        return self._draw(np.maximum(chance, self._leverage * (_GUARD_SHARE * count / self._size)))

    def _reach(self, distance: Array, wanted: Array) -> Array:
        """Find, for each cell, the reach at which its mean taper is as wanted."""
        cells = self._cells[self._some]
        distance = distance[self._some]
        members = np.maximum(np.bincount(cells, minlength=len(wanted)), 1)
        reach = np.exp(np.bincount(cells, np.log(distance), len(wanted)) / members)
        for _ in range(12):
            mean = np.bincount(cells, _taper(reach[cells], distance), len(wanted)) / members
            reach *= (wanted / np.maximum(mean, wanted / 100)) ** 0.8
        return reach

    def _draw(self, chance: Array) -> tuple[Indices, Array]:
        """Walk through space, and take a row each time the chances add up to another whole."""
        chance = np.minimum(chance, 1.0)
        passed = np.floor(np.cumsum(chance[self._order]) + self._rng.random())
        rows = np.sort(self._order[np.diff(passed, prepend=0) > 0])
        return rows, chance[rows]

    def _estimate_leverage(self, lp: Program, index: int) -> Array:
        """Return each row's leverage relative to the mean, kept away from zero."""
        rows, chance = self._draw(np.full(self._size, 10 * lp.columns.size / self._size))
        sample = lp.entries(index, rows)
        gram = sample.T @ sample / chance[0]
        # The cost of α holds still the directions that the rows hardly see.
        ridge = 1e-3 / lp.blocks[index].price ** 2 + 1e-12 * gram.diagonal().max()
        probes = NormalEquations(gram, ridge).unwhiten(
            self._rng.standard_normal((len(gram), _PROBES))
        )
        step = 1 + self._size // _PROBED_ROWS
        probed = self._order[::step]
        norms = np.zeros(len(probed))

        def fill(piece: slice) -> None:
            norms[piece] = np.square(lp.entries(index, probed[piece]) @ probes).sum(axis=1)

        each_chunk(fill, len(probed), lp.columns.size)
        leverage = norms[self._places // step] + np.finfo(float).tiny
        return np.asarray(0.85 * leverage / leverage.mean() + 0.15)


def draw(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """Draw positions without replacement, in proportion to their weights.

    The worst offenders are neighbours that all say the same thing; a draw spreads out.
    """
    positive = np.flatnonzero(weights)
    return positive[largest(weights[positive] / rng.standard_exponential(len(positive)), count)]


def largest(values: Array, count: int) -> Indices:
    """Return the positions of the `count` largest values, in order of position."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    return np.sort(np.argpartition(values, len(values) - count)[len(values) - count :])


def _taper(reach: Array, distance: Array) -> Array:
    return np.minimum(reach / distance, 1.0) ** 2
