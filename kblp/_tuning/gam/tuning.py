"""From a summary of the rows to all that the engine needs: a basis, a cost and a start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kblp._components.spline.basis import SplineBasis
from kblp._data.features import Feature
from kblp._data.observations import counted
from kblp._data.rows import Distinct, Summary, varying
from kblp._tuning.gam.adapting import first_layout
from kblp._tuning.gam.bases import coefficients_in, final_basis
from kblp._tuning.gam.families import Family
from kblp._tuning.gam.learner import Plan, information, learn
from kblp._tuning.gam.magnitudes import MOST_PRECISION, require_moderate, scale_of
from kblp._tuning.gam.needs import Needs
from kblp._tuning.gam.prior import Term
from kblp._tuning.gam.quantiles import quantile_sample
from kblp._tuning.gam.samples import sample_of
from kblp._tuning.gam.spread import reweighed
from kblp._tuning.gam.trial import Trial
from kblp._util.numerics import Array


@dataclass(frozen=True, eq=False)
class Tuned:
    """The objective Σ weight·cost/noise + ‖w‖²/2, and coefficients near its minimum.

    Each row counts once at each of `levels` quantiles. `price` is the pull of an ordinary row.
    `rows` are the sample that was tuned on, of a table with about so many `observations`.
    """

    basis: SplineBasis
    family: Family
    noise: float
    start: Array
    levels: int
    price: float
    rows: Distinct
    observations: float


@dataclass(frozen=True, eq=False)
class Tuning:
    """The learner's last fit, the terms to keep, and the interactions that were asked for.

    The learner saw the `rows` with y over `scale`. The table has about so many `observations`.
    """

    trial: Trial
    terms: Sequence[Term]
    required: Sequence[Term]
    levels: int
    scale: float
    rows: Distinct
    observations: float

    def tuned(self, floor: float = 0.0) -> Tuned:
        """Return the objective. `floor` is the least share of y's variance that a term gets."""
        trial, scale = self.trial, self.scale
        basis = final_basis(trial, self.terms, self.required, floor)
        start = coefficients_in(basis, trial)
        start[-1] *= scale
        terms = [replace(term, scales=term.scales * scale) for term in basis.terms]
        precision = information(trial) * trial.sample.multiple
        noise = trial.posterior.noise * trial.sample.weight_unit
        noise *= max(1.0, precision / MOST_PRECISION / scale**2)
        price = float(np.sqrt(trial.costs.information).mean()) / scale
        family = trial.sample.family.scaled(scale)
        basis = replace(basis, terms=terms)
        return Tuned(basis, family, noise, start, self.levels, price, self.rows, self.observations)


def tune(
    summary: Summary,
    features: Sequence[Feature],
    family: Family,
    levels: Array | None,
    needs: Needs,
    go_on: Callable[[str], bool] = bool,
) -> Tuning:
    """Tune a fit of the mean, or of the quantiles at `levels`. `go_on` is asked between rounds."""
    rows = counted(summary.sample.by_ranks())
    for j, feature in enumerate(features):
        require_moderate(feature, rows.points[:, j], j in needs.shaped)
    scale = scale_of(rows.y, family)
    scaled = replace(rows, y=rows.y / scale)
    multiple = summary.weight / rows.weights.sum()
    width = max(int(varying(rows.points).sum()), 1)
    layouts = tuple(
        first_layout(feature, rows.points[:, j], needs, j, width)
        for j, feature in enumerate(features)
    )
    plan = Plan(layouts, needs.terms, needs.search, needs.shaped)
    if levels is None:
        sample = sample_of(scaled, family, multiple)
        reweigh = partial(reweighed, scaled, layouts) if family.quadratic else None
    else:
        sample, plan = quantile_sample(scaled, levels, plan, multiple, go_on)
        reweigh = None
    trial, terms = learn(sample, plan, go_on, reweigh)
    outputs = 1 if levels is None else len(levels)
    observations = float(rows.counts.sum() * multiple)
    return Tuning(trial, terms, plan.required, outputs, scale, rows, observations)
