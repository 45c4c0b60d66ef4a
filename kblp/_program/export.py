"""The program as a user gets it: equation 10 or its dual, with the place of each statement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from kblp._components.basis import Basis
from kblp._program import equation10
from kblp._program.dense import DenseProgram
from kblp._program.program import Program
from kblp._program.scaling import InUnits, scaled_dual, scaled_primal
from kblp._rules.statement import Statement
from kblp._util.errors import InputError
from kblp._util.matrices import Stored
from kblp._util.numerics import EPS, Array
from kblp_backends import LinearProgram

_NEGLIGIBLE = 1e-9  # of the objective: a thousandth of the usual tolerance
_HARD_PRICE = 1e12  # times the ordinary price: the most that a solve pays to meet a hard row

ReadPoints: TypeAlias = Callable[[ArrayLike], Array]
"""Turns a user's table into points at which the basis can be read."""


@dataclass(frozen=True, eq=False)
class StatementRows:
    """A statement's rows in an exported program (in the dual, its columns), and their points."""

    name: str
    rows: slice
    points: Array  # one per row; shape (rows, d)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Export(LinearProgram):
    """A `LinearProgram` that says where each statement's rows are, and what its units are.

    A solution times `column_units`, and a row times `row_units`, are in the user's units. A row or
    a column that the user has added has the unit 1.
    """

    statements: tuple[StatementRows, ...]
    row_units: Array
    column_units: Array
    _basis: Basis | None  # None in the dual, whose columns are not f's coefficients
    _read_points: ReadPoints

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, size in zip(("row_units", "column_units"), self.A.shape, strict=True):
            object.__setattr__(self, name, np.append(getattr(self, name), np.ones(size))[:size])

    def f_rows(self, X: ArrayLike) -> sparse.csr_array:
        """Return the matrix whose product with a solution is f at X, in the user's units.

        Its shape is (points, columns).
        """
        if self._basis is None:
            raise InputError("the dual's columns are not f's coefficients; use to_lp() for f_rows")
        values = self._basis.columns(self._read_points(X)) * self.column_units[: self._basis.size]
        others = sparse.csr_array((len(values), len(self.c) - self._basis.size))
        return sparse.hstack([sparse.csr_array(values), others], format="csr")


def export(
    lp: Program, statements: Sequence[Statement], form: str, read_points: ReadPoints
) -> Export:
    """Return equation 10, or its dual. A last column, fixed at 1, carries any constant cost."""
    if form not in ("primal", "dual"):
        raise InputError(f'form must be "primal" or "dual", not {form!r}')
    lp = laid_out(lp, form)
    scaled = (scaled_primal if form == "primal" else scaled_dual)(lp, _pruned(lp, lp.dense()))
    constant = lp.data.constant
    if constant:
        scaled = _with_constant(scaled, constant if form == "primal" else -constant)
    program = scaled.program
    start = (program.rows if form == "primal" else program.columns)["knowledge"].start
    places = []
    for statement in statements:
        own = (block.points for block in lp.blocks_of(statement).values())
        points = np.concatenate([lp.data.points[:0], *own])
        places.append(StatementRows(statement.name, slice(start, start + len(points)), points))
        start += len(points)
    return Export(
        **vars(program),
        statements=tuple(places),
        row_units=scaled.row_units,
        column_units=scaled.column_units,
        _basis=lp.basis if form == "primal" else None,
        _read_points=read_points,
    )


def laid_out(lp: Program, form: str) -> Program:
    """Return the program at its true prices, with the blocks that its export has.

    In the primal each side of a statement has its own rows and its own v, as in the paper. The dual
    is for speed, so there both sides of an equality share a column, and a v that is 0 is left out.
    """
    lp = lp.uncapped()
    if form == "primal":
        sides = (side for block in lp.blocks[1:] for side in block.as_in_the_paper())
        lp = lp.with_blocks([lp.data, *sides])
    equation10.require_memory_for(lp.row_count + len(lp.data), lp.columns)
    return lp


def _pruned(lp: Program, dense: DenseProgram) -> DenseProgram:
    """Leave out the kernel values that are too small to change what any point costs.

    If row i loses entries up to εᵢ, its cost moves by at most priceᵢ·εᵢ·‖α‖₁. Under the l1 penalty
    the objective is at least ‖α‖₁, so it moves by a share of at most Σ priceᵢ·εᵢ. The entries are
    also lost in the rounding of the kernel's largest, so a user can still raise a small price.
    """
    if lp.penalty.curved:
        return dense
    prices = np.maximum(dense.hi, -dense.lo)
    prices = np.where(np.isinf(prices), _HARD_PRICE * lp.ordinary_price / dense.size, prices)
    with np.errstate(divide="ignore", over="ignore"):
        affordable = _NEGLIGIBLE / len(prices) / prices
    smallest = np.minimum(affordable, EPS * lp.basis.magnitude * dense.size)
    entries = dense.matrix.entries
    own = entries[:, : lp.columns.own]
    own[np.abs(own) < smallest[:, None]] = 0.0
    return replace(dense, matrix=Stored(entries))


def _with_constant(scaled: InUnits, cost: float) -> InUnits:
    wider = scaled.program.with_columns(cost, lower=1.0, upper=1.0, name="constant")
    return InUnits(wider, scaled.row_units, np.append(scaled.column_units, 1.0))
