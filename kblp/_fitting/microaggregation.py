"""Centres that follow the rows, but are not the rows.

A model file lists its centres. So the rows are put in small groups, and a group's centres are made
from its mean and covariance alone, which many other groups of rows would have too.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from kblp._util.numerics import Array

GROUP = 4  # rows. Two would follow from their mean and variance, and three nearly so
# Deviations from the mean. Just past a group fits best, and an irrational number misses a lattice.
_REACH = math.pi / math.sqrt(2)
_FLAT = 1e-6  # of a group's longest axis: a shorter one is rounding


def centers_among(points: Array, per_point: float) -> Array:
    """Return about `per_point` centres for each of some distinct, standardised points (m, d)."""
    return np.concatenate([_sigma_points(group, per_point) for group in _groups(points)])


def _groups(points: Array) -> Iterator[Array]:
    """Pick disjoint neighbourhoods, the tightest first. Every other point joins the nearest.

    This is the greedy method for r-gather clustering. No group has to span a gap between clusters.
    """
    distances = cdist(points, points)
    neighbours = np.argsort(distances, axis=1, kind="stable")[:, :GROUP]
    radii = np.take_along_axis(distances, neighbours, axis=1)[:, -1]
    seed_of = np.full(len(points), -1)
    for seed in np.argsort(radii, kind="stable"):
        if (seed_of[neighbours[seed]] < 0).all():
            seed_of[neighbours[seed]] = seed
    grouped = np.flatnonzero(seed_of >= 0)
    seed_of = seed_of[grouped[distances[:, grouped].argmin(axis=1)]]
    for seed in np.unique(seed_of):
        yield points[seed_of == seed]


def _sigma_points(group: Array, per_point: float) -> Array:
    """Return evenly spaced points along each principal axis of a group."""
    mean = group.mean(axis=0)
    _, lengths, directions = np.linalg.svd(group - mean, full_matrices=False)
    axes = (lengths[:, None] * directions)[lengths > _FLAT * lengths[0]] / math.sqrt(len(group))
    if not len(axes):
        return np.asarray(mean[None])
    pairs = math.ceil(per_point * len(group) / (2 * len(axes)))
    steps = np.linspace(-_REACH, _REACH, 2 * pairs)  # an even count misses the mean, often a row
    return np.asarray(mean + (steps[:, None, None] * axes).reshape(-1, len(mean)))
