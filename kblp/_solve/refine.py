"""Automatic meshes: add the worst violations of the fit and solve again, until there are none."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.spatial.distance import cdist

from kblp._basis import Function
from kblp._inputs import Array
from kblp._knowledge.region import Region
from kblp._knowledge.statement import Statement, values_of
from kblp._rows import Block, WholeLP
from kblp._solve.check import rounding_level
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import OutOfTime, Run
from kblp._verify.proof import can_prove, prove
from kblp._verify.search import find_peaks

MAX_REFINEMENTS = 150
_FIXED_POINTS = 2048  # for a statement with a weight, whose cost is a mean over its region
_FIRST_POINTS = 64  # per free feature
_SAMPLES = 1000  # per free feature and search
_THOROUGH = 16  # the search that ends the refinement is this many times larger
_PROOF_DIMENSIONS, _PROOF_EFFORT = 3, 0.05
_MAX_HINTS = 300
_FINEST = 1e-9  # of a claim's unit: what the solver can still resolve
DEBUG=[0]


def first_mesh(region: Region) -> Array:
    """Return the points that an automatic mesh starts with."""
    if region.statement.weight is not None:
        return region.sample(_FIXED_POINTS)
    return region.sample(_FIRST_POINTS * max(_free_features(region), 1))


def refine(
    lp: WholeLP, regions: Mapping[Statement, Region], run: Run, start: Array | None = None
) -> tuple[WholeLP, Outcome]:
    """Solve, growing the meshes of the statements in `regions`. Returns the final LP too."""
    lp = replace(lp, blocks=tuple(b for block in lp.blocks for b in _banded(block, regions, run)))
    outcome = solve_at_true_prices(lp, run, start)
    for number in count(1):
        with run.timing("search"):
            added, leak = _leaks(lp, regions, outcome, run, number, thorough=False)
            if not added:
                added, leak = _leaks(lp, regions, outcome, run, number, thorough=True)
        if not added:
            break
        run.say(f"refinement {number}: {sum(map(len, added.values()))} new points, leak {leak:.1e}")
        if number == MAX_REFINEMENTS or run.remaining <= 0:
            break
        blocks = (_grown(block, added[k]) if k in added else block for k, block in enumerate(lp.blocks))
        finer = replace(lp, blocks=tuple(blocks))
        try:
            lp, outcome = finer, solve_at_true_prices(finer, run, outcome.checked.w)
        except OutOfTime:
            break
    if added and leak > run.tol:
        names = {lp.blocks[k].statement.name: None for k in added}  # type: ignore[union-attr]
        doubt = (
            f"{', '.join(map(repr, names))} is still broken between mesh points, by {leak:.1e} of "
            f"the scale of y, after {number} rounds of refinement"
        )
        outcome = replace(outcome, doubts=(*outcome.doubts, doubt))
    return lp, outcome


def _free_features(region: Region) -> int:
    return max(int((box[:, 1] > box[:, 0]).sum()) for box in region.pieces)


def _banded(block: Block, regions: Mapping[Statement, Region], run: Run) -> list[Block]:
    """Widen a hard equality on a continuum to a band within the tolerance.

    Finitely many kernel functions rarely meet an equality everywhere, but can come very close.
    """
    region = regions.get(block.statement) if block.statement else None
    if region is None or block.sense != "==" or math.isfinite(block.price):
        return [block]
    if not _free_features(region):
        return [block]
    half = _aim(block, run, relative=True) / 2
    return [
        replace(block, target=block.target - half, slopes=(0.0, math.inf), margin=-half),
        replace(block, target=block.target + half, slopes=(-math.inf, 0.0), margin=half),
    ]


def _aim(block: Block, run: Run, relative: bool) -> float:
    """Return the violation to get under: half the tolerance, to leave a proof some room.

    Where y is large it is less than was asked, so that the absolute `verify(tol)` passes too.
    """
    unit = block.unit if relative else min(block.unit, 1.0)
    return max(run.tol * unit / 2, min(_FINEST, run.tol) * block.unit)


def _leaks(
    lp: WholeLP,
    regions: Mapping[Statement, Region],
    outcome: Outcome,
    run: Run,
    seed: int,
    thorough: bool,
) -> tuple[dict[int, Array], float]:
    """Return the points to add to each block, and the worst violation relative to its unit."""
    checked, added, leak = outcome.checked, {}, 0.0
    f = lp.function(checked.w)
    for k, block in enumerate(lp.blocks):
        if block.statement not in regions or block.claim is None:
            continue
        region = regions[block.statement]
        on_mesh = block.violation(checked.residuals[k])
        if on_mesh.max() > run.tol * block.unit + rounding_level(lp, block):
            continue  # it is soft, and prefers to pay: more points would only raise its price
        relative = lp.basis.standardize or block.claim.sense == "=="
        aim = max(_aim(block, run, relative), 2 * on_mesh.max() + abs(block.margin))
        aim += rounding_level(lp, block)
        duals = np.abs(checked.duals[k])
        binding = np.argsort(-duals)[:_MAX_HINTS]
        hints = block.points[binding[duals[binding] > 1e-6 * duals.max()]]
        points, worst = _violations(f, block, region, hints, aim, seed, thorough)
        if len(points):
            added[k], leak = points, max(leak, worst / block.unit)
    return added, leak


def _violations(
    f: Function, block: Block, region: Region, hints: Array, aim: float, seed: int, thorough: bool
) -> tuple[Array, float]:
    """Return points that break the block's claim by more than `aim`, and the worst violation."""
    assert block.claim is not None
    claim, free = replace(block.claim, sense=block.sense), _free_features(region)
    samples = _SAMPLES * min(max(free, 1), 8) * (_THOROUGH if thorough else 1)
    peaks, heights = find_peaks(f, claim, region, hints, samples, seed)
    points, worst = peaks[heights > aim], float(heights[0])
    if thorough and not len(points) and free <= _PROOF_DIMENSIONS and can_prove(f, claim, region):
        proof = prove(f, claim, region, 1.5 * aim, effort=_PROOF_EFFORT)  # finds what is too narrow to sample
        if proof.worst > aim:
            points, worst = proof.points[claim.violation(f, proof.points) > aim], proof.worst
    if not len(points) or not len(hints):
        return points, worst
    # The next leak would open between a peak and the binding points round it, so go there now.
    scale = np.maximum(region.box[:, 1] - region.box[:, 0], np.finfo(float).tiny)
    distances = cdist((points - region.box[:, 0]) / scale, (hints - region.box[:, 0]) / scale)
    nearest = np.argsort(distances, axis=1)[:, : min(free + 1, 3)]
    inside = np.repeat(points, nearest.shape[1], axis=0)
    between = region.project(inside, (inside + hints[nearest.ravel()]) / 2)
    return np.concatenate([points, between[claim.violation(f, between) > aim]]), worst


def _grown(block: Block, points: Array) -> Block:
    assert block.claim is not None
    target = values_of(block.claim.target, points) + block.margin
    return replace(
        block,
        points=np.concatenate([block.points, points]),
        target=np.concatenate([block.target, target]),
    )
