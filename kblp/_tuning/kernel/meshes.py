"""Meshes to cross-validate on, and the margin that makes refining a mesh quick."""

from collections.abc import Sequence
from dataclasses import replace

from kblp._fitting.imposing import first_mesh
from kblp._fitting.places import Item, Place
from kblp._solve.prices import FIRST_HARD
from kblp._util.numerics import as_number

_FINE_POINTS = 1024  # in five dimensions, the objective is then within 6% of the refined one
_FEW_POINTS = 256  # on a line, or for an equality: more would bind together, which is slow
_SOFT_POINTS = 128  # enough to average a violation over a region
# Beyond a few features violations are slow to chase, and no proof would find the last of them.
_FEW_FEATURES = 3
_MARGIN = 1e-3


def on_mesh(place: Place, points: int, fine: bool) -> Item:
    """Give the statement a fixed mesh if it has none, so that no solve refines it.

    Unless it is fine, that of a hard statement has about `points` points.
    """
    region = place.region
    if place.item.mesh is not None:
        return place.item
    if not region.statement.hard:
        whole = first_mesh(region)  # as in the final fit, where nu is the price of each point
        mesh = place.restored(whole if fine else region.sample(_SOFT_POINTS))
        return softened(replace(place.item, mesh=mesh), len(whole) / len(mesh))
    equality = region.dimension and any(c.sense == "==" for c in region.statement.claims)
    if fine:
        points = _FEW_POINTS if region.dimension == 1 or equality else _FINE_POINTS
    mesh = place.restored(region.onto_faces(region.sample(points)))
    # An equality on a continuum can only be nearly met, and insisting on more is slow.
    return replace(place.item, mesh=mesh, weight=FIRST_HARD * len(mesh) if equality else None)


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
