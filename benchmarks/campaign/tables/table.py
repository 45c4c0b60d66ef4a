"""Draw the training rows: features of every kind, with gaps, and a truth that depends on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from benchmarks.campaign.draws import choose, decades, deviation, pick
from benchmarks.campaign.tables.columns import Category, Date, Number, Whole, ranged

NUMERIC = {"even": 5, "skewed": 2, "whole": 3}
MIXED = NUMERIC | {"date": 1.5, "text": 2, "ordered": 1, "boolean": 1}
# None of these changes its clocks, so a time of day in a rule names one moment.
ZONES = (None, "UTC", "Asia/Tokyo", "America/Phoenix")
SHORT = 0.7  # the share of a given domain that the rows fill


@dataclass(frozen=True)
class Table:
    """The rows as `points`. `widened` is a number whose domain goes beyond them, or None."""

    columns: tuple
    points: np.ndarray
    weights: np.ndarray
    widened: int | None = None

    @property
    def domain(self):
        if self.widened is None:
            return None
        column = self.columns[self.widened]
        return {column.name: (column.offset, column.offset + column.unit)}

    def values(self, j):
        """Return the distinct values of a column, in order."""
        u = self.points[:, j]
        return np.unique(u[~np.isnan(u)])

    def spread(self, j):
        there = ~np.isnan(self.points[:, j])
        return deviation(self.points[there, j], self.weights[there])

    def contains(self, points):
        """Tell which points are in the domain. A gap is, and so is any level."""
        u = points[..., ranged(self.columns)]
        return ~((u < 0) | (u > 1)).any(axis=-1)


def draw_table(rng, rows, features, mixed):
    """Draw a table whose first column is a plain number. Only a mixed one has gaps."""
    kinds = [pick(rng, MIXED if mixed and j else NUMERIC) for j in range(features)]
    drawn = [draw_column(rng, f"{kind}{j}", kind, rows) for j, kind in enumerate(kinds)]
    columns, values = zip(*drawn, strict=True)
    points = np.column_stack(values)
    if mixed and rng.random() < 0.7:
        shares = rng.uniform(0.05, 0.35, features) * (rng.random(features) < rng.uniform(0.2, 1))
        gaps = rng.random(points.shape) < shares
        gaps[:6] = False  # these rows hold the ends of each range, and every level
        points[gaps] = np.nan
    widened = kinds.index("even") if "even" in kinds and rng.random() < 0.15 else None
    if widened is not None:
        points[:, widened] *= SHORT
    return Table(columns, points, np.ones(rows), widened)


def draw_column(rng, name, kind, rows):
    """Return a column, and its points."""
    if kind in ("text", "ordered", "boolean"):
        levels = (False, True) if kind == "boolean" else tuple("pqrstu"[: rng.integers(3, 7)])
        u = rng.choice(len(levels), rows, p=rng.dirichlet(np.full(len(levels), 3)))
        u[: len(levels)] = range(len(levels))
        return Category(name, levels, kind != "text"), 1.0 * u
    if kind == "date":
        zone = choose(rng, ZONES)
        column = Date(name, int(pd.Timestamp("2024-01-01", tz=zone).timestamp()), zone)
        steps = choose(rng, [16, 512, 512 * 24])  # months, days or hours
        u = column.snap(rng.integers(steps + 1, size=rows) / steps)
    elif kind == "whole":
        steps = choose(rng, [4, 8, 64])
        column = Whole(name, choose(rng, [0, 0, -2, 18]), steps)
        u = rng.integers(steps + 1, size=rows) / steps
    else:
        column, u = draw_number(rng, name), rng.random(rows)
    if kind == "skewed":
        u = np.exp(rng.uniform(0.7, 2) * rng.normal(size=rows))
        u /= u.max()
    u[:2] = 0, 1
    return column, u


def draw_number(rng, name):
    if rng.random() < 0.4:
        return Number(name)
    unit = decades(rng, 1e-4, 1e6)
    return Number(name, unit * choose(rng, [0, 0, -0.5, 30]), unit)


def draw_truth(rng, table):
    """Return curves, interactions and effects of gaps, summed to mean 0 and deviation 1."""
    features = len(table.columns)
    gaps = np.isnan(table.points)
    ranks = np.nan_to_num(rankdata(table.points, axis=0, nan_policy="omit") / (~gaps).sum(axis=0))
    waves = np.sin(ranks * rng.uniform(1, 7, features) + rng.uniform(0, 6, features))
    effects = np.where(gaps, rng.normal(0, 1.5, features), waves)
    truth = effects @ rng.uniform(0.1, 1, features)
    for _ in range(rng.integers(3)):
        together = rng.permutation(features)[: choose(rng, [2, 2, 3])]
        truth += rng.normal(0, 1.5) * (2 * ranks[:, together] - 1).prod(axis=1)
    return (truth - truth.mean()) / truth.std()
