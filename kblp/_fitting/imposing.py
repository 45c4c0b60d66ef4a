"""From statements to the first rows that impose them."""

from collections.abc import Mapping, Sequence

import numpy as np

from kblp._components.basis import Basis
from kblp._data.rows import Rows
from kblp._program.block import EVERY, Block
from kblp._program.knowledge import statement_blocks
from kblp._program.matrix_blocks import ControlBlock
from kblp._rules.missing import with_missing_like
from kblp._rules.regions.overlaps import shared_points
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._util.numerics import Array, has_nan

_FIXED_POINTS = 2048  # for a soft statement, whose cost is a sum over its region
FIRST_POINTS = 32  # per free feature, and for at least two


def first_mesh(region: Region) -> Array:
    """Return the points that an automatic mesh starts with."""
    if not region.statement.hard:
        return region.sample(_FIXED_POINTS)
    return region.onto_faces(region.sample(FIRST_POINTS * max(region.dimension, 2)))


def regions_of(
    statements: Sequence[Statement], rows: Rows, basis: Basis
) -> dict[Statement, Region]:
    """Return the regions of the statements whose points kblp chooses, or tries with NaN."""
    has_missing = bool(basis.zero.missing_differs())
    return {
        s: Region(s, s.box, rows.names, rows.X)
        for s in statements
        if s.claims and (s.mesh is None or (has_missing and s.hard and s.restrict))
    }


def first_blocks(
    statements: Sequence[Statement],
    regions: Mapping[Statement, Region],
    X: Array,
    basis: Basis,
    C: float,
) -> list[Block]:
    """Impose each claim on control values where it can be, and else on a mesh.

    The blocks' units are those of an f of size 1.
    """
    blocks: dict[Statement, list[Block]] = {}
    meshed = {}
    for s in statements:
        found = [ControlBlock.of(c, regions[s], basis) if s.guaranteed else None for c in s.claims]
        blocks[s] = [block for block in found if block is not None]
        if None in found:
            meshed[s] = [
                claim for claim, block in zip(s.claims, found, strict=True) if block is None
            ]
    # Rules whose regions overlap can be seen to conflict only at points that both have.
    hard = [s for s in meshed if s.guaranteed]
    shared = dict(zip(hard, shared_points([regions[s] for s in hard]), strict=True))
    for s, claims in meshed.items():
        mesh = first_mesh(regions[s]) if s.mesh is None else s.mesh
        mesh = np.vstack([mesh, shared[s]]) if s in shared else mesh
        # A search finds a hard statement's missing values.
        if basis.zero.missing_differs() and not s.hard:
            mesh = _with_missing(np.asarray(mesh), s, X)
        # A statement with a weight gains no rows, so that its strength cannot drift.
        growing = regions.get(s) if s.weight is None else None
        blocks[s] += statement_blocks(s, claims, mesh, basis, C, growing)
    return [block for own in blocks.values() for block in own]


def scale_of_constant(blocks: Sequence[Block], basis: Basis, y: float) -> float:
    """Return the scale of a constant y: how far it is from meeting the knowledge."""
    w = y * (np.arange(basis.size) == basis.own)  # b follows the own columns
    misses = (b.violation(b.target - b.values(basis, w, EVERY)).max() / b.unit for b in blocks)
    return float(max([0.0, *misses]) or abs(y) or 1.0)


def _with_missing(mesh: Array, statement: Statement, X: Array) -> Array:
    """Give a soft statement's mesh the rows' missing values. The user's own points all stay."""
    incomplete = with_missing_like(X, mesh, statement)
    if statement.mesh is None:
        return incomplete
    return np.vstack([mesh, incomplete[has_nan(incomplete)]])
