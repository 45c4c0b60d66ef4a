"""Spread points evenly over a piece of a region, however little of its box it fills.

A piece that fills enough of its box keeps the Sobol points that fall inside. A smaller one is
found by subset simulation (Au and Beck, 2001): a population keeps its best quarter, and regrows by
a random walk that never gets worse, until it is inside. All the work is in the unit cube of the
free features, so it does not depend on their units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kblp._rules.regions.piece import Piece
from kblp._util.numerics import Array, Mask, or_one

POPULATION = 1024  # points; their hits measure a piece's share of its box to within a fifth
_RARE = 1 / 32  # with a lower rate of hits, a walk is cheaper than rejection
_MAX_LEVELS = 250  # each quarters the volume
_COLLAPSED = 1e-9  # the relative spread, of scores or of a coordinate, that counts as none
_SCAN = 2**19  # coordinates drawn to pick the first population; enough to hit 0.01% blindly


@dataclass(frozen=True, eq=False)
class PieceSampler:
    """Draws points of a piece, given where it lies in the unit cube of its free features."""

    piece: Piece
    seeds: Array  # (s, free), inside and evenly spread
    log_share: float  # of the cube that the piece fills

    def sample(self, n: int, seed: int) -> Array:
        """Return about n points of the piece; shape (about n, d)."""
        piece = self.piece
        size = len(self.piece.free)
        if not np.ptp(self.seeds, axis=0).any():
            return piece.from_unit_cube(self.seeds[:1])
        if self.log_share < math.log(_RARE):
            rng = np.random.default_rng(seed)
            start = self.seeds[np.resize(rng.permutation(len(self.seeds)), n)]
            return piece.from_unit_cube(
                _walk(start, self.seeds, _inside(piece), 20 + 12 * size, rng)
            )
        draws = math.ceil((1.25 * n + 8) / math.exp(self.log_share)) if self.log_share else n
        points = piece.from_unit_cube(_sobol(size, draws, seed))
        points = points[piece.feasible(points)][:n]
        return points if len(points) else piece.from_unit_cube(self.seeds[:n])


def locate(piece: Piece) -> PieceSampler | None:
    """Find a piece in its box. None if no point of it turns up."""
    size = len(piece.free)
    inside = _inside(piece)
    unit = _sobol(size, POPULATION, 0) if size else np.zeros((1, 0))
    hits = inside(unit)
    if hits.mean() >= _RARE:
        return PieceSampler(piece, unit[hits], math.log(hits.mean()))
    if not size:
        return None
    rng = np.random.default_rng(0)
    unit, log_share = _descend(piece, rng)
    if not inside(unit).any():
        unit = _snap(unit)
    hits = inside(unit)
    if not hits.any():
        return None
    log_share += math.log(hits.mean())
    seeds = _walk(np.resize(unit[hits], (POPULATION, size)), unit[hits], inside, 10, rng)
    return PieceSampler(piece, seeds, log_share)


def _inside(piece: Piece) -> Callable[[Array], Mask]:
    return lambda unit: piece.feasible(piece.from_unit_cube(unit))


def _descend(piece: Piece, rng: np.random.Generator) -> tuple[Array, float]:
    """Drive a population towards the piece. Return it, and the log of the share that it covers."""
    unit = _sobol(len(piece.free), max(_SCAN // max(len(piece.free), 2), POPULATION), 0)
    violation = piece.violation(piece.from_unit_cube(unit))
    typical = np.median(np.abs(np.nan_to_num(violation[:POPULATION], posinf=0, neginf=0)), axis=0)
    typical = or_one(typical)

    def score(unit: Array) -> Array:
        return np.asarray((piece.violation(piece.from_unit_cube(unit)) / typical).max(axis=1))

    def within(level: float) -> Callable[[Array], Mask]:
        return lambda unit: score(unit) <= level

    # All points inside count as equal, so that the first of them stay evenly spread.
    ranks = np.maximum((violation / typical).max(axis=1), 0.0)
    log_share = math.log(max(POPULATION, (ranks == 0).sum()) / len(unit))
    unit = unit[np.argsort(ranks, kind="stable")[:POPULATION]]
    for _ in range(_MAX_LEVELS):
        scores = score(unit)
        level = np.sort(scores)[len(scores) // 4]
        if level <= 0 or scores.min() >= (1 - _COLLAPSED) * scores.max():
            break
        if level == scores.max():  # most of the population is on a plateau
            level = scores[scores < level].max()
        best = unit[scores <= level]
        log_share += math.log(len(best) / len(unit))
        unit = _walk(np.resize(best, unit.shape), best, within(level), 4 + unit.shape[1] // 2, rng)
        if np.ptp(unit, axis=0).max() < 1e-6 * _COLLAPSED:
            break
    return unit, log_share


def _snap(unit: Array) -> Array:
    """Put collapsed coordinates on a face or a round number, where flat pieces lie."""
    return np.where(np.ptp(unit, axis=0) < _COLLAPSED, np.median(unit, axis=0).round(8), unit)


def _walk(
    unit: Array,
    guides: Array,
    allowed: Callable[[Array], Mask],
    steps: int,
    rng: np.random.Generator,
) -> Array:
    """Take Metropolis steps that keep an even spread even.

    A step is a multiple of the difference of two guides, so it fits the piece's size and slant.
    Half of the steps change one coordinate only, which gets further among corners.
    """
    count, size = unit.shape
    for _ in range(steps):
        first, second = guides[rng.integers(len(guides), size=(2, count))]
        length = 2 / math.sqrt(size) * rng.random((count, 1)) ** 2
        axis = rng.integers(2 * size, size=(count, 1))
        trial = unit + np.where(axis < size, axis == np.arange(size), length) * (first - second)
        taken = ((trial >= 0) & (trial <= 1)).all(axis=1) & allowed(trial)
        unit = np.where(taken[:, None], trial, unit)
    return unit


def _sobol(size: int, count: int, seed: int) -> Array:
    """Return Sobol points (count, size)."""
    from scipy.stats import qmc  # slow to import

    return qmc.Sobol(size, rng=seed).random_base2((count - 1).bit_length())[:count]
