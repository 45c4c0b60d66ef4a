"""What a back end is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from time import perf_counter
from typing import Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from scipy import sparse

from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, require_linear
from kblp_backends.solution import Solution, Status

# A reduced cost of the wrong sign enters the duality gap times the width of its variable's box.
# With boxes 1e6 wide, the solvers' usual 1e-7 left relative gaps of 1e-3.
DUAL_TOLERANCE = 1e-9
# The longest single wait, in seconds. On Windows, Ctrl-C is noticed only between waits.
POLL = 0.1
OUT_OF_TIME = Solution(Status.TIME_LIMIT, message="Time limit reached")
_ONE = np.ones(1)
# Minimise x with x = 1: a program on which to try a user's options.
TRIVIAL = LinearProgram(_ONE, sparse.eye_array(1, format="csr"), _ONE, _ONE, 0 * _ONE, 2 * _ONE)

Options: TypeAlias = Mapping[str, object]


@dataclass
class Stopwatch:
    """The time of one call: its `deadline` by `perf_counter`, and the seconds in the solver."""

    deadline: float = inf
    in_solver: float = 0.0

    @property
    def remaining(self) -> float:
        """The seconds that are left, or 0."""
        return max(self.deadline - perf_counter(), 0.0)

    @contextmanager
    def solving(self) -> Iterator[None]:
        """Count a block's time as the solver's. All other time is the hand-over's."""
        start = perf_counter()
        yield
        self.in_solver += perf_counter() - start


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

    name: str
    form: Literal["primal", "dual"]
    quadratic: bool = False
    fallback: Options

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
        return self._timed(self._solve, lp, time_limit, options)

    def _timed(
        self,
        attempt: Callable[[LinearProgram, Stopwatch, Options], Solution],
        lp: LinearProgram,
        time_limit: float | None,
        options: Options | None,
    ) -> Solution:
        """Check the arguments, make the attempt, and if it fails try the `fallback`."""
        limit = inf if time_limit is None else time_limit
        if not isinstance(limit, Real) or not float(limit) >= 0:
            raise InputError(f"time_limit is {limit!r}; give a number of seconds >= 0, or None.")
        if not isinstance(options, Mapping | None):
            raise InputError(f"options is {options!r}; give a dict from option name to value.")
        if not self.quadratic:
            require_linear(lp, f"The back end {self.name!r}")
        start = perf_counter()
        watch = Stopwatch(start + float(limit))
        options = options or {}
        solution = self._confirmed(attempt(lp, watch, options), lp, watch, options)
        may_retry = self.fallback and self.fallback.keys().isdisjoint(options)
        if solution.status is Status.FAILED and may_retry:
            options = {**self.fallback, **options}
            solution = self._confirmed(self._solve(lp, watch, options), lp, watch, options)
        hand_over = perf_counter() - start - watch.in_solver
        return replace(solution, seconds={"hand-over": hand_over, "solve": watch.in_solver})

    def _confirmed(
        self, found: Solution, lp: LinearProgram, watch: Stopwatch, options: Options
    ) -> Solution:
        """Test a claim that there is no optimum, by looking for any point of the program.

        CBC and Clarabel call a feasible program infeasible beside a huge cost, and HiGHS's interior
        point does if the answer is huge. Several solvers say "unbounded" before they know that
        there is a point. So the search has no costs, and uses the `fallback`'s method.
        """
        if found.status not in (Status.INFEASIBLE, Status.UNBOUNDED):
            return found
        search = self._solve(replace(lp, c=0 * lp.c, Q=None), watch, {**self.fallback, **options})
        if search.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            return replace(search, status=Status.INFEASIBLE)
        if search.status is not Status.OPTIMAL:
            return search
        if found.status is Status.INFEASIBLE:
            return Solution(
                Status.FAILED,
                message=f"{found.message}, but a search without the costs finds a point",
            )
        return found

    @abstractmethod
    def version(self) -> str | None:
        """Return the solver's version, or None if it is not installed."""

    @abstractmethod
    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        """Solve `lp` in the time that remains, and run the solver inside ``watch.solving()``."""
