"""The whole LP, as blocks of rows that are evaluated on demand and never held all at once."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kblp._function.kernel_basis import Basis, Function
from kblp._function.separable import GridPoints
from kblp._knowledge.statement import VALUE, Claim, Sense, Statement, Term, combine
from kblp._program.dense import Columns, DenseLP
from kblp._util.inputs import Array, Indices, Mask
from kblp._util.limits import require_memory
from kblp._util.threads import chunks, each_chunk, over_rows

Rows: TypeAlias = Indices | slice
EVERY = slice(None)
_TILE = 2048  # centres


@dataclass(frozen=True, eq=False)
class Block:
    """Rows whose residual is target − Σ terms − multipliers·v, at a cost max(lo·r, hi·r).

    Attributes
    ----------
    unit
        The size of an ordinary residual; tolerances are relative to it.
    statement, claim
        None for the data.
    stand_in
        The slopes stand in for a price that is infinite, or too large for a solver.
    leeway
        How far the rows let the claim be broken; negative if they keep a margin.
    """

    points: Array  # (ℓ, d)
    target: Array  # (ℓ,)
    slopes: tuple[Array | float, Array | float]
    unit: float
    statement: Statement | None = None
    claim: Claim | None = None
    multipliers: Array | None = None  # (ℓ, k)
    grid: GridPoints | None = None
    stand_in: bool = False
    leeway: float = 0.0

    def __len__(self) -> int:
        return len(self.target)

    @property
    def terms(self) -> tuple[Term, ...]:
        """What the rows measure."""
        return VALUE if self.claim is None else self.claim.terms

    @property
    def lo(self) -> Array:
        """The slope of each row's cost below zero; shape (ℓ,)."""
        return np.broadcast_to(self.slopes[0], len(self))

    @property
    def hi(self) -> Array:
        """The slope of each row's cost above zero; shape (ℓ,)."""
        return np.broadcast_to(self.slopes[1], len(self))

    @property
    def price(self) -> float:
        """The steepest slope: ν for knowledge, and infinite if that is hard."""
        return float(max(-np.min(self.slopes[0]), np.max(self.slopes[1])))

    @property
    def sense(self) -> Sense:
        """Which way the rows bound their terms."""
        below, above = (bool(np.any(slope)) for slope in self.slopes)
        return "==" if below and above else "<=" if below else ">="

    def violation(self, residual: Array) -> Array:
        """Return by how much each row is broken, negative where it has room."""
        sense = self.sense
        return np.abs(residual) if sense == "==" else residual if sense == ">=" else -residual

    def at_price(self, price: float) -> "Block":
        """Return these rows with a stand-in for their price."""
        return replace(self, slopes=slopes_for(self.sense, price), stand_in=True)

    def subset(self, rows: Indices | Mask) -> "Block":
        """Keep only some of the rows."""
        return replace(
            self,
            points=self.points[rows],
            target=self.target[rows],
            slopes=(self.lo[rows], self.hi[rows]),
            multipliers=None if self.multipliers is None else self.multipliers[rows],
            grid=None,
        )

    def with_leeway(self, leeway: float) -> "Block":
        """Return these one-sided rows, with their leeway set to this."""
        shift = (leeway - self.leeway) * (1 if self.sense == "<=" else -1)
        return replace(self, target=self.target + shift, leeway=leeway)

    def values(self, f: Function, rows: Rows = EVERY) -> Array:
        """Return Σ terms for the function f."""
        count = len(self) if isinstance(rows, slice) else len(rows)
        if self.grid is None or not self.grid.suits(f.basis, count):
            return combine(self.terms, f, self.points[rows])
        values = self.grid.times(f.basis, f.alpha)[rows]
        if not f.basis.linear:
            values += f.affine[0]
            return values
        return values + f.basis.affine_part(self.points[rows]) @ f.affine

    def kernel_sums(self, basis: Basis, rows: Indices, u: Array) -> Array:
        """Return Kᵀu and |K|ᵀ|u| over some rows; shape (2, n)."""
        if self.grid is not None and self.grid.suits(basis, len(rows)):
            spread = np.zeros(len(self))
            spread[rows] = u
            return np.array([self.grid.transposed_times(basis, x) for x in (spread, abs(spread))])

        if (count := len(basis.centers)) > _TILE:  # so that a chunk of rows still fits the cache
            tiles = np.array_split(np.arange(count), count // _TILE + 1)
            return np.hstack([self.kernel_sums(basis.subset(tile), rows, u) for tile in tiles])

        def add_up(share: slice) -> Array:
            sums = np.zeros((2, len(basis.centers)))
            for piece in chunks(share, len(basis.centers)):
                matrix = combine(self.terms, basis.kernel_part, self.points[rows[piece]])
                sums[0] += u[piece] @ matrix
                sums[1] += np.abs(u[piece]) @ np.abs(matrix)
            return sums

        return np.asarray(np.sum(over_rows(add_up, len(rows), len(basis.centers)), axis=0))


def slopes_for(sense: Sense, price: float) -> tuple[float, float]:
    """Return the slopes of a claim whose violation costs `price`."""
    return (0.0 if sense == ">=" else -price, 0.0 if sense == "<=" else price)


@dataclass(frozen=True, eq=False)
class WholeLP:
    """Every row and column of a problem. The first block is the data."""

    basis: Basis
    blocks: tuple[Block, ...]

    @cached_property
    def columns(self) -> Columns:
        """The layout of the coefficients."""
        multipliers = sum(self._multiplier_counts)
        return Columns(len(self.basis.centers), self.basis.affine_size - 1, multipliers)

    @property
    def _multiplier_counts(self) -> list[int]:
        return [0 if b.multipliers is None else b.multipliers.shape[1] for b in self.blocks]

    @property
    def row_count(self) -> int:
        """The number of rows in all blocks."""
        return sum(map(len, self.blocks))

    def size_of(self, block: Block) -> float:
        """Return the magnitude of a block's rows, relative to those of the data."""
        return block.unit / self.blocks[0].unit

    def v_of(self, index: int) -> slice:
        """Return where a block's multipliers sit among the coefficients."""
        start = self.columns.v.start + sum(self._multiplier_counts[:index])
        return slice(start, start + self._multiplier_counts[index])

    def with_centers(self, centers: Indices) -> "WholeLP":
        """Keep only some kernel columns."""
        return replace(self, basis=self.basis.subset(centers))

    def function(self, w: Array) -> Function:
        """Return the function that the coefficients describe, with its non-zero terms only."""
        support = np.flatnonzero(w[: self.columns.centers])
        return Function(self.basis.subset(support), w[support], w[self.columns.affine])

    def coefficients(self, f: Function) -> Array:
        """Return the coefficients of those terms of f that this LP has too."""
        w = np.zeros(self.columns.size)
        alpha = dict(zip(map(bytes, f.basis.centers), f.alpha, strict=True))
        w[: self.columns.centers] = [alpha.get(bytes(c), 0.0) for c in self.basis.centers]
        shared = min(len(f.affine), self.basis.affine_size)
        w[self.columns.affine][:shared] = f.affine[:shared]
        return w

    def residual(self, index: int, w: Array, rows: Rows = EVERY) -> Array:
        """Return the residuals of one block."""
        block = self.blocks[index]
        values = block.values(self.function(w), rows)
        if block.multipliers is not None:
            values += block.multipliers[rows] @ w[self.v_of(index)]
        return np.subtract(block.target[rows], values, out=values)

    def other_columns(self, index: int, rows: Indices) -> Array:
        """Return a block's entries for b, the linear weights and every v."""
        block, columns = self.blocks[index], self.columns
        matrix = np.zeros((len(rows), columns.size - columns.centers))
        affine = combine(block.terms, self.basis.affine_part, block.points[rows])
        matrix[:, : affine.shape[1]] = affine
        if block.multipliers is not None:
            v = self.v_of(index)
            matrix[:, v.start - columns.centers : v.stop - columns.centers] = block.multipliers[
                rows
            ]
        return matrix

    def column_sums(self, index: int, rows: Indices, u: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over some rows of a block; shape (2, columns.size)."""
        if not len(rows):
            return np.zeros((2, self.columns.size))
        other = self.other_columns(index, rows)
        kernel = self.blocks[index].kernel_sums(self.basis, rows, u)
        return np.hstack([kernel, [u @ other, np.abs(u) @ np.abs(other)]])

    def dense(self, selection: Sequence[Indices] | None = None, spare: int = 0) -> DenseLP:
        """Evaluate the chosen rows of each block, or all rows, then `spare` rows of zeros."""
        count = (self.row_count if selection is None else sum(map(len, selection))) + spare
        size = self.columns.size
        require_memory(
            8 * (2 * count * size + 4 * size**2),  # a solver's copy, and its Newton matrices
            f"a dense LP of {count:,} rows and {size:,} columns",
            'use method="working-set", a coarser mesh or fewer centres',
        )
        if selection is None:
            selection = [np.arange(len(block)) for block in self.blocks]
        matrix, start = np.zeros((count, size)), 0
        for index, rows in enumerate(selection):
            self.entries(index, rows, out=matrix[start : start + len(rows)])
            start += len(rows)
        pairs = list(zip(self.blocks, selection, strict=True))
        target = np.concatenate([*(block.target[rows] for block, rows in pairs), np.zeros(spare)])
        lo = np.concatenate([*(block.lo[rows] for block, rows in pairs), np.zeros(spare)])
        hi = np.concatenate([*(block.hi[rows] for block, rows in pairs), np.zeros(spare)])
        sizes = [*(self.size_of(block) for block in self.blocks), 1.0]
        row_size = np.repeat(sizes, [*map(len, selection), spare])
        return DenseLP(matrix, target, lo, hi, row_size, self.columns, data_rows=len(selection[0]))

    def entries(self, index: int, rows: Indices, out: Array | None = None) -> Array:
        """Evaluate some rows of a block; shape (len(rows), columns.size)."""
        block, centers = self.blocks[index], self.columns.centers
        matrix = np.empty((len(rows), self.columns.size)) if out is None else out

        def fill(piece: slice) -> None:
            points = block.points[rows[piece]]
            matrix[piece, :centers] = combine(block.terms, self.basis.kernel_part, points)

        if len(rows):
            each_chunk(fill, len(rows), centers)
            matrix[:, centers:] = self.other_columns(index, rows)
        return matrix

    def squared_norms(self, index: int, directions: Array) -> Array:
        """Return the squared length of each row of D·directions, for one block."""
        norms = np.empty(len(self.blocks[index]))

        def fill(piece: slice) -> None:
            rows = np.arange(piece.start, piece.stop)
            norms[piece] = np.square(self.entries(index, rows) @ directions).sum(axis=1)

        each_chunk(fill, len(norms), self.columns.size)
        return norms


def split(values: Array, parts: Sequence[Sized]) -> list[Array]:
    """Cut a vector into pieces as long as the parts, dropping what is left over."""
    return np.split(values, np.cumsum([len(part) for part in parts]))[:-1]


def names_of(blocks: Iterable[Block]) -> tuple[str, ...]:
    """Return the names of the blocks' statements, each once."""
    return tuple(dict.fromkeys(block.statement.name for block in blocks if block.statement))


def quoted(names: Iterable[str]) -> str:
    """Join statements' names for a message."""
    return " and ".join(map(repr, names))
