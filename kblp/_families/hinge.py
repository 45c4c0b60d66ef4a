"""Two classes, by the hinge loss of a support vector machine."""

import numpy as np

from kblp._families.cost import Cost
from kblp._families.family import Family
from kblp._util.numerics import Array


class Hinge(Family):
    """max(0, 1 − y·f) for y = ±1: nothing once f is beyond y. It is a loss for `Problem` too."""

    name = "hinge"
    meaning = "decision value"
    class_values = (-1.0, 1.0)

    def _cost(self, y: Array, prices: Array) -> Cost:
        return Cost(prices * np.minimum(y, 0.0), prices * np.maximum(y, 0.0))
