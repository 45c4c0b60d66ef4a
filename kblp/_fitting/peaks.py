"""Find where the peaks of unimodal claims should be, by branch and bound over their places.

If f need only rise before an interval and fall after it, the fit costs no more than with a peak
anywhere in that interval. So the cheapest interval is halved, until the fit in it has one peak.
"""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from kblp._components.function import Function
from kblp._rules.shapes import Peak
from kblp._util.errors import InfeasibleKnowledge
from kblp._util.numerics import Array
from kblp._util.wording import quoted

FitWith: TypeAlias = Callable[[Sequence[Peak]], tuple[float, Function]]
"""Fit under these claims, and return the objective and the function."""

_HALVINGS = 8  # of the range, after which the place is read off the fit
_TRIALS = 40  # per peak; after that, the search no longer goes back to an interval that it left
_PROFILE = 65  # places at which f is compared, in each of three ever closer looks
_SLICES = 32  # values of the other features, over which f is averaged


class _Node(NamedTuple):
    cost: float
    age: int  # of equal costs, the newest and so the narrowest goes first
    peaks: list[Peak]
    f: Function


def place_peaks(
    peaks: Sequence[Peak],
    samples: Sequence[Array],
    fit_with: FitWith,
    noise: float,
    late: Callable[[], bool],
) -> list[Peak]:
    """Return the claims with their peaks placed.

    `samples` has points (ℓ, d) of each one's region. A change of f below `noise` counts as none.
    Once it is `late`, the best places so far must do.
    """
    cost, f = fit_with(peaks)
    nodes = [_Node(cost, 0, list(peaks), f)]
    ages = count(-1, -1)
    conflicts: list[InfeasibleKnowledge] = []
    while True:
        _, _, current, f = nodes.pop(0)
        placed = [_at_its_top(*pair, f) for pair in zip(current, samples, strict=True)]
        widths = [
            _share(now, whole) if _strays(now, there, points, f, noise) else 0.0
            for whole, now, there, points in zip(peaks, current, placed, samples, strict=True)
        ]
        if max(widths) < 1.5 * 0.5**_HALVINGS or late():
            return placed
        k = int(np.argmax(widths))
        children = []
        for half in pairwise(np.linspace(current[k].low, current[k].high, 3).tolist()):
            narrower = [*current[:k], current[k].between(*half), *current[k + 1 :]]
            age = next(ages)
            try:
                cost, g = fit_with(narrower)
            except InfeasibleKnowledge as conflict:
                conflicts.append(conflict)
                continue
            children.append(_Node(cost, age, narrower, g))
        nodes = sorted(children if children and -age > _TRIALS * len(peaks) else nodes + children)
        if not nodes:
            raise _nowhere(conflicts)


def _nowhere(conflicts: list[InfeasibleKnowledge]) -> InfeasibleKnowledge:
    """Name every statement that ruled out some place for a peak."""
    names = tuple(dict.fromkeys(name for conflict in conflicts for name in conflict.statements))
    return InfeasibleKnowledge(
        f"the hard knowledge {quoted(names)} cannot be met, wherever the peak is put. Correct it, "
        "or soften it with nu or weight",
        names,
        conflicts[-1].point,
    )


def _share(part: Peak, whole: Peak) -> float:
    """Return how much of its range a peak's interval is; 0 if it cannot be halved."""
    divisible = part.low < part.low / 2 + part.high / 2 < part.high
    return (part.high - part.low) / (whole.high - whole.low) if divisible else 0.0


def _at_its_top(peak: Peak, points: Array, f: Function) -> Peak:
    """Place a peak where f, averaged over the other features, is highest in its interval."""
    ends = np.array([peak.low, peak.high])
    for _ in range(3):
        places = np.linspace(ends[0], ends[-1], _PROFILE)
        top = int(_along(f, points, peak.axis, places).mean(axis=0).argmax())
        ends = places[max(top - 1, 0) : top + 2]
    return peak.between(float(places[top]), float(places[top]))


def _strays(peak: Peak, placed: Peak, points: Array, f: Function, noise: float) -> bool:
    """Tell whether f falls before the place, or rises after it, within the peak's interval."""
    ways = (np.linspace(end, placed.low, _PROFILE) for end in (peak.low, peak.high))
    heights = (_along(f, points, peak.axis, way) for way in ways)
    return any((np.maximum.accumulate(h, axis=1) - h).max() > noise for h in heights)


def _along(f: Function, points: Array, axis: int, places: Array) -> Array:
    """Evaluate f at each place along a feature, through some of the points; (slices, places)."""
    through = np.unique(
        points[:: 1 + len(points) // _SLICES] * (np.arange(points.shape[1]) != axis), axis=0
    )
    lines = np.repeat(through[:, None], len(places), axis=1)
    lines[..., axis] = places
    return f(lines.reshape(-1, points.shape[1])).reshape(len(lines), -1)
