"""The rows to tune on, with their cost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._data.rows import Rows, moments_of
from kblp._data.sampling import Distinct
from kblp._families.family import Likelihood, RowCosts
from kblp._families.links import IDENTITY
from kblp._model.uncertainty import VarianceFunction
from kblp._rules.outputs import Outputs
from kblp._util.numerics import Array

_LINK_UNIT = 1.5  # how much a log odds or a log mean is expected to vary


@dataclass(frozen=True, eq=False)
class RowLoss:
    """A family's costs, with each row's weight and noise.

    y and f are measured in `scale` times the root of the `noise_variance`, which only a family with
    no link can have. A row costs its weight over the `dispersion`, times what the family says.
    """

    family: Likelihood
    noise_variance: VarianceFunction | None = None
    scale: float = 1.0
    dispersion: float = 1.0

    @property
    def outputs(self) -> Outputs:
        """The family's outputs."""
        return Outputs(self.family.outputs)

    def __call__(self, rows: Rows, f: Array) -> RowCosts:
        """Return the costs of some rows, which are repeated for each output."""
        return self.in_units(rows, f, self.units(rows))

    def units(self, rows: Rows) -> Array:
        """Return the unit of each row's y and f."""
        unit = self.scale * np.ones(len(rows))
        if self.noise_variance:
            unit *= np.sqrt(self.noise_variance(self.outputs.own_features(rows.X)))
        return unit

    def in_units(self, rows: Rows, f: Array, unit: Array) -> RowCosts:
        """Return the costs of some rows whose `units` are known."""
        costs = self.family.costs(rows.y / unit, f / unit)
        weights = rows.weights / self.dispersion
        orders = 0, 1, 2, 2  # of the derivatives in f
        return RowCosts(*(weights * x / unit**k for x, k in zip(costs, orders, strict=True)))

    def by_row(self, costs: RowCosts) -> RowCosts:
        """Add up each row's costs over the outputs, for a term that is the same in them all."""
        return RowCosts(*(each.reshape(len(self.outputs), -1).sum(axis=0) for each in costs))


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows, their loss, and what tuning knows of them before it starts.

    Attributes
    ----------
    count, counts
        The number of observations that the rows are, and that each is before it is repeated for
        several outputs.
    copies
        How many rows of the table each stands for.
    dispersion_range
        Where the dispersion is sought, for weights that have the mean 1.
    start, unit
        The values of f with which tuning begins, and by about how much f is expected to vary.
    multiple
        The whole table's weight over the rows'.
    """

    rows: Rows
    loss: RowLoss
    count: float
    counts: Array
    copies: Array
    dispersion_range: tuple[float, float]
    start: Array
    unit: float
    multiple: float = 1.0

    @classmethod
    def of(cls, rows: Distinct, family: Likelihood, multiple: float = 1.0) -> "Sample":
        """Return counted rows as a sample that starts from their mean."""
        count = float(rows.counts.sum())
        mean = rows.mean(rows.y)
        link = family.link
        if not link.low < mean < link.high:
            exposure = float(rows.counts @ rows.exposures)
            mean = abs(mean - 0.25 / exposure)  # its link would be infinite
        start = np.full(len(rows), link.forward(mean))
        if link == IDENTITY:
            unit = float(moments_of(rows.y, rows.weights)[1]) or abs(mean) or 1.0
            deviance = unit**2
        else:
            unit = _LINK_UNIT
            costs = family.costs(rows.y, start)
            # The second part keeps the dispersion above zero when y is constant.
            deviance = 2 * rows.mean(costs.value + 1e-4 * costs.information)
        low, high = family.dispersion_range(rows, deviance * float(rows.weights.sum()) / count)
        weight = float(rows.weights.mean())
        loss = RowLoss(family, dispersion=weight)  # so that no sum of the weights can overflow
        dispersions = low / weight, high / weight
        return cls(rows, loss, count, rows.counts, rows.copies, dispersions, start, unit, multiple)

    def costs(self, f: Array) -> RowCosts:
        """Return the rows' costs at these values of f."""
        return self.loss.in_units(self.rows, f, self._units)

    @cached_property
    def _units(self) -> Array:
        return self.loss.units(self.rows)
