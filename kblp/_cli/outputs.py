"""Check the files to be written before the work starts, and save pictures."""

import gzip
import os
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kblp._cli.console import progress, say
from kblp._util.errors import InputError
from kblp_backends import write_whole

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
class FileKind:
    """A kind of file that kblp writes. Its `mark` is a pattern that tells it from any other."""

    noun: str
    endings: tuple[str, ...]
    mark: bytes

    def names(self, path: Path) -> bool:
        """Tell whether the path has one of this kind's endings."""
        return path.name.lower().endswith(self.endings)


MODEL = FileKind("a saved model", (".json",), rb'\A\s*\{\s*"format":\s*"kblp-model"')
MPS = FileKind("an MPS file", (".mps", ".mps.gz"), rb"\ANAME kblp ")
C_SOURCE = FileKind("a C file", (".c",), rb"\A/\*\s+\* A model of [^\n]*written by kblp")
# An ONNX file starts with its version, and then its producer.
ONNX = FileKind("an ONNX file", (".onnx",), rb"\A\x08.\x12\x04kblp")
TABLES = FileKind("a file of look-up tables", (".csv",), rb"\A\xef\xbb\xbfterm,.*,weight,note\n")
PICTURE = FileKind("a picture", tuple(_PICTURES), _DRAWN.encode())
_KINDS = (MODEL, MPS, C_SOURCE, ONNX, PICTURE)


def check(path: Path | None, kind: FileKind, inputs: Sequence[Path | None], force: bool) -> None:
    """Refuse an output, if there is one, that cannot be written or would replace an input.

    Without `force`, also refuse to replace a file of another kind, or to give a misleading name.
    """
    if path is None:
        return
    if path.is_file() and any(map(path.samefile, filter(None, inputs))):
        raise InputError(f"{path} is an input, and would be overwritten; choose another name")
    _require_writable(path)
    if kind is PICTURE and path.suffix.lower() not in _PICTURES:  # the ending sets the format
        raise InputError(f"a picture must end in one of {', '.join(kind.endings)}, unlike {path}")
    if force:
        return
    advice = "choose another name, or pass --force"
    if path.is_file() and path.stat().st_size and not _holds(path, kind):
        raise InputError(f"{path} is not {kind.noun} from kblp, and would be lost; {advice}")
    for other in _KINDS:
        if other is not kind and other.names(path):
            raise InputError(f"{path} is a name for {other.noun}, not {kind.noun}; {advice}")


def check_apart(output: Path | None, plot: Path | None) -> None:
    """Refuse one name for both of a command's outputs."""
    if output and plot and output.resolve() == plot.resolve():
        raise InputError(f"-o and --plot both name {output}; give each its own file")


def say_written(*paths: Path | None) -> None:
    """Name the files that were written, if any."""
    if any(paths):
        say(f"\nwrote {' and '.join(str(path) for path in paths if path)}")


def is_stream(path: Path) -> bool:
    """Tell whether the path is a pipe or a device, which is written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _holds(path: Path, kind: FileKind) -> bool:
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


def _require_writable(path: Path) -> None:
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    # A file is written beside its place, and then moved there.
    if not (is_stream(path) or os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: there is no folder {folder} that takes new files")


def save_picture(draw: Callable[[], Any], path: Path) -> None:
    """Draw without a window, and write the file whole or not at all.

    `draw` returns a figure, or one or more of its axes.
    """
    with progress("drawing"):
        import matplotlib
        import numpy as np

        matplotlib.use("agg")
        figure = np.ravel(draw())[0].figure
        ending = path.suffix.lower()
        with write_whole(path) as file:
            figure.savefig(file, format=ending[1:], dpi=_DPI, **_PICTURES[ending])
