"""The knowledge along one feature: the zones that it forbids, and where its shapes apply."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from kblp._model.plots.scene import Layer, Scene, across
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, values_of
from kblp._util.errors import InputError
from kblp._util.numerics import Array

_SHADE = 0.18  # the opacity of a forbidden zone, through which the data still show
_SIGN_CELL = 0.055  # the height and width that one sign takes, as a share of the axes
_MAX_ROWS = 6  # of signs; further ones share these
# By a derivative's order and its sign. A line along the foot would read as a bound on f.
_SIGNS = {(1, 1): r"$\nearrow$", (1, -1): r"$\searrow$", (2, 1): r"$\cup$", (2, -1): r"$\cap$"}
_OTHER_SIGN = r"$\sim$"
_FORBIDS = {"<=": 1, ">=": -1, "==": 0}
_CUT = Layer("bounds on f", "0.45", None, np.zeros((0, 0)))


class _Bound(NamedTuple):
    """A bound on f's value. `y` is NaN where it is silent."""

    layer: Layer
    x: Array
    y: Array
    forbids: Array  # +1 above the bound, −1 below, and 0 for an equality


class Zones:
    """The claims along one feature of the slice, and the bounds at which f is cut off."""

    def __init__(self, ax: Axes, scene: Scene, feature: int) -> None:
        self._ax = ax
        self._scene = scene
        self._feature = feature
        self.bounds: list[_Bound] = []
        self._signs: dict[tuple[Layer, str], list[float]] = {}  # where each row of signs applies
        for layer in scene.layers:
            if layer.region is not None:
                with suppress(InputError):  # a statement may be defined on its own mesh alone
                    self._add_claims(layer, layer.region)
        x = scene.along(feature, 2)
        for side in (-1, 1):
            limits = scene.fit.cutoff(np.full(len(x), side * np.inf), scene.points([feature], x))
            if np.isfinite(limits).any():
                y = np.where(np.isfinite(limits), limits, np.nan)
                self._add_bound(_CUT, x, y, np.full(len(x), side))

    @property
    def foot(self) -> float:
        """The share of the panel's height that its rows of signs take."""
        return min(len(self._signs), _MAX_ROWS) * _SIGN_CELL

    def draw(self, limits: tuple[float, float]) -> None:
        """Draw them, with y between `limits`."""
        legend = self._scene.legend
        self._ax.set(xlim=self._ax.get_xlim(), ylim=limits)
        for bound in self.bounds:
            legend[bound.layer] = _draw_bound(self._ax, bound, limits), bound.layer.name
        for row, ((layer, sign), x) in enumerate(self._signs.items()):
            signs = _draw_signs(self._ax, np.unique(x), row % _MAX_ROWS, sign, layer.color)
            legend.setdefault(layer, (signs, layer.name))

    def _add_claims(self, layer: Layer, region: Region) -> None:
        feature = self._feature
        x = self._scene.along(feature)
        if not self._scene.levels(feature):
            own = across(self._scene, region, feature)
            x = np.union1d(own, region.sample(32)[:, feature])
        points = self._scene.points([feature], x)
        inside = region.contains(points)
        if not inside.any():
            return
        for claim in region.statement.claims:
            if all(term.axes and feature not in term.axes for term in claim.terms):
                continue  # it is about slopes along other features
            term, *others = claim.terms
            if others or term.axes or term.over or term.at:
                places = self._scene.placed(feature, x[inside])
                for place, sign in zip(places, _signs(claim, points[inside]), strict=True):
                    self._signs.setdefault((layer, sign), []).append(place)
                continue
            coefficient, target = np.zeros((2, len(x)))
            coefficient[inside] = values_of(term.coefficient, points[inside])
            target[inside] = values_of(claim.target, points[inside])
            bound = target / np.where(coefficient == 0, np.nan, coefficient)
            self._add_bound(layer, x, bound, np.sign(coefficient) * _FORBIDS[claim.sense])

    def _add_bound(self, layer: Layer, x: Array, linked: Array, forbids: Array) -> None:
        y = self._scene.fit.family.link.inverse(linked)
        if self._scene.levels(self._feature):  # widen it from the levels' places to their columns
            x = np.add.outer(self._scene.placed(self._feature, x), (-0.5, 0.5)).ravel()
            y = y.repeat(2)
            forbids = forbids.repeat(2)
        self.bounds.append(_Bound(layer, x, y, forbids))


def _signs(claim: Claim, points: Array) -> list[str]:
    """Choose for each point the sign that says which way a claim makes f slope or bend."""
    term, *others = claim.terms
    if others or term.over or len(set(term.axes)) != 1:
        return [_OTHER_SIGN] * len(points)
    sense = -_FORBIDS[claim.sense]
    ways = np.sign(sense * values_of(term.coefficient, points))
    ways[sense * values_of(claim.target, points) < 0] = 0  # a limit on steepness
    return [_SIGNS.get((len(term.axes), way), _OTHER_SIGN) for way in ways]


def _draw_bound(ax: Axes, bound: _Bound, limits: tuple[float, float]) -> Artist:
    """Shade what a bound forbids, or dash an equality. Return its sample for the legend."""
    layer, x, y, forbids = bound
    applies = np.pad(~np.isnan(y), 1)
    lone = applies[1:-1] & ~applies[:-2] & ~applies[2:]  # anchors, which no line would show
    if not forbids.any():
        line = "--" if applies.sum() > lone.sum() else ""
        style = line + "D" if lone.any() else line
        return ax.plot(x, y, style, color=layer.color, markevery=lone, zorder=4.5, gid="bound")[0]
    shade = to_rgba(layer.color, _SHADE)
    for side, edge in zip((-1, 1), limits, strict=True):
        here = (forbids == side) & (side * y < side * edge)
        if here.any():
            ax.fill_between(x, y, edge, here, color=shade, lw=0, gid="forbidden")
            ax.vlines(x[here & lone], y[here & lone], edge, layer.color, lw=3, alpha=0.5)
    ax.plot(x, y, color=layer.color, linewidth=1, gid="bound")
    return Patch(facecolor=shade, edgecolor=layer.color)


def _draw_signs(ax: Axes, x: Array, row: int, sign: str, color: str) -> Artist:
    """Put a row of signs under the places x: at the first in each cell, so no range is lost."""
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, x]))[:, 0]
    _, first = np.unique((places - places[0]) // _SIGN_CELL, return_index=True)
    heights = np.full(len(x), (row + 0.6) * _SIGN_CELL)
    (line,) = ax.plot(x, heights, transform=ax.get_xaxis_transform(), gid="applies")
    line.set(color=color, ls="", marker=sign, ms=8, mew=0.4, markevery=first)
    return line
