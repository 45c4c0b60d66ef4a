"""Which interactions have earned their place, and which curves their bends.

A term's gain in log marginal likelihood must pay for the chance that it was picked by luck. That
is greater where there are many to pick from, and where its features do nothing by themselves.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from kblp._components.elimination import Scope
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.prior import places_of
from kblp._util.numerics import spans

PRICES = {2: 0.0, 3: 3.0}  # by a term's order. Triples slow the rules down
# Of the log odds against one more term among all those of its order (Scott and Berger, 2010). The
# prior's hyperparameters pay the rest.
MULTIPLICITY = 0.8
IDLE_PRICE = 2.0  # for each of a term's features whose own curve gains less than `ACTIVE`
ACTIVE = 3.0
CLEAR_LINE = 5.0  # what a curve's line must gain, for bends that gain nothing to be ruled out


def gains_of(fit: FreeFit) -> dict[Scope, float]:
    """Return the log marginal likelihood that each interaction brings, but for its best row.

    Each is judged without the weaker ones. Else two that can stand in for each other, as those of
    features that are nearly copies do, would both seem worthless.
    """
    places = {term: np.r_[own] for term, own in places_of(fit.columns).items() if len(term) > 1}
    trust = {term: 1 - _best_share(fit, term) for term in places}

    def in_turn(terms: Sequence[Scope]) -> dict[Scope, float]:
        columns = [places[term] for term in terms]
        misfit, occam = fit.posterior.losses(np.concatenate([np.arange(0), *columns]))
        own = zip(terms, spans(map(len, columns)), strict=True)
        return {term: trust[term] * misfit[span].sum() + occam[span].sum() for term, span in own}

    alone = {term: round(in_turn([term])[term] - PRICES[len(term)], 6) for term in places}
    return in_turn(sorted(alone, key=lambda term: alone[term]))


def _best_share(fit: FreeFit, term: Scope) -> float:
    """Return the largest share that one row has in the better fit that a term gives."""
    _, gradient, _, information = fit.costs
    values = fit.values_of(term)
    values -= np.average(values, weights=information)
    support = values * (information * values - gradient)
    return float(np.clip(support.max() / max(support.sum(), 1e-300), 0, 1))


def worthy(fit: FreeFit, terms: Sequence[Scope], certain: Collection[Scope]) -> list[Scope]:
    """Return the `certain` terms, and then those others that pay their price, the best first."""
    gains = gains_of(fit)
    curves = {term[0]: place for term, place in places_of(fit.columns).items() if len(term) == 1}
    active = {j for j, place in curves.items() if fit.posterior.log_bayes_factor(place) > ACTIVE}
    active.update(fit.prior.kernel.bumps.features if fit.prior.kernel else ())
    kept = [term for term in terms if term in certain]
    for order, price in PRICES.items():
        own = [
            term for term in terms if len(term) == order and term in gains and term not in certain
        ]
        net = {t: round(gains[t] - price - IDLE_PRICE * len(set(t) - active), 6) for t in own}
        ranked = sorted(own, key=lambda term: -net[term])
        places = np.arange(1, len(ranked) + 1)
        odds = np.maximum((math.comb(fit.prior.width, order) + 1 - places) / places, 1)
        totals = np.cumsum([0, *([net[term] for term in ranked] - MULTIPLICITY * np.log(odds))])
        kept += ranked[: totals.argmax()]
    return kept


def straight_curves(fit: FreeFit) -> frozenset[int]:
    """Return the features whose curve goes on far past the rows, and is a line that shows no bend.

    Among the rows a chance bend is harmless, but out there it would grow without limit.
    """
    found = set()
    for term, place in places_of(fit.columns).items():
        modes = fit.prior.modes[term[0]]
        rough = modes.roughness[fit.columns[term][:, 0]] > 0
        if len(term) == 1 and modes.reaches_far and rough.any() and not rough[0]:
            line = slice(place.start, place.start + 1)
            bends = slice(line.stop, line.stop + np.count_nonzero(rough))
            gain = fit.posterior.log_bayes_factor
            if gain(line) > CLEAR_LINE and gain(bends) < 0:
                found.add(term[0])
    return frozenset(found)
