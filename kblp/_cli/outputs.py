"""Check the files to be written before the work starts, and save pictures."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kblp._cli.console import progress
from kblp._util.errors import InputError
from kblp_backends import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 110
_END = 2**16  # bytes read at each end of a file; a PDF's notes stand before its closing index
_DRAWN = "Drawn by kblp"
# Each format of picture, and the arguments of savefig that put the mark in its notes.
_PICTURES: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": _DRAWN}},
    ".svg": {"metadata": {"Creator": _DRAWN}},
    ".pdf": {"metadata": {"Creator": _DRAWN}},
    ".jpg": {"pil_kwargs": {"comment": _DRAWN}},
    ".jpeg": {"pil_kwargs": {"comment": _DRAWN}},
}


@dataclass(frozen=True)
class Kind:
    """A kind of file that kblp writes. Its `mark` is a pattern that tells it from any other."""

    noun: str
    endings: tuple[str, ...]
    mark: bytes

    def names(self, path: Path) -> bool:
        """Tell whether the path has one of this kind's endings."""
        return path.name.lower().endswith(self.endings)


MODEL = Kind("a saved model", (".json",), rb'\A\s*\{\s*"format":\s*"kblp-model"')
MPS = Kind("an MPS file", (".mps", ".mps.gz"), rb"\ANAME kblp ")
C_SOURCE = Kind("a C file", (".c",), rb"\A/\*\s+\* A model of [^\n]*written by kblp")
ONNX = Kind("an ONNX file", (".onnx",), rb"\A\x08.\x12\x04kblp")  # the version, then the producer
PICTURE = Kind("a picture", tuple(_PICTURES), _DRAWN.encode())
_KINDS = (MODEL, MPS, C_SOURCE, ONNX, PICTURE)


def check(outputs: Sequence[tuple[Path | None, Kind]], inputs: Sequence[Path], force: bool) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other.

    Without `force`, also refuse to replace a file of another kind, or to give a misleading name.
    """
    named = [(path, kind) for path, kind in outputs if path]
    if len({os.path.realpath(path) for path, _ in named}) < len(named):
        raise InputError(f"-o and --plot both name {named[0][0]}; give each its own file")
    for path, kind in named:
        if path.is_file() and any(path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input, and would be overwritten; choose another name")
        if problem := _why_unwritable(path):
            raise InputError(f"cannot write {path}: {problem}")
        if kind is PICTURE and path.suffix.lower() not in _PICTURES:  # the ending sets the format
            raise InputError(f"a picture must end in one of {', '.join(_PICTURES)}, unlike {path}")
        if not force and (doubt := _why_unwise(path, kind)):
            raise InputError(f"{doubt}; choose another name, or pass --force")


def is_stream(path: Path) -> bool:
    """Tell whether the path is a pipe or a device, which is written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _why_unwise(path: Path, kind: Kind) -> str | None:
    if path.is_file() and path.stat().st_size and not _holds(path, kind):
        return f"{path} is not {kind.noun} from kblp, and would be lost"
    for other in _KINDS:
        if other is not kind and other.names(path):
            return f"{path} is a name for {other.noun}, but this writes {kind.noun}"
    return None


def _holds(path: Path, kind: Kind) -> bool:
    """Tell whether a file has the kind's mark near its start or its end."""
    with path.open("rb") as file:
        try:
            ends = gzip.GzipFile(fileobj=file).read(_END)
        except (gzip.BadGzipFile, EOFError, zlib.error):  # it is not compressed
            file.seek(0)
            ends = file.read(_END)
            file.seek(max(file.tell(), path.stat().st_size - _END))
            ends += file.read()
    return re.search(kind.mark, ends, re.DOTALL) is not None


def _why_unwritable(path: Path) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only"
    if is_stream(path):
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
        ending = path.suffix.lower()
        with write_whole(path) as file:
            figure.savefig(file, format=ending[1:], dpi=_DPI, **_PICTURES[ending])
