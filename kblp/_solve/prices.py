"""Hard knowledge, and prices too large for floating point.

Solvers go wrong, often silently, as ν passes 1e10, and the paper uses 1e20. But an LP's answer
stops changing once a price is high enough. So a hard or huge price gets a moderate stand-in, which
is raised only while the statement stays unmet. Every LP that a solver sees thus has an optimum.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from operator import mul

import numpy as np

from kblp._program.block import names_of, quoted
from kblp._program.program import Program
from kblp._solve.check import Checked
from kblp._solve.methods import solve_whole
from kblp._solve.run import OutOfTime, Run, Warm
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import format_point

# All as multiples of the ordinary price: that of a data row or of a coefficient.
_LARGEST_DIRECT = 1e6  # a ν up to this goes to the solver as it is
_FIRST_SOFT = 1e4
_FIRST_HARD = 1e6
_LAST_SOFT = 1e10  # beyond this the rounding in Dᵀu rivals the dual's constraints
_SOFT_STEP, _STEP = 1e2, 1e3
_LOWER_HARD = (1e-2, 1e-4, 1e-6)  # of the first hard price

_THIN_ROWS = 1000
_MOST_SIFTED = 12  # statements in a conflict; each costs one more solve to rule out
_RESOLUTION = 1e-6  # of a block's unit: a smaller miss may be the solver's, whatever tol is
_SOUND_GAP = 1e-3  # close enough to the optimum to tell that a violation is not the solver's fault
_SETTLED = 1e-3  # a violation that falls by less than this share in one step has settled


@dataclass(frozen=True, eq=False)
class Outcome:
    """A checked answer, what was done to reach it, and why it may fall short."""

    checked: Checked
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    solver: str = ""
    method: str = ""


def solve_at_true_prices(lp: Program, run: Run, start: Warm | None = None) -> Outcome:
    """Solve an LP in which any price may be huge or infinite."""
    ordinary = lp.ordinary_price
    if any(b.hard and len(b) > 10 * _THIN_ROWS for b in lp.blocks) and start is None:
        # A contradiction is slow to show on a large mesh, and most show on a part of it too.
        with suppress(SolveError):
            _meet_hard(_thinned(lp), ordinary, run.roughly(_SOUND_GAP), None)
    huge = {k: p for k, p in enumerate(_prices(lp)) if _LARGEST_DIRECT * ordinary < p < math.inf}

    def solve_at(level: float, start: Warm | None) -> Checked:
        capped = {k: level * ordinary * factor for k, factor in _ranks(huge).items()}
        stand_ins = {k: price for k, price in capped.items() if price < huge[k]}
        return _meet_hard(_with_prices(lp, stand_ins), ordinary, run, start)

    steps = [solve_at(level := _FIRST_SOFT, start)]
    while huge and _wants_more(steps[-1], run.tol) and (level := level * _SOFT_STEP) <= _LAST_SOFT:
        try:
            step = solve_at(level, steps[-1].warm)
        except (SolveError, OutOfTime):
            break
        better = _violation(lp, huge, step) < (1 - _SETTLED) * _violation(lp, huge, steps[-1])
        if step.priced_gap > (_SOUND_GAP if better else run.tol):
            break
        steps.append(step)
    return _least_violation(lp, list(huge), steps, run.tol)


def _violation(lp: Program, huge: Iterable[int], step: Checked) -> float:
    """Return what a step's violations of the huge prices cost at their true values."""
    return sum(step.costs[k] * lp.blocks[k].price / step.lp.blocks[k].price for k in huge)


def _prices(lp: Program) -> list[float]:
    """Return each block's price for a violation of the size of a data row's, so they compare."""
    return [block.price * lp.size_of(block) for block in lp.blocks]


def _with_prices(lp: Program, prices: Mapping[int, float]) -> Program:
    """Give some blocks stand-in prices, measured as by `_prices`."""
    return lp.changed(
        {k: (b := lp.blocks[k]).at_price(p / lp.size_of(b)) for k, p in prices.items()}
    )


def _ranks(prices: Mapping[int, float]) -> dict[int, float]:
    """Return factors from 1 up that keep the prices' order, and their ratios up to one step."""
    levels = sorted(set(prices.values()))
    ratios = (min(higher / lower, _STEP) for lower, higher in pairwise(levels))
    factors = dict(zip(levels, accumulate(ratios, mul, initial=1.0), strict=False))
    return {k: factors[price] for k, price in prices.items()}


def _thinned(lp: Program) -> Program:
    """Keep a few rows of each hard block, and of the data. Equal meshes keep the same points."""
    blocks = []
    for block in (lp.data, *(b for b in lp.blocks if b.hard)):
        rows = np.sort(np.random.default_rng(0).permutation(len(block))[:_THIN_ROWS])
        blocks.append(block.subset(rows))
    return replace(lp, blocks=tuple(blocks))


def _wants_more(checked: Checked, tol: float) -> bool:
    """Tell whether the answer is sound, yet a higher stand-in price could change it."""
    return checked.priced_gap <= tol and (bool(checked.unmet) or checked.gap > tol)


def _meet_hard(lp: Program, ordinary: float, run: Run, start: Warm | None) -> Checked:
    """Find a price at which the hard statements are met. It is above all the finite prices."""
    hard = [k for k, block in enumerate(lp.blocks) if block.hard]
    if not hard:
        return solve_whole(lp, run, start)

    def solve_at(price: float, start: Warm | None) -> Checked:
        return solve_whole(_with_prices(lp, dict.fromkeys(hard, price)), run, start)

    def met(checked: Checked) -> bool:
        return not set(hard) & set(checked.unmet)

    first = max(_FIRST_HARD * ordinary, 10 * max(filter(math.isfinite, _prices(lp))))
    steps = [solve_at(first, start)]
    if run.rough and not any(map(steps[0].pays, hard)):
        return steps[0]
    with suppress(SolveError, OutOfTime):
        for price in (first * _STEP, first * _STEP**2):
            last = steps[-1]
            bent = last.priced_gap <= run.tol < last.gap  # met, but only within the tolerance
            if not _sound(last, run) or run.remaining <= 0 or (any(map(met, steps)) and not bent):
                break
            steps.append(solve_at(price, last.warm))
        # A solver that fails at the first price may cope with a lower one, which often suffices.
        for price in () if run.rough or steps[0].priced_gap <= run.tol else _LOWER_HARD:
            if (
                run.remaining > 0
                and met(lower := solve_at(price * first, None))
                and lower.gap <= run.tol
            ):
                return lower
    if passed := list(filter(met, steps)):
        # Of those that are only within the tolerance, the first has the tamest coefficients.
        return passed[-1] if passed[-1].gap <= run.tol else passed[0]
    if run.remaining <= 0:
        raise OutOfTime
    if proofs := [checked for checked in steps if _must_pay(checked, hard)]:
        raise _clash(proofs[-1], hard)
    names = names_of(lp.blocks[k] for k in hard if k in steps[0].unmet)
    raise SolveError(
        f"the answer of back end {run.solver.name!r} breaks the hard knowledge "
        f"{quoted(names)}, and fails its check (gap {steps[0].priced_gap:.1e})"
    )


def _sound(checked: Checked, run: Run) -> bool:
    return checked.priced_gap <= max(_SOUND_GAP, run.tol)


def _must_pay(checked: Checked, hard: list[int]) -> bool:
    """Tell whether the duals show that the violation is no error of the solver's.

    A small gap does not show that where the data cost far more than the violation does.
    """
    paid = sum(checked.costs[k] for k in hard)
    return checked.priced_gap <= _SOUND_GAP and checked.objective - checked.bound < paid / 2


def _clash(checked: Checked, hard: list[int]) -> InfeasibleKnowledge | SolveError:
    """Name the hard statements whose duals push against each other, and where."""
    blocks = checked.lp.blocks
    force = {k: np.abs(checked.duals[k]).max() * blocks[k].unit for k in hard}
    names = names_of([blocks[k] for k in hard if force[k] >= 1e-4 * max(force.values())])
    violations = {k: blocks[k].violation(checked.residuals[k]) / blocks[k].unit for k in hard}
    worst = max(hard, key=lambda k: violations[k].max())
    if violations[worst].max() < _RESOLUTION:
        return SolveError(f"the hard knowledge {names[0]!r} cannot be met this closely; raise tol")
    point = blocks[worst].points[violations[worst].argmax()]
    return InfeasibleKnowledge(
        f"the hard knowledge {quoted(names)} cannot be met: the best function "
        f"still misses by {violations[worst].max() * blocks[worst].unit:.3g} at "
        f"{format_point(point)}. Either it contradicts itself there, or the model's functions "
        "cannot express it. Correct it, soften it with nu or weight, or give f more freedom: "
        "a kernel more centres in its region, or a GAM more interactions",
        names,
        tuple(map(float, point)),
    )


def fewest_in_conflict(lp: Program, conflict: InfeasibleKnowledge, run: Run) -> InfeasibleKnowledge:
    """Leave out each statement in turn, for good if the rest still cannot be met."""
    for name in conflict.statements if 2 < len(conflict.statements) <= _MOST_SIFTED else ():
        rest = set(conflict.statements) - {name}
        if len(rest) < 2 or len(rest) == len(conflict.statements):
            continue
        blocks = (b for b in lp.blocks if b.hard and b.statement and b.statement.name in rest)
        try:
            _meet_hard(replace(lp, blocks=(lp.data, *blocks)), lp.ordinary_price, run, None)
        except InfeasibleKnowledge as fewer:
            conflict = fewer
        except (SolveError, OutOfTime):
            break
    return conflict


def _out_of_reach(checked: Checked, rise: float) -> bool:
    """Tell whether a centre, too faint where it is needed, would pay if prices rose this much.

    The violation then stays level from step to step, yet is not the least.
    """
    sums = np.zeros((2, checked.lp.columns.size))
    top = max(
        block.price
        for block in checked.lp.blocks
        if block.stand_in and block.statement and not block.statement.hard
    )
    for index, u in enumerate(checked.duals):
        rows = np.flatnonzero(np.abs(u) > 1e-6 * top)
        sums += checked.lp.column_sums(index, rows, u[rows])
    pull, size = np.abs(sums[:, : checked.lp.columns.own])
    return bool(((pull > 0.1 * size) & (pull * rise > 1)).any())


def _least_violation(lp: Program, huge: list[int], steps: list[Checked], tol: float) -> Outcome:
    """Choose among the answers at rising stand-in prices, and say what was done."""
    final = steps[-1]
    capped = [k for k in huge if final.lp.blocks[k].stand_in]
    if not capped:
        return Outcome(final)

    violation = partial(_violation, lp, huge)
    # The lowest price that does as well as any leaves the most digits for the data.
    chosen = next(step for step in steps if violation(step) <= (1 + tol / 10) * violation(final))
    if final.gap <= tol < chosen.gap:
        chosen = final
    used, tried = (max(step.lp.blocks[k].price for k in capped) for step in (chosen, final))
    first, *others = names_of(lp.blocks[k] for k in capped)
    names = f"{first!r} and {len(others)} more" if others else repr(first)
    note = f"the nu of {names} means least violation first, and was solved as nu = {used:.0e}"
    if not chosen.unmet:
        return Outcome(chosen, (f"{note}, at which it is met, so no higher price can matter",))
    # Stand-ins that are closer than the true prices can let a cheaper statement outbid a dearer.
    shrunk = {k: chosen.lp.blocks[k].price / lp.blocks[k].price for k in huge}
    if any(shrunk[k] < 0.5 * shrunk[j] and chosen.pays(j) for k in chosen.unmet for j in huge):
        doubt = f"the prices of {names} are too far apart to be told apart; make the dearest hard"
        return Outcome(chosen, (note,), (doubt,))
    settled = len(steps) > 1 and violation(steps[-2]) <= (1 + _SETTLED) * violation(final)
    if not settled or _out_of_reach(final, max(1 / share for share in shrunk.values())):
        doubt = (
            f"the violation of {names} may not be the least possible: nu = {tried:.0e} was the "
            "highest price that passed the check, and the violation may fall further beyond it"
        )
        return Outcome(chosen, (f"{note}; the gap is for that price",), (doubt,))
    fall = max(violation(steps[-2]) / violation(final) - 1, 0.0)
    return Outcome(
        chosen,
        (
            f"{note}; the gap is for that price. The last hundredfold rise, to {tried:.0e}, "
            f"lowered the violation by a relative {fall:.0e}",
        ),
    )
