"""The one container of rows, and what every fit asks of them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from kblp._data.features import Feature
from kblp._util.numerics import EPS, Array, Indices, Mask, Selection, or_one, rows_of_arrays

# A value of y is wild if it lies this many times as far from the median as every ordinary one.
# The tail of skewed data has no such jump, and a slip or a code for "missing" has.
_WILD_RATIO = 10
_WILD_SHARE = 0.1  # of the distinct values; any more are a part of the data
SEARCHED_ROWS = 20_000  # from which searches start; more would add little to their own samples
_FINEST = 1e-8  # of y's magnitude: at the usual tolerance, a finer scale would be rounding


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded points X (m, d), their targets y (m,), their weights (m,), and the columns' names.

    With an `exposure` (m,), y is a total over it, and the weights have been multiplied by it.
    """

    X: Array
    y: Array
    weights: Array
    features: tuple[Feature, ...]
    target_name: str
    exposure: Array | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Selection) -> Self:
        return replace(self, **rows_of_arrays(self, rows))

    def __add__(self, other: "Rows") -> "Rows":
        pairs = (self.X, other.X), (self.y, other.y), (self.weights, other.weights)
        X, y, weights = map(np.concatenate, pairs)
        exposure = None if self.exposure is None else np.append(self.exposure, other.exposures)
        return Rows(X, y, weights, self.features, self.target_name, exposure=exposure)

    @property
    def exposures(self) -> Array:
        """Each row's exposure, which is 1 if none was given."""
        return np.ones(len(self)) if self.exposure is None else self.exposure

    @property
    def sample_weights(self) -> Array:
        """The weights as the user gave them, for rows that have weight."""
        return self.weights / self.exposures

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @property
    def extent(self) -> Array:
        """The range of each feature, or NaN if it is always missing; shape (d, 2)."""
        return np.column_stack([np.fmin.reduce(self.X), np.fmax.reduce(self.X)])

    @property
    def varying(self) -> Mask:
        """Which features take more than one value; shape (d,)."""
        return varying(self.X)

    @cached_property
    def tame_range(self) -> tuple[float, float]:
        """The range beyond which a value of y is wild."""
        distinct = np.unique(self.y[self.weights > 0])
        median = np.median(distinct)
        most = math.ceil(_WILD_SHARE * len(distinct)) if len(distinct) > 3 else 0
        distances = np.sort(np.abs(distinct - median))[::-1][: most + 1]
        before_jump = distances[1:][distances[:-1] / _WILD_RATIO > distances[1:]]
        reach = _WILD_RATIO * before_jump.min(initial=np.inf)
        return float(median - reach), float(median + reach)

    @property
    def wild(self) -> Mask:
        """Which rows have a wild y."""
        return np.asarray(self.y != self.y.clip(*self.tame_range))

    @cached_property
    def scale(self) -> float:
        """The size of y: its standard deviation without the wild values, or 0 if it is constant."""
        mean, deviation = moments_of(self.y, self.weights * ~self.wild)
        return float(max(deviation, _FINEST * abs(mean)) if deviation > EPS * abs(mean) else 0.0)

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one value per row."""
        return float(values @ (self.weights / self.weights.sum()))

    def standardization(self) -> tuple[Array, Array]:
        """Return each feature's mean and its deviation. A constant's are exactly itself and 1."""
        mean, deviation = moments_of(self.X, self.weights)
        return np.where(deviation > 0, mean, self.X[0]), or_one(deviation)

    def with_weight(self) -> Self:
        """Leave out the rows of weight 0."""
        return self[self.weights > 0]

    def at_most(self, count: int) -> Self:
        """Return all the rows, or a random `count` of them that is the same every time."""
        return self if len(self) <= count else self[at_most(count, len(self))]


def at_most(count: int, rows: int) -> Indices:
    """Return all the positions below `rows`, or a random `count` that is the same every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def varying(points: Array) -> Mask:
    """Tell which features take more than one value. To be missing counts as one."""
    missing = np.isnan(points)
    differ = np.fmin.reduce(points) < np.fmax.reduce(points)
    return np.asarray(differ | (missing.any(axis=0) & ~missing.all(axis=0)))


def moments_of(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and standard deviation of each column; a constant's is exactly 0."""
    values = values[weights > 0]
    weights = weights[weights > 0] / weights.max()
    # Powers of two change no digit, and keep the squares from overflowing or vanishing.
    size = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - 1)
    values = values / size
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    return mean * size, np.where(np.ptp(values, axis=0) > 0, deviation * size, 0.0)
