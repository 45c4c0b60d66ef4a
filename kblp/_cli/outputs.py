"""Check the files to be written before the work starts, and save pictures."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kblp._cli.console import progress
from kblp._util.errors import InputError
from kblp_backends import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_DPI = 110


def check(
    *,
    text: Path | None = None,
    picture: Path | None = None,
    inputs: Sequence[Path],
    flag: str = "--plot",
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if text and picture and os.path.realpath(text) == os.path.realpath(picture):
        raise InputError(f"-o and --plot both name {text}; give each its own file")
    for path in filter(None, (text, picture)):
        if path.is_file() and any(path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input, and would be overwritten; choose another name")
        if problem := _why_unwritable(path):
            raise InputError(f"cannot write {path}: {problem}")
    if picture and picture.suffix.lower() not in _PICTURES:
        raise InputError(f"{flag} must end in one of {', '.join(_PICTURES)}, unlike {picture}")


def _why_unwritable(path: Path) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    if path.exists() and not path.is_file():  # a pipe or a device is written to directly
        return None
    folder = Path(os.path.realpath(path)).parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except FileNotFoundError:
        return f"there is no folder {folder}"
    except OSError as error:
        return error.strerror
    return None


def save_picture(draw: Callable[[], "Figure"], path: Path) -> None:
    """Draw without a window, and write the file whole or not at all."""
    with progress("drawing"):
        import matplotlib

        matplotlib.use("agg")
        figure = draw()
        with write_whole(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=_DPI)
