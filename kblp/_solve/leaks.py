"""Find the rows that a fit breaks, among those that its statements' blocks do not have yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.distance import cdist

from kblp._components.basis import Function
from kblp._enforce.proof import can_prove, prove
from kblp._enforce.search import find_peaks, widths
from kblp._program.block import Block
from kblp._program.controls import worst_controls
from kblp._program.program import Program
from kblp._rules.missing import Violations, filled
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim
from kblp._solve.check import Checked, rounding_level
from kblp._solve.run import OutOfTime, Run
from kblp._util.numerics import Array

_FINEST = 1e-9  # of a claim's unit: what the solver can still resolve
_SAMPLES = 500  # per free feature, up to eight of them
_THOROUGH = 16  # the search that ends the refinement is this many times larger
_PROOF_DIMENSIONS, _PROOF_EFFORT = 3, 0.05
_CLOUD_POINTS = 600


@dataclass(frozen=True, eq=False)
class Leaks:
    """The blocks that have gained rows, and the worst violation relative to its block's unit."""

    blocks: Mapping[int, Block] = field(default_factory=dict)
    worst: float = 0.0


def find_leaks(
    lp: Program,
    growing: Mapping[int, Region],
    checked: Checked,
    run: Run,
    seed: int,
    thorough: bool = False,
) -> Leaks:
    """Look for violations in the region of each growing block."""
    f, grown, leak = lp.basis.function(checked.w), {}, 0.0
    for k, region in growing.items():
        block = lp.blocks[k]
        if block.claim is None or prefers_to_pay(lp, k, checked, run):
            continue
        if run.remaining <= 0:
            raise OutOfTime
        binding, aim = _binding_and_aim(lp, k, checked, run, most=2 * f.size + 8)
        with run.log.timing("search"):
            if block.matrix is None:
                more, worst = _with_peaks(block, f, region, binding, aim, seed, thorough)
            else:
                points, target, rows, worst = worst_controls(
                    f, lp.basis, block.claim, block.sense, region, aim
                )
                more = block.grown(points, target, rows) if len(points) else None
        if more is not None:
            grown[k], leak = more, max(leak, worst / block.unit)
    return Leaks(grown, leak)


def prefers_to_pay(lp: Program, index: int, checked: Checked, run: Run) -> bool:
    """Tell whether a soft claim is broken by choice. More points would only raise its price."""
    for k, block in enumerate(lp.blocks):
        if block.claim is lp.blocks[index].claim and not block.hard:
            broken = block.violation(checked.residuals[k]).max() > run.tol * block.unit
            if broken and checked.pays(k):
                return True
    return False


def aim_of(block: Block, run: Run, relative: bool) -> float:
    """Return the violation to get under: half the tolerance, to leave a proof some room.

    Where y is large it is less than was asked, so that the absolute `verify(tol)` passes too.
    """
    unit = block.unit if relative else min(block.unit, 1.0)
    return max(run.tol * unit / 2, min(_FINEST, run.tol / 2) * block.unit)


def _binding_and_aim(
    lp: Program, index: int, checked: Checked, run: Run, most: int
) -> tuple[Array, float]:
    """Return the points that hold f hardest, and an aim that is no finer than the answer itself."""
    block, force = lp.blocks[index], np.abs(checked.duals[index])
    strongest = np.argsort(-force)[:most]
    strongest = strongest[force[strongest] > 1e-4 * force.max()]
    on_mesh = float(block.violation(checked.residuals[index][strongest]).max(initial=0.0))
    noise = float(rounding_level(lp, block, block.target[strongest]).max(initial=0.0))
    equality = block.claim is not None and block.claim.sense == "=="
    aim = aim_of(block, run, relative=lp.basis.standardize or equality)
    return block.points[strongest], max(aim, on_mesh - block.margin + aim / 4) + noise


def free_features(region: Region) -> int:
    """Return the region's dimension: the most features that vary in any piece of it."""
    return max(int((box[:, 1] > box[:, 0]).sum()) for box in region.boxes)


def _with_peaks(
    block: Block, f: Function, region: Region, binding: Array, aim: float, seed: int, thorough: bool
) -> tuple[Block | None, float]:
    """Return a block with the leaks that searches find, if they find any; and the worst."""
    assert block.claim is not None
    claim = replace(block.claim, sense=block.sense)
    if region.statement.mesh is None:
        points, worst = _search(f, claim, region, binding, aim, seed, thorough)
    else:
        points, worst = _gaps_on_mesh(Violations(f, claim, region), block.points, aim)
    return block.grown(points, claim.targets(points), f=f) if len(points) else None, worst


def _gaps_on_mesh(violations: Violations, points: Array, aim: float) -> tuple[Array, float]:
    """Return the points with gaps that break a claim, and the worst violation.

    A user's mesh holds no gap. So its points are tried with gaps, and for an inequality so are the
    training rows that have some.
    """
    whole = points[~np.isnan(points).any(axis=1)]
    gaps = violations.with_worst_gaps(whole, np.zeros(whole.shape, dtype=bool))
    gapped = np.where(gaps, np.nan, whole)[gaps.any(axis=1)]
    if not any(claim.sense == "==" for claim in violations.region.statement.claims):
        rows = violations.region.rows
        gapped = np.vstack([gapped, rows[np.isnan(rows).any(axis=1)]])
    heights = violations(gapped)
    return gapped[heights > aim], float(heights.max(initial=-np.inf))


def _search(
    f: Function, claim: Claim, region: Region, binding: Array, aim: float, seed: int, thorough: bool
) -> tuple[Array, float]:
    """Return points that break the claim by more than `aim`, and the worst violation found."""
    free, violations = free_features(region), Violations(f, claim, region)
    samples = _SAMPLES * min(max(free, 1), 8) * (_THOROUGH if thorough else 1)
    peaks, heights = find_peaks(f, claim, region, binding, samples, seed, closely=thorough)
    peaks, worst = peaks[heights > aim], float(heights[0])
    if len(peaks):
        cloud = _clouds(peaks, binding, region, np.random.default_rng(seed))
        return np.concatenate([peaks, cloud[violations(cloud) > aim]]), worst
    if thorough and free <= _PROOF_DIMENSIONS and can_prove(f, claim, region):
        proof = prove(f, claim, region, 1.5 * aim, effort=_PROOF_EFFORT)
        if proof.worst > aim:  # too narrow for any sample
            return proof.points[violations(proof.points) > aim], proof.worst
    return peaks, worst


def _clouds(peaks: Array, binding: Array, region: Region, rng: np.random.Generator) -> Array:
    """Scatter points between each peak and the binding points round it.

    The next leak would open there. With the peaks alone, a touching point in d dimensions takes
    about d rounds for each halving.
    """
    free = free_features(region)
    each = min(4 * free**2, _CLOUD_POINTS // len(peaks) + 1)
    if not len(binding) or not each:
        return peaks[:0]
    scale, gaps = widths(region), np.repeat(np.isnan(peaks), each, axis=0)
    peaks, binding = filled(peaks, region), filled(binding, region)
    nearest = np.argsort(cdist(peaks / scale, binding / scale), axis=1)[:, : free + 1]
    spokes = binding[nearest] - peaks[:, None]
    lengths = np.linalg.norm(spokes / scale, axis=2, keepdims=True)
    spokes *= lengths <= 3 * lengths[:, :1]  # the farther ones hold other peaks down
    mixes = rng.standard_normal((len(peaks), each, nearest.shape[1]))
    mixes *= rng.random((len(peaks), each, 1)) / np.linalg.norm(mixes, axis=2, keepdims=True)
    origins = np.repeat(peaks, each, axis=0)
    cloud = region.project(origins, origins + (mixes @ spokes).reshape(origins.shape))
    return np.where(gaps, np.nan, cloud)
