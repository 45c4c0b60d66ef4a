"""Pictures of a fit. Importing this loads matplotlib."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from kblp._model.fit import Fit
from kblp._model.plots.contours import draw_contours
from kblp._model.plots.curves import draw_curves
from kblp._model.plots.labels import add_legend
from kblp._model.plots.scene import Scene
from kblp._util.errors import InputError

_SLICES_PER_ROW = 4


def plot(fit: Fit, ax: Axes | Iterable[Axes] | None) -> Axes | NDArray[np.object_]:
    """Draw a curve, contours, or a slice per feature, as `Model.plot` describes."""
    features = len(fit.feature_names)
    count = features if features > 2 else 1
    axes = _new_axes(count) if ax is None else _given_axes(ax, count)
    scene = Scene.of(fit)
    keys = draw_contours(axes[0], scene) if features == 2 else draw_curves(axes, scene)
    if ax is not None:  # the rest of that figure is the caller's
        add_legend(axes[-1], keys, loc="best")
    elif features > 2:
        add_legend(axes[0].figure, keys, loc="outside lower center", ncols=2, frameon=False)
    else:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.12)}
        add_legend(axes[0], keys, **below, ncols=2, frameon=False)
    return np.array(axes, dtype=object) if features > 2 else axes[0]


def _new_axes(count: int) -> list[Axes]:
    from matplotlib import pyplot  # only a figure of pyplot's shows in a window or a notebook

    rows = math.ceil(count / _SLICES_PER_ROW)
    columns = math.ceil(count / rows)
    size = (7.0, 5.5) if count == 1 else (3.3 * columns, 2.7 * rows + 0.8)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def _given_axes(ax: Axes | Iterable[Axes], count: int) -> list[Axes]:
    axes = list(np.array(list(ax) if isinstance(ax, Iterable) else [ax], dtype=object).flat)
    if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
        wanted = (
            "one matplotlib Axes" if count == 1 else f"{count} matplotlib Axes, one per feature"
        )
        raise InputError(f"ax must be {wanted}; leave it out to get a new figure")
    return axes
