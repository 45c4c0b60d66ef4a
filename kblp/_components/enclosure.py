"""Taylor models of a function on boxes, from which branch and bound makes its proofs."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from kblp._components.series import Expansion, exponents
from kblp._util.intervals import EVERYTHING, Interval, exactly
from kblp._util.numerics import EPS, Array, Axes, Indices, or_one
from kblp._util.taylor import Taylor, hull, shared
from kblp._util.threads import each_chunk

Mixture: TypeAlias = Sequence[tuple[float, Axes]]
"""Derivatives of a function, each with its constant coefficient."""


class Places(NamedTuple):
    """Where a function is read on each of ℓ boxes.

    Attributes
    ----------
    models
        One for each feature. That of a missing feature has the value NaN.
    coordinates
        The features that are the boxes' own coordinates, if all the others are constant.
    """

    models: Sequence[Taylor]
    coordinates: Indices | None = None


class Enclosure(Protocol):
    """Gives Taylor models of a function and of its derivatives."""

    def cost(self, size: int) -> int:
        """Return the work for one box with `size` coordinates, in passes over a number."""

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        """Return the model of a mixture of derivatives."""


@dataclass(frozen=True, eq=False)
class SumEnclosure:
    """The enclosure of a sum."""

    parts: Sequence[Enclosure]

    def cost(self, size: int) -> int:
        """Return the work for all the parts."""
        return sum(part.cost(size) for part in self.parts)

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        """Add up the parts' models."""
        return reduce(operator.add, (part.model(mixture, places) for part in self.parts))


@dataclass(frozen=True, eq=False)
class SeriesEnclosure:
    """The enclosure of a function that has Taylor series."""

    expansion: Expansion

    def cost(self, size: int) -> int:
        """Return the work for one series."""
        return self.expansion.cost(size)

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        """Expand the function on a box round the places, and substitute their own models."""
        middle = np.column_stack([place.value for place in places.models])
        if places.coordinates is not None:
            radius = np.column_stack([place.gradient.sum(axis=1) for place in places.models])
            return self._on_boxes(mixture, middle, radius, places.coordinates)
        radius = np.where(np.isnan(middle), 0.0, (hull(places.models) - middle).magnitude)
        varies = radius.any(axis=0)
        free = np.flatnonzero(varies) if varies.any() else np.zeros(1, dtype=np.intp)
        outer = self._on_boxes(mixture, middle, radius, free)
        units = [_in_radii(places.models[k], radius[:, k]) for k in free.tolist()]
        return _substituted(outer, units)

    def _on_boxes(self, mixture: Mixture, middle: Array, radius: Array, free: Indices) -> Taylor:
        """Return the model on boxes (ℓ, d). The series are added first, so that they can cancel."""
        expansion = self.expansion
        powers = exponents(len(free), max(expansion.order(len(free)), 2))
        known = powers.sum(axis=1) <= expansion.order(len(free))
        coefficients = np.zeros((len(middle), len(powers)))
        remainder, low, high = np.zeros((3, len(middle)))
        looseness = np.zeros(middle.shape)

        def fill(rows: slice) -> None:
            span = exactly(0.0)
            with np.errstate(all="ignore"):
                for weight, along in mixture:
                    series = expansion.series(along, middle[rows], radius[rows], free)
                    coefficients[rows, known] += weight * series.coefficients
                    remainder[rows] += abs(weight) * series.remainder
                    span += series.span * weight
                    guess = (radius[rows] * expansion.rates) ** 2
                    looseness[rows] += guess if series.shares is None else series.shares
            low[rows] = span.low
            high[rows] = span.high

        each_chunk(fill, len(middle), expansion.cost(len(free)) // 8)
        looseness = looseness[:, free]
        model = _truncated(coefficients, powers, shared(remainder, looseness), Interval(low, high))
        return model.tightened(looseness=looseness)


def _truncated(coefficients: Array, powers: Indices, error: Array, span: Interval) -> Taylor:
    """Keep a series' terms up to second order, and count the rest as error."""
    degrees = powers.sum(axis=1)
    gradient = coefficients[:, degrees == 1]
    count, size = gradient.shape
    half = np.zeros((count, size, size))  # `exponents` lists a lower triangle row by row
    half[:, *np.tril_indices(size)] = coefficients[:, degrees == 2] / 2
    higher = degrees > 2
    rest = np.abs(coefficients[:, higher]) @ (powers[higher] / degrees[higher, None])
    error = (error + rest) * (1 + (len(powers) + 8) * EPS)
    return Taylor(coefficients[:, 0], gradient, half + half.mT, error, span)


def _in_radii(place: Taylor, radius: Array) -> Taylor:
    """Return how far a place is from its middle, as a share of `radius`."""
    offset = replace(place, value=np.zeros(len(radius)), span=place.span - place.value)
    return offset * place.enclosing(exactly(1.0) / or_one(radius))


def _substituted(outer: Taylor, units: Sequence[Taylor]) -> Taylor:
    """Put a model in place of each of another's variables."""
    like = units[0]
    error = sum(shared(outer.error[:, j], unit.variation) for j, unit in enumerate(units))
    total = replace(like.enclosing(outer.value), error=np.asarray(error), span=EVERYTHING)
    for j, unit in enumerate(units):
        row = (other.times(outer.quadratic[:, j, k]) for k, other in enumerate(units))
        total = total + unit * sum(row, start=like.enclosing(outer.gradient[:, j]))
    return total.tightened(outer.span)
