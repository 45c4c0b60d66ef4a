"""The back ends by name. Each is imported only when it is asked for."""

from dataclasses import dataclass
from pkgutil import resolve_name

from kblp_backends.backend import BuiltInBackend
from kblp_backends.errors import BackendUnavailable, InputError

# name: (class, how to install its solver)
_BACKENDS = {
    "highs": ("_highs:Highs", "pip install highspy"),
    "scipy": ("_scipy:Scipy", "pip install scipy"),
    "glpk": ("_glpk:Glpk", "apt install glpk-utils, or brew install glpk"),
    "cbc": ("_cbc:Cbc", "apt install coinor-cbc, or brew install cbc"),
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


def get_backend(name: str) -> BuiltInBackend:
    """Return the back end called `name`.

    Raises
    ------
    InputError
        If there is none of that name.
    BackendUnavailable
        If its solver is not installed.
    """
    if name not in _BACKENDS:
        raise InputError(f"There is no LP back end {name!r}; choose from {', '.join(_BACKENDS)}.")
    location, install = _BACKENDS[name]
    try:
        backend: BuiltInBackend = resolve_name(f"kblp_backends.{location}")()
    except ImportError as error:
        raise BackendUnavailable(
            f"The back end {name!r} cannot be loaded ({error}). Install it with: {install}"
        ) from error
    if backend.version() is None:
        raise BackendUnavailable(f"The back end {name!r} is missing. Install it with: {install}")
    return backend


def describe_backends() -> list[BackendInfo]:
    """Describe every back end, installed or not."""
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
