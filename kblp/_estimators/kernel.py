"""What the three estimators share: checking rows, one solve, and evaluating f."""

import math
import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from kblp._data.arrays import as_floats, column_names, target_name
from kblp._data.columns import frame_of, level_text
from kblp._data.features import require_unicode
from kblp._data.pairing import paired
from kblp._fitting.problem import Problem
from kblp._model.model import Model
from kblp._rules.binding import Domain, KnowledgeList, feature_names_of, weights_of
from kblp._solve.settings import Settings
from kblp._tuning.kernel.defaults import Gamma, gamma_of
from kblp._tuning.kernel.objective import Objective
from kblp._tuning.kernel.placement import Placed, centers_of, margin_of, place
from kblp._tuning.kernel.recipe import Recipe
from kblp._tuning.kernel.table import Table
from kblp._util.errors import input_errors
from kblp._util.numerics import Array, as_positive, require_finite
from kblp.kernels import Kernel
from kblp_backends import Backend


class KnowledgeEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Each subclass documents and stores the arguments."""

    knowledge: KnowledgeList
    kernel: str | Kernel
    linear: bool
    domain: Domain
    centers: str | ArrayLike
    max_centers: int
    backend: str | Backend
    tol: float
    margin: str | float
    time_limit: float | None

    def _checked(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Table:
        """Check the training rows, and record the features that they have."""
        X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
        X = _numeric(X)
        with input_errors():
            points = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
            if y is None:  # scikit-learn's checks look for these words
                raise ValueError("fit requires y to be passed, but the target y is None")
            values = column_or_1d(y, warn=True)
            check_consistent_length(points, values)
        weights = weights_of(sample_weight, len(points))
        with input_errors():  # a row without weight may hold anything
            assert_all_finite(points[weights > 0], input_name="X")
        targets = np.zeros(len(points))
        targets[weights > 0] = self._targets(values[weights > 0])
        return Table(
            points,
            require_finite(targets, "y"),
            weights,
            feature_names_of(X, None, points.shape[1]),
            target_name(y),
        )

    def _targets(self, y: Any) -> Array:
        """Return the numbers that f is fitted to; shape (m,)."""
        return as_floats(y, "y")

    def _objective(self) -> Objective:
        """Return what is minimised."""
        raise NotImplementedError

    def _recipe(self, rows: Table, table: Table) -> tuple[Recipe, Placed]:
        """Start the clock, and find the regions of the knowledge. `table` is the rows, merged."""
        limit = math.inf if self.time_limit is None else as_positive(self.time_limit, "time_limit")
        deadline = time.time() + limit
        placed = place(self.knowledge, self.domain, table, rows.prescaled)
        recipe = Recipe(
            knowledge=placed.knowledge,
            kernel=self.kernel,
            centers=centers_of(self.centers, self.max_centers, placed, table, self._objective()),
            linear=self.linear,
            domain=self.domain,
            objective=self._objective(),
            settings=Settings(self.backend, tol=self.tol, margin=margin_of(self.margin, placed)),
            deadline=deadline,
        )
        return recipe, placed

    def _fit_once(
        self, rows: Table, gamma: str | ArrayLike, C: str | float
    ) -> tuple[Recipe, Problem]:
        """Fit at given settings, and return what was solved."""
        table = rows.merged()
        recipe, width = self._recipe(rows, table)[0], gamma_of(gamma, table)
        price = recipe.objective.price_of(C, self.kernel, width, table)
        problem = recipe.problem(table, width, price)
        self._keep(recipe.solve(problem), rows, width, price)
        return recipe, problem

    def _keep(self, model: Model, rows: Table, gamma: Gamma, C: float, **extras: Any) -> None:
        """Set the fitted attributes. The model gets back the rows as the user gave them."""
        kept = rows[rows.weights > 0]
        extras |= {"data": (kept.X, kept.y), "weights": kept.weights}
        classes = tuple(map(level_text, getattr(self, "classes_", ())))
        fit = replace(model._fit, target_name=rows.target_name, classes=classes, **extras)
        self.model_ = Model(fit)
        self.gamma_, self.C_ = gamma, C
        self._fence = _Fence(model._fit.imposed_box, rows.feature_names)

    def _f(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "model_")
        with input_errors():
            points = validate_data(self, _numeric(X), dtype=np.float64, reset=False)
        self._fence.check(points)
        return self.model_.predict(points)


def _numeric(X: ArrayLike) -> ArrayLike:
    """Turn a DataFrame of any library into one of floats, or name the column that is none."""
    if frame_of(X) is None:
        return X
    names = column_names(X)
    for name in names or ():
        require_unicode(name, "the feature's name")
    return pd.DataFrame(as_floats(X, "X"), columns=names)


@dataclass(eq=False)
class _Fence:
    """Warns the first time that a point is outside a box (d, 2), and then drops the box."""

    box: Array | None
    feature_names: tuple[str, ...]

    def check(self, points: Array) -> None:
        if (box := self.box) is None:
            return
        outside = (points < box[:, 0]) | (points > box[:, 1])
        if outside.any():
            self.box = None
            row, axis = np.argwhere(outside)[0]
            warnings.warn(
                f"X has {self.feature_names[axis]} = {points[row, axis]:g} in row {row}, outside "
                f"the domain on which the knowledge was imposed, [{box[axis, 0]:g}, "
                f"{box[axis, 1]:g}]. Hard rules on values, and hard shapes with no condition, "
                "still hold there, but other rules may not. To cover such points, fit with a "
                "wider domain. This is said once per fit.",
                stacklevel=4,
            )
