"""Candidate centres: points among the rows, and inside the regions of the knowledge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_named_points
from kblp._data.canonical import DIGITS, column_order, standardized
from kblp._data.rows import Rows, at_most, moments_of
from kblp._fitting.microaggregation import GROUP, centers_among
from kblp._fitting.places import Place
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_count

MAX_CENTERS = 1000  # a fit's time grows with the cube of the centres in use
_CENTERS_ON_A_LINE = 64
_CENTERS_IN_A_VOLUME = 128
# Under l2 the best f has a centre at each row, and it takes this many elsewhere to match it.
_PER_ROW_L2 = 2.0
_PER_ROW_L1 = 1.0


@dataclass(frozen=True, eq=False)
class Centers:
    """The candidate centres: some `fixed` ones (n, d), and up to `from_data` that follow the rows.

    Those are the rows themselves, unless there are to be `per_row` points among them.
    """

    fixed: Array
    from_data: int
    per_row: float | None = None

    def __call__(self, table: Rows) -> Array:
        if self.per_row is not None:
            return np.concatenate([_among_rows(table, self.from_data, self.per_row), self.fixed])
        return np.concatenate([table.at_most(self.from_data).X, self.fixed])


def centers_of(
    centers: str | ArrayLike,
    max_centers: int,
    places: Sequence[Place],
    table: Rows,
    penalty: str,
) -> Centers:
    """Return what an estimator's `centers` and `max_centers` stand for."""
    limit = as_count(max_centers, "max_centers")
    if not isinstance(centers, str):
        return Centers(as_named_points(centers, "centers", table.names), from_data=0)
    if centers == "data":
        return Centers(table.X[:0].copy(), from_data=limit)
    if centers != "auto":
        raise InputError(f'centers must be "auto", "data" or an array of points, not {centers!r}')
    per_row = _PER_ROW_L2 if penalty == "l2" else _PER_ROW_L1
    found = np.concatenate([table.X[:0], *map(_centers_in, places)])
    points = _apart_from_rows(found, table)
    most = max(limit // 2, limit - math.ceil(per_row * len(table)))
    fixed = points[at_most(most, len(points))]
    return Centers(fixed, limit - len(fixed), per_row)


def _centers_in(place: Place) -> Array:
    """Return points of a region."""
    region = place.region
    count = _CENTERS_ON_A_LINE if region.dimension <= 1 else _CENTERS_IN_A_VOLUME
    mesh = region.statement.mesh
    if isinstance(mesh, np.ndarray):
        listed = mesh[region.statement.covers(mesh)]
        return listed[at_most(count, len(listed))]
    return place.restored(region.sample(count))


def _apart_from_rows(points: Array, table: Rows) -> Array:
    """Return the distinct points that are no rows, sorted as the rows are."""
    rows = set(map(tuple, table.X[np.isin(table.X[:, 0], points[:, 0])].tolist()))
    distinct = np.unique(points, axis=0)
    apart = distinct[[tuple(point) not in rows for point in distinct.tolist()]]
    return apart[np.lexsort(apart.T[column_order(table)[::-1]])]


def _among_rows(table: Rows, most: int, per_row: float) -> Array:
    """Return at most so many centres that follow the rows."""
    columns = column_order(table)
    columns = columns[table.varying[columns]]
    if not len(columns):
        return table.X[:1]  # the only point, which is also the model's mean and its domain
    # Rounded, the points are the same in any units, and so is the outcome of every tie.
    points = np.unique(standardized(table, table.X)[:, columns].round(DIGITS), axis=0)
    found = centers_among(points[at_most(max(most, GROUP), len(points))], per_row)
    found = found[at_most(most, len(found))]
    mean, deviation = moments_of(table.X[:, columns], table.weights)
    centers = np.tile(table.X[0], (len(found), 1))
    centers[:, columns] = mean + deviation * found
    return centers
