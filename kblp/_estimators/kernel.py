"""What the three kernel estimators share: checking rows, one solve, and evaluating f."""

import math
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.canonical import merged
from kblp._data.reader import read_rows
from kblp._data.rows import Rows
from kblp._estimators.base import Estimator
from kblp._fitting.centers import MAX_CENTERS, centers_of
from kblp._fitting.fitter import warn_if_short
from kblp._fitting.places import Place, place
from kblp._model.model import Model
from kblp._solve.settings import Settings
from kblp._tuning.kernel.defaults import Gamma, gamma_of
from kblp._tuning.kernel.meshes import margin_of
from kblp._tuning.kernel.objective import Objective
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.numerics import Array, as_positive, outside
from kblp.kernels import Kernel


@dataclass(eq=False, repr=False, kw_only=True)
class KernelEstimator(Estimator):
    """The base of the three. Each documents the arguments."""

    kernel: str | Kernel = "rbf"
    linear: bool = True
    centers: str | ArrayLike = "auto"
    max_centers: int = MAX_CENTERS
    margin: str | float = "auto"

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Read the training rows, and record the features that they have."""
        return read_rows(*self._arguments(X, y, sample_weight=sample_weight), numeric=True)

    def _objective(self) -> Objective:
        """Return what is minimised."""
        raise NotImplementedError

    def _recipe(self, table: Rows) -> tuple[Recipe, list[Place]]:
        """Start the clock, and find the regions of the knowledge."""
        limit = math.inf if self.time_limit is None else as_positive(self.time_limit, "time_limit")
        deadline = time.time() + limit
        places = place(self.knowledge, self.domain, table)
        objective = self._objective()
        recipe = Recipe(
            knowledge=tuple(each.item for each in places),
            kernel=self.kernel,
            centers=centers_of(self.centers, self.max_centers, places, table, objective.penalty),
            linear=self.linear,
            domain=self.domain,
            objective=objective,
            settings=Settings(self.backend, tol=self.tol, margin=margin_of(self.margin, places)),
            deadline=deadline,
        )
        return recipe, places

    def _fit_once(self, rows: Rows, gamma: str | ArrayLike, C: str | float) -> Recipe:
        """Fit at given settings, and return the rest of them."""
        table = merged(rows)
        recipe, _ = self._recipe(table)
        width = gamma_of(gamma, table)
        price = recipe.objective.price_of(C, self.kernel, width, table)
        self._fit_at(recipe, rows, width, price)
        return recipe

    def _fit_at(self, recipe: Recipe, rows: Rows, gamma: Gamma, C: float) -> None:
        """Solve, and set the fitted attributes. The model gets the rows as the user gave them."""
        self._record = recipe.problem(merged(rows), gamma, C)
        model = recipe.solve(self._record)
        warn_if_short(model.report, stacklevel=4)
        self.model_ = Model(
            replace(model._fit, target_name=rows.target_name, rows=rows.with_weight())
        )
        self.gamma_ = gamma
        self.C_ = C
        self._unwarned = [model._fit.imposed_box]  # a list, as predict may set no attribute

    def _read_solution(self, path: Path) -> None:
        """Take an outside solver's answer to the fit's program in place of the fit's own."""
        own = self.model_._fit
        outside = self._record.read_solution(path, tol=self.tol)._fit
        kept = {name: getattr(own, name) for name in ("target_name", "rows", "assessment")}
        self.model_ = Model(replace(outside, **kept))

    def _f(self, X: ArrayLike) -> Array:
        """Evaluate f, and warn of the first point that is outside the box of the knowledge."""
        self._check_columns(X)
        points = self.model_._fit.points(X)
        for box in self._unwarned:
            if box is not None and outside(points, box).any():
                self._unwarned.clear()
                row, axis = np.argwhere(outside(points, box))[0]
                warnings.warn(
                    f"X has {self.model_.feature_names[axis]} = {points[row, axis]:g} in row {row},"
                    f" outside the domain on which the knowledge was imposed, [{box[axis, 0]:g}, "
                    f"{box[axis, 1]:g}]. Hard rules on values, and hard shapes with no condition, "
                    "still hold there, but other rules may not. To cover such points, fit with a "
                    "wider domain. This is said once per fit.",
                    stacklevel=3,
                )
        return self.model_.predict(points)
