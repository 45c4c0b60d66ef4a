"""The terms of f, on the link's scale: curves, and maps of the strongest pairs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.patches import Patch
from numpy.typing import NDArray

from kblp._components.elimination import Scope
from kblp._data.rows import Rows
from kblp._families.links import IDENTITY
from kblp._model.plots import marks
from kblp._model.plots.labels import set_plain
from kblp._model.plots.scene import MAP_POINTS, Scene
from kblp._util.numerics import Array

# As many panels as fit on a screen.
_MAX_CURVES = 12
_MAX_MAPS = 3
_POOLED_ROWS = 100_000  # more would take longer, and hardly move the groups' means
_TAIL = 0.02  # the share of residuals that may fall off each edge, so that the curves show


def strongest_terms(scene: Scene, every: bool) -> tuple[list[int], list[Scope]]:
    """List the features whose curves to draw, or `every` one that is shown, and pairs of them."""
    strength = {scope: term.strength for scope, term in scene.function.terms.items()}
    ranked = sorted(scene.shown, key=lambda j: -strength.get((j,), 0.0))
    curves = [j for j in scene.shown if every or j in ranked[:_MAX_CURVES]]
    pairs: list[Scope] = [
        scope for scope in strength if len(scope) == 2 and set(scope) <= set(scene.shown)
    ]
    return curves, sorted(pairs, key=lambda scope: -strength[scope])[:_MAX_MAPS]


def draw_effects(axes: list[Axes], scene: Scene, curves: list[int], pairs: list[Scope]) -> None:
    """Draw the curves on one scale, so that their sizes compare, and pairs on any axes left."""
    link = scene.fit.family.link
    target = scene.fit.target_name
    label = f"effect on {target}" if link == IDENTITY else f"effect on {link.name}({target})"
    heights = []
    for ax, j in zip(axes, curves, strict=False):
        panel = marks.Panel(ax, scene, j, label)
        _draw_term(panel)
        heights += panel.heights
    margin = 0.06 * np.ptp(heights) or 0.5
    for ax in axes[: len(curves)]:
        ax.set_ylim(min(heights) - margin, max(heights) + margin)
    for ax, scope in zip(axes[len(curves) :], pairs, strict=False):
        _draw_map(ax, scene, scope, label)
    for component in scene.function.unsplit:
        scene.legend[component] = Patch(visible=False), f"not shown: {component.summary}"


def _term(scene: Scene, scope: Scope, points: Array) -> Array:
    term = scene.function.terms.get(scope)
    return term(points) if term else np.zeros(len(points))


def _draw_term(panel: marks.Panel) -> None:
    """Draw one feature's term, with its band, its value at NaN, and its partial residuals."""
    ax = panel.ax
    scene = panel.scene
    j = panel.feature
    x = scene.along(j)
    points = scene.points([j], x)
    values = _term(scene, (j,), points)
    ax.axhline(0, color="0.8", lw=0.8, zorder=1)
    panel.curve(x, values, "effect")
    uncertainty = scene.fit.assessment().uncertainty
    if (j,) in scene.function.terms and uncertainty and not scene.fit.outputs.several:
        panel.band(x, *uncertainty.band(points, values, marks.COVERAGE, (j,)).T)
    if j in scene.function.missing_differs():
        (height,) = _term(scene, (j,), scene.points([j], np.array([np.nan])))
        (mark,) = ax.plot(1, height, "<", transform=ax.get_yaxis_transform(), gid="missing")
        mark.set(color="#d55e00", ms=8, clip_on=False, zorder=5)
        scene.legend["missing"] = mark, "effect of a missing value"
        panel.heights.append(height)
    if not (scene.data and scene.fit.rows):
        return
    if scene.fit.family.link == IDENTITY:
        rows = scene.data
        x = marks.jittered(scene, j, rows.X)
        partial = _term(scene, (j,), rows.X) + rows.y - scene.predict(rows.X)
        marks.draw_dots(ax, scene, x, partial, rows.weights, "partial residuals")
    else:
        rows = scene.fit.rows.at_most(_POOLED_ROWS)
        known = rows.X[:, j] >= (0 if panel.categorical else -np.inf)
        if not known.any():
            return
        x, partial = _pooled_residuals(scene, j, rows[known])
        marks.draw_dots(ax, scene, x, partial, np.ones(len(x)), "pooled partial residuals")
    panel.heights.extend(np.quantile(partial, [_TAIL, 1 - _TAIL], method="nearest"))


def _pooled_residuals(scene: Scene, j: int, rows: Rows) -> tuple[Array, Array]:
    """Return the places and the partial residuals of groups of rows, weighted as in IRLS.

    Through a link one row's residual says little, as a 0 or a 1 does. A group is a level, or a
    range of x. The ranges are about equally informative, and their number follows Rice's rule.
    """
    x = rows.X[:, j]
    mean = scene.predict(rows.X)
    slope = np.maximum(scene.fit.family.link.slopes(mean)[0], np.finfo(float).tiny)
    information = rows.weights * slope
    groups: NDArray[np.number] = x
    if not scene.levels(j):
        shares = np.linspace(0, 1, round(2 * np.cbrt(len(x))), endpoint=False)[1:]
        edges = np.quantile(x, shares, weights=information, method="inverted_cdf")
        groups = np.searchsorted(edges, x)
    _, group = np.unique(groups, return_inverse=True)
    total = np.bincount(group, information)
    partial = information * _term(scene, (j,), rows.X) + rows.weights * (rows.y - mean)
    return np.bincount(group, information * x) / total, np.bincount(group, partial) / total


def _draw_map(ax: Axes, scene: Scene, scope: Scope, label: str) -> None:
    """Draw a pair's term, with dots where the data are."""
    pair = scope[::-1] if scene.levels(scope[0]) else scope  # levels go in rows
    x, y = (scene.along(j, MAP_POINTS) for j in pair)
    values = _term(scene, scope, scene.points(pair, x, y)).reshape(len(y), len(x))
    mesh = ax.pcolormesh(
        x, y, values, cmap="RdBu_r", norm=CenteredNorm(), rasterized=True, gid="pair"
    )
    set_plain(ax.figure.colorbar(mesh, ax=ax).ax.yaxis.label, f"joint {label}")
    if scene.data:
        x, y = (marks.jittered(scene, j, scene.data.X) for j in pair)
        ax.scatter(x, y, 3, "0.1", alpha=min(0.4, 10 / np.sqrt(len(x))), lw=0, gid="data")
    ax.set(xlim=scene.view[pair[0]], ylim=scene.view[pair[1]])
    marks.label_axis(ax, scene, pair[0])
    marks.label_axis(ax, scene, pair[1], "y")
