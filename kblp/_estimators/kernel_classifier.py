"""Two classes: the same LP, with hinge rows for the data."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from kblp._data.features import require_unicode
from kblp._estimators.kernel import KnowledgeEstimator
from kblp._estimators.scoring import ScoredClassifier
from kblp._families.losses import Hinge
from kblp._rules.binding import Domain, KnowledgeList
from kblp._tuning.kernel.objective import Objective
from kblp._util.errors import InputError, input_errors
from kblp._util.numerics import Array
from kblp.kernels import Kernel
from kblp_backends import Backend


class KnowledgeClassifier(ScoredClassifier, KnowledgeEstimator):
    """A 1-norm support vector machine for two classes that obeys what you know.

    It minimises ‖α‖₁ + ‖w‖₁ + C·Σ max(0, 1 − yᵢ·f(xᵢ)), with yᵢ = −1 for ``classes_[0]`` and +1
    for ``classes_[1]``. Knowledge speaks of the decision function f: ``f >= 1`` says "the second
    class, with a full margin", and ``f <= -1`` the first.

    Parameters
    ----------
    knowledge, kernel, gamma, C, linear, domain, centers, max_centers, backend, tol, margin
        As in `KnowledgeRegressor`.
    time_limit
        Seconds for the whole fit.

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

    def __init__(
        self,
        knowledge: KnowledgeList = (),
        *,
        kernel: str | Kernel = "rbf",
        gamma: str | ArrayLike = "scale",
        C: str | float = "auto",
        linear: bool = True,
        domain: Domain = None,
        centers: str | ArrayLike = "auto",
        max_centers: int = 1000,
        backend: str | Backend = "auto",
        tol: float = 1e-6,
        margin: str | float = "auto",
        time_limit: float | None = None,
    ) -> None:
        self.knowledge = knowledge
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.linear = linear
        self.domain = domain
        self.centers = centers
        self.max_centers = max_centers
        self.backend = backend
        self.tol = tol
        self.margin = margin
        self.time_limit = time_limit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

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
        rows = self._checked(X, y, sample_weight)
        if not np.ptp(rows.y[rows.weights > 0]):
            raise InputError("y has only one class among the rows with weight; a fit needs two")
        self._fit_once(rows, self.gamma, self.C)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Evaluate f, which is positive for ``classes_[1]``.

        Parameters
        ----------
        X
            Points of shape (m, d), with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self._f(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each point.

        Parameters
        ----------
        X
            Points of shape (m, d), with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,)
        """
        second = self._f(X) > 0
        return np.asarray(self.classes_[second.astype(int)])

    def _objective(self) -> Objective:
        return Objective(Hinge())

    def _targets(self, y: Any) -> Array:
        with input_errors():
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError(  # scikit-learn's checks look for the first sentence
                f"Only binary classification is supported. y has {len(self.classes_)} classes; "
                "fit one classifier per class, each with its own knowledge"
            )
        for label in self.classes_:
            require_unicode(str(label), "the class")
        return np.asarray(2.0 * index - 1.0)
