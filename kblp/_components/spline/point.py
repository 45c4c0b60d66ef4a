"""A spline at one point, in plain Python. On single numbers, NumPy's calls take far longer."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, TypeAlias

from kblp._components.spline.axis import Axis

Local: TypeAlias = tuple[int, int, int, float, float, float]
"""The three B-splines that may differ from 0 at a place: their positions, and their values."""


class Locator:
    """Does the work of `Axis.values` for one number, or for one level that the fit has seen."""

    def __init__(self, axis: Axis) -> None:
        self._knots: list[float] = axis.knots.tolist()
        self._is_number = axis.degree == 2 and len(self._knots) > 1
        self._pieces = []
        if self._is_number:
            at_knots = axis.values(axis.knots)
            ends = at_knots[:-1].diagonal().tolist(), at_knots[1:].diagonal(2).tolist()
            self._pieces = list(zip(self._knots, self._knots[1:], *ends, strict=False))

    def values(self, x: float) -> Local:
        """Return the B-splines at x."""
        knots = self._knots
        if not self._is_number:
            level = int(x) if len(knots) > 1 else 0
            return level, level, level, 1.0, 0.0, 0.0
        x = knots[0] if x < knots[0] else knots[-1] if x > knots[-1] else x
        k = bisect_right(knots, x, 1, len(knots) - 1) - 1
        start, end, first, last = self._pieces[k]
        left = first * ((end - x) / (end - start)) ** 2
        right = last * ((x - start) / (end - start)) ** 2
        return k, k + 1, k + 2, left, 1.0 - left - right, right

    def slopes(self, x: float) -> Local:
        """Return their slopes. A category has none."""
        knots = self._knots
        if not (self._is_number and knots[0] <= x <= knots[-1]):
            return 0, 0, 0, 0.0, 0.0, 0.0
        k = bisect_right(knots, x, 1, len(knots) - 1) - 1
        start, end, first, last = self._pieces[k]
        left = -2 * first * (end - x) / (end - start) / (end - start)
        right = 2 * last * (x - start) / (end - start) / (end - start)
        return k, k + 1, k + 2, left, -left - right, right


def term_at(table: Any, places: Sequence[Local]) -> float:
    """Return a term's value, given its table as nested lists, and each of its features' place."""
    i, j, k, a, b, c = places[0]
    rest = places[1:]
    if rest:
        return (
            a * term_at(table[i], rest) + b * term_at(table[j], rest) + c * term_at(table[k], rest)
        )
    value: float = a * table[i] + b * table[j] + c * table[k]
    return value
