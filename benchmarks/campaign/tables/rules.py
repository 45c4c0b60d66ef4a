"""Draw rules that one straight line meets, so that a solution exists.

The line is f = slope·(u − 1/2), in the first column. Where that is missing, any value that the line
takes will do. Every basis holds this function. The data know nothing of it, so the rules bind.
"""

from dataclasses import dataclass, field, replace

import numpy as np

import kblp
from benchmarks.campaign.draws import choose, decades, pick
from benchmarks.campaign.tables import claims
from benchmarks.campaign.tables.columns import Category, Number, ranged
from benchmarks.campaign.tables.conditions import (
    COMPARE,
    EVERYWHERE,
    Joined,
    Level,
    Limit,
    Not,
    Total,
    Unequal,
)
from benchmarks.campaign.tables.probes import random_points
from benchmarks.campaign.tables.table import Table

CONDITIONS = {"none": 35, "one": 25, "or": 17, "and": 10, "not": 13}
ON_VALUES = {"bound": 30, "order": 6}
ON_DERIVATIVES = {"monotone": 20, "slope_limit": 6, "bend": 10}
FORMULAS = {"curved": 8, "scaled": 12, "blend": 3, "total": 3}
MESH_POINTS = 200


@dataclass(frozen=True)
class Rule:
    claim: object
    condition: object = EVERYWHERE
    weight: float | None = None
    mesh: np.ndarray | None = field(default=None, repr=False)

    @property
    def binding(self):
        """Whether it is hard and has no mesh of its own, so that f must obey it everywhere."""
        return self.weight is None and self.mesh is None

    @property
    def endless(self):
        """Whether f must obey it beyond the domain too, with no right to refuse."""
        return self.binding and self.claim.plain and self.condition == EVERYWHERE

    def text(self, columns, target):
        claim = self.claim.text(columns, target)
        if self.condition == EVERYWHERE:
            return claim
        return f"{self.condition.text(columns)} => {claim}"

    def knowledge(self, columns, target):
        mesh = self.mesh
        if mesh is not None:
            mesh = np.column_stack([column.on_mesh(mesh[:, j]) for j, column in enumerate(columns)])
        return kblp.rule(self.text(columns, target), mesh=mesh, weight=self.weight)


@dataclass(frozen=True)
class Author:
    """Writes rules for a table. `smooth` tells whether the basis has derivatives.

    Each feature has one direction and one curvature, in `signs` and `bends`.
    """

    rng: np.random.Generator
    table: Table
    smooth: bool
    slope: float
    signs: np.ndarray
    bends: np.ndarray

    @classmethod
    def of(cls, rng, table, smooth):
        signs, bends = rng.choice([-1, 1], (2, len(table.columns)))
        return cls(rng, table, smooth, signs[0] * choose(rng, [0.0, 0.0, 1.0]), signs, bends)

    def rules(self, count):
        if self.slope and len(self.table.values(0)) < 10 and self.rng.random() < 0.6:
            return self.step() + [self.rule() for _ in range(count - 2)]
        return [self.rule() for _ in range(count)]

    def rule(self):
        """Return a rule on boxes with constant coefficients, which a spline meets quickly."""
        claim = getattr(self, pick(self.rng, ON_VALUES | (ON_DERIVATIVES if self.smooth else {})))()
        return self.with_condition(claim)

    def formula_rule(self):
        """Return a rule with a formula in it, for which a spline needs a mesh."""
        kind = pick(self.rng, FORMULAS | ({"scaled_slope": 4} if self.smooth else {}))
        if kind != "total":
            return self.with_condition(getattr(self, kind)())
        j, k = (choose(self.rng, self.numbers) for _ in range(2))
        total = Total(j, k, choose(self.rng, ["<=", ">="]), self.rng.uniform(0.5, 1.3))
        return Rule(self.bound(), total)

    def with_condition(self, claim):
        # A condition on a feature that the claim sets for itself would have no plain meaning.
        sets_feature = isinstance(claim, claims.Order | claims.Ladder | claims.Blend)
        return Rule(claim, self.condition(without=claim.j if sets_feature else None))

    def loosened(self, rule):
        """Give a bound a weight or, if it has no condition, perhaps a mesh that spans the box."""
        if rule.condition != EVERYWHERE or self.rng.random() < 0.5:
            return replace(rule, weight=decades(self.rng, 0.1, 30))
        mesh = random_points(self.rng, self.table, MESH_POINTS)
        mesh[:6] = self.table.points[:6]
        mesh[:2, ranged(self.table.columns)] = [[0], [1]]
        return replace(rule, mesh=mesh)

    def step(self):
        """Return two bounds that would conflict if the strict edge between them were closed."""
        limit, sign = self.limit(0), int(self.signs[0])
        low, high = self.slope * (np.interp([1, 2], [0, 3], [limit.edge, limit.above]) - 0.5)
        return [
            Rule(claims.Bound(-sign, low), replace(limit, op="<=")),
            Rule(claims.Bound(sign, high), replace(limit, op=">")),
        ]

    # Conditions. No two comparisons share a column, so no region is empty.

    def condition(self, without):
        free = [j for j in self.rng.permutation(len(self.table.columns)).tolist() if j != without]
        kind = pick(self.rng, CONDITIONS)
        if kind == "none" or not free:
            return EVERYWHERE
        if kind == "one":
            return self.comparison(free[0])
        if kind == "not":
            parts = [self.comparison(j, negated=True) for j in free[: self.rng.integers(1, 3)]]
            return Not(Joined(choose(self.rng, ["and", "or"]), tuple(parts)))
        return Joined(kind, tuple(self.comparison(j) for j in free[:2]))

    def comparison(self, j, negated=False):
        column = self.table.columns[j]
        if not isinstance(column, Category):
            limit = self.limit(j)
            return Unequal.of(limit) if not negated and self.rng.random() < 0.12 else limit
        if column.ordered and not column.boolean and self.rng.random() < 0.6:
            inner = self.rng.integers(1, len(column.levels) - 1)
            return Level(j, choose(self.rng, list(COMPARE)), inner)
        return Level(j, choose(self.rng, ["==", "!=", "!="]), self.rng.integers(len(column.levels)))

    def limit(self, j):
        """Return a limit inside the rows' range: on a training value, or else between two."""
        values, op = self.table.values(j), choose(self.rng, list(COMPARE))
        k = int(np.clip(self.rng.uniform(0.15, 0.85) * len(values), 1, len(values) - 2))
        below, edge, above = values[k - 1 : k + 2]
        if len(values) < 10 or self.rng.random() < 0.5:
            return Limit(j, op, edge, below, above)
        between = self.table.columns[j].snap((edge + above) / 2)
        return Limit(j, op, between, between, between)

    # Claims

    @property
    def numbers(self):
        return [j for j, column in enumerate(self.table.columns) if isinstance(column, Number)]

    def bound(self):
        sign = choose(self.rng, [-1, 1])
        return claims.Bound(sign, -sign * (abs(self.slope) / 2 + self.rng.uniform(0.1, 1.2)))

    def curved(self):
        bound, height = self.bound(), self.rng.uniform(0.2, 0.8)
        shape = choose(self.rng, list(claims.SHAPES))
        curve = claims.Curve(choose(self.rng, self.numbers), shape, bound.sign * height)
        return claims.Bound(bound.sign, bound.level - bound.sign * height, curve)

    def growth(self):
        """Return a coefficient that varies over two to thirteen decades."""
        rate = choose(self.rng, [-1, 1]) * self.rng.uniform(5, 30)
        return claims.Growth(choose(self.rng, self.numbers), rate)

    def scaled(self):
        return replace(self.bound(), growth=self.growth())

    def blend(self):
        bound, j = self.bound(), choose(self.rng, self.numbers)
        return claims.Blend(bound.sign, bound.level, self.growth(), j, self.limit(j).edge)

    def order(self):
        j = int(self.rng.integers(len(self.table.columns)))
        low, high = np.sort(self.rng.choice(self.table.values(j), 2, replace=False))
        return claims.Order(self.signs[j], j, high, low)

    def monotone(self):
        columns = self.table.columns
        j = choose(self.rng, [j for j, c in enumerate(columns) if getattr(c, "ordered", True)])
        kind = claims.Ladder if isinstance(columns[j], Category) else claims.Slope
        return kind(self.signs[j], j)

    def slope_limit(self):
        j, sign = choose(self.rng, self.numbers), choose(self.rng, [-1, 1])
        limit = self.slope * (j == 0) - sign * self.rng.uniform(0.1, 2)
        return claims.Slope(sign, j, limit)

    def scaled_slope(self):
        return replace(self.slope_limit(), growth=self.growth())

    def bend(self):
        j = choose(self.rng, ranged(self.table.columns))
        return claims.Bend(self.bends[j], j)
