"""Write a spline down as branches between parabolas, for a language that has no tables.

A term in several features becomes a sum of products of curves. Its table has a low rank, so by the
singular value decomposition few products are needed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kblp._components.spline.axis import Axis, midpoints
from kblp._util.formula import Value
from kblp._util.numerics import EPS, Array, or_one


def branching_term(table: Array, features: Sequence[tuple[Axis, Value]]) -> Any:
    """Write down one term, given the axis and the value of each of its features."""
    if not features:
        return float(table)
    for k, (axis, x) in enumerate(features):
        known = 0.0 if len(axis.knots) == 1 and x.writer.known(x) is None else x.writer.known(x)
        if known is not None:
            held = np.tensordot(axis.values(np.array([known]))[0], table, (0, k))
            return branching_term(held, [*features[:k], *features[k + 1 :]])
    first, *others = features
    if not others:
        return _curve(table, *first)
    products = (
        _curve(curve, *first) * branching_term(rest.reshape(table.shape[1:]), others)
        for curve, rest in _factors(table.reshape(len(table), -1))
    )
    return sum(products, 0.0)


def _factors(matrix: Array) -> list[tuple[Array, Array]]:
    """Return pairs of vectors whose outer products add up to a matrix, but for rounding."""
    # Scaled first, so that the huge entries at a wild value do not cost the others their digits.
    rows = or_one(np.abs(matrix).max(axis=1))
    columns = or_one(np.abs(matrix / rows[:, None]).max(axis=0))
    left, sizes, right = np.linalg.svd(matrix / np.outer(rows, columns), full_matrices=False)
    kept = np.flatnonzero(sizes > max(matrix.shape) * EPS * sizes[0])
    return [(rows * left[:, k], sizes[k] * right[k] * columns) for k in kept]


def _curve(coefficients: Array, axis: Axis, x: Any) -> Any:
    """Write down a curve, which is flat beyond its knots."""
    knots = axis.knots
    middles = midpoints(knots)
    values, slopes, bends = (axis.values(middles, order) @ coefficients for order in range(3))

    def between(first: int, last: int) -> Any:
        if last - first == 1:
            step = x - middles[first]
            return values[first] + step * (slopes[first] + step * (bends[first] / 2))
        k = (first + last) // 2
        return (x < knots[k]).choose(between(first, k), between(k, last))

    low, high = axis.values(knots[[0, -1]]) @ coefficients
    return (x < knots[0]).choose(low, (x > knots[-1]).choose(high, between(0, len(middles))))
