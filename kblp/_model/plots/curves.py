"""f along one feature, with the zones that the knowledge forbids."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from kblp._knowledge.regions.region import Region
from kblp._knowledge.statement import Claim, values_of
from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.scene import Layer, Scene, mark_binding, ticks
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Mask

_POINTS = 600
_CURVE = "#0b5394"
_SHADE = 0.18
_BAR = 0.022  # the height of one bar and its gap, as a share of the axes
_MAX_BARS = 8


@dataclass(frozen=True, eq=False)
class _Zone:
    """One claim along the slice. `bound` is NaN where it is silent, and None if it is no bound."""

    layer: Layer
    x: Array
    applies: Mask
    bound: Array | None = None
    forbids: Array | None = None  # +1 above the bound, −1 below, and 0 for an equality


def draw_curves(axes: Sequence[Axes], scene: Scene) -> Keys:
    """Draw f along each feature, with any others at their mean, all on one scale."""
    fit, features = scene.fit, range(len(axes))
    xs = [np.linspace(low, high, _POINTS) for low, high in scene.view]
    if len(axes) == 1:  # so that even a narrow spike is drawn to its tip
        xs = [np.union1d(xs[0], np.clip(fit.function.basis.centers, *scene.view[0]))]
    curves = [fit.function(_slice(scene, k, xs[k])) for k in features]
    zones = [[zone for layer in scene.layers for zone in _zones(scene, layer, k)] for k in features]
    limits = _limits(np.concatenate([*curves, *(scene.data or ())[1:]]), zones)

    label = "f" if len(axes) == 1 else "f, with the other features at their mean"
    keys: Keys = {}
    for k, ax in enumerate(axes):
        keys["f"] = ax.plot(xs[k], curves[k], color=_CURVE, lw=2, zorder=4, gid="f")[0], label
        if scene.data:
            X, y = scene.data
            size, shade = (16, 0.75) if len(axes) == 1 and len(y) < 500 else (9, 0.4)
            dots = ax.scatter(X[:, k], y, size, "0.25", alpha=shade, lw=0, zorder=3, gid="data")
            keys["data"] = dots, "data"
        keys |= _draw_zones(ax, zones[k], limits)
        ax.set_ylim(limits)
        ax.margins(x=0.02)
        set_plain(ax.xaxis.label, fit.feature_names[k])
        set_plain(ax.yaxis.label, fit.target_name)
    if len(axes) == 1:  # otherwise the binding points lie off the slices
        keys |= {layer: (layer.dot(), layer.name) for layer in scene.layers if layer not in keys}
        for layer in scene.layers:
            keys |= mark_binding(axes[0], layer, layer.binding[:, 0], fit.function(layer.binding))
    return keys


def _draw_zones(ax: Axes, zones: list[_Zone], limits: tuple[float, float]) -> Keys:
    keys: Keys = {}
    bars = _barred(zones)
    for zone in zones:
        if zone.bound is None:
            row = bars.index(zone.layer) % _MAX_BARS
            keys.setdefault(zone.layer, (_draw_bar(ax, zone, row), zone.layer.name))
        else:
            keys[zone.layer] = _draw_bound(ax, zone, limits), zone.layer.name
    return keys


def _barred(zones: list[_Zone]) -> list[Layer]:
    return list(dict.fromkeys(zone.layer for zone in zones if zone.bound is None))


def _slice(scene: Scene, feature: int, x: Array) -> Array:
    points = np.tile(scene.fit.function.basis.mean, (len(x), 1))
    points[:, feature] = x
    return points


def _zones(scene: Scene, layer: Layer, feature: int) -> list[_Zone]:
    if (region := layer.region) is None:
        return []
    x = np.union1d(ticks(region, feature, _POINTS), region.sample(32)[:, feature])
    points, zones = _slice(scene, feature, x), []
    with suppress(InputError):  # a statement may be defined on its own mesh alone
        inside = region.contains(points)
        for claim in _claims_along(region, feature) if inside.any() else ():
            zones.append(_Zone(layer, x, inside, *_bound(claim, points, inside)))
    return zones


def _claims_along(region: Region, feature: int) -> list[Claim]:
    """Leave out the claims about slopes along other features."""
    return [
        claim
        for claim in region.statement.claims
        if any(feature in term.axes or not term.axes for term in claim.terms)
    ]


def _bound(claim: Claim, points: Array, inside: Mask) -> tuple[Array, Array] | tuple[None, None]:
    """Solve a claim for f, if it speaks of f's value alone."""
    term, *others = claim.terms
    if others or term.axes or term.at is not None:
        return None, None
    coefficient, target = np.zeros((2, len(points)))
    coefficient[inside] = values_of(term.coefficient, points[inside])
    target[inside] = values_of(claim.target, points[inside])
    bound = target / np.where(coefficient == 0, np.nan, coefficient)
    return bound, np.sign(coefficient) * {"<=": 1, ">=": -1, "==": 0}[claim.sense]


def _limits(heights: Array, zones: list[list[_Zone]]) -> tuple[float, float]:
    """Frame the curve, the data and the nearest part of each bound, unless that is far off."""
    low, high = heights.min(), heights.max()
    reach = high - low or abs(high) or 1.0
    shown = [low, high]
    for bound in (zone.bound for panel in zones for zone in panel if zone.bound is not None):
        distance = np.nan_to_num(np.abs(bound - np.clip(bound, low, high)), nan=np.inf)
        if distance.min() <= reach:
            shown.append(bound[distance.argmin()])
    # A flat fit would otherwise be magnified until its rounding errors show.
    margin = 0.08 * max(np.ptp(shown), 1e-6 * abs(high)) or 0.5
    bottom, top = min(shown) - margin, max(shown) + margin
    bars = min(max(len(_barred(panel)) for panel in zones), _MAX_BARS)
    return top - (top - bottom) / (1 - bars * _BAR), top


def _draw_bound(ax: Axes, zone: _Zone, limits: tuple[float, float]) -> Artist:
    assert zone.bound is not None
    assert zone.forbids is not None
    color, lone = zone.layer.color, _isolated(zone.applies)
    if not zone.forbids.any():
        marker = {"marker": "D", "markevery": lone.tolist()} if lone.any() else {}
        style = "" if lone.sum() == zone.applies.sum() else "--"
        return ax.plot(
            zone.x, zone.bound, color=color, ls=style, zorder=4.5, gid="bound", **marker
        )[0]
    shade = to_rgba(color, _SHADE)
    for side, edge in zip((-1, 1), limits, strict=True):
        here = (zone.forbids == side) & (side * zone.bound < side * edge)
        if here.any():
            ax.fill_between(zone.x, zone.bound, edge, here, color=shade, lw=0, gid="forbidden")
            ax.vlines(zone.x[here & lone], zone.bound[here & lone], edge, color, lw=3, alpha=0.5)
    ax.plot(zone.x, zone.bound, color=color, linewidth=1, gid="bound")
    return Patch(facecolor=shade, edgecolor=color)


def _draw_bar(ax: Axes, zone: _Zone, row: int) -> Artist:
    """Underline the range in which a claim about slopes, or between points, applies."""
    lone = _isolated(zone.applies)
    return ax.plot(
        zone.x,
        np.where(zone.applies, (row + 0.8) * _BAR, np.nan),
        color=zone.layer.color,
        linewidth=3,
        solid_capstyle="butt",
        transform=ax.get_xaxis_transform(),
        gid="applies",
        **({"marker": "s", "markevery": lone.tolist()} if lone.any() else {}),
    )[0]


def _isolated(applies: Mask) -> Mask:
    """Find the anchors, which no line would show."""
    padded = np.pad(applies, 1)
    return np.asarray(applies & ~padded[:-2] & ~padded[2:])
