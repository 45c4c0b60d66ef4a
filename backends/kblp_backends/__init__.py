"""General linear programs, and the solvers and files that take them."""

from kblp_backends.backend import Backend
from kblp_backends.errors import BackendUnavailable, InputError, KblpError, MpsWarning
from kblp_backends.files import write_whole
from kblp_backends.program import EqualityForm, LinearProgram
from kblp_backends.registry import BackendInfo, available_backends, describe_backends, get_backend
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
