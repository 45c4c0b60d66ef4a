"""Units in which every row, every variable and an ordinary cost of an edited program are about 1.

An export must keep its objective, which limits what its units can do. Here that is scaled too, and
an offset in y is taken out. Only the sizes of kblp's own rows are known. Each column takes its unit
from the rows that have one, each other row from the columns that have one, and so on.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kblp._program.export import Export
from kblp._program.program import Program
from kblp._program.scaling import InUnits, in_units
from kblp._util.numerics import Array, or_one
from kblp_backends import LinearProgram

_STEPS = 4  # how far from kblp's rows a unit is handed on; beyond that the user's own must do


@dataclass(frozen=True, eq=False)
class Balanced(InUnits):
    """A program in other units, whose variables are measured from an `origin`.

    Its objective plus `constant`, times `cost_unit`, is that of the program that it came from.
    """

    origin: Array
    constant: float
    cost_unit: float

    def point(self, x: Array) -> Array:
        """Return a point of this program as one of the other."""
        return self.origin + x * self.column_units

    def duals(self, duals: Array) -> Array:
        """Return this program's duals as those of the other."""
        return self.cost_unit * duals / self.row_units


def balanced(changed: LinearProgram, exported: Export, lp: Program) -> Balanced:
    """Balance what the user has made of `exported`, which is the primal of `lp`."""
    origin = np.zeros(len(changed.c))
    origin[lp.columns.b] = np.median(lp.data.target) / exported.column_units[lp.columns.b]
    origin = origin.clip(changed.col_lower, changed.col_upper)
    rows, columns = _units(changed, exported, lp)
    scaled = in_units(_from(origin, changed), rows, columns).program
    unit = _cost_unit(scaled, exported, lp)
    Q = None if scaled.Q is None else scaled.Q * (1 / unit)
    program = replace(scaled, c=scaled.c / unit, Q=Q)
    return Balanced(program, rows, columns, origin, changed.objective(origin) / unit, unit)


def _from(origin: Array, lp: LinearProgram) -> LinearProgram:
    """Return the program in x − origin, without the cost of the origin."""
    values = lp.A @ origin
    return replace(
        lp,
        c=lp.c if lp.Q is None else lp.c + lp.Q @ origin,
        row_lower=lp.row_lower - values,
        row_upper=lp.row_upper - values,
        col_lower=lp.col_lower - origin,
        col_upper=lp.col_upper - origin,
    )


def _units(changed: LinearProgram, exported: Export, lp: Program) -> tuple[Array, Array]:
    """Return the size of each row and of each column, as a power of two."""
    sizes = np.zeros(len(exported.row_units))  # 0 until it is known
    sizes[exported.rows["data"]] = lp.data.unit
    knowledge = lp.blocks[1:]
    sizes[exported.rows["knowledge"]] = np.repeat(
        [b.unit for b in knowledge], [*map(len, knowledge)]
    )
    rows = np.pad(sizes / exported.row_units, (0, changed.A.shape[0] - len(sizes)))
    entries = abs(changed.A)

    def fitting(rows: Array) -> Array:
        return _reciprocal((sparse.diags_array(_reciprocal(rows)) @ entries).max(axis=0).toarray())

    # The basis's own columns share the unit of the largest, since one may be too faint to matter.
    own = slice(lp.columns.own)
    columns = fitting(rows)
    widest = _reciprocal(columns[own] * exported.column_units[own]).max(initial=0.0)
    columns[own] = 1 / (widest or 1 / lp.data.unit) / exported.column_units[own]
    for _ in range(_STEPS):
        reached = (entries @ sparse.diags_array(columns)).max(axis=1).toarray()
        rows = np.where(rows > 0, rows, reached)
        columns = np.where(columns > 0, columns, fitting(rows))
    return _power_of_two(or_one(rows)), _power_of_two(or_one(columns))


def _cost_unit(scaled: LinearProgram, exported: Export, lp: Program) -> float:
    """Return the geometric mean of what a unit costs in the penalty and at a row of data."""
    costs = np.abs(scaled.c) + (0.0 if scaled.Q is None else scaled.Q.diagonal())
    penalty = slice(lp.columns.own) if lp.penalty.curved else exported.columns["a"]
    data = exported.columns.get("t", exported.columns["s"])
    groups = [group[group > 0] for group in (costs[penalty], costs[data]) if group.any()]
    typical = [np.median(group) for group in groups] or [costs.max() or 1.0]
    return float(_power_of_two(np.exp(np.log(typical).mean())))


def _reciprocal(sizes: Array) -> Array:
    """Return 1/size, or 0 for a size that is not known."""
    return np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > np.finfo(float).tiny)


def _power_of_two(sizes: Array) -> Array:
    return np.exp2(np.round(np.log2(sizes)))
