"""f over two features, with the regions of the knowledge."""

from contextlib import suppress

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kblp._knowledge.regions.region import Region
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import Layer, Scene, mark_binding, ticks
from kblp._util.errors import InputError
from kblp._util.inputs import Array

_POINTS = 161
_OUTLINE_POINTS = 400
# Without its darkest end, on which the knowledge could not be seen.
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.0, 0.8, 256)))


def draw_contours(ax: Axes, scene: Scene) -> Keys:
    """Draw filled contours of f, and the data in the colours of their own values."""
    fit = scene.fit
    x, y = (np.linspace(low, high, _POINTS) for low, high in scene.view)
    heights = fit.function(_grid(x, y)).reshape(len(y), len(x))
    margin = 1e-6 * fit.y_scale  # keeps the rounding errors of a flat fit from becoming contours
    levels = MaxNLocator(14).tick_values(heights.min() - margin, heights.max() + margin)
    filled = ax.contourf(x, y, heights, levels, cmap=_SHADES, gid="f")
    ax.contour(x, y, heights, levels, colors="0.3", linewidths=0.3, linestyles="solid")
    set_plain(ax.figure.colorbar(filled, ax=ax).ax.yaxis.label, fit.target_name)
    keys: Keys = {}
    if scene.data:
        X, values = scene.data
        size, edge = (24, 0.6) if len(X) < 300 else (9, 0.3)
        colors = filled.to_rgba(values)
        ax.scatter(X[:, 0], X[:, 1], size, colors, edgecolors="0.1", lw=edge, zorder=4, gid="data")
        keys["data"] = Line2D([], [], ls="", marker="o", ms=5, mfc=_SHADES(0.5), mec="0.1"), "data"
    for layer in scene.layers:
        keys[layer] = _draw_region(ax, layer, scene.view), layer.name
    for layer in scene.layers:
        keys |= mark_binding(ax, layer, *layer.binding.T)
    padded = scene.view + np.ptp(scene.view, axis=1)[:, None] * (-0.02, 0.02)
    ax.set(xlim=padded[0], ylim=padded[1])
    set_plain(ax.xaxis.label, fit.feature_names[0])
    set_plain(ax.yaxis.label, fit.feature_names[1])
    return keys


def _grid(x: Array, y: Array) -> Array:
    return np.column_stack([axis.ravel() for axis in np.meshgrid(x, y)])


def _draw_region(ax: Axes, layer: Layer, view: Array) -> Artist:
    """Outline the parts that have area, and dot those that are lines or points."""
    if (region := layer.region) is None:
        return layer.dot()
    thin = [piece for piece in region.pieces if piece.curved or len(piece.free) < 2]
    outlined = None
    with suppress(InputError):  # a condition may be defined on its own mesh alone
        if len(thin) < len(region.pieces):
            outlined = _outline(ax, region, layer.color, view)
    points = region.sample(_OUTLINE_POINTS * 2)
    if outlined is not None:
        on_thin = np.zeros(len(points), dtype=bool)
        for piece in thin:
            on_thin |= piece.contains(points)
        points = points[on_thin]
    size = 60 if len(np.unique(points, axis=0)) < 10 else 7
    ax.scatter(points[:, 0], points[:, 1], size, layer.color, lw=0, zorder=3, gid="region")
    return outlined or layer.dot()


def _outline(ax: Axes, region: Region, color: str, view: Array) -> Patch | None:
    """Draw the contour g = 0. Return None if the region slips through the grid."""
    x, y = (ticks(region, feature, _OUTLINE_POINTS) for feature in (0, 1))
    points, where = _grid(x, y), region.statement.where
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
    everywhere = (g <= 0).all() and (np.ptp(region.box, axis=1) > 0.9 * np.ptp(view, axis=1)).all()
    hatch = None if everywhere else "//"
    inside = ax.contourf(*closed, [2 * g.min(), 0.0], colors="none", hatches=[hatch], zorder=2)
    inside.set(edgecolor=to_rgba(color, 0.6), linewidth=0)
    ax.contour(*closed, [0.0], colors=color, linewidths=1.6, zorder=3, gid="region")
    return Patch(facecolor="none", edgecolor=color, hatch=hatch, linewidth=1.6)
