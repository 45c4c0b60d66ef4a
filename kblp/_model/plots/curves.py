"""f along one feature, on the scale of y, with its data and its knowledge."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from kblp._model.intervals import interval
from kblp._model.plots import marks
from kblp._model.plots.scene import Scene
from kblp._model.plots.zones import Zones


def draw_curves(axes: Sequence[Axes], scene: Scene) -> None:
    """Draw f along each feature that is shown, all on one scale."""
    fit = scene.fit
    rows = scene.data
    heights = list(rows.y) if rows else []
    zones = []
    for ax, j in zip(axes, scene.shown, strict=True):
        panel = marks.Panel(ax, scene, j, fit.target_name)
        _draw_fit(panel)
        if rows:
            marks.draw_dots(
                ax, scene, marks.jittered(scene, j, rows.X), rows.y, rows.weights, "data"
            )
        heights += panel.heights
        zones.append(Zones(ax, scene, j))
    limits = _limits(np.nanmin(heights), np.nanmax(heights), zones, scene.resolution)
    for each in zones:
        each.draw(limits)
    if len(fit.features) > 1:  # the binding points lie off the slices
        return
    for layer in scene.layers:
        marks.explain_as_dot(scene, layer)
    if not fit.outputs.several:  # the report does not say which output a point holds
        for layer in scene.layers:
            y = scene.predict(layer.binding)
            marks.mark_binding(axes[0], scene, layer, layer.binding[:, 0], y)


def _draw_fit(panel: marks.Panel) -> None:
    """Draw f with its band, or each of several outputs."""
    scene = panel.scene
    fit = scene.fit
    x = scene.along(panel.feature)
    label = f"f, with {scene.slice_label()}"
    if len(fit.features) == 1:
        label = "f"
        x = np.union1d(x, np.clip(scene.function.spikes, *scene.view[0]))  # even a narrow one's tip
    points = scene.points([panel.feature], x)
    if fit.outputs.several:
        colors = colormaps["viridis"](np.linspace(0.08, 0.77, len(fit.outputs)))
        outputs = list(zip(fit.predictions, fit.outputs.names, colors, strict=True))
        for each, name, color in reversed(outputs):  # so that the legend has the highest on top
            panel.curve(x, each(points), name, color, 2 if each is fit.main_prediction else 1.3)
        return
    panel.curve(x, scene.predict(points), label)
    if fit.assessment().uncertainty:
        panel.band(x, *interval(fit, points, marks.COVERAGE, "mean").T)


def _limits(low: float, high: float, zones: list[Zones], resolution: float) -> tuple[float, float]:
    """Frame some heights, the nearest part of each bound unless that is far off, and the signs."""
    reach = high - low or abs(high) or 1.0
    shown = [low, high]
    for panel in zones:
        for bound in panel.bounds:
            distance = np.nan_to_num(np.abs(bound.y - bound.y.clip(low, high)), nan=np.inf)
            if distance.min() <= reach:
                shown.append(bound.y[distance.argmin()])
    margin = 0.08 * max(np.ptp(shown), resolution)
    top = max(shown) + margin
    foot = max(panel.foot for panel in zones)
    return top - (top - min(shown) + margin) / (1 - foot), top
