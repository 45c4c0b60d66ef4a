"""Shadow prices: how fast the objective falls when one statement's bounds are loosened.

The sum of the statement's duals is that rate if the sum is the same for all optimal duals. Where
rules overlap, as `f >= 0` does with `x == 0 => f == 0`, it is not: their duals can push against
each other with any force, and the rate is the least of the sums. Loosening the statement a little
ends the tie, so it is then solved once more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from kblp._program.block import Block
from kblp._program.program import Program
from kblp._rules.statement import Statement
from kblp._solve.check import Checked
from kblp._solve.dense.solvers import Interior
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import OutOfTime, Run, Warm
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import Array, Indices

BINDING = 1e-6  # a row binds if its residual and its dual pass this share of their scales
_STEP = 3e-6  # of a claim's unit: above the tolerance, and short of nearly every next kink
_FINE_TOL = 1e-8  # of the second solve: a tie's force is about its gap over the step
_STRAIGHT = 0.01  # of a coefficient: a move that changes it by more may soon meet another kink
_DAMPING = 1e-12  # of a Gram matrix's diagonal: rows that differ by under 1e-6 count as repeats
_MISMATCH = 1e-2  # of the step: near-repeats on a fine mesh miss by less, and true ties by about 1
_ROWS_PER_COLUMN = 2  # of a block's active rows: with many more than columns, the rest are repeats
_FEWEST_ROWS = 64  # but these cost nothing
_OPPOSING = 1e-2  # of a stand-in price: a dual this large is there to resist it, not the data


def shadow_prices(
    lp: Program, statements: Sequence[Statement], outcome: Outcome, run: Run
) -> Iterator[float | None]:
    """Yield each statement's price, or None if it is not wanted, or its solve fails."""
    checked = outcome.checked
    active = None
    for statement in statements:
        if not run.shadow_prices:
            yield None
            continue
        price = _sum_of_duals(lp, statement, checked)
        if not price:
            yield 0.0
            continue
        if _is_broken_alone(statement, checked):
            yield price
            continue
        active = active or _ActiveRows.of(checked)
        own_duals = bool(outcome.method)  # an outside answer's have not been checked
        if own_duals and active.can_follow(statement):
            yield price
        elif checked.unmet:  # beside a broken huge price, a second solve cannot resolve the step
            yield None
        else:
            yield _price_when_loosened(lp, statement, checked, run)


def pushing(checked: Checked, index: int) -> Indices:
    """Return the rows of a block whose duals are more than a solver's residue.

    An interior point leaves a small dual on a row that has room. Of the two, the larger is real.
    """
    lp, block = checked.lp, checked.lp.blocks[index]
    ordinary = min(lp.data.price, lp.penalty.typical(lp.data.unit)) / lp.size_of(block)
    room = -block.violation(checked.residuals[index]) / block.unit
    force = np.abs(checked.duals[index]) / min(block.price, ordinary)
    return np.flatnonzero(force > np.maximum(room, BINDING))


def _is_broken_alone(statement: Statement, checked: Checked) -> bool:
    """Tell whether a soft statement is broken, and no other holds f anywhere.

    A broken row's dual is its price, whatever the solver, and no other rule can push against it.
    """
    broken = False
    for k, block in enumerate(checked.lp.blocks):
        if block.statement is statement:
            broken |= bool((block.violation(checked.residuals[k]) > BINDING * block.unit).any())
        elif block.statement is not None and len(pushing(checked, k)):
            return False
    return broken and not statement.hard


def _sum_of_duals(lp: Program, statement: Statement, checked: Checked) -> float:
    """Add up the duals of a statement's rows, at the true prices of `lp`."""
    total = 0.0
    for k, block in enumerate(lp.blocks):
        if block.statement is statement:
            force = float(np.abs(checked.duals[k][pushing(checked, k)]).sum())
            total += force * _rise(lp, checked, force * block.unit)
    return total


def _rise(lp: Program, checked: Checked, force: float) -> float:
    """Return how much a force grows if the unmet stand-in prices that it resists become true."""
    rises = [1.0]
    for k in checked.unmet:
        stand_in = checked.lp.blocks[k]
        if force > _OPPOSING * stand_in.price * stand_in.unit:
            rises.append(lp.blocks[k].price / stand_in.price)
    return max(rises)


@dataclass(frozen=True, eq=False)
class _ActiveRows:
    """The rows that lie on their kinks, over the coefficients that are free to move.

    Attributes
    ----------
    matrix, lengths
        The rows, each divided by its length, and those lengths.
    factor
        The Cholesky factor of their damped Gram matrix.
    blocks, duals, sides
        Each row's block and dual, and the way in which it pushes f: 1 for up, and −1 for down.
    reach
        How far each coefficient may move with the same rows binding, in the units of `matrix`.
    """

    lp: Program
    matrix: Array
    lengths: Array
    factor: Array
    blocks: Indices
    duals: Array
    sides: Array
    reach: Array

    @classmethod
    def of(cls, checked: Checked) -> "_ActiveRows":
        """Collect them from an answer."""
        lp = checked.lp
        free = (checked.w != 0) | (lp.columns.penalised & lp.penalty.curved)
        free[lp.columns.b] = True
        used = lp.with_columns(np.flatnonzero(free[: lp.columns.own]))
        kept = np.append(np.ones(used.columns.own, dtype=bool), free[lp.columns.own :])
        most = _ROWS_PER_COLUMN * int(free.sum()) + _FEWEST_ROWS
        chosen = [_on_kinks(checked, k, most) for k in range(len(lp.blocks))]
        matrix = np.vstack([used.entries(k, rows)[:, kept] for k, rows in enumerate(chosen)])
        sizes = np.ones(matrix.shape[1])
        if len(matrix):  # the kernel's values, the constant and the features have their own units
            units = np.repeat([block.unit for block in lp.blocks], [*map(len, chosen)])
            sizes = np.abs(matrix / units[:, None]).max(axis=0)
        sizes[sizes == 0] = 1.0
        matrix /= sizes
        lengths = np.linalg.norm(matrix, axis=1)
        lengths[lengths == 0] = 1.0
        matrix /= lengths[:, None]
        gram = matrix.T @ matrix
        gram[np.diag_indices(len(gram))] += _DAMPING * max(gram.diagonal().max(), 1.0)
        blocks = np.repeat(np.arange(len(chosen)), [*map(len, chosen)])
        duals = np.concatenate([u[rows] for u, rows in zip(checked.duals, chosen, strict=True)])
        senses = np.array([block.sense for block in lp.blocks])[blocks]
        sides = np.select([senses == ">=", senses == "<="], [1.0, -1.0], np.sign(duals))
        reach = _reach(lp, checked.w)[free] * sizes
        return cls(lp, matrix, lengths, lapack.dpotrf(gram)[0], blocks, duals, sides, reach)

    def can_follow(self, statement: Statement) -> bool:
        """Tell whether f can move with one statement's rows, and stay on all the others.

        Any optimal duals then give the same price: the slope of the objective along that move.
        """
        own = np.array([block.statement is statement for block in self.lp.blocks])[self.blocks]
        force = np.abs(self.duals) * own
        if not force.any():
            return True
        wanted = self.sides * own / self.lengths
        move = lapack.dpotrs(self.factor, wanted @ self.matrix)[0]
        typical = force.sum() / (force @ self.lengths)
        follows = np.abs(self.matrix @ move - wanted).max() <= _MISMATCH * typical
        step = _STEP * min(block.unit for block in self.lp.blocks if block.statement is statement)
        return bool(follows and (np.abs(move) * step <= self.reach).all())


def _reach(lp: Program, w: Array) -> Array:
    """Return how far each coefficient may move. Under the l1 penalty it has a kink at 0."""
    penalised = lp.columns.penalised
    size = np.linalg.norm(w[penalised]) if lp.penalty.curved else np.abs(w)
    return np.where(penalised, _STRAIGHT * size, np.inf)


def _on_kinks(checked: Checked, index: int, most: int) -> Indices:
    """Return a block's rows that lie on a kink of their cost, largest duals first."""
    block = checked.lp.blocks[index]
    if block.cost.curved:
        return np.arange(0)
    rows = np.flatnonzero(np.abs(checked.residuals[index]) <= BINDING * block.unit)
    return rows[np.argsort(-np.abs(checked.duals[index][rows]), kind="stable")[:most]]


def _price_when_loosened(
    lp: Program, statement: Statement, checked: Checked, run: Run
) -> float | None:
    """Solve on the same rows with the statement loosened, and add up its duals there."""
    own = [k for k, block in enumerate(lp.blocks) if block.statement is statement]
    step = _STEP * min(lp.blocks[k].unit for k in own if len(pushing(checked, k)))
    blocks, start = list[Block](), list[Array]()
    for block, duals in zip(lp.blocks, checked.duals, strict=True):
        if block.statement is not statement:
            blocks.append(block)
            start.append(duals)
            continue
        for side in block.sides():
            blocks.append(side.with_margin(side.margin - step))
            start.append(side.cost.clip(duals))
    loosened = replace(lp, blocks=tuple(blocks))
    memo = checked.memo if len(blocks) == len(lp.blocks) else None
    quiet = Run(Interior(), tol=_FINE_TOL, deadline=run.deadline)
    try:
        found = solve_at_true_prices(loosened, quiet, Warm(checked.w, start, memo)).checked
    except (InfeasibleKnowledge, SolveError, OutOfTime):
        return None
    if found.priced_gap > run.tol:
        return None
    # A row that f has not followed has the whole step as room. Its dual is the solver's residue.
    rows = zip(found.lp.blocks, found.residuals, found.duals, strict=True)
    followed = [np.where(block.violation(r) > -step / 2, u, 0.0) for block, r, u in rows]
    return _sum_of_duals(loosened, statement, replace(found, duals=followed))
