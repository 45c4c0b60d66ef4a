"""A fit's continuation in a model file. JSON has no infinity and no NaN, so null stands in."""

import math
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from kblp._model.continuation import Continuation
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.saved import Count, Number, Positive, shaped

_Pair: TypeAlias = tuple[Number | None, Number | None]


class SavedContinuation(Struct):
    """The fields of a `Continuation`."""

    box: list[_Pair]
    slopes: list[_Pair] | None
    bounds: _Pair
    cycles: list[tuple[Count, Number, Positive]]

    @classmethod
    def of(cls, found: Continuation) -> "SavedContinuation":
        """Describe a continuation."""
        slopes = None if found.slopes is None else _pairs(found.slopes)
        (bounds,) = _pairs(np.array([found.bounds]))
        return cls(_pairs(found.box), slopes, bounds, list(found.cycles))

    def continuation(self, features: int) -> Continuation:
        """Rebuild it."""
        shaped([0] * len(self.box), "continuation.box", features)
        shaped([0] * len(self.slopes or self.box), "continuation.slopes", features)
        box, ((low, high),) = _ranges(self.box), _ranges([self.bounds]).tolist()
        if (box[:, 0] > box[:, 1]).any() or low > high:
            raise InputError("the file is damaged: a range in its continuation is reversed")
        if any(k >= features for k, _, _ in self.cycles):
            raise InputError("the file is damaged: a cycle is along a feature that there is not")
        slopes = np.array(self.slopes, dtype=float) if self.slopes else None
        return Continuation(box, slopes, (low, high), tuple(self.cycles))


def _pairs(rows: Array) -> list[_Pair]:
    def end(value: float) -> float | None:
        return value if math.isfinite(value) else None

    return [(end(low), end(high)) for low, high in rows.tolist()]


def _ranges(pairs: list[_Pair]) -> Array:
    ends = np.array(pairs, dtype=float)
    return np.where(np.isnan(ends), (-np.inf, np.inf), ends)
