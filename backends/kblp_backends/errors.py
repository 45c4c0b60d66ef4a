"""The errors that the LP layer shares with the rest of kblp."""


class KblpError(Exception):
    """Base class of every error that kblp raises."""


class InputError(KblpError, ValueError):
    """An argument or a file cannot be used. The message names it and the cause."""


class BackendUnavailable(KblpError):
    """A back end is not installed. The message says how to install it."""


class MpsWarning(UserWarning):
    """An MPS file holds a value that will mean something else to a solver that reads it."""
