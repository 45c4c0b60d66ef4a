"""The terms of f, on the link's scale: curves, and maps of the strongest pairs."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from kblp._components.elimination import Scope
from kblp._data.rows import Rows
from kblp._families.links import IDENTITY
from kblp._model.plots import marks
from kblp._model.plots.labels import set_plain
from kblp._model.plots.pools import Pools
from kblp._model.plots.scales import label_axis
from kblp._model.plots.scene import MAP_POINTS, Scene
from kblp._util.numerics import Array
from kblp._util.wording import counted

_MAX_MAPS = 3  # as many as fit in a row
_SATURATED = 0.005  # the share of rows that may lie beyond the ends of a colour bar
_TAIL = 0.02  # the share of residuals that may fall off each edge, so that the curves show


def strength(scene: Scene, feature: int) -> float:
    """Return about the mean square of a feature's curve."""
    curve = scene.function.terms.get((feature,))
    return curve.strength if curve else 0.0


def strongest_pairs(scene: Scene) -> list[Scope]:
    """List the pairs of the features that are shown, as far as they get maps."""
    terms = scene.function.terms
    pairs: list[Scope] = [
        scope for scope in terms if len(scope) == 2 and set(scope) <= set(scene.shown)
    ]
    return sorted(pairs, key=lambda scope: -terms[scope].strength)[:_MAX_MAPS]


def draw_effects(axes: list[Axes], scene: Scene, curves: list[int], pairs: list[Scope]) -> None:
    """Draw the curves on one scale, so that their sizes compare, and pairs on any axes left."""
    link = scene.fit.family.link
    target = scene.fit.subject
    label = f"effect on {target}" if link == IDENTITY else f"effect on {link.name}({target})"
    panels = [marks.Panel(ax, scene, j, label) for ax, j in zip(axes, curves, strict=False)]
    for panel in panels:
        _draw_term(panel)
    low, high = marks.extent(panels)
    margin = 0.06 * (high - low) or 0.5
    for panel in panels:
        panel.ax.set_ylim(low - margin, high + margin)
    for ax, scope in zip(axes[len(curves) :], pairs, strict=False):
        _draw_map(ax, scene, scope)
    shown = set(scene.shown)
    interactions = [s for s in scene.function.terms if len(s) > 1 and set(s) <= shown]
    hidden = len(interactions) - len(axes[len(curves) :])
    if hidden:
        scene.left_out.append(f"{hidden} of {counted(len(interactions), 'interaction')}")
    scene.left_out += [component.summary for component in scene.function.unsplit]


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
    if not (scene.rows and scene.data):
        return
    if scene.pooled or scene.fit.family.link != IDENTITY:
        _draw_pooled_residuals(panel, scene.rows)
        return
    rows = scene.data
    partial = _term(scene, (j,), rows.X) + rows.y - scene.fitted_data
    x = marks.jittered(scene, j, rows.X)
    marks.draw_dots(ax, scene, x, partial, rows.weights, "partial residuals")
    panel.frame(partial, rows.weights, _TAIL)


def _draw_pooled_residuals(panel: marks.Panel, rows: Rows) -> None:
    """Draw the partial residuals of pools of rows, which are weighted as in IRLS."""
    scene = panel.scene
    j = panel.feature
    slope = np.maximum(scene.fit.family.link.slopes(scene.fitted)[0], np.finfo(float).tiny)
    x = scene.placed(j, rows.X[:, j])
    pools = Pools.along(replace(rows, weights=rows.weights * slope), x, panel.categorical)
    partial = pools.means(_term(scene, (j,), rows.X) + (rows.y - scene.fitted) / slope)
    marks.draw_pools(panel.ax, scene, pools, x, partial, "pooled partial residuals")
    panel.frame(partial, pools.weights, _TAIL)


def _draw_map(ax: Axes, scene: Scene, scope: Scope) -> None:
    """Draw a pair's term, with dots where the data are."""
    pair = scope[::-1] if scene.levels(scope[0]) else scope  # levels go in rows
    x, y = (scene.along(j, MAP_POINTS) for j in pair)
    values = _term(scene, scope, scene.points(pair, x, y)).reshape(len(y), len(x))
    x, y = map(scene.placed, pair, (x, y))
    # The colours are for where the rows are. An empty corner may be far beyond them.
    sizes = np.abs(_term(scene, scope, scene.data.X) if scene.data else values)
    norm = CenteredNorm(halfrange=float(np.quantile(sizes, 1 - _SATURATED)) or None)
    mesh = ax.pcolormesh(x, y, values, cmap="RdBu_r", norm=norm, rasterized=True, gid="pair")
    set_plain(ax.figure.colorbar(mesh, ax=ax, extend="both").ax.yaxis.label, "joint effect")
    if scene.data:
        x, y = (marks.jittered(scene, j, scene.data.X) for j in pair)
        ax.scatter(x, y, 3, "0.1", alpha=min(0.4, 10 / np.sqrt(len(x))), lw=0, gid="data")
    ax.set(xlim=scene.view[pair[0]], ylim=scene.view[pair[1]])
    label_axis(ax, scene, pair[0])
    label_axis(ax, scene, pair[1], "y")
