"""What a function asks of each of its components, and a basis of each of its parts.

Points are in the user's units, and `axes` lists the features to differentiate along. `over` lists
others to integrate along, and the points' own values of those are ignored.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from kblp._components.control_net import ControlNet, Shares
from kblp._components.elimination import Picks, Scope, count_of
from kblp._components.enclosure import Enclosure
from kblp._components.grid import GridPoints
from kblp._components.operators import TensorOperator
from kblp._data.features import Feature
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.intervals import Interval
from kblp._util.matrices import Matrix, Products
from kblp._util.numerics import Array, Axes, Indices, Selection
from kblp._util.saved import decoded, encoded

Over: TypeAlias = tuple[tuple[int, float, float], ...]
"""The features of an integral, each with its lower and its upper limit."""


def volume(over: Over) -> float:
    """Return the integral of 1."""
    return math.prod((high - low for _, low, high in over), start=1.0)


class Estimate(NamedTuple):
    """Values, none of which is further than `error` from the truth."""

    values: Array
    error: float


class Saved:
    """A dataclass with an entry in model files. `kind` is its name in the registry."""

    kind: ClassVar[str]

    def entry(self) -> dict[str, Any]:
        """Return what a file holds of this."""
        return dict(encoded(self))

    @classmethod
    def from_entry(cls, entry: dict[str, Any], code: object) -> Self:
        """Undo `entry`. `code` is what the user passed to `load` because no file can hold it."""
        return decoded(entry, cls)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse what was read from a file, if it does not suit these features."""


class Component(Saved, ABC):
    """One summand of a fitted f. The abstract members fit, search, draw, save and export it.

    Attributes
    ----------
    piecewise
        Whether it is made of smooth pieces, and is flat beyond the last of them.
    takes_missing
        Whether it has a value where a feature is NaN.
    flexible
        Whether it has no integrals, and its value at an unseen level is no average of the others.
    """

    piecewise: ClassVar[bool] = False
    takes_missing: ClassVar[bool] = False
    flexible: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate it, a derivative or an integral; shape (len(points),)."""

    @property
    @abstractmethod
    def features(self) -> frozenset[int]:
        """The features on which it may depend. A rule on a slope along another does not read it."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coefficients."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """What it is made of, in a few words. Empty if it is not worth a mention."""

    @abstractmethod
    def formula(self, x: Sequence[Value]) -> Value | float:
        """Write its value down for an export, given each feature's."""

    # Bounds, from which proofs are made.

    def enclosure(self, order: int, over: Over = ()) -> Enclosure | None:
        """Return what bounds its derivatives up to an order on small boxes, if anything does."""
        return None

    def control_net(self, operator: TensorOperator) -> ControlNet | None:
        """Return control values between which an operator's results lie, if it has any."""
        return None

    def largest_value(self, box: Array) -> float:
        """Return a number that its magnitude does not exceed in a box (d, 2)."""
        return math.inf

    def range_on(self, boxes: Interval) -> Interval:
        """Bound its values on boxes (ℓ, d), however large; shape (ℓ,).

        A low end of NaN lets a feature be missing or unseen too. With both ends NaN, it is missing.
        """
        box = np.column_stack([np.fmin.reduce(boxes.low), np.fmax.reduce(boxes.high)])
        largest = np.full(len(boxes.low), self.largest_value(box))
        return Interval(-largest, largest)

    def steps(self, feature: int) -> Array:
        """Return the places along a number at which its value may jump from the float before."""
        return np.zeros(0)

    def corners(self, feature: int) -> Array:
        """Return the places at which its slope may."""
        return np.zeros(0)

    def keeping(self, wanted: Callable[[frozenset[int]], bool]) -> "Component | None":
        """Return the sum of those of its terms whose features are wanted."""
        return self if wanted(self.features) else None

    # Missing values, and several outputs.

    def missing_differs(self, box: Array | None) -> set[int]:
        """Return the features whose absence gives no average of its values in a box (d, 2).

        With no box, return those whose absence it treats as a value of its own.
        """
        return set()

    def output(self, position: int) -> "Component":
        """Return it with the last feature, which tells several outputs apart, held and dropped."""
        return self

    # What users see of it.

    @property
    def title(self) -> str:
        """The name of its column in a table of effects, if it has no `terms`."""
        return self.kind

    @property
    def terms(self) -> Mapping[Scope, "Component"] | None:
        """The curves and interactions of which it is the sum, or None if it is no such sum."""
        return None

    @property
    def offset(self) -> float:
        """Its value, if it reads no feature; and else what it adds to the sum of its `terms`."""
        return 0.0

    @property
    def strength(self) -> float:
        """About its mean square over the training rows, by which pictures rank terms."""
        return 0.0

    @property
    def typical(self) -> Array | None:
        """A point in the middle of the training rows, if it knows one; shape (d,)."""
        return None

    @property
    def parameters(self) -> dict[str, Any]:
        """What `Model` shows as its attributes."""
        return {}

    @property
    def spikes(self) -> Array | None:
        """Points (k, d) at which it may change too quickly for even samples to show."""
        return None

    def knots(self, feature: int) -> Array:
        """Return the places along a feature between which it is one polynomial."""
        return np.zeros(0)

    # Quick ways to one value. The point lacks nothing, and the fit has seen its levels.

    def at(self, x: Sequence[float]) -> float:
        """Evaluate it at one point."""
        return float(self(np.array([x]))[0])

    def slopes_at(self, x: Sequence[float]) -> Array:
        """Return its slope along each feature at one point; shape (d,). Any will do for a level."""
        point = np.array([x])
        slopes = self.gradient(point, ())
        if slopes is None:
            slopes = np.column_stack([self(point, (k,)) for k in range(len(x))])
        return np.asarray(slopes[0])

    # Quick ways to many values.

    def gradient(self, points: Array, axes: Axes) -> Array | None:
        """Return all its slopes, or those of a first derivative, if they come at once; (ℓ, d)."""
        return None

    def estimate(self, points: Array) -> Estimate:
        """Evaluate it, with a small error if that saves time."""
        return Estimate(self(points), 0.0)

    def on_grid(self, grid: GridPoints, points: Array, rows: Selection) -> Array:
        """Evaluate it at some rows of `points`, which are those of a grid."""
        return self(points[rows])


class Part(Saved, ABC):
    """The columns from which one component is fitted.

    Attributes
    ----------
    label
        What an exported program calls their coefficients.
    """

    label: ClassVar[str] = "beta"

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the columns; shape (len(points), size)."""

    @abstractmethod
    def component(self, w: Array) -> Component:
        """Return the sum of the columns, each times its entry of w."""

    @property
    def magnitude(self) -> float:
        """The size of the columns' values."""
        return 1.0

    @property
    def scopes(self) -> Sequence[Scope | None]:
        """For each column, the key of the term that it belongs to, if any."""
        return [None] * self.size

    def coefficients(self, other: Component) -> Array:
        """Return a w that resembles a component of another fit, to start from."""
        return np.zeros(self.size)

    def subset(self, columns: Indices) -> "Part":
        """Keep only some of the columns, as the l1 penalty needs."""
        raise InputError(f'a basis of the kind {self.kind!r} needs penalty="l2"')

    def distinct(self) -> "Part":
        """Leave out any column that repeats another."""
        return self

    def whitened(self) -> "Part":
        """Return columns for the same functions in which the l2 penalty is ‖w‖²/2."""
        return self

    def control_rows(self, net: ControlNet, picks: Picks, shares: Shares | None) -> Array:
        """Return the rows that give some control values: zeros, if the net is another part's."""
        return np.zeros((count_of(picks), self.size))

    def flat_beyond(self, feature: int) -> tuple[float, float]:
        """Return the range of a number beyond which the columns no longer follow it."""
        return -math.inf, math.inf

    def further_deviation(self, points: Array, term: Scope | None) -> Array:
        """Return the doubt about its component, or one term, that its columns do not carry."""
        return np.zeros(len(points))

    @property
    def separable(self) -> bool:
        """Whether its component is a sum of products over the features, so quick on a grid."""
        return False

    def grid_factors(self, grid: GridPoints, rows: int) -> list[Array] | None:
        """Return one matrix per feature whose product is the columns, if that helps on a grid."""
        return None

    def implicit_columns(self, points: Array) -> Matrix | None:
        """Return the columns at many points, if a solver works faster with them not written out."""
        return None

    def quick_products(self, points: Array) -> Products | None:
        """Return a quick way to products with the columns, whose error is slight but unproved."""
        return None

    def estimate_sums(self, points: Array, u: Array, within: float) -> Estimate | None:
        """Return the columns' products with u, to about `within`, if there is a quick way."""
        return None
