"""Propose a kernel for what is smooth, but is no sum of curves, pairs and triples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kblp._components.bumps.bumps import Bumps, Coordinates, gaussian
from kblp._components.bumps.sum import JITTER, BumpBasis
from kblp._data.canonical import DIGITS
from kblp._fitting.microaggregation import GROUP, centers_among
from kblp._tuning.gam.bumps.coordinates import coordinates_of
from kblp._tuning.gam.bumps.scales import Process
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.layouts import Layout
from kblp._tuning.gam.prior import VISIBLE, Prior
from kblp._util.numerics import Array, count_uncommon

FEWEST_POINTS = 5 * GROUP  # that differ. From fewer, no scales can be learnt and no centres made
MAX_ROWS = 600  # from which the scales are learnt: a step takes time near the cube of their number
MAX_FEATURES = 30  # with the strongest terms
MAX_CENTERS = 1000  # summing the rows takes time near the square of their number
CENTERS_PER_ROW = 3.0  # so many elsewhere do as well as one on each row
EVENTS_PER_FEATURE = 10  # the usual least for a regression on rare events
PROMISE = 3.0  # the log marginal likelihood that it must gain on those rows, to be tried on all


class Proposal(NamedTuple):
    """A prior that has a kernel, and the dispersion that is expected with it."""

    prior: Prior
    dispersion: float


def propose_kernel(
    fit: FreeFit, layouts: Sequence[Layout], features: Sequence[int]
) -> Proposal | None:
    """Return a kernel of some features, if a Gaussian process shows that it may help."""
    found = (coordinates_of(j, layouts[j]) for j in fit.strongest(features)[:MAX_FEATURES])
    coordinates = [own for own in found if own]
    if len(coordinates) < 2 or _too_few_events(fit.sample.rows.y, len(coordinates)):
        return None
    z = [own(fit.cells.points) for own in coordinates]
    _, distinct = np.unique(np.hstack(z).round(DIGITS), axis=0, return_index=True)
    if len(distinct) < FEWEST_POINTS:
        return None
    process = _process(fit, coordinates, z)
    if not process.y.any():  # a constant leaves a kernel nothing to explain
        return None
    scales = process.likeliest()
    if not scales.gain > PROMISE:
        return None
    factors = np.sqrt(scales.gammas)
    height = float(np.sqrt(scales.signal) * fit.prior.unit)
    points = np.hstack(list(map(np.multiply, z, factors)))[np.sort(distinct)[:MAX_CENTERS]]
    centers = _centers(points, VISIBLE * scales.noise / (height**2 * fit.information))
    scaled = [replace(c, curves=c.curves * x) for c, x in zip(coordinates, factors, strict=True)]
    kernel = BumpBasis(Bumps(scaled, centers), height)
    prior = replace(fit.prior, kernel=kernel, discount=float(np.log(scales.splines)))
    return Proposal(prior, fit.posterior.dispersion * scales.noise)


def _too_few_events(y: Array, features: int) -> bool:
    """Tell whether most rows have one y, and so few another that each could get its own bump."""
    return count_uncommon(y) < min(len(y) / 2, EVENTS_PER_FEATURE * features)


def _process(fit: FreeFit, coordinates: Sequence[Coordinates], z: Sequence[Array]) -> Process:
    """Return the first rows' working residuals, with the splines of these features put back."""
    features = {own.feature for own in coordinates}
    unit = fit.prior.unit
    costs = fit.sample.loss.by_row(fit.costs)
    information = costs.information[:MAX_ROWS]
    rivals = np.flatnonzero(
        [features.issuperset(t) for t, picks in fit.columns.items() for _ in picks]
    )
    columns = fit.design(len(information))[rivals] * fit.posterior.scales[rivals, None] / unit
    y = fit.posterior.mean[rivals] @ columns - costs.gradient[:MAX_ROWS] / information / unit
    low, high = fit.sample.dispersion_range
    return Process(
        y=y - np.average(y, weights=information),
        z=np.hstack(z)[:MAX_ROWS],
        features=np.repeat(np.arange(len(z)), [own.shape[1] for own in z]),
        splines=columns.T @ columns,
        noise=1 / information / unit**2,
        known_noise=low == high,
    )


def _centers(points: Array, invisible: float) -> Array:
    """Return centres among distinct points, but none of them.

    Pivoted Cholesky picks them until each that is left adds only an `invisible` share of variance.
    """
    per_point = np.clip(MAX_CENTERS / len(points), 1, CENTERS_PER_ROW)
    candidates = centers_among(points.round(DIGITS), per_point)
    gram = gaussian(candidates, candidates)
    _, pivots, rank, _ = lapack.dpstrf(gram, tol=max(invisible, JITTER))
    return np.asarray(candidates[pivots[: np.clip(rank, 1, MAX_CENTERS)] - 1])
