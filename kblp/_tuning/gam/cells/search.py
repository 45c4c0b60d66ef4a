"""Look in a fit's residuals for tables whose cells differ by more than chance allows.

A candidate is one cut of a feature, or two crossed, or a good pair crossed with a third. The best
is admitted, and the others are judged again on what it leaves.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kblp._components.cells.cells import Cells, Cut, crossed
from kblp._tuning.gam.cells.cuts import FEWEST_ROWS, cuts_of
from kblp._tuning.gam.cells.fit import CellFit, Table
from kblp._tuning.gam.cells.shrinkage import CellSums
from kblp._tuning.gam.free_fit import FreeFit
from kblp._util.numerics import Array, Indices

CLEAR = 10.0  # log marginal likelihood. By chance, the best of some thousand tables gains about 6
MAX_CROSSED = 16  # features, with the strongest terms. Any other is only cut by itself
MAX_NEW = 12  # tables, after which the dense terms are refitted
PARENTS = 4  # pairs that get a third cut at once: the best candidates, and the first admitted
MAX_ENTRIES = 10**7  # of the cells' Hessian, summed over all the rows: some 120 MB
SIGNALS = np.geomspace(1e-3, 10, 9)[:, None]  # a table's variance over a row's noise
LOUDEST = 5.0  # standard deviations: no row may argue for a table more strongly
_SPARSE = 16  # cells per row, beyond which sorting the rows is quicker than counting in every cell


class _Candidate(NamedTuple):
    """Some cuts, and the range of each in which every row lies."""

    cuts: tuple[Cut, ...]
    ranges: tuple[Indices, ...]

    @classmethod
    def of(cls, cuts: Sequence[Cut], points: Array) -> "_Candidate":
        return cls(tuple(cuts), tuple(cut.ranges(points) for cut in cuts))

    def crossed_with(self, other: "_Candidate") -> "_Candidate":
        pairs = zip(self.cuts + other.cuts, self.ranges + other.ranges, strict=True)
        return _Candidate(*zip(*sorted(pairs, key=lambda pair: pair[0].feature), strict=True))

    def is_apart_from(self, other: "_Candidate") -> bool:
        return {cut.feature for cut in self.cuts}.isdisjoint(cut.feature for cut in other.cuts)

    def cells(self, rows: Array) -> Cells:
        numbers, cell = np.unique(crossed(self.cuts, self.ranges), return_inverse=True)
        return Cells(self.cuts, 1.0 * numbers[np.bincount(cell, rows) >= FEWEST_ROWS])


class _Promise(NamedTuple):
    """The log marginal likelihood that a candidate gains, and its effects' variance for that."""

    gain: float
    variance: float
    candidate: _Candidate


@dataclass(frozen=True, eq=False)
class _Residuals:
    """Each row's score (the slope of its log likelihood), information and observations; (m,).

    `rows` is how many of those observations are separate rows of the user's table.
    """

    scores: Array
    information: Array
    counts: Array
    rows: Array

    @cached_property
    def _tame(self) -> Array:
        each = self.information / self.counts
        reach = LOUDEST * self.counts * np.sqrt(np.maximum(each, self._usual))
        return self.scores.clip(-reach, reach)

    @cached_property
    def _squares(self) -> Array:
        return self._tame**2 / self.counts

    @cached_property
    def _usual(self) -> float:
        return float(self.information.sum() / self.counts.sum())

    def promises(self, candidates: Iterable[_Candidate]) -> list[_Promise]:
        """Judge some candidates, and return those whose evidence is clear."""
        return [found for found in map(self._promise, candidates) if found.gain > CLEAR]

    def _promise(self, candidate: _Candidate) -> _Promise:
        cell = crossed(candidate.cuts, candidate.ranges)
        if math.prod(cut.size for cut in candidate.cuts) > _SPARSE * len(cell):
            cell = np.unique(cell, return_inverse=True)[1]
        kept = np.flatnonzero(np.bincount(cell, self.rows) >= FEWEST_ROWS)

        def total(values: Array) -> Array:
            return np.asarray(np.bincount(cell, values)[kept], np.float64)

        sums = CellSums(total(self._tame), total(self._squares), total(self.information))
        variances = SIGNALS / self._usual
        gains = sums.log_bayes_factors(variances).sum(axis=1)
        if gains.max() > CLEAR:
            # Where rows are noisier than the family says, chance makes them agree by more.
            weights = np.square(variances / (1 + variances * sums.information))
            found = weights @ (sums.squares**2 - total(self._squares**2 / self.counts))
            expected = weights @ (sums.information**2 - total(self.information**2 / self.counts))
            gains /= np.sqrt(np.maximum(found / expected, 1))
        # A tie must not be settled by rounding.
        return _Promise(round(gains.max(), 6), variances[gains.argmax(), 0], candidate)

    def fitted(self, table: Table, points: Array) -> tuple[Table, "_Residuals"]:
        """Return a table with its effects, and what those leave."""
        places = table.cells.places(points)
        count = len(table.cells)
        scores, information = (
            np.bincount(places, x)[:count] for x in (self.scores, self.information)
        )
        effects = scores / (information + 1 / table.variances)
        left = self.scores - self.information * np.append(effects, 0.0)[places]
        return replace(table, effects=effects), replace(self, scores=left)


def with_more_tables(fit: FreeFit, features: Sequence[int]) -> CellFit:
    """Return a fit's cells, with the tables of some features that its residuals clearly show."""
    points = fit.cells.points
    costs = fit.sample.loss.by_row(fit.costs)
    counts = fit.sample.counts
    rows = np.minimum(counts, fit.sample.copies)
    left = _Residuals(-costs.gradient, costs.information, counts, rows)
    # In the order of their strength, so that the columns' order settles no tie.
    ranked = fit.strongest(features)
    described = fit.sample.rows.features
    singles = [
        _Candidate.of([cut], points)
        for j in ranked
        for cut in cuts_of(j, described[j], points[:, j])
    ]
    crossable = [each for each in singles if each.cuts[0].feature in ranked[:MAX_CROSSED]]

    def triples(pairs: Iterable[_Candidate]) -> list[_Candidate]:
        return [a.crossed_with(b) for a in pairs for b in crossable if a.is_apart_from(b)]

    pairs = left.promises(
        a.crossed_with(b) for a, b in combinations(crossable, 2) if a.is_apart_from(b)
    )
    admitted = [table.cells.cuts for table in fit.cells.tables if len(table.cells.cuts) == 2]
    parents = [each.candidate for each in _best_first(pairs)[:PARENTS]]
    parents += [_Candidate.of(cuts, points) for cuts in admitted[:PARENTS]]
    queue = _best_first(left.promises(singles) + pairs + left.promises(triples(parents)))
    tables = list(fit.cells.tables)
    while queue and len(tables) < len(fit.cells.tables) + MAX_NEW:
        # A promise only falls as others are admitted. So the best that keeps its place is the best.
        renewed = left.promises([queue[0].candidate])
        queue = _best_first(renewed + queue[1:])
        if not (renewed and queue[0] is renewed[0]):
            continue
        _, variance, best = queue.pop(0)
        table = Table.of(best.cells(left.rows), variance)
        if _too_many_entries([*tables, table], len(points) * fit.sample.multiple):
            continue
        table, left = left.fitted(table, points)
        tables.append(table)
        if len(best.cuts) == 2 and not any(best is parent for parent in parents):
            queue = _best_first(queue + left.promises(triples([best])))
    return replace(fit.cells, tables=tuple(tables))


def _best_first(promises: Iterable[_Promise]) -> list[_Promise]:
    return sorted(promises, key=lambda promise: -promise.gain)


def _too_many_entries(tables: Sequence[Table], rows: float) -> bool:
    """Tell whether so many rows could give some tables too large a Hessian."""
    pairs = combinations((len(table.cells) for table in tables), 2)
    return 2 * sum(min(a * b, rows) for a, b in pairs) > MAX_ENTRIES
