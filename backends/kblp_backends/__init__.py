"""General linear programs, and the solvers and files that take them."""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kblp_backends.backend import Backend
    from kblp_backends.errors import BackendUnavailable, InputError, KblpError, MpsWarning
    from kblp_backends.files import write_whole
    from kblp_backends.program import EqualityForm, LinearProgram
    from kblp_backends.registry import (
        BackendInfo,
        available_backends,
        describe_backends,
        get_backend,
    )
    from kblp_backends.solution import Solution, Status
    from kblp_backends.solution_files import read_solution_file

__all__ = [
    "Backend",
    "BackendInfo",
    "BackendUnavailable",
    "EqualityForm",
    "InputError",
    "KblpError",
    "LinearProgram",
    "MpsWarning",
    "Solution",
    "Status",
    "available_backends",
    "describe_backends",
    "get_backend",
    "read_solution_file",
    "write_whole",
]

# Each name loads on first use, so that a prediction does not wait for SciPy.
_MODULES = {
    "Backend": "backend",
    "BackendInfo": "registry",
    "BackendUnavailable": "errors",
    "EqualityForm": "program",
    "InputError": "errors",
    "KblpError": "errors",
    "LinearProgram": "program",
    "MpsWarning": "errors",
    "Solution": "solution",
    "Status": "solution",
    "available_backends": "registry",
    "describe_backends": "registry",
    "get_backend": "registry",
    "read_solution_file": "solution_files",
    "write_whole": "files",
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'kblp_backends' has no attribute {name!r}")
        return _resolve_name(f"kblp_backends.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
