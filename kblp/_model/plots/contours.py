"""f over two features, with the regions of the knowledge."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patheffects import withTickedStroke
from matplotlib.ticker import MaxNLocator

from kblp._model.plots import marks
from kblp._model.plots.labels import set_plain
from kblp._model.plots.scales import label_axis
from kblp._model.plots.scene import LINE_POINTS, MAP_POINTS, Layer, Scene, across
from kblp._rules.regions.region import Region
from kblp._util.errors import InputError

_WIDTH = 1.3  # of an outline, in points
_LINES = ("-", "--", "-.", ":")  # an outline shows through the gaps in a later one on top of it
_MAX_DOTS = 500  # more would hide the colours
# Without its darkest end, on which the knowledge could not be seen.
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.0, 0.8, 256)))


def draw_contours(ax: Axes, scene: Scene) -> None:
    """Draw filled contours of f, and the data in the colours of their own values."""
    shown = list(scene.shown)
    x, y = (scene.along(j, MAP_POINTS) for j in shown)
    heights = scene.predict(scene.points(shown, x, y)).reshape(len(y), len(x))
    margin = scene.resolution
    levels = MaxNLocator(14).tick_values(heights.min() - margin, heights.max() + margin)
    filled = ax.contourf(x, y, heights, levels, cmap=_SHADES, gid="f")
    ax.contour(x, y, heights, levels, colors="0.3", linewidths=0.3, linestyles="solid")
    set_plain(ax.figure.colorbar(filled, ax=ax).ax.yaxis.label, scene.fit.quantity)
    if scene.data:
        rows = scene.data.at_most(_MAX_DOTS)
        x, y = rows.X[:, shown].T
        colors = filled.to_rgba(rows.y)
        label = "data" if rows is scene.data else f"{_MAX_DOTS} rows of the data"
        if scene.pooled:  # one row's y is far off the scale, so it shows only on which side of f
            colors = _SHADES(1.0 * (rows.y > scene.predict(rows.X)))
            label += ", dark if above f"
        marks.draw_dots(ax, scene, x, y, rows.weights, label, c=colors, edgecolors="0.1", lw=0.5)
    lines = cycle(_LINES)
    for layer in scene.layers:
        if layer.region is None:
            marks.explain_as_dot(scene, layer)
        else:
            _draw_region(ax, scene, layer, layer.region, lines)
    if len(scene.base) == 2:
        for layer in scene.layers:
            marks.mark_binding(ax, scene, layer, *layer.binding[:, shown].T)
    else:  # the binding points lie off the slice
        set_plain(ax.title, f"with {scene.slice_label()}")
    ax.use_sticky_edges = False  # so that what lies on the edge of the view shows in full
    ax.margins(0.02)
    label_axis(ax, scene, shown[0])
    label_axis(ax, scene, shown[1], "y")


def _draw_region(
    ax: Axes, scene: Scene, layer: Layer, region: Region, lines: Iterator[str]
) -> None:
    """Outline the parts that have area, and dot those that are lines or points."""
    shown = list(scene.shown)
    thin = [
        piece
        for piece in region.pieces
        if piece.nonlinear_equalities or not set(shown) <= set(piece.free)
    ]
    if len(thin) < len(region.pieces):
        with suppress(InputError):  # a condition may be defined on its own mesh alone
            _outline(ax, scene, layer, region, lines)
    sample = region.sample(2 * LINE_POINTS)
    points = np.tile(scene.base, (len(sample), 1))
    points[:, shown] = sample[:, shown]
    if layer in scene.legend or len(scene.base) > 2:  # else even a part with area must be dotted
        on_thin = np.zeros(len(points), dtype=bool)
        for piece in thin:
            on_thin |= piece.contains(points)
        points = points[on_thin]
    size = 60 if len(np.unique(points, axis=0)) < 10 else 7
    x, y = points[:, shown].T
    ax.scatter(x, y, size, layer.color, lw=0, zorder=2.5, gid="region")
    if len(points):
        marks.explain_as_dot(scene, layer)


def _outline(ax: Axes, scene: Scene, layer: Layer, region: Region, lines: Iterator[str]) -> None:
    """Draw the contour g = 0, unless the grid misses the region or that fills the picture."""
    shown = list(scene.shown)
    where = region.statement.where
    x, y = (across(scene, region, feature) for feature in shown)
    points = scene.points(shown, x, y)
    g = np.full(len(points), -1.0) if where is None else where(points).max(axis=1)
    if not (g < 0).any():
        return
    fills = np.ptp(region.box[shown], axis=1) >= np.ptp(scene.view[shown], axis=1)
    if fills.all() and (g <= 0).all():
        marks.explain_as_dot(scene, layer)
        return
    line = next(lines)
    # One more row and column on each side, of no width, close the outline along the box.
    closed = (
        np.pad(x, 1, mode="edge"),
        np.pad(y, 1, mode="edge"),
        np.pad(g.reshape(len(y), len(x)), 1, constant_values=1.0),
    )
    outline = ax.contour(*closed, [0.0], colors=layer.color, zorder=4.5, gid="region")
    comb = [withTickedStroke(spacing=9, angle=-90, length=0.45, linewidth=0.8)]  # points inwards
    outline.set(linewidth=_WIDTH, linestyle=line, path_effects=comb)
    sample = Line2D([], [], color=layer.color, lw=_WIDTH, ls=line, path_effects=comb)
    scene.legend[layer] = sample, layer.name
