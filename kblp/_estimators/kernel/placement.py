"""Points inside the regions of the knowledge: extra centres, and meshes to cross-validate on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from kblp import _setup
from kblp._estimators.kernel.table import Table, at_most
from kblp._knowledge.callables import Knowledge
from kblp._knowledge.regions.region import Region, statement_box
from kblp._knowledge.rule import Rule, rule
from kblp._solve.leaks import free_features
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_count, as_named_points, as_number
from kblp._util.mesh import mesh_box

_CENTERS_PER_FEATURE, _CENTER_FEATURES = 64, 2
_MESH_PER_FEATURE, _MESH_FEATURES = 32, 4
# Beyond a few features leaks are slow to chase, and no proof would find the last of them.
_MARGIN, _FEW_FEATURES = 1e-3, 3


@dataclass(frozen=True, eq=False)
class Placed:
    """The user's knowledge, and the region of each statement."""

    knowledge: tuple[Knowledge | Rule, ...]
    regions: tuple[Region, ...]

    @property
    def refined(self) -> list[Region]:
        """The regions whose meshes a solve will refine."""
        return [r for r in self.regions if r.statement.mesh is None and r.statement.weight is None]

    def on_fixed_meshes(self) -> tuple[Knowledge | Rule, ...]:
        """Give each statement that has no mesh one of its own, so that no solve refines it."""
        return tuple(
            item
            if item.mesh is not None
            else replace(item, mesh=_inside(region, _MESH_PER_FEATURE, _MESH_FEATURES))
            for item, region in zip(self.knowledge, self.regions, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Centers:
    """The candidate centres: some `fixed` ones (n, d), and up to `from_data` of the data rows."""

    fixed: Array
    from_data: int

    def __call__(self, table: Table) -> Array:
        return np.concatenate([table.X[at_most(self.from_data, len(table))], self.fixed])


def place(knowledge: _setup.KnowledgeList | None, domain: _setup.Domain, table: Table) -> Placed:
    """Find where each statement applies, as `Problem` will."""
    names = table.feature_names
    if isinstance(knowledge, str) or not isinstance(knowledge, Iterable):
        knowledge = [] if knowledge is None else [knowledge]
    items = tuple(rule(item) if isinstance(item, str) else item for item in knowledge)
    box, given = _setup.domain_of(table.X, domain, names)
    regions = (
        Region(s, statement_box(s, box, given) if s.mesh is None else mesh_box(s.mesh), names)
        for s in _setup.statements_of(items, names)
    )
    return Placed(items, tuple(regions))


def centers_of(centers: str | ArrayLike, max_centers: int, placed: Placed, table: Table) -> Centers:
    """Return what an estimator's `centers` and `max_centers` stand for."""
    limit = as_count(max_centers, "max_centers")
    if not isinstance(centers, str):
        return Centers(as_named_points(centers, "centers", table.feature_names), from_data=0)
    if centers not in ("auto", "data"):
        raise InputError(f'centers must be "auto", "data" or an array of points, not {centers!r}')
    regions = placed.regions if centers == "auto" else ()
    found = [_inside(region, _CENTERS_PER_FEATURE, _CENTER_FEATURES) for region in regions]
    points = np.unique(np.concatenate([table.X[:0], *found]), axis=0)
    fixed = points[at_most(max(limit // 2, limit - len(table)), len(points))]
    return Centers(fixed, from_data=limit - len(fixed))


def margin_of(margin: str | float, placed: Placed) -> float:
    """Return what an estimator's `margin` stands for."""
    if margin != "auto":
        return as_number(margin, 'margin, unless it is "auto",')
    return (
        _MARGIN if any(free_features(region) > _FEW_FEATURES for region in placed.refined) else 0.0
    )


def _inside(region: Region, per_feature: int, most_features: int) -> Array:
    """Return points of a region: more of them the more features vary in it, up to a limit."""
    count = per_feature * min(max(free_features(region), 1), most_features)
    if isinstance(mesh := region.statement.mesh, np.ndarray):
        listed = mesh[region.statement.covers(mesh)]
        return np.asarray(listed[at_most(count, len(listed))])
    return region.sample(count)
