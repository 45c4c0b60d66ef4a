"""The whole program: a basis, a penalty on its coefficients, and blocks of rows."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from kblp._components.basis import Basis, Estimate
from kblp._families.cost import Cost
from kblp._program.block import EVERY, Block, Rows
from kblp._program.dense import Columns, DenseProgram
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.threads import each_chunk

_DEAREST = 1e12  # times the ordinary price: the highest that stands in for a hard statement's
_LARGEST = 1e200  # leaves a solver's products room below overflow


@dataclass(frozen=True, eq=False)
class Program:
    """Every row and column of a problem. The first block is the data."""

    basis: Basis
    blocks: tuple[Block, ...]
    penalty: Cost

    @cached_property
    def columns(self) -> Columns:
        """The layout of the coefficients."""
        return Columns(self.basis.size, self.basis.linear, self._v_ends[-1], self.basis.label)

    @cached_property
    def _v_ends(self) -> list[int]:
        counts = (0 if b.multipliers is None else b.multipliers.shape[1] for b in self.blocks)
        return list(accumulate(counts, initial=0))

    @property
    def data(self) -> Block:
        """The rows that fit the data."""
        return self.blocks[0]

    @property
    def row_count(self) -> int:
        """The number of rows in all blocks."""
        return sum(map(len, self.blocks))

    @property
    def ordinary_price(self) -> float:
        """What it costs to move f by 1: at one data row, or through one coefficient."""
        size = self.basis.magnitude or 1.0
        return max(self.data.price, self.penalty.typical(self.data.unit / size) / size)

    def size_of(self, block: Block) -> float:
        """Return the magnitude of a block's rows, relative to those of the data."""
        return block.unit / self.data.unit

    def v_of(self, index: int) -> slice:
        """Return where a block's multipliers sit among the coefficients."""
        return slice(*(self.columns.v.start + end for end in self._v_ends[index : index + 2]))

    def changed(self, blocks: Mapping[int, Block]) -> "Program":
        """Return the program with some blocks replaced."""
        return replace(self, blocks=tuple(blocks.get(k, b) for k, b in enumerate(self.blocks)))

    def with_columns(self, own: Indices) -> "Program":
        """Keep only some of the basis's own columns."""
        return self if len(own) == self.basis.size else replace(self, basis=self.basis.subset(own))

    def complexity(self, w: Array) -> float:
        """Return the penalty on the coefficients w."""
        return float(self.penalty(w[self.columns.penalised]).sum())

    def residual(self, index: int, w: Array, rows: Rows = EVERY) -> Array:
        """Return the residuals of one block."""
        return self.estimated_residual(index, w, rows, 0.0).values

    def estimated_residual(self, index: int, w: Array, rows: Rows, within: float) -> Estimate:
        """Return the residuals of one block, with an error of about `within` if that saves time."""
        block = self.blocks[index]
        values, error = block.values(self.basis, w, rows, within)
        if block.multipliers is not None:
            values += block.multipliers[rows] @ w[self.v_of(index)]
        if error:  # adding the other terms rounds differently too
            error += 4 * EPS * float(max(values.max(), -values.min()))
        return Estimate(np.subtract(block.target[rows], values, out=values), error)

    def other_columns(self, index: int, rows: Indices) -> Array:
        """Return a block's entries for b, the linear weights and every v."""
        block, own, v = self.blocks[index], self.columns.own, self.v_of(index)
        matrix = np.zeros((len(rows), self.columns.size - own))
        matrix[:, : 1 + self.columns.linear] = block.affine(self.basis, rows)
        if block.multipliers is not None:
            matrix[:, v.start - own : v.stop - own] = block.multipliers[rows]
        return matrix

    def column_sums(self, index: int, rows: Indices, u: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over some rows of a block; shape (2, columns.size)."""
        if not len(rows):
            return np.zeros((2, self.columns.size))
        own, other = self.blocks[index].sums(self.basis, rows, u), self.other_columns(index, rows)
        return np.hstack([own, [u @ other, np.abs(u) @ np.abs(other)]])

    def entries(self, index: int, rows: Indices, out: Array | None = None) -> Array:
        """Evaluate some rows of a block; shape (len(rows), columns.size)."""
        matrix = np.empty((len(rows), self.columns.size)) if out is None else out
        if len(rows):
            self.blocks[index].fill(self.basis, rows, matrix[:, : self.columns.own])
            matrix[:, self.columns.own :] = self.other_columns(index, rows)
        return matrix

    def squared_norms(self, index: int, directions: Array) -> Array:
        """Return the squared length of each row of D·directions, for one block."""
        block = self.blocks[index]
        norms = np.zeros(len(block))
        if block.factorises(self.basis):
            for direction in directions.T:
                norms += np.square(block.target - self.residual(index, direction))
            return norms

        def fill(piece: slice) -> None:
            rows = np.arange(piece.start, piece.stop)
            norms[piece] = np.square(self.entries(index, rows) @ directions).sum(axis=1)

        each_chunk(fill, len(norms), self.columns.size)
        return norms

    def cost(self) -> Cost:
        """Return the cost of all the rows, one block after another."""
        return Cost.joined([block.cost for block in self.blocks], [*map(len, self.blocks)])

    def require_moderate(self) -> None:
        """Refuse numbers whose costs would overflow."""
        for block in self.blocks:
            miss = max(float(block.violation(block.target).max()), block.unit)
            price = max(min(block.price, _DEAREST * self.ordinary_price), self.ordinary_price)
            size = max(float(np.abs(block.target).max()), miss)
            if not max(size, price, miss * price, miss / (block.unit or 1.0)) < _LARGEST:
                name = repr(block.statement.name) if block.statement else "the data"
                raise InputError(
                    f"the numbers in {name} are too large to compute with: values of {size:.3g} "
                    f"at a price of {price:.3g}; rescale y, or lower C"
                )

    def dense(self, selection: Sequence[Indices] | None = None, spare: int = 0) -> DenseProgram:
        """Evaluate the chosen rows of each block, or all rows, then `spare` rows of zeros."""
        counts = [*map(len, self.blocks if selection is None else selection), spare]
        count, size = sum(counts), self.columns.size
        require_memory(
            8 * (2 * count * size + 4 * size**2),  # a solver's copy, and its Newton matrices
            f"a dense LP of {count:,} rows and {size:,} columns",
            'use method="working-set", a coarser mesh or fewer centres',
        )
        if selection is None:
            selection = [np.arange(len(block)) for block in self.blocks]
        matrix, pairs = np.zeros((count, size)), list(zip(self.blocks, selection, strict=True))
        for index, out in enumerate(split(matrix, selection)):
            self.entries(index, selection[index], out)
        return DenseProgram(
            matrix,
            np.concatenate([*(block.target[rows] for block, rows in pairs), np.zeros(spare)]),
            Cost.joined([*(block.cost[rows] for block, rows in pairs), Cost(0.0, 0.0)], counts),
            np.repeat([*map(self.size_of, self.blocks), 1.0], counts),
            self.columns,
            counts[0],
            self.penalty,
            self.data.unit,
        )


def split(values: Array, parts: Sequence[Sized]) -> list[Array]:
    """Cut an array into pieces as long as the parts, dropping what is left over."""
    return np.split(values, np.cumsum([len(part) for part in parts]))[:-1]
