"""A user's change to the exported primal, and the way back from an answer to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from kblp._program import equation10
from kblp._program.export import Export, ReadPoints, export, laid_out
from kblp._program.program import Program, split_like
from kblp._program.scaling import in_units
from kblp._util.errors import InputError
from kblp._util.numerics import Array, or_one, spans
from kblp_backends import LinearProgram
from kblp_backends.program import plain

Edit: TypeAlias = Callable[[Export], LinearProgram]


@dataclass(frozen=True, eq=False)
class Editor:
    """The user's edit, and what an export needs besides a program."""

    edit: Edit
    read_points: ReadPoints


class Edited:
    """One round's program, as the user has changed it.

    Attributes
    ----------
    program
        In units that suit a solver, so that every row has a size of about 1. Huge prices are capped
        as they are in the round's program, but hard rows are hard.
    cost_unit
        What one unit of its objective is to the user.
    """

    def __init__(self, lp: Program, editor: Editor) -> None:
        self._lp = lp
        statements = dict.fromkeys(block.statement for block in lp.blocks if block.statement)
        exported = export(lp, [*statements], "primal", editor.read_points)
        self._written = laid_out(lp, "primal")
        self._slacks = equation10.Slacks(exported, self._written.columns.size)
        self._row_units = exported.row_units.copy()
        self._column_units = exported.column_units.copy()
        self._z = exported.columns["z"]
        intercept_size = lp.data.unit / exported.column_units[lp.columns.b]

        changed = self._capped(_edited(editor.edit, exported))
        rows, columns = _units(changed, *exported.A.shape, intercept_size)
        scaled = in_units(changed, rows, columns).program
        self.cost_unit = _cost_unit(scaled)
        Q = None if scaled.Q is None else scaled.Q * (1 / self.cost_unit)
        self.program = replace(scaled, c=scaled.c / self.cost_unit, Q=Q)

    def completed(self, x: Array) -> Array:
        """Return x within its bounds, and paying in full for what it misses of kblp's rows."""
        lp = self.program
        within = x.clip(lp.col_lower, lp.col_upper)
        values = lp.A @ within
        raised = self._slacks.raised(within, values.clip(lp.row_lower, lp.row_upper) - values)
        return raised.clip(lp.col_lower, lp.col_upper)

    def coefficients(self, x: Array) -> Array:
        """Return w for the round's program. A v that it has no need of is left out."""
        size = self._written.columns.size
        w = x[:size] * self._column_units[:size]
        multipliers = iter(self._written.multipliers[1:])
        kept = [w[: self._lp.basis.size]]
        for block in self._lp.blocks[1:]:
            own = [w[next(multipliers)] for _ in block.sides()]
            kept += own if block.multipliers is not None else []
        return self._lp.columns.feasible(np.concatenate(kept))

    def duals(self, duals: Array) -> list[Array]:
        """Return the duals of each block of the round's program."""
        own = self.cost_unit * duals[: len(self._row_units)] / self._row_units
        data = own[self.program.rows["data"]].reshape(len(self._lp.data), -1)
        by_side = iter(split_like(own[self.program.rows["knowledge"]], self._written.blocks[1:]))
        knowledge = (
            np.sum([side.sign * next(by_side) for side in block.sides()], axis=0)
            for block in self._lp.blocks[1:]
        )
        return [data[:, 0] - data[:, 1:].sum(axis=1), *knowledge]

    def added_sums(self, duals: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over the user's rows, in the basis's own columns."""
        added = slice(len(self._row_units), None)
        own = slice(self._lp.columns.own)
        rows = self.program.A[added, own]
        sums = np.array([duals[added] @ rows, np.abs(duals[added]) @ abs(rows)])
        return np.asarray(self.cost_unit * sums / self._column_units[own])

    def _capped(self, changed: LinearProgram) -> LinearProgram:
        """Lower the cost of each z by the factor by which its block's price is capped."""
        sides = [side for block in self._lp.blocks[1:] for side in block.sides()]
        c = changed.c.copy()
        for block, side, rows in zip(
            self._written.blocks[1:], sides, spans(map(len, sides)), strict=True
        ):
            if not block.hard:
                c[self._z][rows] *= side.price / block.price
        return replace(changed, c=c)


def _edited(edit: Edit, exported: Export) -> LinearProgram:
    """Apply the edit, and refuse a result that has lost any of kblp's rows or columns."""
    rows = exported.rows.copy()
    changed = edit(exported)
    if not isinstance(changed, LinearProgram):
        raise InputError(
            f"edit must return the program, as in 'return lp.with_rows(...)', not {changed!r}"
        )
    if any(np.less(changed.A.shape, exported.A.shape)):
        raise InputError(
            f"edit was given {exported!r} and returned {changed!r}; keep kblp's rows and columns, "
            "and put yours after them"
        )
    return replace(plain(changed), rows=rows)  # which also checks an array that was set in place


def _units(lp: LinearProgram, m: int, n: int, size: float) -> tuple[Array, Array]:
    """Return units for the rows after the first m, and for the columns after the first n.

    A row that reads kblp's columns, whose values have about this `size`, takes its unit from them.
    The user's columns take theirs from those rows, and any other row from those columns.
    """
    added = abs(lp.A[m:])
    anchored = _largest(added[:, :n], axis=1) * size
    weights = np.divide(1.0, anchored, out=np.zeros(len(anchored)), where=anchored > 0)
    columns = 1 / or_one(_largest(sparse.diags_array(weights) @ added[:, n:], axis=0))
    others = or_one(_largest(added[:, n:] @ sparse.diags_array(columns), axis=1))
    rows = np.where(anchored > 0, anchored, others)
    return np.append(np.ones(m), _power_of_two(rows)), np.append(np.ones(n), _power_of_two(columns))


def _cost_unit(lp: LinearProgram) -> float:
    """Return a unit in which no ordinary cost is lost in a solver's tolerance."""
    costs = np.abs(lp.c if lp.Q is None else np.append(lp.c, lp.Q.diagonal()))
    typical = np.median(costs[costs > 0]) if costs.any() else 1.0
    return float(_power_of_two(np.minimum(typical, 1.0)))


def _largest(entries: Any, axis: int) -> Array:
    return entries.max(axis=axis).toarray() if entries.nnz else np.zeros(entries.shape[1 - axis])


def _power_of_two(sizes: Array) -> Array:
    return np.exp2(np.round(np.log2(sizes)))
