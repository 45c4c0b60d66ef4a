"""Refuse at once a hard equality on a continuum that the basis cannot express.

A solver finds that out only by driving prices up through several ill-conditioned programs.
"""

import numpy as np
from scipy import linalg

from kblp._program.block import Block
from kblp._program.program import Program
from kblp._rules.regions.region import Region
from kblp._solve.check import rounding_level
from kblp._util.errors import InfeasibleKnowledge
from kblp._util.numerics import format_point

_POINTS_PER_COLUMN = 4  # with fewer, a fit can follow the points and not the equality
_MOST_COLUMNS = 2048  # with more, this test alone would take over a few seconds
_RANK = 1e-14  # of the largest singular value: a step along a smaller one is lost in rounding


def require_expressible(lp: Program, tol: float) -> None:
    """Raise `InfeasibleKnowledge` if no coefficients meet some hard equality in its region."""
    if lp.columns.size > _MOST_COLUMNS:
        return
    for block in lp.blocks:
        region = block.region
        if not (region and block.searches and region.statement.guaranteed and region.dimension):
            continue
        if block.sense == "==" and block.target.any():
            _require_small_miss(lp, block, region, tol)


def _require_small_miss(lp: Program, block: Block, region: Region, tol: float) -> None:
    """Fit the equality alone, by least squares.

    Its residual r is orthogonal to every column. So for any w, r·(target − rows·w) = ‖r‖², and some
    row misses by at least ‖r‖²/‖r‖₁.
    """
    block = block.with_points(region.sample(_POINTS_PER_COLUMN * lp.columns.size))
    rows = lp.with_blocks([block]).entries(0, np.arange(len(block)))
    lengths = np.linalg.norm(rows, axis=0)
    rows = rows[:, lengths > 0] / lengths[lengths > 0]
    w = linalg.lstsq(rows, block.target, cond=_RANK, lapack_driver="gelsy")[0]
    residual = block.target - rows @ w
    allowed = tol * block.unit + rounding_level(lp, block, block.target).max()
    if residual @ residual <= allowed * np.abs(residual).sum():
        return
    miss = residual @ residual / np.abs(residual).sum()
    point = block.points[np.abs(residual).argmax()]
    name = region.statement.name
    raise InfeasibleKnowledge(
        f"the hard knowledge {name!r} cannot be met: it is an equality at infinitely many points, "
        f"and each of the model's functions misses it by at least {miss:.3g}, as near "
        f"{format_point(point)}. State a band round it, soften it with nu or weight, or give a "
        "kernel more centres in its region",
        (name,),
        tuple(map(float, point)),
        program=lp,
    )
