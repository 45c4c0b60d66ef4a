"""Turn a tuned prior into the engine's basis."""

from collections.abc import Sequence

import numpy as np

from kblp._components.spline.basis import Products, SplineBasis
from kblp._components.spline.spline import Spline
from kblp._tuning.gam.learner import VISIBLE, information, likeliest
from kblp._tuning.gam.prior import Columns, Prior, Term, spans
from kblp._tuning.gam.trial import Trial
from kblp._util.numerics import Array

MAX_COLUMNS = 1000  # summing the rows takes time near the square of their number
MAX_REQUIRED = 400  # columns for the interactions that rules need, however little the data do


def final_basis(
    trial: Trial, terms: Sequence[Term], required: Sequence[Term], floor: float
) -> SplineBasis:
    """Return the columns that the whole table can see, and those that only rules may need.

    Those are all of a curve's modes, and the smoothest of a required interaction's. They get at
    least a variance too small to matter to the data, and `floor` times that of y.
    """
    prior, precision = trial.prior, information(trial) * trial.sample.multiple
    columns = likeliest(prior, terms, precision, min(MAX_COLUMNS, 2 * len(trial.f) + 60))
    share = MAX_REQUIRED // max(1, sum(term in terms for term in required))
    products = []
    for term in terms:
        table = prior.table(term)
        chosen = np.zeros(table.shape, bool)
        if term in columns:
            chosen[tuple(columns[term].T)] = True
        if len(term) == 1 or term in required:
            roughness = sum(np.ix_(*(prior.modes[j].roughness for j in term)), np.zeros(()))
            least = VISIBLE / precision + floor * prior.unit**2 * np.exp(-2 * roughness)
            table = np.logaddexp(table, np.log(least) - 2 * roughness)
            smoothest = np.argsort(roughness, axis=None, kind="stable")
            chosen.flat[smoothest[: share if len(term) > 1 else None]] = True
        if chosen.any():
            products.append(Products(term, np.argwhere(chosen), np.exp(table[chosen] / 2)))
    return _basis(prior, products)


def coefficients_in(basis: SplineBasis, trial: Trial) -> Array:
    """Return the trial's fit as coefficients of a basis, less any columns that it lacks."""
    fitted = trial.posterior.mean * trial.posterior.scales
    places = dict(zip(trial.columns, spans(trial.columns), strict=True))
    parts = []
    for term in basis.terms:
        table = np.zeros([len(trial.prior.modes[j]) for j in term.features])
        if term.features in places:
            table[tuple(trial.columns[term.features].T)] = fitted[places[term.features]]
        parts.append(table[tuple(term.picks.T)] / term.scales)
    return np.concatenate([*parts, [trial.intercept]])


def spline_of(trial: Trial, factor: float = 1.0, shift: float = 0.0) -> Spline:
    """Return `factor` times the trial's fit, plus `shift`."""
    basis = _basis(trial.prior, _unscaled(trial.columns))
    coefficients = factor * coefficients_in(basis, trial)
    coefficients[-1] += shift
    return basis.function(coefficients)


def _unscaled(columns: Columns) -> list[Products]:
    return [Products(term, picks, np.ones(len(picks))) for term, picks in columns.items()]


def _basis(prior: Prior, products: list[Products]) -> SplineBasis:
    axes, shapes = [modes.axis for modes in prior.modes], [modes.shapes for modes in prior.modes]
    return SplineBasis(axes, shapes, products)
