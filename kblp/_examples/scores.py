"""How far predictions are from the truth."""

import numpy as np

from kblp._util.numerics import Array


def rmse(errors: Array) -> float:
    """Return the root of the mean squared error."""
    return float(np.sqrt(np.mean(errors**2)))
