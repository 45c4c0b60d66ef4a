"""Columns that only repeat another, perhaps in other units or with other labels.

A copy would double its feature's prior variance, and let f get round a rule on that feature. So it
gets no terms.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from kblp._data.sampling import Distinct
from kblp._util.numerics import Array, count_uncommon, first_alike

_DIGITS = 6  # of a column's range, to which a copy must agree: it may be in single precision
_FEWEST_ROWS = 20  # that differ from a column's commonest value. Fewer may agree by chance


def without_copies(rows: Distinct, unnamed: Collection[int]) -> tuple[Distinct, frozenset[int]]:
    """Return the rows with each copy made constant, and the copies. Only `unnamed` ones count."""
    originals: dict[bytes, list[Array]] = {}
    copies = set()
    # The original is one that a rule names, or else the first by name, wherever it stands.
    for j in sorted(
        np.flatnonzero(rows.varying).tolist(), key=lambda j: (j in unnamed, rows.names[j])
    ):
        x = rows.X[:, j]
        if count_uncommon(x) < _FEWEST_ROWS:
            continue
        is_number = rows.features[j].levels is None
        profile = _profile(x) if is_number and len(np.unique(x)) > 2 else np.zeros(1)
        # Columns that part the rows alike have the same first row for each row's value.
        alike = originals.setdefault(first_alike(x).tobytes(), [])
        if j in unnamed and any(_agree(profile, other) for other in alike):
            copies.add(j)
        else:
            alike.append(profile)
    X = rows.X.copy()
    X[:, sorted(copies)] = 0.0
    return replace(rows, X=X), frozenset(copies)


def _profile(x: Array) -> Array:
    """Return a number's values on a scale from 0 to 1, and ½ where one is missing."""
    low = np.nanmin(x) / 2
    return np.nan_to_num((x / 2 - low) / (np.nanmax(x) / 2 - low), nan=0.5)


def _agree(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    return bool(min(np.abs(one - other).max(), np.abs(1 - one - other).max()) < 10.0**-_DIGITS)
