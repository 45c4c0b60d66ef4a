"""Impose and prove joint convexity on a spline's control values.

On each cell between knots, the Hessian is an average of a few matrices of control values. If none
of those has a negative eigenvalue, no Hessian in the cell has.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._function.basis import Basis, Function
from kblp._function.net import Net, Picks, Reading, Scope
from kblp._knowledge.readings import readings_of
from kblp._knowledge.regions.region import Region
from kblp._knowledge.shapes import Curvature
from kblp._knowledge.statement import Claim
from kblp._util.inputs import EPS, Array, Indices

_MAX_MATRICES = 500_000  # three features of 25 cells each; their eigenvalues take about a second


@dataclass(frozen=True, eq=False)
class Hessians:
    """The control matrices on one box: one for each choice of a control row per feature of `grid`.

    A term of f with other features too adds only to the diagonal, and adds its least there.
    """

    claim: Curvature
    nets: list[Net]  # one per term of the claim, signed and scaled as its entries are
    grid: Scope

    @property
    def shape(self) -> list[int]:
        """The number of control rows of each feature of the grid."""
        return [len(self.nets[0].controls[k]) for k in self.grid]

    @property
    def worst(self) -> float:
        """A number that the claim's violation is never above."""
        rounding = sum(net.rounding for net in self.nets)
        rounding += 16 * len(self.nets) * EPS * np.abs(self._entries).max()
        return float(2 * rounding - self._lowest.min())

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
        rows = (basis.net_rows(net, self._picks(net, chosen)) for net in self.nets)
        return np.asarray(sum(w[:, None] * own for w, own in zip(weights.T, rows, strict=True)))

    @cached_property
    def _entries(self) -> Array:
        entries = np.zeros((*self.shape, len(self.nets)))
        for k, net in enumerate(self.nets):
            for scope, table in net.tables.items():
                least = table.min(axis=tuple(i for i, j in enumerate(scope) if j not in self.grid))
                sizes = (
                    size if j in scope else 1 for j, size in zip(self.grid, self.shape, strict=True)
                )
                entries[..., k] += least.reshape(*sizes)
        return entries

    @cached_property
    def _lowest(self) -> Array:
        return np.linalg.eigvalsh(self.claim.matrices(self._entries))[..., 0]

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
) -> list[Hessians] | None:
    """Return the control matrices on the box of each piece, if f has them and they are few enough.

    Features that share no term of f with another are left out: their own claims cover them.
    """
    per_term = [
        readings_of(Claim((term,), claim.sense, 0.0), region, beyond) for term in claim.terms
    ]
    if None in per_term:
        return None
    found = []
    for k, piece in enumerate(region.pieces):
        nets = {}
        for term, readings in zip(claim.terms, per_term, strict=True):
            assert readings is not None
            if (net := f.net(_by_cell(readings[k], claim.features, piece.box))) is None:
                return None
            nets[term] = net
        mixed = (net for term, net in nets.items() if len(set(term.axes)) == 2)
        grid = tuple(sorted({j for net in mixed for scope in net.tables for j in scope}))
        if not grid:
            return []
        terms = tuple(term for term in claim.terms if set(term.axes) <= set(grid))
        coupled = replace(
            claim, terms=terms, features=tuple(j for j in claim.features if j in grid)
        )
        found.append(Hessians(coupled, [nets[term] for term in terms], grid))
        if math.prod(found[-1].shape) > _MAX_MATRICES:
            return None
    return found


def _by_cell(reading: Reading, features: tuple[int, ...], box: Array) -> Reading:
    """Ask for control rows that go together, whatever the order of the derivative."""
    joint = np.isin(np.arange(len(box)), features)
    looks = (
        tuple(replace(look, by_cell=bool(j)) for look in own)
        for own, j in zip(reading.looks, joint, strict=True)
    )
    return Reading(tuple(looks), np.where(joint[:, None], box, reading.box))
