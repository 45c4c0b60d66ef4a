"""One quantile or several, by the pinball loss."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from kblp._data.rows import Rows
from kblp._families.family import Forecast, LeftOut, Likelihood, Noise, RowCosts
from kblp._util.deferred import special
from kblp._util.errors import InputError
from kblp._util.numerics import Array

# Far from its corner the loss is straight. This much curvature keeps a step of IRLS within a
# multiple of the residual.
_STIFFNESS = 3e-3


@dataclass(frozen=True)
class Quantiles(Likelihood):
    """The pinball loss at each of `levels`, which has an output of its own.

    For IRLS the loss's corner is rounded over a width, and it is scaled to act as a log likelihood
    by the residuals' density at the quantile. Tuning finds both, for each level.

    Where f follows its own rows closely, their residuals are smaller than new rows' by the factor
    `stretch`. The fit then aims at levels whose normal scores are larger by as much.
    """

    levels: Annotated[tuple[Annotated[float, Meta(gt=0, lt=1)], ...], Meta(min_length=1)]
    densities: tuple[float, ...] = ()
    widths: tuple[float, ...] = ()
    stretch: float = 1.0

    name = "quantile"
    error_name = "pinball loss"

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The levels."""
        return self.levels

    @property
    def outputs(self) -> tuple[str, ...]:
        """A name for each level."""
        return tuple(f"quantile {level:g}" for level in self.levels)

    @property
    def main_output(self) -> int:
        """The level that is nearest to the median."""
        return int(np.abs(np.subtract(self.levels, 0.5)).argmin())

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return the rounded pinball loss. All the rows of one level come before the next's."""
        per_level = self.levels, self.densities, self.widths
        level, density, width = np.repeat(per_level, len(y) // len(self.levels), axis=1)
        # At this price the gradient's variance equals the mean curvature, as in a likelihood.
        price = density / (level * (1 - level))
        level = special.ndtr(self.stretch * special.ndtri(level))
        r = (y - f) / width
        bend = special.expit(r) * special.expit(-r) + _STIFFNESS / (1 + np.abs(r))
        return RowCosts(
            value=price * width * (level * r + np.logaddexp(0, -r)),
            gradient=price * (special.expit(-r) - level),
            curvature=price * bend / width,
            information=price * density,
        )

    def deviances(self, y: Array, predicted: Array) -> Array:
        """Return each row's mean pinball loss."""
        errors = y[:, None] - predicted
        return np.asarray(((np.array(self.levels) - (errors < 0)) * errors).mean(axis=1))

    def scores(self, rows: Rows, predicted: Array) -> dict[str, float]:
        """Return the pinball loss, and the share of the rows below each curve."""
        found = super().scores(rows, predicted)
        if self.levels[1:]:  # a residual is that of no one curve
            found = {self.error_name: found[self.error_name]}
        for level, curve in zip(self.levels, predicted.T, strict=True):
            found[f"share below {level:g}"] = rows.mean(1.0 * (rows.y <= curve))
        return found

    def noise(self, left_out: LeftOut) -> Noise:
        """Return no noise: a quantile says nothing of the rest of the distribution."""
        return Noise(0.0)

    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Refuse."""
        raise InputError(
            "a fit of quantiles has no model of the noise. Its own curves are the interval for an "
            'observation, as with quantile=[0.05, 0.95]; kind="mean" gives a band round one curve'
        )
