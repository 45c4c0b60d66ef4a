"""Choose the points that an automatic mesh needs next."""

import numpy as np
from scipy.spatial.distance import cdist

from kblp._function.kernel_basis import Function
from kblp._knowledge.regions.region import Region
from kblp._knowledge.statement import Claim
from kblp._util.inputs import Array
from kblp._verify.proof import can_prove, prove
from kblp._verify.search import find_peaks, widths

_SAMPLES = 500  # per free feature, up to eight of them
_THOROUGH = 16  # the search that ends the refinement is this many times larger
_PROOF_DIMENSIONS, _PROOF_EFFORT = 3, 0.05
_CLOUD_POINTS = 600


def free_features(region: Region) -> int:
    """Return the region's dimension: the most features that vary in any piece of it."""
    return max(int((box[:, 1] > box[:, 0]).sum()) for box in region.pieces)


def find_leaks(
    f: Function, claim: Claim, region: Region, binding: Array, aim: float, seed: int, thorough: bool
) -> tuple[Array, float]:
    """Return points that break the claim by more than `aim`, and the worst violation found."""
    free = free_features(region)
    samples = _SAMPLES * min(max(free, 1), 8) * (_THOROUGH if thorough else 1)
    peaks, heights = find_peaks(f, claim, region, binding, samples, seed, closely=thorough)
    peaks, worst = peaks[heights > aim], float(heights[0])
    if len(peaks):
        cloud = _clouds(peaks, binding, region, np.random.default_rng(seed))
        return np.concatenate([peaks, cloud[claim.violation(f, cloud) > aim]]), worst
    if thorough and free <= _PROOF_DIMENSIONS and can_prove(f, claim, region):
        proof = prove(f, claim, region, 1.5 * aim, effort=_PROOF_EFFORT)
        if proof.worst > aim:  # too narrow for any sample
            return proof.points[claim.violation(f, proof.points) > aim], proof.worst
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
    scale = widths(region)
    nearest = np.argsort(cdist(peaks / scale, binding / scale), axis=1)[:, : free + 1]
    spokes = binding[nearest] - peaks[:, None]
    lengths = np.linalg.norm(spokes / scale, axis=2, keepdims=True)
    spokes *= lengths <= 3 * lengths[:, :1]  # the farther ones hold other peaks down
    mixes = rng.standard_normal((len(peaks), each, nearest.shape[1]))
    mixes *= rng.random((len(peaks), each, 1)) / np.linalg.norm(mixes, axis=2, keepdims=True)
    origins = np.repeat(peaks, each, axis=0)
    return region.project(origins, origins + (mixes @ spokes).reshape(origins.shape))
