"""Choose the knots, the terms, their prior and the noise, by the evidence of a fit without rules.

It fits the curves first. Each round then looks in the residuals for interactions and breaks, adds
them, tunes again, and drops the interactions that have not earned their place.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._tuning.gam import screening
from kblp._tuning.gam.adapting import adapted
from kblp._tuning.gam.layouts import Layout
from kblp._tuning.gam.prior import Columns, Prior, Term
from kblp._tuning.gam.trial import Sample, Trial, fit

ROUNDS = 3
STEPS = 5  # of tuning in each round
MAX_COLUMNS = 600  # while tuning: a step takes time near the cube of their number
VISIBLE = 0.02  # a column's variance over the noise in its coefficient, below which it is left out
NEW_PAIRS, NEW_TRIPLES = 30, 20  # in each round
ROWS_PER_TRIPLE = 100
PROMISE = 1.0  # the log evidence that a term must promise, unless it is among the first pairs
WORTH = {2: 1.0, 3: 4.0}  # the log evidence that a term must bring. Triples slow the rules down
MAX_TABLE = 40_000  # coefficients of a triple, all of which a proof reads and a file holds


@dataclass(frozen=True, eq=False)
class Plan:
    """What is settled before tuning.

    The terms in `required` are always kept. With `search`, others are looked for.
    """

    layouts: tuple[Layout, ...]
    required: tuple[Term, ...] = ()
    search: bool = True
    shaped: frozenset[int] = frozenset()
    rounds: int = ROUNDS


def learn(
    sample: Sample,
    plan: Plan,
    go_on: Callable[[str], bool] = bool,
    reweigh: Callable[[Trial], Sample] | None = None,
) -> tuple[Trial, list[Term]]:
    """Return the last fit, and the terms to keep.

    `go_on` hears of each round and may end them. `reweigh` may change the rows' costs.
    """
    sample = sample.normalised()
    layouts = plan.layouts
    prior = Prior(tuple(layout.modes for layout in layouts), sample.unit, plan.shaped)
    terms = [(j,) for j in range(len(layouts)) if len(prior.modes[j])] + list(plan.required)
    terms = [term for term in terms if all(len(prior.modes[j]) for j in term)]
    kept, budget = set(terms), min(MAX_COLUMNS, 2 * len(sample.rows) + 60)

    costs = sample.costs(sample.start)
    noise = float(np.clip(0.2 * costs.value.sum() / sample.count, *sample.noise_range))
    columns = likeliest(prior, terms, costs.information.sum() / noise, budget)
    trial = fit(sample, prior, noise, columns, sample.start, 2 * STEPS)
    search = plan.search and sum(len(own) > 0 and own.varies for own in prior.modes) > 1
    for number in range(plan.rounds):
        if not go_on(f"tuning, round {number + 1} of {plan.rounds}: {len(terms)} terms so far"):
            break
        found = _candidates(trial, terms, first=not number) if search else {}
        before, layouts = layouts, tuple(adapted(each, j, trial) for j, each in enumerate(layouts))
        if number > bool(reweigh) and not found and layouts == before:
            break
        prior = replace(trial.prior, modes=tuple(layout.modes for layout in layouts))
        prior = prior.resized({term: _start(prior, each) for term, each in found.items()})
        columns = likeliest(prior, [*terms, *found], information(trial), budget)
        sample = reweigh(trial) if reweigh and number == 1 else sample
        trial = fit(sample, prior, trial.posterior.noise, columns, trial.f, STEPS)
        terms = [t for t in (*terms, *found) if t in kept or trial.worths.get(t, 0) > WORTH[len(t)]]
    return trial, terms


def information(trial: Trial) -> float:
    """Return the precision with which the sample gives the coefficient of a lone column."""
    return float(trial.costs.information.sum())


def likeliest(prior: Prior, terms: Sequence[Term], precision: float, budget: int) -> Columns:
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


def _candidates(trial: Trial, terms: list[Term], first: bool) -> dict[Term, screening.Candidate]:
    """Return the most promising new terms.

    The first pairs need promise nothing: between correlated features the screen misses much.
    """

    def best(found: Iterable[screening.Candidate], count: int) -> list[screening.Candidate]:
        new = {each.term: each for each in found if each.term not in terms}
        ranked = sorted(new.values(), key=lambda each: -round(each.gain, 6))[:count]
        return [each for each in ranked if first or each.gain > PROMISE]

    def small(each: screening.Candidate) -> bool:
        return bool(np.prod([trial.prior.modes[j].axis.size for j in each.term]) <= MAX_TABLE)

    found = best(screening.pairs(trial), NEW_PAIRS)
    if not first and len(trial.f) >= ROWS_PER_TRIPLE:
        pairs = [term for term in terms if len(term) == 2]
        parents = sorted(pairs, key=lambda pair: -trial.worths.get(pair, 0))[:NEW_TRIPLES]
        found += best(filter(small, screening.triples(trial, parents)), NEW_TRIPLES)
    return {each.term: each for each in found}


def _start(prior: Prior, candidate: screening.Candidate) -> float:
    """Return how far to move a new term's log variance: less if the screen was unsure."""
    change = candidate.log_variance - prior.table(candidate.term).max()
    return float(change if candidate.gain > 3 * PROMISE else change / 2)
