"""The rows at which a rule is tried."""

import numpy as np

from benchmarks.campaign.draws import decades
from benchmarks.campaign.tables.columns import UNSEEN, Category, ranged, snapped
from benchmarks.campaign.tables.conditions import Limit

RANDOM_ROWS = 3000
FAR_ROWS = 400
FARTHEST = 10  # widths of the domain. The steepest coefficient is still finite there
# A difference over a shorter step than this share of the domain would be mostly rounding.
SHORTEST_STEP = 1e-3


def random_points(rng, table, count):
    """Return points spread evenly over the domain, with seen levels and no gaps."""
    points = rng.random((count, len(table.columns)))
    for j, column in enumerate(table.columns):
        if isinstance(column, Category):
            points[:, j] = rng.integers(len(column.levels), size=count)
    return snapped(table.columns, points)


def cells(rng, shape):
    """Choose cells at a rate that differs by row, so that some rows have none and some all."""
    return rng.random(shape) < rng.uniform(-0.5, 1.1, (shape[0], 1))


def inner_points(rng, table, condition, untidy):
    """Return points of the domain: even, like the rows, in corners, and on a condition's edges.

    If `untidy`, they also have gaps in any columns, and unseen levels.
    """
    points, numbers = random_points(rng, table, RANDOM_ROWS), ranged(table.columns)
    rows = table.points[rng.integers(len(table.points), size=RANDOM_ROWS)]
    points = np.where(cells(rng, points.shape), rows, points)
    in_corner = cells(rng, (RANDOM_ROWS, len(numbers))) & (rng.random((RANDOM_ROWS, 1)) < 0.3)
    points[:, numbers] = np.where(in_corner, points[:, numbers].round(), points[:, numbers])
    for limit in (each for each in condition.comparisons() if isinstance(each, Limit)):
        tick = table.columns[limit.j].tick
        edges = [limit.below, limit.edge - tick, limit.edge, limit.edge + tick, limit.above]
        chosen = rng.random(RANDOM_ROWS) < 0.25
        points[chosen, limit.j] = rng.choice(edges, chosen.sum())
    if untidy:
        spoil(rng, table, points)
    return snapped(table.columns, points)


def spoil(rng, table, points):
    for j, column in enumerate(table.columns):
        if isinstance(column, Category) and not column.boolean:
            points[rng.random(len(points)) < 0.15, j] = UNSEEN
    points[cells(rng, points.shape) & (rng.random((len(points), 1)) < 0.6)] = np.nan


def far_points(rng, table, inner):
    """Move one or more numbers of some inner points beyond the domain, by a little or a lot."""
    points, numbers = inner[:FAR_ROWS].copy(), ranged(table.columns)
    shape = (len(points), len(numbers))
    distances = decades(rng, 1e-3, FARTHEST, shape)
    outside = np.where(rng.random(shape) < 0.5, -distances, 1 + distances)
    chosen = rng.random(shape) < 0.15
    chosen[np.arange(len(points)), rng.integers(len(numbers), size=len(points))] = True
    points[:, numbers] = np.where(chosen, outside, points[:, numbers])
    return snapped(table.columns, points)


def steps_for(rng, count, longest=0.5):
    """Return the signed steps of the differences."""
    return rng.choice([-1, 1], count) * decades(rng, SHORTEST_STEP, longest, count)


def neighbours(rng, table, points, pool, reach):
    """Move the numbers by about `reach`, and take a few cells from other rows of `pool`."""
    moved, numbers = points.copy(), ranged(table.columns)
    moves = reach * rng.normal(size=(len(points), len(numbers)))
    moves *= rng.random(moves.shape) < 0.5  # so that a point can stay on an edge
    moved[:, numbers] = np.clip(moved[:, numbers] + moves, 0, 1)
    others = pool[rng.integers(len(pool), size=len(points))]
    return snapped(table.columns, np.where(rng.random(points.shape) < 0.08, others, moved))
