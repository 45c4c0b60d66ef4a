"""Turn a statement into blocks of rows, at the points of a mesh."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._components.basis import Basis
from kblp._components.grid import GridPoints
from kblp._data.mesh import Mesh, mesh_chunks
from kblp._program.block import Block, names_of
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Statement
from kblp._rules.units import Normalized, claim_size, normalized
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import Array
from kblp._util.wording import quoted

_DIRECTIONS = 8  # of joint convexity, at each point of a mesh that cannot gain rows later
_BAND = 1e3  # the ratio of a block's largest row to its smallest; each band is one more price
_BYTES_PER_ROW = 48  # target, residual, dual, and the temporaries of choosing a working set


def statement_blocks(
    statement: Statement,
    claims: Sequence[Claim],
    mesh: Mesh,
    basis: Basis,
    C: float,
    region: Region | None = None,
) -> list[Block]:
    """Return the rows that impose some of a statement's claims on a mesh, and may grow in a region.

    Their units are those of an f of size 1.
    """
    points, grid = _mesh_points(statement, mesh, len(basis.spread))
    blocks = []
    for written in claims:
        # A soft claim is priced as it is written.
        claim = normalized(written, basis.spread) if statement.hard else written
        size = claim_size(claim, points, basis.spread)
        repeats = _DIRECTIONS if isinstance(claim, Curvature) and statement.mesh is not None else 1
        nu = _price(statement, C, len(points)) / repeats / (size if basis.standardize else 1)
        rows = points if repeats == 1 else np.repeat(points, repeats, axis=0)
        block = Block.imposing(statement, claim, rows, nu, size)
        block = _where_bounded(replace(block, region=region, grid=grid if block.plain else None))
        # On a mesh inside the region v = 0 is optimal, so a solver needs no v, and an equality
        # is one row with two slopes.
        needs_v = statement.where is not None and not statement.restrict
        blocks += block.as_in_the_paper() if needs_v else _by_size(block, claim, basis.spread)
    return blocks


def _by_size(block: Block, claim: Claim, spread: Array) -> list[Block]:
    """Split a soft claim whose coefficients vary into blocks of like size, the largest first.

    A block has one tolerance and one cap on its price. Those of its largest rows would let its
    smallest be broken for nothing. Only the first block gains rows.
    """
    scaled = normalized(claim, spread)
    if scaled is claim or not isinstance(scaled, Normalized):
        return [block]
    sizes = scaled.divisor(block.points)
    bands = np.floor(np.log(sizes.max() / sizes) / math.log(_BAND))
    return [
        replace(
            block.subset(bands == band),
            unit=block.unit * float(sizes[bands == band].max() / sizes.max()),
            region=None if band else block.region,
        )
        for band in np.unique(bands)
    ]


def _where_bounded(block: Block) -> Block:
    """Leave out the rows whose bound is infinite."""
    bounded = np.isfinite(block.target)
    if not bounded.any():
        raise InputError(
            f"the bound of {quoted(names_of([block]))} is infinite at every mesh point; give it a "
            "condition or a mesh that marks out where it is finite"
        )
    return block if bounded.all() else block.subset(bounded)


def _price(statement: Statement, C: float, points: int) -> float:
    if statement.weight is not None:
        return statement.weight * C / points
    return math.inf if statement.nu is None else float(statement.nu)


def _mesh_points(
    statement: Statement, mesh: Mesh, features: int
) -> tuple[Array, GridPoints | None]:
    """Return the points of a mesh at which a statement has rows, and the grid that they lie on."""
    require_memory(
        len(mesh) * (8 * features + _BYTES_PER_ROW * len(statement.claims)),
        f"the mesh of {statement.name!r}, with {len(mesh):,} points,",
        "use a coarser mesh, or none",
    )
    points = np.empty((len(mesh), features))  # joining the chunks would take twice the memory
    count = 0
    inside = []
    for chunk in mesh_chunks(mesh):
        inside.append(statement.covers(chunk))
        whole = not statement.restrict or inside[-1].all()
        rows = chunk if whole else chunk.compress(inside[-1], axis=0)
        points[count : count + len(rows)] = rows
        count += len(rows)
    kept = np.concatenate(inside)
    if not kept.any():
        raise InputError(
            f"the region of {statement.name!r} has no mesh point: where is above 0 at all "
            f"{len(mesh):,} of them; use a finer mesh, or one that reaches the region"
        )
    return points[:count], GridPoints.of(mesh, kept | (not statement.restrict))
