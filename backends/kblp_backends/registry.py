"""The back ends by name. Each is imported only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

from kblp_backends._pyomo_solvers import KNOWN, known_of
from kblp_backends.backend import BuiltInBackend
from kblp_backends.errors import BackendUnavailable, InputError

# name: (class, how to install its solver)
_BACKENDS = {
    "highs": ("_highs:Highs", "pip install highspy"),
    "scipy": ("_scipy:Scipy", "pip install scipy"),
    "glpk": ("_glpk:Glpk", KNOWN["glpk"].install),
    "cbc": ("_cbc:Cbc", KNOWN["cbc"].install),
    "clarabel": ("_clarabel:Clarabel", "pip install clarabel"),
}


@dataclass(frozen=True)
class BackendInfo:
    """Whether a back end runs here.

    Attributes
    ----------
    name : str
    available : bool
    version : str or None
        The solver's version, if it is available.
    install : str
        How to install it.
    """

    name: str
    available: bool
    version: str | None
    install: str


def get_backend(name: str, others: Sequence[str] = ()) -> BuiltInBackend:
    """Return the back end called `name`. An error also lists the caller's `others`.

    Raises
    ------
    InputError
        If there is none of that name.
    BackendUnavailable
        If its solver is not installed.
    """
    family, _, solver = name.partition(":")
    if family == "pyomo" and solver:
        location = "_pyomo:Pyomo"
        install = known_of(solver).install
        arguments = [solver]
    elif name in _BACKENDS:
        location, install = _BACKENDS[name]
        arguments = []
    else:
        hint = f" Try 'pyomo:{name.lower()}'." if name.lower() in KNOWN.keys() - _BACKENDS else ""
        raise InputError(
            f"backend must be one of {', '.join([*others, *_BACKENDS])}, or pyomo:NAME for any "
            f"solver that Pyomo knows, not {name!r}.{hint}"
        )
    try:
        backend: BuiltInBackend = resolve_name(f"kblp_backends.{location}")(*arguments)
    except ImportError as error:
        raise BackendUnavailable(
            f"The back end {name!r} cannot be loaded ({error}). To install it: {install}"
        ) from error
    if backend.version() is None:
        raise BackendUnavailable(f"The back end {name!r} is missing. To install it: {install}")
    return backend


def describe_backends() -> list[BackendInfo]:
    """Describe every back end but Pyomo's, installed or not."""
    described = []
    for name, (_, install) in _BACKENDS.items():
        try:
            described.append(BackendInfo(name, True, get_backend(name).version(), install))
        except BackendUnavailable:
            described.append(BackendInfo(name, False, None, install))
    return described


def available_backends() -> list[str]:
    """Return the names of the back ends that run here."""
    return [info.name for info in describe_backends() if info.available]
