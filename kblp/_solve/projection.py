"""A squared loss with the l2 penalty: the fit is the nearest point that obeys the knowledge.

The data and the penalty together cost ‖z‖²/2 plus a constant, where z = R·(w − centre), the centre
is the fit without knowledge, and RᵀR is their Hessian. So they are factorised once, however often
the knowledge grows, and each round works on the few knowledge rows that matter.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from kblp._families.cost import Cost
from kblp._program.block import Block
from kblp._program.program import Program
from kblp._solve.check import Checked, check
from kblp._solve.dense.nearest import nearest
from kblp._solve.run import Run, Warm
from kblp._solve.working_set.draws import draw
from kblp._util.limits import require_memory
from kblp._util.numerics import Array, Indices, Mask

_PASSES = 40
_ADDED = 200  # violated rows per block and pass, or as many as the block has in hand
_MAX_ENTRIES = 5e6  # of the rows in hand; beyond this a working set's draws are quicker
_MANY_ROWS = 300  # in hand: from here on, solving them closely takes longer than finding more
_LONG = 1e3  # units: a row is long if a step as large as the whole of z could move it this far
_SPARE_COST = 0.25  # of the gap that is allowed: what the long rows' slack may cost


@dataclass(frozen=True, eq=False)
class _Metric:
    """The data's rows D, their weights, R, and the centre with its cost."""

    rows: Array
    weights: Array
    factor: Array
    centre: Array
    cost: float

    def solve(self, right: Array, transposed: bool = False) -> Array:
        return np.asarray(lapack.dtrtrs(self.factor, right, trans=1 if transposed else 0)[0])


@dataclass(frozen=True, eq=False)
class _Held:
    """Some rows of one block: their positions, their entries in z, and their duals."""

    rows: Indices
    entries: Array
    at_centre: Array
    u: Array

    def where(self, kept: Mask) -> "_Held":
        return _Held(self.rows[kept], self.entries[kept], self.at_centre[kept], self.u[kept])


@dataclass(frozen=True, eq=False)
class _Memo:
    lp: Program
    metric: _Metric
    held: list[_Held]


def project(lp: Program, run: Run, start: Warm | None) -> Checked | None:
    """Solve and check, or return None if the program is not of this form or proves too hard."""
    if not (lp.data.cost.quadratic and lp.penalty.curved) or lp.columns.multipliers:
        return None
    with run.log.timing("solve"):
        if (memo := _resumed(lp, start)) is None:
            return None
        metric, held, rng = memo.metric, memo.held, np.random.default_rng(0)
        z = sum((rows.u @ rows.entries for rows in held), start=0 * metric.centre)
        for number in range(_PASSES):
            w = metric.centre + metric.solve(z)
            residuals = [lp.residual(k, w) for k in range(1, len(lp.blocks))]
            pairs = enumerate(zip(held, residuals, strict=True), 1)
            if number and _hasty(held, run):
                break
            added = [_violated(lp, k, rows, residual, run, rng) for k, (rows, residual) in pairs]
            settled = number or not any(len(rows.u) for rows in held)
            if (settled and not any(map(len, added))) or run.remaining <= 0:
                break
            held = [_with(lp, k + 1, metric, held[k], more) for k, more in enumerate(added)]
            if sum(rows.entries.size for rows in held) > _MAX_ENTRIES:
                return None
            z, held = _solved(lp, metric, held, z, run)
    run.log.rounds += 1
    with run.log.timing("check"):
        checked = _checked(lp, metric, held, w, residuals, run)
    run.log.announce(sum(len(rows.u) for rows in held), lp.columns.own, lp, checked.priced_gap)
    if run.rough or checked.priced_gap <= run.tol or run.remaining <= 0:
        return replace(checked, memo=_Memo(lp, metric, held))
    return None


def _hasty(held: list[_Held], run: Run) -> bool:
    """Tell whether to take just one step of the method of multipliers, and then seek more rows."""
    return run.rough and sum(len(rows.u) for rows in held) > _MANY_ROWS


def _resumed(lp: Program, start: Warm | None) -> _Memo | None:
    """Take over an earlier factorisation of the same data, or make one. Keep the rows that bind."""
    memo = start and start.memo
    if isinstance(memo, _Memo) and memo.lp.data is lp.data:
        return replace(memo, held=[rows.where(rows.u != 0) for rows in memo.held])
    if (metric := _factorised(lp)) is None:
        return None
    none = _Held(np.arange(0), np.zeros((0, lp.columns.size)), np.zeros(0), np.zeros(0))
    held = [none] * (len(lp.blocks) - 1)
    for k, u in enumerate(start.duals[1:] if start else (), 1):
        held[k - 1] = replace(_with(lp, k, metric, none, np.flatnonzero(u)), u=u[u != 0])
    return _Memo(lp, metric, held)


def _factorised(lp: Program) -> _Metric | None:
    data, size = lp.data, lp.columns.size
    job = f"a squared loss on {len(data):,} rows and {size:,} columns"
    require_memory(16 * (len(data) + size) * size, job, "use fewer centres")
    rows, weights = lp.entries(0, np.arange(len(data))), np.ones(len(data)) / data.cost.q
    scaled = rows * np.sqrt(weights)[:, None]
    factor, failed = lapack.dpotrf(scaled.T @ scaled + np.diag(lp.columns.penalised))
    if failed:
        return None
    metric = _Metric(rows, weights, factor, w := np.zeros(size), 0.0)
    for _ in range(3):  # the later steps mend the rounding of the first, and any offset in y
        pull = (weights * (data.target - rows @ w)) @ rows - lp.columns.penalised * w
        w = w + metric.solve(metric.solve(pull, transposed=True))
    cost = float(data.cost(data.target - rows @ w).sum()) + lp.complexity(w)
    return replace(metric, centre=w, cost=cost)


def _violated(
    lp: Program, index: int, held: _Held, residual: Array, run: Run, rng: np.random.Generator
) -> Indices:
    """Draw from the rows of a block that are broken, and not yet in hand."""
    block = lp.blocks[index]
    negligible = run.closely().negligible * block.unit if _is_hard(block) else 0.0
    violation = block.violation(residual) - negligible
    violation[held.rows] = 0.0
    broken = np.flatnonzero(violation > 0)
    return broken[draw(np.sqrt(violation[broken]), max(_ADDED, len(held.rows)), rng)]


def _with(lp: Program, index: int, metric: _Metric, held: _Held, added: Indices) -> _Held:
    if not len(added):
        return held
    rows = lp.entries(index, added)
    return _Held(
        np.append(held.rows, added),
        np.vstack([held.entries, metric.solve(rows.T, transposed=True).T]),
        np.append(held.at_centre, rows @ metric.centre),
        np.append(held.u, np.zeros(len(added))),
    )


def _solved(
    lp: Program, metric: _Metric, held: list[_Held], z: Array, run: Run
) -> tuple[Array, list[_Held]]:
    """Solve on the rows in hand."""
    pairs, counts = list(zip(lp.blocks[1:], held, strict=True)), [len(rows.u) for rows in held]
    budget = run.accuracy * (metric.cost + float(z @ z) / 2) / sum(counts)
    allowed = [_allowed_miss(block, budget, run) for block, _ in pairs]
    slack = _slack(lp, held, z, run)
    targets = np.concatenate([block.target[rows.rows] - rows.at_centre for block, rows in pairs])
    z, u = nearest(
        np.vstack([rows.entries for rows in held]),
        targets + slack,
        Cost.joined([block.cost[rows.rows] for block, rows in pairs], counts),
        np.concatenate([rows.u for rows in held]),
        np.inf if _hasty(held, run) else np.repeat(allowed, counts) + np.abs(slack) / 2,
    )
    duals = np.split(u, np.cumsum(counts)[:-1])
    return z, [replace(rows, u=own) for rows, own in zip(held, duals, strict=True)]


def _is_hard(block: Block) -> bool:
    return block.statement is not None and block.statement.hard


def _allowed_miss(block: Block, budget: float, run: Run) -> float:
    """Return by how much a row may be missed: negligibly if it is hard, and else within budget.

    Behind a soft row's stand-in, the true price may be of any size. It is met as closely as can be.
    """
    if _is_hard(block) or not budget:
        return run.negligible * block.unit
    return 0.0 if block.stand_in and not run.rough else budget / block.price


def _slack(lp: Program, held: list[_Held], z: Array, run: Run) -> Array:
    """Return how far to move each target, so that the long hard rows are met with some to spare.

    The slope between two knots that nearly coincide is such a row. Its tolerance is a step in z
    that no objective can feel, and cutting planes would take most of their rounds to reach it.
    The check is made at the true targets, so the gap includes what the slack costs.
    """
    size = float(np.linalg.norm(z))
    lengths = []
    for block, rows in zip(lp.blocks[1:], held, strict=True):
        length = np.linalg.norm(rows.entries, axis=1)
        has_room = block.stand_in and block.sense != "==" and block.margin >= 0
        long = has_room & (size * length > _LONG * block.unit)
        lengths.append(np.where(long, -length if block.sense == "<=" else length, 0.0))
    signed = np.concatenate(lengths)
    price = float(signed @ np.concatenate([rows.u for rows in held]))
    budget = _SPARE_COST * run.closely().tol * size**2 / 2
    return np.asarray(signed * budget / (max(price, size) or 1.0))


def _checked(
    lp: Program, metric: _Metric, held: list[_Held], w: Array, residuals: list[Array], run: Run
) -> Checked:
    """Check the answer. The data's duals are their weighted residuals at the duals' own w."""
    duals = [np.zeros(len(block)) for block in lp.blocks]
    pull = np.zeros(len(w))
    for u, rows in zip(duals[1:], held, strict=True):
        u[rows.rows] = rows.u
        pull += rows.u @ rows.entries
    duals[0] = metric.weights * (lp.data.target - metric.rows @ w)
    if not run.rough:  # a large C magnifies the rounding of the residuals; one step removes it
        error = duals[0] @ metric.rows - lp.columns.penalised * w
        step = metric.solve(metric.solve(error, transposed=True) + pull)
        duals[0] -= metric.weights * (metric.rows @ step)
    return check(lp, w, duals, run.tol, [lp.residual(0, w), *residuals], bounded=not run.rough)
