"""Attack a rule that the fit never saw, and read the points that kblp answers with."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks.campaign.tables import probes
from benchmarks.campaign.tables.attack import Attack
from benchmarks.campaign.tables.columns import DATE_SPAN, UNSEEN, Category, Date, ranged, snapped
from benchmarks.campaign.tables.conditions import Joined, Limit, Not


@dataclass
class Inquiry(Attack):
    """The new rule's box goes `reach` times as far as the domain. `tidy` rows have no gaps."""

    reach: np.ndarray | float = 1.0
    tidy: bool = False

    def contains(self, rule, points):
        own = any(rule is each for each in self.case.rules)
        return super().contains(rule, points if own else points / self.reach)

    def inner_points(self, rule):
        table = self.case.table
        if self.tidy:
            points = probes.inner_points(self.rng, table, rule.condition, untidy=False)
            return points[~np.isnan(points).any(axis=1)]
        points = super().inner_points(rule)
        stretched = snapped(table.columns, points * self.reach)
        return np.where(self.rng.random((len(points), 1)) < 0.5, points, stretched)


def as_written(condition):
    """Return a condition whose strict edges leave out nothing but the edge, as in a question."""
    if isinstance(condition, Limit):
        return replace(condition, below=condition.edge, above=condition.edge)
    if isinstance(condition, Joined):
        return replace(condition, parts=tuple(map(as_written, condition.parts)))
    return Not(as_written(condition.part)) if isinstance(condition, Not) else condition


def located(columns, point):
    """Return a point that kblp gave as a dict in the judge's numbers; shape (d,)."""
    return np.array([position(column, point[column.name]) for column in columns])


def position(column, value):
    if pd.isna(value):
        return np.nan
    if isinstance(column, Category):
        return column.levels.index(value) if value in column.levels else UNSEEN
    if isinstance(column, Date):
        return (pd.Timestamp(value).timestamp() - column.start) / DATE_SPAN
    return (value - column.offset) / column.unit


def around(rng, columns, point, count=200):
    """Return a point and others a tick from it, since the judge's numbers round it."""
    points, numbers = np.tile(point, (count, 1)), ranged(columns)
    ticks = [columns[j].tick for j in numbers]
    points[1:, numbers] += rng.integers(-1, 2, (count - 1, len(numbers))) * ticks
    return snapped(columns, points)
