"""Regression with knowledge, at given settings."""

import warnings
from dataclasses import dataclass
from typing import Self

from numpy.typing import ArrayLike

from kblp._data.canonical import merged
from kblp._data.rows import Rows
from kblp._estimators.base import Regressor
from kblp._estimators.kernel import KernelEstimator
from kblp._families.losses import Huber
from kblp._tuning.kernel.advice import advice
from kblp._tuning.kernel.objective import Objective
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.numerics import Array


@dataclass(eq=False, repr=False, kw_only=True)
class KernelRegressor(Regressor, KernelEstimator):
    """An estimator whose prediction is f itself."""

    loss: str | Huber = "absolute"
    penalty: str = "l1"
    quantile: float = 0.5

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate f. The first point outside the domain of the knowledge gives a warning.

        Parameters
        ----------
        X
            Points of shape (m, d), with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self._f(X)

    def _objective(self) -> Objective:
        return Objective(self.loss, self.penalty, self.quantile)

    def _advise(self, recipe: Recipe, rows: Rows, own_choice: bool) -> None:
        for text in advice(self.model_, recipe, merged(rows), self.gamma_, self.C_, own_choice):
            warnings.warn(text, stacklevel=3)


@dataclass(eq=False, repr=False, kw_only=True)
class KnowledgeRegressor(KernelRegressor):
    """Kernel regression that obeys what you know.

    It fits f(x) = K(x, centers)·α + w·x + b by minimising a penalty plus C times the losses,
    subject to the knowledge; by default, ‖α‖₁ + ‖w‖₁ + C·Σ|f(xᵢ) − yᵢ|. Features are standardised
    inside. Knowledge, `domain`, `centers`, `model_` and predictions are in the units of X and y,
    so put no scaler in front.

    Parameters
    ----------
    knowledge
        Rules, their text, or `Knowledge` objects. Rules name features by a DataFrame's columns,
        or else as x1, ..., xd.
    kernel
        ``"rbf"``, exp(−γ‖x − x′‖²); ``"laplacian"``, exp(−γ‖x − x′‖); ``"poly"``, (x·x′ + 1/γ)³;
        or ``"linear"``, all on standardised features. Or a kernel object or callable ``k(X, Y)``,
        which sees X in its own units and ignores `gamma`.
    gamma
        γ: a number, one per feature (for ``"rbf"``), or ``"scale"``, which is one over the number
        of features that vary. Larger means narrower.
    C
        The price of the loss at one row, as in `Problem`. Larger follows the data more closely.
        ``"auto"`` suits noise of a quarter of y's deviation, in any units. With the default loss
        and penalty it is 30/√m for m rows, over the kernel's size.
    loss
        ``"absolute"`` fits a median, ``"squared"`` a mean, and a `Huber` lies between.
    penalty
        ``"l1"`` keeps few centres. ``"l2"`` keeps all, and is more precise on noise-free data.
    quantile
        The quantile of y to fit, with the absolute loss.
    linear
        Whether f has the term w·x, which carries trends and makes monotone fits cheap.
    domain
        The box in which statements with no mesh hold: one (low, high) pair per feature, or a dict
        by name. By default it is the data's range, widened to the limits that a rule names.
    centers
        The candidate centres. ``"auto"`` is points among the rows and inside the regions of the
        knowledge, none of which is a row. ``"data"`` is the rows themselves, which the model and
        its files then hold. An array of shape (n, d) is used as it is.
    max_centers
        The most candidates that ``"auto"`` and ``"data"`` take. Every row is fitted regardless.
    backend, tol
        As in `Problem.solve`.
    margin
        As in `Problem.solve`. ``"auto"`` is 1e-3 if a statement ranges over more than three
        features, and otherwise 0.
    time_limit
        Seconds for the whole fit. The step in hand and the check still finish.

    Attributes
    ----------
    model_ : Model
        The fitted function, with its report and ``verify``.
    C_ : float
    gamma_ : float or ndarray of shape (d,)
        The values used.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 2, 1, 3]
    >>> fitted = KnowledgeRegressor(["increasing(x1)", "f <= 2.5"]).fit(X, y)
    >>> fitted.predict([[3]]).round(3)
    array([2.5])
    """

    gamma: str | ArrayLike = "scale"
    C: str | float = "auto"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit f.

        Parameters
        ----------
        X
            Points of shape (m, d).
        y
            Values of shape (m,).
        sample_weight
            How many rows each row counts as; shape (m,).

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met.
        """
        rows = self._read(X, y, sample_weight)
        recipe = self._fit_once(rows, self.gamma, self.C)
        self._advise(
            recipe, rows, own_choice=isinstance(self.C, str) and isinstance(self.gamma, str)
        )
        return self
