"""f along one feature, on the scale of y, with its data and its knowledge."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from kblp._model.intervals import interval
from kblp._model.plots import marks
from kblp._model.plots.pools import Pools
from kblp._model.plots.scene import Scene
from kblp._model.plots.zones import Zones
from kblp._util.numerics import or_one

# The share of the weight that may fall off each edge: a large table's freaks, and rare levels.
_OFF_PANEL = 0.002
_POOLS_OFF_PANEL = 0.02


def draw_curves(axes: Sequence[Axes], scene: Scene, features: Sequence[int]) -> None:
    """Draw f along some features, all on one scale."""
    fit = scene.fit
    panels = [marks.Panel(ax, scene, j, fit.quantity) for ax, j in zip(axes, features, strict=True)]
    for panel in panels:
        _draw_fit(panel)
        _draw_rows(panel)
    zones = [Zones(panel.ax, scene, panel.feature) for panel in panels]
    limits = _limits(*marks.extent(panels), zones, scene.resolution)
    for each in zones:
        each.draw(limits)
    if len(fit.features) > 1:  # the binding points lie off the slices
        return
    for layer in scene.layers:
        marks.explain_as_dot(scene, layer)
    if not fit.outputs.several:  # the report does not say which output a point holds
        for layer in scene.layers:
            y = scene.predict(layer.binding)
            marks.mark_binding(axes[0], scene, layer, scene.placed(0, layer.binding[:, 0]), y)


def swing(scene: Scene, feature: int) -> float:
    """Return how much f varies along a feature's slice, where the rows are."""
    x = scene.along(feature)
    heights = scene.predict(scene.points([feature], x))
    return float(np.interp(scene.occupied(feature), scene.placed(feature, x), heights).std())


def _draw_rows(panel: marks.Panel) -> None:
    """Draw the rows, or their pools. A pool's residual is added to the slice, through the link."""
    scene = panel.scene
    j = panel.feature
    if not (scene.rows and scene.data):
        return
    if not scene.pooled:
        rows = scene.data
        x = marks.jittered(scene, j, rows.X)
        marks.draw_dots(panel.ax, scene, x, rows.y, rows.weights, "data")
        panel.frame(rows.y, rows.weights, _OFF_PANEL)
        return
    rows = scene.rows
    link = scene.fit.family.link
    x = scene.placed(j, rows.X[:, j])
    along = scene.along(j)
    on_slice = np.interp(x, scene.placed(j, along), scene.predict(scene.points([j], along)))
    pools = Pools.along(rows, x, panel.categorical)
    slope, own_slope = (pools.means(link.slopes(each)[0]) for each in (on_slice, scene.fitted))
    residuals = pools.means(rows.y - scene.fitted) * slope / or_one(own_slope)
    y = (pools.means(on_slice) + residuals).clip(link.low, link.high)
    moved = ", adjusted for the other features" * (len(scene.base) > 1)
    marks.draw_pools(panel.ax, scene, pools, x, y, f"pooled data{moved}")
    panel.frame(y, pools.weights, _POOLS_OFF_PANEL)


def _draw_fit(panel: marks.Panel) -> None:
    """Draw f with its band, or each of several outputs."""
    scene = panel.scene
    fit = scene.fit
    x = scene.along(panel.feature)
    label = f"f, with {scene.slice_label()}"
    if len(fit.features) == 1:
        label = "f"
    if len(fit.features) == 1 and not panel.categorical:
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
