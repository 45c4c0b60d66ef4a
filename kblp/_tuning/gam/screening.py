"""Rank the pairs and triples that are not in a fit, by how much of its residuals each explains."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kblp._components.elimination import Scope
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.prior import Prior
from kblp._util.numerics import Array

NEW_PAIRS = 30  # in each round
NEW_TRIPLES = 20
ROWS_PER_TRIPLE = 100
PROMISE = 1.0  # the log marginal likelihood that a term must promise, unless among the first pairs
MAX_TABLE = 40_000  # coefficients of a triple, all of which a proof reads and a file holds
MOST_VARIANCE = 2.0  # of a new term, over that of the residuals
PAIR_MODES = 6  # of each feature, whose products are tried
TRIPLE_MODES = 3
MAX_FEATURES = 100  # with the strongest curves, since the pairs of all would take too long
SIGNALS = np.exp(np.arange(-1.0, 12))  # the ratios of a term's variance to its noise that are tried


class NewTerm(NamedTuple):
    """A term, the log marginal likelihood that it promises, and its largest log variance."""

    term: Scope
    gain: float
    log_variance: float

    def admitted(self, prior: Prior) -> Prior:
        """Give the term the variance that the screen found, or halfway to it if that was unsure."""
        change = float(self.log_variance - prior.table(self.term).max())
        return prior.resized(self.term, change if self.gain > 3 * PROMISE else change / 2)


def promising(fit: FreeFit, terms: Sequence[Scope], first: bool) -> list[NewTerm]:
    """Return the most promising terms beside those in hand, of which the best pairs come first.

    The first pairs need promise nothing: between correlated features the screen misses much.
    """

    def best(found: Iterable[NewTerm], count: int) -> list[NewTerm]:
        new = {each.term: each for each in found if each.term not in terms}
        ranked = sorted(new.values(), key=lambda each: -round(each.gain, 6))[:count]
        return [each for each in ranked if first or each.gain > PROMISE]

    def small(each: NewTerm) -> bool:
        return math.prod(fit.prior.modes[j].axis.size for j in each.term) <= MAX_TABLE

    found = best(pairs(fit), NEW_PAIRS)
    if not first and len(fit.f) >= ROWS_PER_TRIPLE:
        parents = [term for term in terms if len(term) == 2][:NEW_TRIPLES]
        found += best(filter(small, triples(fit, parents)), NEW_TRIPLES)
    return found


def pairs(fit: FreeFit) -> Iterator[NewTerm]:
    """Yield every pair."""
    features, values, variances = _leading(fit, PAIR_MODES)
    _, gradient, _, curvature = fit.costs
    flat = values.reshape(-1, len(gradient))
    shape = variances.shape * 2
    scores = ((flat * gradient) @ flat.T).reshape(shape)
    flat *= flat
    sizes = ((flat * curvature) @ flat.T).reshape(shape)
    a, b = np.triu_indices(len(features), 1)
    gains = _gains(fit, scores[a, :, b], sizes[a, :, b], variances[a, :, None] * variances[b, None])
    for term, gain, log_variance in zip(combinations(features, 2), *gains, strict=True):
        yield NewTerm(term, gain, log_variance)


def triples(fit: FreeFit, parents: Iterable[Scope]) -> Iterator[NewTerm]:
    """Yield every triple that extends one of some pairs."""
    features, values, variances = _leading(fit, TRIPLE_MODES)
    _, gradient, _, curvature = fit.costs
    flat = values.reshape(-1, len(gradient))
    shape = (*variances.shape, -1)
    sloped = flat * gradient
    curved = flat**2 * curvature
    for pair in filter(set(features).issuperset, parents):
        a, b = map(features.index, pair)
        both = (values[a, :, None] * values[b]).reshape(-1, len(gradient)).T
        shares = variances[:, :, None] * np.outer(variances[a], variances[b]).ravel()
        gains = _gains(
            fit, (sloped @ both).reshape(shape), (curved @ both**2).reshape(shape), shares
        )
        for j, gain, log_variance in zip(features, *gains, strict=True):
            if j not in pair:
                yield NewTerm(tuple(sorted((*pair, j))), gain, log_variance)


def _leading(fit: FreeFit, count: int) -> tuple[list[int], Array, Array]:
    """Return features, their likeliest modes (d, count, m), and those modes' relative variances."""
    modes = fit.prior.modes
    curves = {j: fit.prior.table((j,)) for j, own in enumerate(modes) if len(own) and own.varies}
    features = sorted(sorted(curves, key=lambda j: -curves[j].max())[:MAX_FEATURES])
    values = np.zeros((len(features), count, len(fit.f)))
    variances = np.zeros(values.shape[:2])
    for k, j in enumerate(features):
        # An interaction resembles its curves only in part, and may be smoother.
        profile = curves[j] / 2 - modes[j].roughness
        best = np.argsort(-profile, kind="stable")[:count]
        values[k, : len(best)] = modes[j].values[best]
        variances[k, : len(best)] = np.exp(profile[best] - profile.max())
    return features, values, variances


def _gains(fit: FreeFit, scores: Array, sizes: Array, shares: Array) -> tuple[Array, Array]:
    """Return each term's best gain and log variance, as if its columns were orthogonal to all.

    No term gets a variance far above the residuals'. Columns that all but vanish on the rows would
    need one to matter there, and would then be enormous in the corners that no row is in.
    """
    _, gradient, _, information = fit.costs
    most = MOST_VARIANCE * np.sum(gradient**2 / information) / fit.information
    tried = np.minimum(SIGNALS[:, None] / np.maximum(sizes.max(axis=(1, 2)), 1e-100), most + 1e-300)
    gains = []
    for largest in tried:
        variances = largest[:, None, None] * shares
        each = scores**2 * variances / (1 + variances * sizes) - np.log1p(variances * sizes)
        gains.append(each.sum(axis=(1, 2)) / 2)
    return np.max(gains, axis=0), np.log(np.choose(np.argmax(gains, axis=0), tried))
