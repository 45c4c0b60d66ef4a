"""From a summary of the rows to all that the engine needs: a basis, a cost and a start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kblp._estimators.gam.adapting import first_layout
from kblp._estimators.gam.bases import coefficients_in, final_basis
from kblp._estimators.gam.families import Family
from kblp._estimators.gam.learner import Plan, learn
from kblp._estimators.gam.needs import Needs
from kblp._estimators.gam.prior import Term
from kblp._estimators.gam.quantiles import quantile_sample
from kblp._estimators.gam.rows import Summary
from kblp._estimators.gam.samples import sample_of
from kblp._estimators.gam.spread import reweighed
from kblp._estimators.gam.trial import Trial
from kblp._function.spline_basis import SplineBasis
from kblp._util.features import Feature
from kblp._util.inputs import Array


@dataclass(frozen=True, eq=False)
class Tuned:
    """The objective Σ weight·cost/noise + ‖w‖²/2, and coefficients near its minimum.

    Each row counts once at each of `levels` quantiles. `price` is the pull of an ordinary row.
    """

    basis: SplineBasis
    family: Family
    noise: float
    start: Array
    levels: int
    price: float


@dataclass(frozen=True, eq=False)
class Tuning:
    """The learner's last fit, the terms to keep, and the interactions that were asked for."""

    trial: Trial
    terms: Sequence[Term]
    required: Sequence[Term]
    levels: int

    def tuned(self, floor: float = 0.0) -> Tuned:
        """Return the objective. `floor` is the least share of y's variance that a term gets."""
        trial = self.trial
        basis = final_basis(trial, self.terms, self.required, floor)
        start, noise = coefficients_in(basis, trial), trial.posterior.noise
        weights = trial.sample.rows.weights
        price = np.sqrt(trial.costs.information / weights).mean() / np.sqrt(noise)
        return Tuned(basis, trial.sample.family, noise, start, self.levels, float(price))


def tune(
    summary: Summary,
    features: Sequence[Feature],
    family: Family,
    levels: Array | None,
    needs: Needs,
    go_on: Callable[[str], bool] = bool,
) -> Tuning:
    """Tune a fit of the mean, or of the quantiles at `levels`. `go_on` is asked between rounds."""
    rows = summary.sample
    multiple = summary.weight / rows.weights.sum()
    layouts = tuple(
        first_layout(feature, rows.points[:, j], needs, j) for j, feature in enumerate(features)
    )
    plan = Plan(layouts, needs.terms, needs.search, needs.shaped)
    if levels is not None:
        sample, plan = quantile_sample(rows, levels, plan, multiple, go_on)
        return Tuning(*learn(sample, plan, go_on), plan.required, len(levels))
    reweigh = partial(reweighed, layouts) if family.quadratic else None
    return Tuning(*learn(sample_of(rows, family, multiple), plan, go_on, reweigh), needs.terms, 1)
