"""Turn a statement into blocks of rows, at the points of a mesh."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._function.basis import Basis, volume
from kblp._function.separable import GridPoints
from kblp._knowledge.shapes import Curvature
from kblp._knowledge.statement import VALUE, Claim, Statement, values_of
from kblp._program.block import Block
from kblp._program.cost import Cost
from kblp._util.errors import InputError
from kblp._util.inputs import Array
from kblp._util.limits import require_memory
from kblp._util.mesh import Mesh, mesh_chunks

_DIRECTIONS = 8  # of joint convexity, at each point of a mesh that cannot gain rows later
_BYTES_PER_ROW = 48  # target, residual, dual, and the temporaries of choosing a working set


def statement_blocks(
    statement: Statement, claims: Sequence[Claim], mesh: Mesh, basis: Basis, C: float
) -> list[Block]:
    """Return the rows that impose some of a statement's claims on a mesh: one block per claim.

    Their units are those of an f of size 1.
    """
    points, grid = _mesh_points(statement, mesh, len(basis.spread))
    blocks = []
    for claim in claims:
        size, rows = claim_size(claim, points, basis.spread), points
        price = _price(statement, C, len(points)) / (size if basis.standardize else 1)
        if isinstance(claim, Curvature) and statement.mesh is not None:
            rows, price = np.repeat(points, _DIRECTIONS, axis=0), price / _DIRECTIONS
        block = Block(
            rows,
            values_of(claim.target, rows),
            Cost.of_claim(claim.sense, price),
            unit=size,
            statement=statement,
            claim=claim,
            grid=grid if claim.terms == VALUE else None,
            weights=claim.weights(rows),
        )
        # On a mesh inside the region v = 0 is optimal, so a solver needs no v, and an equality
        # is one row with two slopes.
        needs_v = statement.where is not None and not statement.restrict
        blocks += as_in_the_paper(block) if needs_v else [block]
    return blocks


def as_in_the_paper(block: Block) -> list[Block]:
    """Return a block as one-sided rows, each side with its own multipliers v."""
    assert block.statement is not None
    if block.statement.where is None or block.matrix is not None:
        return block.sides()
    g = block.statement.where(block.points)
    return [replace(side, multipliers=g if side.sense == ">=" else -g) for side in block.sides()]


def _price(statement: Statement, C: float, points: int) -> float:
    if statement.weight is not None:
        return statement.weight * C / points
    return math.inf if statement.nu is None else float(statement.nu)


def _mesh_points(
    statement: Statement, mesh: Mesh, features: int
) -> tuple[Array, GridPoints | None]:
    require_memory(
        len(mesh) * (8 * features + _BYTES_PER_ROW * len(statement.claims)),
        f"the mesh of {statement.name!r}, with {len(mesh):,} points,",
        "use a coarser mesh, or none",
    )
    points, kept = np.empty((len(mesh), features)), np.empty(len(mesh), dtype=bool)
    seen, count, covered = 0, 0, False
    for chunk in mesh_chunks(mesh):
        inside = statement.covers(chunk)
        covered |= bool(inside.any())
        keep = kept[seen : seen + len(chunk)] = inside | (not statement.restrict)
        chosen = chunk if keep.all() else chunk[keep]
        points[count : count + len(chosen)] = chosen
        seen, count = seen + len(chunk), count + len(chosen)
    if not covered:
        raise InputError(
            f"the region of {statement.name!r} has no mesh point: where is above 0 at all "
            f"{len(mesh):,} of them; use a finer mesh, or one that reaches the region"
        )
    return points[:count], GridPoints.of(mesh, kept)


def claim_size(claim: Claim, points: Array, spread: Array) -> float:
    """Return the size of a claim's terms when f has size 1 and varies as the features do."""
    some = points[:: 1 + len(points) // 256]
    size = sum(
        np.abs(values_of(term.coefficient, some)).max()
        * volume(term.over)
        / spread[[*term.axes]].prod()
        for term in claim.terms
    )
    return float(size) or 1.0
