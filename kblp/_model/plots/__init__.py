"""Pictures of a fit: which kind to draw, and on which panels. Importing this loads matplotlib."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from kblp._model.fit import Fit
from kblp._model.plots.contours import draw_contours
from kblp._model.plots.curves import draw_curves, swing
from kblp._model.plots.effects import draw_effects, strength, strongest_pairs
from kblp._model.plots.labels import add_legend
from kblp._model.plots.residuals import draw_residuals
from kblp._model.plots.scales import UPRIGHT_INCHES
from kblp._model.plots.scene import Scene
from kblp._util.errors import InputError
from kblp._util.wording import listed

KINDS = ("slices", "effects", "residuals")
_PANEL_INCHES = 3.5  # the width and height of a panel with its labels. A lone one gets twice that.
_AXES_SHARE = 0.75  # of a lone panel's width that its axes are sure to get
_WIDEST = 5  # panels
_MAX_PANELS = 12  # as many as fit on a screen
_NAMED = 3  # of the features that get none


def plot(
    fit: Fit,
    ax: Axes | Iterable[Axes] | None,
    features: Sequence[str | int] | str | int | None = None,
    at: Mapping[str, object] | None = None,
    kind: str | None = None,
) -> Axes | NDArray[np.object_]:
    """Draw what `Model.plot` describes."""
    scene = Scene(fit, features, at)
    given = _given_axes(ax)
    is_surface = len(scene.shown) == 2 and not any(map(scene.levels, scene.shown))
    if kind is None:
        wants_surface = is_surface and len(given) < 2
        kind = "effects" if _terms_tell_all(fit) and at is None and not wants_surface else "slices"
    _check_kind(fit, kind, at)
    every = features is not None or ax is not None
    if kind == "effects":
        curves = _strongest(scene, strength, every)
        pairs = strongest_pairs(scene)
        axes = _panels(given, scene, curves, len(pairs))
        draw_effects(axes, scene, curves, pairs)
    elif kind == "residuals":
        against = [None] if features is None else scene.shown
        axes = _panels(given, scene, against)
        draw_residuals(axes, scene, against)
    elif is_surface:
        axes = _panels(given, scene, [None])
        draw_contours(axes[0], scene)
    else:
        curves = _strongest(scene, swing, every)
        axes = _panels(given, scene, curves)
        draw_curves(axes, scene, curves)
    if ax is None:
        below = {"loc": "outside lower center", "ncols": 2, "frameon": False}
        add_legend(axes[0].figure, scene.legend, scene.left_out, **below)
    else:  # the rest of that figure is the caller's
        add_legend(axes[-1], scene.legend, scene.left_out)
    return np.array(axes, dtype=object) if len(axes) > 1 else axes[0]


def _terms_tell_all(fit: Fit) -> bool:
    """Tell whether f is a sum of several features' terms, and of nothing else."""
    f = fit.function
    return f.has_terms and len(fit.features) > 1 and not (f.unsplit or fit.outputs.several)


def _strongest(scene: Scene, measure: Callable[[Scene, int], float], every: bool) -> list[int]:
    """List `every` feature that is shown, or as many as fit on a screen. The rest get a note."""
    if every or len(scene.shown) <= _MAX_PANELS:
        return list(scene.shown)
    ranked = sorted(scene.shown, key=lambda j: -measure(scene, j))
    weaker = [scene.fit.feature_names[j] for j in ranked[_MAX_PANELS:]]
    names = listed(weaker, _NAMED)
    scene.left_out.append(f"the weakest {len(weaker)} of {len(ranked)} features ({names})")
    return [j for j in scene.shown if j in ranked[:_MAX_PANELS]]


def _check_kind(fit: Fit, kind: str, at: object) -> None:
    if kind not in KINDS:
        raise InputError(f"kind must be one of {listed(KINDS)}, not {kind!r}")
    if kind == "residuals" and fit.rows is None:
        raise InputError(
            "residuals need data, and a model file or a pickle holds none; pass the rows, as in "
            "plot(kind='residuals', X=X, y=y)"
        )
    if kind != "slices" and at is not None:
        raise InputError(f"'at' places a slice, so it does not go with the kind {kind!r}")


def _given_axes(ax: Axes | Iterable[Axes] | None) -> list[Axes]:
    if ax is None:
        return []
    return list(np.ravel(np.array(list(ax) if isinstance(ax, Iterable) else ax, dtype=object)))


def _panels(
    given: list[Axes], scene: Scene, features: Sequence[int | None], maps: int = 0
) -> list[Axes]:
    """Return the user's axes, one for each feature, or new ones with `maps` more."""
    count = len(features)
    if not given:
        levels = len(scene.levels(features[0])) if features[0] is not None else 0
        return _new_panels(count, maps, levels)
    if len(given) != count or not all(isinstance(panel, Axes) for panel in given):
        raise InputError(
            f"ax must be {count} matplotlib Axes, one per panel; leave it out to get a new figure"
        )
    return given


def _new_panels(count: int, maps: int, levels: int) -> list[Axes]:
    """Make a grid that is wider than high. Maps, with their colour bars, get a row below it.

    A lone panel grows wider to name its `levels`, as far as a screen allows.
    """
    from matplotlib import pyplot  # only a figure of pyplot's shows in a window or a notebook

    rows = math.isqrt(count - 1) or 1
    columns = math.ceil(count / rows)
    heights = [rows, 1] if maps else [rows]
    to_name = levels * UPRIGHT_INCHES / _AXES_SHARE / _PANEL_INCHES
    lone = np.clip(to_name, 2, _WIDEST), 1.7
    size = lone if count == 1 else (max(columns, 1.25 * maps), sum(heights) + 0.1)
    figure = pyplot.figure(figsize=np.multiply(size, _PANEL_INCHES).tolist(), layout="constrained")
    parts = figure.add_gridspec(len(heights), height_ratios=heights)
    grid = parts[0].subgridspec(rows, columns)
    cells = [grid[k] for k in range(count)]
    if maps:
        row = parts[1].subgridspec(1, max(maps, 2))
        cells += [row[k] for k in range(maps)]
    return list(map(figure.add_subplot, cells))
