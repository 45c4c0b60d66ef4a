"""Pictures of a fit. Importing this loads matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from kblp._model.fit import Fit
from kblp._model.plots.contours import draw_contours
from kblp._model.plots.curves import draw_curves
from kblp._model.plots.effects import draw_effects, strongest_terms
from kblp._model.plots.labels import Keys, add_legend
from kblp._model.plots.residuals import draw_residuals
from kblp._model.plots.scene import Scene
from kblp._util.errors import InputError

KINDS = ("slices", "effects", "residuals")
_PANELS_PER_ROW = 4
_WIDTH, _MAP_WIDTH, _HEIGHT = 3.5, 4.4, 3.0  # of a panel, in inches


def plot(
    fit: Fit,
    ax: Axes | Iterable[Axes] | None,
    features: Sequence[str | int] | str | int | None = None,
    at: Mapping[str, object] | None = None,
    kind: str | None = None,
) -> Axes | NDArray[np.object_]:
    """Draw what `Model.plot` describes."""
    scene, kind = Scene.of(fit, features, at), _kind(fit, kind, at)
    if kind == "effects":
        curves, pairs = strongest_terms(scene, every=features is not None or ax is not None)
        axes = _new_axes(len(curves), len(pairs)) if ax is None else _given_axes(ax, len(curves))
        keys = draw_effects(axes, scene, [*curves, *pairs][: len(axes)])
    elif kind == "residuals":
        against = [None] if features is None else scene.shown
        keys = draw_residuals(axes := _axes(ax, len(against)), scene, against)
    elif len(scene.shown) == 2 and not any(fit.features[j].levels for j in scene.shown):
        keys = draw_contours((axes := _axes(ax, 1))[0], scene)
    else:
        keys = draw_curves(axes := _axes(ax, len(scene.shown)), scene)
    _explain(axes, keys, own_figure=ax is None)
    return np.array(axes, dtype=object) if len(axes) > 1 else axes[0]


def _kind(fit: Fit, kind: str | None, at: object) -> str:
    """Choose the kind of picture, or check the user's choice."""
    if kind is None:
        f = fit.function
        several = len(fit.features) > 1 and not fit.outputs.several
        return "effects" if f.has_terms and not f.unsplit and several and at is None else "slices"
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}")
    if kind == "residuals" and fit.rows is None:
        raise InputError(
            "residuals need data, and a model file or a pickle holds none; pass the rows, as in "
            "plot(kind='residuals', X=X, y=y)"
        )
    if kind != "slices" and at is not None:
        raise InputError(f"'at' places a slice, so it does not go with the kind {kind!r}")
    return kind


def _explain(axes: list[Axes], keys: Keys, own_figure: bool) -> None:
    if not own_figure:  # the rest of that figure is the caller's
        add_legend(axes[-1], keys, loc="best")
    elif len(axes) > 1:
        add_legend(axes[0].figure, keys, loc="outside lower center", ncols=2, frameon=False)
    else:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.12)}
        add_legend(axes[0], keys, **below, ncols=2, frameon=False)


def _axes(ax: Axes | Iterable[Axes] | None, count: int) -> list[Axes]:
    return _new_axes(count) if ax is None else _given_axes(ax, count)


def _new_axes(count: int, maps: int = 0) -> list[Axes]:
    """Make panels in rows. Maps get a row of their own, since their labels take more room."""
    from matplotlib import pyplot  # only a figure of pyplot's shows in a window or a notebook

    rows = math.ceil(count / _PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    heights = [_HEIGHT * rows] + [_HEIGHT] * bool(maps)
    size = max(_WIDTH * columns, _MAP_WIDTH * maps), sum(heights) + 0.8
    figure = pyplot.figure(figsize=(7.0, 5.5) if count == 1 else size, layout="constrained")
    parts = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    grid = parts[0].subgridspec(rows, columns)
    cells = [grid[k] for k in range(count)]
    if maps:
        row = parts[1].subgridspec(1, max(maps, 2))
        cells += [row[k] for k in range(maps)]
    return [figure.add_subplot(cell) for cell in cells]


def _given_axes(ax: Axes | Iterable[Axes], count: int) -> list[Axes]:
    axes = list(np.array(list(ax) if isinstance(ax, Iterable) else [ax], dtype=object).flat)
    if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
        wanted = (
            "one matplotlib Axes" if count == 1 else f"{count} matplotlib Axes, one per feature"
        )
        raise InputError(f"ax must be {wanted}; leave it out to get a new figure")
    return axes
