"""Read what the user passes to `fit` into rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kblp._data.arrays import as_floats, as_targets, as_vector, target_name
from kblp._data.census import Census
from kblp._data.features import Feature
from kblp._data.rows import InMemory, Rows, Source, Summary
from kblp._data.scalers import standardized_columns
from kblp._data.tables import census_of, encode
from kblp._families.links import Link
from kblp._util.errors import AccuracyWarning, InputError
from kblp._util.numerics import Array, Mask

WILD = 30.0  # times as far from the median as any ordinary y
WILD_SHARE = 0.05  # more rows than this are a part of the data, not slips

Targets: TypeAlias = Callable[[Any], Array]
"""Turns y, as the user has it, into numbers."""


@dataclass(frozen=True, eq=False)
class Training:
    """The rows, and what their columns are. `at_hand` is all of them, or a cluster's sample.

    `standardized` marks the columns that a scaler has been at; shape (d,).
    """

    features: tuple[Feature, ...]
    target_name: str
    source: Source
    summary: Summary
    at_hand: Rows
    standardized: Mask


def in_memory(X: Any, y: Any, sample_weight: Any, targets: Targets) -> Training:
    """Read a table that is all in memory."""
    features, standardized = features_of(survey(X, sample_weight))
    rows = rows_of(X, y, sample_weight, features, targets)
    return Training(features, target_name(y), InMemory(rows), Summary.of(rows), rows, standardized)


def survey(X: Any, sample_weight: Any) -> list[Census]:
    """Count the columns of a table, or of a part of one."""
    return census_of(X, partial(row_weights, sample_weight))


def features_of(columns: Sequence[Census]) -> tuple[tuple[Feature, ...], Mask]:
    """Return what the columns of a whole table are, and which are standardised."""
    features = tuple(column.feature() for column in columns)
    if all(feature.identifier for feature in features):
        raise InputError(
            f"every column of X, such as {features[0].name!r}, has a level for nearly every row, "
            "so there is nothing to fit. If it spells numbers or dates, convert it"
        )
    return features, standardized_columns(np.array([column.sums for column in columns]))


def row_weights(sample_weight: Any, rows: int) -> Array:
    """Return a weight for each row. In one part of a table, all may be zero."""
    weights = as_floats(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if not weights.ndim:
        weights = np.full(rows, weights)
    weights = as_vector(weights, "sample_weight", rows)
    if (weights < 0).any():
        row = weights.argmin()
        raise InputError(f"sample_weight is negative ({weights[row]:g}) in row {row}")
    return weights


def rows_of(
    X: Any, y: Any, sample_weight: Any, features: Sequence[Feature], targets: Targets
) -> Rows:
    """Encode the rows that have weight. In the others, y may be missing."""
    points = encode(X, features, partial(row_weights, sample_weight))
    weights = row_weights(sample_weight, len(points))
    return Rows(points, as_targets(targets(y), weights), weights)[weights > 0]


def check_targets(summary: Summary, link: Link, classes: bool) -> None:
    """Refuse a table with no rows, or whose y the family cannot have."""
    if not summary.weight:
        raise InputError(
            "X has no rows, or its sample weights are all zero: there is no data to fit"
        )
    if classes and not np.ptp(summary.extent[-1]):
        raise InputError("y has only one class among the rows with weight; a fit needs two")
    for y in summary.extent[-1]:
        if not link.low <= y <= link.high:
            raise InputError(
                f"y has the value {y:g}, but this family needs "
                + (
                    "proportions from 0 to 1; pass successes / trials, with the trials as "
                    "sample_weight"
                    if np.isfinite(link.high)
                    else "counts or rates, which are never negative"
                )
            )


def warn_of_wild_targets(summary: Summary) -> None:
    """Warn if a few values of y lie so far out that they will decide the whole fit of a mean."""
    y = np.union1d(summary.sample.y, summary.extent[-1])
    y = y[np.argsort(-np.abs(y - np.median(y)))]
    distances = np.abs(y - np.median(y))[: 2 + int(WILD_SHARE * len(y))]
    if len(y) > 4 and (distances[:-1] > WILD * distances[1:]).any():
        warnings.warn(
            f"y has the value {y[0]:g}, far from nearly all the others, and a mean will follow "
            "it. If it is a slip or a code for 'missing', give its row a sample_weight of 0. "
            "Otherwise quantile=0.5 fits the median, which it cannot move.",
            AccuracyWarning,
            stacklevel=4,
        )
