"""f along one feature, on the scale of y, with its data and its knowledge."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from kblp._model.answers import interval
from kblp._model.plots import marks
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import Scene
from kblp._model.plots.zones import draw_zones, height_range, zones_of
from kblp._util.numerics import Array

_POINTS = 600


def draw_curves(axes: Sequence[Axes], scene: Scene) -> Keys:
    """Draw f along each feature that is shown, all on one scale."""
    fit, rows, whole = scene.fit, scene.data, len(scene.base) == 1
    keys: Keys = {}
    heights = [rows.y] if rows else []
    for ax, j in zip(axes, scene.shown, strict=True):
        keys |= _draw_fit(ax, scene, j, heights)
        if rows:
            x = marks.jittered(scene, j, rows.X[:, j])
            keys |= marks.draw_dots(ax, x, rows.y, rows.weights, "data", whole)
        ax.margins(x=0.02)
        marks.label_axis(ax, scene, j)
        set_plain(ax.yaxis.label, fit.target_name)
    zones = [zones_of(scene, j) for j in scene.shown]
    limits = height_range(np.concatenate(heights), zones)
    for ax, panel in zip(axes, zones, strict=True):
        ax.set(xlim=ax.get_xlim(), ylim=limits)
        keys |= draw_zones(ax, panel, limits)
    if whole:  # otherwise the binding points lie off the slices
        for layer in scene.layers:
            keys.setdefault(layer, (marks.layer_dot(layer), layer.name))
        for layer in scene.layers if not fit.outputs.several else ():
            keys |= marks.mark_binding(
                axes[0], layer, layer.binding[:, 0], scene.predict(layer.binding)
            )
    return keys


def _draw_fit(ax: Axes, scene: Scene, j: int, heights: list[Array]) -> Keys:
    """Draw f with its band, or each quantile, and add to the `heights` that must show."""
    fit, x, whole = scene.fit, scene.along(j, _POINTS), len(scene.base) == 1
    if whole:  # draw even a narrow spike to its tip
        x = np.union1d(x, np.clip(scene.function.spikes, *scene.view[0]))
    points = scene.points([j], x)
    keys: Keys = {}
    if fit.outputs.several:
        for level, f in reversed(list(zip(fit.family.quantiles, fit.functions, strict=True))):
            heights.append(y := fit.drawn(f, points))
            style = {
                "color": colormaps["viridis"](0.85 * level),
                "lw": 2 if f is scene.function else 1.3,
            }
            keys[level] = marks.draw_curve(ax, scene, j, x, y, **style), f"quantile {level:g}"
        return keys
    heights.append(y := scene.predict(points))
    label = "f" if whole else f"f, with {marks.slice_label(scene)}"
    keys["f"] = marks.draw_curve(ax, scene, j, x, y), label
    if fit.assessment().uncertainty:
        low, high = interval(fit, points, marks.LEVEL, "mean", None).T
        heights.append(np.array([np.quantile(low, 0.1), np.quantile(high, 0.9)]))
        keys |= marks.draw_band(ax, scene, j, x, low, high)
    return keys
