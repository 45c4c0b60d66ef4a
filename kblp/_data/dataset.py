"""A table of any size, in memory or on a Dask cluster. A fit needs a sample of it, and sums."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from kblp._data.arrays import as_weights
from kblp._data.pairing import is_dask_table
from kblp._data.reader import Targets, read_rows, require_weight
from kblp._data.rows import Rows
from kblp._data.sampling import Summary
from kblp._util.threads import chunks, over_rows

T = TypeVar("T")

_ROW_COST = 8  # so low that a thread takes thousands of rows at a time, and a small table one


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the rows that have weight.

    Attributes
    ----------
    at_hand
        All of them, or for a cluster a sample with the extremes of each column.
    partitions
        For a cluster, its delayed `Rows`. Each pass computes them anew, unless the user has
        persisted the frame.
    """

    at_hand: Rows
    summary: Summary
    partitions: Sequence[Any] = ()

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, exposure: Any, targets: Targets) -> "Dataset":
        """Read what the user passes to `fit`."""
        if not is_dask_table(X):
            rows = read_rows(X, y, sample_weight, exposure, targets=targets).with_weight()
            return cls(rows, Summary.of(rows, _total_exposure(rows)))
        from kblp._data import cluster  # Dask is optional

        partitions = cluster.read(X, y, sample_weight, exposure, targets)
        unit = 1.0 if exposure is None else cluster.total(_total_exposure, partitions)
        summary = cluster.total(partial(Summary.of, unit=unit), partitions)
        require_weight(summary.weight, len(partitions), exposure)
        return cls(summary.sample + summary.extremes, summary, partitions)

    def total(self, measure: Callable[[Rows], T]) -> T:
        """Measure each part of the rows, and add up the results."""
        if self.partitions:
            from kblp._data import cluster

            return cluster.total(measure, self.partitions)

        def work(share: slice) -> T:
            parts = (self.at_hand[part] for part in chunks(share, _ROW_COST))
            return reduce(operator.add, map(measure, parts))

        return reduce(operator.add, over_rows(work, len(self.at_hand), _ROW_COST))


def _total_exposure(rows: Rows) -> float:
    return float(rows.exposures.sum())


def labels_in(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """List the labels of the rows that have weight. Some may be listed more than once."""
    if is_dask_table(X):
        from kblp._data import cluster

        parts = cluster.parts_of(X, y, sample_weight=sample_weight)
        return cluster.total(lambda part: labels_in(*part), parts)
    import pandas as pd  # slow to import

    labels = np.asarray(y)
    kept = (as_weights(sample_weight, len(labels)) > 0) & ~pd.isna(labels)
    return list(pd.unique(labels[kept]))
