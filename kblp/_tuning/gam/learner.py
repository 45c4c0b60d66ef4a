"""Choose the knots, the terms, their prior and the dispersion, by the marginal likelihood.

No rule is imposed here; they have only shaped the `Plan`. It fits the curves first. Each round then
looks in the residuals for interactions and breaks, adds them, tunes again, and drops the
interactions that have not earned their place. Last come a kernel, level tails and cell tables.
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
from kblp._tuning.gam.layouts import Layout
from kblp._tuning.gam.plan import Plan
from kblp._tuning.gam.prior import Prior
from kblp._tuning.gam.sample import Sample
from kblp._tuning.gam.tails import levelled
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

    From the second round on, noisy rows weigh less. Wild rows are tamed only after the last, when
    they can be told from noisy ones, and from those that a missing term would explain.
    """

    tame: Callable[[FreeFit], Sample]
    reweigh: Callable[[FreeFit], Sample]


class Learnt(NamedTuple):
    """The last fit, the splines' terms to keep, and the features' layouts."""

    fit: FreeFit
    terms: list[Scope]
    layouts: tuple[Layout, ...]


def learn(
    sample: Sample,
    plan: Plan,
    rounds: int = ROUNDS,
    go_on: GoOn = bool,
    noise: NoiseSteps | None = None,
) -> Learnt:
    """Tune on a sample, as far as the plan and the time allow."""
    learner = _Learner(sample, plan, noise)
    for number in range(rounds):
        if not go_on(f"tuning, round {number + 1} of {rounds}: {len(learner.terms)} terms so far"):
            break
        if not learner.grow(first=number == 0, reweigh=number == 1):
            break
    if plan.free and go_on("trying a kernel"):
        learner.try_kernel()
    if noise and not learner.fit.prior.kernel:
        learner.tame()
    if plan.may_level and go_on("levelling thin tails"):
        learner.level_tails()
    for _ in range(CELL_ROUNDS if plan.free else 0):
        if not (go_on("looking for cell effects") and learner.add_tables()):
            break
    prior = replace(learner.fit.prior, straight=straight_curves(learner.fit))
    return Learnt(replace(learner.fit, prior=prior), learner.terms, learner.layouts)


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
        guess = FIRST_SHARE * 2 * costs.value.sum() / sample.count
        dispersion = float(np.clip(guess, *sample.dispersion_range))
        levels = (every_level(j, sample.rows.features[j]) for j in plan.large)
        tables = tuple(Table.of(cells, FIRST_SHARE * sample.unit**2) for cells in levels)
        if plan.pilot:
            earlier = plan.pilot.prior
            prior = replace(prior, kernel=earlier.kernel, discount=earlier.discount)
            tables = plan.pilot.cells.tables
        cells = CellFit(sample.rows.X[: len(sample.rows) // len(sample.loss.outputs)], tables)
        self.fit = self._fitted(Start(sample, prior, dispersion, sample.start, cells), 2 * STEPS)

    def grow(self, first: bool, reweigh: bool) -> bool:
        """Add interactions and change the layouts. Tell whether there was anything to do."""
        fit = self.fit
        usable = sum(len(own) > 0 and own.varies for own in fit.prior.modes)
        search = self._plan.search and usable > 1
        found = screening.promising(fit, self.terms, first) if search else []
        before = self.layouts
        self.layouts = tuple(adapted(layout, j, fit) for j, layout in enumerate(before))
        noise = self._noise if reweigh else None
        if not (first or noise or found or self.layouts != before):
            return False
        prior = self._laid_out()
        for candidate in found:
            prior = candidate.admitted(prior)
            self.terms.append(candidate.term)
        sample = noise.reweigh(fit) if noise else fit.sample
        self._keep(self._fitted(fit.start._replace(sample=sample, prior=prior)))
        return True

    def try_kernel(self) -> None:
        """Add a kernel, if it clearly helps."""
        proposal = propose_kernel(self.fit, self.layouts, self._plan.free)
        if proposal is None:
            return
        tried = self._tamed(self._fitted(self.fit.start._replace(**proposal._asdict())))
        without = self._on(tried.sample, self.fit)
        gain = tried.posterior.log_marginal_likelihood - without.posterior.log_marginal_likelihood
        if gain > KERNEL_GAIN:
            self._keep(tried)

    def tame(self) -> None:
        """Tune again without the pull of any wild rows, and drop the terms that they bought."""
        self._keep(self._tamed(self.fit))

    def level_tails(self) -> None:
        """Hold the splines level in the thin tails where little speaks against it."""
        before = self.layouts
        self.layouts = tuple(
            levelled(layout, j, self.fit) if j in self._plan.may_level else layout
            for j, layout in enumerate(before)
        )
        if self.layouts != before:
            self._keep(self._fitted(self.fit.start._replace(prior=self._laid_out())))

    def add_tables(self) -> bool:
        """Add the tables of cells that clearly help. Tell whether there were any."""
        before = self.fit.cells
        cells = with_more_tables(self.fit, self._plan.free)
        if len(cells.tables) == len(before.tables):
            return False
        added = np.tile(cells.values - before.values, len(self.fit.sample.loss.outputs))
        fit = replace(self.fit, f=self.fit.f + added, cells=cells)
        sample = self._noise.tame(fit) if self._noise else fit.sample
        self._keep(self._fitted(fit.start._replace(sample=sample)))
        return True

    def _laid_out(self) -> Prior:
        return replace(self.fit.prior, modes=tuple(layout.modes for layout in self.layouts))

    def _fitted(self, start: Start, steps: int = STEPS) -> FreeFit:
        precision = start.sample.costs(start.f).information.sum() / start.dispersion
        return fit_freely(start, start.prior.likeliest(self.terms, precision, self._budget), steps)

    def _keep(self, fit: FreeFit) -> None:
        self.fit = fit
        self.terms = worthy(fit, self.terms, self._certain)

    def _tamed(self, fit: FreeFit) -> FreeFit:
        return self._on(self._noise.tame(fit), fit) if self._noise else fit

    def _on(self, sample: Sample, fit: FreeFit) -> FreeFit:
        """Return a fit as it is for a sample that may have another y."""
        same = np.array_equal(sample.rows.y, fit.sample.rows.y)
        return fit if same else self._fitted(fit.start._replace(sample=sample))
