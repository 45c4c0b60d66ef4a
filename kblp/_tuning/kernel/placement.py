"""Points inside the regions of the knowledge: extra centres, and meshes to cross-validate on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_named_points
from kblp._data.mesh import mesh_box
from kblp._data.rows import Rows, at_most, moments_of
from kblp._fitting.imposing import first_mesh
from kblp._rules.binding import Domain, KnowledgeList, bind, items_of
from kblp._rules.callables import Knowledge
from kblp._rules.regions.distance import refuse_other_units
from kblp._rules.regions.region import Region
from kblp._rules.rule import Rule
from kblp._solve.prices import FIRST_HARD
from kblp._tuning.kernel.canonical import DIGITS, column_order, standardized
from kblp._tuning.kernel.microaggregation import GROUP, centers_among
from kblp._tuning.kernel.objective import Objective
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Indices, as_count, as_number

Item: TypeAlias = Knowledge | Rule

_CENTERS_ON_A_LINE = 64
_CENTERS_IN_A_VOLUME = 128
# Under l2 the best f has a centre at each row, and it takes this many elsewhere to match it.
_PER_ROW_L2 = 2.0
_PER_ROW_L1 = 1.0
_FINE_POINTS = 1024  # in five dimensions, the objective is then within 6% of the refined one
_FEW_POINTS = 256  # on a line, or for an equality: more would bind together, which is slow
_SOFT_POINTS = 128  # enough to average a violation over a region
# Beyond a few features violations are slow to chase, and no proof would find the last of them.
_FEW_FEATURES = 3
_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class Place:
    """One statement, and its region. The region's features are X's `columns`, in that order."""

    item: Item
    region: Region
    columns: Indices

    def restored(self, points: Array) -> Array:
        """Return points of the region with their features in X's order."""
        return points[:, np.argsort(self.columns)]

    def on_mesh(self, points: int, fine: bool) -> Item:
        """Give the statement a fixed mesh if it has none, so that no solve refines it.

        Unless it is fine, that of a hard statement has about `points` points.
        """
        region = self.region
        if self.item.mesh is not None:
            return self.item
        if not region.statement.hard:
            whole = first_mesh(region)  # as in the final fit, where nu is the price of each point
            mesh = self.restored(whole if fine else region.sample(_SOFT_POINTS))
            return softened(replace(self.item, mesh=mesh), len(whole) / len(mesh))
        equality = region.dimension and any(c.sense == "==" for c in region.statement.claims)
        if fine:
            points = _FEW_POINTS if region.dimension == 1 or equality else _FINE_POINTS
        mesh = self.restored(region.onto_faces(region.sample(points)))
        # An equality on a continuum can only be nearly met, and insisting on more is slow.
        return replace(self.item, mesh=mesh, weight=FIRST_HARD * len(mesh) if equality else None)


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


def place(knowledge: KnowledgeList | None, domain: Domain, table: Rows) -> list[Place]:
    """Find where each statement applies, as `Problem` will.

    A rule knows its features by name, so its points are drawn in the table's own order of columns,
    and X's order cannot show. Callables and meshes know them by position.
    """
    items = items_of(knowledge)
    statements, _ = bind(table, items, domain)
    places = []
    for item, statement in zip(items, statements, strict=True):
        by_name = isinstance(item, Rule) and item.mesh is None
        columns = column_order(table) if by_name else np.arange(len(table.names))
        features = tuple(table.features[j] for j in columns)
        own = item._bind(features, statement.name)
        box = statement.box[columns] if own.mesh is None else mesh_box(own.mesh)
        region = Region(own, box, [feature.name for feature in features])
        refuse_other_units(table.extent[columns], region, features)
        places.append(Place(item, region, columns))
    return places


def centers_of(
    centers: str | ArrayLike,
    max_centers: int,
    places: Sequence[Place],
    table: Rows,
    objective: Objective,
) -> Centers:
    """Return what an estimator's `centers` and `max_centers` stand for."""
    limit = as_count(max_centers, "max_centers")
    if not isinstance(centers, str):
        return Centers(as_named_points(centers, "centers", table.names), from_data=0)
    if centers == "data":
        return Centers(table.X[:0].copy(), from_data=limit)
    if centers != "auto":
        raise InputError(f'centers must be "auto", "data" or an array of points, not {centers!r}')
    per_row = _PER_ROW_L2 if objective.penalty == "l2" else _PER_ROW_L1
    found = np.concatenate([table.X[:0], *map(_centers_in, places)])
    points = _apart_from_rows(found, table)
    most = max(limit // 2, limit - math.ceil(per_row * len(table)))
    fixed = points[at_most(most, len(points))]
    return Centers(fixed, limit - len(fixed), per_row)


def margin_of(margin: str | float, places: Sequence[Place]) -> float:
    """Return what an estimator's `margin` stands for."""
    if margin != "auto":
        return as_number(margin, 'margin, unless it is "auto",')
    refined = (each for each in places if each.item.mesh is None and each.item.weight is None)
    return _MARGIN if any(each.region.dimension > _FEW_FEATURES for each in refined) else 0.0


def softened(item: Item, nu_factor: float, weight_factor: float = 1.0) -> Item:
    """Multiply a statement's price, however that is given. A hard one stays as it is."""
    if item.nu is not None:
        return replace(item, nu=item.nu * nu_factor)
    return item if item.weight is None else replace(item, weight=item.weight * weight_factor)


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
