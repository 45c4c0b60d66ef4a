"""What GLPK and CBC share: a program goes to them in a file, and the answer comes back in one.

Pyomo's own drivers are not used to run them: they report GLPK's "infeasible" as "unbounded" and its
time-out as "infeasible", and read only eight digits from CBC.
"""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path

import numpy as np

from kblp_backends import _mps, _pyomo_model
from kblp_backends._process import Workspace, workspace
from kblp_backends.backend import OUT_OF_TIME, BuiltInBackend, Options, Stopwatch
from kblp_backends.program import LinearProgram, named_axes
from kblp_backends.solution import Solution
from kblp_backends.solution_files import with_free_rows

# Pyomo makes a Python object and a string of each entry. Beyond this many, that takes longer than
# the solver does, and could overrun a time limit, so the arrays go straight into an MPS file.
PYOMO_ENTRIES = 100_000
# Neither GLPK nor CBC keeps a smaller entry of an MPS file, and most of a kernel's are smaller.
UNREAD_ENTRY = 1e-14


class CommandLineBackend(BuiltInBackend):
    """A back end whose solver is a program that reads LP and MPS files."""

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        m, n = lp.A.shape
        with workspace() as space:
            if lp.A.nnz + m + n > PYOMO_ENTRIES:
                file = space.folder / "program.mps"
                if not _write_mps(lp, file, watch):
                    return OUT_OF_TIME
                return with_free_rows(self._run(space, file, watch, options), lp)
            file = space.folder / "program.lp"
            order = _pyomo_model.write(lp, file)
            found = self._run(space, file, watch, options)
        if found.x is None or found.duals is None:
            return found
        # Pyomo leaves out a column with no cost and no entries, for which any value will do.
        x = np.clip(0.0, lp.col_lower, lp.col_upper)
        x[order[order < n]] = found.x[order < n]
        return replace(found, x=x, duals=found.duals[:m])

    @abstractmethod
    def _run(self, space: Workspace, file: Path, watch: Stopwatch, options: Options) -> Solution:
        """Solve `file`, and return the answer in the file's own order."""


def _write_mps(lp: LinearProgram, file: Path, watch: Stopwatch) -> bool:
    """Return False if time ran out first."""
    A = lp.A.copy()
    A.data[abs(A.data) < UNREAD_ENTRY] = 0
    A.eliminate_zeros()
    with file.open("w", encoding="ascii") as stream:
        for piece in _mps.text(lp.c, A, None, *named_axes(lp)):
            if not watch.remaining:
                return False
            stream.write(piece)
    return True


def flags(options: Options, dashes: str) -> list[str]:
    """Spell `options` as command-line words. True is a bare flag, and False leaves it out."""
    words = []
    for name, value in options.items():
        if value is not False:
            words.append(f"{dashes}{name}")
        if not isinstance(value, bool):
            words.append(str(value))
    return words
