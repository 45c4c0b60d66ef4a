"""Automatic meshes: add the worst violations of the fit and solve again, until there are none."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from kblp._knowledge.regions.region import Region
from kblp._knowledge.statement import Statement, values_of
from kblp._program.whole import Block, WholeLP, names_of, quoted
from kblp._solve.check import Checked, rounding_level
from kblp._solve.leaks import find_leaks, free_features
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import OutOfTime, Run
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.inputs import Array

MAX_REFINEMENTS = 150
_FIXED_POINTS = 2048  # for a soft statement, whose cost is a sum over its region
_FIRST_POINTS = 64  # per free feature
_FINEST = 1e-9  # of a claim's unit: what the solver can still resolve
_ROUGH = 0.1  # of the leak: a fit that will be superseded need not be solved any closer
_ROUGHEST = 0.01
_MARGIN_COST = 0.05  # of the objective: a margin that costs more shrinks tenfold


def first_mesh(region: Region) -> Array:
    """Return the points that an automatic mesh starts with."""
    if not region.statement.hard:
        return region.sample(_FIXED_POINTS)
    return region.sample(_FIRST_POINTS * max(free_features(region), 1))


def refine(
    lp: WholeLP, regions: Mapping[Statement, Region], run: Run, start: Array | None = None
) -> tuple[WholeLP, Outcome]:
    """Solve, growing the meshes of the statements in `regions`. Returns the final LP too."""
    lp = replace(lp, blocks=tuple(b for block in lp.blocks for b in _banded(block, regions, run)))
    growing = {
        k: regions[s] for k, b in enumerate(lp.blocks) if (s := b.statement) and s in regions
    }
    if run.margin:
        try:
            return _refine(_with_margin(lp, growing, run.margin), growing, run, start)
        except InfeasibleKnowledge:
            run.say("the knowledge leaves no room for a margin, so it is solved without")
    return _refine(lp, growing, run, start)


def _refine(
    lp: WholeLP, growing: Mapping[int, Region], run: Run, start: Array | None
) -> tuple[WholeLP, Outcome]:
    """Solve roughly while there are leaks, then closely, and end on a thorough search."""
    outcome, rough = _solve(lp, run, _ROUGHEST if growing else 0.0, start)
    doubts = []
    try:
        for number in range(1, MAX_REFINEMENTS + 1):
            added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=False)
            if not added and rough:
                outcome, rough = _solve(lp, run, 0.0, outcome.checked.w)
                added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=False)
            too_dear = _margin_cost(outcome.checked) > _MARGIN_COST * outcome.checked.objective
            if not added and not too_dear:
                added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=True)
            if not (added or too_dear) or number == MAX_REFINEMENTS or run.remaining <= 0:
                break
            count = sum(map(len, added.values()))
            run.say(f"refinement {number}: {count} new points, leak {leak:.1e}")
            blocks = (_grown(b, added[k]) if k in added else b for k, b in enumerate(lp.blocks))
            finer, margin = replace(lp, blocks=tuple(blocks)), _margin(lp)
            if too_dear:
                margin = margin / 10 if margin > 10 * run.tol else 0.0
                finer = _with_margin(finer, growing, margin)
            last = number + 1 == MAX_REFINEMENTS
            roughness = 0.0 if last else min(_ROUGH * (leak + margin), _ROUGHEST)
            lp, (outcome, rough) = finer, _solve(finer, run, roughness, outcome.checked.w)
    except OutOfTime:
        doubts.append("the automatic mesh was not finished")
    if any(math.isinf(lp.blocks[k].price) and k not in growing for k in outcome.checked.unmet):
        raise OutOfTime  # only a rough answer can break these
    if leak > run.tol:
        doubts.append(
            f"the knowledge {quoted(names_of(lp.blocks[k] for k in added))} is still broken "
            f"between mesh points, by {leak:.1e} of the scale of y"
        )
    notes = _notes(lp, growing, outcome.checked, run)
    return lp, Outcome(outcome.checked, (*outcome.notes, *notes), (*outcome.doubts, *doubts))


def _notes(lp: WholeLP, growing: Iterable[int], checked: Checked, run: Run) -> Iterator[str]:
    if margin := _margin(lp):
        yield f"hard inequalities with no mesh keep a relative margin of {margin:.0e}"
    if paying := names_of(lp.blocks[k] for k in growing if _prefers_to_pay(lp, k, checked, run)):
        yield f"{quoted(paying)} is priced at its mesh points, and may be worse between"


def _with_margin(lp: WholeLP, growing: Mapping[int, Region], margin: float) -> WholeLP:
    """Set the margin of the hard inequalities that are refined."""
    blocks = list(lp.blocks)
    for k in growing:
        if math.isinf((b := blocks[k]).price) and b.claim and b.claim.sense != "==":
            blocks[k] = b.with_leeway(-margin * b.unit)
    return replace(lp, blocks=tuple(blocks))


def _margin(lp: WholeLP) -> float:
    return max(-block.leeway / block.unit for block in lp.blocks)


def _margin_cost(checked: Checked) -> float:
    """Estimate, from the duals, what the margin adds to the objective."""
    pairs = zip(checked.lp.blocks, checked.duals, strict=True)
    return float(sum(-b.leeway * np.abs(u).sum() for b, u in pairs if b.leeway < 0))


def _prefers_to_pay(lp: WholeLP, index: int, checked: Checked, run: Run) -> bool:
    """Tell whether a soft block is broken by choice. More points would only raise its price."""
    block = lp.blocks[index]
    broken = block.violation(checked.residuals[index]).max() > run.tol * block.unit
    return math.isfinite(block.price) and checked.pays(index) and bool(broken)


def _solve(lp: WholeLP, run: Run, roughness: float, start: Array | None) -> tuple[Outcome, bool]:
    """Solve to a tolerance of `roughness` if that is above the run's, and tell whether it was."""
    if roughness > run.tol:
        try:
            with run.tolerating(roughness):
                return solve_at_true_prices(lp, run, start), True
        except (InfeasibleKnowledge, SolveError):
            pass  # only a close solve may pass such a verdict
    return solve_at_true_prices(lp, run, start), False


def _banded(block: Block, regions: Mapping[Statement, Region], run: Run) -> list[Block]:
    """Widen a hard equality on a continuum to a band within the tolerance.

    Finitely many kernel functions rarely meet an equality everywhere, but can come very close.
    """
    region = regions.get(block.statement) if block.statement else None
    hard_equality = block.sense == "==" and math.isinf(block.price)
    if region is None or not hard_equality or not free_features(region):
        return [block]
    half = _aim(block, run, relative=True) / 2
    sides = (0.0, math.inf), (-math.inf, 0.0)
    return [replace(block, slopes=slopes).with_leeway(half) for slopes in sides]


def _aim(block: Block, run: Run, relative: bool) -> float:
    """Return the violation to get under: half the tolerance, to leave a proof some room.

    Where y is large it is less than was asked, so that the absolute `verify(tol)` passes too.
    """
    unit = block.unit if relative else min(block.unit, 1.0)
    return max(run.tol * unit / 2, min(_FINEST, run.tol / 2) * block.unit)


def _leaks(
    lp: WholeLP,
    growing: Mapping[int, Region],
    checked: Checked,
    run: Run,
    seed: int,
    thorough: bool,
) -> tuple[dict[int, Array], float]:
    """Return the points to add to each block, and the worst violation relative to its unit."""
    f, added, leak = lp.function(checked.w), {}, 0.0
    for k, region in growing.items():
        block = lp.blocks[k]
        if block.claim is None or _prefers_to_pay(lp, k, checked, run):
            continue
        force = np.abs(checked.duals[k])
        strongest = np.argsort(-force)[: 2 * len(f.alpha) + 10]
        strongest = strongest[force[strongest] > 1e-4 * force.max()]
        on_mesh = float(block.violation(checked.residuals[k][strongest]).max(initial=0.0))
        noise = float(rounding_level(lp, block, block.target[strongest]).max(initial=0.0))
        aim = _aim(block, run, relative=lp.basis.standardize or block.claim.sense == "==")
        aim = max(aim, on_mesh + block.leeway + aim / 4) + noise
        with run.timing("search"):
            claim = replace(block.claim, sense=block.sense)
            points, worst = find_leaks(
                f, claim, region, block.points[strongest], aim, seed, thorough
            )
        if len(points):
            added[k], leak = points, max(leak, worst / block.unit)
    return added, leak


def _grown(block: Block, points: Array) -> Block:
    assert block.claim is not None
    exact = replace(block, points=points, target=values_of(block.claim.target, points), leeway=0.0)
    target = exact.with_leeway(block.leeway).target
    return replace(
        block,
        points=np.concatenate([block.points, points]),
        target=np.concatenate([block.target, target]),
    )
