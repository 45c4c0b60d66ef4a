"""Reading the solution files of GLPK, CBC and HiGHS, and the plain ones of Gurobi and SCIP.

The parsers raise ValueError for a file that is damaged or belongs to another program.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kblp_backends.errors import InputError
from kblp_backends.program import LinearProgram, named_axes
from kblp_backends.solution import Solution, Status, Vector

# CBC, the least exact, prints eight digits and leaves out values below 1e-8.
PRINTED_RELATIVE = 1e-6
PRINTED_ABSOLUTE = 1e-8

GLPK_HEADER = re.compile(r"s (?:bas|ipt) (\d+) (\d+) ([a-z](?: [a-z])?) (\S+)")
CBC_HEADER = re.compile(r"(.+) - objective value +(\S+)")
# Gurobi's, SCIP's, and that of MIPLIB's files.
PLAIN_OBJECTIVE = re.compile(r"(?:# *objective value *=|objective value:|=obj=)", re.I)
PLAIN_VALUE = re.compile(r"(\S+)\s+(\S+)(?:\s+\(obj:\S+\))?")  # SCIP adds the column's cost
SCIP_STATUS = "solution status:"
SCIP_QUADRATIC = "qmatrixvar"  # the column in which SCIP holds a quadratic cost
STATUS_WORDS = {
    "optimal solution found": Status.OPTIMAL,
    "infeasible": Status.INFEASIBLE,
    "unbounded": Status.UNBOUNDED,
    "time limit reached": Status.TIME_LIMIT,
    "Optimal": Status.OPTIMAL,
    "Infeasible": Status.INFEASIBLE,
    "Unbounded": Status.UNBOUNDED,
    "Stopped on time": Status.TIME_LIMIT,
    "Time limit reached": Status.TIME_LIMIT,
}
# For a basis, the primal's and the dual's status: feasible, infeasible so far, or never feasible.
GLPK_STATUSES = {
    "f f": Status.OPTIMAL,
    "o": Status.OPTIMAL,
    "f n": Status.UNBOUNDED,
    "n f": Status.INFEASIBLE,
    "n i": Status.INFEASIBLE,
    "n n": Status.INFEASIBLE,
    "n u": Status.INFEASIBLE,
}


@dataclass(frozen=True)
class SolutionFile:
    """A solution in the file's own order, with the objective and any names that it states.

    If it `omits_zeros`, only the objective tells a whole file from one that is cut short.
    """

    solution: Solution
    objective: float | None = None
    rows: list[str] | None = None
    columns: list[str] | None = None
    omits_zeros: bool = False
    path: str = ""

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "SolutionFile":
        """Parse a file of any kind, or raise InputError."""
        with _naming(path):
            return replace(_parse(Path(path).read_text(encoding="utf-8-sig")), path=str(path))

    def solution_of(self, lp: LinearProgram, extended: bool) -> Solution:
        """Return the values in the program's order, as `read_solution_file` does."""
        rows, columns = named_axes(lp)
        x = self.solution.x
        duals = self.solution.duals
        with _naming(self.path):
            if x is not None:
                pick = _with_zeros if self.omits_zeros else partial(_ours, "columns")
                x = pick(x, self.columns, columns.names, extended)
                if not extended and self.objective is not None:
                    _check_objective(self.objective, lp, x)
            if duals is not None:
                kept = list(compress(rows.names, _bounded_rows(lp)))
                duals = _ours("rows", duals, self.rows, kept, extended)
        return with_free_rows(replace(self.solution, x=x, duals=duals), lp)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text; give the file as the solver wrote it"
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is not a solution of this linear program: {error}.") from None


def read_solution_file(
    path: str | os.PathLike[str], lp: LinearProgram, *, extended: bool = False
) -> Solution:
    """Read an outside solver's answer to the file from ``lp.write_mps``.

    Parameters
    ----------
    path : str or path-like
        Written by ``glpsol -w``, ``cbc -solution``, HiGHS in its default style, Gurobi or SCIP.
    lp : LinearProgram
    extended : bool, default False
        Whether rows or columns were added to the file before it was solved. Their values are left
        out, and the objective is not compared. GLPK's answer has no names, so there they must
        come after those of `lp`.

    Returns
    -------
    Solution
        With the status that the file states, and values if that is optimal. Optimality is not
        checked. `duals` is None if the file has none, as CBC's without ``-printingOptions all``.

    Raises
    ------
    InputError
        If the file is of another kind, is damaged, or does not fit `lp`.
    """
    return SolutionFile.read(path).solution_of(lp, extended)


def with_free_rows(solution: Solution, lp: LinearProgram) -> Solution:
    """Give a dual of 0 to each row without bounds, which solvers drop from an MPS file."""
    if solution.duals is None:
        return solution
    duals = np.zeros(len(lp.row_lower))
    duals[_bounded_rows(lp)] = solution.duals
    return replace(solution, duals=duals)


def _bounded_rows(lp: LinearProgram) -> NDArray[np.bool_]:
    return np.isfinite(lp.row_lower) | np.isfinite(lp.row_upper)


def parse_glpk(lines: list[str]) -> SolutionFile:
    """Parse the lines that ``glpsol -w`` writes after the simplex or interior-point method."""
    said = [line.partition(":")[2].strip() for line in lines if line.startswith("c Status:")]
    body = [line for line in lines if not line.startswith("c")]
    header = GLPK_HEADER.fullmatch(body[0]) if body else None
    if header is None or body[-1] != "e o f":
        raise ValueError("its first or last line is missing")
    m = int(header[1])
    n = int(header[2])
    if len(body) != m + n + 2:
        raise ValueError(f"it declares {m} rows and {n} columns, but lists {len(body) - 2} in all")
    status = GLPK_STATUSES.get(header[3], Status.FAILED)
    message = "".join(said) or header[3]
    if status is not Status.OPTIMAL:
        return SolutionFile(Solution(status, message=message))

    labels = [f"i {i + 1}" for i in range(m)] + [f"j {j + 1}" for j in range(n)]
    fields = [line.split() for line in body[1:-1]]
    width = 3 + len(header[3].split())
    if [" ".join(words[:2]) for words in fields if len(words) == width] != labels:
        raise ValueError("its lines are out of order, or have the wrong number of values")
    x = _numbers([words[-2] for words in fields[m:]])
    duals = _numbers([words[-1] for words in fields[:m]])
    return SolutionFile(Solution(status, x, duals, message), float(header[4]))


def cbc_status(first_line: str) -> tuple[Status, str]:
    """Return the status that begins a CBC solution file, and CBC's words for it."""
    words = first_line.partition(" - objective value")[0]
    return STATUS_WORDS.get(words, Status.FAILED), words


def _parse(text: str) -> SolutionFile:
    lines = text.strip().splitlines() or [""]
    if lines[0].startswith(("c Problem:", "s bas ", "s ipt ")):
        return parse_glpk(lines)
    header = CBC_HEADER.fullmatch(lines[0])
    highs = lines[0] == "Model status"
    by_a_solver = header or highs or lines[0].startswith(SCIP_STATUS)
    if by_a_solver and not text.endswith("\n"):
        raise ValueError("its last line is cut short")
    if header:
        return _parse_cbc(lines, float(header[2]))
    return _parse_highs(lines) if highs else _parse_plain(lines)


def _parse_plain(lines: list[str]) -> SolutionFile:
    """Parse lines of a name and a value. Only SCIP says whether they are optimal."""
    message = "no status is given"
    objective = None
    pairs = []
    for line in map(str.strip, lines):
        if line.startswith(SCIP_STATUS):
            message = line.removeprefix(SCIP_STATUS).strip()
            status = STATUS_WORDS.get(message, Status.FAILED)
            if status is not Status.OPTIMAL:
                return SolutionFile(Solution(status, message=message))
        elif PLAIN_OBJECTIVE.match(line):
            objective = float(PLAIN_OBJECTIVE.sub("", line))
        elif line and not line.startswith("#"):
            pairs.append(PLAIN_VALUE.fullmatch(line))
    found = [pair.groups() for pair in pairs if pair]
    if len(found) < len(pairs) or (not found and objective is None):
        raise ValueError(
            "it is not what glpsol -w (not -o), cbc -solution or HiGHS in its default style "
            "writes, nor a name and a value on each line"
        )
    solution = Solution(Status.OPTIMAL, _numbers([value for _, value in found]), None, message)
    return SolutionFile(solution, objective, None, [name for name, _ in found], omits_zeros=True)


def _parse_cbc(lines: list[str], objective: float) -> SolutionFile:
    status, message = cbc_status(lines[0])
    if status is not Status.OPTIMAL:
        return SolutionFile(Solution(status, message=message))
    # A line has an index, a name, a value and a dual; "**" marks a value outside its bounds.
    fields = [line.removeprefix("**").split() for line in lines[1:]]
    if any(len(words) != 4 for words in fields):
        raise ValueError("a line has the wrong number of values")
    indices = [int(words[0]) for words in fields]
    names = [words[1] for words in fields]
    values = _numbers([words[2] for words in fields])

    # Under -printingOptions all the rows come first, and the numbering starts again after them.
    if indices.count(0) == 2:
        m = indices.index(0, 1)
        duals = _numbers([words[3] for words in fields[:m]])
        return SolutionFile(
            Solution(status, values[m:], duals, message), objective, names[:m], names[m:]
        )
    solution = Solution(status, values, None, message)
    return SolutionFile(solution, objective, None, names, omits_zeros=True)


def _parse_highs(lines: list[str]) -> SolutionFile:
    remaining = iter(lines[1:])

    def after(start: str) -> str:
        for line in remaining:
            if line.startswith(start):
                return line.removeprefix(start)
        raise ValueError("it is cut short")

    def table(title: str) -> tuple[list[str], Vector]:
        count = after(f"# {title} ")
        if not count.isdecimal():
            raise ValueError("it is not in HiGHS's default style")
        pairs = [after("").partition(" ") for _ in range(int(count))]
        return [name for name, _, _ in pairs], _numbers([value for _, _, value in pairs])

    message = after("")
    status = STATUS_WORDS.get(message, Status.FAILED)
    if status is not Status.OPTIMAL:
        return SolutionFile(Solution(status, message=message))
    objective = float(after("Objective "))
    columns, x = table("Columns")
    table("Rows")
    after("# Dual solution values")
    rows, duals = (None, None) if after("") == "None" else table("Rows")
    return SolutionFile(Solution(status, x, duals, message), objective, rows, columns)


def _numbers(words: list[str]) -> Vector:
    numbers = np.array([float(word) for word in words])
    if not np.isfinite(numbers).all():
        raise ValueError("it holds a value that is not finite")
    return numbers


def _with_zeros(
    values: Vector, names: list[str] | None, wanted: list[str], extended: bool
) -> Vector:
    """Return the values of the program's columns, with 0 for each that a file leaves out."""
    assert names is not None
    listed = set(names)
    if len(listed) < len(names):
        raise ValueError(f"it lists {Counter(names).most_common(1)[0][0]!r} twice")
    strangers = listed.difference(wanted, [SCIP_QUADRATIC])
    if strangers and not extended:
        raise ValueError(f"the program has no column {min(strangers)!r}")
    by_name = dict(zip(names, values, strict=True))
    return np.array([by_name.get(name, 0.0) for name in wanted])


def _ours(
    axis: str, values: Vector, names: list[str] | None, wanted: list[str], extended: bool
) -> Vector:
    """Pick the values of the program's own rows or columns: by name, or else by position."""
    if len(values) < len(wanted) or (len(values) > len(wanted) and not extended):
        raise ValueError(f"it has {len(values)} {axis} where the program has {len(wanted)}")
    if names is None:
        return values[: len(wanted)]
    by_name = dict(zip(names, values, strict=True))
    try:
        return np.array([by_name[name] for name in wanted])
    except KeyError as missing:
        raise ValueError(f"it has no value for {missing}") from None


def _check_objective(stated: float, lp: LinearProgram, x: Vector) -> None:
    """Catch what names cannot: GLPK writes none, and CBC's file has no mark at its end."""
    slopes = abs(lp.c) if lp.Q is None else abs(lp.c) + abs(lp.Q) @ abs(x)
    rounding = slopes @ (PRINTED_RELATIVE * abs(x) + PRINTED_ABSOLUTE) + PRINTED_ABSOLUTE
    cost = lp.objective(x)
    if not abs(cost - stated) <= rounding:
        raise ValueError(f"it states an objective of {stated:.9g}, but its values cost {cost:.9g}")
