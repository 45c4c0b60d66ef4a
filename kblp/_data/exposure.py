"""Exposure: the time, or other amount, over which a row's total has built up.

kblp fits the rate, which is the total over the exposure, and weighs each row by its exposure.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kblp._data.arrays import as_floats, as_weights
from kblp._data.rows import Rows
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, Array, or_one, require_finite

_BITS = 32  # of a mantissa: few enough to hide the rounding of a change of units


def as_exposure(exposure: Any, weights: Array) -> Array:
    """Return each row's exposure. One number serves all, and a row of weight 0 needs none."""
    values = as_floats(exposure, "exposure")
    if values.shape in (weights.shape, (len(weights), 1)):
        values = np.where(weights > 0, values.ravel(), 0.0)
    return as_weights(values, len(weights), "exposure")


def weights_in_fit(sample_weight: Any, exposure: Any, rows: int) -> Array:
    """Return each row's weight, times any exposure."""
    weights = as_weights(sample_weight, rows)
    return weights if exposure is None else weights * as_exposure(exposure, weights)


def as_rates(totals: Rows, exposure: Any) -> Rows:
    """Return rows whose y is a rate. One with no exposure tells nothing, and gets the weight 0."""
    amounts = as_exposure(exposure, totals.weights)
    impossible = (amounts == 0) & (totals.y != 0)
    if impossible.any():
        row = impossible.argmax()
        raise InputError(
            f"row {row} has y = {totals.y[row]:g} and an exposure of 0, so its rate is infinite; "
            "correct it, or give it a sample_weight of 0"
        )
    with np.errstate(over="ignore"):
        rates = totals.y / or_one(amounts)
    require_finite(rates, "y / exposure")
    return replace(totals, y=rates, weights=totals.weights * amounts, exposure=amounts)


def as_totals(rates: Array, exposure: Array) -> Array:
    """Multiply rates by exposures. A count that had been divided by one is whole again."""
    totals = np.where(exposure > 0, rates, 0.0) * exposure
    whole = np.round(totals)
    return np.where(np.isclose(totals, whole, rtol=4 * EPS, atol=0), whole, totals)


def without_rounding(values: Array) -> Array:
    """Make values equal that differ only by the rounding of a few operations."""
    mantissas, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(np.ldexp(mantissas, _BITS)), exponents - _BITS))
