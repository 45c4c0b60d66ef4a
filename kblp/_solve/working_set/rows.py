"""Row generation: which rows of one block a round holds, and how it stands for the rest.

A block that can be met has few rows that matter. Those that bind and some that are violated are
held, and the others are simply left out.

In the data, and in knowledge that cannot be met, nearly every row pays. Each row is then
*linearised*: its dual is fixed at the slope on its side of the kink. That alone forgets that rows
change sides, and the fit would fly off. So the rows to hold are drawn from near the kinks, and one
that changes sides pays for all those it stands for (after Portnoy and Koenker, 1997). The model
then has the LP's exact gradient and an unbiased estimate of its curvature. The steps shrink until
only rows that were drawn with certainty change sides, and then the model is exact.

Rows with a curved cost have no kink to be near, and are all held.
"""

import math

import numpy as np

from kblp._families.cost import Cost
from kblp._program.program import Program
from kblp._solve.check import rounding_level
from kblp._solve.working_set.residuals import Residuals
from kblp._solve.working_set.sampler import Sampler, draw, largest
from kblp._solve.working_set.sums import RunningSums
from kblp._util.numerics import Array, Indices

_TIGHT = 1e-3  # of the worst violation: a row with less slack than this binds
_LEAST = 300  # rows; fewer save no time, as Python's overhead takes over

# A block that can be met.
_FIRST = 2.0  # rows per column in hand, to begin with
_MOST_CUTS = 1000  # new rows that are all held at once; a search seldom finds more
_KEPT = 1.5  # rows kept, per row that binds or per column

# A block that is linearised.
_FEWEST = 15.0  # rows per column in hand
_AMPLE = 80.0  # rows per column in hand
_BAND = 2.0  # rows in reach of the next step, per row that last changed sides
_DRAWN = 5.0  # rows worth drawing, per row that last changed sides


class RowSet:
    """The rows in hand of one block.

    Attributes
    ----------
    held, chance, u
        Those rows, the probability with which each was drawn, and their latest duals.
    mostly_pays
        Whether so many rows pay that the block is to be linearised. That needs an answer, so its
        first round is on a plain sample; `_linearised` tells whether it has happened yet.
    slopes
        If it has been, the dual at which each of all its rows is fixed. Else zeros.
    """

    def __init__(
        self, lp: Program, index: int, negligible: float, rng: np.random.Generator
    ) -> None:
        self._index = index
        self._rng = rng
        block = lp.blocks[index]
        rounding = float(rounding_level(lp, block))
        self._negligible = negligible * block.unit + rounding
        # A violation below this is no reason to hold a row. At a finite price, any is.
        self._harmless = self._negligible if block.hard else rounding if block.capped else 0.0
        self.mostly_pays = index == 0 or (block.sense == "==" and not block.capped)
        self.held: Indices = np.arange(0)
        self.u = np.zeros(0)
        self.chance: Array = np.ones(0)
        self._have_bound = self.held  # such rows are never dropped, so rounds cannot cycle
        self._cuts = self.held  # the rows that the block has just gained
        self._start_on(lp)

    def _start_on(self, lp: Program) -> None:
        self._lp = lp
        self.block = lp.blocks[self._index]
        self.residuals = Residuals(lp, self._index, self._rng)
        self.slopes = np.zeros(len(self.block))
        self._linearised = False
        self._sampler: Sampler | None = None
        self._correlations = RunningSums(lp, self._index, self.residuals)
        self._gradient = RunningSums(lp, self._index, self.residuals)

    def grow(self, lp: Program, w: Array) -> None:
        """Go on with a program in which the block may have more rows."""
        if lp.blocks[self._index] is not self.block:
            self._cuts = np.arange(len(self.block), len(lp.blocks[self._index]))[:_MOST_CUTS]
            self._start_on(lp)
            self.residuals.follow(w, self.held)

    @property
    def cost(self) -> Cost:
        """The cost of the rows in hand, steepened to stand for those that were not drawn."""
        cost = self.block.cost[self.held]
        slopes = self.slopes[self.held]
        chance = self.chance if self.mostly_pays or not self.block.capped else 1.0
        lo, hi = (slopes + (side - slopes) / chance for side in (cost.lo, cost.hi))
        return Cost(lo, hi, cost.q)

    @property
    def aggregated(self) -> bool:
        """Whether some linearised rows are not in hand."""
        return self._linearised and len(self.held) < len(self.block) and bool(self.slopes.any())

    @property
    def _whole(self) -> bool:
        return len(self.held) == len(self.block) and bool((self.chance == 1).all())

    def duals(self, share: float) -> Array:
        """Return a dual for every row, given the share of their slopes that those outside carry."""
        duals = share * self.slopes if self._linearised else np.zeros(len(self.block))
        duals[self.held] = self.u
        return duals

    def few_duals(self, accuracy: float) -> tuple[Indices, Array]:
        """Return the rows whose duals count, and those duals. A linearised block gives none."""
        counts = (np.abs(self.u) > self._least_dual(accuracy)) & (not self._linearised)
        return self.held[counts], self.u[counts]

    def many_sums(self, share: float, accuracy: float, within: float) -> Array:
        """Return a linearised block's Dᵀu in all the own columns. Another gives zeros."""
        own = np.arange(self._lp.columns.own)
        if not self._linearised:
            return np.zeros(len(own))
        return self._correlations.of(self.duals(share), own, within, self._least_dual(accuracy))

    def _least_dual(self, accuracy: float) -> float:
        return accuracy / self._lp.size_of(self.block)

    def gradient(self, own: Indices, within: float) -> Array:
        """Return Dᵀ·slopes in some own columns and all others, with an error of about `within`."""
        rows = np.flatnonzero(self.slopes != 0)
        others = self.slopes[rows] @ self._lp.other_entries(self._index, rows)
        return np.append(self._gradient.of(self.slopes, own, within), others)

    def begin(self, working: Program, w: Array | None, effort: float) -> None:
        """Choose the first rows, for the columns of `working`, and for an earlier answer if any."""
        size = len(self.block)
        columns = working.columns.size
        count = self._budget(columns) if self.mostly_pays else int(_FIRST * columns)
        if (size <= 2 * effort * count and w is None) or self.block.cost.curved:
            self.take(np.arange(size))
        elif w is not None:
            self.residuals.follow(w, self.held)
            self.take(largest(-np.abs(self.residuals.values), max(columns, _LEAST)))
            # Hard rows that the answer breaks are new to it, and are likely to be met.
            self.mostly_pays |= not self.block.hard and self._count_paying() > size / 4
            if self.mostly_pays:  # expect the earlier answer's rows to stay on their sides
                self._linearise()
            self.choose(working, effort)
        elif self.mostly_pays:  # half suffice to find f's rough shape
            self.take(*self._sampler_for(working).anywhere(count / 2))
        else:
            self.take(np.sort(self._rng.choice(size, count, replace=False)), count / size)
            self.residuals.watch_a_sample()

    def observe(self, w: Array, u: Array) -> None:
        """Take a round's answer, and update the residuals that may have changed sign."""
        self.u = u
        if not self.block.cost.curved:  # only the check reads a curved block's
            self.residuals.follow(w, self.held)

    def refresh(self) -> None:
        """Update every residual that may show a row outside to be misjudged."""
        if not self._whole:
            self.residuals.refresh()

    def misjudged(self) -> tuple[float, bool]:
        """Return the cost that the last round misjudged, and whether any row is misplaced."""
        block = self.block
        if self._whole:
            return 0.0, False
        residuals = self.residuals.values
        if self.mostly_pays:
            wrong = np.flatnonzero(self.slopes != block.cost.slope(residuals))
        else:
            wrong = self.residuals.broken
        outside = wrong[~np.isin(wrong, self.held)]
        outside = outside[np.abs(residuals[outside]) > self._harmless]
        cost = (
            block.cost[outside](residuals[outside]).sum()
            - self.slopes[outside] @ residuals[outside]
        )
        overdrawn = np.abs(self.u - block.cost[self.held].clip(self.u))
        cost += overdrawn @ (np.abs(residuals[self.held]) + self._negligible)
        return float(cost), bool(len(outside) or overdrawn.any())

    def choose(self, working: Program, effort: float) -> None:
        """Choose the next round's rows. `effort` multiplies their number."""
        if self.block.cost.curved:
            return
        columns = working.columns.size
        own = self.residuals.violation(self.held)
        if self._index:  # block 0 is the data, whose rows always pay
            paying = self._count_paying()
            if not self.mostly_pays:  # only a row in hand shows that the fit prefers to pay
                paying = min(paying, (1 / self.chance[own > self._negligible]).sum())
            self.mostly_pays = paying > _FEWEST * max(columns, 100) / 4
        if self.mostly_pays:
            self.residuals.watch_all()
            self._draw_near_kinks(working, effort)
            return
        if self._linearised:
            self._linearised = False
            self.slopes = np.zeros(len(self.block))
        batch = int(max(effort, 1.0) * columns)
        worst = self.residuals.violation(self.residuals.broken).max(initial=self._negligible)
        # A vertex has no more binding rows than columns. The rest are ties.
        tight = int(np.count_nonzero(own > -_TIGHT * worst))
        broken = int(np.count_nonzero(own > self._negligible))
        count = max(batch, min(tight, batch + broken))
        force = np.abs(self.u)
        self._have_bound = np.union1d(self._have_bound, self.held[force > _TIGHT * force.max()])
        kept = self.held[largest(own, int(max(_KEPT * count, _LEAST)))]
        kept = np.unique(np.concatenate([kept, self._have_bound, self._cuts]))
        self._cuts = self._cuts[:0]
        self.add_violated(kept, max(count, _LEAST))
        self._add_nearly_violated(len(kept) + max(count, _LEAST) - len(self.held), worst)
        self.residuals.watch_near(worst)

    def add_violated(self, kept: Indices, count: int) -> None:
        """Hold some of the present rows, and a draw of up to `count` that are violated."""
        broken = self.residuals.broken
        violation = self.residuals.violation(broken)
        wanted = (violation > self._harmless) & ~np.isin(broken, kept)
        added = broken[wanted][draw(np.sqrt(violation[wanted]), count, self._rng)]
        self.take(np.union1d(kept, added))

    def take(self, rows: Indices, chance: Array | float = 1.0) -> None:
        """Hold other rows. Those that stay keep their duals, for a warm start."""
        u = np.zeros(len(rows))
        _, new, old = np.intersect1d(rows, self.held, assume_unique=True, return_indices=True)
        u[new] = self.u[old]
        self.held = rows
        self.u = u
        self.chance = np.broadcast_to(chance, len(rows))

    def _add_nearly_violated(self, count: int, worst: float) -> None:
        """Hold also the rows with the least slack. They would break next, and cost a round."""
        near = self.residuals.near(worst)
        near = near[~np.isin(near, self.held)]
        self.take(np.union1d(self.held, near[largest(self.residuals.violation(near), count)]))

    def _count_paying(self) -> float:
        """Estimate how many rows are violated."""
        violation = self.residuals.violation(self.residuals.broken)
        return np.count_nonzero(violation > self._negligible) * self.residuals.thinning

    def _budget(self, columns: int, crossing: float = math.inf) -> int:
        """Return how many rows a linearised block needs when `crossing` of them will change sides.

        The cube root balances a sample's noise against the band it leaves (Portnoy and Koenker).
        On a huge block, one or two more rounds of a smaller sample cost less.
        """
        size = len(self.block)
        ample = max(_AMPLE * columns, math.sqrt(size * columns))
        balanced = min(1.2 * (size**2 * columns) ** (1 / 3), ample)
        return int(max(_FEWEST * max(columns, 100), min(balanced, _DRAWN * crossing)))

    def _sampler_for(self, working: Program) -> Sampler:
        self._sampler = self._sampler or Sampler(working, self._index, self._rng)
        return self._sampler

    def _linearise(self) -> Indices:
        """Fix each row's dual on its present side, and return the rows that have changed sides."""
        slopes = self.block.cost.slope(self.residuals.values)
        moved = np.flatnonzero((slopes != self.slopes) & self._linearised)
        self.slopes = slopes
        self._linearised = True
        return moved

    def _draw_near_kinks(self, working: Program, effort: float) -> None:
        """Linearise every row on its present side, and draw among those likely to leave it."""
        size = len(self.block)
        columns = working.columns.size
        first = not self._linearised
        moved = self._linearise()
        # At first nothing has crossed, so go by the noise of the sample.
        crossing = size * math.sqrt(columns / len(self.held)) if first else len(moved)
        count = effort * self._budget(columns, crossing)
        if size <= 2 * count:
            self.take(np.arange(size))
        else:
            distance = np.abs(self.residuals.values) + self._negligible
            self.take(
                *self._sampler_for(working).near_kinks(count, distance, _BAND * crossing, moved)
            )
