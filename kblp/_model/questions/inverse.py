"""Read a monotone curve backwards: the value of a feature that gives a response.

The interval holds every value at which the response lies within the model's own interval. It
therefore covers the true value as often as that covers a new response (Scheffé, 1973).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kblp._data.features import positions_of, spell_point
from kblp._data.tables import seen_code
from kblp._families.family import Likelihood
from kblp._model.fit import Fit
from kblp._model.intervals import check_interval, interval
from kblp._model.judging import Judge
from kblp._model.questions.claims import finding_about
from kblp._rules.statement import Claim, Statement, Term
from kblp._util.errors import InputError
from kblp._util.intervals import range_where
from kblp._util.numerics import Array, Mask
from kblp._util.threads import chunks
from kblp._util.wording import listed

_GRID = 512  # values of the feature, between two of which each answer is then sought
_HALVINGS = 48  # of that bracket, down to rounding
_END_HALVINGS = 20  # for an interval's end, which is not known to more digits than that


@dataclass(frozen=True, eq=False)
class Curve:
    """A model along one feature's domain, with the others as they are in `base` (d,)."""

    fit: Fit
    feature: int
    base: Array

    @classmethod
    def of(cls, fit: Fit, feature: str | int | None, at: Any) -> "Curve":
        """Read the arguments of `Model.invert`."""
        k = feature_to_find(fit, feature)
        names = fit.feature_names
        at = {} if at is None else at
        if not hasattr(at, "items"):
            raise InputError(f"at must be a dict from features to their values, not {at!r:.60}")
        given = {positions_of([name], names)[0]: value for name, value in at.items()}
        if k in given:
            raise InputError(
                f"at fixes {names[k]!r}, which is the feature to be found; leave it out"
            )
        lacking = [names[j] for j in features_to_fix(fit, k) if j not in given]
        if lacking:
            raise InputError(f"the curve depends on {listed(lacking)} too; fix each of them in at")
        base = fit.domain[:, 0].copy()
        for j, value in given.items():
            base[j] = seen_code(value, fit.features[j])
            if np.isnan(base[j]):
                raise InputError(f"at must give {names[j]!r} a value, not a missing one")
        return cls(fit, k, base)

    @cached_property
    def grid(self) -> Array:
        """Values that are close together, also where the knots are."""
        low, high = self.fit.domain[self.feature]
        knots = np.append(self.fit.main_function.knots(self.feature).clip(low, high), (low, high))
        dense = np.quantile(np.unique(knots), np.linspace(0, 1, _GRID))
        return np.union1d(np.linspace(low, high, _GRID), dense)

    def points(self, x: Array) -> Array:
        """Return the points (m, d) at some values of the feature."""
        return np.where(np.arange(len(self.base)) == self.feature, x[:, None], self.base)

    def linked(self, x: Array) -> Array:
        """Return link(f) at some values of the feature."""
        return self.fit.linked(self.points(x))[:, 0]

    def direction(self) -> float:
        """Return 1 if f is proved to rise and −1 if to fall. Refuse any other curve."""
        fit = self.fit
        name = fit.feature_names[self.feature]
        first, last = self.linked(self.grid[[0, -1]])
        shape = "increasing" if last >= first else "decreasing"
        claim = Claim((Term(axes=(self.feature,)),), ">=" if last >= first else "<=", 0.0)
        box = self.points(self.grid[[0, -1]]).T
        statement = Statement(shape, (claim,), box=box, confined=frozenset(range(len(box))))
        found = finding_about(Judge(fit, fit.tol, relative=True), statement)
        if found.broken:
            ends, slope = ("higher", "falls") if last >= first else ("lower", "rises")
            raise InputError(
                f"f is not monotone in {name!r}, so a response may have several values: it ends "
                f"{ends} than it starts, but {slope} at {spell_point(found.at, fit.features)}. If "
                f"the truth is monotone, fit with the rule {shape}({name})"
            )
        if not found.proved:
            raise InputError(
                f"f is not proved to be monotone in {name!r}, so a response may have several "
                f"values. Fit a GAM or a Gaussian kernel with the rule {shape}({name})"
            )
        if abs(last - first) <= fit.tol * fit.y_scale:
            raise InputError(
                f"f does not change with {name!r} here, so no response tells its value"
            )
        return claim.sign


def feature_to_find(fit: Fit, feature: str | int | None) -> int:
    """Return the position of the feature that is asked for, or else of a model's only number."""
    names = fit.feature_names
    numbers = [k for k, each in enumerate(fit.features) if each.is_number]
    if feature is None and len(numbers) != 1:
        raise InputError(f"name the feature to find; choose from {listed(names)}")
    (k,) = numbers if feature is None else positions_of([feature], names)
    if k not in numbers:
        raise InputError(f"{names[k]!r} is a category, and only a number can be read from a curve")
    return k


def features_to_fix(fit: Fit, feature: int) -> list[int]:
    """Return the other features on which f may depend."""
    inputs = fit.main_prediction.within(fit.domain).inputs(fit.domain)
    varying = (j for j in sorted(inputs) if fit.domain[j, 0] < fit.domain[j, 1])
    return [j for j in varying if j != feature]


def inverse(curve: Curve, y: Array, level: float, kind: str) -> pd.DataFrame:
    """Return the table that `Model.invert` describes."""
    check_interval(level, kind)
    fit = curve.fit
    columns = {"value": _values(curve, y)}
    if fit.assessment().uncertainty and isinstance(fit.family, Likelihood):
        reached = ~np.isnan(columns["value"])
        ends = np.full((2, len(y)), np.nan)
        ends[:, reached] = _ends(curve, y[reached], columns["value"][reached], level, kind)
        columns["low"], columns["high"] = ends
    feature = fit.features[curve.feature]
    timed = feature.date or feature.duration
    return pd.DataFrame({k: [*map(feature.decode, x)] if timed else x for k, x in columns.items()})


def _values(curve: Curve, y: Array) -> Array:
    """Return the least value at which f reaches each response, or NaN."""
    fit = curve.fit
    sign = curve.direction()
    with np.errstate(divide="ignore", invalid="ignore"):  # no mean is beyond the link's range
        wanted = sign * fit.family.link.forward(y)
    grid = curve.grid
    heights = np.maximum.accumulate(sign * curve.linked(grid))
    allowed = fit.tol * fit.y_scale
    near = (heights[0] - allowed <= wanted) & (wanted <= heights[-1] + allowed)
    wanted = wanted[near].clip(heights[0], heights[-1])
    after = heights.searchsorted(wanted)
    brackets = grid[after], grid[(after - 1).clip(min=0)]
    found = _edge(lambda x: sign * curve.linked(x) >= wanted, *brackets, _HALVINGS)
    values = np.full(len(y), np.nan)
    values[near] = np.where(sign * curve.linked(found) - wanted <= allowed, found, np.nan)  # a step
    return values


def _ends(curve: Curve, y: Array, values: Array, level: float, kind: str) -> list[Array]:
    """Return the least and the greatest value in the domain whose interval holds each response."""

    def intervals(x: Array) -> Array:
        return interval(curve.fit, curve.points(x), level, kind).T

    def holds(x: Array) -> Mask:
        low, high = intervals(x)
        return np.asarray((low <= y) & (y <= high))

    grid = curve.grid
    low, high = intervals(grid)
    least = values.copy()
    greatest = values.copy()
    for rows in chunks(slice(0, len(y)), len(grid)):
        held = (low <= y[rows, None]) & (y[rows, None] <= high)
        on_grid = range_where(np.broadcast_to(grid, held.shape), held)
        least[rows] = np.minimum(least[rows], on_grid.low)
        greatest[rows] = np.maximum(greatest[rows], on_grid.high)
    before = grid[(grid.searchsorted(least) - 1).clip(min=0)]
    after = grid[grid.searchsorted(greatest, "right").clip(max=len(grid) - 1)]
    return [_edge(holds, *pair, _END_HALVINGS) for pair in ((least, before), (greatest, after))]


def _edge(test: Callable[[Array], Mask], passing: Array, failing: Array, halvings: int) -> Array:
    """Move values that pass a test as far as they can go towards some that fail it."""
    for _ in range(halvings if len(passing) else 0):
        middle = passing / 2 + failing / 2
        passes = test(middle)
        passing = np.where(passes, middle, passing)
        failing = np.where(passes, failing, middle)
    return passing
