"""f over two features, with the regions of the knowledge."""

from contextlib import suppress
from itertools import cycle

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kblp._model.plots import marks
from kblp._model.plots.labels import set_plain
from kblp._model.plots.scene import LINE_POINTS, MAP_POINTS, Layer, Scene, across
from kblp._rules.regions.region import Region
from kblp._util.errors import InputError

_WIDTH = 1.6  # of an outline, in points
# Each region's hatching and line. An outline shows through the gaps in a later one on top of it.
_STYLES = (("//", "-"), ("\\\\", "--"), ("||", "-."), ("..", ":"))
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
    set_plain(ax.figure.colorbar(filled, ax=ax).ax.yaxis.label, scene.fit.target_name)
    rows = scene.data
    if rows:
        x, y = rows.X[:, shown].T
        colors = filled.to_rgba(rows.y)
        marks.draw_dots(ax, scene, x, y, rows.weights, "data", c=colors, edgecolors="0.1", lw=0.5)
    styles = cycle(_STYLES)
    for layer in scene.layers:
        if layer.region is None:
            marks.explain_as_dot(scene, layer)
        else:
            _draw_region(ax, scene, layer, layer.region, next(styles))
    if len(scene.base) == 2:
        for layer in scene.layers:
            marks.mark_binding(ax, scene, layer, *layer.binding[:, shown].T)
    else:  # the binding points lie off the slice
        set_plain(ax.title, f"with {scene.slice_label()}")
    ax.use_sticky_edges = False  # so that what lies on the edge of the view shows in full
    ax.margins(0.02)
    marks.label_axis(ax, scene, shown[0])
    marks.label_axis(ax, scene, shown[1], "y")


def _draw_region(
    ax: Axes, scene: Scene, layer: Layer, region: Region, style: tuple[str, str]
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
            _outline(ax, scene, layer, region, style)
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


def _outline(ax: Axes, scene: Scene, layer: Layer, region: Region, style: tuple[str, str]) -> None:
    """Draw the contour g = 0 and add it to the legend, unless the grid misses the region."""
    shown = list(scene.shown)
    where = region.statement.where
    x, y = (across(region, feature) for feature in shown)
    points = scene.points(shown, x, y)
    g = np.full(len(points), -1.0) if where is None else where(points).max(axis=1)
    if not (g < 0).any():
        return
    # One more row and column on each side, of no width, close the outline along the box.
    closed = (
        np.pad(x, 1, mode="edge"),
        np.pad(y, 1, mode="edge"),
        np.pad(g.reshape(len(y), len(x)), 1, constant_values=1.0),
    )
    # Hatching leaves the colours of f true. Over the whole picture it would say nothing.
    wide = np.ptp(region.box[shown], axis=1) > 0.9 * np.ptp(scene.view[shown], axis=1)
    pattern, line = style
    hatch = None if (g <= 0).all() and wide.all() else pattern
    inside = ax.contourf(*closed, [2 * g.min(), 0.0], colors="none", hatches=[hatch], zorder=2)
    inside.set(edgecolor=to_rgba(layer.color, 0.6), linewidth=0)
    outline = ax.contour(*closed, [0.0], colors=layer.color, zorder=2.5, gid="region")
    outline.set(linewidth=_WIDTH, linestyle=line)
    sample = Patch(facecolor="none", edgecolor=layer.color, hatch=hatch, lw=_WIDTH, ls=line)
    scene.legend[layer] = sample, layer.name
