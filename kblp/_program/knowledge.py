"""Turn a statement into blocks of rows, at the points of a mesh."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._components.basis import Basis
from kblp._components.grid import GridPoints
from kblp._data.mesh import Mesh, mesh_chunks
from kblp._families.cost import Cost
from kblp._program.block import Block, names_of, quoted
from kblp._rules.shapes import Curvature
from kblp._rules.statement import VALUE, Claim, Statement
from kblp._rules.units import Scaled, claim_size, evened
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import Array

_DIRECTIONS = 8  # of joint convexity, at each point of a mesh that cannot gain rows later
_BAND = 1e3  # the ratio of a block's largest row to its smallest; each band is one more price
_BYTES_PER_ROW = 48  # target, residual, dual, and the temporaries of choosing a working set


def statement_blocks(
    statement: Statement, claims: Sequence[Claim], mesh: Mesh, basis: Basis, C: float
) -> list[Block]:
    """Return the rows that impose some of a statement's claims on a mesh: one block per claim.

    Their units are those of an f of size 1.
    """
    points, grid = _mesh_points(statement, mesh, len(basis.spread))
    blocks = []
    for written in claims:
        # A soft claim is priced as it is written.
        claim = evened(written, basis.spread) if statement.hard else written
        size, rows = claim_size(claim, points, basis.spread), points
        price = _price(statement, C, len(points)) / (size if basis.standardize else 1)
        if isinstance(claim, Curvature) and statement.mesh is not None:
            rows, price = np.repeat(points, _DIRECTIONS, axis=0), price / _DIRECTIONS
        block = Block(
            rows,
            claim.targets(rows),
            Cost.of_claim(claim.sense, price),
            unit=size,
            statement=statement,
            claim=claim,
            grid=grid if claim.terms == VALUE else None,
            weights=claim.weights(rows),
        )
        block = _where_bounded(block)
        # On a mesh inside the region v = 0 is optimal, so a solver needs no v, and an equality
        # is one row with two slopes.
        needs_v = statement.where is not None and not statement.restrict
        blocks += as_in_the_paper(block) if needs_v else _by_size(block, basis.spread)
    return blocks


def _by_size(block: Block, spread: Array) -> list[Block]:
    """Split a soft claim whose coefficients vary into blocks of like size, the largest first.

    A block has one tolerance and one stand-in price. Those of its largest rows would let its
    smallest be broken for nothing.
    """
    assert block.claim is not None
    scaled = evened(block.claim, spread)
    if scaled is block.claim or not isinstance(scaled, Scaled):
        return [block]
    sizes = scaled.divisor(block.points)
    bands = np.floor(np.log(sizes.max() / sizes) / math.log(_BAND))
    if not bands.any():
        return [block]
    blocks = list[Block]()
    for band in np.unique(bands):
        unit = block.unit * float(sizes[bands == band].max() / sizes.max())
        blocks.append(replace(block.subset(bands == band), unit=unit, may_grow=not blocks))
    return blocks


def _where_bounded(block: Block) -> Block:
    """Leave out the rows whose bound is infinite."""
    bounded = np.isfinite(block.target)
    if bounded.all():
        return block
    if not bounded.any():
        raise InputError(
            f"the bound of {quoted(names_of([block]))} is infinite at every mesh point; give it a "
            "condition or a mesh that marks out where it is finite"
        )
    return block.subset(bounded)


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
