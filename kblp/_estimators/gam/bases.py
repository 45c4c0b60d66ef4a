"""Turn a tuned prior into the engine's basis."""

from collections.abc import Sequence

import numpy as np

from kblp._estimators.gam.learner import VISIBLE, column_budget, information, likeliest
from kblp._estimators.gam.prior import Columns, Prior, Term, spans
from kblp._estimators.gam.trial import Trial
from kblp._function.spline import Spline
from kblp._function.spline_basis import Products, SplineBasis
from kblp._util.inputs import Array

MAX_REQUIRED = 400  # columns for the interactions that rules need, however little the data do


def final_basis(trial: Trial, terms: Sequence[Term], bendable: Sequence[Term]) -> SplineBasis:
    """Return the columns that the whole table can see, and those that only rules may need.

    The terms in `bendable` get at least a variance too small to matter to the data, in all their
    modes if they are curves.
    """
    prior, precision = trial.prior, information(trial) * trial.sample.multiple
    columns = likeliest(prior, terms, precision, column_budget(trial.sample))
    share = MAX_REQUIRED // max(1, sum(len(term) > 1 for term in bendable))
    products = []
    for term in terms:
        table = prior.table(term)
        chosen = np.zeros(table.shape, bool)
        if term in columns:
            chosen[tuple(columns[term].T)] = True
        if term in bendable:
            roughness = sum(np.ix_(*(prior.modes[j].roughness for j in term)), np.zeros(()))
            table = np.logaddexp(table, np.log(VISIBLE / precision) - 2 * roughness)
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
