"""From a table to all that a solve needs of it: a basis, and the data's sums on its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from kblp._components.basis import Basis
from kblp._components.component import Part
from kblp._components.elimination import Scope
from kblp._components.spline.basis import SplineBasis
from kblp._data.dataset import Dataset
from kblp._data.observations import with_counts
from kblp._data.rows import Rows
from kblp._data.sampling import Distinct
from kblp._families.family import Likelihood
from kblp._families.irls import QuadraticModel
from kblp._families.links import IDENTITY
from kblp._families.quantiles import Quantiles
from kblp._program.data import Summed
from kblp._tuning.gam.bases import coefficients_in, final_basis, function_of, kernel_of
from kblp._tuning.gam.cells.whole import fitted_to_all
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.copies import without_copies
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.learner import GoOn, NoiseSteps, learn
from kblp._tuning.gam.magnitudes import MOST_PRECISION, scale_of
from kblp._tuning.gam.plan import Plan, Planner
from kblp._tuning.gam.quantiles import quantile_sample
from kblp._tuning.gam.sample import RowLoss, Sample
from kblp._tuning.gam.taming import tamed
from kblp._tuning.gam.variance import RESIDUALS, reweighed
from kblp._util.numerics import Array

CHUNK = 2048  # rows: enough for a fast matrix product, and some 16 MB of columns


@dataclass(frozen=True, eq=False)
class Tuning:
    """What the learner found. It saw `rows`, a sample of the table, with y over `scale`.

    `wildness` is the factor by which taming the wild rows lowered the sample's cost.
    """

    fit: FreeFit
    terms: Sequence[Scope]
    plan: Plan
    rows: Distinct
    scale: float
    observations: float  # in the whole table, about
    wildness: float

    @classmethod
    def of(cls, dataset: Dataset, planner: Planner, family: Likelihood, go_on: GoOn) -> "Tuning":
        """Tune on a sample of a table."""
        rows, copies = without_copies(dataset.summary.sample, planner.unnamed)
        rows = with_counts(rows.by_ranks())
        scale = scale_of(rows.y, family)
        plan = planner.plan(rows, copies)
        scaled = replace(rows, y=rows.y / scale)
        multiple = dataset.summary.weight / rows.weights.sum()
        if isinstance(family, Quantiles):
            sample, plan = quantile_sample(scaled, family, plan, multiple, go_on)
        else:
            sample = Sample.of(scaled, _settled(family, scaled, plan), multiple)
        noise = NoiseSteps(partial(tamed, scaled), partial(reweighed, scaled, plan.layouts))
        fit, terms, _ = learn(sample, plan, go_on=go_on, noise=noise if family.quadratic else None)
        as_given = replace(fit.sample, rows=sample.rows).costs(fit.f).value.sum()
        wildness = max(float(as_given / (fit.sample.costs(fit.f).value.sum() or np.inf)), 1.0)
        tuning = cls(fit, terms, plan, rows, scale, float(rows.counts.sum() * multiple), wildness)
        if not fit.cells.tables:
            return tuning
        go_on("fitting the cell effects to all the rows")
        share = min(float(rows.counts.sum() / rows.copies.sum()), 1.0)
        cells = fitted_to_all(dataset, fit.cells, function_of(fit, 1.0), tuning.loss, share)
        return replace(tuning, fit=replace(fit, cells=cells))

    @cached_property
    def loss(self) -> RowLoss:
        """The rows' costs, in the user's units of y. The objective is their sum plus ‖w‖²/2.

        Tuning saw weights over their mean, which is the sample's `dispersion`, and found the noise
        of those. The true dispersion is the product. For exact data in tiny units it is raised
        until its reciprocal is finite.
        """
        loss = self.fit.sample.loss
        precision = self.fit.information * self.fit.sample.multiple
        overflow = max(1.0, precision / MOST_PRECISION / self.scale**2)
        dispersion = loss.dispersion * self.fit.posterior.dispersion * self.wildness * overflow
        return replace(loss, scale=self.scale, dispersion=dispersion)

    def splines(self, floor: float) -> tuple[SplineBasis, Array]:
        """Return the columns, and coefficients near the objective's minimum.

        `floor` is the least share of y's variance that a term gets.
        """
        basis = final_basis(self.fit, self.terms, self.plan.required, floor)
        start = coefficients_in(basis, self.fit)
        start[-1] *= self.scale
        terms = [replace(term, scales=term.scales * self.scale) for term in basis.terms]
        return replace(basis, terms=terms), start

    @property
    def flexible(self) -> list[tuple[Part, Array]]:
        """Any kernel and any cell effects, as columns with their coefficients."""
        cells = self.fit.cells
        return [
            *kernel_of(self.fit, self.scale),
            *([cells.basis(self.scale)] if cells.tables else []),
        ]

    def summed(self, dataset: Dataset, basis: Basis, start: Array, clock: Clock) -> Summed:
        """Return the whole table's sums on some columns, taken at some coefficients."""

        def sums(w: Array) -> QuadraticModel:
            clock.tell(f"summing the rows, on {len(w)} columns")
            return dataset.total(partial(_model_of, self.loss, basis, w))

        family = self.loss.family
        scale = dataset.at_hand.scale if family.link == IDENTITY else 1.0
        price = float(np.sqrt(self.fit.costs.information).mean()) / self.scale
        return Summed(sums, basis, start, sums(start), family.quadratic, scale, price)


def _settled(family: Likelihood, rows: Distinct, plan: Plan) -> Likelihood:
    """Let a first fit, of the curves alone, choose any parameter that the family leaves open."""
    if family.is_settled:
        return family
    pilot = learn(Sample.of(rows, family), Plan(plan.layouts), rounds=0).fit
    judged = rows.first(RESIDUALS)
    return family.settled(judged, pilot.f[: len(judged)])


def _model_of(loss: RowLoss, basis: Basis, w: Array, rows: Rows) -> QuadraticModel:
    """Return the cost of some rows near the coefficients w."""
    size = max(CHUNK // len(loss.outputs), 1)
    total = QuadraticModel(0.0, np.zeros(len(w)), np.zeros((len(w), len(w))))
    for start in range(0, len(rows), size):
        chunk = loss.outputs.rows(rows[start : start + size])
        columns = basis.columns(chunk.X)
        total += QuadraticModel.of(columns, loss(chunk, columns @ w))
    return total
