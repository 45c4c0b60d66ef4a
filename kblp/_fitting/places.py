"""Where each of the user's statements applies, before there is a basis."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kblp._data.canonical import column_order
from kblp._data.mesh import mesh_box
from kblp._data.rows import Rows
from kblp._rules.binding import Domain, KnowledgeList, bind, items_of
from kblp._rules.callables import Knowledge
from kblp._rules.regions.distance import refuse_other_units
from kblp._rules.regions.region import Region
from kblp._rules.rule import Rule
from kblp._util.numerics import Array, Indices

Item: TypeAlias = Knowledge | Rule


@dataclass(frozen=True, eq=False)
class Place:
    """One statement, and its region. The region's features are X's `columns`, in that order."""

    item: Item
    region: Region
    columns: Indices

    def restored(self, points: Array) -> Array:
        """Return points of the region with their features in X's order."""
        return points[:, np.argsort(self.columns)]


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
