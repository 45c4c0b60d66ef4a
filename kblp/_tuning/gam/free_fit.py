"""Fit the sample without rules on given columns, and tune the prior as far as those allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._components.elimination import Picks, Scope
from kblp._families.family import RowCosts
from kblp._families.irls import QuadraticModel, irls
from kblp._tuning.gam.marginal_likelihood import Posterior, maximise
from kblp._tuning.gam.prior import Prior, places_of
from kblp._tuning.gam.sample import Sample
from kblp._util.numerics import Array

MAX_PASSES = 6  # of IRLS
SETTLED = 0.03  # per degree of freedom: the cost by which a pass may still move f


@dataclass(frozen=True, eq=False)
class FreeFit:
    """A fit without rules. `means` are the columns' and `f` holds its values, over the sample."""

    sample: Sample
    prior: Prior
    columns: Picks
    posterior: Posterior
    means: Array
    intercept: float
    f: Array

    @cached_property
    def costs(self) -> RowCosts:
        """The rows' costs, in units of log likelihood."""
        return RowCosts(*(each / self.posterior.dispersion for each in self.sample.costs(self.f)))

    @property
    def information(self) -> float:
        """The precision with which the sample gives the coefficient of a lone column."""
        return float(self.costs.information.sum())

    @cached_property
    def log_bayes_factors(self) -> dict[Scope, float]:
        """How much log marginal likelihood each interaction brings."""
        places = places_of(self.columns).items()
        return {
            term: self.posterior.log_bayes_factor(place) for term, place in places if len(term) > 1
        }

    def coefficients(self, term: Scope) -> Array:
        """Return the coefficients of one term's columns."""
        return np.asarray(self.posterior.mean * self.posterior.scales)[
            places_of(self.columns)[term]
        ]

    def curve(self, j: int) -> Array:
        """Return one feature's curve at the sample's rows."""
        return self.coefficients((j,)) @ self.prior.modes[j].values[self.columns[j,][:, 0]]

    def leverages(self, count: int) -> Array:
        """Return the share of each of the first `count` rows in its own fitted value."""
        design = _products([modes.values[:, :count] for modes in self.prior.modes], self.columns)
        variances = self.posterior.variances(design - self.means[:, None])
        return self.costs.information[:count] * (variances + 1 / self.information)


def fit_freely(
    sample: Sample, prior: Prior, dispersion: float, columns: Picks, f: Array, steps: int
) -> FreeFit:
    """Run IRLS from f. Each pass takes steps of tuning on its own least-squares problem."""
    design = _products([modes.values for modes in prior.modes], columns)
    family = sample.loss.family

    def minimise(last: FreeFit | None) -> tuple[FreeFit, bool]:
        before = last.f if last else f
        costs = sample.costs(before)
        weights = costs.information
        working = before - costs.gradient / weights  # IRLS's working response
        level = np.average(working, weights=weights)
        means = design @ weights / weights.sum()
        target = working - level
        at_zero = RowCosts(weights * target**2 / 2, -weights * target, weights, weights)
        squares = QuadraticModel.of(design.T - means, at_zero)
        start = (last.prior, last.posterior.dispersion) if last else (prior, dispersion)
        tuned, posterior = maximise(
            *start, columns, squares, sample, steps if family.quadratic else 2
        )
        coefficients = posterior.mean * posterior.scales
        intercept = float(level - means @ coefficients)
        after = coefficients @ design + intercept
        freedom = 1 + np.trace(posterior.influence)
        settled = weights @ (after - before) ** 2 < SETTLED * freedom * posterior.dispersion
        reached = FreeFit(sample, tuned, columns, posterior, means, intercept, after)
        return reached, family.quadratic or settled

    def shorten(last: FreeFit | None, reached: FreeFit) -> FreeFit:
        before = last.f if last else f
        reach = family.longest_step
        return replace(reached, f=reached.f.clip(before - reach, before + reach))

    return irls(minimise, shorten, MAX_PASSES)


def _products(values: Sequence[Array], columns: Picks) -> Array:
    """Return the columns' values (p, m), given each feature's modes at the rows (r, m)."""
    design = np.empty((sum(map(len, columns.values())), values[0].shape[1]))
    for term, place in places_of(columns).items():
        picks = columns[term]
        design[place] = math.prod(values[j][picks[:, k]] for k, j in enumerate(term))
    return design
