"""A program whose rows are all in memory: the one description that every solver works from.

With r = target − matrix·w, minimise Σ cost(r) + Σ penalty(w[penalised]) over w[v] ≥ 0. Its dual
maximises target·u less the costs' conjugates, where matrixᵀu is an allowed slope of the penalty
for a penalised column, is ≤ 0 for a multiplier v, and is 0 for the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np

from kblp._families.cost import Cost
from kblp._util.matrices import Matrix, Stacked, Stored
from kblp._util.numerics import EPS, Array, Indices, Mask, nearest_power_of_two

DUAL_ROUNDING = 4 * EPS
"""matrixᵀu is known only to this share of |matrix|ᵀ|u|, as the basis's own values are rounded."""


@dataclass(frozen=True)
class Columns:
    """Where each kind of coefficient sits in w: the basis's own, b, the linear weights, then v."""

    own: int
    linear: int
    multipliers: int
    label: str = "alpha"

    @property
    def b(self) -> int:
        """The position of the intercept."""
        return self.own

    @property
    def v(self) -> slice:
        """The positions of the multipliers."""
        return slice(self.size - self.multipliers, self.size)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.own + 1 + self.linear + self.multipliers

    @property
    def penalised(self) -> Mask:
        """Which coefficients the penalty applies to."""
        return np.repeat([True, False, True, False], (self.own, 1, self.linear, self.multipliers))

    def feasible(self, w: Array) -> Array:
        """Return a copy of w with each negative multiplier raised to zero."""
        return np.concatenate([w[: self.v.start], np.maximum(w[self.v], 0.0)])


@dataclass(frozen=True, eq=False)
class DenseProgram:
    """Rows and their costs. The first `data_rows` fit data, and the rest are knowledge.

    `size` is each row's magnitude relative to a data row: a slope has other units than a value.
    `unit` is the residual of a data row that tolerances are relative to.
    If it `lacks_columns` of a larger program, its duals will choose which to add.
    """

    matrix: Matrix  # (rows, columns.size)
    target: Array
    cost: Cost
    size: Array
    columns: Columns
    data_rows: int
    penalty: Cost
    unit: float
    lacks_columns: bool = False

    @property
    def lo(self) -> Array:
        """Each row's least slope."""
        return np.broadcast_to(self.cost.lo, len(self.target))

    @property
    def hi(self) -> Array:
        """Each row's greatest slope."""
        return np.broadcast_to(self.cost.hi, len(self.target))

    @property
    def curved(self) -> bool:
        """Whether this is a quadratic program, and not a linear one."""
        return self.cost.curved or self.penalty.curved

    def residual(self, w: Array) -> Array:
        """Return target − matrix·w."""
        return self.target - self.matrix.times(w)

    def objective(self, w: Array) -> float:
        """Return the cost of the coefficients w."""
        penalty = self.penalty(w[self.columns.penalised]).sum()
        return float(self.cost(self.residual(w)).sum() + penalty)

    def without(self, own: Indices) -> "DenseProgram":
        """Return the program with some of the basis's own columns left out."""
        columns = replace(self.columns, own=self.columns.own - len(own))
        kept = np.delete(np.arange(self.columns.size), own)
        return replace(self, matrix=self.matrix.with_columns(kept), columns=columns)

    def with_row(self, row: Array, target: float, cost: Cost) -> "DenseProgram":
        """Return the program with one more row, of the size of the data's."""
        return replace(
            self,
            matrix=Stacked([self.matrix, Stored(row[None])]),
            target=np.append(self.target, target),
            cost=Cost.joined([self.cost, cost], [len(self.target), 1]),
            size=np.append(self.size, 1.0),
        )

    def at_one_size(self) -> tuple["DenseProgram", Array]:
        """Return the same program with rows of like size, and what each row was divided by."""
        divisor = nearest_power_of_two(self.size)
        if (divisor == 1).all():
            return self, divisor
        matrix = self.matrix.divided(divisor)
        target = self.target / divisor
        cost = self.cost.rescaled(1 / divisor, divisor)
        size = self.size / divisor
        return replace(self, matrix=matrix, target=target, cost=cost, size=size), divisor

    def constant_fit(self) -> Array:
        """Return the coefficients of the function that is the data's median everywhere."""
        w = np.zeros(self.columns.size)
        data = slice(self.data_rows)
        reads_b = self.matrix.column(self.columns.b)[data] != 0
        w[self.columns.b] = np.median(self.target[data][reads_b])
        return w


@dataclass(frozen=True, eq=False)
class Answer:
    """Coefficients w and row duals u, as yet unchecked."""

    w: Array
    u: Array


@dataclass(frozen=True, eq=False)
class Start:
    """The coefficients of a similar program, and the size to expect of each row's dual."""

    w: Array
    duals: Array
