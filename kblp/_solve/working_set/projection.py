"""A squared loss with the l2 penalty: the fit is the nearest point that obeys the knowledge.

The data and the penalty together cost ‖z‖²/2 plus a constant. Here z = R·(w − centre), the centre
is the fit without knowledge, and R is the factor of the penalised normal equations. So those are
factorised once, however often the knowledge grows, and each round works on the few rows that bind.
"""

import numpy as np

from kblp._families.cost import Cost
from kblp._program.block import Block
from kblp._program.program import Program, split_like
from kblp._solve.check import WarmStart
from kblp._solve.dense.nearest import nearest
from kblp._solve.run import Run
from kblp._solve.working_set.restricted import WorkingSet
from kblp._solve.working_set.rows import RowSet
from kblp._util.limits import require_memory
from kblp._util.normal_equations import NormalEquations, weighted_gram
from kblp._util.numerics import Array, Indices

_ADDED = 200  # violated rows per block and round, or as many as the block has in hand
_MAX_ENTRIES = 5e6  # of the rows in hand; beyond this, linearising most of them is quicker
_TALL = 2  # rows in hand per column. With fewer, the other method would have to hold them all too
_LONG = 1e3  # units: a row is long if a step as large as the whole of z could move it this far
_SLACK_COST = 0.25  # of the gap that is allowed


def _expected_to_pay(lp: Program, start: WarmStart | None) -> int:
    """Count the rows of soft equalities, which nearly all pay, and others that paid at the start.

    A projection is quick only if they are few.
    """
    soft = {k: block for k, block in enumerate(lp.blocks) if k and not block.capped}
    count = sum(len(block) for block in soft.values() if block.sense == "==")
    for k, u in enumerate(start.duals if start else ()):
        if k in soft and soft[k].sense != "==":
            count += int(soft[k].paid(u).sum())
    return count


class Projection(WorkingSet):
    """A working set that is solved by projection.

    It holds every column and every row of the data, and never linearises a row. From `WorkingSet`
    it takes the rest: finding the violated rows of knowledge, and telling when none is left.

    Attributes
    ----------
    equations
        The penalised normal equations of the data.
    """

    method = "nearest"

    @staticmethod
    def suits(lp: Program, run: Run, start: WarmStart | None) -> bool:
        """Tell whether the program has this form, and the user has left the method to kblp."""
        own_choice = run.method == "auto" and run.solver.structured
        squares = lp.data.cost.quadratic and lp.penalty.curved
        few_pay = _expected_to_pay(lp, start) <= max(lp.columns.size, _ADDED)
        return own_choice and squares and few_pay and not lp.columns.multipliers

    @property
    def _too_large(self) -> bool:
        # A step takes the cube of the number of rows with duals, and an interior point's does not.
        duals = np.concatenate([[], *(rows.u for rows in self.rows[1:])])
        crowded = np.count_nonzero(duals) > len(self.w) + 10 * _ADDED
        tall = len(duals) > max(_MAX_ENTRIES / len(self.w), _TALL * len(self.w))
        return bool(crowded or tall)

    @property
    def _hides_rows(self) -> bool:
        return False

    @property
    def _objective(self) -> float:
        return float(self._least + self._z @ self._z / 2)

    def _begin(self, start: WarmStart | None) -> None:
        lp = self.lp
        data = lp.data
        size = lp.columns.size
        job = f"a squared loss on {len(data):,} rows and {size:,} columns"
        require_memory(16 * (len(data) + size) * size, job, "use fewer centres")
        self.rows[0].take(np.arange(len(data)))
        self._data = lp.entries(0, self.rows[0].held)
        weights = np.ones(len(data)) / data.cost.q
        self.equations = NormalEquations(weighted_gram(self._data, weights), lp.columns.penalised)
        self._centre = np.zeros(size)
        # Later steps mend the first's rounding.
        for _ in range(3 if self.equations.definite else 0):
            self._centre -= self.equations.solve(self._gradient(self._centre))
        self._least = data.cost(data.target - self._data @ self._centre).sum()
        self._least += lp.complexity(self._centre)
        self._z = np.zeros(size)
        for rows in self.rows:
            rows.mostly_pays = False
        for rows, u in zip(self.rows[1:], start.duals[1:] if start else (), strict=False):
            rows.take(np.flatnonzero(u))
            rows.u = u[rows.held]

    def _choose(self) -> None:
        for rows in self.rows[1:]:
            kept = rows.held if self._progress.rounds else rows.held[rows.u != 0]
            rows.add_violated(kept, max(_ADDED, len(kept)))

    def _solve_restricted(self) -> tuple[float, Array]:
        knowledge = self.rows[1:]
        with self.run.log.timing("solve"):
            u = self._project(knowledge)
            self.w = self._centre + self.equations.unwhiten(self._z)
            duals = split_like(u, [rows.held for rows in knowledge])
            for rows, own in zip(knowledge, duals, strict=True):
                rows.observe(self.w, own)
        return self._objective, np.zeros(len(self.w))

    def _project(self, knowledge: list[RowSet]) -> Array:
        """Move z to where it is best for the rows in hand, and return their duals."""
        counts = [len(rows.held) for rows in knowledge]
        if not sum(counts):
            self._z = np.zeros(len(self.w))
            return np.zeros(0)
        columns = np.vstack([self.lp.entries(k, rows.held) for k, rows in enumerate(knowledge, 1)])
        targets = np.concatenate([rows.block.target[rows.held] for rows in knowledge])
        residuals = targets - columns @ self._centre
        entries = self.equations.whiten(columns.T).T
        u = np.concatenate([rows.u for rows in knowledge])
        budget = self.run.accuracy * self.lp.gap_scale(self._objective) / len(u)
        allowed = np.repeat([self._allowed_miss(rows.block, budget) for rows in knowledge], counts)
        loose = self._accuracy > self.run.accuracy
        if loose:  # one step of the method is enough to show which rows to add
            allowed += np.inf
        cost = Cost.joined([rows.cost for rows in knowledge], counts)
        blocks = np.repeat(np.arange(1, len(self.rows)), counts)
        for _ in range(2):  # the slack depends on the answer, but seldom changes much
            slack = self._slack(entries, u, blocks)
            self._z, u = nearest(entries, residuals + slack, cost, u, allowed + np.abs(slack) / 2)
            if loose or np.allclose(self._slack(entries, u, blocks), slack, rtol=0.5, atol=0.0):
                break
        return u

    def _slack(self, entries: Array, u: Array, blocks: Indices) -> Array:
        """Return how far to move each target, so that long hard rows are met with some to spare.

        The slope between two knots that nearly coincide is such a row. Its tolerance is a step in z
        that is lost in rounding, so no proof would hold. The check is made at the true targets, and
        so the gap includes what the slack costs.
        """
        size = float(np.linalg.norm(self._z))
        lengths = np.linalg.norm(entries, axis=1)
        for k, block in enumerate(self.lp.blocks):
            may_move = block.capped and block.sense != "==" and block.margin >= 0
            own = blocks == k
            long = size * lengths[own] > _LONG * block.unit
            lengths[own] *= np.where(may_move & long, block.sign, 0.0)
        budget = _SLACK_COST * self.run.tol * min(size**2 / 2, self.lp.gap_scale(self._objective))
        return np.asarray(lengths * budget / (max(float(lengths @ u), size) or 1.0))

    def _allowed_miss(self, block: Block, budget: float) -> float:
        """Return by how much a row may be missed: negligibly if it is hard, and else within budget.

        Behind a soft row's cap, the true price may be of any size. It is met as closely as can be.
        """
        if block.hard or not budget:
            return self.run.negligible * block.unit
        return 0.0 if block.capped else budget / block.price

    def _gradient(self, w: Array) -> Array:
        """Return the gradient of the data's cost and the penalty."""
        return self.lp.columns.penalised * w - self._data_duals(w) @ self._data

    def _data_duals(self, w: Array) -> Array:
        return (self.lp.data.target - self._data @ w) / self.lp.data.cost.q

    def _duals(self) -> list[Array]:
        # A large C magnifies the rounding of the data's residuals. One Newton step removes it.
        step = self.equations.unwhiten(self._z - self.equations.whiten(self._gradient(self.w)))
        data = self._data_duals(self.w) - self._data @ step / self.lp.data.cost.q
        return [data, *(rows.duals(1.0) for rows in self.rows[1:])]
