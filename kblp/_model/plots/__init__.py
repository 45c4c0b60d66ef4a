"""Pictures of a fit. Importing this loads matplotlib."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from kblp._function.spline import Spline
from kblp._model.fit import Fit
from kblp._model.plots.contours import draw_contours
from kblp._model.plots.curves import draw_curves
from kblp._model.plots.effects import draw_effects, strongest_terms
from kblp._model.plots.labels import Keys, add_legend
from kblp._model.plots.residuals import draw_residuals
from kblp._model.plots.scene import Scene
from kblp._util.errors import InputError

KINDS = ("slices", "effects", "residuals")
_PANELS_PER_ROW = 4


def plot(
    fit: Fit,
    ax: Axes | Iterable[Axes] | None,
    features: Sequence[str | int] | str | int | None = None,
    at: Mapping[str, object] | None = None,
    kind: str | None = None,
) -> Axes | NDArray[np.object_]:
    """Draw what `Model.plot` describes."""
    scene, kind = Scene.of(fit, features, at), _kind(fit, kind, at)
    if kind == "effects":
        terms = strongest_terms(scene, every=features is not None or ax is not None)
        axes = _axes(ax, len(terms := terms if ax is None else terms[: len(scene.shown)]))
        keys = draw_effects(axes, scene, terms)
    elif kind == "residuals":
        against = [None] if features is None else scene.shown
        keys = draw_residuals(axes := _axes(ax, len(against)), scene, against)
    elif len(scene.shown) == 2 and not any(fit.features[j].levels for j in scene.shown):
        keys = draw_contours((axes := _axes(ax, 1))[0], scene)
    else:
        keys = draw_curves(axes := _axes(ax, len(scene.shown)), scene)
    _explain(axes, keys, own_figure=ax is None)
    return np.array(axes, dtype=object) if len(axes) > 1 else axes[0]


def _kind(fit: Fit, kind: str | None, at: object) -> str:
    """Choose the kind of picture, or check the user's choice."""
    has_terms = isinstance(fit.function, Spline)
    if kind is None:
        several = len(fit.features) > 1 and len(fit.functions) == 1
        return "effects" if has_terms and several and at is None else "slices"
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}")
    if kind == "effects" and not has_terms:
        raise InputError("a kernel model is no sum of effects; draw its 'slices'")
    if kind == "residuals" and fit.data is None:
        raise InputError("residuals need data, and a model file holds none")
    if kind != "slices" and at is not None:
        raise InputError(f"'at' places a slice, so it does not go with the kind {kind!r}")
    return kind


def _explain(axes: list[Axes], keys: Keys, own_figure: bool) -> None:
    if not own_figure:  # the rest of that figure is the caller's
        add_legend(axes[-1], keys, loc="best")
    elif len(axes) > 1:
        add_legend(axes[0].figure, keys, loc="outside lower center", ncols=2, frameon=False)
    else:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.12)}
        add_legend(axes[0], keys, **below, ncols=2, frameon=False)


def _axes(ax: Axes | Iterable[Axes] | None, count: int) -> list[Axes]:
    return _new_axes(count) if ax is None else _given_axes(ax, count)


def _new_axes(count: int) -> list[Axes]:
    from matplotlib import pyplot  # only a figure of pyplot's shows in a window or a notebook

    rows = math.ceil(count / _PANELS_PER_ROW)
    columns = math.ceil(count / rows)
    size = (7.0, 5.5) if count == 1 else (3.5 * columns, 2.8 * rows + 0.9)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def _given_axes(ax: Axes | Iterable[Axes], count: int) -> list[Axes]:
    axes = list(np.array(list(ax) if isinstance(ax, Iterable) else [ax], dtype=object).flat)
    if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
        wanted = (
            "one matplotlib Axes" if count == 1 else f"{count} matplotlib Axes, one per feature"
        )
        raise InputError(f"ax must be {wanted}; leave it out to get a new figure")
    return axes
