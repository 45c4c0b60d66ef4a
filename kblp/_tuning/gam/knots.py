"""The scale on which a numeric feature's curve should be smooth, and where its knots go."""

from dataclasses import dataclass

import numpy as np

from kblp._util.numerics import Array

RANK_SHARE = 0.7  # of the knots follow the rows; the others are spread evenly, to cover the tails
WIDEST_SPACING = 0.25  # of the scale: an empty stretch, as before a wild value, counts for no more
LEAST_SPACING = 1e-30  # between knots: over less, a curvature's square could overflow
LEAST_GAIN = 0.03  # the log likelihood that a warp must gain per row
WARP_COST = 1.5  # and in all


@dataclass(frozen=True)
class Warp:
    """The scale asinh((x - centre) / width): linear near the centre and logarithmic far from it."""

    centre: float
    width: float

    def __call__(self, x: Array) -> Array:
        return np.arcsinh((x - self.centre) / self.width)


def least_spacing(span: float) -> float:
    """Return how close two knots may be, in a feature with this range."""
    return LEAST_SPACING * min(span, 1.0)


def warp_of(x: Array) -> Warp | None:
    """Return the warp that makes the values most nearly normal, or None if none is needed."""
    distinct = np.unique(x)
    if len(distinct) < 4:
        return None
    sample = np.quantile(distinct, np.linspace(0, 1, min(len(distinct), 200)), method="nearest")
    span = sample[-1] - sample[0]
    centres = sample[[0, len(sample) // 2, -1], None]
    # Narrower than the nearest few values, a warp would only single out its centre.
    nearest = np.sort(np.abs(sample - centres))[:, 1 + len(sample) // 25]
    widths = np.geomspace(np.maximum(nearest, least_spacing(span)), span, 12, axis=1)[:, :, None]
    offsets = (sample - centres)[:, None]
    deviations = np.arcsinh(offsets / widths).std(axis=2)
    likelihoods = -np.log(np.hypot(offsets, widths) / span).mean(axis=2) - np.log(deviations)
    centre, width = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
    if likelihoods.max() + np.log((offsets[0] / span).std()) < LEAST_GAIN + WARP_COST / len(x):
        return None
    return Warp(centres[centre, 0], widths[centre, width, 0])


def positions(points: Array, warp: Warp | None) -> Array:
    """Return where sorted points lie on the warped scale, from 0 to 1."""
    spacings = np.diff(warp(points) if warp else points)
    if not spacings.any():
        return np.linspace(0, 1, len(points))
    spacings = spacings / spacings.sum()
    if len(spacings) > 2 / WIDEST_SPACING:
        spacings = np.minimum(spacings, WIDEST_SPACING * np.sort(spacings)[:-2].sum() * 2)
    return np.concatenate([[0.0], np.cumsum(spacings) / spacings.sum()])


def place_knots(x: Array, edges: Array, warp: Warp | None, count: int) -> Array:
    """Return about `count` knots over the values x, and a few more out to the furthest edges."""
    distinct, repeats = np.unique(x if len(x) else edges, return_counts=True)
    if 2 * len(distinct) <= count + 1:
        # With a knot between each two values as well, a monotone curve can take any steps.
        knots = np.union1d(distinct, distinct[:-1] + np.diff(distinct) / 2)
    elif len(distinct) <= count:
        knots = distinct
    else:
        ranks = np.cumsum(repeats) - repeats / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        scale = RANK_SHARE * ranks + (1 - RANK_SHARE) * positions(distinct, warp)
        knots = np.unique(np.interp(np.linspace(0, 1, count), scale, distinct))
    low = min(knots[0], edges[0])
    high = max(knots[-1], edges[-1])
    even = np.linspace(low, high, count // 2)
    spacing = (even[1] - low) / 4
    outer = even[(even < knots[0] - spacing) | (even > knots[-1] + spacing)]
    if len(knots) > 2:  # an edge just beyond the data moves the end knot, and leaves no sliver
        near = np.array([knots[0] - low, high - knots[-1]]) < np.diff(knots)[[0, -1]]
        knots[[0, -1]] = np.where(near, [low, high], knots[[0, -1]])
    return np.unique(np.concatenate([knots, outer, [low, high]]))


def with_knots(knots: Array, wanted: Array) -> Array:
    """Add knots at the wanted places, in place of any inner knots that would crowd them."""
    if len(knots) < 3:
        return np.union1d(knots, wanted)
    spacing = np.minimum(np.diff(knots)[:-1], np.diff(knots)[1:]) / 4
    clear = np.abs(knots[1:-1, None] - wanted).min(axis=1) > spacing
    return np.union1d(knots[np.concatenate([[True], clear, [True]])], wanted)
