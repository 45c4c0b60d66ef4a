"""What a row costs: the one form that every loss, penalty and price of knowledge takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kblp._util.numerics import Array, Selection

PerRow: TypeAlias = Array | float


@dataclass(frozen=True, eq=False)
class Cost:
    """A residual r costs the largest u·r − q·u²/2 over lo ≤ u ≤ hi, where lo ≤ 0 ≤ hi.

    With q = 0 that is two straight lines, of slopes lo and hi, which meet in a kink. With q > 0 the
    parabola r²/2q joins them; and if the slopes are infinite, the parabola is all there is.
    """

    lo: PerRow
    hi: PerRow
    q: PerRow = 0.0

    @classmethod
    def joined(cls, costs: Sequence["Cost"], counts: Sequence[int]) -> "Cost":
        """Return the cost of several groups of rows, one after another, as three arrays."""
        fields = [
            [np.broadcast_to(field, count) for field in (cost.lo, cost.hi, cost.q)]
            for cost, count in zip(costs, counts, strict=True)
        ]
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def __getitem__(self, rows: Selection) -> "Cost":
        fields = self.lo, self.hi, self.q
        return Cost(*(x[rows] if isinstance(x, np.ndarray) else x for x in fields))

    def __call__(self, residual: Array) -> Array:
        """Return what each row costs."""
        if not self.curved:
            return np.maximum(self.lo * residual, self.hi * residual)
        u = self.slope(residual)
        return u * (residual - self.q * u / 2)

    @cached_property
    def curved(self) -> bool:
        """Whether any row has a parabola."""
        return bool(np.any(self.q))

    @cached_property
    def steepest(self) -> float:
        """The largest slope, either way."""
        return float(max(-np.min(self.lo), np.max(self.hi)))

    @property
    def quadratic(self) -> bool:
        """Whether every row is a parabola alone."""
        return self.curved and bool(np.isinf(self.lo).all() and np.isinf(self.hi).all())

    def slope(self, residual: Array) -> Array:
        """Return the cost's slope at each residual: the best u."""
        sides = np.where(residual > 0, self.hi, self.lo)
        if not self.curved:
            return sides
        return self.clip(np.divide(residual, self.q, out=sides, where=np.greater(self.q, 0)))

    def clip(self, u: Array) -> Array:
        """Return the nearest duals that are allowed."""
        return u.clip(self.lo, self.hi)

    def conjugate(self, u: Array) -> float:
        """Return what allowed duals take from the dual objective: Σ q·u²/2."""
        return float(np.sum(self.q * u * u) / 2)

    def typical(self, residual: float) -> float:
        """Return the largest slope at residuals of this size."""
        return min(self.steepest, residual / float(np.min(self.q)) if self.curved else math.inf)

    def rescaled(self, residuals: PerRow, slopes: PerRow) -> "Cost":
        """Return the same cost where residuals and slopes are multiplied by these factors."""
        return Cost(self.lo * slopes, self.hi * slopes, self.q * residuals / slopes)


PENALTIES = {"l1": Cost(-1.0, 1.0), "l2": Cost(-math.inf, math.inf, 1.0)}
"""What a coefficient costs. For l2 the basis is first whitened."""
