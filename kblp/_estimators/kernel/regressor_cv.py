"""Regression with knowledge, at settings chosen by cross-validation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from kblp._estimators.kernel.final import choose
from kblp._estimators.kernel.placement import place
from kblp._estimators.kernel.regressor import Regressor
from kblp._estimators.kernel.search import Scores, folds_of, search, widths_of
from kblp._function.kernel_calls import Kernel
from kblp._setup import Domain, KnowledgeList
from kblp._util.inputs import as_positive
from kblp_backends import Backend

_FOLD_TOL = 1e-4  # far below the noise in a held-out score


class KnowledgeRegressorCV(Regressor):
    """A `KnowledgeRegressor` that chooses C and the kernel's widths by cross-validation.

    Candidates are scored by squared error, or by pinball loss if `quantile` is not 0.5. In the
    folds, each statement with no mesh gets one fixed mesh, the same in all of them; the final fit
    refines it as usual. A candidate that cannot meet the knowledge is skipped, and one that owed
    its score to leaks between mesh points gives way to the next best.

    Parameters
    ----------
    knowledge
        As in `KnowledgeRegressor`.
    Cs
        The values of C to try, or a single one. None is a ladder round the default C.
    gammas
        The values of gamma to try, or a single number; ``[[0.1, 2]]`` is one candidate with a
        width for each of two features. None tries widths that all features share and, for
        ``"rbf"``, one width per feature from a Gaussian process.
    cv
        A number of shuffled folds, a scikit-learn splitter, or (train, test) pairs of indices.
        A fold trains on at most 500 of its rows; the final fit uses all.
    n_jobs
        The number of joblib workers.
    progress
        Show progress on standard error.
    kernel, quantile, linear, domain, centers, max_centers, backend, tol, margin
        As in `KnowledgeRegressor`.

    Attributes
    ----------
    model_ : Model
        The function fitted to all rows.
    C_ : float
    gamma_ : float or ndarray of shape (d,)
        The values chosen.
    cv_results_ : dict
        One entry per candidate under ``params``, ``param_C``, ``param_gamma``,
        ``split0_test_score``, ..., ``mean_test_score``, ``rank_test_score`` and ``max_gap``. A
        score is minus the loss, or minus infinity where there was no answer.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.linspace(0, 4, 20)[:, None]
    >>> fitted = KnowledgeRegressorCV("increasing(x1)").fit(X, np.tanh(X[:, 0]))
    >>> fitted.predict([[1]]).round(2)
    array([0.76])
    """

    def __init__(
        self,
        knowledge: KnowledgeList = (),
        *,
        Cs: ArrayLike | None = None,
        gammas: ArrayLike | None = None,
        cv: object = 5,
        n_jobs: int | None = None,
        progress: bool = False,
        kernel: str | Kernel = "rbf",
        quantile: float = 0.5,
        linear: bool = True,
        domain: Domain = None,
        centers: str | ArrayLike = "auto",
        max_centers: int = 1000,
        backend: str | Backend = "auto",
        tol: float = 1e-6,
        margin: str | float = "auto",
    ) -> None:
        self.knowledge = knowledge
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.n_jobs = n_jobs
        self.progress = progress
        self.kernel = kernel
        self.quantile = quantile
        self.linear = linear
        self.domain = domain
        self.centers = centers
        self.max_centers = max_centers
        self.backend = backend
        self.tol = tol
        self.margin = margin

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Score the candidates, and fit the best to all rows.

        Parameters
        ----------
        X
            Points of shape (m, d).
        y
            Values of shape (m,).
        sample_weight
            How many rows each row counts as, in the fits and in the scores; shape (m,).

        Raises
        ------
        InfeasibleKnowledge
            If no candidate can meet the hard statements.
        """
        rows = self._checked(X, y, sample_weight)
        table = rows.merged()
        placed = place(self.knowledge, self.domain, table)
        recipe = self._recipe(table, placed, self.quantile)
        fold_tol = max(as_positive(self.tol, "tol"), _FOLD_TOL)
        on_meshes = replace(recipe, knowledge=placed.on_fixed_meshes(), tol=fold_tol)
        folds, widths = folds_of(self.cv, rows), widths_of(self.gammas, recipe, table)
        scores = search(on_meshes, table, folds, widths, self.Cs, self.n_jobs, self.progress)
        best = choose(recipe, on_meshes if placed.refined else None, table, scores, self.progress)
        self._keep(best.model, rows, best.gamma, best.C)
        self.cv_results_ = _results(scores)
        return self


def _results(scores: Scores) -> dict[str, Any]:
    mean = scores.losses.mean(axis=1)
    return {
        "params": [{"C": C, "gamma": gamma} for gamma, C in scores.settings],
        "param_C": np.array([C for _, C in scores.settings]),
        "param_gamma": [gamma for gamma, _ in scores.settings],
        **{f"split{k}_test_score": -losses for k, losses in enumerate(scores.losses.T)},
        "mean_test_score": -mean,
        "rank_test_score": rankdata(mean, method="min").astype(int),
        "max_gap": scores.gaps.max(axis=1),
    }
