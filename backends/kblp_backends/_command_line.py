"""What GLPK and CBC share: a program goes to them in a file, and the answer comes back in one."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from kblp_backends import _mps, _pyomo
from kblp_backends._process import Workspace, workspace
from kblp_backends.backend import OUT_OF_TIME, BuiltInBackend, Timed
from kblp_backends.program import LinearProgram

# Pyomo makes a Python object and a string of each entry. Beyond this many, that takes longer than
# the solver does, and could overrun a time limit, so the arrays go straight into an MPS file.
PYOMO_ENTRIES = 100_000


class CommandLineBackend(BuiltInBackend):
    """A back end whose solver is a program that reads LP and MPS files."""

    def _solve(self, lp: LinearProgram, deadline: float, options: Mapping[str, object]) -> Timed:
        small = lp.A.nnz + sum(lp.A.shape) <= PYOMO_ENTRIES
        with workspace() as space:
            return (self._through_pyomo if small else self._direct)(lp, space, deadline, options)

    def _through_pyomo(
        self, lp: LinearProgram, space: Workspace, deadline: float, options: Mapping[str, object]
    ) -> Timed:
        file = space.folder / "program.lp"
        order = _pyomo.write(lp, file)
        found, seconds = self._run(space, file, deadline, options)
        if found.x is None or found.duals is None:
            return found, seconds
        m, n = lp.A.shape
        # Pyomo leaves out a column with no cost and no entries, for which any value will do.
        x = np.clip(0.0, lp.col_lower, lp.col_upper)
        x[order[order < n]] = found.x[order < n]
        return replace(found, x=x, duals=found.duals[:m]), seconds

    def _direct(
        self, lp: LinearProgram, space: Workspace, deadline: float, options: Mapping[str, object]
    ) -> Timed:
        file = space.folder / "program.mps"
        bounds = (lp.row_lower, lp.row_upper), (lp.col_lower, lp.col_upper)
        with file.open("w", encoding="ascii") as stream:
            for piece in _mps.numbered_text(lp.c, lp.A, *bounds):
                if perf_counter() >= deadline:
                    return OUT_OF_TIME, 0.0
                stream.write(piece)
        return self._run(space, file, deadline, options)

    @abstractmethod
    def _run(
        self, space: Workspace, file: Path, deadline: float, options: Mapping[str, object]
    ) -> Timed:
        """Solve `file`, and return the answer in the file's own order."""


def flags(options: Mapping[str, object], dashes: str) -> list[str]:
    """Spell `options` as command-line words. True is a bare flag, and False leaves it out."""
    words = []
    for name, value in options.items():
        if value is not False:
            words += [f"{dashes}{name}"] if value is True else [f"{dashes}{name}", str(value)]
    return words
