"""Fit the sample without rules on given columns, and tune the prior as far as those allow."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kblp._components.elimination import Picks, Scope
from kblp._families.family import RowCosts
from kblp._families.irls import QuadraticModel, irls
from kblp._tuning.gam.cells.fit import CellFit
from kblp._tuning.gam.marginal_likelihood import Posterior, maximise
from kblp._tuning.gam.prior import Prior, places_of
from kblp._tuning.gam.sample import Sample
from kblp._util.numerics import Array, Indices

MAX_PASSES = 6  # of IRLS
SETTLED = 0.03  # per degree of freedom: the cost by which a pass may still move f
LEAST_SPARE = 0.1  # of the observations are left for the noise, however many tables overlap


class Start(NamedTuple):
    """The rows to fit, and the state from which that begins."""

    sample: Sample
    prior: Prior
    dispersion: float
    f: Array
    cells: CellFit


@dataclass(frozen=True, eq=False)
class FreeFit:
    """A fit without rules. `means` are the columns' and `f` holds its values, over the sample.

    The `posterior` is that of the dense columns, given the effects of the `cells`.
    """

    sample: Sample
    prior: Prior
    columns: Picks
    posterior: Posterior
    means: Array
    intercept: float
    f: Array
    cells: CellFit

    @property
    def start(self) -> Start:
        """The state from which to go on."""
        return Start(self.sample, self.prior, self.posterior.dispersion, self.f, self.cells)

    @cached_property
    def costs(self) -> RowCosts:
        """The rows' costs, in units of log likelihood."""
        return RowCosts(*(each / self.posterior.dispersion for each in self.sample.costs(self.f)))

    @property
    def information(self) -> float:
        """The precision with which the sample gives the coefficient of a lone column."""
        return float(self.costs.information.sum())

    @property
    def kernel_freedom(self) -> float:
        """The effective degrees of freedom of any kernel."""
        of_columns = self.posterior.influence.diagonal()
        return float(of_columns[len(of_columns) - self.prior.bumps :].sum())

    def coefficients(self, term: Scope) -> Array:
        """Return the coefficients of one term's columns."""
        return np.asarray(self.posterior.mean * self.posterior.scales)[
            places_of(self.columns)[term]
        ]

    def values_of(self, term: Scope) -> Array:
        """Return one of the splines' terms at the sample's rows."""
        return self.coefficients(term) @ _products(
            self.prior, term, self.columns[term], len(self.f)
        )

    def change(self, feature: int, rows: Indices, moves: Array) -> Array:
        """Return the splines' change at k rows, if a feature's modes changed by `moves` (r, k)."""
        total = np.zeros(len(rows))
        for term in (term for term in self.columns if feature in term):
            factors = (moves if j == feature else self.prior.modes[j].values[:, rows] for j in term)
            total += self.coefficients(term) @ _picked_products(factors, self.columns[term])
        return total

    def strongest(self, features: Iterable[int]) -> list[int]:
        """Sort some features by about the mean square of the terms that have them."""
        squares = [(term, np.square(self.coefficients(term)).sum()) for term in self.columns]
        squares += [(table.cells.scope, table.mean_square) for table in self.cells.tables]
        return sorted(features, key=lambda j: -sum(own for term, own in squares if j in term))

    def design(self, count: int) -> Array:
        """Return the dense columns (p, count) at the first rows."""
        return _design(self.prior, self.columns, self.sample.rows.X[:count])

    def leverages(self, count: int) -> Array:
        """Return the share of each of the first `count` rows in its own fitted value."""
        information = self.costs.information[:count]
        variances = self.posterior.variances(self.design(count) - self.means[:, None])
        freedom = 1 - information * (variances + 1 / self.information)
        points = self.sample.rows.X[:count]
        of_cells = sum(
            table.left_out_variances(points, information)[0] for table in self.cells.tables
        )
        return np.asarray(1 - freedom / (1 + information * of_cells))


def fit_freely(start: Start, columns: Picks, steps: int) -> FreeFit:
    """Run IRLS. Each pass refits any cells, and then tunes on its own least-squares problem."""
    sample = start.sample
    design = _design(start.prior, columns, sample.rows.X)
    family = sample.loss.family
    exact = family.quadratic and not start.cells.tables

    def minimise(last: FreeFit | None) -> tuple[FreeFit, bool]:
        _, prior, dispersion, before, cells = last.start if last else start
        costs = sample.costs(before)
        likelihoods = RowCosts(*(each / dispersion for each in costs))
        cells = cells.refitted(sample.loss.by_row(likelihoods), sample.counts, family.longest_step)
        offset = np.tile(cells.values, len(sample.loss.outputs))
        weights = costs.information
        working = before - costs.gradient / weights - offset  # IRLS's working response
        level = np.average(working, weights=weights)
        means = design @ weights / weights.sum()
        target = working - level
        at_zero = RowCosts(weights * target**2 / 2, -weights * target, weights, weights)
        squares = QuadraticModel.of(design.T - means, at_zero)
        spare = replace(sample, count=max(sample.count - cells.freedom, sample.count * LEAST_SPARE))
        tuned, posterior = maximise(
            prior, dispersion, columns, squares, spare, steps if exact else 2
        )
        coefficients = posterior.mean * posterior.scales
        intercept = float(level - means @ coefficients)
        after = coefficients @ design + intercept + offset
        freedom = 1 + np.trace(posterior.influence) + cells.freedom
        settled = weights @ (after - before) ** 2 < SETTLED * freedom * posterior.dispersion
        reached = FreeFit(sample, tuned, columns, posterior, means, intercept, after, cells)
        return reached, exact or settled

    def shorten(last: FreeFit | None, reached: FreeFit) -> FreeFit:
        before = last.f if last else start.f
        reach = family.longest_step
        return replace(reached, f=reached.f.clip(before - reach, before + reach))

    return irls(minimise, shorten, MAX_PASSES)


def _design(prior: Prior, columns: Picks, points: Array) -> Array:
    """Return the dense columns (p, m) at the sample's first rows, whose points are given."""
    design = np.empty((sum(map(len, columns.values())) + prior.bumps, len(points)))
    for term, place in places_of(columns).items():
        design[place] = _products(prior, term, columns[term], len(points))
    if prior.kernel:
        design[-prior.bumps :] = prior.kernel.columns(points).T
    return design


def _products(prior: Prior, term: Scope, picks: Indices, count: int) -> Array:
    """Return one term's columns (p, count) at the sample's first rows."""
    return _picked_products((prior.modes[j].values[:, :count] for j in term), picks)


def _picked_products(factors: Iterable[Array], picks: Indices) -> Array:
    """Multiply one row of each feature's modes (r, m), for each of p picks; shape (p, m)."""
    return np.asarray(math.prod(own[rows] for own, rows in zip(factors, picks.T, strict=True)))
