"""Rows in a Dask DataFrame. Only sums, and a sample of bounded size, leave the workers."""

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from kblp._data.pairing import is_dask_table, partitions_of, same_rows
from kblp._data.reader import Targets, encode_rows, features_of, survey
from kblp._data.rows import Rows
from kblp._util.errors import InputError

T = TypeVar("T")


def parts_of(X: Any, y: Any, **optional: Any) -> list[Any]:
    """Return delayed parts that each hold a partition of X, of y and of the other arguments.

    Each of those may also be None, or one number for all rows.
    """
    arguments = {"X": partitions_of(X), "y": _beside(X, y, "y")}
    for name, value in optional.items():
        is_single = value is None or isinstance(value, numbers.Real)
        arguments[name] = [value] * X.npartitions if is_single else _beside(X, value, name)
    parts = zip(*arguments.values(), strict=True)
    return [delayed(same_rows)(**dict(zip(arguments, part, strict=True))) for part in parts]


def read(X: Any, y: Any, sample_weight: Any, exposure: Any, targets: Targets) -> list[Any]:
    """Return delayed `Rows`, one for each partition. Finding the features takes a pass."""
    parts = parts_of(X, y, sample_weight=sample_weight, exposure=exposure)
    features = features_of(list(total(_survey, parts)))

    def rows_of(part: Any) -> Rows:
        X, y, sample_weight, exposure = part
        return encode_rows(X, y, sample_weight, exposure, features, targets).with_weight()

    return list(map(delayed(rows_of), parts))


def total(measure: Callable[[Any], T], parts: Sequence[Any]) -> T:
    """Measure each delayed part, and add up the results in a tree."""
    level = list(map(delayed(measure), parts))
    while len(level) > 1:
        sums = map(operator.add, level[::2], level[1::2])
        level = [*sums, *level[len(level) // 2 * 2 :]]
    return cast(T, level[0].compute())


def _beside(X: Any, series: Any, name: str) -> list[Any]:
    if not is_dask_table(series) or series.npartitions != X.npartitions or series.ndim != 1:
        raise InputError(
            f"X is a Dask DataFrame, so {name} must be a Dask Series with the same partitions, "
            "such as another column of the frame that X came from"
        )
    return partitions_of(series)


def _survey(part: Any) -> NDArray[Any]:
    """Return a `Census` for each column, in an array so that parts add up column by column."""
    X, _, sample_weight, exposure = part
    return np.array(survey(X, sample_weight, exposure))
