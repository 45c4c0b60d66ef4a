"""The axis along a feature: its scale, and its ticks for numbers, dates or levels."""

import math
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kblp._data.zones import zone_of
from kblp._model.plots.labels import set_plain
from kblp._model.plots.scene import Scene
from kblp._util.wording import one_line

UPRIGHT_INCHES = 0.13  # along the axis, for a level's name in small type across it
_SLANTED_INCHES = 0.3  # for a slanted name
_CHARACTER_INCHES = 0.1
_TICK_CHARACTERS = 18  # a longer name is cut short
_CROWDED = 0.1  # if half the landmarks lie in this share of the range, a linear axis hides them
_LONG_NUMBER = 5  # characters, from which as many ticks as matplotlib likes would overprint


def label_axis(ax: Axes, scene: Scene, feature: int, side: str = "x") -> None:
    """Name a feature on an axis, and give that a scale and ticks to suit it."""
    axis = getattr(ax, f"{side}axis")
    about = scene.fit.features[feature]
    set_plain(axis.label, about.name)
    if about.levels:
        _name_levels(ax, scene, feature, side)
    elif about.date:  # matplotlib counts days from 1970 too
        zone = zone_of(about.zone)
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    else:
        _scale_numbers(ax, scene, feature, side)


def _scale_numbers(ax: Axes, scene: Scene, feature: int, side: str) -> None:
    """Take logarithms of a feature that spans decades. A 0 gets a short linear stretch."""
    low, high = scene.view[feature]
    landmarks = scene.landmarks(feature)
    positive = landmarks[landmarks > 0]
    set_scale = getattr(ax, f"set_{side}scale")
    if low < 0 or not len(positive) or np.median(positive) >= _CROWDED * high:
        longest = max(len(f"{tick:g}") for tick in MaxNLocator().tick_values(low, high))
        if side == "x" and longest >= _LONG_NUMBER:
            room = _inches(ax, side) / (_CHARACTER_INCHES * (longest + 1))
            ax.locator_params("x", nbins=max(int(room), 2))
    elif low > 0:
        set_scale("log")
    else:
        linear_up_to = 10.0 ** math.ceil(math.log10(positive[0]))
        set_scale("symlog", linthresh=linear_up_to, linscale=0.6)


def _name_levels(ax: Axes, scene: Scene, feature: int, side: str) -> None:
    """Name as many levels as there is room for, and say so if that is not all."""
    axis = getattr(ax, f"{side}axis")
    about = scene.fit.features[feature]
    names = [scene.levels(feature)[int(code)] for code in scene.along(feature)]
    inches = _inches(ax, side)
    step = math.ceil(len(names) * UPRIGHT_INCHES / inches)
    words = [one_line(name, _TICK_CHARACTERS) for name in names[::step]]
    room = inches / len(words)
    style: dict[str, Any] = {}
    needed = _CHARACTER_INCHES * (max(map(len, words)) + 0.5) if side == "x" else _SLANTED_INCHES
    if room < min(needed, _SLANTED_INCHES):
        style = {"fontsize": "x-small", "rotation": 90 if side == "x" else 0}
    elif room < needed:
        style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(0, len(names), step), words, parse_math=False, usetex=False, **style)
    ax.set(**{f"{side}lim": (-0.5, len(names) - 0.5)})
    if step > 1:
        name = one_line(about.name, _TICK_CHARACTERS)
        set_plain(axis.label, f"{name} ({len(words)} of {len(names):,} named)")


def _inches(ax: Axes, side: str) -> float:
    """Return an axis's length. A figure's layout is only made later, and leaves about as much."""
    box = ax.get_window_extent()
    return float((box.width if side == "x" else box.height) / ax.figure.dpi)
