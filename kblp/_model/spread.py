"""How the variance of the noise differs from row to row."""

import math
from dataclasses import dataclass

import numpy as np

from kblp._components.spline.spline import Spline
from kblp._util.numerics import Array


@dataclass(frozen=True, eq=False)
class Spread:
    """The logarithm of a variance: a spline, cut off at the `limits` of its values on its own rows.

    At a wild value of a feature the spline may be anything, and its exponential would give that
    one row the weight of all the others.
    """

    spline: Spline
    limits: tuple[float, float] = (-math.inf, math.inf)

    def variances(self, points: Array) -> Array:
        """Return the variance at some points; shape (m,)."""
        return np.asarray(np.exp(self.spline(points).clip(*self.limits)))
