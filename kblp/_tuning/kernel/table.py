"""Training rows, checked the way scikit-learn expects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._data.scalers import power_sums, standardized_columns
from kblp._program.data import moments_of
from kblp._util.numerics import Array, Indices, Mask

# Up to this many values are wild, if they lie this many times as far out as all the others.
_MOST_WILD, _WILD, _ROWS_PER_WILD = 3, 10.0, 20
DIGITS = 7  # of a standardised value: few enough to hide the rounding of a change of units


@dataclass(frozen=True, eq=False)
class Table:
    """Points (m, d), their values (m,) and their weights (m,), in the user's units."""

    X: Array
    y: Array
    weights: Array
    feature_names: tuple[str, ...]
    target_name: str

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask) -> "Table":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    @property
    def varying(self) -> Mask:
        """Which features are not constant; shape (d,)."""
        return np.asarray(self.X.max(axis=0) > self.X.min(axis=0))

    @cached_property
    def scale(self) -> float:
        """The standard deviation of y, wild values apart, or 1 if there is none."""
        return self.tamed().deviation(self.y) or 1.0

    def deviation(self, values: Array) -> float:
        """Return the weighted standard deviation of one value per row."""
        return float(moments_of(values, self.weights)[1])

    def tamed(self) -> "Table":
        """Take the weight from a few wild values of y, which would drown any sum of squares."""
        counted = self.weights > 0
        distance = np.abs(self.y - np.median(self.y[counted])) * counted
        ranked = np.sort(distance)[::-1][: 1 + min(_MOST_WILD, counted.sum() // _ROWS_PER_WILD)]
        gaps = (ranked[:-1] / _WILD > ranked[1:]) & (ranked[1:] > 0)
        farthest = ranked[1:][gaps].min(initial=np.inf)
        return replace(self, weights=self.weights * (distance <= farthest))

    def merged(self) -> "Table":
        """Sort the rows that have weight, and merge equal ones.

        An LP can have many optima. This way neither the order of the rows, nor writing a row twice
        instead of doubling its weight, can change which is found. They are sorted by `columns`, so
        that a draw of rows does not depend on the order of X's columns either.
        """
        kept = self[self.weights > 0]
        rows, place = np.unique(np.column_stack([kept.X, kept.y]), axis=0, return_inverse=True)
        weights = np.asarray(np.bincount(place.ravel(), kept.weights), dtype=np.float64)
        table = replace(self, X=rows[:, :-1], y=rows[:, -1], weights=weights)
        if not len(table):
            return table
        return table[np.lexsort([table.y, *table.X.T[table.columns[::-1]]])]

    @cached_property
    def columns(self) -> Indices:
        """The columns in an order that only their values decide, whatever their units; shape (d,).

        Any statistic would do that seldom ties. This one mixes all the moments of a column and y.
        """
        mean, deviation = moments_of(self.y, self.weights)
        y = (self.y - mean) / (deviation or 1.0)
        mixed = np.sin(self.standardized(self.X) + np.square(y)[:, None])
        statistic = np.average(mixed, axis=0, weights=self.weights)
        return np.argsort(statistic.round(DIGITS), kind="stable")

    @property
    def prescaled(self) -> Mask:
        """Which columns a scaler has standardised; shape (d,)."""
        return standardized_columns(np.array([power_sums(x, self.weights) for x in self.X.T]))

    def standardized(self, points: Array) -> Array:
        """Return points (n, d) in standard deviations from the mean of these rows."""
        mean, deviation = moments_of(self.X, self.weights)
        mean = np.where(deviation > 0, mean, self.X[self.weights.argmax()])  # a constant is exact
        return np.asarray((points - mean) / np.where(deviation > 0, deviation, 1.0))


def at_most(count: int, rows: int) -> Indices:
    """Return all the rows, or a random `count` of them that is the same every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])
