"""What the two GAM estimators share: the steps of a fit, and scikit-learn's conventions."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kblp._data.columns import column_names
from kblp._data.dataset import Dataset
from kblp._data.features import Feature
from kblp._data.reader import NUMBERS, class_values, name_of
from kblp._data.tables import encode
from kblp._estimators.base import Estimator
from kblp._estimators.targets import check_targets, notes_on_sign
from kblp._families.family import Likelihood
from kblp._fitting.fitter import warn_if_short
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
from kblp._util.errors import InputError
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

if TYPE_CHECKING:
    from pandas import DataFrame, Series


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
        check_targets(rows, family)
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
        notes += notes_on_sign(fit)
        report = replace(fit.report, notes=notes)
        fit = replace(
            fit,
            report=report,
            classes=classes,
            exposure_name=None if exposure is None else name_of(exposure, "exposure", "exposure"),
            assessment=Lazy(partial(assess, self._record)),
            tally=Lazy(partial(Tally.of, fit.predictions, dataset, domain)),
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


def _points_of_outputs(features: tuple[Feature, ...], outputs: Outputs, X: Any) -> Array:
    return outputs.points(encode(X, features))
