"""An estimator's arguments, ready to be fitted to any rows at any gamma and C."""

import math
import time
from dataclasses import dataclass, replace

from kblp._data.rows import Rows
from kblp._fitting.centers import Centers
from kblp._fitting.places import Item
from kblp._fitting.problem import Problem
from kblp._model.model import Model
from kblp._rules.binding import Domain
from kblp._solve.settings import Settings
from kblp._tuning.kernel.defaults import Gamma, kernel_of
from kblp._tuning.kernel.objective import Objective
from kblp.kernels import Kernel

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
    domain: Domain
    objective: Objective
    settings: Settings
    deadline: float

    @property
    def remaining(self) -> float:
        """The seconds left."""
        return self.deadline - time.time()

    def problem(self, table: Rows, gamma: Gamma, C: float) -> Problem:
        """State the problem on these rows."""
        return Problem(
            table.X,
            table.y,
            kernel=kernel_of(self.kernel, gamma),
            C=C,
            knowledge=self.knowledge,
            centers=self.centers(table),
            sample_weight=table.weights,
            **vars(self.objective),
            linear=self.linear,
            domain=self.domain,
            feature_names=table.names,
            standardize=isinstance(self.kernel, str),  # the user's callables get the user's units
        )

    def solve(self, problem: Problem, start: Model | None = None) -> Model:
        """Solve in the time that is left. Only the report tells of an answer that falls short."""
        seconds = None if math.isinf(self.deadline) else max(self.remaining, _INSTANT)
        return problem._solve(replace(self.settings, time_limit=seconds), start)
