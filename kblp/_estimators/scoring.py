"""`score` for every estimator. It takes the rows as `fit` does."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import _safe_indexing, check_consistent_length

from kblp._data.arrays import as_vector
from kblp._data.pairing import paired
from kblp._rules.binding import weights_of
from kblp._util.errors import input_errors
from kblp._util.numerics import Array


class ScoredRegressor(RegressorMixin):  # type: ignore[misc]
    """A regressor's `score`."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², or for several quantiles the mean of their D² of the pinball loss.

        Either is 1 for a perfect fit, and 0 for the best constant. Rows of weight 0 are left out.
        """
        X, y, weights = _weighted_rows(X, y, sample_weight)
        return self._score(as_vector(y, "y", len(weights)), self.predict(X), weights)

    def _score(self, y: Array, predicted: Array, weights: Array) -> float:
        return float(r2_score(y, predicted, sample_weight=weights))


class ScoredClassifier(ClassifierMixin):  # type: ignore[misc]
    """A classifier's `score`."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted. Rows of weight 0 are left out."""
        X, y, weights = _weighted_rows(X, y, sample_weight)
        predicted = self.predict(X)
        with input_errors():
            labels = np.asarray(np.asarray(y).tolist())  # a gap had made its column one of objects
            return float(accuracy_score(labels, predicted, sample_weight=weights))


def _weighted_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Array]:
    X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
    with input_errors():
        check_consistent_length(X, y)
    weights = weights_of(sample_weight, len(np.atleast_1d(np.asarray(y))))
    if weights.all():
        return X, y, weights
    kept = np.flatnonzero(weights)
    return _safe_indexing(X, kept), _safe_indexing(y, kept), weights[kept]
