"""Regression with knowledge, at settings chosen by cross-validation."""

import math
import sys
import time
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from kblp._data.canonical import merged, size_of_y
from kblp._data.pairing import paired
from kblp._data.rows import Rows
from kblp._estimators.kernel_regressor import KernelRegressor
from kblp._model.fit import Assessment, HeldOut
from kblp._model.model import Model
from kblp._solve.settings import COMPARING_TOL
from kblp._tuning.kernel.advice import refuse_decades
from kblp._tuning.kernel.defaults import has_width
from kblp._tuning.kernel.folds import folds_of
from kblp._tuning.kernel.ladder import Candidate, ladder_of
from kblp._tuning.kernel.recipe import Recipe
from kblp._tuning.kernel.search import Search
from kblp._util.errors import InfeasibleKnowledge
from kblp._util.lazy import Lazy
from kblp._util.wording import counted


@dataclass(eq=False, repr=False, kw_only=True)
class KnowledgeRegressorCV(KernelRegressor):
    """A `KnowledgeRegressor` that chooses C and the kernel's widths by cross-validation.

    Candidates are scored by squared error, or by pinball loss if `quantile` is not 0.5. The search
    starts from a Gaussian process's guess, and moves to a neighbouring C or width for as long as
    one is clearly better. A fold imposes the same knowledge as the final fit, at the same strength
    against its rows. A candidate that cannot meet the knowledge is skipped.

    Parameters
    ----------
    knowledge
        As in `KnowledgeRegressor`.
    Cs
        The values of C to try, or a single one. None is a ladder in steps of 6.
    gammas
        The values of gamma to try, or a single number; ``[[0.1, 2]]`` is one candidate with a
        width for each of two features. None is a ladder in steps of 3, of widths that all features
        share and, for ``"rbf"``, of one width per feature from a Gaussian process.
    cv
        A number of shuffled folds (None is 5), a scikit-learn splitter, or (train, test) pairs of
        indices. A fold trains on at most 500 of its rows; the final fit uses all.
    n_jobs
        The number of joblib workers.
    progress
        Show progress on standard error.
    time_limit
        Seconds for the whole fit. The search stops when half of them have gone.
    kernel, loss, penalty, quantile, linear, domain, centers, max_centers, backend, tol, margin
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
        score is minus the loss, or minus infinity where there was no answer. A candidate that
        dropped out early has NaN in the folds that it missed, and a mean that is estimated from
        the others.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.linspace(0, 4, 20)[:, None]
    >>> fitted = KnowledgeRegressorCV("increasing(x1)").fit(X, np.tanh(X[:, 0]))
    >>> fitted.predict([[1]]).round(2)
    array([0.76])
    """

    __metadata_request__fit: ClassVar = {"groups": True}  # as scikit-learn's group splitters ask

    Cs: ArrayLike | None = None
    gammas: ArrayLike | None = None
    cv: object = 5
    n_jobs: int | None = None
    progress: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score the candidates, and fit the best to all rows.

        Parameters
        ----------
        X
            Points of shape (m, d).
        y
            Values of shape (m,).
        sample_weight
            How many rows each row counts as, in the fits and in the scores; shape (m,).
        groups
            A label for each row, for the splitter. With a number as `cv`, rows that share a label
            stay in one fold.

        Raises
        ------
        InfeasibleKnowledge
            If no candidate can meet the hard statements.
        InputError
            If a feature spans decades, and its logarithm would halve the error.
        """
        X, y, sample_weight, groups = paired(X=X, y=y, sample_weight=sample_weight, groups=groups)
        rows = self._read(X, y, sample_weight)
        table = merged(rows)
        recipe, places = self._recipe(table)
        folds = folds_of(self.cv, rows, groups)
        halfway = time.time() + recipe.remaining / 2
        # A candidate needs a score and no certificate, so no second back end gets a turn.
        backend = "interior" if self.backend == "auto" else self.backend
        tol = max(self.tol, COMPARING_TOL)
        loose = replace(recipe.settings, backend=backend, tol=tol, shadow_prices=False)
        in_folds = replace(recipe, settings=loose, deadline=halfway)
        with Parallel(self.n_jobs) as parallel:
            ladder = ladder_of(self.gammas, self.Cs, in_folds, table, folds, parallel)
            search = Search(in_folds, ladder, folds, parallel, self.progress)
            winner = search.winner(places)
        cut_short = in_folds.remaining <= 0
        if self.gammas is None and has_width(self.kernel) and self.quantile == 0.5:
            error = search.error(search.loss(winner)) * size_of_y(rows)
            refuse_decades(table, error, recipe.deadline)
        chosen = self._final_fit(recipe, rows, search, winner)
        assessment = Lazy(partial(Assessment, held_out=_held_out(search, chosen, rows)))
        self.model_ = Model(replace(self.model_._fit, assessment=assessment))
        self.cv_results_ = _results(search, chosen)
        setting = ladder.end_reached(chosen)
        if cut_short:
            warnings.warn(
                "the time limit ended the search for C and gamma, so better ones may exist",
                stacklevel=2,
            )
        elif setting:
            warnings.warn(
                f"the best {setting} is at the end of those tried, so a better one may lie "
                f"beyond; list more in {setting}s",
                stacklevel=2,
            )
        self._advise(recipe, rows, own_choice=self.Cs is None and self.gammas is None)
        return self

    def _final_fit(
        self, recipe: Recipe, rows: Rows, search: Search, winner: Candidate
    ) -> Candidate:
        """Fit all the rows. A width that met the knowledge only on the folds' meshes gives way."""
        refusals = {}
        scored = (c for c in search.trials if math.isfinite(search.loss(c)))
        for candidate in (winner, *sorted(scored, key=search.loss)):
            if candidate[:2] in refusals:
                continue
            gamma = search.ladder.gamma(candidate)
            C = search.ladder.C(candidate)
            if self.progress:
                print(f"final fit: C = {C:.3g}, gamma = {np.round(gamma, 5)}", file=sys.stderr)
            try:
                self._fit_at(recipe, rows, gamma, C)
                return candidate
            except InfeasibleKnowledge as refusal:
                refusals[candidate[:2]] = refusal
        raise refusals[winner[:2]]


def _held_out(search: Search, chosen: Candidate, rows: Rows) -> HeldOut | None:
    """Return the chosen candidate's error in the folds, if it has one in all of them."""
    loss = search.loss(chosen)
    if math.isinf(loss):
        return None
    method = f"{len(search.folds)}-fold cross-validation"
    wild = int(rows.with_weight().wild.sum())
    if wild:
        method += f", without {counted(wild, 'wild value')}"
    name = "RMSE" if search.recipe.objective.quantile == 0.5 else "pinball loss"
    return HeldOut(name, search.error(loss) * size_of_y(rows), method)


def _results(search: Search, chosen: Candidate) -> dict[str, Any]:
    """Lay the trials out as `GridSearchCV` does, in the units of y."""
    candidates = sorted(search.trials)
    ladder = search.ladder
    losses = np.array([search.losses(c) for c in candidates])
    mean = np.array([search.estimated_loss(c, chosen) for c in candidates])
    unit = search.folds[0].unit
    unit *= unit if search.recipe.objective.quantile == 0.5 else 1.0
    params = [{"C": ladder.C(c), "gamma": ladder.gamma(c)} for c in candidates]
    models = [[trial.model for trial in search.trials[c].values()] for c in candidates]
    gaps = [max((m.gap if m else math.inf for m in some), default=math.inf) for some in models]
    with np.errstate(over="ignore", invalid="ignore"):  # the square of a huge y is no float
        return {
            "params": params,
            "param_C": np.array([param["C"] for param in params]),
            "param_gamma": [param["gamma"] for param in params],
            **{f"split{k}_test_score": -unit * loss for k, loss in enumerate(losses.T)},
            "mean_test_score": -unit * mean,
            "rank_test_score": rankdata(mean, method="min").astype(int),
            "max_gap": np.array(gaps),
        }
