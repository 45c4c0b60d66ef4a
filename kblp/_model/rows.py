"""Set rows beside a fit, which need not have any of its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from kblp._data.arrays import as_targets
from kblp._data.columns import level_text
from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._rules.binding import weights_of
from kblp._util.errors import InputError
from kblp._util.numerics import Array


def with_rows(fit: Fit, points: Array, y: Any, sample_weight: Any) -> Fit:
    """Return the fit with these rows as its data. A classifier's y holds its labels."""
    weights = weights_of(sample_weight, len(points))
    values = as_targets(_coded_labels(fit, y) if fit.classes else y, weights)
    if fit.classes and fit.link is IDENTITY:  # a decision function aims at −1 and 1
        values = 2 * values - 1
    return replace(fit, data=(points, values), weights=weights)


def _coded_labels(fit: Fit, y: Any) -> Array:
    """Return each label's position among the classes, and NaN where it is missing."""
    import pandas as pd  # slow to import

    labels, distinct = pd.factorize(np.asarray(y).ravel())
    codes = []
    for label in distinct:
        known = {str(label), level_text(label)}.intersection(fit.classes)
        if not known:
            raise InputError(f"y has the label {label!r}, but the classes are {fit.classes}")
        codes.append(fit.classes.index(known.pop()))
    return np.asarray(np.array([*codes, np.nan])[labels])
