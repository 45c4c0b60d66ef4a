"""What every kind of picture needs to know about a fit."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from kblp._data.features import positions_of
from kblp._data.tables import code_of
from kblp._model.fit import Fit
from kblp._model.plots.labels import Legend
from kblp._model.plots.pools import need_pooling
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._util.errors import InputError
from kblp._util.numerics import Array

# Samples along a line and along each side of a map: about one for every pixel, and every fourth.
LINE_POINTS = 500
MAP_POINTS = LINE_POINTS // 4
# Colours that stand out from the curve, the data and the contours, also without colour vision.
_COLORS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7b3294", "#8c510a", "#000000")
_MAX_DATA = 5000  # more dots would only cover each other
_POOLED_ROWS = 100_000  # more would take longer, and hardly move the pools' means
_UNSORTED_LEVELS = 12  # more are put in the order of f, unless they have one of their own


@dataclass(frozen=True, eq=False)
class Layer:
    """One statement as it is drawn. Its region is None if only the mesh's report is known."""

    name: str
    color: str
    region: Region | None
    binding: Array  # (k, d)


class Scene:
    """A fit, and the part of it to draw. The arguments are those of `Model.plot`.

    Attributes
    ----------
    function
        f on the link's scale; of several outputs, the main one.
    view
        A box (d, 2) round the data and the knowledge.
    base, chosen
        The point (d,) that slices pass through, and the features of it that the user set.
    shown
        The features to draw along.
    rows, data
        The rows, if there are any, and few enough of them to draw one by one.
    pooled
        Whether only the means of pools of rows are worth drawing.
    resolution
        The accuracy of the fit. A smaller range of y is rounding error, and is not magnified.
    legend, left_out
        Filled in by whatever draws: the marks, and the parts of f that have none.
    """

    def __init__(
        self,
        fit: Fit,
        features: Sequence[str | int] | str | int | None,
        at: Mapping[str, object] | None,
    ) -> None:
        self.fit = fit
        self.function = fit.main_function
        self.view = _view(fit)
        self.layers = _layers(fit)
        self.resolution = fit.tol * fit.y_scale
        self.legend: Legend = {}
        self.left_out: list[str] = []
        self._orders: dict[int, Array] = {}
        names = fit.feature_names

        at = {} if at is None else at
        if not isinstance(at, Mapping):
            raise InputError(f"at must map features to values, as in {{{names[0]!r}: 1}}")
        typical = self.function.typical
        self.base = fit.domain.mean(axis=1) if typical is None else typical.copy()
        self.chosen = positions_of(at, names)
        for j, value in zip(self.chosen, at.values(), strict=True):
            self.base[j] = code_of(value, fit.features[j])
        if np.isnan(self.base).any() and not self.function.takes_missing:
            raise InputError("at holds a missing value, which this model cannot take")

        if features is None:
            used = (j for j, feature in enumerate(fit.features) if not feature.identifier)
            features = [j for j in used if j not in self.chosen] or self.chosen
        self.shown = positions_of(
            [features] if isinstance(features, str | int) else features, names
        )
        if not self.shown or len(set(self.shown)) < len(self.shown):
            raise InputError(
                f"features must name one or more features, each once, not {features!r}"
            )

        rows = fit.rows
        held = [j for j in self.chosen if self.levels(j) and j not in self.shown]
        if rows and held:  # other levels' rows say nothing of this slice
            kept = np.all(rows.X[:, held] == self.base[held], axis=1)
            rows = rows[kept] if kept.any() else None
        self.rows = rows and rows.at_most(_POOLED_ROWS)
        self.data = rows and rows.at_most(_MAX_DATA)
        self.pooled = bool(self.rows and need_pooling(self.rows, fit.family))

    @cached_property
    def fitted(self) -> Array:
        """The predictions at the `rows`."""
        assert self.rows is not None
        return self.predict(self.rows.X)

    @cached_property
    def fitted_data(self) -> Array:
        """Those at the `data`."""
        assert self.data is not None
        return self.predict(self.data.X)

    def levels(self, feature: int) -> Sequence[str]:
        """Return a category's levels. A number has none."""
        return self.fit.features[feature].levels or ()

    def points(self, features: Sequence[int], *values: Array) -> Array:
        """Return every combination of some features' values, the first fastest, on the slice."""
        points = np.tile(self.base, (math.prod(map(len, values)), 1))
        for j, grid in zip(features, np.meshgrid(*values), strict=True):
            points[:, j] = grid.ravel()
        return points

    def along(self, feature: int, n: int = LINE_POINTS) -> Array:
        """Return a category's levels as they are drawn, or about n values that resolve f."""
        if self.levels(feature):
            return self._levels_in_order(feature)
        low, high = self.view[feature]
        x: Array = np.linspace(low, high, n)
        landmarks = self.landmarks(feature)
        if len(landmarks):
            pieces = np.quantile(landmarks, np.linspace(0, 1, n // 2))
            x = np.union1d(x, pieces.clip(low, high))
        return x

    def placed(self, feature: int, x: Array) -> Array:
        """Return where values of a feature lie on its axis. An unseen level lies nowhere."""
        if not self.levels(feature):
            return x
        places = np.append(np.argsort(self.along(feature)), np.nan)
        return np.asarray(places[np.nan_to_num(x, nan=-1).round().astype(int)])

    def landmarks(self, feature: int) -> Array:
        """Return sorted values of a number that are close together where f has detail."""
        knots = self.function.knots(feature)
        if len(knots) or not self.data:
            return knots
        return np.unique(self.data.X[:, feature])

    def occupied(self, feature: int) -> Array:
        """Return places on a feature's axis that are spread like the rows, as far as is known."""
        x = self.data.X[:, feature] if self.data else self._like_rows(feature)
        x = self.placed(feature, x)
        x = x[~np.isnan(x)]
        return x if len(x) > 1 else self.placed(feature, self.along(feature))

    def _like_rows(self, feature: int) -> Array:
        tally = self.fit.tally()
        if not (tally and tally.tables):
            return self.landmarks(feature)
        curve = tally.tables[feature]
        shares = np.linspace(0, 1, LINE_POINTS)
        places = np.searchsorted(curve.weights.cumsum() / tally.weight, shares[1:-1])
        return np.asarray(curve.listings[0].values.take(places, mode="clip"))

    def _levels_in_order(self, feature: int) -> Array:
        if feature not in self._orders:
            codes = np.arange(len(self.levels(feature)), dtype=float)
            if len(codes) > _UNSORTED_LEVELS and not self.fit.features[feature].ordered:
                along = self.function.terms.get((feature,), self.function)
                codes = codes[np.argsort(along(self.points([feature], codes)), kind="stable")]
            self._orders[feature] = codes
        return self._orders[feature]

    def predict(self, points: Array) -> Array:
        """Return `function` on the scale of y."""
        return self.fit.main_prediction(points)

    def slice_label(self) -> str:
        """Say where the features that are not drawn stand."""
        features = self.fit.features
        places = [f"{features[j].name} = {features[j].spell(self.base[j])}" for j in self.chosen]
        drawn = len(self.shown) if len(self.shown) < 3 else 1  # in one panel
        if len(features) > len(places) + drawn or not places:
            places.append("other features typical")
        return ", ".join(places)


def across(scene: Scene, region: Region, feature: int) -> Array:
    """Return sorted values of a feature, which resolve even the region's small pieces."""
    ranges = [box[feature] for box in (region.box, *region.boxes)]
    each = max(LINE_POINTS // len(ranges), 3)
    even = np.unique([np.linspace(low, high, each) for low, high in ranges])
    return np.union1d(even, scene.along(feature, MAP_POINTS).clip(*region.box[feature]))


def _view(fit: Fit) -> Array:
    corners = np.hstack([fit.domain, *(each.box for each in fit.statements)])
    if fit.rows:
        corners = np.hstack([corners, fit.rows.X.T])
    low = np.nanmin(corners, axis=1)
    high = np.nanmax(corners, axis=1)
    margin = np.where(low == high, np.abs(low) / 10 + 0.5, 0.0)
    return np.column_stack([low - margin, high + margin])


def _layers(fit: Fit) -> list[Layer]:
    layers = []
    for statement, report, color in zip(fit.statements, fit.report.statements, cycle(_COLORS)):
        region = None
        if isinstance(statement, Statement):
            with suppress(InputError):  # a condition may be defined on its own mesh alone
                region = Region(statement, statement.box, fit.feature_names)
        layers.append(Layer(report.name, color, region, np.unique(report.binding, axis=0)))
    return layers
