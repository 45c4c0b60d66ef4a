"""COIN-OR's ``cbc``."""

import re
from pathlib import Path
from types import MappingProxyType

import numpy as np

from kblp_backends._command_line import CommandLineBackend, flags
from kblp_backends._process import Workspace, program_version
from kblp_backends.backend import DUAL_TOLERANCE, Options, Stopwatch
from kblp_backends.errors import InputError
from kblp_backends.solution import Solution, Status
from kblp_backends.solution_files import cbc_status

# With scaling, CBC calls wrong answers optimal when entries span many decades.
SETTINGS = {"scaling": "off", "presolve": "off", "dualTolerance": DUAL_TOLERANCE}
# CBC carries on after a bad option, and exits with 0.
COMPLAINT = re.compile(
    r"^.*(No match for|Short match for|Multiple matches for|Possible options for"
    r"|valid range is|is illegal for).*$",
    re.MULTILINE,
)


class Cbc(CommandLineBackend):
    """The simplex method of CBC's LP solver, Clp."""

    name = "cbc"
    form = "dual"
    fallback = MappingProxyType({"primalSimplex": True})

    def version(self) -> str | None:
        return program_version("cbc", "-quit")

    def _run(self, space: Workspace, file: Path, watch: Stopwatch, options: Options) -> Solution:
        # CBC obeys its words in order, and a bare flag is an action such as primalSimplex.
        actions = {name: value for name, value in options.items() if value is True}
        values = {name: value for name, value in options.items() if value is not True}
        text = space.folder / "answer"
        binary = space.folder / "answer.bin"
        outputs = {"solution": text.name, "saveSolution": binary.name}
        steps = (actions or {"dualSimplex": True}) | {"solve": True}
        words = flags({**SETTINGS, **values, **steps, **outputs}, "-")
        finished = space.run(["cbc", file.name, *words], watch)
        complaint = COMPLAINT.search(finished.log)
        if complaint:
            raise InputError(f"options: CBC refuses {dict(options)}: {complaint[0]}")
        if finished.code != 0 or not binary.exists():
            return finished.failure

        status, message = cbc_status(text.read_text().partition("\n")[0])
        if status is not Status.OPTIMAL:
            return Solution(status, message=message)
        # The text has eight digits. The binary file has two counts, then exact doubles:
        # the objective, the rows' values and duals, the columns' values and reduced costs.
        m, n = np.fromfile(binary, np.intc, count=2)
        _, duals, x, _ = np.split(np.fromfile(binary, offset=8), 1 + np.cumsum([m, m, n]))
        return Solution(status, x, duals, message)
