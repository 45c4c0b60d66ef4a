"""A fold is the same problem on fewer rows."""

import numbers
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import check_consistent_length

from kblp._data.canonical import merged, size_of_y, tame
from kblp._data.rows import Rows
from kblp._model.model import Model
from kblp._tuning.kernel.defaults import Gamma
from kblp._tuning.kernel.meshes import softened
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.errors import InputError, input_errors

_DEFAULT_FOLDS = 5
_MAX_TRAINING_ROWS = 500
_MAX_TEST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to fit and rows to score.

    Attributes
    ----------
    share
        The weight of `train`, over that of all the rows.
    thinning
        The weight that `train` had before it was thinned, over what it has.
    unit
        The size of y. Errors are measured in it, so that their squares cannot overflow.
    """

    train: Rows
    test: Rows
    share: float
    thinning: float
    unit: float

    def fit(self, recipe: Recipe, gamma: Gamma, C: float, start: Model | None = None) -> Model:
        """Fit the training rows, with soft statements as strong against them as against all."""
        factor = recipe.objective.price_factor(self.thinning)
        knowledge = (softened(item, factor * self.share, self.share) for item in recipe.knowledge)
        here = replace(recipe, knowledge=tuple(knowledge))
        return here.solve(here.problem(self.train, gamma, C * factor), start)

    def loss(self, model: Model, quantile: float) -> float:
        """Return the test rows' mean squared error or, away from the median, pinball loss."""
        r = (self.test.y - model.predict(self.test.X)) / self.unit
        costs = r**2 if quantile == 0.5 else np.maximum(quantile * r, (quantile - 1) * r)
        return float(np.average(costs, weights=self.test.weights))


def folds_of(cv: object, rows: Rows, groups: ArrayLike | None) -> list[Fold]:
    """Split the rows, and thin each side so that large data cost no more to tune than small."""
    cv = _DEFAULT_FOLDS if cv is None else cv
    if isinstance(cv, numbers.Integral):  # the folds are kblp's own, so no order of rows may show
        rows, groups = _sorted(rows, groups)
    with input_errors():
        splits = list(_splitter(cv, rows, groups).split(rows.X, rows.y, groups))
    folds = []
    scored = tame(rows)
    for train_rows, test_rows in splits:
        train = merged(rows[train_rows])
        test = merged(scored[test_rows]).at_most(_MAX_TEST_ROWS)
        if len(train) and len(test):
            folds.append(fold_of(train, test, rows))
    if not folds:
        raise InputError("cv gives no split that has rows with weight on both sides")
    return folds


def fold_of(train: Rows, test: Rows, rows: Rows) -> Fold:
    """Thin the training rows of a split of `rows`."""
    some = train.at_most(_MAX_TRAINING_ROWS)
    weight = some.weights.sum()
    return Fold(
        some, test, weight / rows.weights.sum(), train.weights.sum() / weight, size_of_y(rows)
    )


def _sorted(rows: Rows, groups: ArrayLike | None) -> tuple[Rows, ArrayLike | None]:
    """Keep the rows that have weight. A splitter sorts groups itself, and other rows are merged."""
    if groups is None:
        return merged(rows), None
    with input_errors():
        check_consistent_length(rows.y, groups)
    kept = rows.weights > 0
    return rows[kept], np.asarray(groups)[kept]


def _splitter(cv: object, rows: Rows, groups: ArrayLike | None) -> KFold:
    if not isinstance(cv, numbers.Integral):
        return check_cv(cv)
    kind = KFold if groups is None else GroupKFold
    most = len(rows) if groups is None else len(np.unique(groups))
    # Tables are often sorted, so plain blocks would mislead.
    return kind(min(int(cv), max(most, 2)), shuffle=True, random_state=0)
