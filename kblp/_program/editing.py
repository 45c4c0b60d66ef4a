"""A user's change to the exported primal, and the way back from an answer to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from kblp._program import equation10
from kblp._program.balance import balanced
from kblp._program.export import Export, ReadPoints, export, laid_out
from kblp._program.program import Program, split_like
from kblp._util.errors import InputError
from kblp._util.numerics import Array, spans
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
    balanced
        That program in units that suit a solver. Huge prices are capped as they are in the round's
        program, but hard rows are hard.
    """

    def __init__(self, lp: Program, editor: Editor) -> None:
        self._lp = lp
        self._written = laid_out(lp, "primal")
        statements = dict.fromkeys(block.statement for block in lp.blocks if block.statement)
        self._exported = export(lp, [*statements], "primal", editor.read_points)
        self._slacks = equation10.Slacks(self._exported, self._written.columns.size)
        changed = self._capped(_edited(editor.edit, self._exported))
        self.balanced = balanced(changed, self._exported, self._written)

    def completed(self, x: Array) -> Array:
        """Return x within its bounds, and paying in full for what it misses of kblp's rows."""
        lp = self.balanced.program
        within = x.clip(lp.col_lower, lp.col_upper)
        values = lp.A @ within
        shortfall = (values.clip(lp.row_lower, lp.row_upper) - values) * self.balanced.row_units
        rises = self._slacks.rises(shortfall, len(x)) / self.balanced.column_units
        return np.asarray((within + rises).clip(lp.col_lower, lp.col_upper))

    def coefficients(self, x: Array) -> Array:
        """Return w for the round's program. A v that it has no need of is left out."""
        size = self._written.columns.size
        w = self.balanced.point(x)[:size] * self._exported.column_units[:size]
        multipliers = iter(self._written.multipliers[1:])
        kept = [w[: self._lp.basis.size]]
        for block in self._lp.blocks[1:]:
            own = [w[next(multipliers)] for _ in block.sides()]
            kept += own if block.multipliers is not None else []
        return self._lp.columns.feasible(np.concatenate(kept))

    def duals(self, duals: Array) -> list[Array]:
        """Return the duals of each block of the round's program."""
        exported = self._exported
        own = self.balanced.duals(duals)[: len(exported.row_units)] / exported.row_units
        data = own[exported.rows["data"]].reshape(len(self._lp.data), -1)  # a lower side first
        by_side = iter(split_like(own[exported.rows["knowledge"]], self._written.blocks[1:]))
        knowledge = (
            np.sum([side.sign * next(by_side) for side in block.sides()], axis=0)
            for block in self._lp.blocks[1:]
        )
        return [data[:, 0] - data[:, 1:].sum(axis=1), *knowledge]

    def added_sums(self, duals: Array) -> Array:
        """Return Dᵀu and |D|ᵀ|u| over the user's rows, in the basis's own columns."""
        added = slice(len(self._exported.row_units), None)
        own = slice(self._lp.columns.own)
        rows = self.balanced.program.A[added, own]
        sums = np.array([duals[added] @ rows, np.abs(duals[added]) @ abs(rows)])
        units = self.balanced.column_units[own] * self._exported.column_units[own]
        return np.asarray(self.balanced.cost_unit * sums / units)

    def _capped(self, changed: LinearProgram) -> LinearProgram:
        """Lower the cost of each z by the factor by which its block's price is capped."""
        sides = [side for block in self._lp.blocks[1:] for side in block.sides()]
        c = changed.c.copy()
        z = c[self._exported.columns["z"]]
        for side, rows in zip(sides, spans(map(len, sides)), strict=True):
            if not side.hard:
                z[rows] *= side.price / side.nu
        return replace(changed, c=c)


def _edited(edit: Edit, exported: Export) -> LinearProgram:
    """Apply the edit, and refuse a result that has lost any of kblp's rows or columns."""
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
    return plain(changed)  # which also checks an array that was set in place
