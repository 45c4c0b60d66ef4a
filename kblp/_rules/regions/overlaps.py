"""Find points that two regions have in common, however small their overlap."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from kblp._rules.regions.contraction import intersection
from kblp._rules.regions.region import Region
from kblp._rules.regions.splitting import split
from kblp._rules.statement import Field
from kblp._rules.text.condition import Condition, all_of
from kblp._util.numerics import Array, Mask

_STARTS = 16  # points that are pulled into each piece of an overlap
_PIECES = 4  # of an overlap, that are searched
_PARTNERS = 3  # per region
_SEARCHES = 100  # of overlaps that are not boxes; each takes some milliseconds


def shared_points(regions: Sequence[Region]) -> list[Array]:
    """Return, for each region, a few points (k, d) that it shares with others.

    A sample is likely to miss a small overlap, so the smallest ones are chosen. Both regions get
    the same point, at which their claims then meet in the first program.
    """
    if len(regions) < 2:
        return [np.zeros((0, len(region.box))) for region in regions]
    boxes = np.array([region.box for region in regions])
    whole = np.ptp(boxes, axis=(0, 2)).clip(min=1e-300)
    met = touching([region.boxes for region in regions])
    conditional = np.array([region.statement.where is not None for region in regions])
    met &= (conditional | conditional[:, None]) & ~np.eye(len(regions), dtype=bool)
    pairs: dict[tuple[int, int], Array] = {}
    for j, box in enumerate(boxes):
        others = np.flatnonzero(met[j])
        common = intersection(box, boxes[others])[0]
        volumes = ((common[..., 1] - common[..., 0]) / whole).prod(axis=1)
        for row in np.argsort(volumes, kind="stable")[:_PARTNERS]:
            pairs[min(j, others[row]), max(j, others[row])] = common[row]
    shared, searches = [[np.zeros((0, len(whole)))] for _ in regions], 0
    for (j, k), box in pairs.items():
        one, other = regions[j], regions[k]
        if all(len(r.pieces) == 1 and r.pieces[0].is_box for r in (one, other)):
            point = box.mean(axis=1)[None]
        else:
            searches += 1
            point = common_points(one, other)[:1] if searches <= _SEARCHES else shared[j][0]
        shared[j].append(point)
        shared[k].append(point)
    return [np.concatenate(points) for points in shared]


def touching(unions: Sequence[Array]) -> Mask:
    """Tell which of n unions of boxes, each (k, d, 2), have a point in common; shape (n, n)."""
    low, high = np.concatenate(unions).transpose(2, 0, 1)
    starts = np.cumsum([0, *map(len, unions[:-1])])
    met = np.zeros((len(unions), len(low)), dtype=bool)
    for row, boxes in zip(met, unions, strict=True):
        for box in boxes:
            row |= ((low <= box[:, 1]) & (box[:, 0] <= high)).all(axis=1)
    return np.logical_or.reduceat(met, starts, axis=1)


def common_points(one: Region, other: Region, wanted: Condition | None = None) -> Array:
    """Search for points of both regions, best where `wanted` holds; shape (k, d), perhaps none."""
    box, _ = intersection(one.box, other.box)
    where = _joined([one.statement.where, other.statement.where], wanted)
    rng, found = np.random.default_rng(0), [np.zeros((0, len(box)))]
    for piece in islice(split(where, box), _PIECES):
        unit = rng.random((_STARTS, len(piece.free)))
        unit[0] = 0.5
        points, arrived = piece.pull(piece.place(unit))
        found.append(points[arrived])
    points = np.concatenate(found)
    return points[one.contains(points) & other.contains(points)]


def _joined(conditions: list[Field | None], wanted: Condition | None) -> Field:
    given = [condition for condition in conditions if condition is not None]
    texts = [condition for condition in given if isinstance(condition, Condition)]
    if len(texts) == len(given):
        return all_of([*texts, wanted or Condition(())])
    return lambda points: np.column_stack([condition(points) for condition in given])
