"""Impose and prove joint convexity on a spline's control values.

On each cell between knots, the Hessian is an average of a few matrices of control values. If none
of those has a negative eigenvalue, no Hessian in the cell has. Where the terms of f couple too many
features to list those matrices, each mixed term must be convex with its share of the other terms.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from kblp._components.basis import Basis
from kblp._components.control_net import ControlNet, Shares
from kblp._components.elimination import Picks, Scope
from kblp._components.function import Function
from kblp._components.operators import TensorOperator
from kblp._enforce.tensors import operators_by_piece
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Term
from kblp._rules.text.condition import Condition
from kblp._util.intervals import Interval
from kblp._util.numerics import EPS, Array, Indices, Mask

_MAX_MATRICES = 500_000  # three features of 25 cells each; their eigenvalues take about a second
_EIGENVALUE_ROUNDING = 64 * EPS  # of a matrix's norm; LAPACK's error is a few times EPS


@dataclass(frozen=True, eq=False)
class ControlMatrices:
    """The control matrices on one box: one for each choice of a control row per feature of `grid`.

    A term of f with other features too adds only to the diagonal, and adds its least there.

    Attributes
    ----------
    nets, shares
        For each entry of the Hessian, its signed control values, and how much of each table counts.
    groups
        The number of such sets of matrices that add up to the Hessian. They share its tolerance.
    """

    claim: Curvature
    nets: list[ControlNet]
    shares: list[Shares]
    grid: Scope
    groups: int
    region: Region
    box: Array

    @property
    def shape(self) -> list[int]:
        """The number of control rows of each feature of the grid."""
        return [len(self.nets[0].controls[k]) for k in self.grid]

    @property
    def violation(self) -> float:
        """The largest violation of any matrix, times the number of groups."""
        return self.groups * float(-self._lowest.min())

    @property
    def violation_bound(self) -> float:
        """The same, with an allowance for rounding."""
        errors = -self._least_sums([{s: -net.errors(s) for s in net.tables} for net in self.nets])
        # By Gershgorin's theorem, no error is worse than its rows' sums, taken off the diagonal.
        lowering = self.claim.matrices(errors).sum(axis=-1, keepdims=True)
        lowered = self.claim.matrices(self._entries) - lowering * np.eye(len(self.claim.features))
        return self.groups * float(-self._lowest_eigenvalues(lowered, _EIGENVALUE_ROUNDING).min())

    def suspects(self) -> Array:
        """Return points near the weakest matrices; shape (k, d)."""
        return self.nets[0].points({self.grid: self._weakest})

    def cutting_planes(self, basis: Basis, allowed: float) -> tuple[Array, Array, Array]:
        """Return the second derivatives along the broken matrices' weakest directions."""
        broken = self._weakest[self.groups * self._lowest[*self._weakest.T] < -allowed]
        weights = self.claim.weakest(self._entries[*broken.T])
        rows = sum(
            weight[:, None] * basis.control_rows(net, self._picks(net, broken), shares)
            for weight, net, shares in zip(weights.T, self.nets, self.shares, strict=True)
        )
        return self.nets[0].points({self.grid: broken}), np.zeros(len(broken)), np.asarray(rows)

    @cached_property
    def _entries(self) -> Array:
        """Each matrix's upper triangle; shape (*grid, entries)."""
        return self._least_sums([net.tables for net in self.nets])

    @cached_property
    def _lowest(self) -> Array:
        """Each matrix's lowest eigenvalue."""
        return self._lowest_eigenvalues(self.claim.matrices(self._entries), rounding=0.0)

    @cached_property
    def _weakest(self) -> Indices:
        """The position in the grid of the weakest matrix of each slice; shape (k, len(grid))."""
        positions = np.arange(self._lowest.size).reshape(self.shape)
        found = []
        for k, size in enumerate(self.shape):
            slices = np.moveaxis(positions, k, 0).reshape(size, -1)
            found.append(slices[np.arange(size), self._lowest.ravel()[slices].argmin(axis=1)])
        return np.column_stack(np.unravel_index(np.unique(np.concatenate(found)), self.shape))

    def _least_sums(self, tables: Sequence[Mapping[Scope, Array]]) -> Array:
        """Add up each net's tables on the grid, at their least over the other features."""
        entries = np.zeros((*self.shape, len(self.nets)))
        for k, own in enumerate(tables):
            for scope, table in own.items():
                least = table.min(axis=tuple(i for i, j in enumerate(scope) if j not in self.grid))
                absent = [i for i, j in enumerate(self.grid) if j not in scope]
                entries[..., k] += self.shares[k][scope] * np.expand_dims(least, absent)
        return entries

    def _lowest_eigenvalues(self, matrices: Array, rounding: float) -> Array:
        """Return each matrix's lowest eigenvalue, less `rounding` times the sum of their sizes.

        It is given as 0 if it is surely positive, or if the matrix's cell is outside the region.
        """
        lowest = np.zeros(self.shape)
        doubtful = ~_surely_positive(matrices)
        if not all(piece.is_box for piece in self.region.pieces):
            doubtful[doubtful] = self._may_touch_region(np.argwhere(doubtful))
        eigenvalues = np.linalg.eigvalsh(matrices[doubtful])
        lowest[doubtful] = eigenvalues[:, 0] - rounding * np.abs(eigenvalues).sum(axis=1)
        return lowest

    def _may_touch_region(self, chosen: Indices) -> Mask:
        """Tell which matrices' cells may hold a point of the region."""
        boxes = np.tile(self.box, (len(chosen), 1, 1))
        for j in (j for j in self.claim.features if self.box[j, 0] < self.box[j, 1]):
            ends = self.nets[0].places[j].reshape(-1, 3)[chosen[:, self.grid.index(j)] // 3, ::2]
            boxes[:, j] = ends + 4 * EPS * np.abs(self.box[j]).max() * np.array([-1, 1])
        where = cast(Condition, self.region.statement.where)
        return where.possible(Interval(*boxes.transpose(2, 0, 1)))

    def _picks(self, net: ControlNet, chosen: Indices) -> Picks:
        """Return the entries of a net's tables that `_least_sums` took for some matrices."""
        picks = {}
        for scope, table in net.tables.items():
            own = [i for i, j in enumerate(scope) if j in self.grid]
            others = [i for i, j in enumerate(scope) if j not in self.grid]
            positions = np.zeros((len(chosen), len(scope)), dtype=np.intp)
            positions[:, own] = chosen[:, [self.grid.index(scope[i]) for i in own]]
            if others:
                slices = table.transpose(*own, *others)[*positions[:, own].T]
                least = slices.reshape(len(chosen), -1).argmin(axis=1)
                positions[:, others] = np.column_stack(np.unravel_index(least, slices.shape[1:]))
            picks[scope] = positions
        return picks


def control_matrices(
    f: Function, claim: Curvature, region: Region, beyond: bool
) -> list[ControlMatrices] | None:
    """Return control matrices that add up to f's Hessian on each piece; None if f has none.

    Features that share no term of f with another are left out: their own claims cover them.
    """
    found = []
    for k, box in enumerate(region.boxes):
        nets = {}
        for term in claim.terms:
            per_piece = operators_by_piece(Claim((term,), claim.sense, 0.0), region, beyond)
            if per_piece is None:
                return None
            net = f.control_net(_by_cell(per_piece[k][0], claim.features, box))
            if net is None:
                return None
            nets[term] = net
        mixed = {s for term, net in nets.items() if len(set(term.axes)) > 1 for s in net.tables}
        groups = [mixed] if mixed else []
        if _count(nets[term], mixed) > _MAX_MATRICES:
            groups = [{scope} for scope in sorted(mixed)]
        if any(_count(nets[term], group) > _MAX_MATRICES for group in groups):
            return None
        found += [_of_group(claim, nets, group, groups, region, box) for group in groups]
    return found


def _grid(scopes: set[Scope]) -> Scope:
    return tuple(sorted(set().union(*scopes)))


def _count(net: ControlNet, scopes: set[Scope]) -> int:
    return math.prod(len(net.controls[j]) for j in _grid(scopes))


def _of_group(
    claim: Curvature,
    nets: dict[Term, ControlNet],
    group: set[Scope],
    groups: list[set[Scope]],
    region: Region,
    box: Array,
) -> ControlMatrices:
    """Return the matrices of a group of mixed terms of f, with an equal share of the others."""
    grid = _grid(group)
    mixed = set().union(*groups)
    terms = tuple(term for term in claim.terms if set(term.axes) <= set(grid))
    shares = []
    for term in terms:
        sharing = sum(term.axes[0] in _grid(other) for other in groups)
        tables = nets[term].tables
        shares.append({s: float(s in group) if s in mixed else 1 / sharing for s in tables})
    own = replace(claim, terms=terms, features=tuple(j for j in claim.features if j in grid))
    return ControlMatrices(own, [nets[t] for t in terms], shares, grid, len(groups), region, box)


def _by_cell(operator: TensorOperator, features: tuple[int, ...], box: Array) -> TensorOperator:
    """Ask for control rows that go together, whatever the order of the derivative."""
    factors = (
        tuple(replace(each, by_cell=j in features) for each in own)
        for j, own in enumerate(operator.factors)
    )
    joint = np.isin(np.arange(len(box)), features)[:, None]
    absent = operator.may_be_missing - set(features)
    return TensorOperator(
        tuple(factors), np.where(joint, box, operator.box), operator.floor, absent
    )


def _surely_positive(matrices: Array) -> Mask:
    """Tell which matrices (..., n, n) keep positive pivots, with more than rounding to spare.

    Elimination on whole arrays is much quicker than the eigenvalues of each small matrix.
    """
    rest = matrices * (1 - 1e-9 * np.eye(matrices.shape[-1]))
    positive = np.ones(matrices.shape[:-2], dtype=bool)
    while rest.shape[-1]:
        positive &= rest[..., 0, 0] > 0
        pivots = np.where(positive[..., None, None], rest[..., :1, :1], np.inf)
        rest = rest[..., 1:, 1:] - rest[..., 1:, :1] / pivots * rest[..., :1, 1:]
    return positive
