"""Errors and warnings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kblp_backends.errors import BackendUnavailable, InputError, KblpError

__all__ = [
    "AccuracyWarning",
    "BackendUnavailable",
    "InfeasibleKnowledge",
    "InputError",
    "KblpError",
    "SolveError",
    "input_errors",
]


class SolveError(KblpError):
    """The back end gave no answer, or one that the check refutes."""


class InfeasibleKnowledge(KblpError):
    """No function of the model's form meets the hard statements.

    Attributes
    ----------
    statements
        The names of the statements involved.
    point
        A point where they clash.
    """

    def __init__(
        self,
        message: str,
        statements: tuple[str, ...] = (),
        point: tuple[float, ...] = (),
        *,
        program: Any = None,
    ) -> None:
        super().__init__(message)
        self.statements = statements
        self.point = point
        self._program = program  # the rows that show it, if a solver found it

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.statements, self.point)  # the program holds the data


class AccuracyWarning(UserWarning):
    """The answer is usable, but was not shown to be within the tolerance asked for."""


@contextmanager
def input_errors() -> Iterator[None]:
    """Turn scikit-learn's complaints about input into InputError, keeping their words."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
