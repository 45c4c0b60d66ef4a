"""What the two estimators share: the steps of a fit, and scikit-learn's conventions."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kblp import _setup
from kblp._estimators.gam.assessment import assess
from kblp._estimators.gam.checks import RuleCheck, check_rules
from kblp._estimators.gam.clock import Clock
from kblp._estimators.gam.families import FAMILIES
from kblp._estimators.gam.needs import Interactions, Needs, needs_of
from kblp._estimators.gam.solving import Job, solved
from kblp._estimators.gam.training import (
    Targets,
    Training,
    check_targets,
    in_memory,
    warn_of_wild_targets,
)
from kblp._estimators.gam.tuning import tune
from kblp._knowledge.text.edges import past_rows
from kblp._model.model import Model
from kblp._solve.exchange import Export
from kblp._solve.settings import Settings
from kblp._util.errors import AccuracyWarning, InputError, input_errors
from kblp._util.inputs import Array, column_names
from kblp._util.lazy import Lazy
from kblp._util.threads import own_threads
from kblp_backends import Backend

if TYPE_CHECKING:
    from pandas import DataFrame


class GAMEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Each subclass documents and stores the arguments."""

    knowledge: _setup.KnowledgeList
    interactions: Interactions
    domain: _setup.Domain
    backend: str | Backend
    tol: float
    time_limit: float | None
    progress: bool | str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def predict_interval(
        self,
        X: Any,
        level: float = 0.9,
        kind: Literal["observation", "mean"] = "observation",
        *,
        sample_weight: Any = None,
    ) -> Array:
        """Return an interval at each row, as `Model.predict_interval` does; shape (rows, 2)."""
        self._check_columns(X)
        return self.model_.predict_interval(X, level, kind, sample_weight=sample_weight)

    def effects(self, X: Any, *, quantile: float | None = None) -> "DataFrame":
        """Split f into its terms, as `Model.effects` does."""
        self._check_columns(X)
        return self.model_.effects(X, quantile=quantile)

    def check_rules(self) -> list[RuleCheck]:
        """Tell, for each rule in order, whether the data contradict it, and where.

        Returns
        -------
        list of RuleCheck
            Each has a `name`, whether the rule `binds`, a `p_value`, and the point `at`.
        """
        check_is_fitted(self, "model_")
        return check_rules(self._record)

    def to_lp(self) -> Export:
        """Return the quadratic program that the fit solved, as `Problem.to_lp` does.

        The data are condensed to one row per coefficient. For a loss that is not a square, those
        rows are its quadratic model at the answer.
        """
        check_is_fitted(self, "model_")
        return self._record.task.to_lp()

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        targets: Targets,
        family_name: str,
        levels: Array | None = None,
        classes: Iterable[object] = (),
    ) -> None:
        settings = Settings(self.backend, tol=self.tol, time_limit=self.time_limit)
        clock, family = Clock(self.time_limit, self.progress), FAMILIES[family_name]
        training = _read(X, y, sample_weight, targets)
        check_targets(
            training.summary, family.link, classes=bool(labels := tuple(map(str, classes)))
        )
        if family.quadratic and levels is None:
            warn_of_wild_targets(training.summary)
        knowledge = self.knowledge
        knowledge = list(knowledge) if isinstance(knowledge, Iterator) else knowledge
        needs = self._needs(knowledge, training)
        with own_threads():
            tuning = tune(training.summary, training.features, family, levels, needs, clock.go_on)
            quantiles = () if levels is None else levels.tolist()
            job = Job(training, knowledge, self.domain, quantiles, settings, clock)
            self._record = solved(job, tuning)

        self.model_ = Model(
            replace(
                self._record.model._fit,
                classes=labels,
                assessment=Lazy(partial(assess, self._record)),
            )
        )
        if (report := self.model_.report).status != "optimal":
            warnings.warn("; ".join(report.notes), AccuracyWarning, stacklevel=3)
        names = (*self.model_.feature_names, "quantile")
        terms = (term.features for term in self._record.tuned.basis.terms)
        self.interactions_ = [tuple(names[j] for j in term) for term in terms if len(term) > 1]
        self.n_features_in_ = len(training.features)
        self.__dict__.pop("feature_names_in_", None)
        if column_names(X):
            self.feature_names_in_ = np.array(names[:-1], dtype=object)

    def _needs(self, knowledge: _setup.KnowledgeList, training: Training) -> Needs:
        features = training.features
        names = tuple(feature.name for feature in features)
        written = _setup.statements_of(knowledge, names, features)
        statements = [past_rows(statement, training.at_hand.points) for statement in written]
        extent = np.nan_to_num(training.summary.extent[:-1])
        domain, given = _setup.domain_of(extent.T, self.domain, names, features)
        boxes = [_setup.box_of(statement, domain, given) for statement in statements]
        return needs_of(self.interactions, names, statements, [domain, *boxes])

    def _check_columns(self, X: Any) -> None:
        """Refuse a table of the wrong shape, in the words that scikit-learn's users know."""
        check_is_fitted(self, "model_")
        by_name = hasattr(self, "feature_names_in_") and column_names(X)
        if not by_name and (width := _width(X)) != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )


def is_dask(value: object) -> bool:
    """Tell whether a value is a Dask collection, without importing Dask."""
    return hasattr(value, "__dask_graph__")


def as_column(y: Any) -> Any:
    """Return y as a vector. A series stays as it is, and so keeps its name."""
    if is_dask(y) or nw.dependencies.is_into_series(y):
        return y
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    with input_errors():
        return column_or_1d(y, warn=True)


def _read(X: Any, y: Any, sample_weight: Any, targets: Targets) -> Training:
    if nw.dependencies.is_dask_dataframe(X):
        from kblp._estimators.gam.cluster import on_cluster  # Dask is optional

        return on_cluster(X, y, sample_weight, targets)
    if not _width(X):
        raise InputError(
            f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        )
    return in_memory(X, y, sample_weight, targets)


def _width(X: Any) -> int:
    shape = X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
    if len(shape) != 2:
        raise InputError(
            f"X must have shape (rows, features), but has shape {shape}. Reshape your data: "
            "X.reshape(-1, 1) makes one feature, and X.reshape(1, -1) one row"
        )
    return int(shape[1])
