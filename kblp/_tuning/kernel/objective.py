"""What an estimator minimises, and which prices C suit it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kblp._data.canonical import size_of_y
from kblp._data.rows import Rows
from kblp._families.losses import loss_of
from kblp._tuning.kernel.defaults import Gamma, kernel_size
from kblp._util.errors import InputError
from kblp._util.numerics import as_positive
from kblp.kernels import Kernel

_PRICE = 30.0  # the default C for a single row, in the paper's program
_USUAL_RATIO = 4.0  # of signal to noise, which the default C assumes
_POWER = 1.5  # of that ratio, as the best C grew on simulated curves


@dataclass(frozen=True)
class Objective:
    """The arguments of `Problem` that have these names."""

    loss: Any
    penalty: Any = "l1"
    quantile: float = 0.5

    @property
    def finest(self) -> float:
        """The least error worth seeking, as a share of f. Beyond it, rounding blurs the gap."""
        return 1e-6 if self.penalty == "l2" else 1e-4

    def price_of(self, C: str | float, kernel: str | Kernel, gamma: Gamma, table: Rows) -> float:
        """Return an estimator's C as a number."""
        if not isinstance(C, str):
            return as_positive(C, "C")
        if C != "auto":
            raise InputError(f'C must be "auto" or a positive number, not {C!r}')
        price = self.typical_price(
            table.weights.sum(), size_of_y(table), size_of_y(table) / _USUAL_RATIO
        )
        return price / kernel_size(kernel, gamma, table)

    def typical_price(self, rows: float, signal: float, noise: float) -> float:
        """Return a C for a kernel of size 1, given the deviations of f and of the noise.

        Under l2 it is the C of a Gaussian process, signal²/noise² for the squared loss. Under l1,
        the gradient of m rows of noise on a coefficient grows as C·√m, and the coefficient is zero
        while that is below 1. So this product is fixed, at a level that rises with the signal.
        """
        noise = max(noise, self.finest * signal)
        ratio = signal / noise
        signs = np.array([1.0, -1.0])
        cost = loss_of(self.loss, self.quantile)._cost(signs, np.ones(2))
        gradient = float(np.abs(cost.slope(noise * signs)).mean())  # of one row, at C = 1
        if self.penalty == "l2":
            return ratio * (signal / gradient)
        return float(_PRICE / math.sqrt(rows) * (ratio / _USUAL_RATIO) ** _POWER / gradient)

    def price_factor(self, thinning: float) -> float:
        """Return the factor on C that suits `thinning` times fewer rows."""
        return self.typical_price(1.0, 1.0, 1.0) / self.typical_price(thinning, 1.0, 1.0)
