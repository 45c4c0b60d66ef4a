"""What all the estimators share: scikit-learn's conventions for columns, classes and scores."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, d2_pinball_score, r2_score
from sklearn.utils import Tags, _safe_indexing, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from kblp._data.arrays import as_vector, as_weights, shape_of
from kblp._data.columns import column_names, level_text
from kblp._data.dataset import labels_in
from kblp._data.exposure import as_exposure
from kblp._data.features import require_unicode
from kblp._data.pairing import is_dask_table, paired
from kblp._data.reader import require_weight
from kblp._model.model import Model
from kblp._rules.binding import Domain, KnowledgeList
from kblp._util.errors import InputError, input_errors
from kblp._util.numerics import Array
from kblp._util.wording import listed
from kblp_backends import Backend


@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Their fields are their arguments, which they only store."""

    knowledge: KnowledgeList = ()
    _: KW_ONLY
    domain: Domain = None
    backend: str | Backend = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    model_: Model = field(init=False)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the record of the fit out of a pickle, since it has the training rows."""
        return {name: value for name, value in super().__getstate__().items() if name != "_record"}

    def _arguments(self, X: Any, y: Any, **of_rows: Any) -> tuple[Any, ...]:
        """Record X's columns, and pair the arguments of `fit`. A series keeps its name."""
        if y is None:  # scikit-learn's checks look for these words
            raise InputError("fit requires y to be passed, but the target y is None")
        self._check_columns(X, reset=True)
        if is_dask_table(X):  # its partitions are paired later
            return X, y, *of_rows.values()
        X, y, *others = paired(X=X, y=y, **of_rows)
        if not nw.dependencies.is_into_series(y):
            with input_errors():
                y = column_or_1d(y, warn=True)
        return X, y, *others

    def _check_columns(self, X: Any, reset: bool = False) -> None:
        """Compare a table's names and width with those of the fit, as scikit-learn does."""
        if not reset:
            check_is_fitted(self, "model_")
        shape = shape_of(X)
        if len(shape) != 2:
            raise InputError(
                f"X must have shape (rows, features), but has shape {shape}. Reshape your data: "
                "X.reshape(-1, 1) makes one feature, and X.reshape(1, -1) one row"
            )
        names = column_names(X)
        header: Any = np.zeros((1, shape[1]))
        with input_errors():
            header = (
                pd.DataFrame(header, columns=pd.Index(names, dtype=object)) if names else header
            )
            validate_data(self, header, reset=reset, skip_check_array=True)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """An estimator of a number."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or for several quantiles the mean of their D² of the pinball loss.

        Either is 1 for a perfect fit, and 0 for the best constant. Rows of weight 0 are left out.
        """
        return self._score(X, y, sample_weight, None)

    def _score(self, X: Any, y: Any, sample_weight: Any, exposure: Any) -> float:
        X, y, weights, exposure = _weighted_rows(X, y, sample_weight, exposure)
        y = as_vector(y, "y", len(weights))
        predicted = self.predict(X).reshape(len(y), -1) * exposure[:, None]
        fit = self.model_._fit
        if not fit.outputs.several:
            return float(r2_score(y, predicted[:, 0], sample_weight=weights))
        pairs = zip(fit.family.quantiles, predicted.T, strict=True)
        return float(
            np.mean([d2_pinball_score(y, f, sample_weight=weights, alpha=q) for q, f in pairs])
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """An estimator of two classes, from a `decision_function` that is positive for the second.

    Its model and its rules speak of the class `positive`, which may be the first.
    """

    positive: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of X; shape (m,)."""
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted. Rows of weight 0 are left out."""
        X, y, weights, _ = _weighted_rows(X, y, sample_weight, None)
        predicted = self.predict(X)
        with input_errors():
            # A missing value had made its column one of objects.
            labels = np.asarray(np.asarray(y).tolist())
            return float(accuracy_score(labels, predicted, sample_weight=weights))

    def _find_classes(self, X: Any, y: Any, sample_weight: Any) -> tuple[str, ...]:
        """Set `classes_` from the rows that have weight, and return them as text.

        The one that is modelled comes last.
        """
        labels = np.asarray(labels_in(X, y, sample_weight))
        with input_errors(), np.errstate(invalid="ignore"):  # it casts inf before refusing it
            check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise InputError(  # scikit-learn's checks look for the first sentence
                f"Only binary classification is supported. y has {len(self.classes_)} classes; "
                "fit one classifier per class, each with its own knowledge"
            )
        if len(self.classes_) == 1:
            raise InputError("y has only one class among the rows with weight; a fit needs two")
        texts = [require_unicode(level_text(label), "the class") for label in self.classes_]
        if self.positive is None:
            return tuple(texts)
        is_positive = [
            text == level_text(self.positive) or np.array_equal(label, self.positive)  # 1 is True
            for label, text in zip(self.classes_, texts, strict=True)
        ]
        if not any(is_positive):
            raise InputError(
                f"positive must be one of y's classes, {listed(self.classes_.tolist())}, "
                f"not {self.positive!r:.60}"
            )
        return tuple(texts if is_positive[1] else reversed(texts))

    def _for_second_class(self, scores: Array) -> Array:
        """Turn scores that are positive for the modelled class into such for ``classes_[1]``."""
        is_second = self.model_._fit.classes[1] == level_text(self.classes_[1])
        return scores if is_second else -scores


def _weighted_rows(
    X: Any, y: Any, sample_weight: Any, exposure: Any
) -> tuple[Any, Any, Array, Array]:
    X, y, sample_weight, exposure = paired(X=X, y=y, sample_weight=sample_weight, exposure=exposure)
    with input_errors():
        check_consistent_length(X, y)
    weights = as_weights(sample_weight, len(np.atleast_1d(np.asarray(y))))
    require_weight(weights.sum(), len(weights))
    exposures = as_exposure(1.0 if exposure is None else exposure, weights)
    if weights.all():
        return X, y, weights, exposures
    kept = np.flatnonzero(weights)
    return _safe_indexing(X, kept), _safe_indexing(y, kept), weights[kept], exposures[kept]
