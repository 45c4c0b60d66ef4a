"""A user's change to the exported primal, and the way back from an answer to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kblp._program import equation10
from kblp._program.balance import Balanced, balanced, unit_costs
from kblp._program.export import Export, ReadPoints, export, laid_out
from kblp._program.program import Program, split_like
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp._util.numerics import Array, Mask, or_one, spans
from kblp_backends import LinearProgram
from kblp_backends.program import plain

_ROUNDED_UNITS = 4  # by how much units that are powers of two can seem to raise a cost
_CONCAVITY = 1e-12  # of Q's largest eigenvalue: a negative one that is smaller is rounding

Edit: TypeAlias = Callable[[Export], LinearProgram]


@dataclass(frozen=True, eq=False)
class Editor:
    """The user's edit, and what it needs besides a program. `wild` marks the rows of wild y."""

    edit: Edit
    read_points: ReadPoints
    wild: Mask


class Edited:
    """One round's program, as the user has changed it.

    Attributes
    ----------
    balanced
        That program in units that suit a solver. Hard rows are hard.
    priced
        The round's program, at the prices that `balanced` has. A huge one is still capped, unless
        the edit has changed it, but as far above the edit's costs as it was above kblp's.
    """

    def __init__(self, lp: Program, editor: Editor) -> None:
        self._lp = lp
        self._written = laid_out(lp, "primal")
        statements = dict.fromkeys(block.statement for block in lp.blocks if block.statement)
        self._exported = exported = export(lp, [*statements], "primal", editor.read_points)
        # Before the edit, which may change the export in place.
        self._slacks = equation10.Slacks(exported, self._written.columns.size)
        given = exported.c.copy()
        errors = np.arange(len(given))[exported.columns["s"]]  # none, one or two for each row
        self._wild = errors[np.resize(editor.wild, len(errors))]
        counts = (len(block) * len(block.sides()) for block in lp.blocks[1:])
        self._z = spans([exported.columns["z"].start, *counts])[1:]

        changed = _edited(editor.edit, exported)
        whole = balanced(changed, exported, self._written)
        rise = self._rise_of_costs(whole)
        blocks = []
        c = whole.program.c.copy()
        for block, z in zip(lp.blocks[1:], self._z, strict=True):
            if not block.hard:
                as_given = np.array_equal(changed.c[z], given[z])
                block = block.at_price(rise * block.price if as_given else block.nu)
                c[z] *= block.price / block.nu
            blocks.append(block)
        self.priced = lp.with_blocks([lp.data, *blocks])
        self.balanced = replace(whole, program=replace(whole.program, c=c))

    def row_sizes(self, x: Array) -> Array:
        """Return what each row's violation is relative to."""
        return self.balanced.row_sizes(x, len(self._exported.row_units))

    def cost_size(self, x: Array) -> float:
        """Return what the gap is relative to: the objective, less what a wild y adds to any f's."""
        program = self.balanced.program
        objective = program.objective(x) + self.balanced.constant
        wild = program.c[self._wild] @ (x[self._wild] - 1).clip(min=0.0)
        return float(min(abs(objective), abs(objective - wild)))

    def knowledge_costs(self, x: Array) -> list[float]:
        """Return what the z of each block of knowledge costs, as the edit has it."""
        balanced = self.balanced
        values = balanced.point(x) / balanced.column_units
        return [balanced.cost_unit * float(balanced.program.c[z] @ values[z]) for z in self._z]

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

    def _rise_of_costs(self, whole: Balanced) -> float:
        """Return the largest cost but z's, over the ordinary price, if that is more than 1."""
        costs = unit_costs(whole.program)
        largest = whole.cost_unit * np.delete(costs, self._exported.columns["z"]).max()
        ordinary = self._lp.ordinary_price * self._lp.data.unit
        return max(float(largest / ordinary) / _ROUNDED_UNITS, 1.0)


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
    checked = plain(changed)  # anew, in case an array was set in place
    if checked.Q is not None:
        _require_convex(checked.Q)
    return checked


def _require_convex(Q: sparse.csr_array) -> None:
    """Refuse a Q with a negative eigenvalue, under which weak duality bounds nothing."""
    coupled = np.unique((Q - sparse.diags_array(Q.diagonal())).nonzero()[0])
    require_memory(16 * len(coupled) ** 2, "the test of the edit's Q", "couple fewer variables")
    roots = np.sqrt(or_one(Q.diagonal()[coupled]))
    eigenvalues = np.linalg.eigvalsh(Q[coupled][:, coupled].toarray() / np.outer(roots, roots))
    unsupported = (Q.diagonal()[coupled] == 0).any()
    if unsupported or eigenvalues.min(initial=0.0) < -_CONCAVITY * eigenvalues.max(initial=0.0):
        raise InputError("the edit's Q must be positive semidefinite, so that the cost is convex")
