"""The marks that several kinds of picture share: curves, bands, dots and axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kblp._data.rows import at_most
from kblp._model.plots.labels import set_plain
from kblp._model.plots.pools import Pools
from kblp._model.plots.scales import label_axis
from kblp._model.plots.scene import Layer, Scene
from kblp._util.numerics import Array

BLUE = "#0b5394"
COVERAGE = 0.9  # of every band
_MAX_RINGS = 200  # more would hide what they mark
_FEW_RINGS = 12
_MAX_DOTS = 30  # of full size, one for each level
_MAX_BARS = 500  # more are thinner than a pixel, and each takes its time
_JITTER = 0.25  # of the distance between levels
_OFF_PANEL = 0.05  # of the rows, at which each edge of a band may run off the panel
_THIN_TAIL = 0.005  # and at which a curve may
_ROOM_FOR_TAILS = 0.25  # of the height that the rest needs


class Panel:
    """Axes along one feature of a scene.

    Attributes
    ----------
    heights, tails
        Values that the vertical axis must show, and others that it may. Each mark adds its own.
    """

    def __init__(self, ax: Axes, scene: Scene, feature: int, y_label: str) -> None:
        self.ax = ax
        self.scene = scene
        self.feature = feature
        self.categorical = bool(scene.levels(feature))
        self.heights: list[float] = []
        self.tails: list[float] = []
        label_axis(ax, scene, feature)
        set_plain(ax.yaxis.label, y_label)
        ax.margins(x=0.02)

    def curve(self, x: Array, y: Array, label: str, color: Any = BLUE, width: float = 2) -> None:
        """Draw a line along a number, or one mark per level."""
        style = "o" if self.categorical else "-"
        x = self.scene.placed(self.feature, x)
        (line,) = self.ax.plot(x, y, style, color=color, lw=width, mec="white", zorder=4, gid="f")
        if self.categorical and len(x) > _MAX_DOTS:
            line.set(markersize=2.5, markeredgewidth=0)
        if not (self.categorical and label in self.scene.legend):  # a line is the better sample
            self.scene.legend[label] = line, label
        # A GAM's curve may go anywhere in an empty tail, and must not flatten the other panels.
        if self.scene.function.has_terms and len(self.scene.shown) > 1:
            self.heights.extend(self._where_rows_are(x, y, [_THIN_TAIL, 1 - _THIN_TAIL]))
            self.tails.extend(y)
        else:
            self.heights.extend(y)

    def band(self, x: Array, low: Array, high: Array) -> None:
        """Shade between two curves, or draw one bar per level. Only where rows are must it show."""
        x = self.scene.placed(self.feature, x)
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
        self.heights.extend(self._where_rows_are(x, low, [_OFF_PANEL]))
        self.heights.extend(self._where_rows_are(x, high, [1 - _OFF_PANEL]))

    def frame(self, y: Array, weights: Array, share: float) -> None:
        """Show dots, but for those at each edge that have this share of the weight."""
        if len(y):
            self.heights.extend(trimmed_range(y, weights, share))

    def _where_rows_are(self, x: Array, y: Array, shares: list[float]) -> Array:
        """Return quantiles of a curve's heights over the rows."""
        at_rows = np.interp(self.scene.occupied(self.feature), x, y)
        return np.quantile(at_rows, shares, method="nearest")


def trimmed_range(y: Array, weights: Array, share: float) -> Array:
    """Return the least and the greatest y, without a share of the weight at each end."""
    return np.quantile(y, (share, 1 - share), weights=weights, method="inverted_cdf")


def extent(panels: Sequence[Panel]) -> tuple[float, float]:
    """Return the least and the greatest height to show. Tails count if they need little room."""
    heights = [height for panel in panels for height in panel.heights]
    low = float(np.nanmin(heights))
    high = float(np.nanmax(heights))
    room = _ROOM_FOR_TAILS * (high - low)
    near = [y for panel in panels for y in panel.tails if low - room <= y <= high + room]
    return min([low, *near]), max([high, *near])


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
    ax.scatter(x, y, areas, zorder=3, gid="data", **style)
    weight = "exposure" if scene.fit.exposure_name else "weight"
    _explain_dots(scene, f"{label} (area shows {weight})" if np.ptp(weights) else label)


def draw_pools(ax: Axes, scene: Scene, pools: Pools, x: Array, y: Array, label: str) -> None:
    """Draw a height y for each pool, at the mean of its rows' x. A light pool is smaller."""
    if len(y):
        size = 22 * min(_MAX_DOTS / len(y), 1) ** 0.5
        areas = size * np.clip(pools.weights / pools.weights.mean(), 0.2, 2)
        ax.scatter(pools.means(x), y, areas, "0.2", alpha=0.7, lw=0, zorder=3, gid="data")
        _explain_dots(scene, label)


def _explain_dots(scene: Scene, label: str) -> None:
    """Give dots a sample in the legend that can be seen, however faint they are."""
    scene.legend["data"] = Line2D([], [], color="0.3", marker=".", linestyle=""), label


def jittered(scene: Scene, feature: int, X: Array) -> Array:
    """Return a feature of some rows. Those of a level are spread sideways, to be told apart."""
    x = scene.placed(feature, X[:, feature])
    if not scene.levels(feature):
        return x
    return x + np.random.default_rng(feature).uniform(-_JITTER, _JITTER, len(x))


def explain_as_dot(scene: Scene, layer: Layer) -> None:
    """Give a statement a dot of its colour in the legend, unless it has a better sample."""
    dot = Line2D([], [], color=layer.color, marker=".", linestyle="")
    scene.legend.setdefault(layer, (dot, layer.name))


def mark_binding(ax: Axes, scene: Scene, layer: Layer, x: Array, y: Array) -> None:
    """Ring the points at which a statement holds f in place. Several share the room for rings."""
    if len(x):
        binding = sum(len(each.binding) > 0 for each in scene.layers)
        kept = at_most(max(_MAX_RINGS // binding**2, _FEW_RINGS), len(x))
        ring: dict[str, Any] = {"marker": "o", "ls": "", "markerfacecolor": "none", "mew": 1.4}
        size = 7 if sum(len(each.binding) for each in scene.layers) < _MAX_RINGS / 4 else 4.5
        ax.plot(x[kept], y[kept], color=layer.color, ms=size, zorder=5, gid="binding", **ring)
        scene.legend["binding"] = Line2D([], [], color="0.3", **ring), "binding points"
