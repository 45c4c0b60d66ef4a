"""Fit the tuned basis under the rules.

Smoothing is chosen without imposing the rules. If they then lower the log posterior by more than
`STRAIN`, the fit is repeated with looser priors, for as long as that raises the marginal
likelihood. Rules that only fix a slope's or a curvature's sign everywhere cause no refit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from kblp._components.spline.basis import SplineBasis
from kblp._data.dataset import Dataset
from kblp._data.rows import Rows
from kblp._fitting.fitter import Fitter, Imposed
from kblp._model.fit import Fit
from kblp._program.data import Summed
from kblp._rules.statement import Statement
from kblp._rules.text.condition import Condition
from kblp._solve.check import Checked
from kblp._solve.settings import Settings
from kblp._tuning.gam.bases import joined
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.tuning import Tuning
from kblp._util.errors import SolveError
from kblp._util.numerics import Array

FEW_FEATURES = 2  # in so few, the data reach the corners, and splines can keep within their bounds
STRAIN = 8.0
FLOORS = (1e-3, 1e-1)  # of y's variance: the least that each term gets in the looser priors


@dataclass(frozen=True, eq=False)
class Record:
    """A finished fit, with what went into it. `data` are the table's sums at the answer."""

    tuning: Tuning
    rows: Rows
    fit: Fit
    imposed: Imposed
    checked: Checked
    data: Summed

    @property
    def strain(self) -> float:
        """By how much the rules have raised the objective."""
        return self.fit.report.objective - self.data.unconstrained[1]

    @property
    def log_marginal_likelihood(self) -> float:
        """Laplace's approximation to the log marginal likelihood, up to a constant."""
        return -self.fit.report.objective - self.data.posterior.log_determinant / 2

    @cached_property
    def root(self) -> Array:
        """An upper triangle, whose product with its transpose is the covariance without rules."""
        return self.data.posterior.unwhiten(np.eye(len(self.data.w)))

    @property
    def residual_freedom(self) -> float:
        """The number of observations, less the effective degrees of freedom."""
        effective = len(self.root) - np.square(self.root[:-1]).sum()
        effective += self.tuning.fit.cells.freedom
        return max(self.tuning.observations - float(effective), 2.0)


def fit_under_rules(
    dataset: Dataset,
    tuning: Tuning,
    statements: Sequence[Statement],
    domain: Array,
    settings: Settings,
    clock: Clock,
) -> Record:
    """Return the best of the fits."""
    rows = dataset.at_hand
    family = tuning.loss.family
    flexible = tuning.flexible
    may_clip = bool(flexible or tuning.rows.varying.sum() > FEW_FEATURES)

    def fit_with(floor: float) -> Record:
        splines, start = tuning.splines(floor)
        basis, start = joined(_unseen_averaged(splines, statements), start, flexible)
        data = tuning.summed(dataset, basis, start, clock)
        fitter = Fitter(basis, data, rows, statements, domain, family, may_clip=may_clip)
        now = replace(settings, time_limit=clock.remaining, progress=clock.shown)
        fit, imposed, checked, at_answer = fitter.fit(now)
        return Record(tuning, rows, fit, imposed, checked, cast(Summed, at_answer))

    best = fit_with(0.0)
    if not any(map(_may_bend, best.fit.rules)):
        return best
    for floor in FLOORS:
        if best.strain < STRAIN or not clock.go_on("loosening the terms for the rules"):
            break
        try:
            looser = fit_with(floor)
        except SolveError:  # such as the time running out; the fit in hand is still good
            break
        worse = looser.log_marginal_likelihood < best.log_marginal_likelihood - 1
        if worse or (best.fit.report.status == "optimal" and looser.fit.report.status != "optimal"):
            break
        best = max(best, looser, key=lambda record: record.log_marginal_likelihood)
    return best


def _may_bend(statement: Statement) -> bool:
    """Tell whether a statement may ask more of f than to be flat where the data disagree."""
    signs = all(c.target == 0 and all(term.axes for term in c.terms) for c in statement.claims)
    return bool(statement.claims) and (statement.where is not None or not signs)


def _unseen_averaged(basis: SplineBasis, statements: Sequence[Statement]) -> SplineBasis:
    """Let an unseen level be the average of those levels that no `!=` leaves out.

    It meets the same conditions as they do, and so obeys the same rules at no cost to the fit.
    """
    conditions = [s.where for s in statements if isinstance(s.where, Condition)]
    axes = list(basis.axes)
    for comparison in (c for where in conditions for c in where.comparisons() if c.unknown):
        (k,) = comparison.g.features
        shares = np.where(np.arange(axes[k].size) == comparison.other_than, 0.0, axes[k].average)
        if shares.any():
            axes[k] = replace(axes[k], average=shares / shares.sum())
    return replace(basis, axes=axes)
