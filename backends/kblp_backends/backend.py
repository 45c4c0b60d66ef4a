"""What a back end is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from numbers import Real
from time import perf_counter
from typing import ClassVar, Literal, Protocol, runtime_checkable

from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram
from kblp_backends.solution import Solution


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
    """

    name: ClassVar[str]
    form: ClassVar[Literal["primal", "dual"]]

    def solve(
        self,
        lp: LinearProgram,
        *,
        time_limit: float | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Solution:
        """Solve a linear program.

        Parameters
        ----------
        lp : LinearProgram
        time_limit : float, optional
            Seconds that the solver may take, not counting the hand-over.
        options : mapping, optional
            The solver's own options, which override the back end's settings.

        Raises
        ------
        InputError
            For a negative time limit, or an option that the solver refuses.
        """
        limit = inf if time_limit is None else time_limit
        if not isinstance(limit, Real) or not float(limit) >= 0:
            raise InputError(f"time_limit is {limit!r}; give a number of seconds >= 0, or None.")
        if not isinstance(options, Mapping | None):
            raise InputError(f"options is {options!r}; give a dict from option name to value.")
        start = perf_counter()
        solution, solving = self._solve(lp, float(limit), options or {})
        hand_over = perf_counter() - start - solving
        return replace(solution, seconds={"hand-over": hand_over, "solve": solving})

    @abstractmethod
    def version(self) -> str | None:
        """Return the solver's version, or None if it is not installed."""

    @abstractmethod
    def _solve(
        self, lp: LinearProgram, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        """Return the answer, and the seconds spent in the solver. No limit is ``inf``."""
