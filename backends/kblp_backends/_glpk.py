"""GLPK's ``glpsol``, through Pyomo."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil, frexp
from pathlib import Path
from typing import ClassVar

import numpy as np

from kblp_backends._process import last_words, program_version, run
from kblp_backends._pyomo import INPUT, PyomoBackend, flags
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
# GLPK holds its time limit in milliseconds, in a 32-bit integer.
LONGEST_LIMIT = 2**31 // 1000


class Glpk(PyomoBackend):
    """GLPK's simplex method."""

    name = "glpk"
    form = "dual"
    # Also the only way to tell an unbounded program from an infeasible one.
    fallback: ClassVar = {"primal": True, "flip": False}

    def version(self) -> str | None:
        return program_version("glpsol", "--version")

    def _solve(
        self, lp: LinearProgram, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        shift = max(COST_EXPONENT - frexp(abs(lp.c).max())[1], 0)
        found, seconds = super()._solve(replace(lp, c=np.ldexp(lp.c, shift)), time_limit, options)
        if found.duals is not None:
            found = replace(found, duals=np.ldexp(found.duals, -shift))
        return found, seconds

    def _run(
        self, folder: Path, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        limit = {"tmlim": ceil(min(time_limit, LONGEST_LIMIT))}
        words = flags({**SETTINGS, **limit, **options}, "--")
        answer = folder / "answer"
        finished, seconds = run(["glpsol", "--lp", INPUT, "-w", answer.name, *words], folder)
        log = finished.stdout.decode(errors="replace")
        # glpsol prints its banner only once it has accepted the command line.
        if finished.returncode == 1 and "GLPK LP/MIP Solver" not in log:
            raise InputError(f"options: GLPK refuses {dict(options)}: {last_words(finished)}")
        if finished.returncode or not answer.exists():
            return Solution(Status.FAILED, message=last_words(finished)), seconds
        found = parse_glpk(answer.read_text().splitlines()).solution
        if found.status is Status.FAILED and "TIME LIMIT EXCEEDED" in log:
            found = replace(found, status=Status.TIME_LIMIT, message="TIME LIMIT EXCEEDED")
        return found, seconds
