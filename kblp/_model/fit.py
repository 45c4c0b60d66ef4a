"""Everything that is known about one fitted function. `Model` is its public face."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np

from kblp._components.function import Function
from kblp._data.features import Feature, positions_of, spell_point
from kblp._data.pairing import paired
from kblp._data.reader import NUMBERS, class_values, encode_rows, require_weight
from kblp._data.rows import SEARCHED_ROWS, Rows
from kblp._data.tables import encode, is_several
from kblp._families.family import Family
from kblp._model.terms.tally import Tally
from kblp._model.uncertainty import Uncertainty
from kblp._prediction.continuation import Continuation
from kblp._prediction.guard import Guard, Guarded, Unsaved
from kblp._prediction.prediction import Prediction
from kblp._rules.clipping import Cutoff
from kblp._rules.outputs import Outputs
from kblp._rules.regions.contraction import hull
from kblp._rules.statement import Statement
from kblp._solve.report import Report
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array, Axes, Mask, require_finite
from kblp._util.wording import listed


@dataclass(frozen=True)
class HeldOut:
    """The error on rows that the fit had not seen: its measure, such as "RMSE", and its source."""

    name: str
    value: float
    method: str


class Assessment(NamedTuple):
    """What a fit can tell of its own errors."""

    uncertainty: Uncertainty | None = None
    held_out: HeldOut | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """A function, and what it was fitted to.

    Attributes
    ----------
    function
        f, on the link's scale, as it was fitted: see `Outputs` if there are several.
    domain
        The problem's box, of shape (d, 2).
    y_scale, tol
        The size of f that tolerances are relative to, and the tolerance of the solve.
    statements
        The user's, on the link's scale. `report.statements` starts with an entry for each.
    rows
        The training rows; None if the fit came from a file.
    cutoff
        Where f is cut off. The statements lack the bounds that this makes true.
    classes
        A classifier's two labels, as text. The second is the one that is modelled.
    exposure_name
        If f is a rate, the name of what it is per.
    continuation
        How f goes on beyond the domain. With None it follows its formula, and no row is tested.
    y_spread
        The standard deviation of y, which under a link is not `y_scale`. Older files lack it.
    tally
        What a GAM remembers of its training rows. Older files lack that too.
    """

    function: Function
    family: Family
    features: tuple[Feature, ...]
    target_name: str
    domain: Array
    y_scale: float
    tol: float
    statements: tuple[Statement | Unsaved, ...]
    report: Report
    rows: Rows | None = None
    cutoff: Cutoff = field(default_factory=Cutoff)
    classes: tuple[str, ...] = ()
    continuation: Continuation | None = None
    assessment: Lazy[Assessment] = field(default_factory=lambda: Lazy(Assessment))
    y_spread: float | None = None
    exposure_name: str | None = None
    tally: Lazy[Tally | None] = field(default_factory=lambda: Lazy(lambda: None))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(feature.name for feature in self.features)

    @property
    def subject(self) -> str:
        """What is modelled, such as "price", "claims per years" or "status = 'bad'"."""
        if self.classes:
            return f"{self.target_name} = {self.classes[1]!r}"
        if self.exposure_name:
            return f"{self.target_name} per {self.exposure_name}"
        return self.target_name

    @property
    def quantity(self) -> str:
        """What `predict` returns."""
        return f"{self.family.meaning} of {self.subject}" if self.classes else self.subject

    @property
    def rules(self) -> list[Statement]:
        """The statements that are known in full."""
        return [each for each in self.statements if isinstance(each, Statement)]

    @property
    def outputs(self) -> Outputs:
        """The predictions at one point."""
        return Outputs(self.family.outputs)

    @cached_property
    def functions(self) -> tuple[Function, ...]:
        """Each output, as a function of the d features."""
        return self.outputs.functions(self.function)

    @property
    def main_function(self) -> Function:
        """The output that stands for all, where only one can be given."""
        return self.functions[self.family.main_output]

    @cached_property
    def predictions(self) -> tuple[Prediction, ...]:
        """Each output, as `predict` returns it."""
        steps = self.continuation, self.cutoff, self._guard, self.family.link
        return tuple(Prediction(f, *steps) for f in self.functions)

    @property
    def main_prediction(self) -> Prediction:
        """That of the `main_function`."""
        return self.predictions[self.family.main_output]

    @property
    def mean_scale(self) -> float:
        """The size of what `predict` returns: y's spread, or else an estimate of it."""
        if self.y_spread:
            return self.y_spread
        middle = self.main_function.intercept
        return self.y_scale * self.family.link.steepest(middle, middle)

    @cached_property
    def searched_rows(self) -> Array | None:
        """The training rows from which a search starts, if there are any."""
        return self.rows.at_most(SEARCHED_ROWS).X if self.rows else None

    def in_order(self, given: Any, argument: str) -> list[Any]:
        """Return the values of a dict, or the like, that names each feature which f reads."""
        values = {k: None for k, feature in enumerate(self.features) if feature.identifier}
        for name, value in given.items():
            values[positions_of([name], self.feature_names)[0]] = value
        lacking = [name for k, name in enumerate(self.feature_names) if k not in values]
        if lacking:
            raise InputError(f"{argument} must name every feature, but lacks {listed(lacking)}")
        return [values[k] for k in range(len(self.features))]

    def points(self, X: object) -> Array:
        """Encode a table of points at which to predict. A dict of single values is one point."""
        if isinstance(X, Mapping) and not any(map(is_several, X.values())):
            X = [self.in_order(X, "X")]
        (X,) = paired(X=X)  # in memory, where its columns are matched by name
        points = encode(X, self.features)
        return points if self.function.takes_missing else require_finite(points, "X")

    def with_rows(
        self, X: object, y: object, sample_weight: object = None, exposure: object = None
    ) -> "Fit":
        """Return the fit with other rows as its data. A classifier's y holds its labels."""
        self.require_exposure(exposure)
        X, y, weights, exposure = paired(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
        labels = partial(class_values, self.classes, self.family.class_values)
        targets = labels if self.classes else NUMBERS
        rows = encode_rows(X, y, weights, exposure, self.features, targets)
        require_weight(rows.weights.sum(), len(rows), exposure)
        return replace(self, rows=rows.with_weight())

    def require_exposure(self, exposure: object) -> None:
        """Refuse rows that lack the exposure which the fit had, or have one that it cannot take."""
        if self.exposure_name and exposure is None:
            raise InputError(
                f"the model is of {self.subject}, so rows need their exposure too; if y is a rate "
                "already, pass exposure=1"
            )
        self.allow_exposure(exposure)

    def allow_exposure(self, exposure: object) -> None:
        """Refuse an exposure for a class."""
        if self.classes and exposure is not None:
            raise InputError("a class has no total, so a classifier takes no exposure")

    def scores(self) -> dict[str, float]:
        """Return the family's measures of the predictions at the rows, by name."""
        assert self.rows is not None
        return self.family.scores(self.rows, self.predict(self.rows.X))

    def predict(self, points: Array, axes: Axes = ()) -> Array:
        """Return the mean, or a derivative of it; shape (m, outputs)."""
        outputs = self._guarded(points)

        def slopes(along: Axes) -> Array:
            pairs = zip(self.predictions, outputs, strict=True)
            return np.column_stack([each.slopes(points, guarded, along) for each, guarded in pairs])

        return self.family.link.derivative(_ascending(outputs), slopes, axes)

    def linked(self, points: Array) -> Array:
        """Return the prediction on the link's scale; shape (m, outputs)."""
        return _ascending(self._guarded(points))

    def formulas(self, x: Sequence[Value]) -> list[Value]:
        """Write each output of `predict` down for an export. No row is tested against the rules."""
        values = (each.formula(x) for each in self.predictions)
        in_order = accumulate(values, lambda before, value: value.clip(before, np.inf))
        return [cast(Value, self.family.link.inverse(value)) for value in in_order]

    @property
    def tested_rules(self) -> list[str]:
        """The names of the rules to which each row beyond their box is held."""
        return [] if self._guard is None else self._guard.names

    @property
    def imposed_box(self) -> Array | None:
        """The box (d, 2) beyond which the knowledge was not imposed; None if there is none."""
        if not self.statements:
            return None
        if any(rule.where is None and rule.mesh is None for rule in self.rules):
            return self.domain  # this statement speaks of every point, but was fitted here
        return hull(np.array([self.domain, *(each.box for each in self.statements)]))

    @cached_property
    def _guard(self) -> Guard | None:
        if self.continuation is None:
            return None
        unsaved = [each for each in self.statements if isinstance(each, Unsaved)]
        spread = self.main_function.spread
        return Guard(self.rules, unsaved, self.continuation, spread, self.tol * self.y_scale)

    def _guarded(self, points: Array) -> list[Guarded]:
        """Evaluate each output, and refuse a row at which one has no value."""
        outputs = [each.guarded(points) for each in self.predictions]
        for guarded in outputs:
            self._require_none(guarded.refusals, points)
        return outputs

    def _require_none(self, refusals: dict[str, Mask], points: Array) -> None:
        for name, refused in refusals.items():
            if refused.any():
                row = int(refused.argmax())
                raise InputError(
                    f"row {row} of X, {spell_point(points[row], self.features)}, lies beyond where "
                    f"the fit imposed {name!r}, and no finite value there is known to obey all the "
                    "rules. Fit with a domain that covers such rows"
                )


def _ascending(outputs: list[Guarded]) -> Array:
    """Stack the outputs in order, which they are proved to be but for the tolerance."""
    return np.maximum.accumulate(np.column_stack([each.values for each in outputs]), axis=1)
