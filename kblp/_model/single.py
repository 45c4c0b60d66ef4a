"""Answer at once at a single point, since an optimiser asks thousands of times.

An ordinary point is read and evaluated in plain Python. Any other goes the way of a table.
"""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_series

from kblp._data.arrays import shape_of
from kblp._data.columns import column_names, level_text
from kblp._data.tables import matched_columns
from kblp._model.fit import Fit
from kblp._util.errors import InputError
from kblp._util.numerics import Array

_NUMBERS = frozenset([float, int, np.float64, np.float32, np.int64, np.int32])


class Single:
    """The prediction of a model with one output, and its slopes, at one point."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._prediction = fit.main_prediction
        self._numbers = np.array([each.is_number for each in fit.features])
        self._plain = [
            is_number and not (each.date or each.duration)
            for each, is_number in zip(fit.features, self._numbers.tolist(), strict=True)
        ]
        self._codes = [
            {} if each.identifier else {level: 1.0 * k for k, level in enumerate(each.levels or ())}
            for each in fit.features
        ]
        box = self._prediction.untouched_box.clip(-sys.float_info.max, sys.float_info.max)
        box[~self._numbers, 0] = 0.0  # an unseen level is no ordinary one
        self._box: list[tuple[float, float]] = box.tolist()

    def read(self, x: Any) -> list[float]:
        """Encode a point, given as a value for each feature, in order or by name."""
        values = self._values(x)
        codes = [
            float(value)
            if plain and type(value) in _NUMBERS
            else codes.get(level_text(value), math.nan)
            for value, plain, codes in zip(values, self._plain, self._codes, strict=True)
        ]
        return codes if math.isfinite(sum(codes)) else list(self._fit.points([values])[0].tolist())

    def value(self, point: list[float]) -> float:
        """Return what `predict` does at an encoded point."""
        prediction = self._prediction
        if not self._is_ordinary(point):
            return float(self._fit.predict(np.array([point]))[0, 0])
        return float(prediction.link.inverse(prediction.cutoff.at(prediction.f.at(point), point)))

    def gradient(self, points: Array) -> Array:
        """Return the slopes at some encoded points (m, d), with 0 for a category; shape (m, d)."""
        prediction = self._prediction
        slopes = np.zeros(points.shape)
        if len(points) == 1 and self._is_ordinary(points[0].tolist()):
            point = points[0].tolist()
            linked = prediction.f.at(point)
            if prediction.cutoff.at(linked, point) == linked:
                steepness, _ = prediction.link.slopes(prediction.link.inverse(linked))
                slopes[0] = np.where(self._numbers, steepness * prediction.f.slopes_at(point), 0.0)
            return slopes
        for k in np.flatnonzero(self._numbers).tolist():
            slopes[:, k] = self._fit.predict(points, (k,))[:, 0]
        return slopes

    def _values(self, x: Any) -> list[Any]:
        names = self._fit.feature_names
        if isinstance(x, Mapping):
            return self._fit.in_order(x, "x")
        if not isinstance(x, np.ndarray | list | tuple):
            x = _by_label(x, names)
        values: list[Any] = np.asarray(x, dtype=object).ravel().tolist()
        if len(values) != len(names):
            raise InputError(
                f"x must be one point, with a value for each of {names}, but has "
                f"shape {shape_of(x)}; for many points use predict"
            )
        return values

    def _is_ordinary(self, point: list[float]) -> bool:
        return all(low <= x <= high for x, (low, high) in zip(point, self._box, strict=True))


def _by_label(x: Any, names: tuple[str, ...]) -> Any:
    """Pick the features by name from a DataFrame or one of its rows, as `predict` would."""
    table = x.to_frame().T if is_pandas_series(x) else x
    if not column_names(table):
        return x
    return list(zip(*matched_columns(table, list(names), "x"), strict=True))
