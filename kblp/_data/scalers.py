"""Recognise a column that a scaler has standardised."""

import numpy as np

from kblp._util.numerics import Array, Mask

_EXACT = 1e-4  # above the rounding of single precision, and far below what chance gives
_LARGEST = 1e9  # no standardised value is this large, and its square cannot overflow


def power_sums(column: Array, weights: Array) -> Array:
    """Return Σ1, Σx and Σx² without the weights and then with them; shape (2, 3).

    A scaler may have been fitted either way. The sums of a table's parts add up to its own.
    """
    there = ~np.isnan(column)
    x = column[there].clip(-_LARGEST, _LARGEST)
    return np.array([[w.sum(), w @ x, w @ x**2] for w in (np.ones(len(x)), weights[there])])


def standardized_columns(sums: Array) -> Mask:
    """Tell which columns have mean 0 and deviation 1, from their `power_sums` (d, 2, 3)."""
    count, total, squares = np.moveaxis(sums, -1, 0)
    centred = np.abs(total) < _EXACT * count
    # scikit-learn divides the squares by n, and pandas by n − 1.
    error = np.minimum(np.abs(squares - count), np.abs(squares - (count - 1)))
    return np.asarray((centred & (error < _EXACT * squares)).any(axis=1))
