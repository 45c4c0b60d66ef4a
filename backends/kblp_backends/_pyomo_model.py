"""A program as a Pyomo model, and the LP file that Pyomo writes of it.

Pyomo is imported inside the functions, so that listing the back ends does not cost its start-up.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kblp_backends.program import LinearProgram
from kblp_backends.solution import Vector


def write(lp: LinearProgram, path: Path) -> NDArray[np.intp]:
    """Write `lp`. Return the variables' indices by first mention, as solvers number them."""
    from pyomo.repn.plugins.lp_writer import LPWriter

    model = model_of(lp)
    with path.open("w") as file:
        mentioned = LPWriter().write(model, file).symbol_map.bySymbol.values()
    return np.array([item.index() for item in mentioned if item.parent_component() is model.x])


def model_of(lp: LinearProgram) -> Any:
    """Build a model whose `rows` and columns `x` begin with those of `lp`, one for one."""
    import pyomo.environ as pyo
    from pyomo.core.expr import LinearExpression

    model = pyo.ConcreteModel()
    model.x = pyo.VarList(starting_index=0)
    model.rows = pyo.ConstraintList(starting_index=0)

    def variable(lower: float, upper: float) -> Any:
        added = model.x.add()
        added.bounds = (lower, upper)
        return added

    def total(values: Vector, variables: list[Any]) -> Any:
        return LinearExpression(linear_coefs=values.tolist(), linear_vars=variables)

    x = list(map(variable, lp.col_lower.tolist(), lp.col_upper.tolist()))
    activities = map(variable, lp.row_lower.tolist(), lp.row_upper.tolist())
    for activity, entries in zip(activities, map(slice, lp.A.indptr, lp.A.indptr[1:]), strict=True):
        row = total(lp.A.data[entries], [x[j] for j in lp.A.indices[entries].tolist()])
        # With bounds of its own, Pyomo would write a ranged row twice and an empty one not at all.
        model.rows.add(row - activity == 0)

    # The LP format needs a cost and a row. Pyomo's own placeholders would upset the numbering.
    zero = variable(0, 0)
    model.rows.add(zero == 0)
    cost = total(np.append(lp.c, 1.0), [*x, zero])
    if lp.Q is not None:
        Q = lp.Q.tocoo()
        entries_of_Q = zip(Q.row.tolist(), Q.col.tolist(), Q.data.tolist(), strict=True)
        cost += pyo.quicksum(q / 2 * x[i] * x[j] for i, j, q in entries_of_Q)
    model.cost = pyo.Objective(expr=cost)
    return model
