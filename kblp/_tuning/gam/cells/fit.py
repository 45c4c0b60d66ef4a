"""Fit the effects of several tables' cells at once, while the other terms of f stay as they are.

There may be a hundred thousand, so their normal equations are sparse, and are solved by conjugate
gradients.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from kblp._components.cells.cells import Cells, indicators
from kblp._components.cells.effects import CellBasis, CellColumn, CellTerm
from kblp._families.family import RowCosts
from kblp._tuning.gam.cells.shrinkage import CellSums, shrinking_variances
from kblp._util.numerics import Array

_TOLERANCE = 1e-4  # of one solve. The next starts from its answer, and makes up the rest
_MAX_STEPS = 100


@dataclass(frozen=True, eq=False)
class Table:
    """Some cells with their effects.

    Attributes
    ----------
    typical, spread
        About the variance of the effects: as it was first guessed, and as it has been learnt.
    variances, information
        Each cell's prior variance, and the precision with which its rows give its effect.
    """

    cells: Cells
    typical: float
    spread: float
    effects: Array
    variances: Array
    information: Array

    @classmethod
    def of(cls, cells: Cells, variance: float) -> "Table":
        """Return a table that has seen no rows."""
        zeros = np.zeros(len(cells))
        return cls(cells, variance, variance, zeros, zeros + variance, zeros)

    @property
    def freedom(self) -> float:
        """Its effective degrees of freedom, if it were the only term."""
        signals = self.information * self.variances
        return float((signals / (1 + signals)).sum())

    @property
    def length(self) -> float:
        """That of the effects, in their prior's standard deviations."""
        return float(np.linalg.norm(self.effects / np.sqrt(self.variances)))

    @property
    def mean_square(self) -> float:
        """That of the effects, over the rows that have one."""
        return float(self.effects**2 @ (self.information / (self.information.sum() or 1.0)))

    def left_out_variances(self, points: Array, information: Array) -> tuple[Array, Array]:
        """Return the variance of each row's effect, had the row's own `information` been unknown.

        The first is for rows that lie in one of the cells, and the second for the others.
        """
        others = np.maximum(self.cells.look_up(self.information, points) - information, 0)
        variances = self.cells.look_up(self.variances, points)
        return variances / (1 + variances * others), np.where(variances > 0, 0.0, self.spread)

    def column(self, scale: float) -> CellColumn:
        """Return the effects, times the `scale` of y, as a column of length 1."""
        term = CellTerm(self.cells, self.effects, self.mean_square)
        errors = scale / np.sqrt(self.information + 1 / self.variances)
        return CellColumn(
            term.times(scale / (self.length or 1.0)), errors, scale * self.spread**0.5
        )


def stiffness(costs: RowCosts) -> Array:
    """Return each row's weight in a step: its information, or its curvature if that is larger.

    A cell has few rows. By their information alone, one huge amount would throw it far too high.
    """
    return np.maximum(costs.information, costs.curvature)


def cell_moments(design: sparse.csr_array, costs: RowCosts, counts: Array | float) -> Array:
    """Sum over each cell's observations their score s and information w, and s², s·w and w².

    A row stands for `counts` equal observations. Last come the `stiffness`es; shape (6, C).
    """
    s = -costs.gradient
    w = costs.information
    moments = s, w, s * s / counts, s * w / counts, w * w / counts, stiffness(costs)
    return np.asarray(design.T @ np.column_stack(moments)).T


@dataclass(frozen=True, eq=False)
class CellFit:
    """Some tables, whose C cells are counted one table after another, and the tuning `points`."""

    points: Array
    tables: tuple[Table, ...] = ()

    @cached_property
    def design(self) -> sparse.csr_array:
        """Which cells each point lies in; shape (m, C)."""
        return indicators([table.cells for table in self.tables], self.points)

    @cached_property
    def effects(self) -> Array:
        """All the tables' effects; shape (C,)."""
        return np.concatenate([np.zeros(0), *(table.effects for table in self.tables)])

    @property
    def values(self) -> Array:
        """The sum of the effects at each point."""
        return np.asarray(self.design @ self.effects)

    @property
    def freedom(self) -> float:
        """The effective degrees of freedom. Where tables overlap, this overstates them."""
        return sum(table.freedom for table in self.tables)

    def basis(self, scale: float) -> tuple[CellBasis, Array]:
        """Return a column for each table, for a y that is `scale` times as large; and their w."""
        columns = [table.column(scale) for table in self.tables]
        return CellBasis(columns), np.array([table.length for table in self.tables])

    def refitted(self, costs: RowCosts, counts: Array, longest: float) -> "CellFit":
        """Take a step on the points' costs, which are in units of log likelihood."""
        if not self.tables:
            return self
        design = self.design
        weights = stiffness(costs)

        def product(effects: Array) -> Array:
            return np.asarray(design.T @ (weights * (design @ effects)))

        return self.stepped(cell_moments(design, costs, counts), product, longest)

    def stepped(
        self, moments: Array, product: Callable[[Array], Array], longest: float
    ) -> "CellFit":
        """Learn the cells' variances, and take a step of Newton's method under them.

        The rows are given by their `cell_moments`, and by the `product` of their Hessian.
        """
        ends = np.cumsum([len(table.cells) for table in self.tables])[:-1]
        tables = list(map(_with_variances, self.tables, np.split(moments, ends, axis=1)))
        precisions = 1 / np.concatenate([table.variances for table in tables])
        scores, *_, diagonal = moments
        step = _solve(product, diagonal, precisions, scores - precisions * self.effects)
        effects = np.split(self.effects + step.clip(-longest, longest), ends)
        moved = (replace(table, effects=own) for table, own in zip(tables, effects, strict=True))
        return replace(self, tables=tuple(moved))


def _with_variances(table: Table, moments: Array) -> Table:
    """Learn a table's variances. Without its effect u, a row's score would be s + u·w."""
    s, w, ss, sw, ww, _ = moments
    u = table.effects
    # Of the rows' own squares, the part that the effect's variance accounts for is evidence too.
    sums = CellSums(s + u * w, ss + 2 * u * sw + (u * u - table.variances) * ww, w)
    variances, spread = shrinking_variances(sums, table.typical)
    return replace(table, spread=spread, variances=variances, information=w)


def _solve(
    product: Callable[[Array], Array], diagonal: Array, precisions: Array, right: Array
) -> Array:
    """Solve penalised normal equations, given their product with a vector and their diagonal."""
    scales = (diagonal + precisions) ** -0.5  # Jacobi's preconditioner

    def scaled(x: Array) -> Array:
        return scales * (product(scales * x) + precisions * scales * x)

    operator = LinearOperator((len(right), len(right)), scaled, dtype=np.float64)
    return np.asarray(scales * cg(operator, scales * right, rtol=_TOLERANCE, maxiter=_MAX_STEPS)[0])
