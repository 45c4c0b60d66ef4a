"""Points inside the regions of the knowledge: extra centres, and meshes to cross-validate on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp import _setup
from kblp._estimators.kernel.table import Table, at_most
from kblp._knowledge.callables import Knowledge
from kblp._knowledge.regions.region import Region, statement_box
from kblp._knowledge.rule import Rule, rule
from kblp._solve.leaks import free_features
from kblp._solve.refine import first_mesh, on_every_face
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_count, as_named_points, as_number
from kblp._util.mesh import mesh_box

Item: TypeAlias = Knowledge | Rule

_CENTERS_PER_FEATURE, _CENTER_FEATURES = 64, 2
_FINE_POINTS = 1024  # in five dimensions, the objective is then within 6% of the refined one
_FEW_POINTS = 256  # on a line, or for an equality: more would bind together, which is slow
_STIFF = 1e6  # rows per mesh point: the price at which a solve first tries hard knowledge
_SOFT_POINTS = 128  # enough to average a violation over a region
# Beyond a few features leaks are slow to chase, and no proof would find the last of them.
_MARGIN, _FEW_FEATURES = 1e-3, 3


@dataclass(frozen=True, eq=False)
class Placed:
    """The user's knowledge, and the region of each statement."""

    knowledge: tuple[Item, ...]
    regions: tuple[Region, ...]

    @property
    def refined(self) -> list[Region]:
        """The regions whose meshes a solve will refine."""
        return [r for r in self.regions if r.statement.mesh is None and r.statement.weight is None]

    def on_meshes(self, points: int, fine: bool) -> tuple[Item, ...]:
        """Give each statement that has no mesh a fixed one, so that no solve refines it.

        Unless it is fine, that of a hard statement has about `points` points.
        """
        return tuple(
            item if item.mesh is not None else _on_mesh(item, region, points, fine)
            for item, region in zip(self.knowledge, self.regions, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Centers:
    """The candidate centres: some `fixed` ones (n, d), and up to `from_data` of the data rows."""

    fixed: Array
    from_data: int

    def __call__(self, table: Table) -> Array | None:
        if self.from_data >= len(table) and not len(self.fixed):
            return None  # the rows themselves, for which kernel ridge has a closed form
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
    found = [_centers_in(region) for region in regions]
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


def softened(item: Item, nu_factor: float, weight_factor: float = 1.0) -> Item:
    """Multiply a statement's price, however that is given. A hard one stays as it is."""
    if item.nu is not None:
        return replace(item, nu=item.nu * nu_factor)
    return item if item.weight is None else replace(item, weight=item.weight * weight_factor)


def _on_mesh(item: Item, region: Region, points: int, fine: bool) -> Item:
    if region.statement.hard:
        free = free_features(region)
        equality = free and any(claim.sense == "==" for claim in region.statement.claims)
        if fine:
            points = _FEW_POINTS if free == 1 or equality else _FINE_POINTS
        mesh = on_every_face(region, points)
        # An equality on a continuum can only be nearly met, and insisting on more is slow.
        return replace(item, mesh=mesh, weight=_STIFF * len(mesh) if equality else None)
    whole = first_mesh(region)  # as in the final fit, where nu is the price of each of its points
    mesh = whole if fine else region.sample(_SOFT_POINTS)
    return softened(replace(item, mesh=mesh), len(whole) / len(mesh))


def _centers_in(region: Region) -> Array:
    """Return points of a region: more of them the more features vary in it, up to a limit."""
    count = _CENTERS_PER_FEATURE * min(max(free_features(region), 1), _CENTER_FEATURES)
    if isinstance(mesh := region.statement.mesh, np.ndarray):
        listed = mesh[region.statement.covers(mesh)]
        return np.asarray(listed[at_most(count, len(listed))])
    return region.sample(count)
