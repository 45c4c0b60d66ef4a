"""Everything that is known about one fitted function. `Model` is its public face."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from kblp._components.basis import Function
from kblp._data.features import Feature, spell_point
from kblp._families.links import IDENTITY, Link
from kblp._model.beyond import Boxed, Guard, Refusals
from kblp._model.continuation import Continuation
from kblp._model.uncertainty import Uncertainty
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._rules.statement import Statement
from kblp._solve.report import Report
from kblp._util.errors import InputError
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array

_STEP = 2.0**-13  # of a feature's spread: near the fourth root of the machine precision


@dataclass(frozen=True)
class HeldOut:
    """The error on rows that the fit had not seen: its measure, such as "RMSE", and its source."""

    name: str
    value: float
    method: str


@dataclass(frozen=True, eq=False)
class Assessment:
    """What a spline fit can tell of its own errors."""

    uncertainty: Uncertainty
    held_out: HeldOut | None


@dataclass(frozen=True, eq=False)
class Unsaved:
    """What a file remembers of a statement that was made of callables.

    Attributes
    ----------
    worst, at
        As `verify` found them before the model was saved.
    unit
        The violation that it allowed, per unit of relative tolerance.
    tested
        Whether predictions beyond its box were held to it.
    """

    worst: float
    at: Array
    unit: float
    tested: bool


@dataclass(frozen=True, eq=False)
class Fit:
    """A function, and what it was fitted to.

    Attributes
    ----------
    function
        f, on the link's scale. With several quantiles it has their position as a last feature.
    domain
        The problem's box, of shape (d, 2).
    y_scale, tol
        The size of f that tolerances are relative to, and the tolerance of the solve.
    statements, boxes
        One each per entry of `report.statements`: the statement, on the link's scale, and the box
        in which it was imposed. A statement is None if it was made of callables and the fit came
        from a file. With several quantiles the report has one more entry, that they never cross.
    data, weights
        X and y, and each row's weight; None if the fit came from a file.
    limits
        f is cut off at these. The statements lack the bounds that this makes true.
    classes
        A classifier's two labels, as text.
    held_out, assessment
        The error that cross-validation found; or an estimate, made when it is first asked for.
    continuation
        How f goes on beyond the domain. With None it follows its formula, and no row is tested.
    unsaved
        What is known of the statements that are None, by their position.
    """

    function: Function
    features: tuple[Feature, ...]
    target_name: str
    domain: Array
    y_scale: float
    statements: tuple[Statement | None, ...]
    boxes: tuple[Array, ...]
    report: Report
    data: tuple[Array, Array] | None = None
    weights: Array | None = None
    tol: float = 1e-6
    link: Link = IDENTITY
    quantiles: tuple[float, ...] = ()
    limits: Limits = NO_LIMITS
    classes: tuple[str, ...] = ()
    held_out: HeldOut | None = None
    assessment: Lazy[Assessment] | None = None
    continuation: Continuation | None = None
    unsaved: Mapping[int, Unsaved] = field(default_factory=dict)

    @property
    def unseen_error(self) -> HeldOut | None:
        """The error on rows that the fit had not seen, if it is known."""
        return self.assessment().held_out if self.assessment else self.held_out

    @property
    def uncertainty(self) -> Uncertainty | None:
        """How sure the fit is, if it can tell."""
        return self.assessment().uncertainty if self.assessment else None

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """f as a function of the d features: one for each quantile, if there are several."""
        if len(self.quantiles) < 2:
            return (self.function,)
        return tuple(map(self.function.with_last_at, range(len(self.quantiles))))

    def predict(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Return the mean, or a derivative of it; shape (m,), or (m, quantiles) for several."""
        values = self.linked(points)
        result = self.link.inverse(values)
        if axes:
            slope, bend = self.link.slopes(result)
            result = slope * self.linked(points, axes)
            if axes[1:] and self.link is not IDENTITY:
                result += bend * self.linked(points, axes[:1]) * self.linked(points, axes[1:])
        return result if len(self.functions) > 1 else result[:, 0]

    def linked(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Return the prediction on the link's scale, or a derivative; shape (m, outputs)."""
        if axes:
            return np.column_stack([self._derivative(f, points, axes) for f in self.functions])
        columns = []
        for f in self.functions:
            values, refusals = self._guarded(f, points)
            self._require_none(refusals, points)
            columns.append(values)
        # Quantiles are proved not to cross beyond the tolerance. This removes the rest.
        return np.maximum.accumulate(np.column_stack(columns), axis=1)

    def drawn(self, f: Function, points: Array) -> Array:
        """Return what one of `functions` predicts, with NaN at the points that are refused."""
        values, refusals = self._guarded(f, points)
        for refused in refusals.values():
            values[refused] = np.nan
        return self.link.inverse(values)

    def mean_at(self, values: Array) -> Array:
        """Return the predictions that go with some values of `function` inside the domain."""
        return self.link.inverse(values.clip(*self.limits))

    def unguarded(self, f: Function, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Evaluate one of `functions` as it is continued and cut off, or a derivative of that."""
        evaluate = f if self.continuation is None else partial(self.continuation, f)
        if self.limits == NO_LIMITS:
            return evaluate(points, axes)
        values = evaluate(points)
        cut = values.clip(*self.limits)
        return np.where(cut == values, evaluate(points, axes), 0.0) if axes else cut

    def _guarded(self, f: Function, points: Array) -> tuple[Array, Refusals]:
        if self._guard is None:
            return self.unguarded(f, points), {}
        values, refusals = self._guard(partial(self.unguarded, f), points)
        refusals["convex and concave"] = np.isnan(values)  # no one slope keeps both
        return values, refusals

    def _derivative(self, f: Function, points: Array, axes: tuple[int, ...]) -> Array:
        """Differentiate f; but where a value was moved onto a bound, that bound, by differences."""
        slopes = self.unguarded(f, points, axes)
        if self._guard is not None:
            moved = np.abs(self._guarded(f, points)[0] - self.unguarded(f, points))
            rows = np.flatnonzero(moved > self._guard.tol)
            slopes[rows] = self._differences(f, points[rows], axes)
        return slopes

    def _differences(self, f: Function, points: Array, axes: tuple[int, ...]) -> Array:
        if not axes:
            return self._guarded(f, points)[0]
        step = _STEP * f.spread * (np.arange(points.shape[1]) == axes[0])
        ahead = self._differences(f, points + step, axes[1:])
        behind = self._differences(f, points - step, axes[1:])
        return np.asarray((ahead - behind) / (2 * step[axes[0]]))

    @cached_property
    def _guard(self) -> Guard | None:
        if self.continuation is None:
            return None
        pairs = zip(self.statements, self.boxes, strict=True)
        rules = [Boxed(statement, box) for statement, box in pairs if statement is not None]
        tested = (k for k, unsaved in self.unsaved.items() if unsaved.tested)
        unsaved = {self.report.statements[k].name: self.boxes[k] for k in tested}
        complete = len(rules) == len(self.statements)
        spread, tol = self.functions[0].spread, self.tol * self.y_scale
        return Guard(rules, unsaved, complete, self.continuation, spread, tol)

    def _require_none(self, refusals: Refusals, points: Array) -> None:
        for name, refused in refusals.items():
            if refused.any():
                row = int(refused.argmax())
                raise InputError(
                    f"row {row} of X, {spell_point(points[row], self.features)}, lies beyond where "
                    f"the fit imposed {name!r}, and no value there is known to obey all the rules. "
                    "Fit with a domain that covers such rows"
                )

    @property
    def tested_rules(self) -> list[str]:
        """The names of the rules to which each row beyond their box is held."""
        return [] if self._guard is None else self._guard.names

    @property
    def imposed_box(self) -> Array | None:
        """The box (d, 2) beyond which the knowledge was not imposed; None if there is none."""
        if not self.statements:
            return None
        if any(s is not None and s.where is None and s.mesh is None for s in self.statements):
            return self.domain  # this statement speaks of every point, but was fitted here
        corners = np.hstack([self.domain, *self.boxes])
        return np.column_stack([corners.min(axis=1), corners.max(axis=1)])
