"""Blocks whose rows are not f at some points, and so are held as a matrix."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kblp._components.basis import Basis
from kblp._components.function import Function
from kblp._enforce.controls import Controls
from kblp._enforce.separation import Search
from kblp._enforce.tensors import jumps
from kblp._program.block import Block
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, Sense, combine
from kblp._rules.units import claim_size
from kblp._util.numerics import Array, Indices, Selection


@dataclass(frozen=True, eq=False, kw_only=True)
class MatrixBlock(Block):
    """Rows of shape (ℓ, basis.size). Their points only say roughly where they act."""

    matrix: Array

    @property
    def plain(self) -> bool:
        """They are not."""
        return False

    def values(self, basis: Basis, w: Array, rows: Selection) -> Array:
        """Return some rows' products with w."""
        return self.matrix[rows] @ w[: basis.size]

    def own_entries(self, basis: Basis, rows: Indices) -> Array:
        """Return some rows' entries for the basis's own columns."""
        return self.matrix[rows, : basis.own]

    def plane_entries(self, basis: Basis, rows: Indices) -> Array:
        """Return some rows' entries for the intercept and the linear weights."""
        return self.matrix[rows, basis.own :]


@dataclass(frozen=True, eq=False, kw_only=True)
class ControlBlock(MatrixBlock):
    """Rows that impose a hard claim on control values, and so at every point of some boxes."""

    controls: Mapping[Sense, Controls]

    searches = False

    @classmethod
    def of(cls, claim: Claim, region: Region, basis: Basis) -> "ControlBlock | None":
        """Return a first row for a claim, if control values can carry it. Rounds add the others."""
        controls = {side.sense: Controls(side, region, beyond=True) for side in claim.sides}
        # Boxes round any other region would impose too much, unless a mesh cannot do at all.
        on_boxes = jumps(claim) or all(piece.is_box for piece in region.pieces)
        if not on_boxes or any(find(basis.zero) is None for find in controls.values()):
            return None
        unit = claim_size(claim, region.box.T, basis.spread)
        first = Block.imposing(region.statement, claim, region.sample(1)[:1], math.inf, unit)
        matrix = combine(claim.terms, basis.columns, first.points, first.weights)
        rows = first.points, first.target, first.cost, unit, region.statement, claim
        return cls(*rows, nu=math.inf, region=region, matrix=matrix, controls=controls)

    def as_in_the_paper(self) -> list[Self]:
        """Return the one-sided rows. They lie inside the region, so they need no multipliers."""
        return self.sides()

    def with_points(self, points: Array, f: Function | None = None) -> Self:
        """Return the block as it is: its control values cover every point."""
        return self

    def with_cutting_planes(
        self, f: Function, basis: Basis, binding: Array, allowed: float, search: Search
    ) -> tuple[Self, float]:
        """Add control values that break the claim by more than `allowed`; also return the worst."""
        assert self.region is not None
        found = self.controls[self.sense](f)
        assert found is not None  # as `of` made sure
        worst = max((each.violation for each in found), default=-math.inf)
        cuts = [each.cutting_planes(basis, allowed) for each in found if each.violation > allowed]
        if not cuts:
            return self, worst
        points, targets, rows = map(np.concatenate, zip(*cuts, strict=True))
        grown = self._extended(points.clip(*self.region.box.T), self.sign * targets)
        return replace(grown, matrix=np.concatenate([self.matrix, self.sign * rows])), worst
