"""What every kind of picture needs to know about a fit."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kblp._components.function import Function
from kblp._data.features import positions_of
from kblp._data.rows import Rows, at_most
from kblp._data.tables import code_of
from kblp._model.fit import Fit
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._util.errors import InputError
from kblp._util.numerics import Array

# Colours that stand out from the curve, the data and the contours, also without colour vision.
_COLORS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7b3294", "#8c510a", "#56b4e9")
MAX_BINDING = 200
_MAX_DATA = 5000


@dataclass(frozen=True, eq=False)
class Layer:
    """One statement as it is drawn. Its region is None if only the mesh's report is known."""

    name: str
    color: str
    region: Region | None
    binding: Array  # (k, d)


@dataclass(frozen=True, eq=False)
class Scene:
    """A fit, and the part of it to draw.

    Attributes
    ----------
    view
        A box (d, 2) round the data and the knowledge.
    shown
        The features to draw along.
    base, chosen
        The point (d,) that slices pass through, and the features of it that the user set.
    data
        Few enough rows to draw.
    """

    fit: Fit
    view: Array
    shown: tuple[int, ...]
    base: Array
    chosen: tuple[int, ...]
    data: Rows | None
    layers: tuple[Layer, ...]

    @classmethod
    def of(
        cls,
        fit: Fit,
        features: Sequence[str | int] | str | int | None,
        at: Mapping[str, object] | None,
    ) -> "Scene":
        """Collect what there is to draw."""
        rows, names = fit.rows, fit.feature_names
        corners = np.hstack(
            [fit.domain, *(each.box for each in fit.statements), *([rows.X.T] if rows else [])]
        )
        view = np.column_stack([np.nanmin(corners, axis=1), np.nanmax(corners, axis=1)])
        constant = view[:, 0] == view[:, 1]
        view[constant] += np.outer(np.abs(view[constant, 0]) / 10 + 0.5, (-1, 1))
        if not isinstance(at := {} if at is None else at, Mapping):
            raise InputError(f"at must map features to values, as in {{{names[0]!r}: 1}}")
        typical = fit.main_function.typical
        base = fit.domain.mean(axis=1) if typical is None else typical.copy()
        chosen = positions_of(at, names)
        for j, value in zip(chosen, at.values(), strict=True):
            base[j] = code_of(value, fit.features[j])
        if np.isnan(base).any() and not fit.function.takes_missing:
            raise InputError("at holds a missing value, which a kernel model cannot take")
        if features is None:
            used = [j for j, feature in enumerate(fit.features) if not feature.identifier]
            features = [j for j in used if j not in chosen] or chosen
        shown = positions_of([features] if isinstance(features, str | int) else features, names)
        if not shown or len(set(shown)) < len(shown):
            raise InputError(
                f"features must name one or more features, each once, not {features!r}"
            )
        held = [j for j in chosen if fit.features[j].levels and j not in shown]
        if rows and held:  # other levels' rows say nothing of this slice
            kept = np.asarray((rows.X[:, held] == base[held]).all(axis=1))
            rows = rows[kept] if kept.any() else None
        layers = tuple(_layer(fit, k) for k in range(len(fit.statements)))
        return cls(fit, view, shown, base, chosen, rows and rows.at_most(_MAX_DATA), layers)

    def points(self, features: Sequence[int], *values: Array) -> Array:
        """Return every combination of some features' values, the first fastest, on the slice."""
        points = np.tile(self.base, (math.prod(map(len, values)), 1))
        for j, grid in zip(features, np.meshgrid(*values), strict=True):
            points[:, j] = grid.ravel()
        return points

    def along(self, feature: int, n: int) -> Array:
        """Return a category's levels, or about n values that also resolve a spline's pieces."""
        if levels := self.fit.features[feature].levels:
            return np.arange(len(levels), dtype=float)
        low, high = self.view[feature]
        x: Array = np.linspace(low, high, n)
        knots = self.function.knots(feature)
        if len(knots):
            pieces = np.interp(np.linspace(0, len(knots) - 1, n // 2), range(len(knots)), knots)
            x = np.union1d(x, np.clip(pieces, low, high))
        return x

    @property
    def function(self) -> Function:
        """f on the link's scale; for several quantiles, the middle one."""
        return self.fit.main_function

    def predict(self, points: Array) -> Array:
        """Return the fit on the scale of y; for several quantiles, the middle one."""
        return self.fit.drawn(self.function, points)


def ticks(region: Region, feature: int, n: int) -> Array:
    """Return about n sorted values of a feature, which resolve even the region's small pieces."""
    boxes = (region.box, *region.boxes)
    each = max(math.ceil(n / len(boxes)), 3)
    return np.unique([np.linspace(box[feature, 0], box[feature, 1], each) for box in boxes])


def _layer(fit: Fit, index: int) -> Layer:
    statement = fit.statements[index]
    report = fit.report.statements[index]
    region = None
    if isinstance(statement, Statement):
        with suppress(InputError):  # a condition may be defined on its own mesh alone
            region = Region(statement, statement.box, fit.feature_names)
    binding = np.unique(report.binding, axis=0)
    color = _COLORS[index % len(_COLORS)]
    return Layer(report.name, color, region, binding[at_most(MAX_BINDING, len(binding))])
