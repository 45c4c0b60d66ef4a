"""An estimator's arguments, ready to be fitted to any rows at any gamma and C."""

import math
import time
import warnings
from dataclasses import dataclass

from kblp import _setup
from kblp._estimators.kernel.defaults import Gamma, kernel_of
from kblp._estimators.kernel.placement import Centers, Item
from kblp._estimators.kernel.table import Table
from kblp._function.kernel_calls import Kernel
from kblp._model.model import Model
from kblp._problem import Problem
from kblp._util.errors import AccuracyWarning
from kblp_backends import Backend

_INSTANT = 1e-3  # seconds: the limit of a solve that begins late, so that it reports the delay


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything that makes and solves a `Problem`, but the rows, gamma and C.

    It is what workers receive, so `deadline` is on the clock that machines share, `time.time`.
    """

    knowledge: tuple[Item, ...]
    kernel: str | Kernel
    centers: Centers
    linear: bool
    domain: _setup.Domain
    backend: str | Backend
    tol: float
    margin: float
    deadline: float
    quantile: float = 0.5
    kind: type[Problem] = Problem

    @property
    def remaining(self) -> float:
        """The seconds left."""
        return self.deadline - time.time()

    def problem(self, table: Table, gamma: Gamma, C: float) -> Problem:
        """State the problem on these rows."""
        return self.kind(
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

    def solve(self, problem: Problem, start: Model | None = None) -> Model:
        """Solve in the time that is left."""
        seconds = None if math.isinf(self.deadline) else max(self.remaining, _INSTANT)
        return problem.solve(
            self.backend, tol=self.tol, margin=self.margin, start=start, time_limit=seconds
        )

    def trial(self, table: Table, gamma: Gamma, C: float, start: Model | None = None) -> Model:
        """Fit a model that is only to be scored, so that its gap is no cause for a warning."""
        with warnings.catch_warnings(action="ignore", category=AccuracyWarning):
            return self.solve(self.problem(table, gamma, C), start)
