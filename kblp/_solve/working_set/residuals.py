"""The residuals of one block, kept up to date only as far as anything depends on them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kblp._components.component import Estimate
from kblp._data.mesh import mesh_box
from kblp._program.block import EVERY
from kblp._program.program import Program
from kblp._solve.working_set.sampler import largest
from kblp._util.matrices import Products
from kblp._util.numerics import Array, Indices

_TIGHT = 1e-3  # of the block's unit: a row that may have less slack is read, whatever the rounding
_FEW = 2_000_000  # entries; so few are simply evaluated
_NEAR = 10.0  # a row with more slack than this many worst violations is safe for a few rounds
_QUICK_GRID = 2_000_000  # points; so many are read whole about as quickly as the watched rows
_WORTH_SKIPPING = 0.2  # of the rows; to pick out the others costs about half as much as this saves
_MOST_WATCHED = 30_000  # rows; to read so many takes about as long as a round's solve


class _Bounds(NamedTuple):
    """For each row, a number that its violation provably does not exceed at w."""

    w: Array
    violation: Array


class Residuals:
    """A residual for each row of a block.

    A round may `follow` only some rows, the watched ones. After a `refresh` every value has the
    right sign, but it may be an estimate, or be out of date in a row that provably still has slack.

    Attributes
    ----------
    thinning
        How many rows each watched row stands for.
    """

    def __init__(self, lp: Program, index: int, rng: np.random.Generator) -> None:
        self._lp = lp
        self._index = index
        self._rng = rng
        self._block = block = lp.blocks[index]
        self._many = len(block) * lp.columns.own > _FEW and block.plain
        grid = block.grid if block.grid and lp.basis.quick_on(block.grid) else None
        self._on_grid = grid is not None
        self._watches = self._many and (grid is None or len(grid.kept) > _QUICK_GRID)
        one_sided = block.sense != "==" and block.multipliers is None
        self._skips = self._many and one_sided and not self._on_grid
        self.values = np.zeros(len(block))
        self.thinning = 1.0
        self._w = np.zeros(lp.columns.size)
        self._watched: Indices | None = None
        self._read: Indices | slice = np.arange(0)  # the rows that are up to date
        self._bounds: _Bounds | None = None
        self._error = 0.0  # of any value, as of the w behind it
        self._exact = False  # whether no value is an estimate, or out of date
        self._broken: Indices | None = None

    @property
    def broken(self) -> Indices:
        """The violated rows, among those that are up to date."""
        if self._broken is None:
            self._broken = self._beyond(0.0)
        return self._broken

    @cached_property
    def products(self) -> Products | None:
        """A quick way to products with the own columns, for a block that is read often."""
        scattered = self._many and not self._on_grid
        return self._lp.basis.quick_products(self._block.points) if scattered else None

    def violation(self, rows: Indices) -> Array:
        """Return by how much some rows are broken, negative where they have slack."""
        return self._block.violation(self.values[rows])

    def near(self, worst: float) -> Indices:
        """Return the rows that may break next, going by the values in hand."""
        return self._beyond(-_NEAR * worst)

    def watch_a_sample(self) -> None:
        """Follow rows from anywhere, until f has its rough shape."""
        if self._watches:
            self._watched = self._thinned(len(self._block))

    def watch_near(self, worst: float) -> None:
        """If every row is up to date, follow from now on only those that may break next."""
        if not (self._watches and self._read is EVERY):
            return
        if len(self.broken) > _MOST_WATCHED:
            self._watched = self.broken[self._thinned(len(self.broken))]
        else:
            near = self.near(worst)
            self._watched = near[largest(self.violation(near), _MOST_WATCHED)]

    def watch_all(self) -> None:
        """Follow every row, from now on."""
        self._watched = None
        self.refresh()

    def _move_to(self, w: Array) -> None:
        """Take new coefficients, which leaves no row up to date."""
        self._w = w
        self._read = np.arange(0)
        self._broken = None

    def follow(self, w: Array, held: Indices) -> None:
        """Move to w, and update the rows in hand and those that are watched."""
        self._move_to(w)
        if self._watched is None:
            self.refresh()
        else:
            self._read = np.append(self._watched[~np.isin(self._watched, held)], held)
            self._update(self._read)

    def refresh(self) -> None:
        """Update every row that may cost anything."""
        if self._read is not EVERY:
            self._read = EVERY
            self.thinning = 1.0
            if self._skips:
                self._update_uncleared()
            else:
                self._update(EVERY)

    def for_check(self, w: Array, held: Indices) -> Array:
        """Return w's residuals, exact in the rows in hand, the broken, the tight and the worst."""
        if w is not self._w:
            self._move_to(w)
        if len(held) == len(self._block) and (self._error or self._read is not EVERY):
            return self._lp.residual(self._index, self._w)
        self.refresh()
        values = self.values.copy()
        if not self._exact:
            doubtful = self._block.exceeds(values, self._least_that_matters() - self._error)
            doubtful[held] = True
            rows = np.flatnonzero(doubtful)
            values[rows] = self._lp.residual(self._index, self._w, rows)
        return values

    def _least_that_matters(self) -> float:
        """Return a violation below which a row is neither tight nor the one with least slack."""
        likely_worst = np.array([self._block.violation(self.values).argmax()])
        exact = self._block.violation(self._lp.residual(self._index, self._w, likely_worst))
        return min(float(exact[0]), 0.0) - _TIGHT * self._block.unit

    def _thinned(self, count: int) -> Indices:
        """Return the positions of all of so many rows, or of a sample if they are too many."""
        self.thinning = max(count / _MOST_WATCHED, 1.0)
        if count <= _MOST_WATCHED:
            return np.arange(count)
        return np.sort(self._rng.choice(count, _MOST_WATCHED, replace=False, shuffle=False))

    def _beyond(self, limit: float) -> Indices:
        """Return the rows, among those that are up to date, whose violation exceeds a limit."""
        found = np.flatnonzero(self._block.exceeds(self.values[self._read], limit))
        return found if isinstance(self._read, slice) else self._read[found]

    def _update(self, rows: Indices | slice) -> None:
        """Estimate some residuals, and evaluate those whose sign that leaves in doubt."""
        values, error = self._estimate(rows)
        if isinstance(rows, slice):
            self.values = values
            self._error = error
        else:
            self.values[rows] = values
            self._error = max(self._error, error)
        self._exact = isinstance(rows, slice) and not error
        if 0 < error < math.inf:
            doubtful = np.flatnonzero(np.abs(values) <= error)
            doubtful = doubtful if isinstance(rows, slice) else rows[doubtful]
            self.values[doubtful] = self._lp.residual(self._index, self._w, doubtful)
        self._broken = None

    def _estimate(self, rows: Indices | slice) -> Estimate:
        """Return some residuals in the quickest way. An error that has no proof is infinite."""
        lp = self._lp
        if self._watched is None and self.products:
            own = lp.columns.own
            values = self.products.times(self._w[:own])
            values += lp.other_entries(self._index, np.arange(len(values))) @ self._w[own:]
            return Estimate((self._block.target - values)[rows], math.inf)
        if self._many and not (self._on_grid and rows is EVERY):
            return lp.estimated_residual(self._index, self._w, rows)
        return Estimate(lp.residual(self._index, self._w, rows), 0.0)

    def _update_uncleared(self) -> None:
        """Update all rows but those that had more slack than f can have moved since."""
        block = self._block
        rows: Indices | slice = EVERY
        bounds = np.empty(len(block))
        if self._bounds:
            change = self._lp.basis.function(self._w - self._bounds.w)
            np.add(self._bounds.violation, change.largest_value(self._box), out=bounds)
            # A row that was watched meanwhile may hold a value from when it was broken.
            cleared = np.maximum(bounds, block.violation(self.values)) < self._least_that_matters()
            if cleared.mean() > _WORTH_SKIPPING:
                rows = np.flatnonzero(~cleared)
        self._update(rows)
        bounds[rows] = block.violation(self.values[rows]) + self._error
        self._bounds = _Bounds(self._w, bounds)

    @cached_property
    def _box(self) -> Array:
        return mesh_box(self._block.points)
