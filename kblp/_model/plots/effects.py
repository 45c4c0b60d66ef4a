"""The terms of a spline model, on the link's scale: curves, and maps of the strongest pairs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D

from kblp._components.elimination import Scope
from kblp._families.links import IDENTITY
from kblp._model.plots import marks
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import Scene
from kblp._util.numerics import Array, Indices

_MAX_CURVES, _MAX_MAPS = 12, 3
_CURVE_POINTS, _MAP_POINTS = 300, 80
_GROUPS, _ROWS_PER_GROUP = 30, 10
_GROUPED_ROWS = 100_000
_MAP_DOTS = 600
_TAIL = 0.02  # the share of residuals that may fall off each edge, so that the curves show


def strongest_terms(scene: Scene, every: bool) -> tuple[list[Scope], list[Scope]]:
    """List the curves to draw, or `every` one that is shown, and the pairs among them."""
    terms = scene.function.terms

    def strength(scope: Scope) -> float:
        return terms[scope].strength if scope in terms else 0.0

    curves: list[Scope] = [(j,) for j in scene.shown]
    kept = curves if every else sorted(curves, key=strength, reverse=True)[:_MAX_CURVES]
    pairs: list[Scope] = [s for s in terms if len(s) == 2 and set(s) <= set(scene.shown)]
    return [c for c in curves if c in kept], sorted(pairs, key=strength, reverse=True)[:_MAX_MAPS]


def draw_effects(axes: Sequence[Axes], scene: Scene, terms: Sequence[Scope]) -> Keys:
    """Draw each term in a panel. The curves share one scale, so that their sizes compare."""
    fit, heights = scene.fit, list[float]()
    keys: Keys = {}
    label = "effect on " + (
        fit.target_name
        if fit.family.link == IDENTITY
        else f"{fit.family.link.name}({fit.target_name})"
    )
    for ax, scope in zip(axes, terms, strict=True):
        if len(scope) == 1:
            keys |= _draw_curve(ax, scene, scope[0], heights)
            set_plain(ax.yaxis.label, label)
        else:
            _draw_map(ax, scene, scope, label)
    low, high = np.min(heights), np.max(heights)
    margin = 0.06 * (high - low) or 0.5
    for ax, scope in zip(axes, terms, strict=True):
        if len(scope) == 1:
            ax.set_ylim(low - margin, high + margin)
    return keys


def _term(scene: Scene, scope: Scope, points: Array) -> Array:
    term = scene.function.terms.get(scope)
    return term(points) if term else np.zeros(len(points))


def _draw_curve(ax: Axes, scene: Scene, j: int, heights: list[float]) -> Keys:
    """Draw one feature's term, and add to the `heights` that the panels must show."""
    f, x = scene.function, scene.along(j, _CURVE_POINTS)
    points = scene.points([j], x)
    values = _term(scene, (j,), points)
    ax.axhline(0, color="0.8", lw=0.8, zorder=1)
    marks.draw_curve(ax, scene, j, x, values)
    keys: Keys = {"f": (Line2D([], [], color=marks.BLUE, lw=2), "effect")}
    heights += [values.min(), values.max()]
    uncertainty = scene.fit.assessment().uncertainty
    if (j,) in f.terms and uncertainty and not scene.fit.outputs.several:
        low, high = uncertainty.band(points, values, marks.LEVEL, (j,)).T
        keys |= marks.draw_band(ax, scene, j, x, low, high)
        heights += [np.quantile(low, 0.1), np.quantile(high, 0.9)]
    if j in f.missing_differs():
        heights.append(gap := _term(scene, (j,), scene.points([j], np.array([np.nan])))[0])
        mark = ax.plot(
            1,
            gap,
            "<",
            color="#d55e00",
            ms=8,
            clip_on=False,
            zorder=5,
            gid="missing",
            transform=ax.get_yaxis_transform(),
        )
        keys["missing"] = mark[0], "effect of a missing value"
    if scene.data:
        x, partial, weights, label = _partial_residuals(scene, j)
        if len(x):
            keys |= marks.draw_dots(ax, x, partial, weights, label, alone=False)
            heights += np.quantile(partial, [_TAIL, 1 - _TAIL], method="nearest").tolist()
    marks.label_axis(ax, scene, j)
    return keys


def _partial_residuals(scene: Scene, j: int) -> tuple[Array, Array, Array, str]:
    """Return each dot's place, its term plus its residual, its weight, and what the dots are.

    Through a link one row's residual says little, as a 0 or a 1 does, so rows are pooled.
    """
    link, every = scene.fit.family.link, scene.fit.rows
    assert every is not None
    assert scene.data is not None
    rows = scene.data if link == IDENTITY else every.at_most(_GROUPED_ROWS)
    x, mean, term = rows.X[:, j], scene.predict(rows.X), _term(scene, (j,), rows.X)
    if link == IDENTITY:
        return marks.jittered(scene, j, x), term + rows.y - mean, rows.weights, "partial residuals"
    known = x >= 0 if scene.fit.features[j].levels else ~np.isnan(x)
    if not known.any():
        return x[known], x[known], x[known], ""
    x, weights, slope = x[known], rows.weights[known], link.slopes(mean[known])[0]
    group = x.astype(np.intp) if scene.fit.features[j].levels else _groups(x, weights * slope)

    def pooled(values: Array) -> Array:
        return np.bincount(group, weights * values)[np.unique(group)].astype(float)

    information = np.maximum(pooled(slope), np.finfo(float).tiny)
    partial = pooled(slope * term[known] + (rows.y - mean)[known]) / information
    return (
        pooled(slope * x) / information,
        partial,
        np.ones(len(partial)),
        "pooled partial residuals",
    )


def _groups(x: Array, information: Array) -> Indices:
    """Cut the rows, along x, into groups that are about equally informative."""
    count = int(np.clip(len(x) // _ROWS_PER_GROUP, 2, _GROUPS))
    shares = np.linspace(0, 1, count + 1)[1:-1]
    weights = information + np.finfo(float).tiny
    return np.searchsorted(np.quantile(x, shares, weights=weights, method="inverted_cdf"), x)


def _draw_map(ax: Axes, scene: Scene, scope: Scope, label: str) -> None:
    """Draw a pair's term, with dots where the data are."""
    if scene.fit.features[scope[0]].levels:  # levels read better as rows
        scope = scope[::-1]
    x, y = (scene.along(j, _MAP_POINTS) for j in scope)
    values = _term(scene, tuple(sorted(scope)), scene.points(scope, x, y)).reshape(len(y), len(x))
    mesh = ax.pcolormesh(
        x,
        y,
        values,
        cmap="RdBu_r",
        norm=CenteredNorm(),
        shading="nearest",
        rasterized=True,
        gid="pair",
    )
    set_plain(ax.figure.colorbar(mesh, ax=ax).ax.yaxis.label, f"joint {label}")
    if scene.data:
        X = scene.data.at_most(_MAP_DOTS).X
        across, up = (marks.jittered(scene, j, X[:, j]) for j in scope)
        ax.scatter(across, up, 3, "0.1", alpha=0.4, lw=0, gid="data")
    ax.set(xlim=scene.view[scope[0]], ylim=scene.view[scope[1]])
    marks.label_axis(ax, scene, scope[0])
    marks.label_axis(ax, scene, scope[1], "y")
