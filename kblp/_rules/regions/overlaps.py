"""Find points that two regions have in common, however small their overlap."""

from collections.abc import Sequence

import numpy as np

from kblp._rules.regions.contraction import intersection
from kblp._rules.regions.region import Region
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.statement import Claim, Field
from kblp._rules.text.condition import Condition, all_of
from kblp._util.numerics import Array, Indices

_PARTNERS = 3  # overlaps per region, so that the work grows only linearly with the rules
_STARTS = 16  # points that are projected onto each piece of an overlap, since some get stuck


def shared_points(regions: Sequence[Region]) -> list[Array]:
    """Return, for each region, a few points (k, d) that it shares with others.

    A sample is likely to miss a small overlap, so the smallest ones are chosen. Both regions get
    the same point, at which their claims then meet in the first program.
    """
    boxes = np.array([region.box for region in regions])
    kinds = _kinds_of_bound(regions)
    pairs: set[tuple[int, int]] = set()
    for j, region in enumerate(regions):
        common, met = intersection(region.box, boxes)
        met &= (kinds != kinds[j]) | (kinds < 0)
        met[j] = False
        volumes = (np.ptp(common, axis=2) / region.widths).prod(axis=1)
        smallest = sorted(np.flatnonzero(met).tolist(), key=volumes.item)[:_PARTNERS]
        pairs |= {(min(j, k), max(j, k)) for k in smallest}
    shared = [np.zeros((0, len(box))) for box in boxes]
    for j, k in sorted(pairs):
        point = _common_point(regions[j], regions[k])
        for own in (j, k):
            shared[own] = np.vstack([shared[own], point])
    return shared


def _kinds_of_bound(regions: Sequence[Region]) -> Indices:
    """Number alike the rules that only bound the same terms the same way, and give others −1.

    Two such rules cannot conflict.
    """
    numbers: dict[object, int] = {}
    kinds = np.full(len(regions), -1)
    for k, region in enumerate(regions):
        claim, *others = region.statement.claims
        if not others and type(claim) is Claim and claim.sense != "==":
            kinds[k] = numbers.setdefault((claim.terms, claim.sense), len(numbers))
    return kinds


def _common_point(one: Region, other: Region) -> Array:
    """Search for a point of both regions; shape (1, d), or (0, d) if none is found or needed."""
    box, _ = intersection(one.box, other.box)
    conditions = [region.statement.where for region in (one, other) if region.statement.where]
    pieces = pieces_of(_joined(conditions), box) if conditions else ()
    for piece in pieces:
        unit = np.random.default_rng(0).random((_STARTS, len(piece.free)))
        unit[0] = 0.5
        points, arrived = piece.project(piece.from_unit_cube(unit))
        points = points[arrived]
        points = points[one.contains(points) & other.contains(points)]
        if len(points):
            return points[:1]
    return np.zeros((0, len(box)))


def _joined(conditions: list[Field]) -> Field:
    texts = [condition for condition in conditions if isinstance(condition, Condition)]
    if len(texts) == len(conditions):
        return all_of(texts)
    return lambda points: np.column_stack([condition(points) for condition in conditions])
