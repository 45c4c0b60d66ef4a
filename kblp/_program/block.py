"""A block: rows of one kind, which are evaluated on demand and never held all at once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from kblp._components.basis import Basis
from kblp._components.component import Estimate
from kblp._components.function import Function
from kblp._components.grid import GridPoints
from kblp._enforce.separation import Search, violated_points, violated_where_missing
from kblp._families.cost import Cost
from kblp._rules.missing import Violations
from kblp._rules.regions.region import Region
from kblp._rules.statement import VALUE, Claim, Evaluate, Sense, Statement, Term, combine
from kblp._util.matrices import Matrix
from kblp._util.numerics import Array, Indices, Mask, Selection, rows_of_arrays
from kblp._util.threads import chunks, over_rows

EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that read f at some points. A row's residual is target − Σ terms − multipliers·v.

    Attributes
    ----------
    unit
        The size of an ordinary residual; tolerances are relative to it.
    statement, claim
        What the rows impose. None for the data.
    nu
        The true price of a unit of violation, which is infinite for hard knowledge. The `cost` may
        have a lower one, that a solver can bear. 0 for the data.
    region
        Where the block gains rows until its claim holds throughout. None if its rows are fixed.
    weights
        Each row's own factors for the terms, if its claim has such.
    margin
        The slack that the rows keep; negative if they let the claim be broken a little.
    constant
        A part of the data's cost that the rows leave out, since it is the same for any f.
    known_cost
        For a likelihood's quadratic model, the true objective at the place where it was taken.
    """

    points: Array  # (ℓ, d)
    target: Array  # (ℓ,)
    cost: Cost
    unit: float
    statement: Statement | None = None
    claim: Claim | None = None
    nu: float = 0.0
    region: Region | None = None
    weights: Array | None = None  # (ℓ, terms)
    multipliers: Array | None = None  # (ℓ, k)
    grid: GridPoints | None = None
    margin: float = 0.0
    constant: float = 0.0
    known_cost: float = 0.0

    searches: ClassVar[bool] = True
    """Whether new rows are found by a search, which may miss some."""

    @classmethod
    def imposing(
        cls, statement: Statement, claim: Claim, points: Array, nu: float, unit: float
    ) -> Self:
        """Return the rows of a claim at some points."""
        cost = _cost_of(claim.sense, nu)
        weights = claim.weights(points)
        return cls(points, claim.targets(points), cost, unit, statement, claim, nu, weights=weights)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def terms(self) -> tuple[Term, ...]:
        """What the rows measure."""
        return VALUE if self.claim is None else self.claim.terms

    @property
    def plain(self) -> bool:
        """Whether the rows are simply f at the points."""
        return self.weights is None and self.terms == VALUE

    @property
    def price(self) -> float:
        """What a unit of residual costs in the program as it stands."""
        return self.cost.typical(self.unit)

    @property
    def hard(self) -> bool:
        """Whether the rows must be met."""
        return self.nu == np.inf

    @property
    def capped(self) -> bool:
        """Whether the price is below the true one."""
        return self.price < self.nu

    @cached_property
    def sense(self) -> Sense:
        """Which way the rows bound their terms."""
        if not np.any(self.cost.lo):
            return ">="
        return "==" if np.any(self.cost.hi) else "<="

    @property
    def sign(self) -> float:
        """−1 if the rows bound their terms from above, and else 1."""
        return -1.0 if self.sense == "<=" else 1.0

    def violation(self, residual: Array) -> Array:
        """Return by how much each row is broken, negative where it has slack."""
        if self.sense == "==":
            return np.abs(residual)
        return residual if self.sense == ">=" else -residual

    def exceeds(self, residual: Array, limit: float) -> Mask:
        """Tell which rows are broken by more than a limit, in one pass over them if it can."""
        if self.sense == "==":
            return np.abs(residual) > limit
        return residual > limit if self.sense == ">=" else residual < -limit

    def paid(self, u: Array) -> Mask:
        """Tell which rows' duals have about reached the price."""
        return np.abs(u) > 0.9 * self.price

    def at_price(self, price: float) -> Self:
        """Return these rows at another price, which is at most the true one."""
        return replace(self, cost=_cost_of(self.sense, min(price, self.nu)))

    def sides(self) -> list[Self]:
        """Return the rows as one-sided blocks: two for an equality, and else one."""
        costs = Cost(0.0, self.cost.hi), Cost(self.cost.lo, 0.0)
        return [replace(self, cost=cost) for cost in costs if cost.steepest]

    def as_in_the_paper(self) -> list[Self]:
        """Return the rows as one-sided blocks, each with its own multipliers v of the condition."""
        if self.statement is None or self.statement.where is None:
            return self.sides()
        g = self.statement.where(self.points)
        return [replace(side, multipliers=side.sign * g) for side in self.sides()]

    def with_margin(self, margin: float) -> Self:
        """Return these one-sided rows, with their margin set to this."""
        return replace(self, target=self.target + self.sign * (margin - self.margin), margin=margin)

    def subset(self, rows: Selection) -> Self:
        """Keep only some of the rows."""
        return replace(self, **rows_of_arrays(self, rows), cost=self.cost[rows], grid=None)

    def with_points(self, points: Array, f: Function | None = None) -> Self:
        """Add rows at some points. `f` is the function that they are to cut off."""
        assert self.claim is not None
        weights = self.claim.weights(points, f)
        if self.weights is not None and weights is not None:
            weights = np.concatenate([self.weights, weights])
        return replace(self._extended(points, self.claim.targets(points)), weights=weights)

    def with_cutting_planes(
        self, f: Function, basis: Basis, binding: Array, allowed: float, search: Search
    ) -> tuple[Self, float]:
        """Add rows of the region that f breaks by more than `allowed`; also return the worst.

        The other arguments are as in `violated_points`.
        """
        assert self.claim is not None
        assert self.region is not None
        claim = replace(self.claim, sense=self.sense)
        if self.region.statement.mesh is None:
            points, worst = violated_points(f, claim, self.region, binding, allowed, search)
        else:
            points, worst = violated_where_missing(
                Violations(f, claim, self.region), self.points, allowed
            )
        return self.with_points(points, f) if len(points) else self, worst

    def values(self, basis: Basis, w: Array, rows: Selection) -> Array:
        """Return Σ terms in some rows, for the function with coefficients w."""
        f = basis.function(w)
        return f.on_grid(self.grid, self.points, rows) if self.grid else self._combine(f, rows)

    def estimated_values(self, basis: Basis, w: Array, rows: Selection) -> Estimate:
        """Return the same, with a small error if that saves time."""
        if self.plain:
            return basis.function(w).estimate(self.points[rows])
        return Estimate(self.values(basis, w, rows), 0.0)

    def own_entries(self, basis: Basis, rows: Indices) -> Array:
        """Return some rows' entries for the basis's own columns."""
        return self._combine(basis.own_columns, rows)

    def implicit_entries(self, basis: Basis, rows: Indices) -> Matrix | None:
        """Return the same, if the basis has a quicker form for them than an array."""
        return basis.implicit_columns(self.points[rows]) if self.plain else None

    def plane_entries(self, basis: Basis, rows: Indices) -> Array:
        """Return some rows' entries for the intercept and the linear weights."""
        return self._combine(basis.plane.columns, rows)

    def grid_factors(self, basis: Basis, rows: int) -> list[Array] | None:
        """Return the own columns' factors, if they are the quicker way to so many of the rows."""
        return basis.grid_factors(self.grid, rows) if self.grid else None

    def sums(self, basis: Basis, rows: Indices, u: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over some rows, for the basis's own columns; shape (2, own)."""
        factors = self.grid_factors(basis, len(rows))
        if self.grid and factors:
            return np.array([self.grid.transposed_times(factors, rows, x) for x in (u, np.abs(u))])

        def add_up(share: slice) -> Array:
            sums = np.zeros((2, basis.own))
            for piece in chunks(share, basis.own):
                matrix = self.own_entries(basis, rows[piece])
                sums[0] += u[piece] @ matrix
                sums[1] += np.abs(u[piece]) @ np.abs(matrix)
            return sums

        return np.asarray(np.sum(over_rows(add_up, len(rows), basis.own), axis=0))

    def estimated_sums(self, basis: Basis, rows: Indices, u: Array, within: float) -> Estimate:
        """Return Dᵀu as `sums` does, with an error of about `within` if that saves time."""
        factors = self.grid_factors(basis, len(rows))
        if self.grid and factors:
            return Estimate(self.grid.transposed_times(factors, rows, u), 0.0)
        quick = basis.estimate_sums(self.points[rows], u, within) if self.plain else None
        return quick or Estimate(self.sums(basis, rows, u)[0], 0.0)

    def _extended(self, points: Array, target: Array) -> Self:
        """Add points and targets, which get the same margin."""
        target = np.concatenate([self.target, target + self.sign * self.margin])
        return replace(self, points=np.concatenate([self.points, points]), target=target, grid=None)

    def _combine(self, evaluate: Evaluate, rows: Selection) -> Array:
        weights = None if self.weights is None else self.weights[rows]
        return combine(self.terms, evaluate, self.points[rows], weights)


def _cost_of(sense: Sense, price: float) -> Cost:
    """Return the cost of a claim that is paid for by the unit of violation."""
    return Cost(0.0 if sense == ">=" else -price, 0.0 if sense == "<=" else price)


def names_of(blocks: Iterable[Block]) -> tuple[str, ...]:
    """Return the names of the blocks' statements, each once."""
    return tuple(dict.fromkeys(block.statement.name for block in blocks if block.statement))
