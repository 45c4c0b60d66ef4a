"""Say why hard knowledge was not met at any price: it cannot be, or the solver failed."""

from collections.abc import Sequence

import numpy as np

from kblp._program.block import names_of
from kblp._solve.check import RESOLUTION, Checked
from kblp._solve.run import OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import format_point
from kblp._util.wording import quoted

_SOUND_GAP = 1e-3  # close enough to the optimum to tell that a violation is not the solver's fault


def is_sound(checked: Checked, run: Run) -> bool:
    """Tell whether an answer is near enough to the optimum to show which claims must give way."""
    return checked.priced_gap <= max(_SOUND_GAP, run.tol)


def refusal(answers: Sequence[Checked], run: Run) -> Exception:
    """Return the error for some answers at rising prices, each of which breaks hard knowledge."""
    if run.remaining <= 0:
        return OutOfTime()
    proofs = list(filter(_must_pay, answers))
    if proofs:
        return _conflict(proofs[-1])
    return SolveError(
        f"the answer of back end {run.solver.name!r} breaks the hard knowledge "
        f"{quoted(names_of(answers[0].broken))}, and fails its check "
        f"(gap {answers[0].priced_gap:.1e})"
    )


def _must_pay(checked: Checked) -> bool:
    """Tell whether the duals show that the violation is no error of the solver's.

    A small gap does not show that where the data cost far more than the violation does.
    """
    paid = sum(cost for cost, b in zip(checked.costs, checked.lp.blocks, strict=True) if b.hard)
    return checked.priced_gap <= _SOUND_GAP and checked.objective - checked.bound < paid / 2


def _conflict(checked: Checked) -> InfeasibleKnowledge | SolveError:
    """Name the hard statements whose duals oppose each other, and where."""
    hard = {k: block for k, block in enumerate(checked.lp.blocks) if block.hard}
    force = {k: np.abs(checked.duals[k]).max() * block.unit for k, block in hard.items()}
    names = names_of(block for k, block in hard.items() if force[k] >= 1e-4 * max(force.values()))
    worst = max(hard, key=lambda k: checked.violation(k).max() / hard[k].unit)
    violation = checked.violation(worst)
    if violation.max() < RESOLUTION * hard[worst].unit:
        return SolveError(f"the hard knowledge {names[0]!r} cannot be met this closely; raise tol")
    point = hard[worst].points[violation.argmax()]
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
