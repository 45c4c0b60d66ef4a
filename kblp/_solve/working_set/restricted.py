"""The working set: some rows and columns of a program, and the answer on those alone.

A round solves the *restricted program* on what is in hand, judges how far that answer is from
solving the whole, and chooses what to hold next. `rows` and `columns` explain the choice, and
`progress` why the rounds end.

Rows outside that are linearised (see `rows`) cost Σ slopeᵢ·rᵢ. One *aggregate row* stands for them
all. Its residual is r = Σ slopeᵢ·rᵢ / W, where W = Σ |slopeᵢ|, and it costs W·max(r, 0): their true
cost is never negative, and that kink keeps the LP bounded. Its dual over W is the `share`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kblp._families.cost import Cost
from kblp._program.dense import Answer, DenseProgram, Start
from kblp._program.program import Program, split_like
from kblp._solve.check import Solved, WarmStart, check
from kblp._solve.dense.face import confirmed
from kblp._solve.run import OutOfTime, Run
from kblp._solve.working_set.columns import ColumnSet
from kblp._solve.working_set.progress import GROWTH, Progress
from kblp._solve.working_set.rows import RowSet
from kblp._util.numerics import Array

_LOOSE = 0.02  # of the whole LP's gap: a round that will be superseded need not be solved closer
_REVEALING = 3e-4  # but at a wider gap an interior point does not show which centres are unused
_THRIFT = 0.5  # of the usual rows: while centres are sought there will be many rounds anyway
_LAVISH = 1.5  # times the usual rows, where more rows cost less than one more round
_CLOSE = 3e-3  # from this gap on f moves little, so that every row's residual is brought up to date
_ROUGHLY = 1e-3  # the error allowed in Dᵀu when it only chooses columns; the check is exact
_NEARLY = 2e-4  # after such a gap the next round may well be the last, so it is solved closely
# Up to these sizes, one dense solve is about as fast as several small ones.
_DIRECT_ENTRIES = 1_500_000
_DIRECT_ENTRIES_WARM = 50_000  # an earlier answer shows which few rows matter
_DIRECT_COLUMNS = 600


class _Shortfall(NamedTuple):
    """How far a round's answer is from solving the whole program, in relative terms."""

    rows: float = math.inf
    columns: float = 0.0
    improvable: bool = True

    @property
    def gap(self) -> float:
        return 1 - 1 / (1 + self.rows + self.columns)


class WorkingSet:
    """The rows and columns in hand, which the run's back end solves as one dense program.

    Attributes
    ----------
    w
        The latest coefficients, of all the columns.
    share
        How much of their slopes the linearised rows outside carried in that answer.
    effort
        A factor on the number of rows to hold.
    """

    def __init__(self, lp: Program, run: Run, start: WarmStart | None) -> None:
        self.lp = lp
        self.run = run
        self.has_answer = self._at_start = start is not None
        self.w = start.w if start else np.zeros(lp.columns.size)
        self.share = 1.0
        rng = np.random.default_rng(0)  # the same input gives the same model
        self.columns = ColumnSet(lp, self.w[: lp.columns.own], rng)
        self.rows = [RowSet(lp, k, run.negligible, rng) for k in range(len(lp.blocks))]
        self.effort = _THRIFT if len(self.columns.own) < lp.columns.own / 4 else 1.0
        self._progress = Progress(self.run.accuracy)
        self._shortfall = _Shortfall()
        self._direct = self._suits_direct()
        self._begin(start)
        loose = _LOOSE if self._sampled else _REVEALING
        self._aim_at(0.0 if self.has_answer or self._holds_all else loose)

    def solve(self) -> Solved | None:
        """Do one round. Return the checked answer, or None if another round would better it."""
        run = self.run
        self._progress.rounds += 1
        run.log.rounds += 1
        try:
            objective, correlations = self._solve_restricted()
        except OutOfTime:
            if not self.has_answer:
                raise
            return self.checked()
        self.has_answer = True
        self._judge(objective, correlations)
        thinned = any(rows.residuals.thinning > 1 for rows in self.rows)
        if self._looks_done or (thinned and self._shortfall.gap < _CLOSE):
            for rows in self.rows:
                rows.refresh()
            self._judge(objective, correlations)
        last = self._progress.exhausted or run.remaining <= 0 or self._too_large
        solved = None
        if last or (self._looks_done and self._accuracy == run.accuracy):
            solved = self.checked()
            self._judge(objective, solved.checked.correlations)
            if solved.checked.gap > run.tol and self._shortfall.improvable:
                growing = f"the working set was still growing after {self._progress.rounds} rounds"
                solved = solved.adding([growing]) if last else None
                self._progress.failed_check(self._shortfall.gap)
        gap = solved.checked.gap if solved else max(self._shortfall.gap, self._accuracy)
        self._announce(gap)
        self._adapt_effort()
        return solved

    def _adapt_effort(self) -> None:
        """Hold more from now on, if this round was one setback too many."""
        rows, columns, _ = self._shortfall
        # A sample that is too small for the rows alone shows it at once.
        too_few = self._sampled and rows > max(columns, self.run.tol)
        if self._progress.is_setback(rows + columns) and (too_few or self._progress.struggling):
            self.effort *= GROWTH

    def choose(self) -> None:
        """Choose the next round's rows and columns: mostly those that the last answer breaks."""
        self._choose()
        gap = self._shortfall.gap
        closely = self._looks_done or gap < _NEARLY or self._progress.struggling or self._hides_rows
        loose = 0.0 if closely else _LOOSE * gap
        if len(self.columns.own) < self.lp.columns.own:
            loose = min(loose, _REVEALING)
        self._aim_at(loose)

    def _aim_at(self, loose: float) -> None:
        """Set the next round's accuracy. An outside solver always solves closely."""
        self._accuracy = max(loose if self.run.solver.structured else 0.0, self.run.accuracy)

    def grow(self, lp: Program) -> None:
        """Go on with a program in which some blocks have more rows."""
        self.lp = lp
        self._progress = Progress(self.run.accuracy)
        self._direct = self._suits_direct()
        self.columns.forget_drops()
        for rows in self.rows:
            rows.grow(lp, self.w)

    def checked(self, bounded: bool = True) -> Solved:
        """Check the latest answer against the whole program. `bounded` is as in `check`."""
        residuals = [rows.residuals.for_check(self.w, rows.held) for rows in self.rows]
        checked = check(self.lp, self.w, self._duals(), self.run.tol, residuals, bounded)
        return Solved(checked, self.method)

    @property
    def has_shape(self) -> bool:
        """Whether f has its rough shape on this program, and meets the hard rows in hand."""
        return self._progress.rounds > 1 and not any(
            r.block.hard and r.block.paid(r.u).any() for r in self.rows
        )

    @property
    def lacks_centres(self) -> bool:
        """Whether many centres are still to be tried."""
        return self._shortfall.columns > _CLOSE

    @property
    def method(self) -> str:
        """What reports call it."""
        return "direct" if self._direct else "working-set"

    def _suits_direct(self) -> bool:
        """Tell whether to hold every row and column of the program as it stands."""
        if self.run.method != "auto":
            return self.run.method == "direct"
        lp = self.lp
        equalities = any(block.sense == "==" for block in lp.blocks[1:])  # all their rows bind
        most = _DIRECT_ENTRIES_WARM if self.has_answer and not equalities else _DIRECT_ENTRIES
        return lp.row_count * lp.columns.size <= most and lp.columns.own <= _DIRECT_COLUMNS

    @property
    def _too_large(self) -> bool:
        """Whether to stop, so that another method takes over. Only a `Projection` does."""
        return False

    @property
    def _hides_rows(self) -> bool:
        """Whether only crowded rows are left to find. A loose interior point avoids those."""
        refined = any(block.region for block in self.lp.blocks)
        return refined and not (self._sampled or self.lacks_centres)

    @property
    def _sampled(self) -> bool:
        return any(rows.mostly_pays and len(rows.held) < len(rows.block) for rows in self.rows)

    @property
    def _holds_all(self) -> bool:
        rows = sum(len(rows.held) for rows in self.rows)
        return rows == self.lp.row_count and len(self.columns.own) == self.lp.columns.own

    @property
    def _looks_done(self) -> bool:
        return self._shortfall.gap <= self.run.tol / 10 or not self._shortfall.improvable

    def _begin(self, start: WarmStart | None) -> None:
        if self._direct:
            self._take_all()
            return
        working = self.lp.with_columns(self.columns.own)
        for rows in self.rows:
            rows.begin(working, start.w if start else None, self.effort)

    def _choose(self) -> None:
        if self._direct:
            self._take_all()
            return
        self.columns.choose(
            self.w[: self.lp.columns.own], self.effort if self._progress.struggling else 1.0
        )
        working = self.lp.with_columns(self.columns.own)
        for rows in self.rows:
            rows.choose(working, self.effort)

    def _take_all(self) -> None:
        self.columns.own = np.arange(self.lp.columns.own)
        for rows in self.rows:
            rows.take(np.arange(len(rows.block)))

    def _solve_restricted(self) -> tuple[float, Array]:
        """Update w and the rows. Return the restricted objective, and about Dᵀu in all columns."""
        lp = self.lp
        columns = np.append(self.columns.own, np.arange(lp.columns.b, lp.columns.size))
        dense = self._restricted()
        if not dense.matrix.reads_entries:
            self.effort = max(self.effort, _LAVISH)
        answer = self._answer_to(dense, self.w[columns])
        self.w = np.zeros(lp.columns.size)
        self.w[columns] = answer.w
        held = [rows.held for rows in self.rows]
        self.share = answer.u[-1] / dense.hi[-1] if len(answer.u) > sum(map(len, held)) else 1.0
        correlations = np.zeros(lp.columns.size)
        for rows, u in zip(self.rows, split_like(answer.u, held), strict=True):
            rows.observe(self.w, u)
        if dense.columns.own < lp.columns.own:
            correlations[: lp.columns.own] = self._correlations()
        correlations[columns] = dense.matrix.transposed_times(answer.u)
        return dense.objective(answer.w), correlations

    def _correlations(self) -> Array:
        """Return roughly Dᵀu in all the own columns."""
        in_hand = [rows.few_duals(self._accuracy) for rows in self.rows]
        linearised = (rows.many_sums(self.share, self._accuracy, _ROUGHLY) for rows in self.rows)
        return sum(linearised, self.lp.estimated_sums(in_hand, _ROUGHLY).values)

    def _answer_to(self, dense: DenseProgram, w: Array) -> Answer:
        """Solve the restricted program from w, unless that is a start which is still optimal."""
        if not self.has_answer:
            return self.run.solve(dense, self._accuracy)
        if self._at_start:
            self._at_start = False
            with self.run.log.timing("check"):
                answer = confirmed(dense, w, self.run.tol / 10)
            if answer:
                return answer
        # A row near a kink may end with any dual, and the aggregate row with its whole price.
        duals = np.concatenate([np.where(r.mostly_pays, np.inf, r.u) for r in self.rows])
        start = Start(w, np.abs(np.append(duals, dense.hi[len(duals) :])))
        return self.run.solve(dense, self._accuracy, start)

    def _restricted(self) -> DenseProgram:
        """Return the rows in hand, and then any aggregate row."""
        selection = [rows.held for rows in self.rows]
        working = self.lp.with_columns(self.columns.own)
        with self.run.log.timing("kernel"):
            dense = working.dense(selection, implicit=self.run.solver.structured)
        costs = Cost.joined([rows.cost for rows in self.rows], [*map(len, selection)])
        dense = replace(dense, cost=costs, lacks_columns=working is not self.lp)
        aggregated = [rows for rows in self.rows if rows.aggregated]
        if not aggregated:
            return dense
        # Sum over all the rows, and take away those in hand.
        inside = np.concatenate([rows.slopes[rows.held] * rows.aggregated for rows in self.rows])
        row = sum(rows.gradient(self.columns.own, self.run.tol / 10) for rows in aggregated)
        row -= dense.matrix.transposed_times(inside)
        target = sum(rows.slopes @ rows.block.target for rows in aggregated) - inside @ dense.target
        weight = sum(np.abs(rows.slopes).sum() for rows in aggregated)
        return dense.with_row(row / weight, float(target / weight), Cost(0.0, weight))

    def _judge(self, objective: float, correlations: Array) -> None:
        """Work out the shortfall, from the residuals as they are known."""
        costs, misplaced = zip(*(rows.misjudged() for rows in self.rows), strict=True)
        excess = self.columns.price(correlations[: self.lp.columns.own])
        self._shortfall = _Shortfall(
            rows=sum(costs) / (objective or sum(costs) or 1.0),
            columns=excess,
            improvable=any(misplaced) or excess > self.run.accuracy,
        )

    def _duals(self) -> list[Array]:
        return [rows.duals(self.share) for rows in self.rows]

    def _announce(self, gap: float) -> None:
        self.run.log.say(
            f"round {self.run.log.rounds}: working set of {sum(len(r.held) for r in self.rows):,} "
            f"of {self.lp.row_count:,} rows and {len(self.columns.own):,} columns, gap {gap:.1e}"
        )
