"""Running a solver as a child process that outlives neither its deadline nor its parent."""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from kblp_backends.backend import OUT_OF_TIME, POLL, Stopwatch
from kblp_backends.program import LinearProgram
from kblp_backends.solution import Solution, Status

# A process that is killed cannot clean up, but the system closes its pipes. This shell waits for
# that, removes the folder, and kills its own process group, which the solver has joined.
WATCHDOG = 'read line; rm -rf -- "$1"; kill -s KILL 0'
# Rows times entries. A smaller program is solved in about the time that a child takes to start.
IN_PROCESS_WORK = 5e7
PYTHON_CHILD = """
import pathlib, pickle, sys
sys.path[:] = sys.argv[1:]
solve = pickle.loads(pathlib.Path("task").read_bytes())
pathlib.Path("answer").write_bytes(pickle.dumps(solve()))
"""


@dataclass(frozen=True)
class Finished:
    """How a child ended. `code` is None if it was killed at its deadline."""

    code: int | None
    log: str

    @property
    def failure(self) -> Solution:
        """What to report if it wrote no answer."""
        if self.code is None:
            return OUT_OF_TIME
        last_words = " / ".join(self.log.strip().splitlines()[-3:])
        return Solution(Status.FAILED, message=f"{last_words} (exit code {self.code})")


@dataclass(frozen=True)
class Workspace:
    """A temporary folder, and the process group of the children that run in it."""

    folder: Path
    group: int | None

    def run(self, command: Sequence[str], watch: Stopwatch) -> Finished:
        """Run a solver until it ends, or until no time remains."""
        with (
            watch.solving(),
            subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=self.group,
                text=True,
                errors="replace",
            ) as child,
        ):
            try:
                while watch.remaining:
                    with suppress(subprocess.TimeoutExpired):
                        log, _ = child.communicate(None, min(watch.remaining, POLL))
                        return Finished(child.returncode, log)
            finally:
                child.kill()
                child.wait()
        return Finished(None, "")


@contextmanager
def workspace() -> Iterator[Workspace]:
    """Make a workspace. On POSIX it is cleared away even if this process is killed."""
    with TemporaryDirectory(prefix="kblp-") as folder:
        if os.name != "posix":
            yield Workspace(Path(folder), None)
            return
        command = ["/bin/sh", "-c", WATCHDOG, "kblp-watchdog", folder]
        plain = {"PATH": os.defpath}
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=plain, process_group=0) as dog:
            try:
                yield Workspace(Path(folder), dog.pid)
            finally:
                with suppress(OSError):  # if the group has ended already
                    os.killpg(dog.pid, signal.SIGKILL)  # with any solver that a child has started
                dog.wait()


def is_long(lp: LinearProgram) -> bool:
    """Tell whether a solver that nothing can interrupt should get `lp` in a child process."""
    return lp.A.shape[0] * lp.A.nnz > IN_PROCESS_WORK


def solve_in_child(solve: Callable[[], Solution], watch: Stopwatch) -> Solution:
    """Call `solve`, which must pickle, in a new Python, which unlike a thread can be killed."""
    paths = [str(Path(entry).absolute()) for entry in sys.path]
    with workspace() as space:
        (space.folder / "task").write_bytes(pickle.dumps(solve))
        finished = space.run([sys.executable, "-P", "-c", PYTHON_CHILD, *paths], watch)
        if finished.code != 0:
            return finished.failure
        print(finished.log, end="")  # empty, unless an option has asked for the solver's log
        answer: Solution = pickle.loads((space.folder / "answer").read_bytes())
    return answer


def program_version(program: str, flag: str) -> str | None:
    """Return the version that ``program flag`` prints, or None if it is not on the PATH."""
    path = shutil.which(program)
    return _printed_version(path, flag) if path else None


@cache
def _printed_version(path: str, flag: str) -> str:
    printed = subprocess.run([path, flag], stdin=subprocess.DEVNULL, capture_output=True).stdout
    number = re.search(rb"\d+(\.\d+)+", printed)
    return number[0].decode() if number else "unknown"
