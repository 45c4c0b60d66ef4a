"""Two classes: the same LP, with hinge rows for the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from numpy.typing import ArrayLike

from kblp._data.reader import class_values, read_rows
from kblp._estimators.base import Classifier
from kblp._estimators.kernel import KernelEstimator
from kblp._families.hinge import Hinge
from kblp._model.model import Model
from kblp._tuning.kernel.objective import Objective
from kblp._util.numerics import Array


@dataclass(eq=False, repr=False, kw_only=True)
class KnowledgeClassifier(Classifier, KernelEstimator):
    """A 1-norm support vector machine for two classes that obeys what you know.

    It minimises ‖α‖₁ + ‖w‖₁ + C·Σ max(0, 1 − yᵢ·f(xᵢ)), with yᵢ = +1 for the class `positive`
    and −1 for the other. Knowledge speaks of the decision function f: ``f >= 1`` says "that class,
    with a full margin", and ``f <= -1`` the other.

    Parameters
    ----------
    knowledge, kernel, gamma, C, linear, domain, centers, max_centers, backend, tol, margin
        As in `KnowledgeRegressor`.
    time_limit
        Seconds for the whole fit.
    positive
        The label for which f is positive. By default it is ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    model_ : Model
        The decision function.
    C_, gamma_, n_features_in_, feature_names_in_
        As in `KnowledgeRegressor`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> fitted = KnowledgeClassifier("5 <= x1 <= 6 => f >= 1").fit(X, y)
    >>> fitted.classes_.tolist(), fitted.predict([[2.5], [5.5]]).tolist()
    (['high', 'low'], ['high', 'low'])
    """

    gamma: str | ArrayLike = "scale"
    C: str | float = "auto"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve the LP.

        Parameters
        ----------
        X
            Points of shape (m, d).
        y
            Labels of shape (m,), with two distinct values.
        sample_weight
            How many rows each row counts as; shape (m,).

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met.
        """
        arguments = self._arguments(X, y, sample_weight=sample_weight)
        classes = self._find_classes(*arguments)
        targets = partial(class_values, classes, Hinge.class_values)
        self._fit_once(read_rows(*arguments, targets=targets, numeric=True), self.gamma, self.C)
        self.model_ = Model(replace(self.model_._fit, classes=classes))
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Evaluate f, with the sign that makes it positive for ``classes_[1]``.

        Parameters
        ----------
        X
            Points of shape (m, d), with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self._for_second_class(self._f(X))

    def _objective(self) -> Objective:
        return Objective(Hinge())
