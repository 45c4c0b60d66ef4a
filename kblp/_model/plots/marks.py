"""The marks that several kinds of picture share: curves, bands, dots and axes."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kblp._data.zones import zone_of
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import MAX_BINDING, Layer, Scene
from kblp._util.numerics import Array
from kblp._util.wording import one_line

BLUE = "#0b5394"
LEVEL = 0.9  # of every band
_MAX_TICKS = 30
_MAX_LEVEL_CHARACTERS = 18
_CHARACTERS_ACROSS = 30  # a small panel's width; longer rows of levels are slanted
_JITTER = 0.25  # of the distance between levels
_CROWDED = 0.02  # if half the knots lie in this share of the range, a linear axis hides the curve


def draw_curve(ax: Axes, scene: Scene, feature: int, x: Array, y: Array, **style: Any) -> Artist:
    """Draw a line along a number, or one mark per level."""
    if scene.fit.features[feature].levels:
        style |= {"ls": "", "marker": "o", "ms": 6, "mec": "white", "mew": 0.6}
    style = {"color": BLUE, "lw": 2, **style}
    return ax.plot(x, y, zorder=4, gid="f", **style)[0]


def draw_band(ax: Axes, scene: Scene, feature: int, x: Array, low: Array, high: Array) -> Keys:
    """Shade between two curves, or draw one bar per level."""
    style: dict[str, Any] = {"color": BLUE, "alpha": 0.25, "lw": 0, "zorder": 3.5, "gid": "band"}
    if scene.fit.features[feature].levels:
        band: Any = ax.bar(x, high - low, 0.6, low, **style)[0]
    else:
        band = ax.fill_between(x, low, high, **style)
    return {"band": (band, f"{LEVEL:.0%} band")}


def draw_dots(ax: Axes, x: Array, y: Array, weights: Array, label: str, alone: bool) -> Keys:
    """Draw rows, fainter where they are many or the panel is one of several."""
    size, shade = (
        (16, 0.75) if alone and len(y) < 500 else (9, 0.35) if len(y) < 2000 else (5, 0.15)
    )
    dots = ax.scatter(x, y, size * areas(weights), "0.25", alpha=shade, lw=0, zorder=3, gid="data")
    return {"data": (dots, weighted(label, weights))}


def areas(weights: Array) -> Array:
    """Return the dots' areas: in proportion to their weights, as far as they stay legible."""
    return np.asarray(np.clip(weights / weights.mean(), 0.15, 12))


def weighted(label: str, weights: Array) -> str:
    """Explain the dots' areas, if they differ."""
    return f"{label} (area shows weight)" if np.ptp(weights) else label


def jittered(scene: Scene, feature: int, x: Array) -> Array:
    """Spread the rows of a level sideways, so that they can be told apart."""
    if not scene.fit.features[feature].levels:
        return x
    return np.where(
        x < 0, np.nan, x + np.random.default_rng(feature).uniform(-_JITTER, _JITTER, len(x))
    )


def label_axis(ax: Axes, scene: Scene, feature: int, side: str = "x") -> None:
    """Name a feature on an axis, with its levels or dates as ticks."""
    axis, about = getattr(ax, f"{side}axis"), scene.fit.features[feature]
    set_plain(axis.label, about.name)
    if about.levels:
        places = range(0, len(about.levels), 1 + len(about.levels) // _MAX_TICKS)
        words = [about.levels[k] for k in places]
        slanted = side == "x" and len(words) * max(map(len, words)) > _CHARACTERS_ACROSS
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(
            places, [_short(word) for word in words], parse_math=False, usetex=False, **style
        )
        ax.set(**{f"{side}lim": (-0.5, len(about.levels) - 0.5)})
    elif about.date:  # matplotlib counts days from 1970 too
        zone = zone_of(about.zone)
        axis.set_major_locator(locator := dates.AutoDateLocator(zone, minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    elif len(scene.function.knots(feature)):
        low, high = scene.view[feature]
        if low > 0 and low < np.median(scene.function.knots(feature)) < _CROWDED * high:
            ax.set(**{f"{side}scale": "log"})


def _short(level: str) -> str:
    return one_line(level, _MAX_LEVEL_CHARACTERS)


def layer_dot(layer: Layer) -> Line2D:
    """Return the legend's sample for a statement that is drawn as points."""
    return Line2D([], [], color=layer.color, marker=".", linestyle="")


def mark_binding(ax: Axes, layer: Layer, x: Array, y: Array) -> Keys:
    """Ring the points at which a statement holds f in place."""
    if not len(x):
        return {}
    ring: dict[str, Any] = {"marker": "o", "ls": "", "markerfacecolor": "none", "mew": 1.4}
    size = 7 if len(x) < MAX_BINDING / 4 else 4.5
    ax.plot(x, y, color=layer.color, markersize=size, zorder=5, gid="binding", **ring)
    return {"binding": (Line2D([], [], color="0.3", **ring), "binding points")}


def slice_label(scene: Scene) -> str:
    """Say where the features that are not drawn stand."""
    fit = scene.fit
    places = [
        f"{fit.features[j].name} = {fit.features[j].spell(scene.base[j])}" for j in scene.chosen
    ]
    rest = [f for j, f in enumerate(fit.features) if j not in scene.chosen]
    if len(rest) > (len(scene.shown) if len(scene.shown) < 3 else 1) or not places:
        typical = "typical" if fit.function.has_terms else "at their mean"
        places.append(f"others {typical}" if places else f"the other features {typical}")
    return ", ".join(places)
