"""Shadow prices: how fast the objective falls when one statement's bounds are loosened.

The sum of the statement's duals is that rate if the sum is the same for all optimal duals. Where
rules overlap, as `f >= 0` does with `x == 0 => f == 0`, it is not: their duals can oppose each
other with any force, and the rate is the least of the sums. Loosening the statement a little ends
the tie, so it is then solved once more.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kblp._rules.statement import Statement
from kblp._solve.check import RESOLUTION, Checked, Solved, WarmStart
from kblp._solve.dense.solvers import Interior
from kblp._solve.prices import solve_at_true_prices
from kblp._solve.run import OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.normal_equations import NormalEquations
from kblp._util.numerics import Indices, or_one

_STEP = 3e-6  # of a claim's unit: above the tolerance, and short of nearly every next kink
_FINE_TOL = 1e-8  # of the second solve: a tie's force is about its gap over the step
# A share that counts as small: of a coefficient that moves, of the step that a row is missed by,
# of a capped price, and of a statement's duals.
_SMALL = 1e-2
_DAMPING = 1e-12  # of a Gram matrix's diagonal: rows that differ by under 1e-6 count as repeats


def shadow_prices(statements: Sequence[Statement], solved: Solved, run: Run) -> list[float | None]:
    """Return each statement's price, or None if it is not known."""
    checked = solved.checked
    active = cache(partial(_ActiveRows, checked))

    def price_of(statement: Statement) -> float | None:
        price = _sum_of_duals(statement, checked)
        if not price or _is_broken_alone(statement, checked) or _is_paid(statement, checked):
            return price
        if solved.method and active().can_follow(statement):  # an outside answer has no method
            return price
        # Beside a broken huge price, a second solve cannot resolve the step.
        if checked.unmet or run.remaining <= 0:
            return None
        return _price_when_loosened(statement, checked, run)

    return [price_of(statement) if run.shadow_prices else None for statement in statements]


def with_duals(checked: Checked, index: int) -> Indices:
    """Return the rows of a block whose duals are more than a solver's residue.

    An interior point leaves a small dual on a row that has slack. Of the two, the larger is real.
    """
    lp = checked.lp
    block = lp.blocks[index]
    ordinary = min(lp.data.price, lp.penalty.typical(lp.data.unit)) / lp.size_of(block)
    rows = np.flatnonzero(checked.duals[index] != 0)
    slack = -block.violation(checked.residuals[index][rows]) / block.unit
    force = np.abs(checked.duals[index][rows]) / min(block.price, ordinary)
    return rows[force > np.maximum(slack, RESOLUTION)]


def _is_broken_alone(statement: Statement, checked: Checked) -> bool:
    """Tell whether a soft statement is broken, and no other holds f anywhere.

    A broken row's dual is its price, whatever the solver, and no other rule can oppose it.
    """
    own = checked.lp.blocks_of(statement)
    others = set(range(1, len(checked.lp.blocks))) - own.keys()
    broken = (checked.violation(k).max() > RESOLUTION * block.unit for k, block in own.items())
    return (
        not statement.hard and any(broken) and not any(len(with_duals(checked, k)) for k in others)
    )


def _is_paid(statement: Statement, checked: Checked) -> bool:
    """Tell whether broken rows carry nearly all of a statement's duals. No tie can move those."""
    paid = total = 0.0
    for k, block in checked.lp.blocks_of(statement).items():
        force = np.abs(checked.duals[k])
        paid += force[checked.violation(k) > _STEP * block.unit].sum()
        total += force.sum()
    return not checked.unmet and paid > (1 - _SMALL) * total


def _sum_of_duals(statement: Statement, checked: Checked) -> float:
    """Add up the duals of a statement's rows. One that resists a capped price grows with it."""
    unmet = [checked.lp.blocks[k] for k in checked.unmet]
    total = 0.0
    for k, block in checked.lp.blocks_of(statement).items():
        force = float(np.abs(checked.duals[k][with_duals(checked, k)]).sum())
        resisted = (b for b in unmet if force * block.unit > _SMALL * b.price * b.unit)
        total += force * max((b.nu / b.price for b in resisted), default=1.0)
    return total


class _ActiveRows:
    """The rows that lie on their kinks, over the coefficients that are free to move.

    Columns and then rows are scaled to size 1, since each has its own units.
    """

    def __init__(self, checked: Checked) -> None:
        self._lp = lp = checked.lp
        penalised = lp.columns.penalised
        free = (checked.w != 0) | (penalised & lp.penalty.curved)
        free[lp.columns.b] = True
        used = lp.with_columns(np.flatnonzero(free[: lp.columns.own]))
        kept = np.append(np.ones(used.columns.own, dtype=bool), free[lp.columns.own :])
        # With many more rows than columns, the rest are repeats.
        chosen = [_on_kinks(checked, k, 2 * int(free.sum()) + 64) for k in range(len(lp.blocks))]
        self._blocks = np.repeat(np.arange(len(chosen)), [*map(len, chosen)])
        self._duals = np.concatenate(
            [u[rows] for u, rows in zip(checked.duals, chosen, strict=True)]
        )
        matrix = np.vstack([used.entries(k, rows)[:, kept] for k, rows in enumerate(chosen)])
        units = np.array([block.unit for block in lp.blocks])[self._blocks]
        # How far each coefficient may move. Under the l1 penalty it has a kink at 0.
        size = np.linalg.norm(checked.w[penalised]) if lp.penalty.curved else np.abs(checked.w)
        reach = np.where(penalised, _SMALL * size, np.inf)[free]
        sizes = or_one(np.abs(matrix / units[:, None]).max(axis=0, initial=0.0))
        # A column that is too faint to help within its reach must not be scaled up.
        sizes = np.maximum(sizes, _STEP / (_SMALL * or_one(reach)))
        self._reach = reach * sizes
        matrix /= sizes
        self._lengths = or_one(np.linalg.norm(matrix, axis=1))
        self._matrix = matrix / self._lengths[:, None]
        gram = self._matrix.T @ self._matrix
        self._equations = NormalEquations(gram, _DAMPING * max(gram.diagonal().max(), 1.0))

    def can_follow(self, statement: Statement) -> bool:
        """Tell whether f can move with one statement's rows, and stay on all the others.

        Any optimal duals then give the same price: the slope of the objective along that move.
        """
        blocks = self._lp.blocks_of(statement)
        wanted = np.zeros(len(self._duals))
        for k, block in blocks.items():
            own = self._blocks == k
            wanted[own] = np.sign(self._duals[own]) if block.sense == "==" else block.sign
        force = np.abs(self._duals * wanted)
        if not force.any():
            return True
        wanted /= self._lengths
        move = self._equations.solve(wanted @ self._matrix)
        typical = force.sum() / (force @ self._lengths)
        follows = np.abs(self._matrix @ move - wanted).max() <= _SMALL * typical
        step = _STEP * min(block.unit for block in blocks.values())
        return bool(follows and (np.abs(move) * step <= self._reach).all())


def _on_kinks(checked: Checked, index: int, most: int) -> Indices:
    """Return a block's rows that lie on a kink of their cost, largest duals first."""
    block = checked.lp.blocks[index]
    on_kink = np.abs(checked.residuals[index]) <= RESOLUTION * block.unit
    rows = np.flatnonzero(on_kink & (not block.cost.curved))
    return rows[np.argsort(-np.abs(checked.duals[index][rows]), kind="stable")[:most]]


def _price_when_loosened(statement: Statement, checked: Checked, run: Run) -> float | None:
    """Solve on the same rows with the statement loosened, and add up its duals there."""
    lp = checked.lp.frozen()
    own = lp.blocks_of(statement)
    step = _STEP * min(block.unit for k, block in own.items() if len(with_duals(checked, k)))
    blocks = []
    start = []
    for k, block in enumerate(lp.blocks):
        sides = [s.with_margin(s.margin - step) for s in block.sides()] if k in own else [block]
        blocks += sides
        start += [side.cost.clip(checked.duals[k]) for side in sides]
    quiet = Run(Interior(), tol=_FINE_TOL, deadline=run.deadline)
    try:
        found = solve_at_true_prices(
            lp.with_blocks(blocks), quiet, WarmStart(checked.w, start)
        ).checked
    except (InfeasibleKnowledge, SolveError, OutOfTime):
        return None
    if found.gap > run.tol:
        return None
    # A row that f has not followed has the whole step as slack. Its dual is the solver's residue.
    followed = [u * (found.violation(k) > -step / 2) for k, u in enumerate(found.duals)]
    return _sum_of_duals(statement, replace(found, duals=followed))
