"""What every kind of picture needs to know about a fit."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kblp._knowledge.regions.region import Region
from kblp._model.fit import Fit
from kblp._model.plots.labels import Keys
from kblp._util.errors import InputError
from kblp._util.inputs import Array

# Colours that stand out from the curve, the data and the contours, also without colour vision.
_COLORS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#7b3294", "#8c510a", "#56b4e9")
_MAX_BINDING = 200
_MAX_DATA = 5000


@dataclass(frozen=True, eq=False)
class Layer:
    """One statement as it is drawn. Its region is None if only the mesh's report is known."""

    name: str
    color: str
    region: Region | None
    binding: Array  # (k, d)

    def dot(self) -> Line2D:
        """Return the legend's sample for a statement that is drawn as points."""
        return Line2D([], [], color=self.color, marker=".", linestyle="")


@dataclass(frozen=True, eq=False)
class Scene:
    """A fit, with a box (d, 2) round its data and its knowledge, and few enough points to draw."""

    fit: Fit
    view: Array
    data: tuple[Array, Array] | None
    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, fit: Fit) -> "Scene":
        """Collect what there is to draw."""
        corners = np.hstack([fit.domain, *fit.boxes, *([fit.data[0].T] if fit.data else [])])
        view = np.column_stack([corners.min(axis=1), corners.max(axis=1)])
        constant = view[:, 0] == view[:, 1]
        view[constant] += np.outer(np.abs(view[constant, 0]) / 10 + 0.5, (-1, 1))
        data = fit.data and (_thinned(fit.data[0], _MAX_DATA), _thinned(fit.data[1], _MAX_DATA))
        return cls(fit, view, data, tuple(_layer(fit, k) for k in range(len(fit.statements))))


def ticks(region: Region, feature: int, n: int) -> Array:
    """Return about n sorted values of a feature, which resolve even the region's small pieces."""
    boxes = (region.box, *region.boxes)
    each = max(math.ceil(n / len(boxes)), 3)
    return np.unique([np.linspace(box[feature, 0], box[feature, 1], each) for box in boxes])


def mark_binding(ax: Axes, layer: Layer, x: Array, y: Array) -> Keys:
    """Ring the points at which a statement holds f in place."""
    if not len(x):
        return {}
    ring: dict[str, Any] = {"marker": "o", "ls": "", "markerfacecolor": "none", "mew": 1.4}
    size = 7 if len(x) < _MAX_BINDING / 4 else 4.5
    ax.plot(x, y, color=layer.color, markersize=size, zorder=5, gid="binding", **ring)
    return {"binding": (Line2D([], [], color="0.3", **ring), "binding points")}


def _layer(fit: Fit, index: int) -> Layer:
    statement, report, region = fit.statements[index], fit.report.statements[index], None
    if statement is not None:
        with suppress(InputError):  # a condition may be defined on its own mesh alone
            region = Region(statement, fit.boxes[index], fit.feature_names)
    binding = _thinned(np.unique(report.binding, axis=0), _MAX_BINDING)
    return Layer(report.name, _COLORS[index % len(_COLORS)], region, binding)


def _thinned(rows: Array, most: int) -> Array:
    """Keep the same rows of all arrays of one length. A stride would draw stripes on a grid."""
    if len(rows) <= most:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]
