"""Two classes: the binomial family, with one trial in each row."""

import operator
from functools import partial
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from kblp._estimators.gam import GAMEstimator, as_rows
from kblp._estimators.scoring import ScoredClassifier
from kblp._rules.binding import Domain, KnowledgeList
from kblp._tuning.gam.needs import Interactions
from kblp._tuning.gam.training import row_weights
from kblp._util.errors import InputError, input_errors
from kblp._util.numerics import Array
from kblp_backends import Backend


class KnowledgeGAMClassifier(ScoredClassifier, GAMEstimator):
    """A `KnowledgeGAM` for the log odds of two classes.

    Knowledge speaks of the probability of ``classes_[1]``. The prior keeps the log odds finite,
    even where the classes can be separated.

    Parameters
    ----------
    knowledge, interactions, domain, backend, tol, time_limit, progress
        As in `KnowledgeGAM`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    model_ : Model
        The probability of ``classes_[1]``.
    interactions_, n_features_in_, feature_names_in_
        As in `KnowledgeGAM`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["no", "no", "no", "yes", "yes", "yes"]
    >>> KnowledgeGAMClassifier("increasing(x1)").fit(X, y).predict([[1], [4]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        knowledge: KnowledgeList = (),
        *,
        interactions: Interactions = "auto",
        domain: Domain = None,
        backend: str | Backend = "auto",
        tol: float = 1e-6,
        time_limit: float | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.knowledge = knowledge
        self.interactions = interactions
        self.domain = domain
        self.backend = backend
        self.tol = tol
        self.time_limit = time_limit
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune the splines, and fit them to the rows and the knowledge.

        Parameters
        ----------
        X, sample_weight
            As in `KnowledgeGAM.fit`.
        y
            Labels of shape (m,), with two distinct values.

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met.
        """
        X, y, sample_weight = as_rows(X, y, sample_weight)
        labels = np.asarray(_labels(X, y, sample_weight))
        with input_errors(), np.errstate(invalid="ignore"):  # it casts inf before refusing it
            check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) > 2:
            raise InputError(  # scikit-learn's checks look for the first sentence
                f"Only binary classification is supported. y has {len(classes)} classes; "
                "fit one classifier per class, each with its own knowledge"
            )
        self._fit(X, y, sample_weight, partial(_positions, classes), "binomial", classes=classes)
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]`` at each row of X; shape (m,)."""
        self._check_columns(X)
        fit = self.model_._fit
        return fit.linked(self.model_._points(X))[:, 0]

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class at each row of X; shape (m, 2)."""
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likelier class at each row of X; shape (m,)."""
        second = self.decision_function(X) > 0
        return np.asarray(self.classes_[second.astype(int)])


def _labels(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """List the labels of the rows that have weight. Some may be listed more than once."""
    if nw.dependencies.is_dask_dataframe(X):
        from kblp._data.cluster import Partitions  # Dask is optional

        return Partitions.of(X, y, sample_weight).total(lambda part: _labels(*part), operator.add)
    labels = np.asarray(y)
    kept = (row_weights(sample_weight, len(labels)) > 0) & ~pd.isna(labels)
    return list(pd.unique(labels[kept]))


def _positions(classes: NDArray[Any], y: Any) -> Array:
    """Return 0 for the first class, 1 for the second, and NaN where the label is missing."""
    labels = np.asarray(y)
    there, positions = ~pd.isna(labels), np.full(len(labels), np.nan)
    positions[there] = ~np.isin(labels[there], classes[:1])
    return positions
