"""Two classes, by the hinge loss of a support vector machine."""

import numpy as np

from kblp._data.rows import Rows
from kblp._families.cost import Cost
from kblp._families.family import Family
from kblp._util.numerics import Array


class Hinge(Family):
    """max(0, 1 − y·f) for y = ±1: nothing once f is beyond y. It is a loss for `Problem` too."""

    name = "hinge"
    meaning = "decision value"
    class_values = (-1.0, 1.0)

    def scores(self, rows: Rows, predicted: Array) -> dict[str, float]:
        """Return the usual measures, and the share that is misclassified."""
        wrong = (predicted[:, 0] > 0) != (rows.y > 0)
        return super().scores(rows, predicted) | {"misclassified": rows.mean(wrong)}

    def _cost(self, y: Array, prices: Array) -> Cost:
        return Cost(prices * np.minimum(y, 0.0), prices * np.maximum(y, 0.0))
