"""Which rows of one block a round's LP holds, and how it stands for the rest.

A block that can be met has few rows that matter. Its working rows are those that bind and some of
those that are violated, and the others are simply left out.

In a costly block (the data, or knowledge that cannot be met) nearly every row pays. Each row is
*anchored*: its dual is held at the slope on its side of the kink, which makes its cost linear.
That alone forgets that rows change sides, and the fit would fly off. So the working rows are drawn
from near the kinks, and a drawn row that changes sides pays for all those it stands for. The model
then has the LP's exact gradient and an unbiased estimate of its curvature. The steps shrink until
only rows that were drawn with certainty change sides, and then the model is exact.

Rows with a curved cost have no kink to be near, and are all held.
"""

import math

import numpy as np

from kblp._program.cost import Cost
from kblp._program.program import Program
from kblp._solve.check import rounding_level
from kblp._solve.working_set.columns import sums_in
from kblp._solve.working_set.draws import Sampler, draw, largest
from kblp._solve.working_set.residuals import Residuals
from kblp._util.inputs import Array, Indices

_TIGHT = 1e-3  # of the worst violation: a working row with less room than this binds
_LEAST = 300  # rows; fewer save no time, as Python's overhead takes over

# A block that can be met.
_FIRST = 2.0  # rows per working column, to begin with
_KEPT = 1.5  # rows kept, per row that binds or per column
_WATCHED = 3.0  # a row with more room than this many worst violations is safe for a round
_WATCHED_SHARE = 0.05  # and so are all but this share, until the others are met

# A costly block.
_COSTLY = 15.0  # rows per working column, at least
_BAND = 1.2  # rows in reach of the next step, per row that last changed sides
_DRAWN = 5.0  # rows worth drawing, per row that last changed sides


class RowSet:
    """The working rows of one block.

    Attributes
    ----------
    rows, chance, u
        The working rows, the probability with which each was drawn, and their latest duals.
    anchor
        One entry for every row of the block.
    """

    def __init__(
        self, lp: Program, index: int, negligible: float, rng: np.random.Generator
    ) -> None:
        self._lp, self._index, self._rng = lp, index, rng
        self.block = block = lp.blocks[index]
        self.costly = index == 0 or (block.sense == "==" and not block.stand_in)
        self.residuals, self.anchor = Residuals(lp, index), np.zeros(len(block))
        self._summed, self._sums = self.anchor, np.zeros(lp.columns.size)
        self.rows: Indices = np.arange(0)
        self.chance, self.u = np.ones(0), np.zeros(0)
        self._negligible = negligible * block.unit + float(rounding_level(lp, block))
        self._anchored = False
        self._watched: Indices | None = None  # the rows that may be violated next; None is all
        self._sampler: Sampler | None = None

    @property
    def cost(self) -> Cost:
        """The working rows' cost, steepened to stand for the rows that were not drawn."""
        cost, anchor = self.block.cost[self.rows], self.anchor[self.rows]
        chance = self.chance if self.costly or not self.block.stand_in else 1.0
        lo, hi = (anchor + (slope - anchor) / chance for slope in (cost.lo, cost.hi))
        return Cost(lo, hi, cost.q)

    @property
    def residual(self) -> Array:
        """Each row's residual. One with much room may be out of date."""
        return self.residuals.values

    @property
    def summarised(self) -> bool:
        """Whether some anchored rows are outside the working set."""
        return self._anchored and len(self.rows) < len(self.block) and bool(self.anchor.any())

    def duals(self, share: float) -> Array:
        """Return a dual for every row, given the share of their anchors that the others carry."""
        duals = share * self.anchor if self._anchored else np.zeros(len(self.block))
        duals[self.rows] = self.u
        return duals

    def anchor_sums(self, columns: Indices, within: float) -> Array:
        """Return Dᵀ·anchor in the working columns, reading only the entries that are new to it."""
        lp, change = self._lp, self.anchor - self._summed
        known = np.full(lp.columns.size, np.nan)
        known[columns] = self._sums[columns]
        new = np.flatnonzero(np.isnan(self._sums[columns]))
        old = np.delete(columns, new)
        known[old] += sums_in(lp, self._index, old, change, within)
        known[columns[new]] = sums_in(lp, self._index, columns[new], self.anchor, within)
        self._summed, self._sums = self.anchor, known
        return known[columns]

    def resume(self, earlier: "RowSet") -> None:
        """Take over the anchors that these rows had in an earlier solve."""
        if earlier._anchored and len(earlier._sums) == len(self._sums):
            self.anchor, self._anchored = earlier.anchor, True
            self._summed, self._sums = earlier._summed, earlier._sums

    def begin(self, working: Program, w: Array | None) -> None:
        """Choose the first rows, for the columns of `working`, and for an earlier answer if any."""
        size, columns = len(self.block), working.columns.size
        count = self._budget(columns) if self.costly else int(_FIRST * columns)
        if (size <= 2 * count and w is None) or self.block.cost.curved:
            self._take(np.arange(size))
        elif w is not None:
            self.residuals.refresh(w)
            violation = self.block.violation(self.residual)
            self._take(largest(-np.abs(violation), max(columns, _LEAST)))
            self.costly |= int(np.count_nonzero(violation > self._negligible)) > size / 4
            self.choose(working, effort=1.0, may_drop=False)
        elif self.costly:
            self._take(*self._sampler_for(working).anywhere(count))
        else:
            self._take(np.sort(self._rng.choice(size, count, replace=False)), count / size)

    def observe(self, w: Array, u: Array) -> None:
        """Take a round's answer, and update the residuals that may have changed sign."""
        self.u = u
        if self._watched is None:
            self.residuals.refresh(w)
        else:
            self.residuals.update(w, self._watched)

    def regret(self) -> tuple[float, bool]:
        """Return the cost that the last LP misjudged, and whether any row is misplaced."""
        block, rows = self.block, self.rows
        wrong = self.anchor != self._sides() if self.costly else block.violation(self.residual) > 0
        wrong[rows] = False
        outside = np.flatnonzero(wrong)
        outside = outside[np.abs(self.residual[outside]) > self._negligible * block.stand_in]
        residual = self.residual[outside]
        costs = block.cost[outside](residual)
        overdrawn = np.abs(self.u - block.cost[rows].clip(self.u))
        regret = costs.sum() - self.anchor[outside] @ residual
        regret += overdrawn @ (np.abs(self.residual[rows]) + self._negligible)
        return float(regret), bool(len(outside) or overdrawn.any())

    def choose(self, working: Program, effort: float, may_drop: bool) -> None:
        """Choose the next round's rows. `effort` multiplies their number."""
        if self.block.cost.curved:
            return
        columns, violation = working.columns.size, self.block.violation(self.residual)
        if self._index:
            paying = float(np.count_nonzero(violation > self._negligible))
            if not self.costly:  # only a working row shows that the fit prefers to pay
                shown = violation[self.rows] > self._negligible
                paying = min(paying, (1 / self.chance[shown]).sum())
            self.costly = paying > _COSTLY * max(columns, 100) / 4
        if self.costly:
            self._draw_near_kinks(working, effort)
            return
        if self._anchored:
            self.anchor, self._anchored = np.zeros(len(self.block)), False
        self._add_violated(violation, effort * columns, may_drop)

    def _budget(self, columns: int, crossing: float = math.inf) -> int:
        """Return how many rows a costly block needs when `crossing` of them will change sides.

        The cube root balances a sample's noise against the band it leaves (Portnoy and Koenker).
        """
        balanced = 1.2 * (len(self.block) ** 2 * columns) ** (1 / 3)
        return int(max(_COSTLY * max(columns, 100), min(balanced, _DRAWN * crossing)))

    def _sides(self) -> Array:
        return self.block.cost.slope(self.residual)

    def _sampler_for(self, working: Program) -> Sampler:
        self._sampler = self._sampler or Sampler(working, self._index, self._rng)
        return self._sampler

    def _draw_near_kinks(self, working: Program, effort: float) -> None:
        """Anchor every row on its present side, and draw among those likely to leave it."""
        size, columns, sides = len(self.block), working.columns.size, self._sides()
        moved = np.flatnonzero(sides != self.anchor)
        crossing = float(len(moved))
        if not self._anchored:  # nothing has crossed yet, so go by the noise of the sample
            crossing, moved = size * math.sqrt(columns / len(self.rows)), moved[:0]
        self.anchor, self._anchored = sides, True
        count = effort * self._budget(columns, crossing)
        if size <= 2 * count:
            self._take(np.arange(size))
        else:
            distance = np.abs(self.residual) + self._negligible
            sampler = self._sampler_for(working)
            self._take(*sampler.near_kinks(count, distance, _BAND * crossing, moved))

    def _add_violated(self, violation: Array, columns: float, may_drop: bool) -> None:
        """Keep the tightest working rows, and draw from the violated ones."""
        kept, worst = self.rows, max(float(violation.max()), self._negligible)
        binding = int(np.count_nonzero(violation[kept] > -_TIGHT * worst))
        paying = int(np.count_nonzero(violation[kept] > self._negligible))
        binding = min(binding, int(columns) + paying)  # a vertex has no more; the rest are ties
        if may_drop:
            kept = kept[largest(violation[kept], int(max(_KEPT * max(binding, columns), _LEAST)))]
        wanted = violation > self._negligible * self.block.stand_in
        wanted[kept] = False
        candidates = np.flatnonzero(wanted)
        count = int(max(columns, binding, _LEAST))
        added = candidates[draw(np.sqrt(violation[candidates]), count, self._rng)]
        self._take(np.union1d(kept, added))
        some = violation[:: 1 + len(violation) // 10_000]
        share = min(max(_WATCHED_SHARE, 3 * len(candidates) / len(violation)), 1.0)
        near = violation >= max(-_WATCHED * worst, np.quantile(some, 1 - share))
        if np.count_nonzero(near) < len(near) / 2 and len(near) > 4 * len(self.rows):
            near[self.rows] = True
            self._watched = np.flatnonzero(near)

    def _take(self, rows: Indices, chance: Array | float = 1.0) -> None:
        """Switch to other working rows. Those that stay keep their duals, for a warm start."""
        u = np.zeros(len(rows))
        _, new, old = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        u[new] = self.u[old]
        self.rows, self.chance, self.u = rows, np.broadcast_to(chance, len(rows)), u
        self._watched = None
