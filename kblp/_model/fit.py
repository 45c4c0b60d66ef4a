"""Everything that is known about one fitted function. `Model` is its public face."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._function.basis import Function
from kblp._function.links import IDENTITY, Link
from kblp._knowledge.clipping import NO_LIMITS, Limits
from kblp._knowledge.quantiles import at_each_position
from kblp._knowledge.statement import Statement
from kblp._model.uncertainty import Uncertainty
from kblp._solve.report import Report
from kblp._util.features import Feature
from kblp._util.inputs import Array
from kblp._util.lazy import Lazy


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

    @property
    def imposed_box(self) -> Array | None:
        """The box (d, 2) beyond which the knowledge was not imposed; None if there is none."""
        if not self.statements:
            return None
        if any(s is not None and s.where is None and s.mesh is None for s in self.statements):
            return self.domain  # this statement speaks of every point, but holds only here
        corners = np.hstack([self.domain, *self.boxes])
        return np.column_stack([corners.min(axis=1), corners.max(axis=1)])

    def predict(self, points: Array, axes: tuple[int, ...] = ()) -> Array:
        """Return the mean, or a derivative of it; shape (m,), or (m, quantiles) for several."""
        if (count := len(self.quantiles)) < 2:
            return self._mean(points, axes)
        values = self._mean(at_each_position(points, count), axes).reshape(-1, count)
        # They are proved not to cross beyond the tolerance. This removes the rest.
        return values if axes else np.maximum.accumulate(values, axis=1)

    def mean_at(self, values: Array) -> Array:
        """Return the predictions that go with some values of `function`."""
        return self.link.inverse(values.clip(*self.limits))

    def _mean(self, points: Array, axes: tuple[int, ...]) -> Array:
        f, link = self.function, self.link
        if not axes:
            return self.mean_at(f(points))
        if link is IDENTITY and self.limits == NO_LIMITS:
            return f(points, axes)
        values = f(points)
        slope, bend = link.slopes(link.inverse(values))
        chained = bend * f(points, axes[:1]) * f(points, axes[1:]) if axes[1:] else 0.0
        return np.where(values == values.clip(*self.limits), slope * f(points, axes) + chained, 0.0)
