"""Rows in a Dask DataFrame. Only sums, and a sample of bounded size, leave the workers."""

import numbers
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from dask.delayed import delayed

from kblp._data.census import Census
from kblp._data.features import Feature
from kblp._data.pairing import is_dask_table, partitions_of, require_same_index
from kblp._data.reader import Targets, encode_rows, features_of, survey
from kblp._data.rows import Rows
from kblp._util.errors import InputError

T = TypeVar("T")


def parts_of(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """Return delayed parts that each hold a partition of X, of y and of any weights."""
    weights = [sample_weight] * X.npartitions
    if not (sample_weight is None or isinstance(sample_weight, numbers.Real)):
        weights = _beside(X, sample_weight, "sample_weight")
    return list(map(delayed(_paired), partitions_of(X), _beside(X, y, "y"), weights))


def read(X: Any, y: Any, sample_weight: Any, targets: Targets) -> list[Any]:
    """Return delayed `Rows`, one for each partition. Finding the features takes a pass."""
    parts = parts_of(X, y, sample_weight)
    features = features_of(total(_survey, parts, _added_by_column))
    return list(map(delayed(partial(_rows, features, targets)), parts))


def total(
    measure: Callable[[Any], T], parts: Sequence[Any], add: Callable[[T, T], T] = operator.add
) -> T:
    """Measure each delayed part, and add up the results in a tree."""
    level = [delayed(measure)(part) for part in parts]
    while len(level) > 1:
        sums = map(delayed(add), level[::2], level[1::2])
        level = [*sums, *level[len(level) // 2 * 2 :]]
    result: T = level[0].compute()
    return result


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


def _added_by_column(first: list[Census], second: list[Census]) -> list[Census]:
    return list(map(operator.add, first, second))


def _rows(features: tuple[Feature, ...], targets: Targets, part: tuple[Any, Any, Any]) -> Rows:
    return encode_rows(*part, features, targets).with_weight()
