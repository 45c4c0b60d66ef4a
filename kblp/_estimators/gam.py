"""What the two estimators share: the steps of a fit, and scikit-learn's conventions."""

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from kblp._data.arrays import column_names
from kblp._data.features import require_unicode
from kblp._data.pairing import paired
from kblp._data.tables import coded_domain
from kblp._model.model import Model
from kblp._rules.binding import Domain, KnowledgeList, box_of, domain_of, statements_of
from kblp._rules.regions.distance import refuse_other_units
from kblp._rules.regions.region import Region
from kblp._rules.text.edges import past_rows
from kblp._solve.exchange import Export
from kblp._solve.settings import Settings
from kblp._tuning.gam.assessment import assess
from kblp._tuning.gam.checks import RuleCheck, check_rules
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.families import FAMILIES
from kblp._tuning.gam.identifiers import (
    notes_on,
    refuse_rules_on_identifiers,
    refuse_terms_of_identifiers,
)
from kblp._tuning.gam.needs import Interactions, Needs, needs_of
from kblp._tuning.gam.solving import Job, Record, solved
from kblp._tuning.gam.training import (
    Targets,
    Training,
    check_targets,
    in_memory,
    warn_of_wild_targets,
)
from kblp._tuning.gam.tuning import tune
from kblp._util.errors import AccuracyWarning, InputError, input_errors
from kblp._util.lazy import Lazy
from kblp._util.numerics import Array
from kblp._util.threads import own_threads
from kblp_backends import Backend

if TYPE_CHECKING:
    from pandas import DataFrame


class GAMEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Each subclass documents and stores the arguments."""

    knowledge: KnowledgeList
    interactions: Interactions
    domain: Domain
    backend: str | Backend
    tol: float
    time_limit: float | None
    progress: bool | str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leave the record of the fit out of a pickle, since it has the training rows."""
        return {name: value for name, value in super().__getstate__().items() if name != "_record"}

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

    def check_rules(
        self, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> list[RuleCheck]:
        """Tell, for each rule in order, whether the data contradict it, and where.

        Parameters
        ----------
        X, y, sample_weight
            The rows, as in `fit`, to which a copy of the estimator is then fitted. By default they
            are the training rows, which an estimator no longer has after a pickle.

        Returns
        -------
        list of RuleCheck
            Each has a `name`, whether the rule `binds`, a `p_value`, and the point `at`.
        """
        return check_rules(self._record_of("check_rules", X, y, sample_weight))

    def to_lp(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Export:
        """Return the quadratic program that the fit solved, as `Problem.to_lp` does.

        The data are condensed to one row per coefficient. For a loss that is not a square, those
        rows are its quadratic model at the answer.

        Parameters
        ----------
        X, y, sample_weight
            As in `check_rules`.
        """
        return self._record_of("to_lp", X, y, sample_weight).task.to_lp()

    def _record_of(self, call: str, X: Any, y: Any, sample_weight: Any) -> Record:
        """Return the record of the fit to the given rows, or else to the training rows."""
        check_is_fitted(self, "model_")
        if X is not None:
            self._check_columns(X)
            refitted: GAMEstimator = copy(self).fit(X, y, sample_weight)
            return refitted._record
        if y is not None or sample_weight is not None:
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
        targets: Targets,
        family_name: str,
        levels: Array | None = None,
        classes: Iterable[object] = (),
    ) -> None:
        settings = Settings(self.backend, tol=self.tol, time_limit=self.time_limit)
        clock, family = Clock(self.time_limit, self.progress), FAMILIES[family_name]
        training = _read(X, y, sample_weight, targets)
        labels = tuple(require_unicode(str(label), "the class") for label in classes)
        check_targets(training.summary, family.link, classes=bool(labels))
        if family.quadratic and levels is None:
            warn_of_wild_targets(training.summary)
        knowledge = self.knowledge
        knowledge = list(knowledge) if isinstance(knowledge, Iterator) else knowledge
        domain = coded_domain(self.domain, training.features)
        needs = self._needs(knowledge, domain, training)
        with own_threads():
            tuning = tune(training.summary, training.features, family, levels, needs, clock.go_on)
            quantiles = () if levels is None else levels.tolist()
            job = Job(training, knowledge, domain, quantiles, settings, clock)
            self._record = solved(job, tuning)

        report = self._record.model.report
        self.model_ = Model(
            replace(
                self._record.model._fit,
                report=replace(report, notes=(*notes_on(training.features), *report.notes)),
                classes=labels,
                assessment=Lazy(partial(assess, self._record)),
            )
        )
        if report.status != "optimal":
            warnings.warn("; ".join(report.notes), AccuracyWarning, stacklevel=3)
        names = (*self.model_.feature_names, "quantile")
        terms = (term.features for term in self._record.tuned.basis.terms)
        self.interactions_ = [tuple(names[j] for j in term) for term in terms if len(term) > 1]
        self.n_features_in_ = len(training.features)
        self.__dict__.pop("feature_names_in_", None)
        if column_names(X):
            self.feature_names_in_ = np.array(names[:-1], dtype=object)

    def _needs(self, knowledge: KnowledgeList, given_domain: Domain, training: Training) -> Needs:
        features = training.features
        names = tuple(feature.name for feature in features)
        refuse_rules_on_identifiers(knowledge, features)
        written = statements_of(knowledge, names, features)
        statements = [past_rows(statement, training.at_hand.points) for statement in written]
        extent = np.nan_to_num(training.summary.extent[:-1])
        domain, given = domain_of(extent.T, given_domain, names, features)
        boxes = [box_of(statement, domain, given) for statement in statements]
        if training.standardized.any():
            for statement, box in zip(statements, boxes, strict=True):
                region = Region(statement, box, names)
                refuse_other_units(extent, training.standardized, region, names)
        needs = needs_of(self.interactions, names, statements, [domain, *boxes])
        if not needs.search:  # then the user listed the terms
            refuse_terms_of_identifiers(needs.terms, features)
        return needs

    def _check_columns(self, X: Any) -> None:
        """Refuse a table of the wrong shape, in the words that scikit-learn's users know."""
        check_is_fitted(self, "model_")
        by_name = hasattr(self, "feature_names_in_") and column_names(X)
        if not by_name and (width := _width(X)) != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )


def as_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    """Pair the arguments of `fit`, with y as a vector. A series stays one, and keeps its name."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if nw.dependencies.is_dask_dataframe(X):  # its partitions are paired on the workers
        return X, y, sample_weight
    X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
    if not nw.dependencies.is_into_series(y):
        with input_errors():
            y = column_or_1d(y, warn=True)
    return X, y, sample_weight


def _read(X: Any, y: Any, sample_weight: Any, targets: Targets) -> Training:
    if nw.dependencies.is_dask_dataframe(X):
        from kblp._data.cluster import on_cluster  # Dask is optional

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
