"""Fit the tuning rows on given columns, and tune the prior as far as those columns allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._data.rows import Rows
from kblp._tuning.gam.evidence import Posterior, Squares, tune
from kblp._tuning.gam.families import Costs, Family
from kblp._tuning.gam.prior import Columns, Prior, Term, spans
from kblp._util.numerics import Array

MAX_PASSES = 6  # of reweighting, for a cost that is not quadratic
SETTLED = 0.03  # per parameter: the cost by which a pass may still move f
CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows to tune on, with their cost.

    They are `count` observations, whose noise lies within `noise_range`. Tuning begins with the
    values `start`, and expects f to vary by about `unit`. The whole table has `multiple` times
    their weight, which is given in units of `weight_unit`.
    """

    rows: Rows
    family: Family
    count: float
    noise_range: tuple[float, float]
    start: Array
    unit: float
    multiple: float = 1.0
    weight_unit: float = 1.0

    def normalised(self) -> "Sample":
        """Return the same sample with a mean weight of 1, so that no sum of them can overflow."""
        unit = float(self.rows.weights.mean())
        rows = replace(self.rows, weights=self.rows.weights / unit)
        noise_range = self.noise_range[0] / unit, self.noise_range[1] / unit
        return replace(
            self, rows=rows, noise_range=noise_range, weight_unit=self.weight_unit * unit
        )

    def costs(self, f: Array) -> Costs:
        """Return the rows' weighted costs."""
        costs = self.family.costs(self.rows.y, f, self.rows.points)
        return Costs(*(each * self.rows.weights for each in costs))


@dataclass(frozen=True, eq=False)
class Trial:
    """A fit without rules. `means` are the columns' and `f` holds its values, over the sample."""

    sample: Sample
    prior: Prior
    columns: Columns
    posterior: Posterior
    means: Array
    intercept: float
    f: Array

    @cached_property
    def costs(self) -> Costs:
        """The rows' costs, in units of log likelihood."""
        return Costs(*(each / self.posterior.noise for each in self.sample.costs(self.f)))

    @cached_property
    def worths(self) -> dict[Term, float]:
        """How much log evidence each interaction brings."""
        places = zip(self.columns, spans(self.columns), strict=True)
        return {term: self.posterior.worth(span) for term, span in places if len(term) > 1}

    def curve(self, j: int) -> Array:
        """Return one feature's curve at the sample's rows."""
        span = spans(self.columns)[list(self.columns).index((j,))]
        coefficients = (self.posterior.mean * self.posterior.scales)[span]
        return np.asarray(coefficients @ self.prior.modes[j].values[self.columns[j,][:, 0]])

    def leverages(self, count: int) -> Array:
        """Return the share of each of the first `count` rows in its own fitted value."""
        design = products([modes.values[:, :count] for modes in self.prior.modes], self.columns)
        variances = self.posterior.variances(design - self.means[:, None])
        information = self.costs.information
        return np.asarray(information[:count] * (variances + 1 / information.sum()))


def products(values: Sequence[Array], columns: Columns) -> Array:
    """Return the columns' values (p, m), given each feature's modes at the rows (r, m)."""
    design = np.empty((sum(map(len, columns.values())), values[0].shape[1]))
    for (term, picks), span in zip(columns.items(), spans(columns), strict=True):
        for row, pick in zip(design[span], picks, strict=True):
            row[:] = values[term[0]][pick[0]]
            for j, mode in zip(term[1:], pick[1:], strict=True):
                row *= values[j][mode]
    return design


def fit(
    sample: Sample, prior: Prior, noise: float, columns: Columns, f: Array, steps: int
) -> Trial:
    """Replace the cost by a quadratic about f, tune on that, and repeat until f settles."""
    design = products([modes.values for modes in prior.modes], columns)
    family = sample.family
    for _ in range(1 if family.quadratic else MAX_PASSES):
        _, pull, _, curvature = sample.costs(f)
        target = f + pull / curvature
        means, level = design @ curvature / curvature.sum(), np.average(target, weights=curvature)
        squares = _squares(sample, design, means, target - level, curvature)
        prior, posterior = tune(prior, noise, columns, squares, steps if family.quadratic else 2)
        noise, coefficients = posterior.noise, posterior.mean * posterior.scales
        intercept = float(level - means @ coefficients)
        change = coefficients @ design + intercept - f
        f = f + np.clip(change, -family.longest_step, family.longest_step)
        if curvature @ change**2 / noise < SETTLED * (1 + np.trace(posterior.resolution)):
            break
    return Trial(sample, prior, columns, posterior, means, intercept, f)


def _squares(sample: Sample, design: Array, means: Array, target: Array, weights: Array) -> Squares:
    gram, pull = np.zeros((len(design), len(design))), np.zeros(len(design))
    for start in range(0, len(target), CHUNK):
        rows = slice(start, start + CHUNK)
        root = np.sqrt(weights[rows])
        chunk = design[:, rows] - means[:, None]
        chunk *= root
        gram += chunk @ chunk.T
        pull += chunk @ (root * target[rows])
    return Squares(float(weights @ target**2), pull, gram, sample.count, sample.noise_range)
