"""The columns from which a `Spline` is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kblp._components.component import Over, Part
from kblp._components.control_net import ControlNet, Shares
from kblp._components.elimination import Picks, Scope, count_of
from kblp._components.spline.axis import Axis, transformed
from kblp._components.spline.spline import Spline, validate_axes
from kblp._data.features import Feature
from kblp._util.numerics import Array, Axes, Indices, spans
from kblp._util.saved import Count, decoded, require, shaped


@dataclass(frozen=True, eq=False)
class Products:
    """One term's columns: column i is scales[i] times mode picks[i, k] of each feature k."""

    features: tuple[Count, ...]
    picks: Indices  # (p, len(features))
    scales: Array  # (p,)


@dataclass(frozen=True, eq=False)
class SplineBasis(Part):
    """Products of each feature's modes, scaled so that the penalty is ‖w‖²/2.

    A mode is a spline of one feature: `modes[j]` holds their coefficients, one per column.
    """

    axes: Sequence[Axis]
    modes: Sequence[Array]  # (axes[j].size, r_j)
    terms: Sequence[Products]

    kind = "spline basis"

    @property
    def spread(self) -> Array:
        """The scale of each feature; shape (d,)."""
        return np.array([axis.spread for axis in self.axes])

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's columns are."""
        return spans(len(term.scales) for term in self.terms)

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.places[-1].stop if self.terms else 0

    @property
    def scopes(self) -> list[Scope]:
        """The features of each column."""
        return [term.features for term in self.terms for _ in term.scales]

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the columns; shape (len(points), size)."""
        own = [
            self.modes[j].T @ axis.values(points[:, j], axes.count(j)).T
            for j, axis in enumerate(self.axes)
        ]
        of_one = np.array([0.0 if j in axes else 1.0 for j in range(len(self.axes))])
        for j, low, high in over:
            own[j][:] = (self.modes[j].T @ self.axes[j].integrals(low, high))[:, None]
            of_one[j] = high - low
        return self._rows(len(points), of_one, lambda scope, k: own[scope[k]])

    def control_rows(self, net: ControlNet, picks: Picks, shares: Shares | None) -> Array:
        """Return the rows whose products with w are some control values; (count, size)."""
        own = [modes.T @ rows.T for modes, rows in zip(self.modes, net.controls, strict=True)]

        def picked(scope: Scope, k: int) -> Array:
            return own[scope[k]][:, picks[scope][:, k]]

        rows = self._rows(count_of(picks), net.of_one, picked)
        return rows if shares is None else rows * [shares.get(s, 0.0) for s in self.scopes]

    def component(self, w: Array) -> Spline:
        """Return the spline with these coefficients."""
        tables: dict[Scope, Array] = {}
        for term, place in zip(self.terms, self.places, strict=True):
            shape = term.picks.max(axis=0, initial=0) + 1
            core = np.zeros(shape)
            np.add.at(core, tuple(term.picks.T), term.scales * w[place])
            modes = [self.modes[j][:, :n] for j, n in zip(term.features, shape, strict=True)]
            tables[term.features] = tables.get(term.features, 0.0) + transformed(core, modes)
        return Spline.of(self.axes, tables)

    def flat_beyond(self, feature: int) -> tuple[float, float]:
        """Return a number's first and last knots. A category has no distances."""
        axis = self.axes[feature]
        return (axis.knots[0], axis.knots[-1]) if axis.degree == 2 else super().flat_beyond(feature)

    @classmethod
    def from_entry(cls, entry: dict[str, Any], code: object) -> Self:
        """Undo `entry`. A file's numbers are all floats."""
        saved = decoded(entry, cls)
        terms = []
        for term in saved.terms:
            count = len(shaped(term.scales, "a term's scales", -1))
            picks = shaped(term.picks, "a term's picks", count, len(term.features))
            terms.append(replace(term, picks=picks.clip(-1, 2**31).astype(np.intp)))
        return replace(saved, terms=terms)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a basis that was read from a file, if it does not suit these features."""
        validate_axes(self.axes, [term.features for term in self.terms], features)
        require(len(self.modes) == len(self.axes), "each feature needs its modes")
        for modes, axis in zip(self.modes, self.axes, strict=True):
            shaped(modes, "a feature's modes", axis.size, modes.size // axis.size)
        for term in self.terms:
            counts = [self.modes[j].shape[1] for j in term.features]
            exist = (term.picks >= 0) & (term.picks < counts)
            require(exist.all(), "a term picks a mode that there is not")

    def _rows(self, count: int, of_one: Array, factor: Callable[[Scope, int], Array]) -> Array:
        """Multiply the modes' values, (r, count) per feature. Other features give `of_one`."""
        rows = np.zeros((self.size, count))
        acting = np.flatnonzero(of_one != 1).tolist()
        for term, place in zip(self.terms, self.places, strict=True):
            outside = np.prod([of_one[j] for j in acting if j not in term.features])
            if outside:
                rows[place] = outside * term.scales[:, None]
                for k, picks in enumerate(term.picks.T):
                    rows[place] *= factor(term.features, k)[picks]
        return rows.T
