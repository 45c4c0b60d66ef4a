"""The units in which an exported program measures its rows and columns.

Outside solvers have absolute tolerances: 1e-7 on a row or a bound, and 1e-7 on a dual or a reduced
cost. A row's size times its dual's is the objective's size, which an export must keep. So a change
of unit that helps one of them harms the other, and each unit is chosen to suit both. Units are
powers of two, which change no digit, and are 1 wherever the user's own will do.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kblp._program import equation10
from kblp._program.dense import DenseProgram
from kblp._program.program import Program
from kblp._util.numerics import Array, nearest_power_of_two, or_one
from kblp_backends import LinearProgram

_LEAST_ROW = 0.25  # a solver may miss a row by 1e-7, which must be less than tol = 1e-6 of its size
# How far from 1 a dual may be. A smaller one is lost in the solvers' tolerance, and with a larger
# cost HiGHS ends without an answer.
_MOST_DUAL = 1e6
_MOST_IMBALANCE = 1e4  # of a row's size to its dual's; beyond it HiGHS loses digits in a QP
_MOST_ENTRY = 1e3  # how far from 1 a column's largest entry may be: readers drop entries of 1e-9


@dataclass(frozen=True, eq=False)
class InUnits:
    """A program, with what one unit of each row and of each column is in the user's units."""

    program: LinearProgram
    row_units: Array
    column_units: Array


@dataclass(frozen=True, eq=False)
class _Units:
    """The units of a program's parts.

    Attributes
    ----------
    y
        For rows that only add to the cost. They share a small objective evenly with their duals.
    knowledge
        For rows that are checked to a share of their size: as near to 1 as their duals allow.
    relative
        A factor on either for each dense row, since a slope has other units than a value.
    coefficients
        For each coefficient.
    """

    y: float
    knowledge: float
    relative: Array
    coefficients: Array


def scaled_primal(lp: Program, dense: DenseProgram) -> InUnits:
    """Return equation 10 in units that suit a solver. `dense` holds all the rows of `lp`."""
    program = equation10.primal(dense)
    units = _units(lp, dense)
    knowledge = units.knowledge * units.relative[equation10.knowledge_sides(dense).indices]
    rows = np.full(len(program.row_lower), units.y)
    rows[program.rows["knowledge"]] = knowledge
    columns = np.full(len(program.c), units.y)
    columns[: dense.columns.size] = units.coefficients
    columns[program.columns["z"]] = knowledge
    return in_units(program, rows, columns)


def scaled_dual(lp: Program, dense: DenseProgram) -> InUnits:
    """Return the dual in units that suit a solver: a row's dual has the reciprocal of its unit."""
    units = _units(lp, dense)
    squared = units.coefficients[dense.columns.penalised & dense.penalty.curved]
    columns = np.append(1 / (units.y * units.relative), squared)
    return in_units(equation10.dual(dense), 1 / units.coefficients, columns)


def _units(lp: Program, dense: DenseProgram) -> _Units:
    level, relative = dense.at_one_size()
    entries = level.matrix.entries
    widths = or_one(np.maximum(entries.max(axis=0), -entries.min(axis=0)))
    y = lp.data.unit
    objective = _objective_size(lp, widths[: dense.columns.own].max(initial=0.0) or 1.0)
    balanced = math.sqrt(objective)  # a row of this size has a dual of the same size
    # The size nearest to 1 at which a row's dual is moderate, or no worse than the row.
    smallest = min(objective / _MOST_DUAL, balanced)
    largest = max(objective * _MOST_DUAL, balanced)
    best = min(max(1.0, smallest), largest)
    y_unit = _row_unit(y, min(best, balanced), balanced)
    knowledge_unit = _row_unit(y, best, balanced)

    # A coefficient is as large as moves f by the size of y, unless the penalty keeps it smaller.
    sizes = y / widths
    affordable = balanced if lp.penalty.curved else y
    sizes[dense.columns.penalised] = sizes[dense.columns.penalised].clip(max=affordable)
    natural = y_unit * sizes / y
    moderate = (natural >= 1 / _MOST_ENTRY) & (natural <= _MOST_ENTRY)
    coefficients = np.where(moderate, 1.0, nearest_power_of_two(natural))
    return _Units(y_unit, knowledge_unit, relative, coefficients)


def _objective_size(lp: Program, width: float) -> float:
    """Return the geometric mean of what the size of y costs at a data row and in the penalty.

    `width` is the size of the basis's values. No fit pays more in the penalty than it would save.
    """
    at_row = lp.data.unit * lp.data.price
    coefficient = lp.data.unit / width
    in_penalty = min(coefficient * lp.penalty.typical(coefficient), at_row)
    return math.sqrt(in_penalty) * math.sqrt(at_row)


def _row_unit(size: float, best: float, balanced: float) -> float:
    """Return 1 if rows of this size suit a solver, and else the unit that gives them the best."""
    smallest = _LEAST_ROW * min(best, 1.0)
    largest = max(best, balanced * min(math.sqrt(_MOST_IMBALANCE), balanced * _MOST_DUAL))
    if smallest <= size <= largest:
        return 1.0
    return 2.0 ** math.floor(math.log2(size / best))


def in_units(program: LinearProgram, rows: Array, columns: Array) -> InUnits:
    """Divide each row by its unit, and count each column in its own. The objective is the same."""
    changed = replace(
        program,
        c=program.c * columns,
        A=_times(program.A, 1 / rows, columns),
        row_lower=program.row_lower / rows,
        row_upper=program.row_upper / rows,
        col_lower=program.col_lower / columns,
        col_upper=program.col_upper / columns,
        Q=None if program.Q is None else _times(program.Q, columns, columns),
    )
    return InUnits(changed, rows, columns)


def _times(matrix: sparse.csr_array, rows: Array, columns: Array) -> sparse.csr_array:
    """Return diag(rows)·matrix·diag(columns)."""
    if (rows == 1).all() and (columns == 1).all():
        return matrix
    scaled = matrix.copy()
    scaled.data *= np.repeat(rows, np.diff(matrix.indptr))
    scaled.data *= columns[matrix.indices]
    return scaled
