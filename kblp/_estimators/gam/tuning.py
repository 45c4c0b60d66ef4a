"""From a summary of the rows to all that the engine needs: a basis, a cost and a start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kblp._estimators.gam.bases import coefficients_in, final_basis
from kblp._estimators.gam.families import Family
from kblp._estimators.gam.layouts import Layout, Levels, Numbers
from kblp._estimators.gam.learner import Plan, first_knots, learn
from kblp._estimators.gam.prior import Term
from kblp._estimators.gam.quantiles import quantile_sample
from kblp._estimators.gam.rows import Summary
from kblp._estimators.gam.samples import sample_of
from kblp._estimators.gam.spread import reweighed
from kblp._function.spline_basis import SplineBasis
from kblp._util.features import Feature
from kblp._util.inputs import Array


@dataclass(frozen=True, eq=False)
class Needs:
    """What the user and the rules ask of the basis.

    Attributes
    ----------
    edges
        For each feature, places that must be knots. They include the ends of its domain.
    terms
        Terms that must be there.
    bendable
        Terms that rules may have to bend, and so must be there in full.
    search
        Whether to look for other interactions.
    """

    edges: Sequence[Array]
    terms: tuple[Term, ...] = ()
    bendable: tuple[Term, ...] = ()
    search: bool = True


@dataclass(frozen=True, eq=False)
class Tuned:
    """The objective Σ weight·cost/noise + ‖w‖²/2, and coefficients near its minimum.

    Each row counts once at each of `levels` quantiles.
    """

    basis: SplineBasis
    family: Family
    noise: float
    start: Array
    levels: int = 1


def tuned(
    summary: Summary,
    features: Sequence[Feature],
    family: Family,
    levels: Array | None,
    needs: Needs,
    go_on: Callable[[], bool] = lambda: True,
) -> Tuned:
    """Tune a fit of the mean, or of the quantiles at `levels`. `go_on` is asked between rounds."""
    rows = summary.sample
    count, multiple = first_knots(len(rows), len(features)), summary.weight / rows.weights.sum()
    layouts = tuple(
        _layout(*each, count) for each in zip(features, rows.points.T, needs.edges, strict=True)
    )
    required = {term for term in (*needs.terms, *needs.bendable) if len(term) > 1}
    plan = Plan(layouts, tuple(sorted(required)), needs.search)
    bendable = needs.bendable
    if levels is not None:
        sample, plan = quantile_sample(rows, levels, plan, multiple, go_on)
        trial, terms = learn(sample, plan, go_on=go_on)
        bendable += ((len(features),),)
    elif family.quadratic:
        trial, terms = learn(
            sample_of(rows, family, multiple), plan, partial(reweighed, layouts), go_on
        )
    else:
        trial, terms = learn(sample_of(rows, family, multiple), plan, go_on=go_on)
    basis = final_basis(trial, terms, [term for term in terms if term in bendable])
    start, copies = coefficients_in(basis, trial), 1 if levels is None else len(levels)
    return Tuned(basis, trial.sample.family, trial.posterior.noise, start, copies)


def _layout(feature: Feature, x: Array, edges: Array, count: int) -> Layout:
    if feature.levels is None:
        return Numbers.of(x, edges, count)
    levels = len(feature.levels)
    return Levels(x, levels, np.linspace(0, 1, levels) if feature.ordered else None)
