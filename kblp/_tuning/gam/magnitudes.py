"""The sizes of X and y that a fit can compute with."""

import math

import numpy as np

from kblp._data.features import Feature
from kblp._families.family import Likelihood
from kblp._families.links import IDENTITY
from kblp._util.errors import InputError
from kblp._util.numerics import Array

# The engine sums squares and precisions in the user's units, and a double ends at 1e±308.
SQUARED = 1e152
MOST_PRECISION = 1e307
CUBED = 1e100  # for what is squared and then multiplied again: counts, and widths between knots


def scale_of(y: Array, family: Likelihood) -> float:
    """Return what tuning divides y by: a power of two near its range, which changes no digit."""
    size = float(y.max()) - float(y.min()) or abs(float(y[0])) or 1.0
    has_units = family.link == IDENTITY
    limit = SQUARED if has_units else CUBED
    if not 1 / limit <= size <= limit:
        raise _beyond_range("y", size)
    return math.ldexp(1.0, math.frexp(size)[1]) if has_units else 1.0


def require_moderate(feature: Feature, x: Array, shaped: bool) -> None:
    """Refuse a feature whose slopes would overflow or vanish. A few wild values do no harm."""
    spacings = np.diff(np.unique(x[~np.isnan(x)]))
    limit = CUBED if shaped else SQUARED**2  # a rule on its shape reads higher powers
    if len(spacings) and (spacings.max() < 1 / limit or spacings.min() > limit):
        raise _beyond_range(f"column {feature.name!r} of X", float(spacings.max()))


def _beyond_range(name: str, size: float) -> InputError:
    return InputError(
        f"{name} varies by about {size:.0e}, and its powers would leave the range of "
        "floating-point numbers. Give it in other units, in the rules too"
    )
