"""Cross-validate every pair of a kernel width and a price C."""

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import mean_pinball_loss, mean_squared_error
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.parallel import Parallel, delayed

from kblp._estimators.kernel.base import Recipe
from kblp._estimators.kernel.defaults import Gamma, gamma_of, has_width, price_of
from kblp._estimators.kernel.table import Table, at_most, input_errors
from kblp._estimators.kernel.widths import feature_gammas
from kblp._model.model import Model
from kblp._util.errors import AccuracyWarning, InfeasibleKnowledge, InputError, SolveError
from kblp._util.inputs import Array, as_floats, as_positive

_MAX_TRAINING_ROWS, _MAX_TEST_ROWS = 500, 5000
# On 30 to 60 rows, ladders three times as fine chose no better.
_PRICE_FACTORS = np.geomspace(1 / 16, 512, 6)  # times the default C
_SHARED_FACTORS = (0.25, 2.0)  # times "scale"
# Times the Gaussian process's γ. Its samples are sums of bumps with twice that γ.
_OWN_FACTORS = (1.0, 3.0)


@dataclass(frozen=True, eq=False)
class Fold:
    """One split. A C that suits all the rows suits `train` when multiplied by `price_factor`."""

    train: Table
    test: Table
    price_factor: float


@dataclass(frozen=True, eq=False)
class Width:
    """A candidate γ: `factor` itself, or that times the widths which the training rows suggest."""

    factor: Gamma
    learned: bool = False

    def gamma(self, suggested: Array | None) -> Gamma:
        """Return γ, given the rows' suggestion."""
        return self.factor * suggested if self.learned and suggested is not None else self.factor


@dataclass(frozen=True, eq=False)
class Scores:
    """The candidates, with their held-out losses and duality gaps; both (candidates, folds).

    A candidate that had no answer in a fold has an infinite loss there.
    """

    settings: list[tuple[Gamma, float]]
    losses: Array
    gaps: Array


def folds_of(cv: object, rows: Table) -> list[Fold]:
    """Split the rows, and thin each side so that large data cost no more to tune than small."""
    with input_errors():
        if isinstance(cv, int):  # tables are often sorted, so plain blocks would mislead
            cv = KFold(min(cv, max(len(rows), 2)), shuffle=True, random_state=0)
        splits = list(check_cv(cv).split(rows.X, rows.y))
    folds = []
    for split in splits:
        train, test = (rows[side].merged() for side in split)
        if len(train) and len(test):
            some = train[at_most(_MAX_TRAINING_ROWS, len(train))]
            factor = math.sqrt(train.weights.sum() / some.weights.sum())
            folds.append(Fold(some, test[at_most(_MAX_TEST_ROWS, len(test))], factor))
    if not folds:
        raise InputError("cv gives no split that has rows with weight on both sides")
    return folds


def widths_of(gammas: Any, recipe: Recipe, table: Table) -> list[Width]:
    """Return the widths to try: the user's, or a general ladder."""
    if gammas is not None:
        several = isinstance(gammas, list | tuple) or np.ndim(gammas)
        given = list(gammas) if several else [gammas]
        if not given:
            raise InputError("gammas is empty; leave it out to have the widths chosen")
        return [Width(gamma_of(gamma, table)) for gamma in given]
    scale = gamma_of("scale", table)
    if not has_width(recipe.kernel):
        return [Width(scale)]
    shared = [Width(factor * scale) for factor in _SHARED_FACTORS]
    own = [Width(factor, learned=True) for factor in _OWN_FACTORS]
    return shared + own * (recipe.kernel == "rbf")


def search(
    recipe: Recipe,
    table: Table,
    folds: Sequence[Fold],
    widths: Sequence[Width],
    Cs: ArrayLike | None,
    n_jobs: int | None,
    progress: bool,
) -> Scores:
    """Score every candidate in every fold. One job is one fold's path along C, for one width."""
    with warnings.catch_warnings(), Parallel(n_jobs, return_as="generator") as parallel:
        # A candidate needs a score, not a certificate. Its gap is recorded instead.
        warnings.simplefilter("ignore", AccuracyWarning)
        # Each fold learns its own widths, or their scores would flatter them.
        tables = [table, *(fold.train for fold in folds)]
        whole, *by_fold = (
            parallel(delayed(feature_gammas)(rows) for rows in tables)
            if any(width.learned for width in widths)
            else [None] * len(tables)
        )
        gammas = [width.gamma(whole) for width in widths]
        prices = [_prices(Cs, recipe, gamma, table) for gamma in gammas]
        jobs = [
            delayed(_path)(recipe, fold, width.gamma(suggested), path)
            for width, path in zip(widths, prices, strict=True)
            for fold, suggested in zip(folds, by_fold, strict=True)
        ]
        results = []
        for result in parallel(jobs):
            results.append(result)
            if progress:
                print(f"cross-validation: {len(results)} of {len(jobs)} paths", file=sys.stderr)
    by_width = np.reshape(results, (len(widths), len(folds), -1, 2))
    losses, gaps = by_width.transpose(3, 0, 2, 1).reshape(2, -1, len(folds))
    settings = [(gamma, C) for gamma, path in zip(gammas, prices, strict=True) for C in path]
    return Scores(settings, losses, gaps)


def _prices(Cs: ArrayLike | None, recipe: Recipe, gamma: Gamma, table: Table) -> list[float]:
    if Cs is None:
        Cs = _PRICE_FACTORS * price_of("auto", recipe.kernel, gamma, table)
    if not (given := as_floats(Cs, "Cs")).size:
        raise InputError("Cs is empty; leave it out to have C chosen")
    return sorted(as_positive(C, "Cs") for C in given.flat)


def _path(recipe: Recipe, fold: Fold, gamma: Gamma, Cs: Sequence[float]) -> Array:
    """Return the held-out loss and the duality gap at each C; shape (len(Cs), 2)."""
    results, model = np.full((len(Cs), 2), np.inf), None
    for k, C in enumerate(Cs):
        try:
            model = recipe.solve(fold.train, gamma, C * fold.price_factor, start=model)
        except InfeasibleKnowledge:
            break  # C has no say in what can be met
        except SolveError:
            continue
        results[k] = loss(model, fold.test, recipe.quantile), model.gap
    return results


def loss(model: Model, test: Table, quantile: float) -> float:
    """Return the mean squared error or, away from the median, the mean pinball loss."""
    predicted = model.predict(test.X)
    if quantile == 0.5:
        return float(mean_squared_error(test.y, predicted, sample_weight=test.weights))
    return float(mean_pinball_loss(test.y, predicted, sample_weight=test.weights, alpha=quantile))
