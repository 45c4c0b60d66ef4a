"""Integrate a prediction that has no closed form, by Gauss's rule on many short panels."""

import math
from collections.abc import Callable

import numpy as np

from kblp._components.component import Over
from kblp._util.numerics import Array
from kblp._util.threads import chunks

PANELS = 512  # in all. A corner within one costs about a ten-millionth of a single integral
_NODES = 3  # on each panel: exact for a spline, since panels end at its knots


def integral(
    f: Callable[[Array], Array],
    points: Array,
    over: Over,
    breaks: Callable[[int], Array],
    panels: int,
) -> Array:
    """Integrate f at some points (ℓ, d). It is smooth between a feature's `breaks`, or nearly."""
    count = math.ceil(panels ** (1 / len(over)))
    rules = [_rule(low, high, breaks(k), count) for k, low, high in over]
    nodes, weights = (
        np.stack(np.meshgrid(*own), axis=-1).reshape(-1, len(over))
        for own in zip(*rules, strict=True)
    )
    along = [k for k, _, _ in over]
    others = points.copy()
    others[:, along] = 0.0
    distinct, positions = np.unique(others, axis=0, return_inverse=True)
    values = np.empty(len(distinct))
    for rows in chunks(slice(0, len(distinct)), len(nodes)):
        places = np.repeat(distinct[rows, None], len(nodes), axis=1)
        places[..., along] = nodes
        heights = f(places.reshape(-1, points.shape[1])).reshape(-1, len(nodes))
        values[rows] = heights @ weights.prod(axis=1)
    return values[positions.ravel()]


def _rule(low: float, high: float, breaks: Array, panels: int) -> tuple[Array, Array]:
    """Return the nodes and the weights along one feature."""
    edges = np.union1d(np.linspace(low, high, panels + 1), breaks.clip(low, high))
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    radius = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + radius * (1 + nodes)).ravel(), (radius * weights).ravel()
