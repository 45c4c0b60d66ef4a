"""Refuse at once two hard bounds on the same thing that cross at a mesh point.

A solver finds that out too, but on a large mesh only after a minute.
"""

from itertools import permutations

import numpy as np

from kblp._program.block import Block, names_of
from kblp._program.program import Program
from kblp._rules.statement import Claim
from kblp._solve.check import rounding_level
from kblp._util.errors import InfeasibleKnowledge
from kblp._util.numerics import Array, format_point, outside
from kblp._util.wording import quoted


def require_no_crossing(lp: Program, tol: float) -> None:
    """Raise `InfeasibleKnowledge` if a row's target breaks the bound of another hard claim."""
    plain = [b for b in lp.blocks if b.hard and type(b.claim) is Claim and b.multipliers is None]
    for block, other in permutations(plain, 2):
        if block.terms != other.terms or block.sense == other.sense != "==":
            continue
        residual = _bounds_at(block.points, other) - block.target
        crossing = np.minimum(other.violation(residual), block.violation(-residual))
        allowed = 2 * tol * block.unit + rounding_level(lp, block, block.target)
        if (crossing > allowed).any():
            row = np.nanargmax(crossing)
            names = names_of(b for b in plain if b in (block, other))
            raise InfeasibleKnowledge(
                f"the hard knowledge {quoted(names)} cannot be met: at "
                f"{format_point(block.points[row])} its bounds cross by {crossing[row]:.3g} "
                "(regions include their edges). Correct it, or soften it with nu or weight",
                names,
                tuple(block.points[row].tolist()),
                program=lp.with_blocks(_sharing(b, other, block.points[row]) for b in lp.blocks),
            )


def _bounds_at(points: Array, block: Block) -> Array:
    """Return a block's bound at some points, or NaN where it is not known to hold."""
    if np.array_equal(points, block.points):
        return block.target
    bounds = np.full(len(points), np.nan)
    if block.region and block.claim and block.region.statement.guaranteed:
        rows = np.flatnonzero(~outside(points, block.region.box).any(axis=1))
        rows = rows[block.region.statement.covers(points[rows])]
        if len(rows):
            bounds[rows] = block.claim.targets(points[rows])
    return bounds


def _sharing(block: Block, other: Block, point: Array) -> Block:
    """Give the other block a row at the point too, so that the program shows the conflict."""
    return block.with_points(point[None]) if block is other else block
