"""Rows in a Dask DataFrame. Only sums, and a sample of bounded size, leave the workers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from dask.delayed import delayed

from kblp._estimators.gam.rows import Rows, Summary, T, joined
from kblp._estimators.gam.training import Targets, Training, name_of, rows_of
from kblp._util.errors import InputError
from kblp._util.features import Feature
from kblp._util.tables import describe


@dataclass(frozen=True, eq=False)
class Partitions:
    """Delayed parts. Each pass computes them anew, unless the user has persisted the frame."""

    parts: Sequence[Any]

    def total(self, measure: Callable[[Rows], T], add: Callable[[T, T], T]) -> T:
        """Measure each part of the rows, and add up the results."""
        level = [delayed(measure)(part) for part in self.parts]
        while len(level) > 1:
            sums = map(delayed(add), level[::2], level[1::2])
            level = [*sums, *level[len(level) // 2 * 2 :]]
        total: T = level[0].compute()
        return total


def on_cluster(X: Any, y: Any, sample_weight: Any, targets: Targets) -> Training:
    """Read a Dask DataFrame, with a Dask Series for y and for any weights."""
    frames, ys = X.to_delayed(), _partitions(y, "y", X)
    weights = [sample_weight] * len(frames)
    if not (sample_weight is None or pd.api.types.is_number(sample_weight)):
        weights = _partitions(sample_weight, "sample_weight", X)
    described = delayed([delayed(describe)(frame) for frame in frames]).compute()
    features = tuple(map(_merged, zip(*described, strict=True)))
    read = delayed(partial(rows_of, features=features, targets=targets))
    source = Partitions(list(map(read, frames, ys, weights)))
    summary = source.total(Summary.of, operator.add)
    at_hand = joined([summary.sample, summary.extremes])
    return Training(features, name_of(y), source, summary, at_hand)


def _partitions(series: Any, name: str, X: Any) -> list[Any]:
    if getattr(series, "npartitions", None) != X.npartitions or series.ndim != 1:
        raise InputError(
            f"X is a Dask DataFrame, so {name} must be a Dask Series with the same partitions, "
            "such as another column of the frame that X came from"
        )
    return list(series.to_delayed())


def _merged(parts: Sequence[Feature]) -> Feature:
    """Return the feature that has all the partitions' levels. An empty one knows of none."""
    known = [part for part in parts if part != Feature(part.name)] or parts
    known = [part for part in known if part.zone] or known
    if len(set(known)) == 1:
        return known[0]
    name = known[0].name
    if any(part.ordered or part.date for part in known):
        raise InputError(f"column {name!r} of X differs in type between partitions; give it one")
    levels = {level for part in known for level in part.levels or ()}
    return describe(pd.DataFrame({name: pd.Categorical(list(levels))}))[0]
