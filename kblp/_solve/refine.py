"""Automatic meshes: add the worst violations of the fit and solve again, until there are none."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kblp._errors import InfeasibleKnowledge, SolveError
from kblp._inputs import Array
from kblp._knowledge.region import Region
from kblp._knowledge.statement import Statement, values_of
from kblp._rows import Block, WholeLP, names_of
from kblp._solve.check import Checked, rounding_level
from kblp._solve.leaks import find_leaks, free_features
from kblp._solve.prices import Outcome, solve_at_true_prices
from kblp._solve.run import OutOfTime, Run

MAX_REFINEMENTS = 150
_FIXED_POINTS = 2048  # for a statement with a weight, whose cost is a mean over its region
_FIRST_POINTS = 64  # per free feature
_FINEST = 1e-9  # of a claim's unit: what the solver can still resolve
_ROUGH = 0.1  # of the leak: a fit that will be superseded need not be solved any closer
_ROUGHEST = 0.01


def first_mesh(region: Region) -> Array:
    """Return the points that an automatic mesh starts with."""
    if region.statement.weight is not None:
        return region.sample(_FIXED_POINTS)
    return region.sample(_FIRST_POINTS * max(free_features(region), 1))


def refine(
    lp: WholeLP, regions: Mapping[Statement, Region], run: Run, start: Array | None = None
) -> tuple[WholeLP, Outcome]:
    """Solve, growing the meshes of the statements in `regions`. Returns the final LP too."""
    lp = replace(lp, blocks=tuple(b for block in lp.blocks for b in _banded(block, regions, run)))
    if run.margin:
        try:
            tight, outcome = _refine(_with_margin(lp, regions, run.margin), regions, run, start)
            note = f"hard inequalities with no mesh keep a relative margin of {run.margin:g}"
            return tight, replace(outcome, notes=(*outcome.notes, note))
        except InfeasibleKnowledge:
            run.say("the knowledge leaves no room for a margin, so it is solved without")
    return _refine(lp, regions, run, start)


def _with_margin(lp: WholeLP, regions: Mapping[Statement, Region], margin: float) -> WholeLP:
    blocks = (
        b.with_leeway(-margin * b.unit)
        if b.statement in regions and math.isinf(b.price) and b.sense != "==" and not b.leeway
        else b
        for b in lp.blocks
    )
    return replace(lp, blocks=tuple(blocks))


def _refine(
    lp: WholeLP, regions: Mapping[Statement, Region], run: Run, start: Array | None
) -> tuple[WholeLP, Outcome]:
    growing = {
        k: regions[s] for k, b in enumerate(lp.blocks) if (s := b.statement) and s in regions
    }
    outcome, rough = _solve(lp, run, _ROUGHEST if growing else 0.0, start)
    for number in range(1, MAX_REFINEMENTS + 1):
        added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=False)
        if not added and rough:
            outcome, rough = _solve(lp, run, 0.0, outcome.checked.w)
            added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=False)
        if not added:
            added, leak = _leaks(lp, growing, outcome.checked, run, number, thorough=True)
        if not added or (number == MAX_REFINEMENTS and not rough) or run.remaining <= 0:
            break
        run.say(f"refinement {number}: {sum(map(len, added.values()))} new points, leak {leak:.1e}")
        blocks = (_grown(b, added[k]) if k in added else b for k, b in enumerate(lp.blocks))
        finer = replace(lp, blocks=tuple(blocks))
        roughness = min(_ROUGH * (leak + run.margin), _ROUGHEST) * (number < MAX_REFINEMENTS - 1)
        try:
            lp, (outcome, rough) = finer, _solve(finer, run, roughness, outcome.checked.w)
        except OutOfTime:
            break
    if leak <= run.tol:
        return lp, outcome
    doubt = (
        f"the knowledge {', '.join(map(repr, names_of(lp.blocks[k] for k in added)))} is still "
        f"broken between mesh points, by {leak:.1e} of the scale of y, after {number} refinements"
    )
    return lp, replace(outcome, doubts=(*outcome.doubts, doubt))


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
        assert block.claim is not None
        force = np.abs(checked.duals[k])
        strongest = np.argsort(-force)[: 2 * len(f.alpha) + 10]
        strongest = strongest[force[strongest] > 1e-4 * force.max()]
        on_mesh = float(block.violation(checked.residuals[k][strongest]).max(initial=0.0))
        noise = rounding_level(lp, block)
        if (
            math.isfinite(block.price)
            and checked.pays(k)
            and on_mesh > run.tol * block.unit + noise
        ):
            continue  # it prefers to pay, and more points would only raise its price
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
    exact = replace(block, points=points, target=values_of(block.claim.target, points))
    target = exact.with_leeway(block.leeway).target
    return replace(
        block,
        points=np.concatenate([block.points, points]),
        target=np.concatenate([block.target, target]),
    )
