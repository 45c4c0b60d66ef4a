"""A basis is the columns of a program: those of each part, and then the plane's."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import cycle
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from kblp._components.component import Estimate, Over, Part
from kblp._components.control_net import ControlNet, Shares
from kblp._components.elimination import Picks, Scope
from kblp._components.function import Function
from kblp._components.grid import GridPoints
from kblp._components.plane import PlaneBasis
from kblp._components.registry import entry_of, rebuilt
from kblp._data.features import Feature
from kblp._util.matrices import Matrix, Products
from kblp._util.numerics import Array, Axes, Indices
from kblp._util.saved import decoded


class Basis:
    """The columns from which a `Function` is fitted.

    The parts' columns are the basis's *own*. A working set may leave out any of them, but always
    holds the intercept and the linear term, which come after them.

    Attributes
    ----------
    spread
        The scale of each feature; shape (d,), positive.
    standardize
        Whether the prices of slopes are per unit of `spread`.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        spread: Array,
        plane: PlaneBasis | None = None,
        standardize: bool = True,
    ) -> None:
        self.parts = tuple(parts)
        self.spread = spread
        self.plane = plane or PlaneBasis()
        self.standardize = standardize
        self._ends = np.cumsum([part.size for part in self.parts]).tolist()
        self.own: int = self._ends[-1]
        self.size = self.own + self.plane.size

    def with_parts(self, parts: Iterable[Part]) -> "Basis":
        """Return a basis with other parts, and the same plane."""
        return Basis(parts, self.spread, self.plane, self.standardize)

    @property
    def magnitude(self) -> float:
        """The size of the own columns' values."""
        return max(part.magnitude for part in self.parts)

    def own_columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the own columns; shape (len(points), own)."""
        found = [part.columns(points, axes, over) for part in self.parts]
        return np.hstack(found) if found[1:] else found[0]  # a copy would add a tenth to a pass

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate all the columns; shape (len(points), size)."""
        return np.hstack([part.columns(points, axes, over) for part in (*self.parts, self.plane)])

    def function(self, w: Array) -> Function:
        """Return the sum of the columns, each times its entry of w."""
        pairs = zip((*self.parts, self.plane), np.split(w, self._ends), strict=True)
        return Function((part.component(own) for part, own in pairs), self.spread)

    @cached_property
    def zero(self) -> Function:
        """The function 0, which shows what any function of this basis can do."""
        return self.function(np.zeros(self.size))

    def coefficients(self, f: Function) -> Array:
        """Return a w that resembles another fit's function, to start from."""
        own = [part.coefficients(other) for part, other in zip(self.parts, cycle(f.components))]
        return np.concatenate([*own, self.plane.coefficients(f.components[-1])])

    def subset(self, own: Indices) -> "Basis":
        """Keep only some of the own columns, given in order."""
        groups = zip(
            self.parts, np.split(own, np.searchsorted(own, self._ends)), self._ends, strict=False
        )
        return self.with_parts(
            part if len(kept) == part.size else part.subset(kept - (end - part.size))
            for part, kept, end in groups
        )

    def distinct(self) -> "Basis":
        """Leave out any column that repeats another."""
        return self.with_parts(part.distinct() for part in self.parts)

    def whitened(self) -> "Basis":
        """Return a basis of the same functions in which the l2 penalty is ‖w‖²/2."""
        return self.with_parts(part.distinct().whitened() for part in self.parts)

    def control_rows(self, net: ControlNet, picks: Picks, shares: Shares | None = None) -> Array:
        """Return the rows whose products with w are some control values; shape (count, size)."""
        parts = *self.parts, self.plane
        return np.hstack([part.control_rows(net, picks, shares) for part in parts])

    def columns_of(self, term: Scope) -> Indices:
        """Return the columns of one of the function's terms. The intercept's has no features."""
        own = [scope == term for part in self.parts for scope in part.scopes]
        return np.flatnonzero([*own, term == ()])

    def quick_on(self, grid: GridPoints) -> bool:
        """Tell whether its functions are quick to read on the whole of a grid."""
        return all(part.separable for part in self.parts) and grid.suits(self.own, len(grid.kept))

    def grid_factors(self, grid: GridPoints, rows: int) -> list[Array] | None:
        """As in `Part`, for a basis of one part."""
        return None if self.parts[1:] else self.parts[0].grid_factors(grid, rows)

    def implicit_columns(self, points: Array) -> Matrix | None:
        """As in `Part`, for a basis of one part."""
        return None if self.parts[1:] else self.parts[0].implicit_columns(points)

    def quick_products(self, points: Array) -> Products | None:
        """As in `Part`, for a basis of one part."""
        return None if self.parts[1:] else self.parts[0].quick_products(points)

    def estimate_sums(self, points: Array, u: Array, within: float) -> Estimate | None:
        """As in `Part`, for a basis of one part."""
        return None if self.parts[1:] else self.parts[0].estimate_sums(points, u, within)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a basis that was read from a file, if it does not suit these features."""
        for part in (*self.parts, self.plane):
            part.validate(features)

    def entry(self) -> dict[str, Any]:
        """Return what a file holds of the basis."""
        return {
            "parts": list(map(entry_of, self.parts)),
            "spread": self.spread,
            "plane": self.plane,
        }

    @classmethod
    def from_entry(cls, entry: Any) -> "Basis":
        """Undo `entry`."""
        saved = decoded(entry, _Entry)
        return cls((rebuilt(each, Part) for each in saved.parts), saved.spread, saved.plane)


class _Entry(Struct):
    parts: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    spread: Array
    plane: PlaneBasis
