"""Trust no solver: recompute the objective, and bound the optimum from below by weak duality."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import numpy as np

from kblp._families.cost import Cost
from kblp._program.block import Block
from kblp._program.dense import DUAL_ROUNDING
from kblp._program.program import Program, split_like
from kblp._util.numerics import EPS, Array, Indices
from kblp._util.threads import chunks

RESIDUAL_ROUNDING = 16 * EPS  # of y or of the row's target: no f can be told to fit better
RESOLUTION = 1e-6  # of its scale: a smaller residual or dual may be the solver's, whatever tol is
_MARGIN_COST = 0.05  # of the objective: a margin that costs more is too dear
_REPAIRS = 50  # passes of `_balance`, of which two or three are usual
_MANY_COLUMNS = 1000  # with fewer, estimating first saves no time
_SCREEN = 1e-4  # the error allowed to an estimate of Dᵀu, whose limit is 1
_MOST_BLUR = 1e-3  # of the objective: beyond this, tamer coefficients would make a better model


@dataclass(frozen=True, eq=False)
class WarmStart:
    """What a similar program's answer hands on. It can change only the speed of a solve.

    `duals` has an entry per block, or none at all.
    """

    w: Array
    duals: Sequence[Array] = ()


@dataclass(frozen=True, eq=False)
class Checked(WarmStart):
    """Coefficients and duals, with what every row and column of the program says about them.

    Attributes
    ----------
    residuals, costs
        One entry per block. A block whose price is capped costs nothing if it is met.
    bound
        No coefficients cost less than this.
    excused
        What the capped blocks that are met would cost, at their capped prices.
    rounding
        The part of the objective that is due to residuals at the level of rounding.
    blur
        What rounding adds to the objective as whitened columns are turned back into a function.
    edit_cost
        What the user's edit of the program adds to the objective.
    unmet
        The capped blocks that are violated beyond the tolerance.
    correlations
        Dᵀu, one entry per column; an estimate for an unused column that is well within its limit.
    """

    _: KW_ONLY
    lp: Program
    residuals: Sequence[Array]
    costs: Sequence[float]
    bound: float
    excused: float
    rounding: float
    blur: float = 0.0
    edit_cost: float = 0.0
    unmet: tuple[int, ...]
    correlations: Array

    @cached_property
    def objective(self) -> float:
        """The cost of the rows and of the coefficients, without the data's constant."""
        return sum(self.costs) + self.lp.complexity(self.w) + self.edit_cost

    @property
    def strict_gap(self) -> float:
        """The gap if rows that are met within the tolerance cost nothing, as if they were exact."""
        return self._distance(self.objective)

    @property
    def gap(self) -> float:
        """The gap that reports give: it allows for hard rows that are met within the tolerance."""
        return min(self.strict_gap, self._distance(self.objective + self.excused))

    @property
    def broken(self) -> list[Block]:
        """The hard blocks that are not met."""
        return [self.lp.blocks[k] for k in self.unmet if self.lp.blocks[k].hard]

    @property
    def margin_cost(self) -> float:
        """The most that the margins add to the objective: the duals are feasible without them."""
        pairs = zip(self.lp.blocks, self.duals, strict=True)
        return sum(block.margin * np.abs(u).sum() for block, u in pairs if block.margin > 0)

    @property
    def margin_is_dear(self) -> bool:
        """Whether the margin must shrink. Such an answer is never the last, so is not refined."""
        return self.margin_cost > _MARGIN_COST * abs(self.objective)

    def violation(self, index: int) -> Array:
        """Return by how much each row of a block is broken, negative where it has slack."""
        return self.lp.blocks[index].violation(self.residuals[index])

    def true_cost(self, index: int) -> float:
        """Return what a soft block's violation costs at its true price."""
        block = self.lp.blocks[index]
        return self.costs[index] * block.nu / block.price

    def pays(self, index: int) -> bool:
        """Tell whether the answer prefers paying a block's price to meeting some row of it."""
        return bool(self.lp.blocks[index].paid(self.duals[index]).any())

    def own_sums(self, least: float) -> Array:
        """Return Dᵀu and |D|ᵀ|u| in the basis's own columns, over the rows with large duals."""
        sums = np.zeros((2, self.lp.columns.size))
        for index, u in enumerate(self.duals):
            rows = np.flatnonzero(np.abs(u) > least)
            sums += self.lp.column_sums(index, rows, u[rows])
        return sums[:, : self.lp.columns.own]

    def _distance(self, cost: float) -> float:
        scale = self.lp.gap_scale(max(cost, self.bound))
        return max(abs(cost - self.blur - self.bound) - self.rounding, 0.0) / (scale or 1.0)


@dataclass(frozen=True, eq=False)
class Solved:
    """A checked answer, how it was reached, and why it may fall short.

    `method` and `solver` are as in `Report`.
    """

    checked: Checked
    method: str = ""
    solver: str = ""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    def adding(self, notes: Iterable[str] = (), doubts: Iterable[str] = ()) -> "Solved":
        """Return the answer with more said of it."""
        return replace(self, notes=(*self.notes, *notes), doubts=(*self.doubts, *doubts))


def check(
    lp: Program,
    w: Array,
    duals: Sequence[Array],
    tol: float,
    residuals: Sequence[Array] | None = None,
    bounded: bool = True,
) -> Checked:
    """Check an answer against the untruncated kernel.

    Any `residuals` must be exact in each row that is broken, is tight or has a dual. The others
    may be older, if they are proved to have slack still.
    Unless `bounded`, the bound is 0, which holds for any program and takes no time to find.
    """
    if residuals is None:
        residuals = [lp.residual(index, w) for index in range(len(lp.blocks))]
    checked = _judged(lp, w, duals, tol, residuals, bounded)
    if bounded and lp.penalty.curved and tol < checked.gap <= _MOST_BLUR:
        return _allowing_for_blur(checked, tol)
    return checked


def _allowing_for_blur(checked: Checked, tol: float) -> Checked:
    """Measure how much of the gap is rounding in f, and no fault of the answer.

    Where whitening was nearly singular, f is a sum of huge terms that cancel, and a high price
    magnifies their rounding. The whitened columns have no such terms. So the answer is checked on
    those too, and the difference between the two objectives is the blur.
    """
    lp = checked.lp
    residuals = [residual.copy() for residual in checked.residuals]
    for k, residual in enumerate(residuals):
        rows = np.flatnonzero((checked.violation(k) > 0) | (checked.duals[k] != 0))
        for piece in chunks(slice(0, len(rows)), lp.columns.size):
            own = rows[piece]
            residual[own] = lp.blocks[k].target[own] - lp.entries(k, own) @ checked.w
    sharp = _judged(lp, checked.w, checked.duals, tol, residuals, bounded=True)
    allowing = replace(checked, bound=sharp.bound, blur=checked.objective - sharp.objective)
    return min(checked, allowing, key=lambda each: each.gap)


def _judged(
    lp: Program,
    w: Array,
    duals: Sequence[Array],
    tol: float,
    residuals: Sequence[Array],
    bounded: bool,
) -> Checked:
    costs = []
    unmet = []
    rounding = excused = 0.0
    for index, (block, residual) in enumerate(zip(lp.blocks, residuals, strict=True)):
        broken = np.flatnonzero(~(block.violation(residual) <= 0))  # NaN is broken too
        noise = rounding_level(lp, block, block.target[broken])
        cost = block.cost[broken]
        missed = residual[broken]
        paid = cost(missed)
        if block.capped and (np.abs(missed) <= tol * block.unit + noise).all():
            excused += float(paid.sum())
            costs.append(0.0)
            continue
        costs.append(float(paid.sum()))
        rounding += float((paid - cost(missed - missed.clip(-noise, noise))).sum())
        if block.capped:
            unmet.append(index)
    bound, correlations = _lower_bound(lp, w, residuals, duals) if bounded else (0.0, w[:0])
    return Checked(
        w,
        duals,
        lp=lp,
        residuals=residuals,
        costs=costs,
        bound=bound,
        excused=excused,
        rounding=rounding,
        unmet=tuple(unmet),
        correlations=correlations,
    )


def rounding_level(lp: Program, block: Block, target: Array | float = 0.0) -> Array:
    """Return the size below which a residual is rounding, in a block's rows with these targets."""
    size = np.abs(lp.data.target).max() * lp.size_of(block)
    return np.asarray(RESIDUAL_ROUNDING * np.maximum(size, np.abs(target)))


def _lower_bound(
    lp: Program, w: Array, residuals: Sequence[Array], duals: Sequence[Array]
) -> tuple[float, Array]:
    """Make the duals feasible, and return their objective and Dᵀu.

    Zero is inside every constraint of the dual, so shrinking is always allowed: first of some
    rows, to balance b and v, then of all, to bring the penalised columns within their slopes.
    """
    rows = [np.flatnonzero(u != 0) for u in duals]
    costs = [block.cost[i] for block, i in zip(lp.blocks, rows, strict=True)]
    clipped = np.concatenate([c.clip(u[i]) for c, i, u in zip(costs, rows, duals, strict=True)])
    pieces = split_like(_balance(clipped, _unpenalised_columns(lp, rows), len(rows[0])), rows)
    correlations, magnitudes = _column_sums(lp, w, list(zip(rows, pieces, strict=True)))
    slopes = (np.abs(correlations) - DUAL_ROUNDING * magnitudes)[lp.columns.penalised].clip(min=0.0)
    share = 1 / max(slopes.max(initial=0.0) / lp.penalty.steepest, 1.0)
    # target·u = residual·u + w·Dᵀu, a form in which an offset in y cancels exactly.
    value = sum(float(r[i] @ u) for r, i, u in zip(residuals, rows, pieces, strict=True))
    value += float(np.delete(w * correlations, lp.columns.b).sum())
    squares = lp.penalty.conjugate(slopes) + sum(map(Cost.conjugate, costs, pieces))
    return max(share * value - share**2 * squares, 0.0), correlations


def _column_sums(lp: Program, w: Array, duals: Sequence[tuple[Indices, Array]]) -> Array:
    """Return Dᵀu and |D|ᵀ|u|, given each block's rows and their duals.

    An unused column whose sum is provably within the penalty's slopes has no part in the bound.
    Where most columns are unused, an estimate shows that, and only the rest are added up exactly.
    """
    sums = np.zeros((2, lp.columns.size))
    own = lp.columns.own
    needed = np.ones(lp.columns.size, dtype=bool)
    if own > _MANY_COLUMNS and np.count_nonzero(w) < own / 4 and not lp.penalty.curved:
        sums[0, :own], error = lp.estimated_sums(duals, _SCREEN)
        within_limit = np.abs(sums[0, :own]) + 2 * error < lp.penalty.steepest
        needed[:own] = (w[:own] != 0) | ~within_limit
    part = lp.with_columns(np.flatnonzero(needed[:own]))
    sums[:, needed] = sum(part.column_sums(k, *dual) for k, dual in enumerate(duals))
    return sums


def _unpenalised_columns(lp: Program, rows: Sequence[Indices]) -> Array:
    """Return the columns of b and of each v, as the rows of a matrix."""
    wanted = ~lp.columns.penalised[lp.columns.own :]
    return np.hstack(
        [lp.other_entries(k, i)[:, wanted].T for k, i in enumerate(rows) if len(i)]
        or [np.zeros((1, 0))]
    )


def _balance(u: Array, columns: Array, data_rows: int) -> Array:
    """Shrink entries of u until b's column sums to 0, and each v's to at most 0."""
    u = u.copy()
    for _ in range(_REPAIRS):
        settled = True
        for k, column in enumerate(columns):
            terms = column * u
            total = terms.sum()
            # Column 0 is b's, whose sum must vanish. The others are v's.
            if (total if k else abs(total)) <= DUAL_ROUNDING * np.abs(terms).sum():
                continue
            settled = False
            culprits = np.sign(terms) == np.sign(total)
            if abs(terms[:data_rows][culprits[:data_rows]].sum()) > 2 * abs(total):
                culprits[data_rows:] = False  # the data rows have no v to upset
            u[culprits] *= 1 - total / terms[culprits].sum()
        if settled:
            return u
    return np.zeros_like(u)
