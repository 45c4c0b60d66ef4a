"""Choose the knots, the terms, their prior and the dispersion, by the marginal likelihood.

No rule is imposed here; they have only shaped the `Plan`. It fits the curves first. Each round then
looks in the residuals for interactions and breaks, adds them, tunes again, and drops the
interactions that have not earned their place. Last come a kernel and tables of cells.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from kblp._components.elimination import Scope
from kblp._tuning.gam import screening
from kblp._tuning.gam.adapting import adapted
from kblp._tuning.gam.bumps.search import propose_kernel
from kblp._tuning.gam.cells.cuts import every_level
from kblp._tuning.gam.cells.fit import CellFit, Table
from kblp._tuning.gam.cells.search import with_more_tables
from kblp._tuning.gam.free_fit import FreeFit, Start, fit_freely
from kblp._tuning.gam.plan import Plan
from kblp._tuning.gam.prior import Prior
from kblp._tuning.gam.sample import Sample
from kblp._tuning.gam.worth import straight_curves, worthy

ROUNDS = 3
CELL_ROUNDS = 3
STEPS = 5  # of tuning in each round
MAX_COLUMNS = 600  # of splines while tuning: a step takes time near the cube of their number
FIRST_SHARE = 0.1  # of y's variance: the first guess at the noise, and at a category's effects
KERNEL_GAIN = 5.0  # the log marginal likelihood that a kernel must bring

GoOn: TypeAlias = Callable[[str], bool]
"""Hears how tuning stands, and tells whether there is time for another round."""


class NoiseSteps(NamedTuple):
    """For a family whose noise is learnt: how a fit changes its own sample.

    From the second round on, noisy rows weigh less. Only then can a wild row be told from a noisy
    one, and be tamed before each later step.
    """

    tame: Callable[[FreeFit], Sample]
    reweigh: Callable[[FreeFit], Sample]


def learn(
    sample: Sample,
    plan: Plan,
    rounds: int = ROUNDS,
    go_on: GoOn = bool,
    noise: NoiseSteps | None = None,
) -> tuple[FreeFit, list[Scope]]:
    """Return the last fit, and the splines' terms to keep."""
    learner = _Learner(sample, plan, noise)
    for number in range(rounds):
        if not go_on(f"tuning, round {number + 1} of {rounds}: {len(learner.terms)} terms so far"):
            break
        if not learner.grow(first=number == 0, reweigh=number == 1):
            break
    if plan.free and go_on("trying a kernel"):
        learner.try_kernel()
    for _ in range(CELL_ROUNDS if plan.free else 0):
        if not (go_on("looking for cell effects") and learner.add_tables()):
            break
    fit = learner.fit
    return replace(fit, prior=replace(fit.prior, straight=straight_curves(fit))), learner.terms


class _Learner:
    """The `fit` so far, with its splines' `terms` and the features' `layouts`."""

    def __init__(self, sample: Sample, plan: Plan, noise: NoiseSteps | None) -> None:
        self._plan = plan
        self._noise = noise
        self._budget = min(MAX_COLUMNS, 2 * len(sample.rows) + 60)
        self.layouts = plan.layouts
        prior = Prior(tuple(layout.modes for layout in self.layouts), sample.unit, plan.shaped)
        wanted = *((j,) for j in range(len(self.layouts))), *plan.required
        self.terms = [term for term in wanted if all(len(prior.modes[j]) for j in term)]
        self._certain = set(self.terms)
        costs = sample.costs(sample.start)
        noise = FIRST_SHARE * 2 * costs.value.sum() / sample.count
        dispersion = float(np.clip(noise, *sample.dispersion_range))
        levels = (every_level(j, sample.rows.features[j]) for j in plan.large)
        tables = tuple(Table.of(cells, FIRST_SHARE * sample.unit**2) for cells in levels)
        cells = CellFit(sample.rows.X[: len(sample.rows) // len(sample.loss.outputs)], tables)
        self.fit = self._fitted(Start(sample, prior, dispersion, sample.start, cells), 2 * STEPS)

    def grow(self, first: bool, reweigh: bool) -> bool:
        """Add interactions and change the layouts. Tell whether there was anything to do."""
        tamed = self._tame()
        fit = self.fit
        search = (
            self._plan.search and sum(len(own) > 0 and own.varies for own in fit.prior.modes) > 1
        )
        found = screening.promising(fit, self.terms, first) if search else []
        before = self.layouts
        self.layouts = tuple(adapted(layout, j, fit) for j, layout in enumerate(before))
        noise = self._noise if reweigh else None
        if not (first or noise or tamed or found or self.layouts != before):
            return False
        prior = replace(fit.prior, modes=tuple(layout.modes for layout in self.layouts))
        for candidate in found:
            prior = candidate.admitted(prior)
            self.terms.append(candidate.term)
        sample = noise.reweigh(fit) if noise else fit.sample
        self._keep(self._fitted(fit.start._replace(sample=sample, prior=prior)))
        return True

    def try_kernel(self) -> None:
        """Add a kernel, if it clearly helps."""
        proposal = propose_kernel(self.fit, self.layouts, self._plan.free)
        if proposal:
            tried = self._fitted(self.fit.start._replace(**proposal._asdict()))
            before = self.fit.posterior.log_marginal_likelihood
            if tried.posterior.log_marginal_likelihood > before + KERNEL_GAIN:
                self._keep(tried)
                if self._tame():  # what the splines found wild, the kernel may explain
                    self.fit = self._fitted(self.fit.start)

    def add_tables(self) -> bool:
        """Add the tables of cells that clearly help. Tell whether there were any."""
        before = self.fit.cells
        cells = with_more_tables(self.fit, self._plan.free)
        if len(cells.tables) == len(before.tables):
            return False
        added = np.tile(cells.values - before.values, len(self.fit.sample.loss.outputs))
        self.fit = replace(self.fit, f=self.fit.f + added, cells=cells)
        self._tame()
        self._keep(self._fitted(self.fit.start))
        return True

    def _fitted(self, start: Start, steps: int = STEPS) -> FreeFit:
        precision = start.sample.costs(start.f).information.sum() / start.dispersion
        return fit_freely(start, start.prior.likeliest(self.terms, precision, self._budget), steps)

    def _keep(self, fit: FreeFit) -> None:
        self.fit = fit
        self.terms = worthy(fit, self.terms, self._certain)

    def _tame(self) -> bool:
        """Winsorise y afresh, for the fit as it now is. Tell whether that changed it."""
        before = self.fit.sample.rows.y
        if self._noise and self.fit.sample.loss.noise_variance:
            self.fit = replace(self.fit, sample=self._noise.tame(self.fit))
        return bool((self.fit.sample.rows.y != before).any())
