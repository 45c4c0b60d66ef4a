"""COIN-OR's ``cbc``, through Pyomo."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from kblp_backends._process import last_words, program_version, run
from kblp_backends._pyomo import INPUT, PyomoBackend, flags
from kblp_backends.backend import DUAL_TOLERANCE
from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram
from kblp_backends.solution import Solution, Status
from kblp_backends.solution_files import cbc_status

# With scaling, CBC calls wrong answers optimal when entries span many decades.
SETTINGS = {"scaling": "off", "presolve": "off", "dualTolerance": DUAL_TOLERANCE}
# With much larger costs, CBC calls feasible programs infeasible.
LARGEST_SAFE_COST = 1e15
# CBC carries on after a bad option, and exits with 0.
COMPLAINT = re.compile(
    r"^.*(No match for|Short match for|Multiple matches for|Possible options for"
    r"|valid range is|is illegal for).*$",
    re.MULTILINE,
)


class Cbc(PyomoBackend):
    """The simplex method of CBC's LP solver, Clp."""

    name = "cbc"
    form = "dual"
    fallback: ClassVar = {"primalSimplex": True}

    def version(self) -> str | None:
        return program_version("cbc", "-quit")

    def _solve(
        self, lp: LinearProgram, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        found, seconds = super()._solve(lp, time_limit, options)
        if found.status is Status.INFEASIBLE and abs(lp.c).max() > LARGEST_SAFE_COST:
            doubt = f"{found.message}, which is unreliable with costs above {LARGEST_SAFE_COST:g}"
            found = Solution(Status.FAILED, message=doubt)
        return found, seconds

    def _run(
        self, folder: Path, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        limit = {"seconds": time_limit} if time_limit < 1e8 else {}
        # CBC obeys its words in order, and a bare flag is an action such as primalSimplex.
        actions = {name: value for name, value in options.items() if value is True}
        values = {name: value for name, value in options.items() if value is not True}
        text, binary = folder / "answer", folder / "answer.bin"
        outputs = {"solution": text.name, "saveSolution": binary.name}
        steps = (actions or {"dualSimplex": True}) | {"solve": True}
        words = flags({**SETTINGS, **limit, **values, **steps, **outputs}, "-")
        finished, seconds = run(["cbc", INPUT, *words], folder)
        if complaint := COMPLAINT.search(finished.stdout.decode(errors="replace")):
            raise InputError(f"options: CBC refuses {dict(options)}: {complaint[0]}")
        if finished.returncode or not binary.exists():
            return Solution(Status.FAILED, message=last_words(finished)), seconds

        status, message = cbc_status(text.read_text().partition("\n")[0])
        # CBC has the same words for running out of time and out of iterations.
        if message.startswith("Stopped") and seconds >= time_limit:
            status = Status.TIME_LIMIT
        if status is not Status.OPTIMAL:
            return Solution(status, message=message), seconds
        # The text has eight digits. The binary file has two counts, then exact doubles:
        # the objective, the rows' values and duals, the columns' values and reduced costs.
        m, n = np.fromfile(binary, np.intc, count=2)
        _, duals, x, _ = np.split(np.fromfile(binary, offset=8), 1 + np.cumsum([m, m, n]))
        return Solution(status, x, duals, message), seconds
