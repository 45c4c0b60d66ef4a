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

from kblp._families.cost import Cost
from kblp._program.block import estimated_sums
from kblp._program.program import Program
from kblp._solve.check import rounding_level
from kblp._solve.working_set.draws import Sampler, draw, largest
from kblp._solve.working_set.residuals import Residuals
from kblp._util.numerics import Array, Indices

_TIGHT = 1e-3  # of the worst violation: a working row with less room than this binds
_LEAST = 300  # rows; fewer save no time, as Python's overhead takes over

# A block that can be met.
_FIRST = 2.0  # rows per working column, to begin with
_KEPT = 1.5  # rows kept, per row that binds or per column

# A costly block.
_COSTLY = 15.0  # rows per working column, at least
_AMPLE = 80.0  # rows per working column
_OPENING = 0.6  # of that many suffice in the first round, which only finds the lie of the land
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
        self.rows: Indices = np.arange(0)
        self.chance, self.u = np.ones(0), np.zeros(0)
        self._negligible = negligible * block.unit + float(rounding_level(lp, block))
        self.residuals, self.anchor = Residuals(lp, index, self._negligible), np.zeros(len(block))
        self._summed, self._sums = self.anchor, np.zeros(lp.columns.own)
        self._anchored = False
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

    def duals(self, share: float, unit: float = 1.0) -> Array:
        """Return a dual for every row, given the share of their anchors that the others carry."""
        duals = share / unit * self.anchor if self._anchored else np.zeros(len(self.block))
        duals[self.rows] = self.u / unit
        return duals

    def anchor_sums(self, centers: Indices, within: float) -> Array:
        """Return Dᵀ·anchor in the working columns, reading only the entries that are new to it."""
        new, sums = np.isnan(self._sums[centers]), np.full(len(self._sums), np.nan)
        sums[centers] = np.nan_to_num(self._sums[centers])
        for own, u in ((centers[~new], self.anchor - self._summed), (centers[new], self.anchor)):
            if len(own):
                basis = self._lp.with_columns(own).basis
                sums[own] += estimated_sums(basis, [(self.block, u)], within).values
        self._summed, self._sums, rows = self.anchor, sums, np.flatnonzero(self.anchor)
        others = self.anchor[rows] @ self._lp.other_columns(self._index, rows)
        return np.append(sums[centers], others)

    def resume(self, earlier: "RowSet") -> None:
        """Take over the anchors and the sampler that these rows had in an earlier solve."""
        self._sampler = earlier._sampler
        if earlier._anchored:
            self.anchor, self._anchored = earlier.anchor, True
            self._summed, self._sums = earlier._summed, earlier._sums

    def begin(self, working: Program, w: Array | None, effort: float) -> None:
        """Choose the first rows, for the columns of `working`, and for an earlier answer if any."""
        size, columns = len(self.block), working.columns.size
        count = int(effort * self._budget(columns) if self.costly else _FIRST * columns)
        if (size <= 2 * count and w is None) or self.block.cost.curved:
            self._take(np.arange(size))
        elif w is not None:
            self.residuals.refresh(w)
            violation = self.block.violation(self.residual)
            self._take(largest(-np.abs(violation), max(columns, _LEAST)))
            self.costly |= int(np.count_nonzero(violation > self._negligible)) > size / 4
            self.choose(working, effort, may_drop=False)
        elif self.costly:
            self._take(*self._sampler_for(working).anywhere(min(_OPENING / effort, 1.0) * count))
        else:
            self._take(np.sort(self._rng.choice(size, count, replace=False)), count / size)
            self.residuals.send_scouts(self._rng)

    def observe(self, w: Array, u: Array) -> None:
        """Take a round's answer, and update the residuals that may have changed sign."""
        self.u = u
        self.residuals.follow(w, self.rows)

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
        self._add_violated(violation, max(effort, 1.0) * columns, may_drop)

    def _budget(self, columns: int, crossing: float = math.inf) -> int:
        """Return how many rows a costly block needs when `crossing` of them will change sides.

        The cube root balances a sample's noise against the band it leaves (Portnoy and Koenker).
        On a huge block, one or two more rounds of a smaller sample cost less.
        """
        size = len(self.block)
        ample = max(_AMPLE * columns, math.sqrt(size * columns))
        balanced = min(1.2 * (size**2 * columns) ** (1 / 3), ample)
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
        if len(candidates) < count:  # those that are nearly broken would cost another round
            added = np.append(added, largest(violation, len(kept) + count // 2))
        self._take(np.union1d(kept, added))
        self.residuals.watch(violation, worst, len(candidates))

    def _take(self, rows: Indices, chance: Array | float = 1.0) -> None:
        """Switch to other working rows. Those that stay keep their duals, for a warm start."""
        u = np.zeros(len(rows))
        _, new, old = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        u[new] = self.u[old]
        self.rows, self.chance, self.u = rows, np.broadcast_to(chance, len(rows)), u
        self.residuals.watched = None
