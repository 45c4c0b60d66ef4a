"""Find a step or a kink in a curve, which smooth modes could follow only by wiggling everywhere."""

from dataclasses import dataclass

import numpy as np

from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Array

FEWEST_PLACES = 10  # a feature with fewer values has a knot at each, and needs no more
LEAST_GAIN = 5.0  # of a place, for noise like its own rows'. The best of hundreds gets 4 by chance
MARGIN = 5  # rows that must lie on each side of a break


@dataclass(frozen=True)
class Break:
    """A step between `low` and `high`, or a kink where they are equal."""

    low: float
    high: float

    def knots(self, others: Array) -> Array:
        """Return the knots with which a spline can follow it."""
        if self.low < self.high:
            return np.linspace(self.low, self.high, 3)
        reach = np.diff(others)[np.searchsorted(others[1:-1], self.low)] / 8
        return np.array([max(self.low - reach, others[0]), min(self.low + reach, others[-1])])

    def shape(self, x: Array) -> Array:
        """Return the step or the kink at x."""
        if self.low < self.high:
            return (x > self.low / 2 + self.high / 2).astype(float)
        return np.maximum(x - self.low, 0) / np.ptp(x)


def best_break(
    x: Array, gradient: Array, curvature: Array, curve: Array, counts: Array
) -> tuple[float, Break | None]:
    """Return the break that would lower the cost most, and by how much.

    `curve` (r, m) holds the feature's present columns, which are refitted along with the break.
    `counts` are the observations in each row. Running sums from the greatest x try every place.
    """
    order = np.argsort(-x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    x, gradient, curvature = (each[order] for each in (x, gradient, curvature))
    allowed = x[:-1] > x[1:]
    allowed[: MARGIN - 1] = allowed[1 - MARGIN :] = False
    if allowed.sum() < FEWEST_PLACES:
        return 0.0, None
    columns = np.vstack([curve[:, order], np.ones(len(x))])
    gram = (columns * curvature) @ columns.T
    penalty = 1e-9 * gram.diagonal() + np.append(np.ones(len(curve)), 0)
    known = NormalEquations(gram, penalty).whiten(columns * curvature)

    noisiness = _noisiness(gradient**2 / counts[order], curvature)

    def gains(score: Array, size: Array, overlap: Array) -> Array:
        new = np.maximum(size - np.einsum("ij,ij->j", overlap, overlap), 1e-7 * size + 1e-100)
        gain = score**2 / new / 2
        return np.where(allowed & (gain > LEAST_GAIN * noisiness), gain, 0.0)

    score, size, overlap = (
        np.cumsum(each, axis=-1)[..., :-1] for each in (gradient, curvature, known)
    )
    steps = gains(score, size, overlap)
    spacings = np.diff(x) / (x[-1] - x[0])
    kink_size = np.cumsum((2 * np.cumsum(size * spacings) - size * spacings) * spacings)
    kinks = gains(np.cumsum(score * spacings), kink_size, np.cumsum(overlap * spacings, axis=1))
    step = steps.argmax()
    kink = kinks.argmax()
    if steps[step] > kinks[kink]:
        return float(steps[step]), Break(x[step + 1], x[step])
    return float(kinks[kink]), Break(x[kink + 1], x[kink + 1])


def _noisiness(squares: Array, curvature: Array) -> Array:
    """Return how many times noisier than usual the rows are, on the thinner side of each place.

    A few events where hardly any were expected give a huge score, but are little evidence.
    """
    found = np.cumsum(squares)
    expected = np.cumsum(curvature) * max(found[-1] / curvature.sum(), 1)
    thinner = expected < expected[-1] / 2
    found, expected = (np.where(thinner, each, each[-1] - each)[:-1] for each in (found, expected))
    return np.asarray(np.maximum(found / expected.clip(1e-100), 1))
