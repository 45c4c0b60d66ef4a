"""Sum the rows' costs for the engine, a chunk at a time, wherever the rows are."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kblp._data.rows import Rows, Source
from kblp._program.data import Moments
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.tuning import Tuned
from kblp._util.numerics import Array

CHUNK = 2048  # rows: enough for a fast matrix product, and some 16 MB of columns


@dataclass(frozen=True, eq=False)
class Sums:
    """Called with coefficients, it gives the data's cost near them."""

    source: Source
    tuned: Tuned
    clock: Clock

    def __call__(self, w: Array) -> Moments:
        if not self.tuned.family.quadratic:
            return self._summed(w)
        at, step = self._at_start, w - self.tuned.start
        bend = at.gram @ step
        return Moments(at.value + float(step @ (bend / 2 - at.pull)), at.pull - bend, at.gram)

    @cached_property
    def _at_start(self) -> Moments:
        return self._summed(self.tuned.start)

    def _summed(self, w: Array) -> Moments:
        self.clock.tell(f"summing the rows, on {len(w)} columns")
        return self.source.total(partial(moments_of, self.tuned, w), added)


def moments_of(tuned: Tuned, w: Array, rows: Rows) -> Moments:
    """Return the cost of some rows near the coefficients w."""
    value, pull, gram = 0.0, np.zeros(len(w)), np.zeros((len(w), len(w)))
    for chunk in rows.chunks(max(CHUNK // tuned.levels, 1)):
        if tuned.levels > 1:
            chunk = chunk.at_levels(tuned.levels)
        columns, weights = tuned.basis.columns(chunk.points), chunk.weights / tuned.noise
        costs = tuned.family.costs(chunk.y, columns @ w, chunk.points)
        value += float(weights @ costs.value)
        pull += (weights * costs.pull) @ columns
        columns *= np.sqrt(weights * costs.curvature)[:, None]
        gram += columns.T @ columns
    return Moments(value, pull, gram)


def added(one: Moments, other: Moments) -> Moments:
    """Return the cost of two sets of rows together."""
    return Moments(one.value + other.value, one.pull + other.pull, one.gram + other.gram)
