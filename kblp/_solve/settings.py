"""The arguments of a solve, checked."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from kblp._program.editing import Edit
from kblp._solve.dense.solvers import General, solvers_for
from kblp._solve.run import DenseSolver, Log, Run
from kblp._util.errors import InputError
from kblp._util.numerics import as_number, as_positive
from kblp_backends import Backend

_METHODS = ("auto", "direct", "working-set")
COMPARING_TOL = 1e-4  # of a fit that is only compared with others: far below a score's noise


@dataclass(frozen=True)
class Settings:
    """As in `Problem.solve`. A fit that only scores a setting needs no `shadow_prices`."""

    backend: str | Backend = "auto"
    method: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    progress: bool = False
    options: Mapping[str, object] | None = None
    margin: float = 0.0
    shadow_prices: bool = True
    edit: Edit | None = None

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise InputError(f"method must be one of {_METHODS}, not {self.method!r}")
        if as_positive(self.tol, "tol") >= 1:
            raise InputError(f"tol is relative, so it must be below 1, not {self.tol}")
        if not 0 <= as_number(self.margin, "margin") < 1:
            raise InputError(f"margin is relative, so it must lie in [0, 1), not {self.margin}")
        if self.time_limit is not None:
            as_positive(self.time_limit, "time_limit")
        if self.edit is not None and not callable(self.edit):
            raise InputError(f"edit must be a function of the program, not {self.edit!r}")
        if self.edit is not None and self.method == "working-set":
            raise InputError('an edit gets the whole program, so leave out method="working-set"')

    def begin(self, quadratic: bool) -> tuple[Run, list[DenseSolver]]:
        """Start the clock. Return the run, and the solvers to try if its own fails."""
        backend = "highs" if self.edit and self.backend == "auto" else self.backend
        solver, *fallbacks = solvers_for(backend, self.options, quadratic)
        if self.edit and not isinstance(solver, General):
            raise InputError(
                f"an edit needs a general back end, which {solver.name!r} is not; leave backend out"
            )
        deadline = time.monotonic() + (self.time_limit or math.inf)
        shadow_prices = self.shadow_prices and not self.edit
        chosen = self.method, self.tol, deadline, self.margin, shadow_prices
        return Run(solver, *chosen, Log(self.progress)), fallbacks
