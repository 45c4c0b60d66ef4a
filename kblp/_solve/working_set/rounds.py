"""Solve the whole LP through a sequence of small ones, generating rows and columns as needed."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kblp._families.cost import Cost
from kblp._program.dense import Answer, DenseProgram, Start
from kblp._program.program import Program, split
from kblp._solve.check import Checked, check
from kblp._solve.run import OutOfTime, Run, Warm
from kblp._solve.working_set.columns import ColumnSet, Correlations
from kblp._solve.working_set.rows import RowSet
from kblp._util.numerics import Array, Indices

MAX_ROUNDS = 100
_ROUGH_ROUNDS = 2  # what these leave undone, the search between mesh points finds anyway
_ROUGH_GAIN = 0.5  # but they go on until the worst violation has shrunk to this share
_PATIENCE = 8  # rounds
_DROPPING_ROUNDS = 25  # after these no row leaves the working set, so that it cannot cycle

_LOOSE = 0.02  # of the whole LP's gap: a round that will be superseded need not be solved closer
_FIRST = 1e-3  # but the first should show which centres are unused, unless its rows are a sample
_THRIFT = 0.5  # of the usual rows: while centres are sought there will be many rounds anyway
_CLOSE = 3e-3  # from this gap on f moves little, so that every row can be watched
_NEARLY = 2e-4  # after such a gap, the next round may well be the last


@dataclass(frozen=True)
class _Shortfall:
    """How far a round's answer is from solving the whole LP, in relative terms."""

    rows: float
    columns: float
    improvable: bool

    @property
    def gap(self) -> float:
        return min(self.rows + self.columns, 1.0)


@dataclass(frozen=True)
class _Memo:
    """The sums that a later solve of the same data can resume from. They cost a pass to find."""

    rows: RowSet
    correlations: Correlations


class WorkingSet:
    """The rows and centres in hand, and the latest answer on them."""

    def __init__(self, lp: Program, run: Run, start: Warm | None) -> None:
        self.lp, self.run = lp, run
        self.rng = np.random.default_rng(0)  # the same input gives the same model
        self.warm = start is not None
        self.w = np.zeros(lp.columns.size) if start is None else start.w
        self.share = 1.0  # of their anchors, carried by the rows outside
        self.column_set = ColumnSet(lp, self.w[: lp.columns.own], self.rng)
        self.effort = _THRIFT if len(self.column_set.centers) < lp.columns.own / 4 else 1.0
        self.row_sets = [RowSet(lp, k, run.negligible, self.rng) for k in range(len(lp.blocks))]
        self.correlations = Correlations()
        if start and isinstance(memo := start.memo, _Memo) and memo.rows.block is lp.data:
            self.row_sets[0].resume(memo.rows)
            self.correlations = memo.correlations
        working = lp.with_columns(self.column_set.centers)
        with run.log.timing("check"):
            for rows in self.row_sets:
                rows.begin(working, start.w if start else None, self.effort)

    @property
    def columns(self) -> Indices:
        return np.concatenate(
            [self.column_set.centers, np.arange(self.lp.columns.b, self.lp.columns.size)]
        )

    def solve(self) -> Checked:
        """Run rounds until the whole LP's gap is closed, or rounds or time run out."""
        run, own, previous, number = self.run, self.lp.columns.own, math.inf, 0
        first = _LOOSE if self._sampled else _FIRST
        bearable = _ROUGH_GAIN * self._worst_violation() if self.warm and run.rough else math.inf
        accuracy = run.accuracy if self.warm or self._holds_all() else first
        while True:
            number += 1
            dense = self._restricted()
            try:
                answer = run.solve(dense, accuracy, self._start(dense))
            except OutOfTime:
                if number == 1:
                    raise
                return self._check()
            last = number == MAX_ROUNDS or run.remaining <= 0
            with run.log.timing("check"):
                objective = self._absorb(dense, answer)
                correlations = self._correlations(dense, answer, accuracy)
                shortfall = self._shortfall(objective, correlations)
                if shortfall.gap < _CLOSE or self._looks_done(shortfall):
                    self._refresh()  # some residuals may be out of date
                    shortfall = self._shortfall(objective, correlations)
            last |= run.rough and number >= _ROUGH_ROUNDS and self._worst_violation() <= bearable
            if last or (self._looks_done(shortfall) and accuracy == run.accuracy):
                checked = self._check()
                if run.rough:
                    self._announce(dense, max(shortfall.gap, accuracy))
                    return checked
                correlations = checked.correlations
                shortfall = self._shortfall(objective, correlations)
                if last or checked.priced_gap <= run.tol or not shortfall.improvable:
                    self._announce(dense, checked.priced_gap)
                    return replace(checked, rounds_ran_out=number * (number == MAX_ROUNDS))
            self._announce(dense, max(shortfall.gap, accuracy))
            # Far from the answer, a mesh that can be met keeps its gap near 1 however well it does.
            stuck = shortfall.rows > max(0.7 * previous, min(shortfall.columns, 0.1), run.tol)
            if stuck and (self._sampled or number > _PATIENCE):
                self.effort *= 1.5
            previous = shortfall.rows if number > 1 else math.inf
            with run.log.timing("check"):
                self.column_set.choose(self.w[:own], correlations[:own])
                working = self.lp.with_columns(self.column_set.centers)
                for rows in self.row_sets:
                    rows.choose(working, self.effort, may_drop=number < _DROPPING_ROUNDS)
            accuracy = max(_LOOSE * shortfall.gap, run.accuracy)
            if self._looks_done(shortfall) or run.rough or shortfall.gap < _NEARLY:
                accuracy = run.accuracy

    @property
    def _sampled(self) -> bool:
        return any(rows.costly and len(rows.rows) < len(rows.block) for rows in self.row_sets)

    def _worst_violation(self) -> float:
        """Return how far the latest answer breaks the hard knowledge, relative to its unit."""
        hard = [rows for rows in self.row_sets if rows.block.stand_in]
        for rows in hard:
            rows.residuals.refresh(self.w)
        return max((r.block.violation(r.residual).max() / r.block.unit for r in hard), default=0.0)

    def _holds_all(self) -> bool:
        rows = sum(len(rows.rows) for rows in self.row_sets)
        return rows == self.lp.row_count and len(self.columns) == self.lp.columns.size

    def _looks_done(self, shortfall: _Shortfall) -> bool:
        goal = self.run.tol / (2 if self.run.rough else 10)
        return shortfall.gap <= goal or not shortfall.improvable

    def _restricted(self) -> DenseProgram:
        """Return the working rows, then one row for all the anchored rows outside."""
        spare = int(any(rows.summarised for rows in self.row_sets))
        with self.run.log.timing("kernel"):
            selection = [rows.rows for rows in self.row_sets]
            dense = self.lp.with_columns(self.column_set.centers).dense(selection, spare)
        weight, start = 0.0, 0
        for rows in self.row_sets:
            part = slice(start, start := start + len(rows.rows))
            if rows.summarised:
                inside = rows.anchor[rows.rows]
                with self.run.log.timing("check"):
                    sums = rows.anchor_sums(self.column_set.centers, self.run.tol)
                dense.matrix[-1] += sums - inside @ dense.matrix[part]
                dense.target[-1] += rows.anchor @ rows.block.target - inside @ dense.target[part]
                weight += np.abs(rows.anchor).sum()
        if spare:
            dense.matrix[-1] /= weight
            dense.target[-1] /= weight
        # Their true cost is never negative. A kink at zero says so, and keeps the LP bounded.
        costs = [*(rows.cost for rows in self.row_sets), Cost(0.0, weight)]
        return replace(dense, cost=Cost.joined(costs, [*map(len, selection), spare]))

    def _start(self, dense: DenseProgram) -> Start | None:
        if not self.warm:
            return None
        duals = np.concatenate([np.where(rows.costly, np.inf, rows.u) for rows in self.row_sets])
        return Start(self.w[self.columns], np.abs(np.append(duals, dense.hi[len(duals) :])))

    def _absorb(self, dense: DenseProgram, answer: Answer) -> float:
        """Take a round's answer as the latest, and return its objective in that round."""
        self.warm, self.w = True, np.zeros(self.lp.columns.size)
        self.w[self.columns] = answer.w
        parts = [rows.rows for rows in self.row_sets]
        self.share = answer.u[-1] / dense.hi[-1] if len(answer.u) > sum(map(len, parts)) else 1.0
        for rows, u in zip(self.row_sets, split(answer.u, parts), strict=True):
            rows.observe(self.w, u)
        return dense.objective(answer.w)

    def _correlations(self, dense: DenseProgram, answer: Answer, accuracy: float) -> Array:
        """Return Dᵀu: exactly in the working columns, and roughly in the others."""
        lp, total = self.lp, np.zeros(self.lp.columns.size)
        if dense.columns.own < lp.columns.own:
            # With the share taken out, the duals of the anchored rows do not change.
            scale = self.share if self.share > 0.5 else 1.0
            duals = [rows.duals(self.share, scale) for rows in self.row_sets]
            self.correlations = self.correlations.moved(lp, duals, accuracy)
            total[: lp.columns.own] = scale * self.correlations.sums
        total[self.columns] = answer.u @ dense.matrix
        return total

    def _shortfall(self, objective: float, correlations: Array) -> _Shortfall:
        regrets, misplaced = zip(*(rows.regret() for rows in self.row_sets), strict=True)
        excess = self.column_set.excess(correlations[: self.lp.columns.own]).max(initial=0.0)
        return _Shortfall(
            rows=sum(regrets) / ((objective + sum(regrets)) or 1.0),
            columns=excess / (1 + excess),
            improvable=any(misplaced) or excess > self.run.accuracy,
        )

    def _refresh(self) -> None:
        for rows in self.row_sets:
            rows.residuals.refresh(self.w)

    def _check(self) -> Checked:
        with self.run.log.timing("check"):
            duals = [rows.duals(self.share) for rows in self.row_sets]
            residuals = [rows.residuals.settled(self.w, rows.rows) for rows in self.row_sets]
            checked = check(self.lp, self.w, duals, self.run.tol, residuals, not self.run.rough)
        return replace(checked, memo=_Memo(self.row_sets[0], self.correlations))

    def _announce(self, dense: DenseProgram, gap: float) -> None:
        self.run.log.announce(len(dense.target), dense.columns.own, self.lp, gap)
