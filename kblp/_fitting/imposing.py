"""From statements to the first rows that impose them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._components.basis import Basis
from kblp._data.features import Feature
from kblp._program.block import Block
from kblp._program.controls import control_block
from kblp._program.data import Data
from kblp._program.knowledge import statement_blocks
from kblp._rules.conflicts import require_no_conflict
from kblp._rules.missing import with_gaps_like
from kblp._rules.regions.overlaps import shared_points
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, Statement
from kblp._rules.units import claim_size
from kblp._solve.refine import first_mesh
from kblp._util.numerics import Array


@dataclass(frozen=True, eq=False)
class Imposed:
    """Statements, their rows, and the regions of those whose rows kblp chooses.

    `scale` is the size of f that tolerances are relative to.
    """

    statements: tuple[Statement, ...]
    features: tuple[Feature, ...]
    regions: Mapping[Statement, Region]
    blocks: tuple[Block, ...]
    scale: float

    @property
    def growing(self) -> dict[Statement, Region]:
        """The statements that gain rows until they hold. One with a weight keeps its strength."""
        return {s: region for s, region in self.regions.items() if s.weight is None}

    def require_no_conflict(self, basis: Basis, tol: float) -> None:
        """Name two hard statements that plainly contradict each other, if there are any."""

        def allowed(claim: Claim, points: Array) -> float:
            return 2 * tol * self.scale * claim_size(claim, points, basis.spread)

        hard = {s: region for s, region in self.regions.items() if s.hard}
        require_no_conflict([s for s in self.statements if s.claims], hard, self.features, allowed)

    def with_points(self, points: Mapping[str, Array]) -> "Imposed":
        """Add points to the automatic meshes of some hard statements, by name."""

        def grown(block: Block) -> Block:
            s, claim = block.statement, block.claim
            if not (s and claim and s.guaranteed and s in self.regions and s.name in points):
                return block
            own = points[s.name][self.regions[s].contains(points[s.name])]
            own = own[np.isfinite(claim.targets(own))]
            if block.matrix is not None or not len(own):
                return block
            return block.grown(own, claim.targets(own))

        return replace(self, blocks=tuple(map(grown, self.blocks)))


def impose(
    statements: Sequence[Statement],
    boxes: Sequence[Array],
    features: tuple[Feature, ...],
    basis: Basis,
    data: Data,
    X: Array,
    some_y: float,
) -> Imposed:
    """Impose each claim on control values where it can be, and else on a mesh."""
    names = [feature.name for feature in features]
    has_gaps = bool(basis.function(np.zeros(basis.size + 1 + basis.linear)).may_lack)
    regions = {
        s: Region(s, box, names, X)
        for s, box in zip(statements, boxes, strict=True)
        if s.claims and (s.mesh is None or (has_gaps and s.hard and s.restrict))
    }
    blocks, meshed = dict[Statement, list[Block]](), dict[Statement, tuple[Claim, ...]]()
    for s in statements:
        found = [control_block(c, regions[s], basis) if s.guaranteed else None for c in s.claims]
        blocks[s] = [block for block in found if block is not None]
        if rest := tuple(c for c, block in zip(s.claims, found, strict=True) if block is None):
            meshed[s] = rest
    # Rules whose regions overlap can be seen to conflict only at points that both have.
    hard = [s for s in meshed if s.guaranteed]
    shared = dict(zip(hard, shared_points([regions[s] for s in hard]), strict=True))
    for s, claims in meshed.items():
        mesh = first_mesh(regions[s]) if s.mesh is None else s.mesh
        mesh = np.vstack([mesh, shared[s]]) if s in shared else mesh
        if has_gaps and not s.hard:  # a hard statement's gaps are found by search
            mesh = _with_gaps(np.asarray(mesh), s, X)
        blocks[s] += statement_blocks(s, claims, mesh, basis, data.price)
    every = [block for own in blocks.values() for block in own]
    scale = data.scale or _scale_of_constant(every, basis, some_y)
    scaled = tuple(replace(block, unit=block.unit * scale) for block in every)
    return Imposed(tuple(statements), features, regions, scaled, scale)


def _with_gaps(mesh: Array, statement: Statement, X: Array) -> Array:
    """Give a soft statement's mesh the gaps of the rows. The user's own points all stay."""
    gapped = with_gaps_like(X, mesh, statement)
    if statement.mesh is None:
        return gapped
    return np.vstack([mesh, gapped[np.isnan(gapped).any(axis=1)]])


def _scale_of_constant(blocks: Sequence[Block], basis: Basis, y: float) -> float:
    """Return the scale of a constant y: how far it is from meeting the knowledge."""
    w = y * (np.arange(basis.size + 1 + basis.linear) == basis.size)
    misses = (b.violation(b.target - b.values(basis, w).values).max() / b.unit for b in blocks)
    return float(max([0.0, *misses]) or abs(y) or 1.0)
