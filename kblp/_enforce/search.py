"""Find where a function breaks a claim the most, by sampling and climbing."""

import math

import numpy as np
from scipy.spatial import KDTree

from kblp._rules.missing import Searched, Violations, filled
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, rounded
from kblp._util.numerics import Array, Indices, Mask

# Distances are shares of the region's box, so that the features' units do not matter.
_FIRST_RADIUS = 0.02  # about the spacing of the samples
_LAST_RADIUS = 1e-6  # at which a smooth maximum's value is known to twelve digits
_SAME_MAXIMUM = 2e-4  # climbs that end this close would give a fit the same row twice
_MAX_CLIMB = 30  # steps; a climb that needs more goes on in the next search
_MAX_RANKED = 8000  # of the best points; in many features their neighbours take quadratic time
_LEAF = 64  # points; in many features a deeper tree prunes nothing, and takes twice as long
_ROUGH = 0.02  # of a maximum's value: enough for a cutting plane
_CLOSE = 1e-8  # the same, for a value that is reported
_PROBED_AXES = 3  # along so few, to try each way costs little, and sees further than a gradient
_LENGTHS = np.array([0.4, 1.0, 2.5])  # the multiples of a step that its line search tries
_SWEPT_POINTS = 16
_SWEPT_VALUES = 256  # along a feature: several for each knot, and for each of its cells
_SWEEPS = 3  # through all the features; for a sum of curves, one is enough


def local_maxima(
    f: Searched,
    claim: Claim,
    region: Region,
    hints: Array,
    samples: int,
    seed: int = 0,
) -> tuple[Array, Array]:
    """Return local maxima of the violation, worst first, as points (k, d) and values (k,).

    The climbs start from `hints`, which must lie in the region, from the best of their crosses,
    and from the best of `samples` fresh points, the training rows and f's own narrow places.
    The highest maxima are found to full precision. Points may have missing values.
    """
    violations = Violations(f, claim, region)
    rng = np.random.default_rng(seed)
    fresh = region.sample(samples, seed)
    some = rng.permutation(fresh)[: 1 + samples // 3]  # in order, they would all be of one piece
    fresh = np.concatenate([fresh, region.onto_faces(some)])
    spikes = region.near(f.spikes)  # a narrow bump just outside the region reaches into it
    pool = np.concatenate([violations.with_random_missing(fresh, rng), region.rows, spikes])
    top = np.argsort(-violations(pool))[: min(1 + len(pool) // 4, _MAX_RANKED)]
    starts = pool[top[_locally_best(_in_box_units(pool[top], region), 2 * math.isqrt(samples))]]
    crosses = _best_crosses(violations, hints, samples // 4, rng)
    points, values = _climb(violations, np.concatenate([starts, hints, crosses]), _ROUGH)
    best = np.argsort(-values)[:8]
    points[best], values[best] = _climb(violations, points[best], _CLOSE)
    order = np.argsort(-values)
    repeats = KDTree(_in_box_units(points[order], region)).query_pairs(
        _SAME_MAXIMUM, output_type="ndarray"
    )
    order = np.delete(order, repeats.max(axis=1))
    return points[order], values[order]


def swept(violations: Violations, points: Array) -> Array:
    """Move the first few points along each feature in turn, to the best of many values.

    A climb takes short steps, so it never changes a level, and never crosses a valley.
    """
    region = violations.region
    points = points[:_SWEPT_POINTS].copy()
    for k in [*np.flatnonzero(np.ptp(region.box, axis=1))] * _SWEEPS:
        trials = np.repeat(points[:, None], 1 + _SWEPT_VALUES, axis=1)
        trials[:, 1:, k] = np.linspace(region.box[k, 0], region.box[k, 1], _SWEPT_VALUES)
        flat = rounded(trials.reshape(-1, points.shape[1]), region.statement.whole)
        heights = np.where(region.contains(flat), 0.0, -np.inf)
        heights[heights == 0] = violations(flat[heights == 0])
        best = heights.reshape(len(points), -1).argmax(axis=1)
        points = flat.reshape(trials.shape)[np.arange(len(points)), best]
    return points


def _best_crosses(violations: Violations, hints: Array, n: int, rng: np.random.Generator) -> Array:
    """Make up to n points that take each feature from a hint or its mate. Return the best √n.

    If f is a sum, a maximum may be narrow in each of several terms, and then no sample comes near.
    But each term alone has had its maximum found, in some hint. Rows are mates too, since f changes
    fastest where a feature's values are dense.
    """
    mates = np.vstack([hints, rng.permutation(violations.region.rows)[: math.isqrt(n)]])
    count = min(n, len(hints) * len(mates))
    first = rng.choice(hints, count)
    second = rng.choice(mates, count)
    crosses: Array = np.unique(np.where(rng.random(first.shape) < 0.5, first, second), axis=0)
    crosses = crosses[violations.region.contains(crosses)]
    return crosses[np.argsort(-violations(crosses))[: math.isqrt(n)]]


def _in_box_units(points: Array, region: Region) -> Array:
    """Return points in the units of the box. A missing value lies a whole box from any other."""
    return np.where(np.isnan(points), -1.0, (points - region.box[:, 0]) / region.widths)


def _locally_best(ranked: Array, most: int) -> Indices:
    """Return the first few points, given best first, with no better one among their nearest."""
    tree = KDTree(ranked, leafsize=_LEAF)
    found = np.arange(0)
    # In many features each query reads every point, so they stop once enough are found.
    for first in range(0, len(ranked), 4 * most):
        some = np.arange(first, min(first + 4 * most, len(ranked)))
        neighbours = tree.query(ranked[some], k=[*range(1, 7)])[1]
        found = np.append(found, some[neighbours.min(axis=1) == some])
        if len(found) >= most:
            break
    return found[:most]


def _climb(violations: Violations, points: Array, precision: float) -> tuple[Array, Array]:
    """Climb from every point. Before and after, choose the worst features to be missing."""
    whole = filled(points, violations.region)
    absent = violations.worst_missing(whole, np.isnan(points))
    whole = _ascend(violations, whole, absent, precision)
    points = np.where(violations.worst_missing(whole, absent), np.nan, whole)
    return points, violations(points)


def _ascend(violations: Violations, points: Array, absent: Mask, precision: float) -> Array:
    """Climb from every point at once by pattern search (Hooke and Jeeves, 1961), in the region."""
    region = violations.region
    axes = np.diag(region.widths)[np.ptp(region.box, axis=1) > 0]
    in_a_box = len(region.pieces) == 1 and region.pieces[0].is_box and not region.statement.whole
    by_gradient = in_a_box and len(axes) > _PROBED_AXES
    points = points.copy()
    earlier = points.copy()
    values = violations(np.where(absent, np.nan, points))
    radius = np.full(len(points), _FIRST_RADIUS)

    def attempt(climbers: Indices, moves: Array) -> tuple[Array, Array]:
        """Return where some moves (climbers, k, d) end, and the violations there."""
        rows = np.repeat(climbers, moves.shape[1])
        reached = region.project(points[rows], points[rows] + moves.reshape(len(rows), -1))
        heights = violations(np.where(absent[rows], np.nan, reached))
        return reached.reshape(moves.shape), heights.reshape(moves.shape[:2])

    active = np.arange(len(points) if len(axes) else 0)
    for _ in range(_MAX_CLIMB):
        if not len(active):
            break
        here = points[active, None]
        value = values[active, None]
        slopes = violations.gradient(points[active]) if by_gradient else None
        if slopes is None:
            moves = radius[active, None, None] * np.vstack([axes, -axes])
            probes, probed = attempt(active, moves)
            gains = probed - value
            step = gains.clip(min=0.0)[:, None] @ (probes - here)
        else:  # the same gains, to first order
            probes = here[:, :0]
            probed = value[:, :0]
            moves = radius[active, None] * region.widths * np.sign(slopes)
            moves = (points[active] + moves).clip(*region.box.T) - points[active]
            gains = slopes * moves
            step = (gains * moves)[:, None]
        # The step adds up the moves that gained, in proportion to their gains.
        step /= gains.max(axis=1).clip(min=1e-300)[:, None, None]
        # Going on in the direction of the last two steps follows a narrow ridge.
        directions = np.hstack([step, step + here - earlier[active, None]])
        leaps, leaped = attempt(active, np.hstack([length * directions for length in _LENGTHS]))
        heights = np.hstack([value, probed, leaped])
        earlier[active] = points[active]
        best = np.arange(len(active)), heights.argmax(axis=1)
        points[active] = np.hstack([here, probes, leaps])[best]
        values[active] = heights[best]
        moved = np.abs((points - earlier)[active] / region.widths).max(axis=1)
        radius[active] = np.clip(moved / 2, radius[active] / 8, radius[active] * 2)
        # A climb is over when it gains little, and not because its probes overshoot the maximum.
        change = np.maximum(heights - value, np.abs(gains).max(axis=1, keepdims=True) / 50)
        flat = change.max(axis=1) < precision * np.abs(values[active])
        active = active[(radius[active] > _LAST_RADIUS) & ~flat]
    return points
