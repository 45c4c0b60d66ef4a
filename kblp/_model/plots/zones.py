"""The knowledge along one feature: the zones that it forbids, and where its shapes apply."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch
from numpy.typing import NDArray

from kblp._model.plots.labels import Keys
from kblp._model.plots.scene import Layer, Scene, ticks
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, values_of
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask

_POINTS = 600
_SHADE = 0.18
_ROW = 0.045  # the height of one row of signs, as a share of the axes
_MAX_ROWS = 6
_SIGN_GAP = 0.07  # between signs in a row, as a share of the axes
# By a derivative's order and its sign. A line along the foot would read as a bound on f.
_SIGNS = {(1, 1): r"$\nearrow$", (1, -1): r"$\searrow$", (2, 1): r"$\cup$", (2, -1): r"$\cap$"}
_OTHER_SIGN = r"$\sim$"
_CUT = Layer("bounds on f", "0.45", None, np.zeros((0, 0)))


@dataclass(frozen=True, eq=False)
class Zone:
    """One claim along the slice. `bound` is NaN where it is silent, and None if it is no bound."""

    layer: Layer
    x: Array
    applies: Mask
    sign: str
    bound: Array | None = None
    forbids: Array | None = None  # +1 above the bound, −1 below, and 0 for an equality


def zones_of(scene: Scene, feature: int) -> list[Zone]:
    """Return the claims along one feature of the slice, and the bounds at which f is cut off."""
    zones = [zone for layer in scene.layers for zone in _zones(scene, layer, feature)]
    x = scene.along(feature, 2)
    ones = np.ones(len(x))
    for side, limit in zip((-1, 1), scene.fit.limits, strict=True):
        if np.isfinite(limit):
            zones.append(
                Zone(
                    _CUT, x, ones > 0, "", scene.fit.family.link.inverse(limit * ones), side * ones
                )
            )
    return list(map(_across_levels, zones)) if scene.fit.features[feature].levels else zones


def _across_levels(zone: Zone) -> Zone:
    """Widen a bound from the levels' positions to their columns."""
    if zone.bound is None or zone.forbids is None:
        return zone
    x = (zone.x[:, None] + (-0.5, 0.5)).ravel()
    applies, bound, forbids = zone.applies.repeat(2), zone.bound.repeat(2), zone.forbids.repeat(2)
    return Zone(zone.layer, x, applies, zone.sign, bound, forbids)


def _zones(scene: Scene, layer: Layer, feature: int) -> list[Zone]:
    if (region := layer.region) is None:
        return []
    x = np.union1d(ticks(region, feature, _POINTS), region.sample(32)[:, feature])
    if scene.fit.features[feature].levels:
        x = scene.along(feature, _POINTS)
    points, zones = scene.points([feature], x), []
    with suppress(InputError):  # a statement may be defined on its own mesh alone
        inside = region.contains(points)
        for claim in _claims_along(region, feature) if inside.any() else ():
            bound, forbids = _bound(claim, points, inside)
            if bound is not None:
                zones.append(
                    Zone(layer, x, inside, "", scene.fit.family.link.inverse(bound), forbids)
                )
            else:
                signs = _signs(claim, points, inside)
                zones += [
                    Zone(layer, x, signs == s, s) for s in dict.fromkeys(signs[inside].tolist())
                ]
    return zones


def draw_zones(ax: Axes, zones: list[Zone], limits: tuple[float, float]) -> Keys:
    """Draw the claims of one panel, whose y runs between `limits`."""
    keys: Keys = {}
    rows = _rows(zones)
    for zone in zones:
        if zone.bound is None:
            row = rows.index((zone.layer, zone.sign)) % _MAX_ROWS
            keys.setdefault(zone.layer, (_draw_signs(ax, zone, row), zone.layer.name))
        else:
            keys[zone.layer] = _draw_bound(ax, zone, limits), zone.layer.name
    return keys


def _rows(zones: list[Zone]) -> list[tuple[Layer, str]]:
    return list(dict.fromkeys((zone.layer, zone.sign) for zone in zones if zone.bound is None))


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
    if others or term.axes or term.over or term.at:
        return None, None
    coefficient, target = np.zeros((2, len(points)))
    coefficient[inside] = values_of(term.coefficient, points[inside])
    target[inside] = values_of(claim.target, points[inside])
    bound = target / np.where(coefficient == 0, np.nan, coefficient)
    return bound, np.sign(coefficient) * {"<=": 1, ">=": -1, "==": 0}[claim.sense]


def _signs(claim: Claim, points: Array, inside: Mask) -> NDArray[np.object_]:
    """Choose for each point the sign that says which way a claim makes f slope or bend."""
    signs = np.where(inside, _OTHER_SIGN, "").astype(object)
    term, *others = claim.terms
    if others or term.over or len(set(term.axes)) != 1 or claim.sense == "==":
        return signs
    sense = 1 if claim.sense == ">=" else -1
    ways = np.sign(sense * values_of(term.coefficient, points[inside]))
    ways[sense * values_of(claim.target, points[inside]) < 0] = 0  # a limit on steepness
    signs[inside] = [_SIGNS.get((len(term.axes), way), _OTHER_SIGN) for way in ways.tolist()]
    return signs


def height_range(heights: Array, zones: list[list[Zone]]) -> tuple[float, float]:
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
    rows = min(max(len(_rows(panel)) for panel in zones), _MAX_ROWS)
    return top - (top - bottom) / (1 - rows * _ROW), top


def _draw_bound(ax: Axes, zone: Zone, limits: tuple[float, float]) -> Artist:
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


def _draw_signs(ax: Axes, zone: Zone, row: int) -> Artist:
    """Put a row of signs under the range in which a claim about slopes, or points, applies."""
    heights = np.where(zone.applies, (row + 0.7) * _ROW, np.nan)
    style: dict[str, Any] = {
        "color": zone.layer.color,
        "ls": "",
        "marker": zone.sign,
        "ms": 8,
        "mew": 0.4,
    }
    across = (ax.transData + ax.transAxes.inverted()).transform(np.column_stack([zone.x, zone.x]))
    # The first point that applies in each stretch of the axis, so that no short range is lost.
    places = across[zone.applies, 0]
    stretches = np.unique((places - places[0]) // _SIGN_GAP, return_index=True)[1]
    marked = np.flatnonzero(zone.applies)[stretches].tolist()
    frame = ax.get_xaxis_transform()
    return ax.plot(zone.x, heights, markevery=marked, transform=frame, gid="applies", **style)[0]


def _isolated(applies: Mask) -> Mask:
    """Find the anchors, which no line would show."""
    padded = np.pad(applies, 1)
    return np.asarray(applies & ~padded[:-2] & ~padded[2:])
