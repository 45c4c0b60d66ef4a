"""Look for a point where a rule fails, by a dense scan and then a local search."""

import numpy as np

SCAN = 2000
CLIMBERS = 6
TRIALS = 12  # of each climber, at each step
STEPS = 22  # each halves the reach, to 1e-8 of the region in the end


def worst_violation(rng, rule, f):
    """Return the largest violation found, and its point. `f(X, axes)` is the fitted function."""
    box, d = rule.region.box, len(rule.region.box)

    def heights(X):
        return np.where(rule.region.inside(X), rule.claim.violation(f, X), -np.inf)

    if rule.claim.equal:  # an anchor: the region is one point
        return heights(box.T[:1])[0], box[:, 0]
    if len(rule.claim.axes) == 2:  # a spline's curvature may jump at the very edge
        box = box + 4 * np.spacing(abs(box).max(axis=1, keepdims=True)) * [1, -1]
    axes = [np.linspace(low, high, round(SCAN ** (1 / d))) for low, high in box]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, d)
    scanned = heights(grid)
    # The best point of each slab, so that the climbers do not all share one hill.
    slabs = np.array_split(np.arange(len(grid)), CLIMBERS)
    starts = [slab[scanned[slab].argmax()] for slab in slabs]
    points, best, each = grid[starts], scanned[starts], np.arange(CLIMBERS)
    for step in range(STEPS):
        reach = 0.05 * 0.5**step * (box[:, 1] - box[:, 0])
        trials = np.clip(points[:, None] + reach * rng.normal(size=(CLIMBERS, TRIALS, d)), *box.T)
        found = heights(trials.reshape(-1, d)).reshape(CLIMBERS, TRIALS)
        top = found.argmax(axis=1)
        better = found[each, top] > best
        points[better], best[better] = trials[each, top][better], found[each, top][better]
    return best.max(), points[best.argmax()]
