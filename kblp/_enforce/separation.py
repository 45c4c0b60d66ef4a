"""Find points at which a fit breaks a claim, to be the next cutting planes of its mesh."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from kblp._components.function import Function
from kblp._enforce.budget import BRIEF
from kblp._enforce.proof import bound_at_a_glance, can_prove, prove
from kblp._enforce.search import local_maxima
from kblp._prediction.prediction import Prediction
from kblp._rules.missing import Violations, filled
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim
from kblp._util.numerics import Array, has_nan

_SAMPLES = 500  # per free feature, up to eight: a search then costs about as much as a solve
_THOROUGH = 16  # the search that ends the refinement is this many times larger
_PROOF_DIMENSIONS = 3  # up to which a short branch and bound comes first, and may make it needless
_PROOF_ROOM = 1.5  # times what is allowed: a bound cannot be brought down to the very maximum
_CLOUD_POINTS = 600  # in all, so that a round's new rows do not swamp the solver


class Search(NamedTuple):
    """How to look for violations. If a `thorough` search finds none, the refinement is over.

    It may end in a long proof, which stops at the `deadline`, on the monotonic clock.
    """

    seed: int
    thorough: bool
    deadline: float


def violated_points(
    f: Function, claim: Claim, region: Region, binding: Array, allowed: float, search: Search
) -> tuple[Array, float]:
    """Return points that break a claim by more than `allowed`, and the worst violation found.

    The search also climbs from the `binding` points, next to which violations open first.
    """
    seed, thorough, deadline = search
    provable = region.dimension <= _PROOF_DIMENSIONS and can_prove(Prediction(f), claim, region)
    bound = bound_at_a_glance(f, claim, region) if provable else np.inf
    if bound <= allowed:
        return binding[:0], bound
    tol = _PROOF_ROOM * allowed
    proof = prove(f, claim, region, tol, effort=BRIEF) if thorough and provable else None
    if proof and proof.holds and proof.worst <= allowed:
        return binding[:0], proof.worst
    violations = Violations(f, claim, region)
    samples = _SAMPLES * min(max(region.dimension, 1), 8) * (_THOROUGH if thorough else 1)
    maxima, heights = local_maxima(f, claim, region, binding, samples, seed)
    if proof and not proof.holds and max(proof.worst, heights[0]) <= allowed:
        # Samples miss a sliver between steep slopes, so the proof gets as long as in `verify`.
        proof = prove(f, claim, region, tol, deadline=deadline)
    if proof and heights[0] <= allowed < proof.worst:
        return proof.points[violations(proof.points) > allowed], proof.worst
    maxima = maxima[heights > allowed]
    if not len(maxima):
        return maxima, float(heights[0])
    cloud = _clouds(maxima, binding, region, np.random.default_rng(seed))
    return np.concatenate([maxima, cloud[violations(cloud) > allowed]]), float(heights[0])


def violated_where_missing(
    violations: Violations, mesh: Array, allowed: float
) -> tuple[Array, float]:
    """Return points with missing values that break a claim, and the worst violation.

    A user's mesh holds no NaN. So its points are tried with some, and for an inequality so are the
    training rows that have some.
    """
    whole = mesh[~has_nan(mesh)]
    absent = violations.worst_missing(whole, np.zeros(whole.shape, dtype=bool))
    incomplete = np.where(absent, np.nan, whole)[absent.any(axis=1)]
    if not any(claim.sense == "==" for claim in violations.region.statement.claims):
        rows = violations.region.rows
        incomplete = np.vstack([incomplete, rows[has_nan(rows)]])
    heights = violations(incomplete)
    return incomplete[heights > allowed], float(heights.max(initial=-np.inf))


def _clouds(maxima: Array, binding: Array, region: Region, rng: np.random.Generator) -> Array:
    """Scatter points between each maximum and the binding points round it.

    The next violation would open there. With the maxima alone, a touching point in d dimensions
    takes about d rounds for each halving.
    """
    each = min(4 * region.dimension**2, _CLOUD_POINTS // len(maxima) + 1)
    if not len(binding) or not each:
        return maxima[:0]
    scale = region.widths
    origins = filled(maxima, region)
    binding = filled(binding, region)
    nearest = np.argsort(cdist(origins / scale, binding / scale), axis=1)[:, : region.dimension + 1]
    spokes = binding[nearest] - origins[:, None]
    lengths = np.linalg.norm(spokes / scale, axis=2, keepdims=True)
    spokes *= lengths <= 3 * lengths[:, :1]  # the farther ones hold other maxima down
    mixes = rng.standard_normal((len(origins), each, nearest.shape[1]))
    mixes *= rng.random((len(origins), each, 1)) / np.linalg.norm(mixes, axis=2, keepdims=True)
    origins = np.repeat(origins, each, axis=0)
    cloud = region.project(origins, origins + (mixes @ spokes).reshape(origins.shape))
    return np.where(np.repeat(np.isnan(maxima), each, axis=0), np.nan, cloud)
