"""Random rules, each both as text for kblp and as arithmetic for the judge.

Rules are drawn on the unit cube, about a plane that meets them all, so a solution exists.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.campaign.draws import SIDES, number


@dataclass(frozen=True)
class Units:
    """A quantity is offset + unit·u, where u is of order 1."""

    offset: np.ndarray
    unit: np.ndarray

    def __call__(self, u):
        return self.offset + self.unit * u

    def back(self, x):
        return (x - self.offset) / self.unit

    def text(self, j):
        return f"((x{j + 1} - {number(self.offset[j])}) / {number(self.unit[j])})"


@dataclass(frozen=True)
class Claim:
    """sign·(a derivative of f − bound) ≥ 0, in the user's units. With no axes it speaks of f."""

    text: str
    sign: int
    bound: Callable = lambda X: np.zeros(len(X))
    axes: tuple = ()
    equal: bool = False
    minus_at: Callable | None = None  # f at these other points is taken from f

    def left(self, f, X):
        """Evaluate the side that holds f. `f(X, axes)` may give values, or rows of a matrix."""
        return f(X, self.axes) - (f(self.minus_at(X), ()) if self.minus_at else 0)

    def size(self, spread):
        """Return the size of that side when f has size 1, and the features this spread."""
        return (2 if self.minus_at else 1) / spread[list(self.axes)].prod()

    def violation(self, f, X):
        short = self.sign * (self.bound(X) - self.left(f, X))
        return abs(short) if self.equal else short


@dataclass(frozen=True)
class Region:
    """The points of `box`, of shape (d, 2), that `inside` accepts."""

    box: np.ndarray
    text: str = ""
    inside: Callable = lambda X: np.ones(len(X), bool)

    def sample(self, rng, count):
        X = rng.uniform(*self.box.T, size=(count, len(self.box)))
        return X[self.inside(X)]


@dataclass(frozen=True)
class Rule:
    region: Region
    claim: Claim
    mesh: np.ndarray | None = field(default=None, repr=False)
    nu: float | None = None

    @property
    def curved(self):
        """Whether it is more than a constant bound on a box, so that a spline needs a mesh."""
        return any(mark in self.text for mark in ("^", "sin(", "f(x"))

    @property
    def text(self):
        return f"{self.region.text} => {self.claim.text}" if self.region.text else self.claim.text


@dataclass(frozen=True)
class Author:
    """Writes rules that the plane level + slopes·u meets.

    `signs` and `bends` give each feature's direction and curvature. Under a link, only claims that
    pass through it are made. `orders` is the highest derivative that the basis has.
    """

    rng: np.random.Generator
    x: Units
    y: Units
    level: float
    slopes: np.ndarray
    signs: np.ndarray
    bends: np.ndarray
    orders: int
    linked: bool

    def rule(self):
        kinds = [self.bound, self.bound, self.anchor, self.order]
        if self.orders:
            kinds += [self.monotone, self.monotone]
        if not self.linked:
            kinds += [self.wavy_bound] + [self.slope_limit, self.curvature] * bool(self.orders)
        return self.rng.choice(kinds)(int(self.rng.integers(len(self.slopes))))

    def conflict(self):
        """Return two rules that no function meets."""
        rule = self.bound(0)
        beyond = rule.claim.bound(np.zeros((1, 1)))[0] - rule.claim.sign * 0.05 * self.y.unit
        return [rule, Rule(self.whole(), constant_bound(-rule.claim.sign, beyond))]

    def whole(self):
        return Region(np.column_stack([self.x(0.0), self.x(1.0)]))

    def region(self):
        whole, d = self.whole(), len(self.slopes)
        kind, j = self.rng.random(), self.rng.integers(d)
        if kind < 0.5:
            return whole
        if kind < 0.85:
            low = self.rng.uniform(0, 0.7)
            ends = self.x(np.array([[low], [low + 0.3 * 10 ** self.rng.uniform(-2, 0)]]))[:, j]
            whole.box[j] = ends
            return replace(whole, text=f"{number(ends[0])} <= x{j + 1} <= {number(ends[1])}")
        middle, radius = (
            self.rng.uniform(0.3, 0.7, d).round(2),
            round(self.rng.uniform(0.1, 0.3), 2),
        )
        squares = " + ".join(f"({self.x.text(k)} - {middle[k]})^2" for k in range(d))

        def inside(X):
            return ((self.x.back(X) - middle) ** 2).sum(axis=1) <= radius**2 * (1 - 1e-12)

        box = np.column_stack([self.x(middle - radius), self.x(middle + radius)])
        return Region(box, f"{squares} <= {radius}^2", inside)

    def extreme(self, sign, region):
        """Return a level that the plane clears in `region`: from above if `sign` is 1."""
        corners = self.slopes[:, None] * self.x.back(region.box.T).T
        reach = (sign * corners).min(axis=1).sum()
        return self.level + sign * (reach - self.rng.uniform(0.01, 0.3))

    def bound(self, j):
        sign, region = self.rng.choice([-1, 1]), self.region()
        return Rule(region, constant_bound(sign, self.y(self.extreme(sign, region))))

    def wavy_bound(self, j):
        sign, region, pace = self.rng.choice([-1, 1]), self.region(), self.rng.integers(2, 9)
        base, swing = self.y(self.extreme(sign, region) - 0.3 * sign), 0.3 * self.y.unit
        text = f"f {SIDES[sign]} {number(base)} + {number(swing)} * sin({pace} * {self.x.text(j)})"
        claim = Claim(text, sign, lambda X: base + swing * np.sin(pace * self.x.back(X)[:, j]))
        return Rule(region, claim)

    def anchor(self, j):
        u = self.rng.choice([0.0, 1.0, self.rng.random()], size=len(self.slopes))
        at = self.x(u)
        value = self.y(self.level + self.slopes @ self.x.back(at))
        where = " and ".join(f"x{k + 1} == {number(x)}" for k, x in enumerate(at))
        claim = Claim(f"f == {number(value)}", 1, lambda X: np.full(len(X), value), equal=True)
        return Rule(Region(np.column_stack([at, at]), where), claim)

    def order(self, j):
        sign, start = self.signs[j], self.x.offset[j]
        region = self.whole()
        region.box[j, 0] = self.x(self.rng.uniform(0.2, 0.8))[j]

        def at_start(X):
            return np.where(np.arange(X.shape[1]) == j, start, X)

        claim = Claim(f"f {SIDES[sign]} f(x{j + 1}={number(start)})", sign, minus_at=at_start)
        return Rule(replace(region, text=f"x{j + 1} >= {number(region.box[j, 0])}"), claim)

    def monotone(self, j):
        word = "increasing" if self.signs[j] > 0 else "decreasing"
        return Rule(self.region(), Claim(f"{word}(x{j + 1})", self.signs[j], axes=(j,)))

    def slope_limit(self, j):
        sign = self.rng.choice([-1, 1])
        limit = (self.slopes[j] - sign * self.rng.uniform(0.1, 2)) * self.y.unit / self.x.unit[j]
        text = f"d(f, x{j + 1}) {SIDES[sign]} {number(limit)}"
        return Rule(self.region(), Claim(text, sign, lambda X: np.full(len(X), limit), (j,)))

    def curvature(self, j):
        word = "convex" if self.bends[j] > 0 else "concave"
        return Rule(self.region(), Claim(f"{word}(x{j + 1})", self.bends[j], axes=(j, j)))


def constant_bound(sign, value):
    return Claim(f"f {SIDES[sign]} {number(value)}", sign, lambda X: np.full(len(X), value))
