"""Claims that write their own text, and say which values of f would show them false.

Each is sign·(left side − bound) ≥ 0. A difference quotient equals the derivative somewhere between
its points, so it needs no allowance for its step.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.campaign.draws import SIDES, number
from benchmarks.campaign.tables.columns import snapped


@dataclass(frozen=True)
class Stencil:
    """The claim at m rows: Σ weights·f(places) against `bound`, which is NaN where it is silent.

    `places` has shape (k, m, d) and `weights` (k, m). `size` is the sum of the sizes of the claim's
    coefficients, to which the tolerance is relative.
    """

    places: np.ndarray
    weights: np.ndarray
    bound: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Growth:
    """The coefficient exp(rate·u), of the number j."""

    j: int
    rate: float

    def text(self, columns):
        return f"exp({number(self.rate)} * {columns[self.j].formula})"

    def __call__(self, points):
        return np.exp(self.rate * points[:, self.j])


@dataclass(frozen=True)
class Curve:
    """What a bound adds to its level: height·shape(u), of the number j. |shape| ≤ 1 in the box."""

    j: int
    shape: str
    height: float

    def text(self, columns, target):
        shape = SHAPES[self.shape][0].format(columns[self.j].formula)
        return f"{number(self.height * target.unit)} * {shape}"

    def __call__(self, points):
        return self.height * SHAPES[self.shape][1](points[:, self.j])


SHAPES = {
    "line": ("{}", np.positive),
    "square": ("{}^2", np.square),
    "wave": ("sin(5 * {})", lambda u: np.sin(5 * u)),
}


def moved(points, j, u):
    places = points.copy()
    places[:, j] = u
    return places


def factor_at(growth, points):
    return growth(points) if growth else np.ones(len(points))


@dataclass(frozen=True)
class Bound:
    """f against a level, perhaps plus a curve, perhaps with both sides times a coefficient."""

    sign: int
    level: float
    curve: Curve | None = None
    growth: Growth | None = None

    on_values = True

    @property
    def plain(self):
        """Whether it is of a kind that, with no condition, holds beyond the domain too."""
        return self.curve is None and self.growth is None

    def text(self, columns, target):
        side, bound = SIDES[self.sign], target.literal(self.level)
        if self.plain:
            return f"f {side} {number(target.mean(self.level))}"
        if self.curve:
            bound = f"({bound} + {self.curve.text(columns, target)})"
        if self.growth:
            return f"{self.growth.text(columns)} * ({target.name} - {bound}) {side} 0"
        return f"{target.name} {side} {bound}"

    def stencil(self, table, points, steps):
        factor = factor_at(self.growth, points)
        bound = self.level + (self.curve(points) if self.curve else 0)
        return Stencil(points[None], factor[None], factor * bound, factor)


@dataclass(frozen=True)
class Blend:
    """coefficient·(f − level) + f(x=place) − level against 0: two terms of very unequal size."""

    sign: int
    level: float
    growth: Growth
    j: int
    place: float

    on_values, plain = True, False

    def text(self, columns, target):
        level, column = target.literal(self.level), columns[self.j]
        here = f"{self.growth.text(columns)} * ({target.name} - {level})"
        there = target.name.replace("f", f"f({column.name}={column.literal(self.place)})")
        return f"{here} + {there} {SIDES[self.sign]} {level}"

    def stencil(self, table, points, steps):
        weights = np.array([self.growth(points), np.ones(len(points))])
        places = np.array([points, moved(points, self.j, self.place)])
        size = weights.sum(axis=0)
        return Stencil(places, weights, size * self.level, size)


@dataclass(frozen=True)
class Order:
    """f at one value of a feature against f at another, whatever the other features are."""

    sign: int
    j: int
    first: float
    second: float

    on_values, plain = True, False

    def text(self, columns, target):
        column = columns[self.j]
        first, second = (f"f({column.name}={column.literal(u)})" for u in (self.first, self.second))
        return f"{first} {SIDES[self.sign]} {second}"

    def stencil(self, table, points, steps):
        ones = np.ones(len(points))
        places = np.array([moved(points, self.j, u) for u in (self.first, self.second)])
        return Stencil(places, np.array([ones, -ones]), 0 * ones, 2 * ones)


@dataclass(frozen=True)
class Ladder:
    """`increasing` or `decreasing` in an ordered category: each level against the one before."""

    sign: int
    j: int

    on_values, plain = False, True

    def text(self, columns, target):
        return f"{'increasing' if self.sign > 0 else 'decreasing'}({columns[self.j].name})"

    def stencil(self, table, points, steps):
        u, ones = points[:, self.j], np.ones(len(points))
        upper = np.where(u >= 1, u, 1.0)
        places = np.array([moved(points, self.j, upper), moved(points, self.j, upper - 1)])
        return Stencil(places, np.array([ones, -ones]), np.where(u >= 0, 0, np.nan), 2 * ones)


@dataclass(frozen=True)
class Slope:
    """The slope along j against a limit, perhaps with both sides times a coefficient."""

    sign: int
    j: int
    limit: float = 0.0
    growth: Growth | None = None

    on_values = False

    @property
    def plain(self):
        return self.limit == 0 and self.growth is None

    def text(self, columns, target):
        column, side = columns[self.j], SIDES[self.sign]
        if self.plain:
            return f"{'increasing' if self.sign > 0 else 'decreasing'}({column.name})"
        slope = f"d({target.name}, {column.name})"
        limit = number(self.limit * target.unit / column.unit)
        if self.growth:
            return f"{self.growth.text(columns)} * ({slope} - {limit}) {side} 0"
        return f"{slope} {side} {limit}"

    def stencil(self, table, points, steps):
        # The coefficient is positive, so it changes the violation and the allowance alike.
        factor = factor_at(self.growth, points)
        ahead = snapped(table.columns, moved(points, self.j, points[:, self.j] + steps))
        weight = factor / (ahead - points)[:, self.j]
        weights, size = np.array([-weight, weight]), factor / table.spread(self.j)
        return Stencil(np.array([points, ahead]), weights, 0 * weight + factor * self.limit, size)


@dataclass(frozen=True)
class Bend:
    """`convex` or `concave` along j."""

    sign: int
    j: int

    on_values, plain = False, True

    def text(self, columns, target):
        inside = "" if target.link == "identity" else "link(f), "
        return f"{'convex' if self.sign > 0 else 'concave'}({inside}{columns[self.j].name})"

    def stencil(self, table, points, steps):
        along = (moved(points, self.j, points[:, self.j] + k * steps / 2) for k in range(3))
        places = np.array([snapped(table.columns, each) for each in along])
        a, b, c = places[:, :, self.j]
        weights = 2 / np.array([(a - b) * (a - c), (b - a) * (b - c), (c - a) * (c - b)])
        size = np.full(len(points), table.spread(self.j) ** -2)
        return Stencil(places, weights, 0 * a, size)
