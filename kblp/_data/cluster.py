"""Rows in a Dask DataFrame. Only sums, and a sample of bounded size, leave the workers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from dask.delayed import delayed

from kblp._data.arrays import target_name
from kblp._data.census import Census
from kblp._data.pairing import is_dask_table, partitions_of, require_same_index
from kblp._data.rows import Summary, T, joined
from kblp._tuning.gam.training import Targets, Training, features_of, rows_of, survey
from kblp._util.errors import InputError


@dataclass(frozen=True, eq=False)
class Partitions:
    """Delayed parts. Each pass computes them anew, unless the user has persisted the frame."""

    parts: Sequence[Any]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "Partitions":
        """Return parts that each hold a partition of X, of y and of any weights."""
        weights = [sample_weight] * X.npartitions
        if not (sample_weight is None or pd.api.types.is_number(sample_weight)):
            weights = _beside(X, sample_weight, "sample_weight")
        return cls(list(map(delayed(_paired), partitions_of(X), _beside(X, y, "y"), weights)))

    def total(self, measure: Callable[[Any], T], add: Callable[[T, T], T]) -> T:
        """Measure each part of the rows, and add up the results."""
        level = [delayed(measure)(part) for part in self.parts]
        while len(level) > 1:
            sums = map(delayed(add), level[::2], level[1::2])
            level = [*sums, *level[len(level) // 2 * 2 :]]
        total: T = level[0].compute()
        return total


def on_cluster(X: Any, y: Any, sample_weight: Any, targets: Targets) -> Training:
    """Read a Dask DataFrame, with a Dask Series for y and for any weights."""
    given = Partitions.of(X, y, sample_weight)
    features, standardized = features_of(given.total(_survey, _add_each))
    read = delayed(partial(rows_of, features=features, targets=targets))
    source = Partitions([read(part[0], part[1], part[2]) for part in given.parts])
    summary = source.total(Summary.of, operator.add)
    at_hand = joined([summary.sample, summary.extremes])
    return Training(features, target_name(y), source, summary, at_hand, standardized)


def _beside(X: Any, series: Any, name: str) -> list[Any]:
    if not is_dask_table(series) or series.npartitions != X.npartitions or series.ndim != 1:
        raise InputError(
            f"X is a Dask DataFrame, so {name} must be a Dask Series with the same partitions, "
            "such as another column of the frame that X came from"
        )
    return partitions_of(series)


def _paired(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    require_same_index(X=X, y=y, sample_weight=sample_weight)
    return X, y, sample_weight


def _survey(part: tuple[Any, Any, Any]) -> list[Census]:
    X, _, sample_weight = part
    return survey(X, sample_weight)


def _add_each(first: Sequence[Census], second: Sequence[Census]) -> list[Census]:
    return list(map(operator.add, first, second))
