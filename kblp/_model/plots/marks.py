"""The marks that several kinds of picture share: curves, bands, dots and axes."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kblp._data.rows import at_most
from kblp._data.zones import zone_of
from kblp._model.plots.labels import set_plain
from kblp._model.plots.scene import Layer, Scene
from kblp._util.numerics import Array
from kblp._util.wording import one_line

BLUE = "#0b5394"
COVERAGE = 0.9  # of every band
_MAX_RINGS = 200  # more would hide what they mark
_MAX_DOTS = 60  # of full size, one for each level
_MAX_BARS = 500  # more are thinner than a pixel, and each takes its time
_MAX_TICKS = 30
_SOME_TICKS = 8  # of more levels than that: enough to show their order
_TICK_CHARACTERS = 24  # a longer level is cut short, and a longer row of levels is slanted
_JITTER = 0.25  # of the distance between levels
_CROWDED = 0.02  # if half the knots lie in this share of the range, a linear axis hides the curve


class Panel:
    """Axes along one feature of a scene.

    Attributes
    ----------
    heights
        Values that the vertical axis must show. Each mark adds its own.
    """

    def __init__(self, ax: Axes, scene: Scene, feature: int, y_label: str) -> None:
        self.ax = ax
        self.scene = scene
        self.feature = feature
        self.categorical = bool(scene.levels(feature))
        self.heights: list[float] = []
        label_axis(ax, scene, feature)
        set_plain(ax.yaxis.label, y_label)
        ax.margins(x=0.02)

    def curve(self, x: Array, y: Array, label: str, color: Any = BLUE, width: float = 2) -> None:
        """Draw a line along a number, or one mark per level."""
        style = "o" if self.categorical else "-"
        (line,) = self.ax.plot(x, y, style, color=color, lw=width, mec="white", zorder=4, gid="f")
        if self.categorical and len(x) > _MAX_DOTS:
            line.set(markersize=2.5, markeredgewidth=0)
        self.scene.legend[label] = line, label
        self.heights.extend(y)

    def band(self, x: Array, low: Array, high: Array) -> None:
        """Shade between two curves, or draw one bar per level. Its widest tenth may be cut off."""
        style: dict[str, Any] = {
            "color": BLUE,
            "alpha": 0.25,
            "lw": 0,
            "zorder": 3.5,
            "gid": "band",
        }
        if self.categorical and len(x) <= _MAX_BARS:
            band: Artist = self.ax.bar(x, high - low, 0.6, low, **style)[0]
        elif self.categorical:
            style["lw"] = 0.5
            band = self.ax.vlines(x, low, high, **style)
        else:
            band = self.ax.fill_between(x, low, high, **style)
        self.scene.legend["band"] = band, f"{COVERAGE:.0%} band"
        self.heights += [np.quantile(low, 0.1), np.quantile(high, 0.9)]


def draw_dots(
    ax: Axes, scene: Scene, x: Array, y: Array, weights: Array, label: str, **style: Any
) -> None:
    """Draw rows, smaller and fainter the more they are and the more panels share the figure.

    A dot's area is in proportion to its weight, as far as it stays legible.
    """
    panels = sum(each.get_navigate() for each in ax.figure.axes)  # a colour bar is none
    strength = np.clip(15 / np.sqrt(len(y) * panels), 0.2, 0.75 if panels == 1 else 0.4)
    areas = 26 * strength * np.clip(weights / weights.mean(), 0.15, 12)
    style = style or {"color": "0.25", "alpha": strength, "lw": 0}
    dots = ax.scatter(x, y, areas, zorder=3, gid="data", **style)
    scene.legend["data"] = dots, f"{label} (area shows weight)" if np.ptp(weights) else label


def jittered(scene: Scene, feature: int, X: Array) -> Array:
    """Return a feature of some rows. Those of a level are spread sideways, to be told apart."""
    x = X[:, feature]
    if not scene.levels(feature):
        return x
    jitter = np.random.default_rng(feature).uniform(-_JITTER, _JITTER, len(x))
    return np.where(x < 0, np.nan, x + jitter)


def label_axis(ax: Axes, scene: Scene, feature: int, side: str = "x") -> None:
    """Name a feature on an axis, with its levels or dates as ticks."""
    axis = getattr(ax, f"{side}axis")
    about = scene.fit.features[feature]
    knots = scene.function.knots(feature)
    low, high = scene.view[feature]
    set_plain(axis.label, about.name)
    if about.levels:
        count = len(about.levels)
        places = range(0, count, 1 if count <= _MAX_TICKS else 1 + count // _SOME_TICKS)
        words = [one_line(about.levels[k], _TICK_CHARACTERS) for k in places]
        slanted = side == "x" and len(words) * max(map(len, words)) > _TICK_CHARACTERS
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(places, words, parse_math=False, usetex=False, **style)
        ax.set(**{f"{side}lim": (-0.5, len(about.levels) - 0.5)})
    elif about.date:  # matplotlib counts days from 1970 too
        zone = zone_of(about.zone)
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    elif len(knots) and 0 < low < np.median(knots) < _CROWDED * high:
        ax.set(**{f"{side}scale": "log"})


def explain_as_dot(scene: Scene, layer: Layer) -> None:
    """Give a statement a dot of its colour in the legend, unless it has a better sample."""
    dot = Line2D([], [], color=layer.color, marker=".", linestyle="")
    scene.legend.setdefault(layer, (dot, layer.name))


def mark_binding(ax: Axes, scene: Scene, layer: Layer, x: Array, y: Array) -> None:
    """Ring the points at which a statement holds f in place."""
    if len(x):
        kept = at_most(_MAX_RINGS, len(x))
        ring: dict[str, Any] = {"marker": "o", "ls": "", "markerfacecolor": "none", "mew": 1.4}
        size = 7 if len(x) < _MAX_RINGS / 4 else 4.5
        ax.plot(x[kept], y[kept], color=layer.color, ms=size, zorder=5, gid="binding", **ring)
        scene.legend["binding"] = Line2D([], [], color="0.3", **ring), "binding points"
