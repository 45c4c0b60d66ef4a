"""What a back end is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from numbers import Real
from time import perf_counter
from typing import ClassVar, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, require_linear
from kblp_backends.solution import Solution, Status

# A reduced cost of the wrong sign enters the duality gap times the width of its variable's box.
# With boxes 1e6 wide, the solvers' usual 1e-7 left relative gaps of 1e-3.
DUAL_TOLERANCE = 1e-9
# When the row duals are huge, rounding alone exceeds that, and HiGHS gives no answer.
FALLBACK_TOLERANCE = 1e-6
# The longest single wait, in seconds. On Windows, Ctrl-C is noticed only between waits.
POLL = 0.1
OUT_OF_TIME = Solution(Status.TIME_LIMIT, message="Time limit reached")

Timed = tuple[Solution, float]
"""An answer, and the seconds spent in the solver."""


@runtime_checkable
class Backend(Protocol):
    """Anything that solves a `LinearProgram`."""

    def solve(
        self,
        lp: LinearProgram,
        *,
        time_limit: float | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Solution:
        """Solve `lp`, giving the solver `time_limit` seconds and its own `options`."""


class BuiltInBackend(ABC):
    """The part that the registered back ends share. They hold no state.

    Attributes
    ----------
    name : str
        Its name in the registry.
    form : {"primal", "dual"}
        The form of kblp's program on which the solver is fastest and right.
    quadratic : bool
        Whether it takes a program that has a `Q`.
    fallback : mapping
        Options for a second try after a failure, unless the caller has set one of them.
    """

    name: ClassVar[str]
    form: ClassVar[Literal["primal", "dual"]]
    quadratic: ClassVar[bool] = False
    fallback: ClassVar[Mapping[str, object]]

    def solve(
        self,
        lp: LinearProgram,
        *,
        time_limit: float | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Solution:
        """Solve a linear program, or a quadratic one if `quadratic` is true.

        Parameters
        ----------
        lp : LinearProgram
        time_limit : float, optional
            Seconds on the clock for the whole call, hand-over included.
        options : mapping, optional
            The solver's own options, which override the back end's settings.

        Raises
        ------
        InputError
            For a negative time limit, an option that the solver refuses, or a quadratic program
            that it cannot take.
        """
        limit = inf if time_limit is None else time_limit
        if not isinstance(limit, Real) or not float(limit) >= 0:
            raise InputError(f"time_limit is {limit!r}; give a number of seconds >= 0, or None.")
        if not isinstance(options, Mapping | None):
            raise InputError(f"options is {options!r}; give a dict from option name to value.")
        if not self.quadratic:
            require_linear(lp, f"The back end {self.name!r}")
        start = perf_counter()
        deadline, options = start + float(limit), options or {}
        # Free rows get no further: HiGHS before 1.16 misplaces other rows' bounds beside one.
        bounded = bounded_rows(lp)
        lp = lp if bounded.all() else _only_rows(lp, bounded)
        solution, solving = self._solve(lp, deadline, options)
        if solution.status is Status.FAILED and self.fallback.keys().isdisjoint(options):
            solution, more = self._solve(lp, deadline, {**self.fallback, **options})
            solving += more
        solution = with_free_rows(solution, bounded)
        hand_over = perf_counter() - start - solving
        return replace(solution, seconds={"hand-over": hand_over, "solve": solving})

    @abstractmethod
    def version(self) -> str | None:
        """Return the solver's version, or None if it is not installed."""

    @abstractmethod
    def _solve(self, lp: LinearProgram, deadline: float, options: Mapping[str, object]) -> Timed:
        """Solve `lp`, which has no free rows, before `perf_counter` reaches `deadline`."""


def seconds_until(deadline: float) -> float:
    """Return the time that is left, or 0."""
    return max(deadline - perf_counter(), 0.0)


def bounded_rows(lp: LinearProgram) -> NDArray[np.bool_]:
    """Mark the rows that have a bound. The others are free."""
    return np.isfinite(lp.row_lower) | np.isfinite(lp.row_upper)


def with_free_rows(solution: Solution, bounded: NDArray[np.bool_]) -> Solution:
    """Give a dual of 0 to each free row, which the solver never saw."""
    if solution.duals is None:
        return solution
    duals = np.zeros(len(bounded))
    duals[bounded] = solution.duals
    return replace(solution, duals=duals)


def _only_rows(lp: LinearProgram, kept: NDArray[np.bool_]) -> LinearProgram:
    lower, upper = lp.row_lower[kept], lp.row_upper[kept]
    return replace(lp, A=lp.A[np.flatnonzero(kept)], row_lower=lower, row_upper=upper, rows={})
