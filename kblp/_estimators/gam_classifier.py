"""Two classes: the binomial family, with one trial in each row."""

from dataclasses import dataclass
from typing import Any, Self

from kblp._estimators.base import Classifier
from kblp._estimators.gam import GAMEstimator
from kblp._families.binomial import Binomial
from kblp._util.numerics import Array


@dataclass(eq=False, repr=False, kw_only=True)
class KnowledgeGAMClassifier(Classifier, GAMEstimator):
    """A `KnowledgeGAM` for the log odds of two classes.

    Knowledge speaks of the probability of the class `positive`. The prior keeps the log odds
    finite, even where the classes can be separated.

    Parameters
    ----------
    knowledge, interactions, domain, backend, tol, time_limit, progress
        As in `KnowledgeGAM`.
    positive
        The label that is modelled, and of which rules, intervals, effects and `model_` speak. By
        default it is ``classes_[1]``. It changes no order in `classes_` or `predict_proba`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    model_ : Model
        The probability of the class `positive`.
    interactions_, n_features_in_, feature_names_in_
        As in `KnowledgeGAM`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["no", "no", "no", "yes", "yes", "yes"]
    >>> KnowledgeGAMClassifier("increasing(x1)").fit(X, y).predict([[1], [4]]).tolist()
    ['no', 'yes']
    """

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
        arguments = self._arguments(X, y, sample_weight=sample_weight)
        self._fit(*arguments, family=Binomial(), classes=self._find_classes(*arguments))
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]`` at each row of X; shape (m,)."""
        self._check_columns(X)
        fit = self.model_._fit
        return self._for_second_class(fit.linked(fit.points(X))[:, 0])

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class at each row of X; shape (m, 2)."""
        return Binomial.link.inverse(self.decision_function(X)[:, None] * [-1, 1])
