"""Pool rows whose y says little by itself, as a class or a rare count does."""

from dataclasses import dataclass

import numpy as np

from kblp._data.rows import Rows
from kblp._families.family import Family, Likelihood
from kblp._model.scores import equal_shares
from kblp._util.numerics import Array, Indices, Mask, count_uncommon

# So many rows at the least or the greatest y are drawn as a stripe, which hides their mean.
_STRIPE_ROWS = 40
_STRIPE_SHARE = 0.2
_MOST_POOLS = 30


def need_pooling(rows: Rows, family: Family) -> bool:
    """Tell whether f is a mean of rows that would be drawn as stripes."""
    at_an_end = np.count_nonzero((rows.y == rows.y.min()) | (rows.y == rows.y.max()))
    striped = at_an_end >= max(_STRIPE_ROWS, _STRIPE_SHARE * len(rows))
    return bool(striped) and isinstance(family, Likelihood) and not family.quantiles


@dataclass(frozen=True, eq=False)
class Pools:
    """Groups of rows. Each row that is `kept`, since it has a place on the axis, has a `pool`."""

    kept: Mask
    pool: Indices
    row_weights: Array

    @classmethod
    def along(cls, rows: Rows, x: Array, are_levels: bool) -> "Pools":
        """Make a pool of each level, or of ranges of x that have about equal weights.

        Their number follows Rice's rule, for the rows that lack the commonest y.
        """
        kept = x >= (0 if are_levels else -np.inf)  # neither missing nor unseen
        weights = rows.weights[kept]
        if are_levels or not kept.any():
            return cls(kept, np.unique(x[kept], return_inverse=True)[1], weights)
        telling = count_uncommon(rows.y[kept])
        count = int(np.clip(round(2 * np.cbrt(telling)), 2, _MOST_POOLS))
        return cls(kept, equal_shares(x[kept], weights, count), weights)

    @property
    def weights(self) -> Array:
        """The weight of each pool."""
        return np.bincount(self.pool, self.row_weights).astype(float)

    def means(self, values: Array) -> Array:
        """Return each pool's weighted mean of one value per row."""
        return np.bincount(self.pool, self.row_weights * values[self.kept]) / self.weights
