"""What the rest of kblp asks of the functions that a fit is made of, and of their sum.

Points are in the user's units, and `axes` lists the features to differentiate along. `over`
lists others to integrate along, and the points' own values of those are ignored.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np

from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Indices

if TYPE_CHECKING:
    from kblp._components.grid import GridPoints
    from kblp._components.net import Net, Picks, Reading, Shares

Over: TypeAlias = tuple[tuple[int, float, float], ...]
"""The features of an integral, each with its lower and its upper limit."""


def volume(over: Over) -> float:
    """Return the integral of 1."""
    return math.prod((high - low for _, low, high in over), start=1.0)


class Series(NamedTuple):
    """A function is Σ coefficients·u^exponents ± remainder on each box, and lies in `span`."""

    coefficients: Array  # (ℓ, terms)
    remainder: Array  # (ℓ,)
    span: Interval


class Estimate(NamedTuple):
    """Values, none of which is further than `error` from the truth."""

    values: Array
    error: float


@cache
def exponents(size: int, order: int) -> Indices:
    """List the monomials in `size` variables up to a total degree; shape (terms, size)."""
    rows = np.zeros((1, 0), dtype=np.intp)
    for _ in range(size):
        kept = [rows[rows.sum(axis=1) + j <= order] for j in range(order + 1)]
        rows = np.vstack([np.column_stack([r, np.full(len(r), j)]) for j, r in enumerate(kept)])
    return rows


class Expansion(Protocol):
    """Rigorous series of a function on boxes, with a middle and a radius (ℓ, d) along `axes`."""

    @property
    def rates(self) -> Array:
        """How fast the function changes along each feature, which tells where to cut; (d,)."""

    def order(self, size: int) -> int:
        """Return the degree of the series on boxes that extend along `size` axes."""

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""

    def series(self, along: tuple[int, ...], middle: Array, radius: Array, axes: Indices) -> Series:
        """Expand the derivative `along` some features."""


class Function(ABC):
    """A fitted f, which needs nothing but its own coefficients."""

    levels_off: ClassVar[bool] = False
    """Whether f is flat beyond the range that it was made for."""

    @abstractmethod
    def __call__(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate f or a derivative; shape (len(points),)."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coefficients."""

    @property
    @abstractmethod
    def spread(self) -> Array:
        """The scale of each feature; shape (d,)."""

    @property
    def may_lack(self) -> tuple[int, ...]:
        """The features whose absence f treats as a value of its own."""
        return ()

    def lacks_beyond(self, box: Array) -> tuple[int, ...]:
        """Return the features whose absence does not give an average of f's values in a box."""
        return ()

    def lacking(self, features: Sequence[int]) -> "Function":
        """Return f as it is where some features are missing, whatever the points say of them."""
        return self

    def with_last_at(self, value: float) -> "Function":
        """Return f with its last feature held at a value. Only a fit of quantiles asks."""
        raise NotImplementedError

    @property
    def details(self) -> Array | None:
        """Points (k, d) at which f may change too quickly for even samples to show."""
        return None

    def expansion(self, order: int, over: Over = ()) -> Expansion | None:
        """Return the series that bound f's derivatives up to an order, if there are any."""
        return None

    def net(self, reading: "Reading") -> "Net | None":
        """Return control values between which a reading of f lies, if there are any."""
        return None

    def on_grid(self, grid: "GridPoints", rows: int) -> Array | None:
        """Evaluate f on a grid, if that is quicker than visiting `rows` of its points."""
        return None

    def estimate(self, points: Array, within: float) -> Estimate | None:
        """Evaluate f with an error of at most `within`, if there is a quick way."""
        return None


class Basis(ABC):
    """The columns of a program: `size` functions, the constant, and `linear` more.

    A working set may leave out any of the first kind, but always holds the others.
    """

    spread: Array  # (d,), positive: the scale of each feature
    label = "beta"  # what an exported program calls the first `size` coefficients
    standardize: bool  # whether the prices of slopes are per unit of `spread`

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions before the constant."""

    @property
    def linear(self) -> int:
        """The number of functions after the constant."""
        return 0

    @property
    def magnitude(self) -> float:
        """The size of the functions' values."""
        return 1.0

    @abstractmethod
    def curved(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the functions before the constant; shape (len(points), size)."""

    def affine(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the constant and the functions after it; shape (len(points), 1 + linear)."""
        return np.full((len(points), 1), 0.0 if axes else volume(over))

    def columns(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate all the functions; shape (len(points), size + 1 + linear)."""
        return np.hstack([self.curved(points, axes, over), self.affine(points, axes, over)])

    @abstractmethod
    def function(self, w: Array) -> Function:
        """Return the sum of the functions, each times its entry of w."""

    def coefficients(self, f: Function) -> Array | None:
        """Return a w that resembles another fit's function, to start from."""
        return None

    def subset(self, columns: Indices) -> "Basis":
        """Keep only some of the first `size` functions. Only a sparse penalty asks for this."""
        raise NotImplementedError

    def distinct(self) -> "Basis":
        """Leave out any function that repeats another."""
        return self

    def tiles(self) -> list["Basis"]:
        """Cut the first `size` functions into runs of which a few rows fit the cache."""
        return [self]

    def whitened(self) -> "Basis":
        """Return a basis of the same functions in which the l2 penalty is ‖w‖²/2."""
        return self

    def net_rows(self, net: "Net", picks: "Picks", shares: "Shares | None" = None) -> Array:
        """Return the rows that give some control values. Only a function with a net asks."""
        raise NotImplementedError

    def factorises(self, grid: "GridPoints", rows: int) -> bool:
        """Tell whether `rows` of a grid's points are quicker to reach through the whole grid."""
        return False

    def grid_sums(self, grid: "GridPoints", rows: Indices, u: Array) -> Array | None:
        """Return Kᵀu and |K|ᵀ|u| over some points of a grid, if there is a quick way."""
        return None

    def estimate_sums(self, points: Array, u: Array, within: float) -> Estimate | None:
        """Return Kᵀu with an error of at most `within`, if there is a quick way."""
        return None

    def drift(self, old: Array, new: Array, points: Array) -> float:
        """Bound how far the functions with two sets of coefficients are apart at the points."""
        return math.inf
