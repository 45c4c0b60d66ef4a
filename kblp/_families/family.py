"""What the rest of kblp asks of a family."""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from kblp._data.rows import Rows
from kblp._data.sampling import Distinct
from kblp._families.links import IDENTITY, Link
from kblp._util.deferred import special
from kblp._util.numerics import Array, Mask
from kblp._util.saved import Number

# Of a constant fit's dispersion. Exact data get the least, to keep the algebra sound.
_LEAST_DISPERSION = 1e-10
_MOST_DISPERSION = 10.0
# A distribution with a mass at 0 absorbs this much of f's deviation. With more it would pile up
# there, and its interval would shrink as f grew less sure.
ABSORBED_DEVIATION = 0.5


class RowCosts(NamedTuple):
    """Each row's cost, its first and second derivatives in f, and the mean of the second over y."""

    value: Array
    gradient: Array
    curvature: Array
    information: Array


@dataclass(frozen=True, eq=False)
class LeftOut:
    """What a fit would say of each of some rows, had it not seen that row; shapes (m,).

    Attributes
    ----------
    f, variance
        The prediction on the link's scale, and its posterior variance.
    weights
        Those of single observations. One has the noise `dispersion` over its weight.
    dispersion
        As tuning found it.
    optimism
        The factor by which the errors of f are still too small.
    """

    rows: Distinct
    f: Array
    variance: Array
    weights: Array
    dispersion: float
    optimism: float


@dataclass(frozen=True, eq=False)
class Noise:
    """How a new y scatters round its mean. Each family says what its `dispersion` measures.

    A family that assumes no shape for the noise keeps sorted `errors`, in standard deviations.
    """

    dispersion: Annotated[float, Meta(ge=0, le=sys.float_info.max)]
    errors: Annotated[tuple[Number, ...], Meta(min_length=1)] = (0.0,)


class Forecast(NamedTuple):
    """What is known of f at some new rows, on the link's scale, and their weights; shapes (m,).

    `deviation` is the posterior's. `drift` is the further deviation beyond the training rows.
    """

    f: Array
    deviation: Array
    drift: Array
    weights: Array

    def absorbed(self, level: float) -> tuple[Array, Array, Array]:
        """Split the doubt about f into a variance that joins the noise, and a shift of each end.

        Returns the share below each end of an interval (2,), f there (m, 2), and that variance.
        """
        shares = np.array([0.5 - level / 2, 0.5 + level / 2])
        absorbed = np.minimum(self.deviation, ABSORBED_DEVIATION)
        shifts = np.outer(np.hypot(self.deviation, self.drift) - absorbed, special.ndtri(shares))
        return shares, self.f[:, None] + shifts, absorbed[:, None] ** 2


@dataclass(frozen=True)
class Family:
    """What a model knows of its target. This base takes it as a number, and assumes no more.

    Attributes
    ----------
    name
        What files and arguments call it.
    needs
        The values that y may have, for a message.
    error_name
        What `error` measures.
    meaning, class_values
        For a classifier: what a prediction is, and the y of each class.
    """

    name: ClassVar[str] = "plain"
    link: ClassVar[Link] = IDENTITY
    needs: ClassVar[str] = "numbers"
    error_name: ClassVar[str] = "RMSE"
    meaning: ClassVar[str] = "probability"
    class_values: ClassVar[tuple[float, float]] = (0.0, 1.0)

    @property
    def spelling(self) -> str:
        """Its name with any parameter, as the command line takes it."""
        return self.name

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The levels that are fitted, if f is no mean."""
        return ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """What each of the predictions at one point is called."""
        return ("f",)

    @property
    def main_output(self) -> int:
        """The output that stands for all, where only one can be given."""
        return 0

    @property
    def is_settled(self) -> bool:
        """Whether it has no parameter left that the data must choose."""
        return True

    def allows(self, y: Array) -> Mask:
        """Tell which values of y are valid."""
        return (self.link.low <= y) & (y <= self.link.high)

    def deviances(self, y: Array, predicted: Array) -> Array:
        """Return each row's loss, of shape (m,), from predictions of shape (m, outputs)."""
        return (y - predicted[:, 0]) ** 2

    def best_constants(self, y: Array, weights: Array) -> Array:
        """Return what each output would be if there were no features."""
        if self.quantiles:
            return np.quantile(y, self.quantiles, weights=weights, method="inverted_cdf")
        return np.array([np.average(y, weights=weights)])

    def error(self, mean_deviance: float) -> float:
        """Return the figure that `error_name` names."""
        return math.sqrt(mean_deviance) if self.error_name == "RMSE" else mean_deviance

    def scores(self, rows: Rows, predicted: Array) -> dict[str, float]:
        """Return measures of predictions (m, outputs), by name."""
        residuals = rows.y - predicted[:, 0]
        found = {"mean absolute": rows.mean(abs(residuals)), "RMS": rows.mean(residuals**2) ** 0.5}
        if self.error_name != "RMSE":
            found[self.error_name] = rows.mean(self.deviances(rows.y, predicted))
        return found


class Likelihood(Family, ABC):
    """A family with a smooth negative log likelihood, which a GAM can tune on and fit by IRLS.

    Attributes
    ----------
    quadratic
        Whether the cost is a square, so that one step of IRLS is exact.
    longest_step
        The change in f over which a quadratic can stand for the cost.
    """

    error_name: ClassVar[str] = "mean deviance"
    quadratic: ClassVar[bool] = False
    longest_step: ClassVar[float] = math.inf

    @abstractmethod
    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half of each row's deviance, for a weight and a dispersion of 1."""

    @abstractmethod
    def noise(self, left_out: LeftOut) -> Noise:
        """Return the model of the noise that fits the errors of rows that were left out."""

    @abstractmethod
    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Return the intervals that hold a new y with this chance; shape (m, 2)."""

    def deviances(self, y: Array, predicted: Array) -> Array:
        """Return each row's deviance."""
        with np.errstate(divide="ignore"):  # a mean may have been rounded to an end of its range
            f = np.nan_to_num(self.link.forward(predicted[:, 0]))
        return 2 * self.costs(y, f).value

    def settled(self, rows: Distinct, f: Array) -> "Likelihood":
        """Return the family with the parameters that suit a first fit, whose values are f."""
        return self

    def dispersion_range(self, rows: Distinct, constant_fit: float) -> tuple[float, float]:
        """Return the range in which tuning seeks the dispersion, given that of a constant fit."""
        return _LEAST_DISPERSION * constant_fit, _MOST_DISPERSION * constant_fit

    def observation_weights(self, rows: Distinct) -> Array:
        """Return the weight of one observation in each row."""
        return rows.unit_weights
