"""The one reader: from X, y and weights as users pass them, to `Rows`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kblp._data.arrays import as_floats, as_vector, as_weights
from kblp._data.census import Census
from kblp._data.columns import column_names, default_names, level_text, raw_columns
from kblp._data.exposure import as_rates, weights_in_fit
from kblp._data.features import Feature, require_unicode
from kblp._data.pairing import paired
from kblp._data.rows import Rows
from kblp._data.tables import encode
from kblp._util.errors import InputError
from kblp._util.numerics import Array, require_finite

Targets: TypeAlias = Callable[[Any], Array]
"""Turns y, as the user has it, into numbers."""

NUMBERS: Targets = partial(as_floats, name="y")


def read_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    exposure: Any = None,
    *,
    targets: Targets = NUMBERS,
    numeric: bool = False,
) -> Rows:
    """Read a table into memory. With `numeric`, it may hold nothing but finite numbers.

    Rows of weight 0 keep their places, and may hold anything.
    """
    X, y, sample_weight, exposure = paired(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
    columns = survey(X, sample_weight, exposure)
    features = tuple(map(Census.number, columns)) if numeric else features_of(columns)
    rows = encode_rows(X, y, sample_weight, exposure, features, targets)
    require_weight(rows.weights.sum(), len(rows), exposure)
    if numeric:
        require_finite(np.where(rows.weights[:, None] > 0, rows.X, 0.0), "X")
    return rows


def survey(X: Any, sample_weight: Any, exposure: Any = None) -> list[Census]:
    """Count the columns of a table, or of a part of one."""
    columns = raw_columns(X)
    if not columns:
        raise InputError(  # scikit-learn's checks look for these words
            f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        )
    names = column_names(X) or default_names(len(columns))
    weights = weights_in_fit(sample_weight, exposure, len(columns[0]))
    return [Census.of(name, raw, weights) for name, raw in zip(names, columns, strict=True)]


def features_of(columns: Sequence[Census]) -> tuple[Feature, ...]:
    """Return what the columns of a whole table are."""
    features = tuple(map(Census.feature, columns))
    if all(feature.identifier for feature in features):
        raise InputError(
            f"every column of X, such as {features[0].name!r}, has a level for nearly every row, "
            "so there is nothing to fit. If it spells numbers or dates, convert it"
        )
    return features


def encode_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    exposure: Any,
    features: tuple[Feature, ...],
    targets: Targets,
) -> Rows:
    """Read a table, or a part of one, whose features are known. A row of weight 0 gets y = 0."""
    points = encode(X, features, partial(weights_in_fit, sample_weight, exposure))
    weights = as_weights(sample_weight, len(points))
    values = targets(y)
    if values.shape in (weights.shape, (len(weights), 1)):
        values = np.where(weights > 0, values.ravel(), 0.0)
    values = as_vector(values, "y", len(weights))
    rows = Rows(points, values, weights, features, name_of(y, "target", "y"))
    return rows if exposure is None else as_rates(rows, exposure)


def require_weight(total: float, rows: int, exposure: Any = None) -> None:
    """Refuse a table with nothing to fit or to score."""
    if not rows:
        raise InputError("X has no rows; a fit needs at least one data point")
    if not total:
        culprit = "sample_weight" if exposure is None else "exposure or sample_weight"
        raise InputError(f"{culprit} is zero in every row, so there is no data to fit")


def class_values(classes: Sequence[str], values: Sequence[float], y: Any) -> Array:
    """Return the value that stands for each label's class, and NaN where it has none."""
    import pandas as pd  # slow to import

    codes, distinct = pd.factorize(np.asarray(y).ravel())
    value = dict(zip(classes, values, strict=False))
    known = [value.get(level_text(label), value.get(str(label), np.nan)) for label in distinct]
    return np.array([*known, np.nan])[codes]


def name_of(series: object, role: str, default: str) -> str:
    """Return the name of a column that was passed in some role, if it has one."""
    name = getattr(series, "name", None)
    named = isinstance(name, str) and name
    return require_unicode(str(name), f"the {role}'s name") if named else default
