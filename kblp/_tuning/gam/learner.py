"""Choose the knots, the terms, their prior and the dispersion, by the marginal likelihood.

No rule is imposed here; they have only shaped the `Plan`. It fits the curves first. Each round then
looks in the residuals for interactions and breaks, adds them, tunes again, and drops the
interactions that have not earned their place.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kblp._components.elimination import Picks, Scope
from kblp._tuning.gam import screening
from kblp._tuning.gam.adapting import adapted
from kblp._tuning.gam.free_fit import FreeFit, fit_freely
from kblp._tuning.gam.plan import Plan
from kblp._tuning.gam.prior import Prior
from kblp._tuning.gam.sample import Sample
from kblp._tuning.gam.screening import NewTerm

ROUNDS = 3
STEPS = 5  # of tuning in each round
MAX_COLUMNS = 600  # while tuning: a step takes time near the cube of their number
VISIBLE = 0.02  # a column's variance over the noise in its coefficient, below which it is left out
NEW_PAIRS = 30  # in each round
NEW_TRIPLES = 20
ROWS_PER_TRIPLE = 100
PROMISE = 1.0  # the log marginal likelihood that a term must promise, unless among the first pairs
WORTH = {2: 1.0, 3: 4.0}  # and that it must bring, by its order. Triples slow the rules down
MAX_TABLE = 40_000  # coefficients of a triple, all of which a proof reads and a file holds

GoOn: TypeAlias = Callable[[str], bool]
"""Hears how tuning stands, and tells whether there is time for another round."""


def learn(
    sample: Sample,
    plan: Plan,
    rounds: int = ROUNDS,
    go_on: GoOn = bool,
    reweigh: Callable[[FreeFit], Sample] | None = None,
) -> tuple[FreeFit, list[Scope]]:
    """Return the last fit, and the terms to keep.

    Before the second round, `reweigh` may change the rows' costs.
    """
    layouts = plan.layouts
    prior = Prior(tuple(layout.modes for layout in layouts), sample.unit, plan.shaped)
    curves = [(j,) for j in range(len(layouts))]
    terms = [term for term in (*curves, *plan.required) if all(len(prior.modes[j]) for j in term)]
    certain = set(terms)
    budget = min(MAX_COLUMNS, 2 * len(sample.rows) + 60)
    costs = sample.costs(sample.start)
    dispersion = float(np.clip(0.2 * costs.value.sum() / sample.count, *sample.dispersion_range))
    columns = likeliest(prior, terms, costs.information.sum() / dispersion, budget)
    fit = fit_freely(sample, prior, dispersion, columns, sample.start, 2 * STEPS)
    search = plan.search and sum(len(own) > 0 and own.varies for own in prior.modes) > 1
    least_rounds = 2 if reweigh else 1
    for number in range(rounds):
        if not go_on(f"tuning, round {number + 1} of {rounds}: {len(terms)} terms so far"):
            break
        found = _candidates(fit, terms, first=number == 0) if search else []
        before = layouts
        layouts = tuple(adapted(layout, j, fit) for j, layout in enumerate(layouts))
        if number >= least_rounds and not found and layouts == before:
            break
        prior = replace(fit.prior, modes=tuple(layout.modes for layout in layouts))
        for candidate in found:
            prior = _admitted(prior, candidate)
            terms.append(candidate.term)
        columns = likeliest(prior, terms, fit.information, budget)
        if reweigh and number == 1:
            sample = reweigh(fit)
        fit = fit_freely(sample, prior, fit.posterior.dispersion, columns, fit.f, STEPS)
        terms = [
            t for t in terms if t in certain or fit.log_bayes_factors.get(t, 0) > WORTH[len(t)]
        ]
    return fit, terms


def likeliest(prior: Prior, terms: Sequence[Scope], precision: float, budget: int) -> Picks:
    """Return about `budget` columns with the most variance, of those that the data can see.

    Curves get further, so that tuning can tell when one is rougher than it had seemed.
    """
    tables = {term: prior.table(term) for term in terms}
    least = np.log(VISIBLE / precision)
    visible = np.concatenate([[least], *(table[table > least] for table in tables.values())])
    least = np.sort(visible)[-budget:][0] - 1e-9  # a tie must not be settled by rounding
    columns = {
        term: np.argwhere(table >= (least if len(term) > 1 else min(least - 2, table.max())))
        for term, table in tables.items()
    }
    return {term: picks for term, picks in columns.items() if len(picks)}


def _candidates(fit: FreeFit, terms: list[Scope], first: bool) -> list[NewTerm]:
    """Return the most promising new terms.

    The first pairs need promise nothing: between correlated features the screen misses much.
    """

    def best(found: Iterable[NewTerm], count: int) -> list[NewTerm]:
        new = {each.term: each for each in found if each.term not in terms}
        ranked = sorted(new.values(), key=lambda each: -round(each.gain, 6))[:count]
        return [each for each in ranked if first or each.gain > PROMISE]

    def small(each: NewTerm) -> bool:
        return math.prod(fit.prior.modes[j].axis.size for j in each.term) <= MAX_TABLE

    found = best(screening.pairs(fit), NEW_PAIRS)
    if not first and len(fit.f) >= ROWS_PER_TRIPLE:
        pairs = [term for term in terms if len(term) == 2]
        parents = sorted(pairs, key=lambda pair: -fit.log_bayes_factors.get(pair, 0))[:NEW_TRIPLES]
        found += best(filter(small, screening.triples(fit, parents)), NEW_TRIPLES)
    return found


def _admitted(prior: Prior, candidate: NewTerm) -> Prior:
    """Give a new term the variance that the screen found, or halfway to it if that was unsure."""
    change = float(candidate.log_variance - prior.table(candidate.term).max())
    return prior.resized(candidate.term, change if candidate.gain > 3 * PROMISE else change / 2)
