"""The whole program: a basis, a penalty on its coefficients, and blocks of rows."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from kblp._components.basis import Basis
from kblp._components.component import Estimate
from kblp._families.cost import Cost
from kblp._program.block import EVERY, Block
from kblp._program.dense import Columns, DenseProgram
from kblp._rules.statement import Statement
from kblp._util.limits import require_memory
from kblp._util.matrices import Matrix, Stacked, Stored, Widened
from kblp._util.numerics import Array, Indices, Selection, spans
from kblp._util.threads import each_chunk


@dataclass(frozen=True, eq=False)
class Program:
    """Every row and column of a problem. The first block is the data."""

    basis: Basis
    blocks: tuple[Block, ...]
    penalty: Cost

    @cached_property
    def columns(self) -> Columns:
        """The layout of the coefficients."""
        multipliers = self.multipliers[-1].stop - self.basis.size
        label = self.basis.parts[0].label
        return Columns(self.basis.own, self.basis.plane.size - 1, multipliers, label)

    @cached_property
    def multipliers(self) -> list[slice]:
        """Where each block's multipliers v sit among the coefficients."""
        counts = (0 if b.multipliers is None else b.multipliers.shape[1] for b in self.blocks)
        return spans([self.basis.size, *counts])[1:]

    @property
    def data(self) -> Block:
        """The rows that fit the data."""
        return self.blocks[0]

    @property
    def row_count(self) -> int:
        """The number of rows in all blocks."""
        return sum(map(len, self.blocks))

    @property
    def curved(self) -> bool:
        """Whether this is a quadratic program, and not a linear one."""
        return self.data.cost.curved or self.penalty.curved

    @property
    def ordinary_price(self) -> float:
        """What it costs to move f by 1: at one data row, or through one coefficient."""
        size = self.basis.magnitude or 1.0
        return max(self.data.price, self.penalty.typical(self.data.unit / size) / size)

    def gap_scale(self, cost: float) -> float:
        """Return what a gap is relative to, for an answer whose rows and penalty cost this.

        A positive constant does not count, as it would hide a gap. A negative one does: where rules
        hold a mean far below its counts, the model's rows cost many times the whole objective.
        """
        return min(cost, max(cost + self.data.constant, self.data.known_cost))

    def size_of(self, block: Block) -> float:
        """Return the magnitude of a block's rows, relative to those of the data."""
        return block.unit / self.data.unit

    def with_blocks(self, blocks: Iterable[Block]) -> "Program":
        """Return the program with other blocks."""
        return replace(self, blocks=tuple(blocks))

    def with_data(self, data: Block) -> "Program":
        """Return the program with another first block."""
        return self.with_blocks([data, *self.blocks[1:]])

    def with_columns(self, own: Indices) -> "Program":
        """Keep only some of the basis's own columns."""
        return self if len(own) == self.basis.own else replace(self, basis=self.basis.subset(own))

    def uncapped(self) -> "Program":
        """Return the program at its true prices."""
        return self.with_blocks(b.at_price(b.nu) if b.capped else b for b in self.blocks)

    def frozen(self) -> "Program":
        """Return the program with no block that gains rows."""
        return self.with_blocks(replace(b, region=None) if b.region else b for b in self.blocks)

    def blocks_of(self, statement: Statement) -> dict[int, Block]:
        """Return the blocks that impose a statement, by their positions."""
        return {k: block for k, block in enumerate(self.blocks) if block.statement is statement}

    def complexity(self, w: Array) -> float:
        """Return the penalty on the coefficients w."""
        return float(self.penalty(w[self.columns.penalised]).sum())

    def residual(self, index: int, w: Array, rows: Selection = EVERY) -> Array:
        """Return the residuals of one block."""
        return self._less(self.blocks[index].values(self.basis, w, rows), index, w, rows)

    def estimated_residual(self, index: int, w: Array, rows: Selection) -> Estimate:
        """Return the same, with a small error if that saves time."""
        values, error = self.blocks[index].estimated_values(self.basis, w, rows)
        return Estimate(self._less(values, index, w, rows), error)

    def _less(self, values: Array, index: int, w: Array, rows: Selection) -> Array:
        """Turn some rows' values into their residuals, in place."""
        block = self.blocks[index]
        if block.multipliers is not None:
            values += block.multipliers[rows] @ w[self.multipliers[index]]
        return np.subtract(block.target[rows], values, out=values)

    def other_entries(self, index: int, rows: Indices) -> Array:
        """Return a block's entries for b, the linear weights and every v."""
        block = self.blocks[index]
        own = self.columns.own
        matrix = np.zeros((len(rows), self.columns.size - own))
        matrix[:, : self.basis.plane.size] = block.plane_entries(self.basis, rows)
        if block.multipliers is not None:
            v = self.multipliers[index]
            matrix[:, v.start - own : v.stop - own] = block.multipliers[rows]
        return matrix

    def column_sums(self, index: int, rows: Indices, u: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over some rows of a block; shape (2, columns.size)."""
        if not len(rows):
            return np.zeros((2, self.columns.size))
        own = self.blocks[index].sums(self.basis, rows, u)
        other = self.other_entries(index, rows)
        return np.hstack([own, [u @ other, np.abs(u) @ np.abs(other)]])

    def estimated_sums(self, duals: Sequence[tuple[Indices, Array]], within: float) -> Estimate:
        """Return about Dᵀu in the own columns, given some rows of each block and their duals.

        Scattered rows that read f itself go together, since each series has a large fixed cost.
        """
        sums = []
        points = [self.data.points[:0]]
        weights = [np.zeros(0)]
        for block, (rows, u) in zip(self.blocks, duals, strict=True):
            if block.plain and not block.grid:
                points.append(block.points[rows])
                weights.append(u)
            elif len(rows):
                sums.append(block.estimated_sums(self.basis, rows, u, within))
        u = np.concatenate(weights)
        together = Block(np.concatenate(points), u, Cost(0.0, 0.0), self.data.unit)
        sums.append(together.estimated_sums(self.basis, np.arange(len(u)), u, within))
        values, errors = zip(*sums, strict=True)
        return Estimate(np.sum(values, axis=0), sum(errors))

    def entries(self, index: int, rows: Indices, out: Array | None = None) -> Array:
        """Evaluate some rows of a block; shape (len(rows), columns.size)."""
        matrix = np.empty((len(rows), self.columns.size)) if out is None else out
        own = self.columns.own

        def fill(piece: slice) -> None:
            matrix[piece, :own] = self.blocks[index].own_entries(self.basis, rows[piece])
            matrix[piece, own:] = self.other_entries(index, rows[piece])

        each_chunk(fill, len(rows), own)
        return matrix

    def dense(
        self, selection: Sequence[Indices] | None = None, implicit: bool = False
    ) -> DenseProgram:
        """Return the chosen rows of each block, or all rows, for a solver.

        One that only multiplies by the matrix can take it `implicit`, where that is quicker.
        """
        counts = [*map(len, selection or self.blocks)]
        count = sum(counts)
        size = self.columns.size
        require_memory(
            8 * (2 * count * size + 4 * size**2),  # a solver's copy, and its Newton matrices
            f"a dense LP of {count:,} rows and {size:,} columns",
            'use method="working-set", a coarser mesh or fewer centres',
        )
        selection = selection or [np.arange(len(block)) for block in self.blocks]
        pairs = list(zip(self.blocks, selection, strict=True))
        return DenseProgram(
            self._matrix(selection) if implicit else self._stored(dict(enumerate(selection))),
            np.concatenate([block.target[rows] for block, rows in pairs]),
            Cost.joined([block.cost[rows] for block, rows in pairs], counts),
            np.repeat([*map(self.size_of, self.blocks)], counts),
            self.columns,
            counts[0],
            self.penalty,
            self.data.unit,
        )

    def _matrix(self, selection: Sequence[Indices]) -> Matrix:
        """Stack the blocks' rows. Neighbours whose entries are stored share one array."""
        pairs = zip(self.blocks, selection, strict=True)
        implicit = [block.implicit_entries(self.basis, rows) for block, rows in pairs]
        pieces: list[Matrix] = []
        for own, group in groupby(range(len(selection)), implicit.__getitem__):
            chosen = {index: selection[index] for index in group}
            if own is None:
                pieces.append(self._stored(chosen))
            else:
                pieces.append(Widened(own, self.other_entries(*chosen.popitem())))
        return Stacked(pieces) if pieces[1:] else pieces[0]

    def _stored(self, chosen: Mapping[int, Indices]) -> Stored:
        matrix = np.empty((sum(map(len, chosen.values())), self.columns.size))
        for index, out in zip(chosen, split_like(matrix, [*chosen.values()]), strict=True):
            self.entries(index, chosen[index], out)
        return Stored(matrix)


def split_like(values: Array, parts: Sequence[Sized]) -> list[Array]:
    """Cut an array into pieces as long as the parts, dropping what is left over."""
    return [values[place] for place in spans(map(len, parts))]
