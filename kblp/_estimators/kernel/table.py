"""Training rows, checked the way scikit-learn expects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from kblp import _setup
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Indices, Mask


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
        return np.asarray(np.ptp(self.X, axis=0) > 0)

    def merged(self) -> "Table":
        """Sort the rows that have weight, and merge equal ones.

        An LP can have many optima. This way neither the order of the rows, nor writing a row twice
        instead of doubling its weight, can change which is found.
        """
        kept = self[self.weights > 0]
        rows, place = np.unique(np.column_stack([kept.X, kept.y]), axis=0, return_inverse=True)
        weights = np.asarray(np.bincount(place.ravel(), kept.weights), dtype=np.float64)
        return replace(self, X=rows[:, :-1], y=rows[:, -1], weights=weights)

    def standardized(self, points: Array) -> Array:
        """Return points (n, d) in standard deviations from the mean of these rows."""
        mean, deviation = _setup.moments(self.X, self.weights)
        return np.asarray((points - mean) / np.where(deviation > 0, deviation, 1.0))


def at_most(count: int, rows: int) -> Indices:
    """Return all the rows, or a random `count` of them that is the same every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


@contextmanager
def input_errors() -> Iterator[None]:
    """Turn scikit-learn's complaints about input into InputError, keeping their words."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
