"""What the two GAM estimators share: the steps of a fit, and scikit-learn's conventions."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kblp._data.columns import column_names
from kblp._data.dataset import Dataset
from kblp._data.features import Feature
from kblp._data.reader import NUMBERS, class_values, name_of
from kblp._data.rows import SEARCHED_ROWS, Rows
from kblp._data.tables import encode
from kblp._estimators.base import Estimator
from kblp._families.family import Likelihood
from kblp._families.links import IDENTITY
from kblp._fitting.fitter import warn_if_short
from kblp._model.fit import Fit
from kblp._model.model import Model
from kblp._model.terms.tally import Tally
from kblp._program.export import Export, export
from kblp._rules.binding import bind, items_of
from kblp._rules.outputs import Outputs
from kblp._rules.regions.distance import refuse_other_units
from kblp._rules.regions.region import Region
from kblp._solve.settings import Settings
from kblp._tuning.gam.assessment import assess
from kblp._tuning.gam.checks import RuleCheck, check_rules
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.left_out import notes_on, refuse_rules_without_splines
from kblp._tuning.gam.plan import Interactions, Planner
from kblp._tuning.gam.solving import Record, fit_under_rules
from kblp._tuning.gam.tuning import Tuning
from kblp._util.errors import AccuracyWarning, InputError
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_MANY_ZEROS = 0.05  # of the rows: a mass at 0, and no mere start of a scale
_NOTICEABLE = 0.01  # of y's deviation


@dataclass(eq=False, repr=False, kw_only=True)
class GAMEstimator(Estimator):
    """The base of the two. Each documents the arguments."""

    interactions: Interactions = "auto"
    progress: bool | str = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags

    def predict_interval(
        self,
        X: Any,
        level: float = 0.9,
        kind: Literal["observation", "mean"] = "observation",
        *,
        sample_weight: Any = None,
        exposure: Any = None,
    ) -> Array:
        """Return an interval at each row, as `Model.predict_interval` does; shape (rows, 2)."""
        self._check_columns(X)
        return self.model_.predict_interval(
            X, level, kind, sample_weight=sample_weight, exposure=exposure
        )

    def effects(self, X: Any, *, quantile: float | None = None) -> "DataFrame":
        """Split f into its terms, as `Model.effects` does."""
        self._check_columns(X)
        return self.model_.effects(X, quantile=quantile)

    def importances(self, *, quantile: float | None = None) -> "Series[float]":
        """Rank the terms by the size of their effects, as `Model.importances` does."""
        check_is_fitted(self, "model_")
        return self.model_.importances(quantile=quantile)

    def tables(self, *, quantile: float | None = None) -> "dict[str, DataFrame]":
        """Return the model as look-up tables, as `Model.tables` does."""
        check_is_fitted(self, "model_")
        return self.model_.tables(quantile=quantile)

    def check_rules(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, exposure: Any = None
    ) -> list[RuleCheck]:
        """Tell, for each rule in order, whether the data contradict it, and where.

        Parameters
        ----------
        X, y, sample_weight, exposure
            The rows, as in `fit`, to which a copy of the estimator is then fitted. By default they
            are the training rows, which an estimator no longer has after a pickle.

        Returns
        -------
        list of RuleCheck
            Each has a `name`, whether the rule `binds`, a `p_value`, and a place: as
            `at` and as a dict, `point`.
        """
        return check_rules(self._record_of("check_rules", X, y, sample_weight, exposure))

    def to_lp(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, exposure: Any = None
    ) -> Export:
        """Return the quadratic program that the fit solved, as `Problem.to_lp` does.

        The data enter by their normal equations, as one row per coefficient. For a loss that is not
        a square, those rows are its quadratic model at the answer. `f_rows` gives the sum of the
        terms, on the link's scale, for one quantile after another.

        Parameters
        ----------
        X, y, sample_weight, exposure
            As in `check_rules`.
        """
        record = self._record_of("to_lp", X, y, sample_weight, exposure)
        read_points = partial(
            _points_of_outputs, self.model_._fit.features, self.model_._fit.outputs
        )
        return export(record.checked.lp, record.imposed.statements, "primal", read_points)

    def _record_of(self, call: str, X: Any, y: Any, sample_weight: Any, exposure: Any) -> Record:
        """Return the record of the fit to the given rows, or else to the training rows."""
        check_is_fitted(self, "model_")
        if X is not None:
            self._check_columns(X)
            self.model_._fit.require_exposure(exposure)
            rates = {} if exposure is None else {"exposure": exposure}
            refitted: GAMEstimator = copy(self).fit(X, y, sample_weight, **rates)
            return refitted._record
        if any(given is not None for given in (y, sample_weight, exposure)):
            raise InputError(f"{call} needs X too, as in {call}(X, y)")
        if not hasattr(self, "_record"):
            raise InputError(
                f"{call} needs the training rows, and a pickle or a copy does not keep them; pass "
                f"them as you did to fit, as in {call}(X, y)"
            )
        return self._record

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        exposure: Any = None,
        *,
        family: Likelihood,
        classes: tuple[str, ...] = (),
    ) -> None:
        settings = Settings(self.backend, tol=self.tol, time_limit=self.time_limit)
        clock = Clock(self.time_limit, self.progress)
        targets = partial(class_values, classes, family.class_values) if classes else NUMBERS
        dataset = Dataset.read(X, y, sample_weight, exposure, targets)
        rows = dataset.at_hand
        _check_targets(rows, family)
        knowledge = items_of(self.knowledge)
        refuse_rules_without_splines(knowledge, rows.features)
        statements, domain = bind(rows, knowledge, self.domain)
        if any(feature.standardized for feature in rows.features):
            for each in statements:
                refuse_other_units(rows.extent, Region(each, each.box, rows.names), rows.features)
        planner = Planner(rows.features, statements, domain, self.interactions, family.link)
        with own_threads():
            tuning = Tuning.of(dataset, planner, family, clock.go_on)
            self._record = fit_under_rules(dataset, tuning, statements, domain, settings, clock)
        fit = self._record.fit
        warn_if_short(fit.report, stacklevel=3)
        plan = tuning.plan
        notes = *notes_on(rows.features, plan.copies, plan.hindrance), *fit.report.notes
        notes += _notes_on_sign(fit)
        report = replace(fit.report, notes=notes)
        fit = replace(
            fit,
            report=report,
            classes=classes,
            exposure_name=None if exposure is None else name_of(exposure, "exposure", "exposure"),
            assessment=Lazy(partial(assess, self._record)),
            tally=Lazy(partial(Tally.of, fit.functions, dataset, domain)),
        )
        if dataset.partitions:
            fit.tally()  # later, the cluster may be gone
        self.model_ = Model(fit)
        names = [feature.name for feature in fit.outputs.features(rows.features)]
        self.interactions_ = [tuple(names[j] for j in s) for s in fit.function.terms if len(s) > 1]

    def _check_columns(self, X: Any, reset: bool = False) -> None:
        """Where both sides have names, the columns may come in any order, and with others."""
        fitted_by_name = hasattr(self, "model_") and hasattr(self, "feature_names_in_")
        if reset or not (fitted_by_name and column_names(X)):
            super()._check_columns(X, reset)


def _check_targets(rows: Rows, family: Likelihood) -> None:
    """Refuse a y that the family cannot have, and warn of one that will decide a whole mean."""
    name = "y" if rows.exposure is None else "y / exposure"
    invalid = rows.y[~family.allows(rows.y)]
    if len(invalid):
        raise InputError(
            f"{name} has the value {invalid[0]:g}, but this family needs {family.needs}"
        )
    if family.quadratic and rows.wild.any():
        warnings.warn(
            f"{name} has the value {rows.y[rows.wild][0]:g}, far from nearly all the others, and a "
            "mean will follow it. If it is a slip or a code for 'missing', give its row a "
            "sample_weight of 0. Otherwise quantile=0.5 fits the median, which it cannot move.",
            AccuracyWarning,
            stacklevel=4,
        )


def _notes_on_sign(fit: Fit) -> tuple[str, ...]:
    """Point to the log link, if amounts that stop at 0 get a prediction below it."""
    assert fit.rows is not None
    rows = fit.rows.at_most(SEARCHED_ROWS)
    stops_at_zero = fit.rows.y.min() == 0 and np.mean(rows.y == 0) >= _MANY_ZEROS
    if not (fit.family.link == IDENTITY and stops_at_zero):
        return ()
    least = np.nanmin(fit.main_prediction(rows.X))
    if least >= -_NOTICEABLE * fit.y_scale:
        return ()
    return (
        f"f goes down to {least:.4g} at the rows, though no y is below 0. The rule f >= 0 forbids "
        'that, and so do the families "poisson" for counts and "tweedie" for amounts',
    )


def _points_of_outputs(features: tuple[Feature, ...], outputs: Outputs, X: Any) -> Array:
    return outputs.points(encode(X, features))
