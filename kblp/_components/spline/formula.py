"""Write a spline down for an export, with table look-ups in place of branches.

A value of a feature picks three slots in a row. At a share s of the way through piece p, the slots
p, p + 1 and p + 2 weigh left[p]·(1 − s)², the rest of 1, and right[p]·s². Where left and right are
zero, slot p + 1 has all the weight. So a category has a piece per level, and every feature has two
more pieces at the end: for a missing value, and for an unseen level.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from kblp._components.elimination import Scope
from kblp._components.spline.axis import Axis, transformed
from kblp._components.spline.branching import branching_term
from kblp._util.formula import Value
from kblp._util.numerics import Array


class _Located(NamedTuple):
    """A value's piece, and its three slots' weights. `slots` maps coefficients to all the slots."""

    piece: Value
    weights: Sequence[Any]
    slots: Array


def spline_formula(
    axes: Sequence[Axis], tables: Mapping[Scope, Array], x: Sequence[Value]
) -> Value | float:
    """Write down the sum of some terms."""
    writer = x[0].writer
    if not writer.has_tables:
        terms = (branching_term(t, [(axes[j], x[j]) for j in scope]) for scope, t in tables.items())
        return writer.value(sum(terms, 0.0))
    located = {j: _locate(axes[j], x[j]) for j in sorted(set().union(*tables))}
    return sum((_term(table, [located[j] for j in scope]) for scope, table in tables.items()), 0.0)


def _term(table: Array, places: Sequence[_Located]) -> Value:
    """Sum a table over a row's 3, 9 or 27 slots."""
    table = transformed(table, [place.slots for place in places])
    offsets = np.indices([3] * len(places)).reshape(len(places), -1)
    slot: Any = 0.0
    weight: Any = 1.0
    for place, offset, size in zip(places, offsets, table.shape, strict=True):
        slot = slot * size + place.piece + offset
        weight = weight * sum(own * (offset == k) for k, own in enumerate(place.weights))
    return cast(Value, weight * slot.look_up(table)).total()


def _locate(axis: Axis, x: Any) -> _Located:
    at_knots = axis.values(axis.knots)
    nothing = np.zeros((1, axis.size))
    extra = [axis.values(np.array([np.nan])), axis.average, nothing]
    known = x == x
    x = known.choose(x, 0.0)
    if axis.degree == 1 or len(axis.knots) == 1:
        count = len(axis.knots)
        level = np.floor(x.clip(0, count - 1))
        piece = (level == x).choose(level, count + 1) if axis.degree == 1 else level
        slots = np.vstack([nothing, at_knots, *extra])
        return _Located(known.choose(piece, count), (0.0, 1.0), slots)
    knots = axis.knots
    x = x.clip(knots[0], knots[-1])
    piece = (x >= knots[:-1]).choose(1.0, 0.0).total() - 1
    s = (x - piece.look_up(knots)) / piece.look_up(np.diff(knots))
    left = known.choose(piece.look_up(at_knots[:-1].diagonal()) * (1 - s) * (1 - s), 0.0)
    right = known.choose(piece.look_up(at_knots[1:].diagonal(2)) * s * s, 0.0)
    slots = np.vstack([np.eye(len(knots) + 1, axis.size), *extra])
    return _Located(known.choose(piece, len(knots)), (left, 1 - left - right, right), slots)
