"""A table with its knowledge, and the ways to split it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

DRAWS, FEWEST_ROWS, MOST_ROWS = 20, 30, 60
MAX_TEST_ROWS = 2000


@dataclass(frozen=True)
class DataSet:
    """A table and what is known about it. The knowledge holds on the box round all of X."""

    X: pd.DataFrame
    y: pd.Series
    slopes: dict[str, int]  # +1 for increasing, -1 for decreasing
    bends: dict[str, int] = field(default_factory=dict)  # +1 for convex, -1 for concave
    positive: bool = False
    below: str | None = None  # a feature that f never exceeds

    @property
    def rules(self) -> list[str]:
        return [
            *(f"{'increasing' if s > 0 else 'decreasing'}({x})" for x, s in self.slopes.items()),
            *(f"{'convex' if s > 0 else 'concave'}({x})" for x, s in self.bends.items()),
            *["f >= 0"] * self.positive,
            *[f"f <= {self.below}"] * (self.below is not None),
        ]

    @property
    def numbers(self) -> pd.DataFrame:
        """Return X for methods that take only numbers: ranks if ordered, else indicators."""
        categories = self.X.select_dtypes("category")
        ranks = {x: column.cat.codes for x, column in categories.items() if column.cat.ordered}
        return pd.get_dummies(self.X.assign(**ranks), drop_first=True).astype(float)


@dataclass(frozen=True)
class Split:
    """The rows to train on and to test on."""

    data: DataSet
    train: Any
    test: Any
    metric: str = "RMSE"  # or "MSE", or "log loss"


def few_rows(data: DataSet) -> Iterator[Split]:
    for seed, size in enumerate(np.linspace(FEWEST_ROWS, MOST_ROWS, DRAWS).round().astype(int)):
        train, test = np.split(np.random.default_rng(seed).permutation(len(data.y)), [size])
        yield Split(data, train, test[:MAX_TEST_ROWS])


def random_splits(
    data: DataSet, count: int = DRAWS, rows: int | None = None, metric: str = "RMSE"
) -> Iterator[Split]:
    """Train on `rows` random rows, or on four fifths of the table, and test on the others."""
    size = rows or len(data.y) - len(data.y) // 5
    for seed in range(count):
        train, test = np.split(np.random.default_rng(seed).permutation(len(data.y)), [size])
        yield Split(data, train, test, metric)
