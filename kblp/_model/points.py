"""Make a point that a search found fit to be shown, and to be passed back to `predict`."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kblp._enforce.decision import Question
from kblp._rules.missing import filled
from kblp._util.numerics import Array

Measure: TypeAlias = Callable[[Array], Array]
"""Tells how well each of some points (ℓ, d) serves. More is better."""

_MICROSECONDS = 86_400e6  # in a day
_SAME = 1e-6  # a microsecond changes a smooth f by less than this share


def presentable(point: Array, question: Question, measure: Measure) -> Array:
    """Fill in each missing value that makes no difference, and round times to microseconds.

    A time at a step or on a strict edge must be rounded to the right side of that.
    """
    region = question.violations.region
    for k, feature in enumerate(question.features):
        if np.isnan(point[k]):
            values = [filled(point, region)[k], np.nan]
        elif feature.date or feature.duration:
            nearest = np.round(point[k] * _MICROSECONDS)
            values = [(nearest + shift) / _MICROSECONDS for shift in (0, -1, 1)]
        else:
            continue
        trials = np.tile(point, (len(values), 1))
        trials[:, k] = values
        trials = trials[region.contains(trials)]
        if len(trials):
            heights = measure(trials)
            as_good = np.isclose(heights, heights.max(), rtol=_SAME, atol=0)
            point = trials[as_good.argmax()]  # the first of them
    return point
