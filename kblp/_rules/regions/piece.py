"""One alternative of a region: a box, linear equalities, and whatever else must hold."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._rules.statement import Field
from kblp._rules.text.condition import Comparison, Condition, Conjunct
from kblp._util.numerics import EPS, Array, Indices, Mask

_NEGLIGIBLE_PIVOT = 1e-10  # of an equality's largest term: below this it repeats earlier ones
_DIFFERENCE = math.sqrt(EPS)  # of the box's width: it balances truncation against rounding
_NEWTON_STEPS = 8  # they converge quadratically, or not at all
_OVERSHOOT = 1e-2  # Newton's method nears a convex edge from outside, and must end inside
_TANGENT = 0.7  # the cosine between a face and an edge of the region, from which on it is left
_HALVINGS = 12  # of a move that Newton's method could not bring back; a search then goes on


@dataclass(frozen=True, eq=False)
class Piece:
    """The points of `box` at which x[tied] = ties·(x, 1) and the constraints hold.

    `constraints` is a rule's condition without its plain limits and linear equalities, or the
    user's callable. The features in `present` must not be missing.
    """

    box: Array  # (d, 2)
    tied: Indices  # (t,)
    ties: Array  # (t, d + 1), zero in the columns of tied features
    constraints: Condition | Field
    present: frozenset[int]

    @property
    def is_box(self) -> bool:
        """Whether the piece is exactly its box: its condition has only plain limits and anchors."""
        return not len(self.tied) and self.constraints == Condition(())

    @cached_property
    def free(self) -> Indices:
        """The features that can be chosen freely."""
        varies = self.box[:, 0] < self.box[:, 1]
        varies[self.tied] = False
        return np.flatnonzero(varies)

    @cached_property
    def width(self) -> Array:
        """The box's width along the free features."""
        return np.asarray(np.ptp(self.box[self.free], axis=1))

    @property
    def nonlinear_equalities(self) -> list[Comparison]:
        """The equalities that are left among the constraints."""
        if not isinstance(self.constraints, Condition):
            return []
        return [comparison for comparison in self.constraints.comparisons() if comparison.equal]

    def from_unit_cube(self, unit: Array) -> Array:
        """Map the unit cube of the free features (ℓ, len(free)) to points (ℓ, d)."""
        points = np.tile(self.box[:, 0], (len(unit), 1))
        points[:, self.free] += unit * self.width
        return self.on_equalities(points)

    def on_equalities(self, points: Array) -> Array:
        """Clip points to the box, then solve for the tied features; shape (ℓ, d)."""
        points = np.clip(points, *self.box.T)
        if len(self.tied):
            points[:, self.tied] = points @ self.ties[:, :-1].T + self.ties[:, -1]
        return points

    def violation(self, points: Array) -> Array:
        """Return numbers that are all ≤ 0 in the piece, for points on its equalities; (ℓ, k)."""
        if isinstance(self.constraints, Condition):
            values = self.constraints.columns(points)
            values[np.isnan(values)] = np.inf
        else:
            values = self.constraints(np.clip(points, *self.box.T))
        tied = points[:, self.tied]
        low, high = self.box[self.tied].T
        return np.hstack([values, low - tied, tied - high])

    def feasible(self, points: Array) -> Mask:
        """Tell which points on the equalities are in the piece; shape (ℓ,)."""
        if self.is_box or not len(points):
            return np.ones(len(points), dtype=bool)
        return np.asarray((self.violation(points) <= 0).all(axis=1))

    def contains(self, points: Array) -> Mask:
        """Tell which points are in the piece, with equalities met to rounding; shape (ℓ,)."""
        slack = 1e3 * EPS * np.abs(self.box).max(axis=1)
        nearest = self.on_equalities(points)
        near: Mask = (np.abs(nearest - points) <= slack).all(axis=1)
        near[near] = self.feasible(nearest[near])
        return near

    def project(self, points: Array) -> tuple[Array, Mask]:
        """Project points onto the piece by Newton's method, and tell which of them arrived."""
        moved = self.on_equalities(points)
        arrived = self.feasible(moved)
        rows = np.flatnonzero(~arrived)
        active = np.zeros((len(rows), 1), dtype=bool)
        held = (moved != points)[rows][:, self.free]  # these slide along a face of the box
        for _ in range(_NEWTON_STEPS):
            if not held.size:
                break
            target = moved[rows]
            step, active = self._newton_step(target, active, held)
            target[:, self.free] -= step
            moved[rows] = self.on_equalities(target)
            held &= step.any(axis=1, keepdims=True)
            held |= (moved[rows] != target)[:, self.free]
            arrived[rows] = done = self.feasible(moved[rows])
            rows = rows[~done]
            active = active[~done]
            held = held[~done]
        return moved, arrived

    def bisect(self, inside: Array, outside: Array) -> Array:
        """Find an edge between points in the piece and points outside it; shape (ℓ, d)."""
        for _ in range(_HALVINGS):
            middle = self.on_equalities((inside + outside) / 2)
            good = self.feasible(middle)[:, None]
            inside = np.where(good, middle, inside)
            outside = np.where(good, outside, middle)
        return inside

    def _newton_step(self, points: Array, active: Mask, held: Mask) -> tuple[Array, Mask]:
        """Return the shortest step that meets the linearised `active` and violated constraints.

        The features that are `held` do not move. The new active set comes second.
        """
        count = len(points)
        size = len(self.free)
        resolution = 4 * EPS * np.abs(self.box[self.free]).max(axis=1) / self.width
        inwards = np.where(points > self.box.mean(axis=1), -1, 1)[:, self.free]
        nudge = np.maximum(_DIFFERENCE, 16 * resolution) * inwards
        probes = np.tile(points, (size + 1, 1, 1))
        probes[np.arange(size) + 1, :, self.free] += (nudge * self.width).T
        values, equal = self._signed(self.on_equalities(probes.reshape(count * (size + 1), -1)))
        values = values.reshape(size + 1, count, -1)
        broken = (values[0] > 0) | equal
        active = active | broken
        with np.errstate(all="ignore"):
            gradients = (values[1:] - values[0]).transpose(1, 2, 0) / nudge[:, None]
            # A face that only touches the region, as a disc's box does, is a slow way to it.
            shares = gradients * inwards[:, None] / np.linalg.norm(gradients, axis=2, keepdims=True)
            gradients *= ~held[:, None] | (shares < -_TANGENT)
            length = np.linalg.norm(gradients, axis=2)
            usable = active & np.isfinite(length) & (length > 0)
            normals = np.where(usable[..., None], gradients / length[..., None], 0.0)
            distance = np.clip(np.where(usable & broken, values[0] / length, 0.0), -1e3, 1e3)
        distance = np.where(
            equal, distance, distance * (1 + _OVERSHOOT) + np.abs(normals) @ resolution
        )
        gram = normals.mT @ normals + _NEGLIGIBLE_PIVOT * np.eye(size)
        return np.linalg.solve(gram, normals.mT @ distance[..., None])[..., 0] * self.width, active

    def _signed(self, points: Array) -> tuple[Array, Mask]:
        """Return the violation with the sign of each equality kept, and which columns those are."""
        values = self.violation(points)
        equal = np.zeros(values.shape[1], dtype=bool)
        for k, part in enumerate(getattr(self.constraints, "parts", ())):
            if isinstance(part, Comparison) and part.equal:
                values[:, k] = part.g.unchecked(points)
                equal[k] = True
        return values, equal


def make_piece(constraints: Condition | Field, box: Array, present: frozenset[int]) -> Piece | None:
    """Solve a condition's linear equalities by Gauss-Jordan elimination. None if they conflict."""
    tied = np.zeros(0, dtype=np.intp)
    ties = np.zeros((0, len(box) + 1))
    if not isinstance(constraints, Condition):
        return Piece(box, tied, ties, constraints, present)
    box = box.copy()
    width = np.ptp(box, axis=1)
    corner = np.append(box[:, 0], 1.0)
    size = np.append(np.abs(box).max(axis=1), 1.0)
    rest: list[Conjunct] = []
    for part in constraints.parts:
        given = part.g.affine(len(box)) if isinstance(part, Comparison) and part.equal else None
        if given is None:
            rest.append(part)
            continue
        row = given + given[tied] @ ties
        row[tied] = 0.0
        reach = np.abs(row[:-1]) * width
        if reach.max() <= _NEGLIGIBLE_PIVOT * (np.abs(given[:-1]) * width).max():
            if abs(row @ corner) > _NEGLIGIBLE_PIVOT * (np.abs(given) @ size):
                return None
            continue
        # The first of near ties, so that a change of units cannot change the choice.
        pivot = np.argmax(reach >= 0.999 * reach.max())
        row = -row / row[pivot]
        ties = np.vstack([ties + np.outer(ties[:, pivot], row), row])
        ties[:, pivot] = 0.0
        tied = np.append(tied, pivot)
    varies = (ties[:, :-1] * width).any(axis=1)
    for axis, value in zip(tied[~varies], ties[~varies] @ corner, strict=True):
        box[axis] = np.clip(value, *box[axis])
        if abs(box[axis, 0] - value) > _NEGLIGIBLE_PIVOT * size[axis]:
            return None
    return Piece(box, tied[varies], ties[varies], Condition(tuple(rest)), present)
