"""Notice a fit that is optimal and yet poor, and say what to try."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kblp._model.model import Model
from kblp._tuning.kernel.defaults import Gamma
from kblp._tuning.kernel.folds import fold_of
from kblp._tuning.kernel.process import likeliest_process
from kblp._tuning.kernel.recipe import Recipe
from kblp._tuning.kernel.table import Table
from kblp._util.errors import SolveError
from kblp._util.numerics import Array

_SMALL = 0.2  # of y's standard deviation: smaller errors call for no advice
_MULTIPLIED = 2.0
_FEWEST_ROWS = 20  # on fewer, chance alone can double an error


def advice(
    model: Model, recipe: Recipe, table: Table, gamma: Gamma, C: float, own_choice: bool
) -> Iterator[str]:
    """Yield at most one warning. `own_choice` says that kblp chose gamma and C, not the user."""
    fold = fold_of(table, table, table)
    rows = fold.train.tamed().merged()
    residuals = rows.y - model.predict(rows.X)
    if len(rows) < _FEWEST_ROWS or (error := _size(rows, residuals)) <= _SMALL * rows.scale:
        return
    binding = [s.name for s in model.report.statements if s.hard and len(s.binding)]
    if binding and recipe.remaining > 0:
        soft = (item for item in recipe.knowledge if item.nu or item.weight)
        with suppress(SolveError):
            free = fold.fit(replace(recipe, knowledge=tuple(soft)), gamma, C)
            before = _size(rows, rows.y - free.predict(rows.X))
            # A free fit may follow the noise, which sound rules are there to prevent.
            if error > _MULTIPLIED * before and error > _MULTIPLIED * _noise(rows, recipe):
                yield (
                    f"the hard knowledge {', '.join(map(repr, binding))} raised the training error "
                    f"from {before:.3g} to {error:.3g}. Either the data contradict it, or this "
                    "kernel cannot obey it and follow them. Check it, soften it with "
                    "rule(..., weight=), or try KnowledgeGAM, whose splines can bend sharply"
                )
                return
    error = rows.deviation(residuals)  # a quantile's offset is no fault
    scatter = _scatter(rows, residuals) if own_choice else math.inf
    if error > max(_MULTIPLIED * scatter, _SMALL * rows.scale):
        yield (
            f"f does not follow the data: its training error is {error:.3g}, though the errors of "
            f"neighbouring rows differ by only {scatter:.3g}. Tune C and gamma with "
            "KnowledgeRegressorCV, if you have not. If a feature spans decades, take its "
            "logarithm. If the curve has a kink or a jump, try KnowledgeGAM. Check any rules too"
        )


def _noise(rows: Table, recipe: Recipe) -> float:
    return likeliest_process(rows, recipe.deadline).noise


def _size(rows: Table, residuals: Array) -> float:
    """Return the root mean square."""
    return math.hypot(rows.deviation(residuals), np.average(residuals, weights=rows.weights))


def _scatter(rows: Table, residuals: Array) -> float:
    """Return the part of the residuals' deviation that nearest neighbours do not share."""
    points = rows.standardized(rows.X)
    first, second = np.transpose(KDTree(points).query(points, k=[1, 2])[1])
    other = np.where(first == np.arange(len(rows)), second, first)  # equal points come in any order
    return rows.deviation(residuals - residuals[other]) / math.sqrt(2)
