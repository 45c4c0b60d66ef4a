"""What the user sees: results, notes, progress and errors. Their own text is never markup."""

import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr

import typer

# The exit codes.
VIOLATED = 1
MISTAKE = 2
BUG = 3
_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


def visible(text: str) -> str:
    """Spell out the characters that a terminal would act on, line breaks among them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(text: str, *, err: bool = False) -> None:
    """Print lines of plain text."""
    typer.echo("\n".join(map(visible, text.split("\n"))), err=err)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Print cells in aligned columns."""
    from kblp._util.wording import aligned

    say("\n".join(aligned([[visible(cell) for cell in row] for row in rows])))


def note(message: str, label: str = "note") -> None:
    """Print one line on standard error."""
    say(f"{label}: {' '.join(message.split())}", err=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn a command's warnings and errors into short messages and exit codes."""
    from kblp._util.errors import KblpError

    try:
        # Warnings are held back until the progress line has gone, and each is shown once.
        with warnings.catch_warnings(record=True) as caught:
            yield
        sys.stdout.flush()
        return
    except typer.Exit:
        raise
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(_CLOSED_PIPE) from None
    except KblpError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "the memory ran out; use fewer rows or features"
    except Exception:  # left alone, it would exit with the code of a violated rule
        say(f"{traceback.format_exc()}error: this is a bug in kblp", err=True)
        raise typer.Exit(BUG) from None
    finally:
        for text in dict.fromkeys(str(warning.message) for warning in caught):
            note(text, "warning")
    say(f"error: {message}", err=True)
    raise typer.Exit(MISTAKE)


@contextmanager
def progress(stage: str) -> Iterator[None]:
    """At a terminal, show one moving line: the stage, or the library's latest line of progress."""
    from rich.console import Console
    from rich.text import Text

    status = Console(file=sys.stderr).status(Text(stage))
    with status, redirect_stderr(_Lines(lambda line: status.update(Text(line)))):
        yield


class _Lines(io.StringIO):
    """A stream that hands each line to a function."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def write(self, text: str) -> int:
        if text.strip():
            self._show(visible(text.strip()))
        return len(text)
