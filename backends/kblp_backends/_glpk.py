"""GLPK's ``glpsol``."""

from dataclasses import replace
from math import frexp
from pathlib import Path
from types import MappingProxyType

import numpy as np

from kblp_backends._command_line import CommandLineBackend, flags
from kblp_backends._process import Workspace, program_version
from kblp_backends.backend import Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram
from kblp_backends.solution import Solution, Status
from kblp_backends.solution_files import parse_glpk

# With presolve or scaling, GLPK calls wrong answers optimal when entries span many decades.
# The dual simplex with long steps passes many of the dual form's boxes in one pivot.
# GLPK's own choice of a first basis can be singular, which the slacks ("std") never are.
SETTINGS = {"nopresol": True, "noscale": True, "dual": True, "flip": True, "std": True}
# glpsol has no option for its tolerance on reduced costs, so small costs are multiplied until
# the largest nears 2**COST_EXPONENT. Beyond 1000, GLPK would scale them down again.
COST_EXPONENT = 10
FORMATS = {".lp": "--lp", ".mps": "--freemps"}


class Glpk(CommandLineBackend):
    """GLPK's simplex method."""

    name = "glpk"
    form = "dual"
    # Also the only way to tell an unbounded program from an infeasible one.
    fallback = MappingProxyType({"primal": True, "flip": False})

    def version(self) -> str | None:
        return program_version("glpsol", "--version")

    def _solve(self, lp: LinearProgram, watch: Stopwatch, options: Options) -> Solution:
        shift = max(COST_EXPONENT - frexp(abs(lp.c).max())[1], 0)
        found = super()._solve(replace(lp, c=np.ldexp(lp.c, shift)), watch, options)
        if found.duals is not None:
            return replace(found, duals=np.ldexp(found.duals, -shift))
        return found

    def _run(self, space: Workspace, file: Path, watch: Stopwatch, options: Options) -> Solution:
        answer = space.folder / "answer"
        files = [FORMATS[file.suffix], file.name, "-w", answer.name]
        finished = space.run(["glpsol", *files, *flags({**SETTINGS, **options}, "--")], watch)
        # glpsol prints its banner only once it has accepted the command line.
        if finished.code == 1 and "GLPK LP/MIP Solver" not in finished.log:
            raise InputError(f"options: GLPK refuses {dict(options)}: {finished.failure.message}")
        if finished.code != 0 or not answer.exists():
            return finished.failure
        found = parse_glpk(answer.read_text().splitlines()).solution
        if found.status is Status.FAILED and "TIME LIMIT EXCEEDED" in finished.log:
            return Solution(Status.TIME_LIMIT, message="TIME LIMIT EXCEEDED")
        return found
