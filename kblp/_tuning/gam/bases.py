"""Turn a tuned prior into a basis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._components.basis import Basis
from kblp._components.bumps.sum import BumpBasis
from kblp._components.component import Part
from kblp._components.elimination import Scope
from kblp._components.function import Function
from kblp._components.spline.basis import Products, SplineBasis
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.prior import VISIBLE, Prior
from kblp._util.numerics import Array

MAX_COLUMNS = 1000  # summing the rows takes time near the square of their number
MAX_REQUIRED = 400  # columns for the interactions that rules need, however little the data do


def final_basis(
    fit: FreeFit, terms: Sequence[Scope], required: Sequence[Scope], floor: float
) -> SplineBasis:
    """Return the columns that the whole table can see, and those that only rules may need.

    Those are all of a curve's modes, and the smoothest of a required interaction's. They get at
    least a variance too small to matter to the data, and `floor` times that of y.
    """
    prior = fit.prior
    precision = fit.information * fit.sample.multiple
    columns = prior.likeliest(terms, precision, min(MAX_COLUMNS, 2 * len(fit.f) + 60))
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


def coefficients_in(basis: SplineBasis, fit: FreeFit) -> Array:
    """Return a fit as coefficients of a basis, which may lack some columns; and its intercept."""
    parts = []
    for term in basis.terms:
        table = np.zeros([len(fit.prior.modes[j]) for j in term.features])
        if term.features in fit.columns:
            table[tuple(fit.columns[term.features].T)] = fit.coefficients(term.features)
        parts.append(table[tuple(term.picks.T)] / term.scales)
    return np.concatenate([*parts, [fit.intercept]])


def kernel_of(fit: FreeFit, factor: float) -> list[tuple[BumpBasis, Array]]:
    """Return `factor` times any kernel, as columns with the penalty ‖w‖²/2 and their w."""
    kernel = fit.prior.kernel
    if kernel is None:
        return []
    deviation = float(np.exp(fit.prior.kernel_log_variance / 2))
    w = (fit.posterior.mean * fit.posterior.scales)[-kernel.size :] / deviation
    return [(replace(kernel, height=kernel.height * deviation * factor), w)]


def function_of(fit: FreeFit, factor: float, shift: float = 0.0) -> Function:
    """Return `factor` times a fit without its cells, plus `shift`."""
    products = [Products(term, picks, np.ones(len(picks))) for term, picks in fit.columns.items()]
    splines = _basis(fit.prior, products)
    coefficients = factor * coefficients_in(splines, fit)
    coefficients[-1] += shift
    basis, w = joined(splines, coefficients, kernel_of(fit, factor))
    return basis.function(w)


def joined(
    splines: SplineBasis, w: Array, others: Sequence[tuple[Part, Array]]
) -> tuple[Basis, Array]:
    """Put other parts, each with its coefficients, between the splines and their intercept."""
    basis = Basis([splines, *(part for part, _ in others)], splines.spread)
    return basis, np.concatenate([w[:-1], *(own for _, own in others), w[-1:]])


def _basis(prior: Prior, products: list[Products]) -> SplineBasis:
    axes = [modes.axis for modes in prior.modes]
    return SplineBasis(axes, [modes.shapes for modes in prior.modes], products)
