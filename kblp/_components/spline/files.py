"""A spline in a model file."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from kblp._components.net import Scope
from kblp._components.spline.axis import Axis
from kblp._components.spline.spline import Spline
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.saved import Count, Number, Vector, shaped

_MAX_KNOTS = 2000  # a proof holds a square matrix of this size


class _Axis(Struct):
    knots: Annotated[Vector, Meta(min_length=1, max_length=_MAX_KNOTS)]
    degree: Literal[1, 2]
    has_missing: bool
    average: Vector

    def axis(self) -> Axis:
        axis = Axis(np.array(self.knots), self.degree, self.has_missing, np.array(self.average))
        shaped(self.average, "an axis's average", axis.size)
        if not (axis.knots[:-1] < axis.knots[1:]).all():
            raise InputError("the file is damaged: an axis's knots must increase")
        return axis


class _Term(Struct):
    features: Annotated[list[Count], Meta(min_length=1, max_length=3)]
    coefficients: Vector


class _Spline(Struct):
    axes: list[_Axis]
    intercept: Number
    terms: list[_Term]


class SavedSpline(Struct):
    """The key that holds the function."""

    spline: _Spline

    @classmethod
    def of(cls, f: Spline, domain: Array) -> "SavedSpline":
        """Describe f."""
        axes = [
            _Axis(
                a.knots.tolist(), 1 if a.degree == 1 else 2, bool(a.has_missing), a.average.tolist()
            )
            for a in f.axes
        ]
        terms = [
            _Term([*map(int, scope)], table.ravel().tolist()) for scope, table in f.tables.items()
        ]
        return cls(_Spline(axes, f.intercept, terms))

    def function(self, features: int, given: object) -> Spline:
        """Rebuild f."""
        if given is not None:
            raise InputError("it holds a spline; leave out the kernel argument")
        axes = [saved.axis() for saved in self.spline.axes]
        shaped([0] * len(axes), "spline.axes", features)
        tables = {}
        for term in self.spline.terms:
            shape = [axes[j].size for j in scope_of(term.features, features)]
            flat = shaped(term.coefficients, "a term's coefficients", math.prod(shape))
            tables[tuple(term.features)] = flat.reshape(shape)
        if len(tables) < len(self.spline.terms):
            raise InputError("the file is damaged: two terms have the same features")
        return Spline(axes, self.spline.intercept, tables)


def scope_of(features: Sequence[int], count: int) -> Scope:
    """Check the features of a saved term."""
    if list(features) != sorted(set(features)) or not 0 <= max(features, default=-1) < count:
        raise InputError("the file is damaged: a term's features must be positions, in order")
    return tuple(features)
