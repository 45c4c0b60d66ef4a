"""The LP as dense rows with two slopes: the one description that every solver works from.

With r = target − matrix·w, minimise ‖w[penalised]‖₁ + Σ max(lo·r, hi·r) over w[signed] ≥ 0.
Its dual maximises target·u over lo ≤ u ≤ hi, where matrixᵀu lies in [−1, 1] for a penalised
column, is ≤ 0 for a signed one, and is 0 for the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np

from kblp._util.inputs import EPS, Array, Indices, Mask

DUAL_ROUNDING = 4 * EPS
"""matrixᵀu is known only to this share of |matrix|ᵀ|u|, as the kernel's own values are rounded."""


@dataclass(frozen=True)
class Columns:
    """Where each kind of coefficient sits in w: alpha, b, the linear weights, then v."""

    centers: int
    linear: int
    multipliers: int

    @property
    def b(self) -> int:
        """The position of the intercept."""
        return self.centers

    @property
    def affine(self) -> slice:
        """The positions of b and the linear weights."""
        return slice(self.b, self.b + 1 + self.linear)

    @property
    def v(self) -> slice:
        """The positions of the multipliers."""
        return slice(self.affine.stop, self.size)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.centers + 1 + self.linear + self.multipliers

    @property
    def penalised(self) -> Mask:
        """Which coefficients cost their absolute value."""
        counts = self.centers, 1, self.linear, self.multipliers
        return np.repeat([True, False, True, False], counts)

    def feasible(self, w: Array) -> Array:
        """Return a copy of w with each negative multiplier raised to zero."""
        return np.concatenate([w[: self.v.start], np.maximum(w[self.v], 0.0)])


@dataclass(frozen=True, eq=False)
class DenseLP:
    """Rows with slopes lo ≤ 0 ≤ hi. The first `data_rows` fit data, and the rest are knowledge.

    `size` is each row's magnitude relative to a data row: a slope has other units than a value.
    """

    matrix: Array  # (rows, columns.size)
    target: Array
    lo: Array
    hi: Array
    size: Array
    columns: Columns
    data_rows: int

    def residual(self, w: Array) -> Array:
        """Return target − matrix·w."""
        return self.target - self.matrix @ w

    def objective(self, w: Array) -> float:
        """Return the cost of the coefficients w."""
        loss = row_costs(self.residual(w), self.lo, self.hi).sum()
        return float(loss + np.abs(w[self.columns.penalised]).sum())

    def without(self, centers: Indices) -> "DenseLP":
        """Return the LP with some kernel columns left out."""
        columns = replace(self.columns, centers=self.columns.centers - len(centers))
        kept = np.delete(np.arange(self.columns.size), centers)
        return replace(self, matrix=self.matrix.take(kept, axis=1), columns=columns)

    def at_one_size(self) -> tuple["DenseLP", Array]:
        """Return the same LP with rows of like size, and what each row was divided by."""
        divisor: Array = np.exp2(np.round(np.log2(self.size)))
        if (divisor == 1).all():
            return self, divisor
        rows = self.matrix / divisor[:, None], self.target / divisor
        slopes = self.lo * divisor, self.hi * divisor
        return DenseLP(*rows, *slopes, self.size / divisor, self.columns, self.data_rows), divisor

    def constant_fit(self) -> Array:
        """Return the coefficients of the function that is the data's median everywhere."""
        w = np.zeros(self.columns.size)
        w[self.columns.b] = np.median(self.target[: self.data_rows])
        return w


@dataclass(frozen=True, eq=False)
class Answer:
    """Coefficients w and row duals u, as yet unchecked."""

    w: Array
    u: Array


@dataclass(frozen=True, eq=False)
class Start:
    """The coefficients of a similar LP, and the size to expect of each row's dual."""

    w: Array
    duals: Array


def row_costs(residual: Array, lo: Array, hi: Array) -> Array:
    """Return what each row costs."""
    return np.maximum(lo * residual, hi * residual)
