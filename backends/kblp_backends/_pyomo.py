"""The route through Pyomo to a command-line solver.

Pyomo models the program and writes the solver's input. Its own drivers are not used to run the
solver: they report GLPK's "infeasible" as "unbounded" and its time-out as "infeasible", read only
eight digits from CBC, and keep their temporary files on one stack for all threads.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kblp_backends.backend import BuiltInBackend
from kblp_backends.program import LinearProgram
from kblp_backends.solution import Solution

INPUT = "program.lp"


class PyomoBackend(BuiltInBackend):
    """A back end whose solver is a program that reads Pyomo's LP files."""

    def _solve(
        self, lp: LinearProgram, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        with TemporaryDirectory(prefix="kblp-") as folder:
            order = _write(_model(lp), Path(folder, INPUT))
            found, seconds = self._run(Path(folder), time_limit, options)
        if found.x is None or found.duals is None:
            return found, seconds
        m, n = lp.A.shape
        # Pyomo leaves out a column with no cost and no entries, for which any value will do.
        x = np.clip(0.0, lp.col_lower, lp.col_upper)
        x[order[order < n]] = found.x[order < n]
        return replace(found, x=x, duals=found.duals[:m]), seconds

    @abstractmethod
    def _run(
        self, folder: Path, time_limit: float, options: Mapping[str, object]
    ) -> tuple[Solution, float]:
        """Solve the file INPUT in `folder`. Return the answer in the file's order, and seconds."""


def flags(options: Mapping[str, object], dashes: str) -> list[str]:
    """Spell `options` as command-line words. True is a bare flag, and False leaves it out."""
    words = []
    for name, value in options.items():
        if value is not False:
            words += [f"{dashes}{name}"] if value is True else [f"{dashes}{name}", str(value)]
    return words


def _model(lp: LinearProgram) -> Any:
    """Build a model whose rows and columns begin with those of `lp`, one for one."""
    # Imported here, so that listing the back ends does not cost Pyomo's start-up.
    import pyomo.environ as pyo
    from pyomo.core.expr import LinearExpression

    model = pyo.ConcreteModel()
    model.x = pyo.VarList(starting_index=0)
    model.rows = pyo.ConstraintList()

    def variable(lower: float, upper: float) -> Any:
        added = model.x.add()
        added.bounds = (lower, upper)
        return added

    def total(values: NDArray[np.float64], variables: list[Any]) -> Any:
        return LinearExpression(linear_coefs=values.tolist(), linear_vars=variables)

    x = list(map(variable, lp.col_lower.tolist(), lp.col_upper.tolist()))
    for i, bounds in enumerate(zip(lp.row_lower.tolist(), lp.row_upper.tolist(), strict=True)):
        lower, upper = bounds
        entries = slice(lp.A.indptr[i], lp.A.indptr[i + 1])
        values = lp.A.data[entries]
        row = total(values, [x[j] for j in lp.A.indices[entries].tolist()])
        if values.any() and lower == upper:
            model.rows.add(row == lower)
        elif values.any() and np.isinf(bounds).sum() == 1:
            model.rows.add((lower, row, upper))
        else:
            # Pyomo would write a ranged row twice and a free or empty one not at all.
            model.rows.add(row - variable(lower, upper) == 0)

    # The LP format needs a cost and a row. Pyomo's own stand-ins would upset the numbering.
    zero = variable(0, 0)
    model.rows.add(zero == 0)
    model.cost = pyo.Objective(expr=total(np.append(lp.c, 1.0), [*x, zero]))
    return model


def _write(model: Any, path: Path) -> NDArray[np.intp]:
    """Write `model`. Return its variables' indices by first mention, as solvers number them."""
    from pyomo.repn.plugins.lp_writer import LPWriter

    with path.open("w") as file:
        mentioned = LPWriter().write(model, file).symbol_map.bySymbol.values()
    return np.array([item.index() for item in mentioned if item.parent_component() is model.x])
