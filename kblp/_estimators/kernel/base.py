"""What the three estimators share: checking rows, one solve, and evaluating f."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from kblp import _setup
from kblp._estimators.kernel.defaults import Gamma, gamma_of, kernel_of, price_of
from kblp._estimators.kernel.placement import Centers, Placed, centers_of, margin_of, place
from kblp._estimators.kernel.table import Table, input_errors
from kblp._function.kernel_calls import Kernel
from kblp._model.model import Model
from kblp._problem import Problem
from kblp._util.inputs import Array, as_floats
from kblp_backends import Backend


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything that makes a `Problem` but the rows, gamma and C. It is what workers receive."""

    problem: type[Problem]
    knowledge: _setup.KnowledgeList
    kernel: str | Kernel
    centers: Centers
    quantile: float
    linear: bool
    domain: _setup.Domain
    backend: str | Backend
    tol: float
    margin: float

    def solve(self, table: Table, gamma: Gamma, C: float, start: Model | None = None) -> Model:
        """Fit the rows."""
        return self.solved(table, gamma, C, start)[1]

    def solved(
        self, table: Table, gamma: Gamma, C: float, start: Model | None = None
    ) -> tuple[Problem, Model]:
        """Fit the rows, and return the problem too, with its meshes as the solve left them."""
        problem = self.problem(
            table.X,
            table.y,
            kernel=kernel_of(self.kernel, gamma),
            C=C,
            knowledge=self.knowledge,
            centers=self.centers(table),
            sample_weight=table.weights,
            quantile=self.quantile,
            linear=self.linear,
            domain=self.domain,
            feature_names=table.feature_names,
            standardize=isinstance(self.kernel, str),  # the user's callables get the user's units
        )
        return problem, problem.solve(self.backend, tol=self.tol, margin=self.margin, start=start)


class KnowledgeEstimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Each subclass documents and stores the arguments."""

    knowledge: _setup.KnowledgeList
    kernel: str | Kernel
    linear: bool
    domain: _setup.Domain
    centers: str | ArrayLike
    max_centers: int
    backend: str | Backend
    tol: float
    margin: str | float

    def _checked(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Table:
        """Check the training rows, and record the features that they have."""
        with input_errors():
            points, values = validate_data(self, X, y, dtype=np.float64)
        return Table(
            points,
            self._targets(values),
            _setup.weights_of(sample_weight, len(points)),
            _setup.names_of(X, None, points.shape[1]),
            name if isinstance(name := getattr(y, "name", None), str) else "y",
        )

    def _targets(self, y: Any) -> Array:
        """Return the numbers that f is fitted to; shape (m,)."""
        return as_floats(y, "y")

    def _fit_once(
        self,
        rows: Table,
        gamma: str | ArrayLike,
        C: str | float,
        quantile: float = 0.5,
        problem: type[Problem] = Problem,
    ) -> Problem:
        """Fit at given settings, and return the problem that was solved."""
        table = rows.merged()
        width = gamma_of(gamma, table)
        price = price_of(C, self.kernel, width, table)
        recipe = self._recipe(table, place(self.knowledge, self.domain, table), quantile, problem)
        solved, model = recipe.solved(table, width, price)
        self._keep(model, rows, width, price)
        return solved

    def _recipe(
        self, table: Table, placed: Placed, quantile: float, problem: type[Problem] = Problem
    ) -> Recipe:
        return Recipe(
            problem,
            placed.knowledge,
            self.kernel,
            centers_of(self.centers, self.max_centers, placed, table),
            quantile,
            self.linear,
            self.domain,
            self.backend,
            self.tol,
            margin_of(self.margin, placed),
        )

    def _keep(self, model: Model, rows: Table, gamma: Gamma, C: float) -> None:
        """Set the fitted attributes. The model gets back the rows as the user gave them."""
        data = rows.X.copy(), rows.y.copy()
        self.model_ = Model(replace(model._fit, target_name=rows.target_name, data=data))
        self.gamma_, self.C_ = gamma, C
        self._fence = _Fence(model._fit.imposed_box, rows.feature_names)

    def _f(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "model_")
        with input_errors():
            points = validate_data(self, X, dtype=np.float64, reset=False)
        self._fence.check(points)
        return self.model_.predict(points)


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
                f"{box[axis, 1]:g}]. It may not hold there; to cover such points, fit with a "
                "wider domain. This is said once per fit.",
                stacklevel=4,
            )
