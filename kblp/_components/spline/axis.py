"""The B-splines of one feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from kblp._data.features import UNSEEN, Feature
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.saved import require, shaped

_MAX_KNOTS = 2000  # in a file: a proof holds a square matrix of this size


def midpoints(edges: Array) -> Array:
    """Return the middle of each stretch between some edges."""
    return edges[:-1] / 2 + edges[1:] / 2


def sites(knots: Array) -> Array:
    """Return the place of each quadratic B-spline. As coefficients, these give the line f = x."""
    return np.concatenate([knots[:1], midpoints(knots), knots[1:][-1:]])


@dataclass(frozen=True, eq=False)
class Axis:
    """Functions of one feature that are never negative, sum to 1, and are flat beyond the knots.

    Attributes
    ----------
    knots
        Strictly increasing. A single knot gives one constant function, which suits any feature.
    degree
        2 for a number. 1 for a category, whose knots are 0, 1, ...: one function per level.
    has_missing
        Whether there is one more function, the last, which is 1 at NaN and 0 elsewhere.
    average
        The functions' means over the training rows; shape (size,). An unseen level has these
        values, and so has NaN without `has_missing`.
    """

    knots: Array
    degree: Literal[1, 2]
    has_missing: bool
    average: Array

    @property
    def size(self) -> int:
        """The number of functions."""
        return (len(self.knots) + self.degree - 1 if len(self.knots) > 1 else 1) + self.has_missing

    @property
    def spread(self) -> float:
        """The standard deviation of an even spread over the knots."""
        return float(np.ptp(self.knots) / 12**0.5) or 1.0

    @property
    def middle(self) -> float:
        """About the median of the training rows, or their commonest level."""
        shares = self.average[: self.size - self.has_missing]
        if self.degree == 1 or len(self.knots) == 1 or not shares.any():
            return float(self.knots[shares.argmax()])
        # Each B-spline stands for its share of the rows, at about its peak.
        return float(np.interp(shares.sum() / 2, shares.cumsum() - shares / 2, sites(self.knots)))

    @property
    def corners(self) -> Array:
        """The first knot, and the float after the last: a number's slope jumps there."""
        ends = np.array([self.knots[0], np.nextafter(self.knots[-1], np.inf)])
        return ends if self.degree == 2 and len(self.knots) > 1 else ends[:0]

    def validate(self, feature: Feature) -> None:
        """Refuse an axis that was read from a file, if it does not suit its feature."""
        knots = shaped(self.knots, "an axis's knots", -1)
        require(0 < len(knots) <= _MAX_KNOTS, f"an axis must have 1 to {_MAX_KNOTS} knots")
        require((knots[:-1] < knots[1:]).all(), "an axis's knots must increase")
        shaped(self.average, "an axis's average", self.size)
        levels = knots.tolist() if self.degree == 1 else []
        suits = self.size == 1 or levels == list(range(len(feature.levels or ())))
        require(suits, f"the levels of {feature.name!r} do not match its axis")

    def missing_differs(self, low: float, high: float) -> bool:
        """Tell whether the values at NaN may be no average of those from `low` to `high`."""
        return bool(self.has_missing or low > self.knots[0] or high < self.knots[-1])

    def values(self, x: Array, order: int = 0) -> Array:
        """Evaluate the functions, or a derivative; shape (len(x), size)."""
        knots = self.knots
        inside = np.fmin(np.fmax(x, knots[0]), knots[-1])  # NaN goes to the first knot
        values = np.zeros((len(x), self.size))
        if len(knots) == 1:
            values[:, 0] = 0.0 if order else 1.0
        else:
            piece = knots[1:-1].searchsorted(inside, "right")
            first = np.arange(len(x)) * self.size + piece
            for k, column in enumerate(self._on_piece(piece, inside, order)):
                values.ravel()[first + k] = column
        if order:
            values[x != inside] = 0.0
            return values
        last_alone = np.arange(self.size) == self.size - 1
        values[np.isnan(x)] = last_alone if self.has_missing else self.average
        if self.degree == 1:
            values[x == UNSEEN] = self.average
        return values

    @lru_cache  # noqa: B019  (every round of a fit asks again; few small axes are kept alive)
    def controls(
        self, low: float, high: float, order: int, splits: tuple[float, ...] = ()
    ) -> tuple[Array, Array]:
        """Return rows (k, size) of which `values(x, order)` is an average, for x in [low, high].

        A spline there lies between the least and the largest of rows·coefficients, its control
        values. The second result is where each row has most say; shape (k,). `splits` are
        further knots, and an x of NaN is missing.
        """
        edges = self._edges(low, high, splits)
        middles = midpoints(edges)
        if len(edges) == 1:
            return self.values(edges, order), edges
        if order >= self.degree:  # constant on each piece
            return self.values(middles, order), middles
        if order == self.degree - 1:  # straight on each piece
            return self.values(edges, order), edges
        # A parabola lies within its ends and the point at which their tangents meet.
        bend = (np.diff(edges)[:, None] / 2) ** 2 * self.values(middles, 2) / 2
        rows = [self.values(edges[:1]), self.values(middles) - bend, self.values(edges[-1:])]
        ends = self.knots[[0, -1]]  # there is a corner where the flat part begins
        corners = ends[(low < ends) & (ends < high)]
        places = np.concatenate([edges[:1], middles, edges[-1:], corners])
        return np.vstack([*rows, self.values(corners)]), places

    def cells(self, low: float, high: float, order: int) -> tuple[Array, Array]:
        """Return rows and places as `controls` does, but three for each stretch between knots.

        These are Bernstein's coefficients, so at any x every order has the same weights.
        """
        if low == high:
            return self.controls(low, high, order)
        edges = self._edges(low, high)
        middles = midpoints(edges)
        radius = np.diff(edges) / 2
        rows = [[1, -1, 1], [1, 0, -1], [1, 1, 1]] @ self.series(middles, radius, order)[0]
        places = middles[:, None] + radius[:, None] * [-1, 0, 1]
        return rows.reshape(-1, self.size), places.ravel()

    def integrals(self, low: float, high: float) -> Array:
        """Return the integral of each function; shape (size,)."""
        return np.repeat(np.diff(self._edges(low, high)) / 3, 3) @ self.cells(low, high, 0)[0]

    def _edges(self, low: float, high: float, splits: tuple[float, ...] = ()) -> Array:
        knots = np.append(self.knots, splits)
        return np.unique([low, *knots[(low < knots) & (knots < high)], high])

    def series(self, middle: Array, radius: Array, order: int) -> tuple[Array, Array]:
        """Expand `values(middle + radius·u, order)` in u, for −1 ≤ u ≤ 1.

        Returns the coefficients of 1, u and u², of shape (ℓ, 3, size). Past a knot the series is
        wrong by at most weights·|`jumps`·coefficients|; the weights (ℓ, jumps) come second.
        """
        powers = np.column_stack([radius**0, radius, radius**2 / 2])
        series = np.stack([self.values(middle, order + k) for k in range(3)], axis=1)
        past = np.fmax(radius[:, None] - np.abs(middle[:, None] - self.knots), 0.0)
        # A box that ends on a knot but for rounding does not reach the jump there.
        reached = past > 8 * EPS * (np.abs(self.knots) + radius[:, None])
        by_power = {-1: 0 * past, 0: 1.0 * reached, 1: past, 2: past**2}
        return series * powers[..., None], np.hstack([by_power[k - order] for k in (1, 2)])

    def active(self, middle: Array, radius: Array) -> Indices:
        """Return the start and the stop of the functions that are not 0 on some ranges; (ℓ, 2)."""
        reach = radius + 4 * EPS * (np.abs(middle) + radius)
        first, last = self.knots[1:-1].searchsorted([middle - reach, middle + reach], "right")
        stop = np.minimum(last + self.degree + 1, self.size - self.has_missing)
        ends = np.column_stack([first, stop])
        averaged = np.isnan(middle) | ((middle == UNSEEN) & (self.degree == 1))
        return np.where(averaged[:, None], (0, self.size), ends)

    @cached_property
    def jumps(self) -> Array:
        """How the first derivative, and then the second, jumps at each knot; (2·knots, size)."""
        middles = midpoints(self.knots)
        steps = np.diff(np.pad(self.values(middles, self.degree), ((1, 1), (0, 0))), axis=0)
        corners = np.zeros_like(steps)
        if self.degree == 1:
            return np.vstack([steps, corners])
        corners[[0, -1]] = self.values(self.knots[[0, -1]], 1)
        return np.vstack([corners, steps])

    def _on_piece(self, piece: Indices, x: Array, order: int) -> list[Array]:
        """Evaluate the degree + 1 functions that are not zero on each point's piece."""
        widths = np.concatenate([[0], np.diff(self.knots), [0]])
        width = widths[piece + 1]
        s = (x - self.knots[piece]) / width
        rest = (self.knots[piece + 1] - x) / width  # 1 − s, with all its digits
        if order > self.degree:
            return []
        if self.degree == 1:
            return [-1 / width, 1 / width] if order else [rest, s]
        if order == 0:
            falling = rest**2
            rising = s**2
        elif order == 1:
            falling = -2 * rest / width
            rising = 2 * s / width
        else:
            falling = rising = 2 / width / width
        left = width / (widths[piece] + width) * falling
        right = width / (width + widths[piece + 2]) * rising
        return [left, (0.0 if order else 1.0) - left - right, right]


def transformed(table: Array, matrices: Sequence[Array]) -> Array:
    """Multiply a table by one matrix along each of its dimensions."""
    for matrix in matrices:
        table = (matrix @ table.reshape(len(table), -1)).T.reshape(*table.shape[1:], len(matrix))
    return table
