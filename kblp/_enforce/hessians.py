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

from kblp._components.basis import Basis, Function
from kblp._components.net import Net, Picks, Reading, Scope, Shares
from kblp._enforce.operators import readings_of
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Term
from kblp._rules.text.condition import Condition
from kblp._util.intervals import Interval
from kblp._util.numerics import EPS, Array, Indices, Mask

_MAX_MATRICES = 500_000  # three features of 25 cells each; their eigenvalues take about a second
_EIGENVALUE_ROUNDING = 64 * EPS  # of a matrix's norm; LAPACK's error is a few times EPS


@dataclass(frozen=True, eq=False)
class Hessians:
    """The control matrices on one box: one for each choice of a control row per feature of `grid`.

    A term of f with other features too adds only to the diagonal, and adds its least there.
    """

    claim: Curvature
    nets: list[Net]  # one per term of the claim, signed and scaled as its entries are
    shares: list[Shares]  # of each table of each net
    grid: Scope
    region: Region
    box: Array

    @property
    def shape(self) -> list[int]:
        """The number of control rows of each feature of the grid."""
        return [len(self.nets[0].controls[k]) for k in self.grid]

    @property
    def worst(self) -> float:
        """A number that the claim's violation is never above."""
        matrices = self.claim.matrices(self._entries)
        errors = np.abs(self.claim.matrices(self._errors))
        # By Gershgorin's theorem, no error is worse than its rows' sums, taken off the diagonal.
        lowered = matrices - errors.sum(axis=-1)[..., None] * np.eye(matrices.shape[-1])
        return float(-self._lowest_eigenvalues(lowered, _EIGENVALUE_ROUNDING).min())

    @property
    def computed_worst(self) -> float:
        """The largest violation of any matrix, with no allowance for rounding."""
        return float(-self._lowest.min())

    def weakest(self) -> Indices:
        """Return the weakest matrix of each slice of the grid, the weakest of all first; (k, g)."""
        places = np.arange(self._lowest.size).reshape(self.shape)
        found = []
        for k, size in enumerate(self.shape):
            slices = np.moveaxis(places, k, 0).reshape(size, -1)
            found.append(slices[np.arange(size), self._lowest.ravel()[slices].argmin(axis=1)])
        chosen = np.unique(np.concatenate(found))
        chosen = chosen[self._lowest.ravel()[chosen].argsort()]
        return np.column_stack(np.unravel_index(chosen, self.shape))

    def broken(self, aim: float) -> Indices:
        """Return those of the weakest matrices that have an eigenvalue below −aim."""
        weakest = self.weakest()
        return np.asarray(weakest[self._lowest[*weakest.T] < -aim])

    def points(self, chosen: Indices) -> Array:
        """Return a point near each of some matrices; shape (k, d)."""
        return self.nets[0].points({self.grid: chosen}, len(chosen))

    def rows(self, basis: Basis, chosen: Indices) -> Array:
        """Return the rows of some matrices' signed second derivatives along their weakest ways."""
        weights = self.claim.weakest(self._entries[*chosen.T])
        rows = (
            w[:, None] * basis.net_rows(net, self._picks(net, chosen), shares)
            for w, net, shares in zip(weights.T, self.nets, self.shares, strict=True)
        )
        return np.asarray(sum(rows))

    @cached_property
    def _entries(self) -> Array:
        return self._least_sums([net.tables for net in self.nets])

    @property
    def _errors(self) -> Array:
        return -self._least_sums([{s: -net.errors(s) for s in net.tables} for net in self.nets])

    def _least_sums(self, tables: Sequence[Mapping[Scope, Array]]) -> Array:
        """Add up each net's tables on the grid, at their least over the other features."""
        entries = np.zeros((*self.shape, len(self.nets)))
        for k, own in enumerate(tables):
            for scope, table in own.items():
                least = table.min(axis=tuple(i for i, j in enumerate(scope) if j not in self.grid))
                sizes = (
                    size if j in scope else 1 for j, size in zip(self.grid, self.shape, strict=True)
                )
                entries[..., k] += self.shares[k][scope] * least.reshape(*sizes)
        return entries

    @cached_property
    def _lowest(self) -> Array:
        return self._lowest_eigenvalues(self.claim.matrices(self._entries), rounding=0.0)

    def _lowest_eigenvalues(self, matrices: Array, rounding: float) -> Array:
        """Return each matrix's lowest eigenvalue, less `rounding` times the sum of their sizes.

        It is given as 0 if it is surely positive, or if the matrix's cell is outside the region.
        """
        lowest = np.zeros(self.shape)
        doubtful = ~_surely_positive(matrices)
        if not all(piece.is_box for piece in self.region.pieces):
            doubtful[doubtful] = self._may_touch(np.argwhere(doubtful))
        eigenvalues = np.linalg.eigvalsh(matrices[doubtful])
        lowest[doubtful] = eigenvalues[:, 0] - rounding * np.abs(eigenvalues).sum(axis=1)
        return lowest

    def _may_touch(self, chosen: Indices) -> Mask:
        """Tell which matrices' cells may hold a point of the region."""
        boxes = np.tile(self.box, (len(chosen), 1, 1))
        for j in (j for j in self.claim.features if self.box[j, 0] < self.box[j, 1]):
            ends = self.nets[0].places[j].reshape(-1, 3)[chosen[:, self.grid.index(j)] // 3, ::2]
            boxes[:, j] = ends + 4 * EPS * np.abs(self.box[j]).max() * np.array([-1, 1])
        return cast(Condition, self.region.statement.where).possible(
            Interval(*boxes.transpose(2, 0, 1))
        )

    def _picks(self, net: Net, chosen: Indices) -> Picks:
        picks = {}
        for scope, table in net.tables.items():
            own = [i for i, j in enumerate(scope) if j in self.grid]
            picks[scope] = at = np.zeros((len(chosen), len(scope)), dtype=np.intp)
            at[:, own] = chosen[:, [self.grid.index(scope[i]) for i in own]]
            if others := [i for i in range(len(scope)) if i not in own]:
                slices = table.transpose(*own, *others)[*at[:, own].T]
                least = slices.reshape(len(chosen), -1).argmin(axis=1)
                at[:, others] = np.column_stack(np.unravel_index(least, slices.shape[1:]))
        return picks


def hessians_of(
    f: Function, claim: Curvature, region: Region, beyond: bool
) -> list[list[Hessians]] | None:
    """Return, for each piece, control matrices that add up to f's Hessian; None if f has none.

    Features that share no term of f with another are left out: their own claims cover them.
    """
    found = []
    for k, box in enumerate(region.boxes):
        nets = {}
        for term in claim.terms:
            readings = readings_of(Claim((term,), claim.sense, 0.0), region, beyond, closely=False)
            if not readings or (net := f.net(_by_cell(readings[k], claim.features, box))) is None:
                return None
            nets[term] = net
        mixed = {s for term, net in nets.items() if len(set(term.axes)) > 1 for s in net.tables}
        groups = [mixed] if mixed else []
        if _count(nets, mixed) > _MAX_MATRICES:
            groups = [{scope} for scope in sorted(mixed)]
        if any(_count(nets, group) > _MAX_MATRICES for group in groups):
            return None
        found.append([_hessians(claim, nets, group, groups, region, box) for group in groups])
    return found


def _grid(scopes: set[Scope]) -> Scope:
    return tuple(sorted({j for scope in scopes for j in scope}))


def _count(nets: dict[Term, Net], scopes: set[Scope]) -> int:
    controls = next(iter(nets.values())).controls
    return math.prod(len(controls[j]) for j in _grid(scopes))


def _hessians(
    claim: Curvature,
    nets: dict[Term, Net],
    group: set[Scope],
    groups: list[set[Scope]],
    region: Region,
    box: Array,
) -> Hessians:
    """Return the matrices of a group of mixed terms of f, with an equal share of the others."""
    grid, mixed = _grid(group), set().union(*groups)
    terms = tuple(term for term in claim.terms if set(term.axes) <= set(grid))
    shares = []
    for term in terms:
        sharing = sum(term.axes[0] in _grid(other) for other in groups)
        shares.append(
            {s: float(s in group) if s in mixed else 1 / sharing for s in nets[term].tables}
        )
    own = replace(claim, terms=terms, features=tuple(j for j in claim.features if j in grid))
    return Hessians(own, [nets[term] for term in terms], shares, grid, region, box)


def _by_cell(reading: Reading, features: tuple[int, ...], box: Array) -> Reading:
    """Ask for control rows that go together, whatever the order of the derivative."""
    joint = np.isin(np.arange(len(box)), features)
    looks = (
        tuple(replace(look, by_cell=bool(j)) for look in own)
        for own, j in zip(reading.looks, joint, strict=True)
    )
    gaps = reading.may_be_missing - set(features)
    return Reading(tuple(looks), np.where(joint[:, None], box, reading.box), may_be_missing=gaps)


def _surely_positive(matrices: Array) -> Mask:
    """Tell which matrices (..., n, n) keep positive pivots, with more than rounding to spare."""
    rest = matrices * (1 - 1e-9 * np.eye(matrices.shape[-1]))
    positive = np.ones(matrices.shape[:-2], dtype=bool)
    while rest.shape[-1]:
        positive &= rest[..., 0, 0] > 0
        pivots = np.where(positive[..., None, None], rest[..., :1, :1], np.inf)
        rest = rest[..., 1:, 1:] - rest[..., 1:, :1] / pivots * rest[..., :1, 1:]
    return positive
