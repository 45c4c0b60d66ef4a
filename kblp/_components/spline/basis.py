"""The columns from which a `Spline` is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._components.basis import Basis, Over
from kblp._components.net import Net, Picks, Scope, Shares
from kblp._components.spline.axis import Axis
from kblp._components.spline.spline import Spline, transformed
from kblp._util.numerics import Array, Indices


@dataclass(frozen=True, eq=False)
class Products:
    """One term's columns: column i is scales[i] times mode picks[i, k] of each feature k."""

    features: Scope
    picks: Indices  # (p, len(features))
    scales: Array  # (p,)


@dataclass(frozen=True, eq=False)
class SplineBasis(Basis):
    """Products of each feature's modes, scaled so that the penalty is ‖w‖²/2.

    A mode is a spline of one feature: `modes[j]` holds their coefficients, one per column.
    """

    axes: Sequence[Axis]
    modes: Sequence[Array]  # (axes[j].size, r_j)
    terms: Sequence[Products]
    standardize: bool = True

    @cached_property
    def spread(self) -> Array:  # type: ignore[override]
        """The scale of each feature; shape (d,)."""
        return np.array([axis.spread for axis in self.axes])

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's columns are."""
        ends = np.cumsum([len(term.scales) for term in self.terms], dtype=int).tolist()
        return [slice(end - len(t.scales), end) for t, end in zip(self.terms, ends, strict=True)]

    @property
    def size(self) -> int:
        """The number of columns before the intercept."""
        return self.places[-1].stop if self.terms else 0

    def curved(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the columns before the intercept; shape (len(points), size)."""
        return self.columns(points, axes, over)[:, :-1]

    def columns(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the columns and the intercept; shape (len(points), size + 1)."""
        orders = [axes.count(j) for j in range(len(self.axes))]
        own = [
            modes.T @ axis.values(x, order).T
            for axis, modes, x, order in zip(self.axes, self.modes, points.T, orders, strict=True)
        ]
        images = np.array([not order for order in orders], dtype=float)
        for j, low, high in over:
            row = self.modes[j].T @ self.axes[j].integrals(low, high)
            own[j], images[j] = np.repeat(row[:, None], len(points), axis=1), high - low
        return self._rows(len(points), images, lambda scope, k: own[scope[k]])

    def net_rows(self, net: Net, picks: Picks, shares: Shares | None = None) -> Array:
        """Return the rows whose products with w are some control values; (count, size + 1)."""
        own = [modes.T @ rows.T for modes, rows in zip(self.modes, net.controls, strict=True)]
        count = max(map(len, picks.values()), default=1)
        rows = self._rows(count, net.images, lambda scope, k: own[scope[k]][:, picks[scope][:, k]])
        if shares is not None:
            for term, place in zip(self.terms, self.places, strict=True):
                rows[:, place] *= shares.get(term.features, 0.0)
        return rows

    def function(self, w: Array) -> Spline:
        """Return the spline with these coefficients."""
        tables: dict[Scope, Array] = {}
        for term, place in zip(self.terms, self.places, strict=True):
            shape = term.picks.max(axis=0, initial=0) + 1
            core = np.zeros(shape)
            np.add.at(core, tuple(term.picks.T), term.scales * w[place])
            modes = [self.modes[j][:, :n] for j, n in zip(term.features, shape, strict=True)]
            tables[term.features] = tables.get(term.features, 0.0) + transformed(core, modes)
        # Laid out as they will be after loading, since the layout can change a sum's last bit.
        tables = {scope: np.ascontiguousarray(table) for scope, table in tables.items()}
        return Spline(self.axes, float(w[self.size]), tables)

    def _rows(self, count: int, images: Array, factor: Callable[[Scope, int], Array]) -> Array:
        """Multiply the modes' values, (r, count) per feature. Others give their image of 1."""
        rows = np.zeros((self.size + 1, count))
        rows[-1] = images.prod()
        acting = np.flatnonzero(images != 1).tolist()
        for term, place in zip(self.terms, self.places, strict=True):
            outside = np.prod([images[j] for j in acting if j not in term.features])
            if outside:
                rows[place] = outside * term.scales[:, None]
                for k, picks in enumerate(term.picks.T):
                    rows[place] *= factor(term.features, k)[picks]
        return rows.T
