"""Fit one small problem, and judge its optimum, its proofs and its file."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kblp
from benchmarks.campaign.draws import deviation
from benchmarks.campaign.small import fuzz, reference
from benchmarks.campaign.small.attack import worst_violation
from benchmarks.campaign.small.cases import draw
from benchmarks.campaign.trial import TOL, WRONG

SLOW_INPUT = 2.0  # processor seconds for one damaged rule or file

log = logging.getLogger(__name__)


def run(trial):
    case, rng, model = draw(trial.seed), np.random.default_rng([trial.seed, 1]), None
    trial.label, trial.solvable = f"{case.basis} {case.backend}", case.solvable
    log.info("%s", case)
    with trial.watching("the fit"):
        source, model = fit(case, trial)
        if model is not None:
            judge(case, source, model, rng, trial)
    if model is not None:
        try_files(case, model, rng, trial)
    text = fuzz.damaged_rule(rng, [rule.text for rule in case.rules])
    with trial.watching(f"the rule {text!a}", SLOW_INPUT):
        fuzz.use_rule(text)


def solve(case):
    """Return the `Problem` or the estimator, and its model."""
    arguments = {"knowledge": case.knowledge, **case.arguments}
    if case.basis == "gam":
        gam = kblp.KnowledgeGAM(**arguments, backend=case.backend, progress=False)
        return gam, gam.fit(case.X, case.y, sample_weight=case.weights).model_
    problem = kblp.Problem(case.X, case.y, sample_weight=case.weights, **arguments)
    return problem, problem.solve(backend=case.backend, method=case.method)


def fit(case, trial):
    source, model = trial.attempt(solve, case) or (None, None)
    if model is not None:
        trial.check_status(model)
    return source, model


def judge(case, source, model, rng, trial):
    flagged = bool(trial.findings)
    attack_rules(case, model, rng, trial)
    if not flagged:
        (compare_export if case.basis == "gam" else compare_cost)(case, source, model, trial)


def attack_rules(case, model, rng, trial):
    flagged = bool(trial.findings)
    f, blur = function_of(case, model)
    # A rule with a mesh of its own seldom holds between the points, and is slow to verify.
    verified = trial.seed % 4 == 0 or any(rule.mesh is None for rule in case.rules)
    statuses = [v.status for v in model.verify()] if verified else ["unverified"] * len(case.rules)
    for rule, status in zip(case.rules, statuses, strict=True):
        allowed = tolerance(case, rule.claim)
        if status == "proved" or rule.mesh is None:
            worst, at = worst_violation(rng, rule, f)
            excess = (worst - blur(at[None], rule.claim.axes)[0]) / allowed
        else:
            misses = rule.claim.violation(f, rule.mesh) - blur(rule.mesh, rule.claim.axes)
            excess = misses.max() / allowed
        words = f"{rule.text} is {status}, and fails by {excess:.3g} tolerances"
        trial.proofs += status == "proved"
        if status == "proved" and excess > 1:
            trial.note("refuted proof", words)
        if rule.nu is not None or flagged:
            continue
        if excess > (WRONG if rule.mesh is None and status == "violated" else 1):
            trial.note("wrong answer", words)
        elif rule.mesh is None and status == "violated":
            trial.note("warning", words)


def tolerance(case, claim):
    """Return the violation that the manual allows: in deviations of y, per deviation of x."""
    even = np.ptp(case.X, axis=0) / 12**0.5  # a spline's features count as evenly spread
    spread = even if case.basis == "gam" else deviation(case.X, case.weights)
    return TOL * case.y_scale * claim.size(spread)


def rounding_cost(case, *models):
    """Return what soft rules cost where they are missed by no more than the rounding in y."""
    level = 16 * reference.EPS * abs(case.y[case.tame]).max()
    return sum(s.cost for m in models for s in m.report.statements if s.worst <= level)


def function_of(case, model):
    """Return f(X, axes), and a like function that bounds the rounding in it."""
    if case.basis == "gam":

        def spline(X, axes):
            return model.derivative(X, *axes) if axes else model.predict(X)

        return spline, lambda X, axes: 16 * reference.EPS * abs(spline(X, axes))
    columns = reference.Columns(case, model.centers, model.shift)
    w = reference.coefficients(model, case)
    return (
        lambda X, axes: columns(X, axes) @ w,
        lambda X, axes: 16 * reference.EPS * abs(columns(X, axes)) @ abs(w),
    )


def compare_cost(case, problem, model, trial):
    """Recompute the objective, and see whether Clarabel finds a cheaper function."""
    meshes = [rule.mesh for rule in case.rules]
    if any(mesh is None for mesh in meshes):  # only the points are taken from kblp
        placed = [np.unique(entry.points, axis=0) for entry in problem.to_lp().statements]
        meshes = [own if mesh is None else mesh for mesh, own in zip(meshes, placed, strict=True)]
    cost, rounding = reference.cost_of(model, case, meshes)
    allowed = WRONG * TOL * cost + rounding
    if abs(cost - model.objective) > allowed:
        trial.note("wrong answer", f"the objective is {cost:.9g}, not {model.objective:.9g}")
    compare(cost, reference.best_kernel_cost(case, meshes), allowed, trial)


def compare_export(case, gam, model, trial):
    """Tuning chooses the splines and their prior, so only the export can be solved again."""
    omitted = gam._record.checked.lp.data.constant  # which the reference leaves out
    best = reference.best_exported_cost(gam.to_lp(), case.y_scale)
    compare(model.objective - omitted, best, WRONG * TOL * abs(model.objective), trial)


def compare(cost, best, allowed, trial):
    if best is not None and best < cost - allowed:
        trial.note("wrong answer", f"the objective is {cost:.9g}, but {best:.9g} is possible")
    trial.compared = bool(best is not None and abs(best - cost) <= allowed)


def try_files(case, model, rng, trial):
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        with trial.watching("saving and loading"):
            model.save(path)
            if not np.array_equal(kblp.load(path).predict(case.X), model.predict(case.X)):
                trial.note("wrong answer", "the loaded model predicts otherwise")
        if path.exists():
            content, damage = fuzz.damaged_file(rng, path.read_bytes())
            path.write_bytes(content)
            with trial.watching(f"the file with {damage}", SLOW_INPUT):
                fuzz.use_file(path, case.X)
