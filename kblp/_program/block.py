"""A block: rows of one kind, which are evaluated on demand and never held all at once."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from kblp._components.basis import Basis, Estimate, Function
from kblp._components.grid import GridPoints
from kblp._families.cost import Cost
from kblp._rules.statement import VALUE, Claim, Sense, Statement, Term, combine
from kblp._util.numerics import Array, Indices, Mask
from kblp._util.threads import chunks, each_chunk, over_rows

Rows: TypeAlias = Indices | slice
EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows whose residual is target − Σ terms − multipliers·v.

    Attributes
    ----------
    unit
        The size of an ordinary residual; tolerances are relative to it.
    statement, claim
        None for the data.
    matrix
        The rows themselves, if they are not the terms read at `points`: condensed data, or a
        spline's control values. The points then only say roughly where the rows act.
    weights
        Each row's own factors for the terms, if its claim has such.
    stand_in
        The cost stands in for a price that is infinite, or too large for a solver.
    margin
        The room that the rows keep to spare; negative if they let the claim be broken a little.
    may_grow
        False if another block of the same claim takes the rows that refinement adds.
    """

    points: Array  # (ℓ, d)
    target: Array  # (ℓ,)
    cost: Cost
    unit: float
    statement: Statement | None = None
    claim: Claim | None = None
    multipliers: Array | None = None  # (ℓ, k)
    matrix: Array | None = None  # (ℓ, the basis's columns)
    grid: GridPoints | None = None
    stand_in: bool = False
    margin: float = 0.0
    weights: Array | None = None  # (ℓ, terms)
    may_grow: bool = True

    def __len__(self) -> int:
        return len(self.target)

    @property
    def terms(self) -> tuple[Term, ...]:
        """What the rows measure."""
        return VALUE if self.claim is None else self.claim.terms

    @property
    def plain(self) -> bool:
        """Whether the rows are simply f at the points."""
        return self.matrix is None and self.weights is None and self.terms == VALUE

    @property
    def price(self) -> float:
        """What a unit of residual costs: ν for knowledge, and infinite if that is hard."""
        return self.cost.typical(self.unit)

    @property
    def hard(self) -> bool:
        """Whether the rows must be met."""
        return self.price == np.inf

    @property
    def sense(self) -> Sense:
        """Which way the rows bound their terms."""
        return self.cost.sense

    def violation(self, residual: Array) -> Array:
        """Return by how much each row is broken, negative where it has room."""
        sense = self.sense
        return np.abs(residual) if sense == "==" else residual if sense == ">=" else -residual

    def at_price(self, price: float) -> "Block":
        """Return these rows with a stand-in for their price."""
        return replace(self, cost=Cost.of_claim(self.sense, price), stand_in=True)

    def sides(self) -> list["Block"]:
        """Return the rows as one-sided blocks: two for an equality, and else one."""
        costs = Cost(0.0, self.cost.hi), Cost(self.cost.lo, 0.0)
        return [replace(self, cost=cost) for cost in costs if cost.steepest]

    def with_margin(self, margin: float) -> "Block":
        """Return these one-sided rows, with their margin set to this."""
        shift = (margin - self.margin) * (-1 if self.sense == "<=" else 1)
        return replace(self, target=self.target + shift, margin=margin)

    def subset(self, rows: Indices | Mask) -> "Block":
        """Keep only some of the rows."""
        return replace(
            self,
            points=self.points[rows],
            target=self.target[rows],
            cost=self.cost[rows],
            multipliers=None if self.multipliers is None else self.multipliers[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            weights=None if self.weights is None else self.weights[rows],
            grid=None,
        )

    def grown(
        self, points: Array, target: Array, matrix: Array | None = None, f: Function | None = None
    ) -> "Block":
        """Add rows, which get the same margin. `f` is the function that they are to mend."""
        weights = self.weights
        if weights is not None and self.claim is not None:
            weights = np.concatenate([weights, self.claim.weights(points, f)])
        shift = self.margin * (-1 if self.sense == "<=" else 1)
        return replace(
            self,
            points=np.concatenate([self.points, points]),
            target=np.concatenate([self.target, target + shift]),
            matrix=None if matrix is None else np.concatenate([self.entries_held, matrix]),
            weights=weights,
            grid=None,
        )

    @property
    def entries_held(self) -> Array:
        """The rows of a block that holds them."""
        assert self.matrix is not None
        return self.matrix

    def values(self, basis: Basis, w: Array, rows: Rows = EVERY, within: float = 0.0) -> Estimate:
        """Return Σ terms for the function with coefficients w, with an error of up to `within`."""
        if self.matrix is not None:
            return Estimate(self.matrix[rows] @ w[: self.matrix.shape[1]], 0.0)
        f, count = basis.function(w), len(self) if isinstance(rows, slice) else len(rows)
        if self.grid is not None and (values := f.on_grid(self.grid, count)) is not None:
            return Estimate(values[rows], 0.0)
        points = self.points[rows]
        quick = f.estimate(points, within) if within and self.plain else None
        return quick or Estimate(self._combine(f, rows), 0.0)

    def factorises(self, basis: Basis) -> bool:
        """Tell whether a pass over the rows is one small matrix product, as on some grids."""
        return self.grid is not None and basis.factorises(self.grid, len(self))

    def drift(self, basis: Basis, old: Array, new: Array) -> float:
        """Bound how far any row's residual moves between two sets of coefficients."""
        known = self.plain and self.multipliers is None
        return basis.drift(old, new, self.points) if known else math.inf

    def affine(self, basis: Basis, rows: Indices) -> Array:
        """Return some rows' entries for b and the linear weights."""
        if self.matrix is not None:
            return self.matrix[rows, basis.size :]
        return self._combine(basis.affine, rows)

    def fill(self, basis: Basis, rows: Indices, out: Array) -> None:
        """Write some rows' entries for the basis's own columns to `out`."""

        def fill(piece: slice) -> None:
            out[piece] = self._own(basis, rows[piece])

        each_chunk(fill, len(rows), basis.size)

    def sums(self, basis: Basis, rows: Indices, u: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over some rows, for the basis's own columns; shape (2, size)."""
        if self.grid is not None and (sums := basis.grid_sums(self.grid, rows, u)) is not None:
            return sums

        def add_up(tile: Basis, share: slice) -> Array:
            sums = np.zeros((2, tile.size))
            for piece in chunks(share, tile.size):
                matrix = self._own(tile, rows[piece])
                sums[0] += u[piece] @ matrix
                sums[1] += np.abs(u[piece]) @ np.abs(matrix)
            return sums

        def over_tile(tile: Basis) -> Array:
            shares = over_rows(lambda share: add_up(tile, share), len(rows), tile.size)
            return np.asarray(np.sum(shares, axis=0))

        return np.hstack([over_tile(tile) for tile in basis.tiles()])

    def _own(self, basis: Basis, rows: Indices) -> Array:
        if self.matrix is not None:
            return self.matrix[rows, : basis.size]
        return self._combine(basis.curved, rows)

    def _combine(self, evaluate: Callable[..., Array], rows: Rows) -> Array:
        weights = None if self.weights is None else self.weights[rows]
        return combine(self.terms, evaluate, self.points[rows], weights)


def estimated_sums(basis: Basis, duals: Iterable[tuple[Block, Array]], within: float) -> Estimate:
    """Return Dᵀu over some blocks, for the basis's own columns, to `within` if that saves time."""
    parts = [(b, rows, u[rows]) for b, u in duals if len(rows := np.flatnonzero(u != 0))]
    plain, rest = [], []
    for block, rows, u in parts:
        on_grid = block.grid is not None and basis.factorises(block.grid, len(rows))
        if block.plain and not on_grid:
            plain.append((block.points[rows], u))
        else:
            rest.append((block, rows, u))
    quick = None
    if plain:
        points, u = map(np.concatenate, zip(*plain, strict=True))
        quick = basis.estimate_sums(points, u, within)
    sums, error = quick or (np.zeros(basis.size), 0.0)
    for block, rows, u in rest if quick else parts:
        sums += block.sums(basis, rows, u)[0]
    return Estimate(sums, error)


def names_of(blocks: Iterable[Block]) -> tuple[str, ...]:
    """Return the names of the blocks' statements, each once."""
    return tuple(dict.fromkeys(block.statement.name for block in blocks if block.statement))


def quoted(names: Iterable[str]) -> str:
    """Join statements' names for a message."""
    return " and ".join(map(repr, names))
