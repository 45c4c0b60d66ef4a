"""Pictures of a fit: which kind to draw, and on which panels. Importing this loads matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from kblp._model.fit import Fit
from kblp._model.plots.contours import draw_contours
from kblp._model.plots.curves import draw_curves
from kblp._model.plots.effects import draw_effects, strongest_terms
from kblp._model.plots.labels import add_legend
from kblp._model.plots.residuals import draw_residuals
from kblp._model.plots.scene import Scene
from kblp._util.errors import InputError
from kblp._util.wording import listed

KINDS = ("slices", "effects", "residuals")
_PANEL_INCHES = 3.5  # the width and height of a panel with its labels. A lone one gets twice that.


def plot(
    fit: Fit,
    ax: Axes | Iterable[Axes] | None,
    features: Sequence[str | int] | str | int | None = None,
    at: Mapping[str, object] | None = None,
    kind: str | None = None,
) -> Axes | NDArray[np.object_]:
    """Draw what `Model.plot` describes."""
    scene = Scene(fit, features, at)
    kind = _kind(fit, kind, at)
    if kind == "effects":
        curves, pairs = strongest_terms(scene, every=features is not None or ax is not None)
        axes = _panels(ax, len(curves), len(pairs))
        draw_effects(axes, scene, curves, pairs)
    elif kind == "residuals":
        against = [None] if features is None else scene.shown
        axes = _panels(ax, len(against))
        draw_residuals(axes, scene, against)
    elif len(scene.shown) == 2 and not any(map(scene.levels, scene.shown)):
        axes = _panels(ax, 1)
        draw_contours(axes[0], scene)
    else:
        axes = _panels(ax, len(scene.shown))
        draw_curves(axes, scene)
    if ax is None:
        add_legend(axes[0].figure, scene.legend, loc="outside lower center", ncols=2, frameon=False)
    else:  # the rest of that figure is the caller's
        add_legend(axes[-1], scene.legend)
    return np.array(axes, dtype=object) if len(axes) > 1 else axes[0]


def _kind(fit: Fit, kind: str | None, at: object) -> str:
    """Choose the kind of picture, or check the user's choice."""
    if kind is None:
        terms_tell_all = fit.function.has_terms and not (
            fit.function.unsplit or fit.outputs.several
        )
        return "effects" if terms_tell_all and len(fit.features) > 1 and at is None else "slices"
    if kind not in KINDS:
        raise InputError(f"kind must be one of {listed(KINDS)}, not {kind!r}")
    if kind == "residuals" and fit.rows is None:
        raise InputError(
            "residuals need data, and a model file or a pickle holds none; pass the rows, as in "
            "plot(kind='residuals', X=X, y=y)"
        )
    if kind != "slices" and at is not None:
        raise InputError(f"'at' places a slice, so it does not go with the kind {kind!r}")
    return kind


def _panels(ax: Axes | Iterable[Axes] | None, count: int, maps: int = 0) -> list[Axes]:
    """Return the user's `count` axes, or new ones with `maps` more."""
    if ax is None:
        return _new_panels(count, maps)
    axes = list(np.ravel(np.array(list(ax) if isinstance(ax, Iterable) else ax, dtype=object)))
    if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
        raise InputError(
            f"ax must be {count} matplotlib Axes, one per panel; leave it out to get a new figure"
        )
    return axes


def _new_panels(count: int, maps: int) -> list[Axes]:
    """Make a grid that is wider than high. Maps, with their colour bars, get a row below it."""
    from matplotlib import pyplot  # only a figure of pyplot's shows in a window or a notebook

    rows = math.isqrt(count - 1) or 1
    columns = math.ceil(count / rows)
    heights = [rows, 1] if maps else [rows]
    size = (2, 1.7) if count == 1 else (max(columns, 1.25 * maps), sum(heights) + 0.1)
    figure = pyplot.figure(figsize=np.multiply(size, _PANEL_INCHES).tolist(), layout="constrained")
    parts = figure.add_gridspec(len(heights), height_ratios=heights)
    grid = parts[0].subgridspec(rows, columns)
    cells = [grid[k] for k in range(count)]
    if maps:
        row = parts[1].subgridspec(1, max(maps, 2))
        cells += [row[k] for k in range(maps)]
    return list(map(figure.add_subplot, cells))
