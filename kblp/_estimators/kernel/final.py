"""Fit the winner of the cross-validation to all the rows, and check that it deserved to win.

The folds impose knowledge on fixed meshes. A narrow kernel in many dimensions can slip between
their points, score well, and then fit badly once the mesh is refined. So a candidate is charged
the training loss that refinement adds, and if it then trails another width, that is fitted too.
"""

import math
import sys
import warnings
from dataclasses import dataclass

import numpy as np

from kblp._estimators.kernel.base import Recipe
from kblp._estimators.kernel.defaults import Gamma
from kblp._estimators.kernel.search import Scores, loss
from kblp._estimators.kernel.table import Table
from kblp._model.model import Model
from kblp._util.errors import AccuracyWarning, InfeasibleKnowledge

_TIE = 1.03  # well within the standard error of a loss on a few hundred rows
_WORTH_A_FIT = 0.75  # a rival must be below this share of the best loss; nearer is noise


@dataclass(frozen=True, eq=False)
class Choice:
    """A model of all the rows, its settings, and its held-out loss with the charge for leaks."""

    model: Model
    gamma: Gamma
    C: float
    loss: float


def choose(
    recipe: Recipe, on_meshes: Recipe | None, table: Table, scores: Scores, progress: bool
) -> Choice:
    """Return the best fit. `on_meshes` is the folds' recipe, or None if nothing is refined."""
    choices: list[Choice] = []
    refusals = []
    for held_out, gamma, C in _best_of_each_width(scores):
        if held_out > _WORTH_A_FIT * min((choice.loss for choice in choices), default=math.inf):
            break
        if progress:
            print(f"final fit: C = {C:.3g}, gamma = {np.round(gamma, 5)}", file=sys.stderr)
        try:
            with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
                leaky = None if on_meshes is None else on_meshes.solve(table, gamma, C)
            model = recipe.solve(table, gamma, C, start=leaky)
        except InfeasibleKnowledge as refusal:
            refusals.append(refusal)
            continue
        charge = loss(model, table, recipe.quantile) - loss(leaky or model, table, recipe.quantile)
        choices.append(Choice(model, gamma, C, held_out + max(charge, 0.0)))
    if not choices:
        raise refusals[0]
    return min(choices, key=lambda choice: choice.loss)


def _best_of_each_width(scores: Scores) -> list[tuple[float, Gamma, float]]:
    """Return each width's best held-out loss, the width and its C, best first.

    Candidates that nearly tie with the winner go by C: a lower one is smoother, so it leaks less.
    """
    losses, prices = scores.losses.mean(axis=1), [C for _, C in scores.settings]
    tied = losses <= _TIE * losses.min()
    best: dict[bytes, tuple[float, Gamma, float]] = {}
    for k in np.lexsort([losses, np.where(tied, prices, np.inf)]):
        gamma, C = scores.settings[k]
        best.setdefault(np.asarray(gamma).tobytes(), (float(losses[k]), gamma, C))
    return list(best.values())
