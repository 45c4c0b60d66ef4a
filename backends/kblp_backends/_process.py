"""Running a solver as a child process that cannot outlive the call."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from time import perf_counter


def run(
    command: Sequence[str], folder: Path | None = None, stdin: bytes = b""
) -> tuple[subprocess.CompletedProcess[bytes], float]:
    """Run `command` in `folder`. Return its captured output, and the seconds it took."""
    start = perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        try:
            output = child.communicate(stdin)
        finally:
            # On Ctrl-C, subprocess.run would not wait for the child that it kills.
            child.kill()
            child.wait()
    return subprocess.CompletedProcess(command, child.returncode, *output), perf_counter() - start


def last_words(finished: subprocess.CompletedProcess[bytes]) -> str:
    """Describe how a process ended, for when it left no answer."""
    lines = (finished.stdout + finished.stderr).decode(errors="replace").strip().splitlines()
    return f"{' / '.join(lines[-3:])} (exit code {finished.returncode})"


def program_version(program: str, flag: str) -> str | None:
    """Return the version that ``program flag`` prints, or None if it is not on the PATH."""
    path = shutil.which(program)
    return _printed_version(path, flag) if path else None


@cache
def _printed_version(path: str, flag: str) -> str:
    finished, _ = run([path, flag])
    number = re.search(rb"\d+(\.\d+)+", finished.stdout)
    return number[0].decode() if number else "unknown"
