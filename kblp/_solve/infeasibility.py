"""Say why hard knowledge was not met at any price: it cannot be, or the solver failed."""

from collections.abc import Sequence

import numpy as np

from kblp._program.block import names_of
from kblp._solve.check import RESOLUTION, Checked
from kblp._solve.crossing import require_no_crossing
from kblp._solve.run import OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import format_point
from kblp._util.wording import quoted

_SOUND_GAP = 1e-3  # close enough to the optimum to tell that a violation is not the solver's fault
_DECISIVE = 1e3  # times the largest gradient of a data row: a price that the data cannot rival


def is_sound(checked: Checked, run: Run) -> bool:
    """Tell whether an answer is near enough to the optimum to show which claims must give way."""
    return checked.gap <= max(_SOUND_GAP, run.tol)


def refusal(answers: Sequence[Checked], run: Run) -> Exception:
    """Return the error for some answers at rising prices, each of which breaks hard knowledge."""
    if run.remaining <= 0:
        return OutOfTime()
    proofs = list(filter(_must_pay, answers))
    broken = f"the hard knowledge {quoted(names_of(answers[0].broken))}"
    if not proofs:
        return SolveError(
            f"the answer of back end {run.solver.name!r} breaks {broken}, and fails its check "
            f"(gap {answers[0].gap:.1e})"
        )
    require_no_crossing(proofs[-1].lp, run.tol)  # a cutting plane may have found a plain cause
    # An answer that nearly meets it refutes a conflict, even if its duals are poor.
    if any(max(_misses(checked).values()) < RESOLUTION for checked in answers):
        return SolveError(f"{broken} cannot be met this closely; raise tol")
    return _conflict(proofs[-1])


def _misses(checked: Checked) -> dict[int, float]:
    """Return each hard block's worst violation, in its own unit. The keys are positions."""
    blocks = enumerate(checked.lp.blocks)
    return {k: checked.violation(k).max() / block.unit for k, block in blocks if block.hard}


def _must_pay(checked: Checked) -> bool:
    """Tell whether the duals show that the violation is no error of the solver's.

    A small gap does not show that where the data cost far more than the violation does. Nor does
    it where the data's own gradient rivals the price, as a wild y's can under a squared loss.
    """
    lp = checked.lp
    price = min(block.price * lp.size_of(block) for block in checked.broken)
    if np.abs(checked.duals[0]).max() * _DECISIVE > price:
        return False
    paid = sum(cost for cost, b in zip(checked.costs, checked.lp.blocks, strict=True) if b.hard)
    return checked.gap <= _SOUND_GAP and checked.objective - checked.bound < paid / 2


def _conflict(checked: Checked) -> InfeasibleKnowledge:
    """Name the hard statements whose duals oppose each other, and where."""
    blocks = checked.lp.blocks
    misses = _misses(checked)
    force = {k: np.abs(checked.duals[k]).max() * blocks[k].unit for k in misses}
    names = names_of(blocks[k] for k in force if force[k] >= 1e-4 * max(force.values()))
    worst = max(misses, key=misses.__getitem__)
    violation = checked.violation(worst)
    point = blocks[worst].points[violation.argmax()]
    return InfeasibleKnowledge(
        f"the hard knowledge {quoted(names)} cannot be met: the best function still misses by "
        f"{violation.max():.3g} at {format_point(point)}. Either it contradicts itself there "
        "(regions include their edges), or the model's functions cannot express it. Correct it, "
        "soften it with nu or weight, or give f more freedom: a kernel more centres in its "
        "region, or a GAM more interactions",
        names,
        tuple(map(float, point)),
        program=checked.lp,
    )
