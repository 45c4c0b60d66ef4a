"""Units in which every row, every variable and an ordinary cost of an edited program are about 1.

An export must keep its objective, which limits what its units can do. Here that is scaled too, and
an offset in y is taken out. Only the sizes of kblp's own rows are known. Each column takes its unit
from the rows that have one, each other row from the columns that have one, and so on.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from kblp._program.export import Export
from kblp._program.program import Program
from kblp._program.scaling import InUnits, in_units
from kblp._util.numerics import Array, nearest_power_of_two, or_one
from kblp_backends import LinearProgram

_STEPS = 4  # how far from kblp's rows a unit is handed on; beyond that the user's own must do
_INFINITE = 1e20  # many solvers take such a bound for none, so people write it for that
_BOUNDS = ("row_lower", "row_upper", "col_lower", "col_upper")


@dataclass(frozen=True, eq=False)
class Balanced(InUnits):
    """A program in other units, whose variables are measured from an `origin`.

    Its objective plus `constant`, times `cost_unit`, is that of the program that it came from.
    """

    origin: Array
    constant: float
    cost_unit: float

    def row_sizes(self, x: Array, own_rows: int) -> Array:
        """Return what each row's violation is relative to: 1, or less for a row of the user's.

        Its largest entry may be on a variable that is 0, so what its terms come to at x counts.
        """
        added = abs(self.program.A[own_rows:])
        inverse = sparse.csr_array(
            (_reciprocal(added.data), added.indices, added.indptr), added.shape
        )
        least = _reciprocal(_largest(inverse, axis=1))
        terms = np.maximum(added @ np.abs(x), least)
        return np.append(np.ones(own_rows), or_one(terms).clip(max=1.0))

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
    bounds: Any = {name: _or_infinite(getattr(scaled, name)) for name in _BOUNDS}
    program = replace(scaled, c=scaled.c / unit, Q=Q, **bounds)
    return Balanced(program, rows, columns, origin, changed.objective(origin) / unit, unit)


def unit_costs(lp: LinearProgram) -> Array:
    """Return about what one unit of each variable costs, by its price and its curvature."""
    return np.abs(lp.c) + (0.0 if lp.Q is None else lp.Q.diagonal())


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
    """Return the size of each row and of each column, as a power of two.

    Until a size is known, it is held as 0.
    """
    entries = abs(changed.A)
    rows = np.pad(_own_row_sizes(exported, lp), (0, entries.shape[0] - len(exported.row_units)))
    columns = _column_sizes(entries, rows)
    # The basis's own columns all take the size of the widest, since one may be too faint to matter.
    own = slice(lp.columns.own)
    in_users_units = columns[own] * exported.column_units[own]
    size = min(in_users_units[in_users_units > 0], default=lp.data.unit)
    columns[own] = size / exported.column_units[own]

    others = (span for span in exported.columns.values() if span.start >= lp.basis.size)
    kinds = [slice(lp.basis.size), *others, slice(len(exported.c), None)]
    for _ in range(_STEPS):
        rows = np.where(rows > 0, rows, _row_sizes(entries, columns, kinds))
        columns = np.where(columns > 0, columns, _column_sizes(entries, rows))
    columns = or_one(columns)
    rows = np.where(rows > 0, rows, _row_sizes(entries, columns, kinds))
    return nearest_power_of_two(or_one(rows)), nearest_power_of_two(columns)


def _own_row_sizes(exported: Export, lp: Program) -> Array:
    """Return the sizes of the rows of data and of knowledge, in the export's units."""
    sizes = np.zeros(len(exported.row_units))
    sizes[exported.rows["data"]] = lp.data.unit
    blocks = lp.blocks[1:]
    sizes[exported.rows["knowledge"]] = np.repeat([b.unit for b in blocks], [*map(len, blocks)])
    return sizes / exported.row_units


def _column_sizes(entries: sparse.csr_array, rows: Array) -> Array:
    """Return how far each variable must move to move some row by that row's size."""
    return _reciprocal(_largest(sparse.diags_array(_reciprocal(rows)) @ entries, axis=0))


def _row_sizes(entries: sparse.csr_array, columns: Array, kinds: list[slice]) -> Array:
    """Return how far the weakest kind of variable in each row moves it. A huge M must not count."""
    terms = sparse.csr_array(entries @ sparse.diags_array(columns))
    by_kind = np.array([_largest(terms[:, kind], axis=1) for kind in kinds])
    return _reciprocal(_reciprocal(by_kind).max(axis=0))


def _largest(entries: Any, axis: int) -> Array:
    return entries.max(axis=axis).toarray() if entries.nnz else np.zeros(entries.shape[1 - axis])


def _or_infinite(bounds: Array) -> Array:
    return np.where(np.abs(bounds) >= _INFINITE, np.copysign(np.inf, bounds), bounds)


def _cost_unit(scaled: LinearProgram, exported: Export, lp: Program) -> float:
    """Return the geometric mean of what a unit costs in the penalty and at a row of data."""
    costs = unit_costs(scaled)
    penalty = slice(lp.columns.own) if lp.penalty.curved else exported.columns["a"]
    data = exported.columns.get("t", exported.columns["s"])
    groups = [group[group > 0] for group in (costs[penalty], costs[data]) if group.any()]
    typical = [float(np.median(group)) for group in groups] or [costs.max() or 1.0]
    return float(nearest_power_of_two(np.exp(np.log(typical).mean())))


def _reciprocal(sizes: Array) -> Array:
    """Return 1/size, or 0 for a size that is not known."""
    return np.divide(1.0, sizes, out=np.zeros(sizes.shape), where=sizes > np.finfo(float).tiny)
