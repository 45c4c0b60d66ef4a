"""f over two features, with the regions of the knowledge."""

from contextlib import suppress
from itertools import combinations

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.contour import ContourSet
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree

from kblp._model.plots import marks
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import Layer, Scene, ticks
from kblp._rules.regions.region import Region
from kblp._util.errors import InputError
from kblp._util.numerics import Array

_POINTS = 161
_OUTLINE_POINTS = 400
_WIDTH = 1.6  # of an outline, in points
_MAX_WIDTH = 7 * _WIDTH
_TOUCHING = 0.004  # outlines nearer than this share of the view cover each other
_HATCHES = ("//", "\\\\", "||", "..")
# Without its darkest end, on which the knowledge could not be seen.
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.0, 0.8, 256)))


def draw_contours(ax: Axes, scene: Scene) -> Keys:
    """Draw filled contours of f, and the data in the colours of their own values."""
    fit, shown, whole = scene.fit, list(scene.shown), len(scene.base) == 2
    x, y = (scene.along(j, _POINTS) for j in shown)
    heights = scene.predict(scene.points(shown, x, y)).reshape(len(y), len(x))
    margin = 1e-6 * fit.y_scale  # keeps the rounding errors of a flat fit from becoming contours
    levels = MaxNLocator(14).tick_values(heights.min() - margin, heights.max() + margin)
    filled = ax.contourf(x, y, heights, levels, cmap=_SHADES, gid="f")
    ax.contour(x, y, heights, levels, colors="0.3", linewidths=0.3, linestyles="solid")
    set_plain(ax.figure.colorbar(filled, ax=ax).ax.yaxis.label, fit.target_name)
    if not whole:
        set_plain(ax.title, f"with {marks.slice_label(scene)}")
    keys: Keys = {}
    if rows := scene.data:
        size, edge = (24, 0.6) if len(rows.y) < 300 else (9, 0.3)
        sizes, colors = size * marks.areas(rows.weights), filled.to_rgba(rows.y)
        X = rows.X[:, shown]
        ax.scatter(X[:, 0], X[:, 1], sizes, colors, edgecolors="0.1", lw=edge, zorder=4, gid="data")
        sample = Line2D([], [], ls="", marker="o", ms=5, mfc=_SHADES(0.5), mec="0.1")
        keys["data"] = sample, marks.weighted("data", rows.weights)
    outlines: list[ContourSet] = []
    for layer in scene.layers:
        if key := _draw_region(ax, scene, layer, outlines):
            keys[layer] = key, layer.name
    view = scene.view[shown]
    _widen_covered(outlines, np.ptp(view, axis=1))
    for layer in scene.layers if whole else ():  # otherwise the binding points lie off the slice
        keys |= marks.mark_binding(ax, layer, *layer.binding[:, shown].T)
    padded = view + np.ptp(view, axis=1)[:, None] * (-0.02, 0.02)
    ax.set(xlim=padded[0], ylim=padded[1])
    marks.label_axis(ax, scene, shown[0])
    marks.label_axis(ax, scene, shown[1], "y")
    return keys


def _draw_region(ax: Axes, scene: Scene, layer: Layer, outlines: list[ContourSet]) -> Artist | None:
    """Outline the parts that have area, and dot those that are lines or points."""
    if (region := layer.region) is None:
        return marks.layer_dot(layer)
    shown = list(scene.shown)
    thin = [
        piece
        for piece in region.pieces
        if piece.nonlinear_equalities or not set(shown) <= set(piece.free)
    ]
    outlined = None
    with suppress(InputError):  # a condition may be defined on its own mesh alone
        if len(thin) < len(region.pieces):
            outlined = _outline(ax, scene, region, layer.color, outlines)
    points = region.sample(_OUTLINE_POINTS * 2)
    if len(scene.base) > 2:
        points = np.where(np.isin(range(len(scene.base)), shown), points, scene.base)
    if outlined is not None or len(scene.base) > 2:
        on_thin = np.zeros(len(points), dtype=bool)
        for piece in thin:
            on_thin |= piece.contains(points)
        points = points[on_thin]
    size = 60 if len(np.unique(points, axis=0)) < 10 else 7
    x, y = points[:, shown].T
    ax.scatter(x, y, size, layer.color, lw=0, zorder=3, gid="region")
    return outlined or (marks.layer_dot(layer) if len(points) else None)


def _outline(
    ax: Axes, scene: Scene, region: Region, color: str, outlines: list[ContourSet]
) -> Patch | None:
    """Add the contour g = 0 to `outlines`. Return None if the region slips through the grid."""
    shown, where = list(scene.shown), region.statement.where
    x, y = (ticks(region, feature, _OUTLINE_POINTS) for feature in shown)
    points = scene.points(shown, x, y)
    g = np.full(len(points), -1.0) if where is None else where(points).max(axis=1)
    if not (g < 0).any():
        return None
    # One more row and column on each side, of no width, close the outline along the box.
    closed = (
        np.pad(x, 1, mode="edge"),
        np.pad(y, 1, mode="edge"),
        np.pad(g.reshape(len(y), len(x)), 1, constant_values=1.0),
    )
    # Hatching leaves the colours of f true. Over the whole picture it would say nothing.
    wide = np.ptp(region.box[shown], axis=1) > 0.9 * np.ptp(scene.view[shown], axis=1)
    hatch = None if (g <= 0).all() and wide.all() else _HATCHES[len(outlines) % len(_HATCHES)]
    inside = ax.contourf(*closed, [2 * g.min(), 0.0], colors="none", hatches=[hatch], zorder=2)
    inside.set(edgecolor=to_rgba(color, 0.6), linewidth=0)
    outlines.append(
        ax.contour(*closed, [0.0], colors=color, linewidths=_WIDTH, zorder=3, gid="region")
    )
    return Patch(facecolor="none", edgecolor=color, hatch=hatch, linewidth=_WIDTH)


def _widen_covered(outlines: list[ContourSet], extent: Array) -> None:
    """Make each outline wider than the later ones that run along it, so that it still shows."""
    trees = [KDTree(np.asarray(outline.get_paths()[0].vertices) / extent) for outline in outlines]
    widths = [_WIDTH] * len(outlines)
    for under, over in reversed(list(combinations(range(len(outlines)), 2))):
        gaps = trees[over].query(trees[under].data, distance_upper_bound=_TOUCHING)[0]
        if np.isfinite(gaps).mean() > 0.05:  # more than a crossing
            widths[under] = min(max(widths[under], widths[over] + 2 * _WIDTH), _MAX_WIDTH)
    for outline, width in zip(outlines, widths, strict=True):
        outline.set_linewidth(width)
