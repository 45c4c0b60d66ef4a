"""Losses: what it costs to miss a data point. Each turns y and the rows' prices into a `Cost`."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from kblp._families.cost import Cost
from kblp._families.family import Family
from kblp._families.quantiles import Quantiles
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_number, as_positive


@runtime_checkable
class Loss(Protocol):
    """A loss in the residual y − f."""

    def _cost(self, y: Array, prices: Array) -> Cost:
        """Return the rows' cost, where `prices` is C times each row's weight."""


@dataclass(frozen=True)
class Absolute:
    """Twice the pinball loss, which is |r| at the median."""

    quantile: float = 0.5

    def _cost(self, y: Array, prices: Array) -> Cost:
        return Cost(prices * (2 * (self.quantile - 1)), prices * (2 * self.quantile))


class Squared:
    """r²/2."""

    def _cost(self, y: Array, prices: Array) -> Cost:
        return Cost(-math.inf, math.inf, 1 / prices)


@dataclass(frozen=True)
class Huber:
    """Huber's loss: r²/2 up to |r| = delta, then delta·(|r| − delta/2).

    It fits a mean where the errors are small, but gives a wild value no more weight than one that
    is `delta` away.

    Parameters
    ----------
    delta
        A positive number, in the units of y.
    """

    delta: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", as_positive(self.delta, "delta"))

    def _cost(self, y: Array, prices: Array) -> Cost:
        return Cost(-self.delta * prices, self.delta * prices, 1 / prices)


def loss_of(loss: object, quantile: float) -> Loss:
    """Return the loss that the arguments of `Problem` stand for."""
    if not 0 < as_number(quantile, "quantile") < 1:
        raise InputError(f"quantile must lie strictly between 0 and 1, not {quantile}")
    named: dict[str, Loss] = {"absolute": Absolute(float(quantile)), "squared": Squared()}
    found = named.get(loss) if isinstance(loss, str) else loss
    if not isinstance(found, Loss) or isinstance(found, type):
        raise InputError(f'loss must be "absolute", "squared" or kblp.Huber(delta), not {loss!r}')
    if quantile != 0.5 and found is not named["absolute"]:
        raise InputError(f'quantile={quantile} needs loss="absolute", not {loss!r}')
    return found


def family_of(loss: Loss, quantile: float) -> Family:
    """Return what a model that was fitted under a loss knows of its target."""
    if isinstance(loss, Family):
        return loss
    return Family() if quantile == 0.5 else Quantiles((float(quantile),))
