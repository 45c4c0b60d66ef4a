"""The one ladder of prices, for hard knowledge and for prices too large for floating point.

Solvers go wrong, often silently, as ν passes 1e10, and the paper uses 1e20. But the price of a
violation is an *exact penalty*: once it is high enough, the answer stops changing. So a hard or
huge price is capped, and the cap is raised only while the statement stays unmet. Every program
that a solver sees thus has an optimum.
"""

import math
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple

import numpy as np

from kblp._program.block import names_of
from kblp._program.program import Program
from kblp._solve.check import Checked, Solved, WarmStart
from kblp._solve.cutting_planes import Unfinished, solve_with_cutting_planes
from kblp._solve.infeasibility import is_sound, refusal
from kblp._solve.run import OutOfTime, Run
from kblp._util.errors import InputError, SolveError
from kblp._util.wording import quoted

# Prices are multiples of the ordinary one: that of a data row or of a coefficient.
_FIRST_SOFT = 1e4
FIRST_HARD = 1e6  # solvers bear this much, so a ν up to it is not capped
_SOFT_STEP = 1e2
_HARD_STEP = 1e3
_HIGHEST = 1e6  # times a first cap: beyond it, the rounding in Dᵀu rivals the dual's constraints
_LOWER_HARD = (1e-2, 1e-4, 1e-6)  # times the first cap
_SETTLED = 1e-3  # a violation that falls by less than this share in one step has settled
_LARGEST = 1e200  # of a cost: a solver's products then stay below overflow


class _Rung(NamedTuple):
    """The factors on the first caps, of huge prices and of hard knowledge."""

    soft: float = 1.0
    hard: float = 1.0


def require_no_overflow(lp: Program) -> None:
    """Refuse numbers whose costs would overflow at the top of the ladder."""
    for block in lp.blocks:
        miss = max(float(block.violation(block.target).max()), block.unit)
        price = max(min(block.price, _HIGHEST * FIRST_HARD * lp.ordinary_price), lp.ordinary_price)
        size = max(float(np.abs(block.target).max()), miss)
        if not max(size, price, miss * price, miss / (block.unit or 1.0)) < _LARGEST:
            raise InputError(
                f"the numbers in {quoted(names_of([block])) or 'the data'} are too large to compute"
                f" with: values of {size:.3g} at a price of {price:.3g}; rescale y, or lower C"
            )


def solve_at_true_prices(lp: Program, run: Run, start: WarmStart | None = None) -> Solved:
    """Solve a program in which any price may be huge or infinite."""
    largest = FIRST_HARD * lp.ordinary_price
    huge = [k for k, b in enumerate(lp.blocks) if largest < b.nu * lp.size_of(b) < math.inf]
    answers: list[Solved] = []
    rung: _Rung | None = _Rung()
    while rung:
        try:
            with run.log.timing("check"):  # in reports, all time that no inner phase claims
                answers.append(solve_with_cutting_planes(_capped(lp, huge, rung), run, start))
        except (SolveError, OutOfTime) as error:
            none_met = all(solved.checked.broken for solved in answers)
            if not answers or (none_met and isinstance(error, Unfinished)):
                raise
            break
        last = answers[-1].checked
        lp = last.lp
        start = last if is_sound(last, run) else None
        rung = _higher(rung, last, bool(huge), run) or _lower(rung, answers[0].checked, last, run)
    met = [solved for solved in answers if not solved.checked.broken]
    if not met:
        raise refusal([solved.checked for solved in answers], run)
    if huge:
        return _least_violation(met, huge, run)
    # Of those that are met only within the tolerance, the first has the tamest coefficients.
    return next((solved for solved in met if solved.checked.strict_gap <= run.tol), met[0])


def _higher(rung: _Rung, last: Checked, any_huge: bool, run: Run) -> _Rung | None:
    """Return the next rung up, if the answer on this one leaves some capped claim short."""
    optimal = last.gap <= run.tol
    # If only the strict gap is open, a claim is met within the tolerance but not exactly.
    short = last.unmet or (optimal and last.strict_gap > run.tol)
    if not short or not is_sound(last, run) or run.remaining <= 0 or rung.hard < 1:
        return None
    if last.broken or not any_huge:
        rung = rung._replace(hard=rung.hard * _HARD_STEP)
    elif optimal:
        rung = rung._replace(soft=rung.soft * _SOFT_STEP)
    else:
        return None
    return rung if max(rung) <= _HIGHEST else None


def _lower(rung: _Rung, first: Checked, last: Checked, run: Run) -> _Rung | None:
    """Return a cap below the first, if the solver failed at that. A lower one often suffices."""
    failed = first.gap > run.tol and (last.broken or last.strict_gap > run.tol)
    lower = [factor for factor in _LOWER_HARD if factor < rung.hard]
    # In an edited program, hard rows have no price.
    priced = any(block.hard for block in last.lp.blocks) and not run.editor
    if failed and lower and priced and run.remaining > 0:
        return _Rung(hard=lower[0])
    return None


def _capped(lp: Program, huge: list[int], rung: _Rung) -> Program:
    """Cap the huge prices, in their true order, and put hard knowledge above them all."""
    # Prices compare for a violation of the size of a data row's.
    prices = [block.nu * lp.size_of(block) for block in lp.blocks]
    levels = sorted({prices[k] for k in huge})
    ratios = (min(higher / lower, _HARD_STEP) for lower, higher in pairwise(levels))
    first = rung.soft * _FIRST_SOFT * lp.ordinary_price
    caps = dict(zip(levels, accumulate(ratios, mul, initial=first), strict=False))
    dearest = max(min(price, caps.get(price, price)) for price in prices if price < math.inf)
    caps[math.inf] = rung.hard * max(FIRST_HARD * lp.ordinary_price, 10 * dearest)
    return lp.with_blocks(
        block.at_price(caps[price] / lp.size_of(block)) if price in caps else block
        for block, price in zip(lp.blocks, prices, strict=True)
    )


def _least_violation(met: list[Solved], huge: list[int], run: Run) -> Solved:
    """Choose among the answers at rising caps on the huge prices, and say what was done."""

    def violation(solved: Solved) -> float:
        return sum(map(solved.checked.true_cost, huge))

    steps = [solved for solved in met if solved.checked.gap <= run.tol] or met[:1]
    falls = violation(met[-1]) < (1 - _SETTLED) * violation(steps[-1])
    if falls and is_sound(met[-1].checked, run):
        steps.append(met[-1])  # it is inaccurate, but shows that the others are not the least
    final = steps[-1].checked
    capped = [k for k in huge if final.lp.blocks[k].capped]
    if not capped:
        return steps[-1]
    # The lowest price that does as well as any leaves the most digits for the data.
    least = violation(steps[-1])
    chosen = next(step for step in steps if violation(step) <= (1 + run.tol / 10) * least)
    if final.strict_gap <= run.tol < chosen.checked.strict_gap:
        chosen = steps[-1]
    blocks = chosen.checked.lp.blocks
    used = max(blocks[k].price for k in capped)
    tried = max(final.lp.blocks[k].price for k in capped)
    first, *others = names_of(blocks[k] for k in capped)
    names = f"{first!r} and {len(others)} more" if others else repr(first)
    note = f"the nu of {names} means least violation first, and was solved as nu = {used:.0e}"
    if not chosen.checked.unmet:
        return chosen.adding([f"{note}, at which it is met, so no higher price can matter"])
    # Caps that are closer than the true prices can let a cheaper statement outbid a dearer.
    rises = {k: blocks[k].nu / blocks[k].price for k in huge}
    paying = [k for k in huge if chosen.checked.pays(k)]
    if any(rises[k] > 2 * rises[j] for k in chosen.checked.unmet for j in paying):
        doubt = f"the prices of {names} are too far apart to be told apart; make the dearest hard"
        return chosen.adding([note], [doubt])
    note += "; the gap is for that price"
    fall = violation(steps[-2]) / least - 1 if steps[1:] else math.inf
    if fall > _SETTLED or _out_of_reach(final, tried, max(rises.values())):
        doubt = (
            f"the violation of {names} may not be the least possible: nu = {tried:.0e} was the "
            "highest price that passed the check, and the violation may fall further beyond it"
        )
        return chosen.adding([note], [doubt])
    last_rise = f"The last hundredfold rise, to {tried:.0e}, lowered the violation"
    return chosen.adding([f"{note}. {last_rise} by a relative {max(fall, 0.0):.0e}"])


def _out_of_reach(checked: Checked, cap: float, rise: float) -> bool:
    """Tell whether a centre, too faint where it is needed, would pay if the cap rose this much.

    The violation then stays level from step to step, yet is not the least.
    """
    gradient, size = np.abs(checked.own_sums(least=1e-6 * cap))
    return bool(((gradient > 0.1 * size) & (gradient * rise > 1)).any())
