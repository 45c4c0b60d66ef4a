"""Bound a spline on a whole box by its control values, in any number of features.

A spline lies between the least and the largest of its control values, and so does a derivative.
Each control value is a sum with one entry from every term's table, so there are far too many to
list. But the least is found one feature at a time, by variable elimination. Where that would need
a huge table, the terms are split into groups that each choose their own entry for the feature
(the mini-buckets of Dechter and Rish, 2003), which can only lower the bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kblp._util.inputs import EPS, Array, Indices

Scope: TypeAlias = tuple[int, ...]
Picks: TypeAlias = dict[Scope, Indices]
"""Some control values: for each term, their positions in its table; shape (count, order)."""
Shares: TypeAlias = dict[Scope, float]
"""A factor for each term, where only a part of it counts."""

_MAX_ENTRIES = 50_000  # of one table during the elimination: about a tenth of a millisecond


@dataclass(frozen=True)
class Look:
    """One way to read f along a feature: a factor, an order of derivative, and perhaps a place.

    `over` gives the limits of an integral instead. `by_cell` asks for the rows of `Axis.cells`.
    """

    factor: float = 1.0
    order: int = 0
    at: float | None = None
    over: tuple[float, float] | None = None
    by_cell: bool = False

    @property
    def fixed(self) -> bool:
        """Whether the result is the same at any value of the feature."""
        return self.at is not None or self.over is not None

    @property
    def image(self) -> float:
        """What this makes of the function 1."""
        return (
            0.0 if self.order else self.factor * (self.over[1] - self.over[0] if self.over else 1)
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """A linear reading of f that acts on each feature by itself, at every point of a box.

    Attributes
    ----------
    looks
        For each feature, looks that are added up: either one, or several at fixed places.
    box
        Shape (d, 2). Where it is infinite at both ends, the feature may also be missing.
    """

    looks: tuple[tuple[Look, ...], ...]
    box: Array


@dataclass(frozen=True, eq=False)
class _Node:
    """A table over some features, and how the least entries of earlier tables made it."""

    scope: Scope
    values: Array
    parts: tuple["_Node", ...] = ()
    feature: int = -1
    choice: Indices | None = None


@dataclass(frozen=True, eq=False)
class Net:
    """The control values of a reading: a constant, plus one entry from each table.

    Attributes
    ----------
    controls, places
        Per feature, the rows that make the tables from the spline's, and where each has most say.
    images
        Per feature, what its rows make of the function 1.
    rounding
        A bound on the rounding error of a control value.
    """

    constant: float
    tables: Mapping[Scope, Array]
    controls: Sequence[Array]
    places: Sequence[Array]
    images: Array
    rounding: float

    @property
    def least(self) -> float:
        """A number that the reading is never below."""
        return float(self._eliminated[0].min()) - self.rounding

    def below(self, level: float) -> tuple[Array, Picks]:
        """Return some control values below a level, the least among them, and their picks."""
        values, picks = self.lowest()
        return values[values < level], {scope: at[values < level] for scope, at in picks.items()}

    def lowest(self) -> tuple[Array, Picks]:
        """Return the least control value for each row of the feature that is eliminated last."""
        values, last, nodes = self._eliminated
        picks: Picks = {}
        pending = [(node, {last: np.arange(len(values))}) for node in nodes]
        while pending:
            node, chosen = pending.pop()
            if node.choice is None:
                picks[node.scope] = np.column_stack([chosen[k] for k in node.scope])
                continue
            best = node.choice[tuple(chosen[k] for k in node.scope)]
            chosen = chosen | {node.feature: np.broadcast_to(best, len(values))}
            pending += [(part, chosen) for part in node.parts]
        return values, picks

    def values(self, picks: Picks) -> Array:
        """Return some control values."""
        entries = (table[tuple(picks[scope].T)] for scope, table in self.tables.items())
        return np.asarray(sum(entries, start=self.constant))

    def points(self, picks: Picks, count: int) -> Array:
        """Return a point near each of some control values; shape (count, d)."""
        points = np.tile([places[0] for places in self.places], (count, 1))
        for scope, positions in picks.items():
            for feature, column in zip(scope, positions.T, strict=True):
                points[:, feature] = self.places[feature][column]
        return points

    @cached_property
    def _eliminated(self) -> tuple[Array, int, list[_Node]]:
        """Eliminate all features but one. Return the least values along it, and what is left."""
        sizes = [len(rows) for rows in self.controls]
        nodes = [_Node(scope, table) for scope, table in self.tables.items()]
        left = sorted({feature for scope in self.tables for feature in scope})
        while len(left) > 1:
            near: dict[int, set[int]] = {feature: set() for feature in left}
            for node in nodes:
                for feature in node.scope:
                    near[feature].update(node.scope)
            # The cheapest goes first. A differentiated feature is in every term, and goes last.
            feature = min(left, key=lambda k: (not self.images[k], _entries(near[k], sizes)))
            left.remove(feature)
            groups = _grouped([node for node in nodes if feature in node.scope], sizes)
            nodes = [node for node in nodes if feature not in node.scope]
            nodes += [_without(feature, group, sizes) for group in groups]
        start = np.full(sizes[left[0]] if left else 1, self.constant)
        return sum((node.values for node in nodes), start=start), (*left, -1)[0], nodes


def rounding_of(sizes: float, operations: int) -> float:
    """Return a bound on the rounding of a sum of products whose magnitudes add up to `sizes`."""
    return (operations + 64) * EPS * sizes


def _entries(scope: set[int], sizes: Sequence[int]) -> int:
    return math.prod(sizes[feature] for feature in scope)


def _grouped(nodes: list[_Node], sizes: Sequence[int]) -> list[list[_Node]]:
    """Put each table, largest first, into the first group whose sum it does not make too large."""
    groups: list[tuple[set[int], list[_Node]]] = []
    for node in sorted(nodes, key=lambda node: -node.values.size):
        for scope, members in groups:
            joint = scope.union(node.scope)
            if joint == scope or _entries(joint, sizes) <= _MAX_ENTRIES:
                scope.update(joint)
                members.append(node)
                break
        else:
            groups.append((set(node.scope), [node]))
    return [members for _, members in groups]


def _without(feature: int, nodes: list[_Node], sizes: Sequence[int]) -> _Node:
    """Add tables up, and take the least entries along one feature."""
    scope = sorted({k for node in nodes for k in node.scope})
    total = np.zeros(())
    for node in reversed(nodes):  # the small ones first
        total = total + node.values.reshape([sizes[k] if k in node.scope else 1 for k in scope])
    axis = scope.index(feature)
    choice = total.argmin(axis=axis)
    values = np.take_along_axis(total, np.expand_dims(choice, axis), axis).squeeze(axis)
    return _Node(tuple(k for k in scope if k != feature), values, tuple(nodes), feature, choice)
