"""The ways to cut a feature into ranges, from which tables of cells are made."""

from collections.abc import Iterator

import numpy as np

from kblp._components.cells.cells import Cells, Cut
from kblp._data.features import Feature
from kblp._util.numerics import Array

FEWEST_ROWS = 3  # in a cell, unless it is a category's level: fewer could be read back from a file
SHARES = (8, 32, 128)  # a number is cut into so many equal shares of the rows
_VALUES_PER_SHARE = 1.5  # with fewer, the cut would be nearly that at each value
_OFF_CENTRE = 0.499  # of the way between two values, so that rounding settles no tie halfway
_BELOW_LEVELS = -0.5  # an edge that gives unseen levels a range of their own, and so no effect


def cuts_of(j: int, feature: Feature, x: Array) -> Iterator[Cut]:
    """Yield cuts of feature j: between its levels or its common values, and into equal shares."""
    if feature.levels is not None:
        yield _between_levels(j, feature)
        if not feature.ordered:
            return
    unseen = [_BELOW_LEVELS] if feature.levels else []
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    below = counts.cumsum()[:-1]
    for shares in SHARES:
        if _VALUES_PER_SHARE * shares <= len(values) and FEWEST_ROWS * shares <= len(x):
            wanted = counts.sum() * np.arange(1, shares)[:, None] / shares
            edges = _between(values)[np.abs(below - wanted).argmin(axis=1)]
            yield Cut(j, np.union1d(unseen, edges))
    # From the edges on both sides of a rare value, a file's reader could work it out.
    common = values[counts >= FEWEST_ROWS]
    if feature.levels is None and len(common) > 1 and len(values) <= len(x) / FEWEST_ROWS:
        yield Cut(j, np.unique(_between(common)))


def every_level(j: int, feature: Feature) -> Cells:
    """Return a cell for each level of a category, and one for a missing value."""
    cut = _between_levels(j, feature)
    levels = np.arange(1.0, len(cut.edges))
    return Cells((cut,), np.append(levels, cut.size - 1))


def _between_levels(j: int, feature: Feature) -> Cut:
    return Cut(j, np.arange(_BELOW_LEVELS, len(feature.levels or ())))


def _between(values: Array) -> Array:
    return (1 - _OFF_CENTRE) * values[:-1] + _OFF_CENTRE * values[1:]
