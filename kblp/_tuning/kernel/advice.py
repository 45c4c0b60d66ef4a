"""Notice a fit that is optimal and yet poor, and say what to try."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kblp._data.canonical import merged, size_of_y, standardized, tame
from kblp._data.rows import Rows, moments_of
from kblp._model.model import Model
from kblp._tuning.kernel.defaults import Gamma
from kblp._tuning.kernel.folds import fold_of
from kblp._tuning.kernel.process import likeliest_process
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.errors import InputError, SolveError
from kblp._util.numerics import Array
from kblp._util.wording import quoted

_SMALL = 0.2  # of y's standard deviation: smaller errors call for no advice
_MULTIPLIED = 2.0
_FEWEST_ROWS = 20  # on fewer, chance alone can double an error
_DECADES = 300.0  # a feature spans decades if its ninth decile is over so many times its first
_SLIGHT = 0.05  # of y's standard deviation: a smaller error is no reason to refuse a fit


def advice(
    model: Model, recipe: Recipe, table: Rows, gamma: Gamma, C: float, own_choice: bool
) -> Iterator[str]:
    """Yield at most one warning. `own_choice` says that kblp chose gamma and C, not the user."""
    fold = fold_of(table, table, table)
    rows = merged(tame(fold.train))
    residuals = rows.y - model.predict(rows.X)
    error = _size(rows, residuals)
    if len(rows) < _FEWEST_ROWS or error <= _SMALL * size_of_y(rows):
        return
    binding = [s.name for s in model.report.statements if s.hard and len(s.binding)]
    if binding and recipe.remaining > 0:
        soft = (item for item in recipe.knowledge if item.nu or item.weight)
        with suppress(SolveError):
            free = fold.fit(replace(recipe, knowledge=tuple(soft)), gamma, C)
            before = _size(rows, rows.y - free.predict(rows.X))
            # A free fit may follow the noise, which sound rules are there to prevent.
            if (
                error > _MULTIPLIED * before
                and error > _MULTIPLIED * likeliest_process(rows, recipe.deadline).noise
            ):
                yield (
                    f"the hard knowledge {quoted(binding)} raised the training error "
                    f"from {before:.3g} to {error:.3g}. Either the data contradict it, or this "
                    "kernel cannot obey it and follow them. Check it, soften it with "
                    "rule(..., weight=), or try KnowledgeGAM, whose splines can bend sharply"
                )
                return
    error = _deviation(rows, residuals)  # a quantile's offset is no fault
    scatter = _scatter(rows, residuals) if own_choice else math.inf
    if error > max(_MULTIPLIED * scatter, _SMALL * size_of_y(rows)):
        yield (
            f"f does not follow the data: its training error is {error:.3g}, though the errors of "
            f"neighbouring rows differ by only {scatter:.3g}. Tune C and gamma with "
            "KnowledgeRegressorCV, if you have not. If a feature spans decades, take its "
            "logarithm. If the curve has a kink or a jump, try KnowledgeGAM. Check any rules too"
        )


def refuse_decades(table: Rows, error: float, deadline: float) -> None:
    """Refuse features that span decades, if their logarithms would halve a held-out `error`.

    No one width suits such a feature: a kernel is too wide for its small values, or too narrow for
    its large ones.
    """
    logged = table.X.copy()
    names = []
    for j, x in enumerate(table.X.T):
        if x.min() >= 0 and np.count_nonzero(x) >= _FEWEST_ROWS:
            low, high = np.quantile(x[x > 0], [0.1, 0.9])
            if high / _DECADES > low:
                logged[:, j] = np.log(x + x[x > 0].min())
                names.append(table.names[j])
    if not (names and _SLIGHT * size_of_y(table) < error < math.inf):
        return
    noise = likeliest_process(replace(table, X=logged), deadline).noise
    if error > _MULTIPLIED * noise and time.time() < deadline:
        raise InputError(
            f"the values of {quoted(names)} span decades, which no one width of a kernel suits: "
            f"the best has a held-out error of {error:.3g}, where {noise:.3g} is within reach. "
            "Take the logarithm, in the rules too, or use KnowledgeGAM, which finds a scale by "
            "itself. To fit these values as they are, list the gammas to try"
        )


def _deviation(rows: Rows, values: Array) -> float:
    return float(moments_of(values, rows.weights)[1])


def _size(rows: Rows, residuals: Array) -> float:
    """Return the root mean square."""
    return math.hypot(*moments_of(residuals, rows.weights))


def _scatter(rows: Rows, residuals: Array) -> float:
    """Return the part of the residuals' deviation that nearest neighbours do not share."""
    points = standardized(rows, rows.X)
    first, second = np.transpose(KDTree(points).query(points, k=[1, 2])[1])
    other = np.where(first == np.arange(len(rows)), second, first)  # equal points come in any order
    return _deviation(rows, residuals - residuals[other]) / math.sqrt(2)
