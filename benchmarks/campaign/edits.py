"""Edit a small problem in a way that a rule could say too, and compare the two answers.

The edit multiplies the objective, and bounds f at a point through a variable of the user's own. The
rule goes to kblp's own solver and its own check, which share no code with those of an edit.
"""

import logging
from dataclasses import replace

import numpy as np

import kblp
from benchmarks.campaign.draws import decades, pick
from benchmarks.campaign.small import cases, judge
from benchmarks.campaign.trial import TOL, WRONG, Trial

QUADRATIC = {"auto": 5, "clarabel": 3}
BACKENDS = QUADRATIC | {"pyomo:highs": 2, "pyomo:scip": 2}
SECONDS = 60.0  # no signal interrupts a solver in a child process, so a solve has its own limit

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 7])
    case, problem, point, floor, bounded = draw(rng)
    linear = (case.arguments["loss"], case.arguments["penalty"]) == ("absolute", "l1")
    backend, factor = pick(rng, BACKENDS if linear else QUADRATIC), decades(rng, 1e-3, 1e3)
    trial.label = f"{case.basis} {backend}"
    log.info("%s\nf >= %r at %r, and costs times %r", case, floor, point, factor)

    def edit(lp):
        lp = replace(lp, c=factor * lp.c, Q=None if lp.Q is None else factor * lp.Q)
        lp = lp.with_columns(0.0, lower=floor)
        return lp.with_rows(lp.f_rows(point).toarray() - np.eye(1, len(lp.c), len(lp.c) - 1), 0, 0)

    model = trial.attempt(lambda: problem.solve(backend, edit=edit, time_limit=SECONDS))
    if model is not None:
        trial.check_status(model)
        judge.attack_rules(case, model, rng, trial)
        compare(case, model, point, floor, bounded, factor, trial)


def draw(rng):
    """Draw kernel problems and bounds until kblp's own solver meets one, and return its model."""
    while True:
        case = replace(cases.draw(rng.integers(2**32)), backend="auto", method="auto")
        if case.basis == "gam" or not case.solvable:
            continue
        quiet = Trial("edits", 0)
        problem, model = judge.fit(case, quiet)
        if quiet.findings:
            continue
        point = case.X[rng.integers(len(case.X), size=2)].mean(axis=0, keepdims=True)
        floor = model.predict(point)[0] + case.y_scale * rng.uniform(-0.05, 0.3)
        rules = [*case.knowledge, kblp.Knowledge(lower=floor, mesh=point)]
        bounded = quiet.attempt(problem.replace(knowledge=rules).solve)
        if not quiet.findings:
            return case, problem, point, floor, bounded


def compare(case, model, point, floor, bounded, factor, trial):
    f, blur = judge.function_of(case, model)
    miss = floor - f(point, ())[0] - blur(point, ())[0]
    if miss > WRONG * TOL * case.y_scale:
        trial.note("wrong answer", f"the added row is missed by {miss / case.y_scale:.3g} of y")
    if trial.findings:
        return
    # Each has refined its own meshes, between whose points a rule may give by its tolerance.
    reports = zip(case.rules, bounded.report.statements, strict=False)
    give = sum(
        (report.shadow_price or 0.0) * judge.tolerance(case, rule.claim)
        for rule, report in reports
        if rule.mesh is None
    )
    expected = factor * bounded.objective
    allowed = WRONG * TOL * expected + factor * (give + judge.rounding_cost(case, model, bounded))
    trial.compared = bool(abs(model.objective - expected) <= allowed)
    if not trial.compared:
        trial.note("wrong answer", f"the objective is {model.objective:.9g}, not {expected:.9g}")
