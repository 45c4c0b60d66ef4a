"""Run one seed, and judge what comes of it."""

import time
import traceback
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kblp
from benchmarks.campaign import fuzz, reference
from benchmarks.campaign.attack import worst_violation
from benchmarks.campaign.cases import deviation, draw

TOL = 1e-6  # kblp's default
# An objective is wrong once it is this many tolerances off. So is a fit that breaks a hard rule by
# as much between its mesh points, even if `verify` then says so.
WRONG = 10
TIME_LIMIT = 300
SLOW_INPUT = 2.0  # processor seconds for one damaged rule or file

FAULTS = ("wrong answer", "refuted proof", "raw exception", "slow input")
DOUBTS = ("warning", "refusal")


@dataclass
class Trial:
    """What one seed showed. `findings` holds pairs of a kind, from FAULTS or DOUBTS, and words."""

    seed: int
    basis: str
    backend: str
    solvable: bool
    findings: list = field(default_factory=list)
    compared: bool = False
    proofs: int = 0
    seconds: float = 0.0

    def note(self, kind, words):
        self.findings.append((kind, f"{words!s:.400}"))

    @contextmanager
    def watching(self, what, seconds=np.inf):
        """Record any error that escapes, NumPy's warnings included, and any slowness."""
        start = time.process_time()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", RuntimeWarning)
                yield
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self.note(
                "raw exception",
                f"{Path(place.filename).name}:{place.lineno}: {error!a:.200} in {what}",
            )
        if time.process_time() - start > seconds:
            self.note("slow input", what)


def run(seed):
    start, case, rng = time.process_time(), draw(seed), np.random.default_rng([seed, 1])
    trial, model = Trial(seed, case.basis, case.backend, case.solvable), None
    with trial.watching("the fit"):
        source, model = fit(case, trial)
        if model is not None:
            judge(case, source, model, rng, trial)
    if model is not None:
        try_files(case, model, rng, trial)
    text = fuzz.damaged_rule(rng, [rule.text for rule in case.rules])
    with trial.watching(f"the rule {text!a}", SLOW_INPUT):
        fuzz.use_rule(text)
    trial.seconds = time.process_time() - start
    return trial


def solve(case):
    """Return the `Problem` or the estimator, and its model."""
    settings = {"backend": case.backend, "time_limit": TIME_LIMIT}
    arguments = {"knowledge": case.knowledge, **case.arguments}
    if case.basis == "gam":
        gam = kblp.KnowledgeGAM(**arguments, **settings, progress=False)
        return gam, gam.fit(case.X, case.y, sample_weight=case.weights).model_
    problem = kblp.Problem(case.X, case.y, sample_weight=case.weights, **arguments)
    return problem, problem.solve(**settings, method=case.method)


def fit(case, trial):
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", kblp.AccuracyWarning)
            source, model = solve(case)
    except kblp.KblpError as error:
        if case.solvable:
            trial.note("refusal", repr(error))
        return None, None
    for warning in caught:
        trial.note("warning", warning.message)
    if not caught and (model.report.status != "optimal" or not case.solvable):
        trial.note("wrong answer", f"no warning: {model!r}, {case.solvable=}")
    return source, model


def judge(case, source, model, rng, trial):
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
    if not flagged:
        (compare_export if case.basis == "gam" else compare_cost)(case, source, model, trial)


def tolerance(case, claim):
    """Return the violation that the manual allows: in deviations of y, per deviation of x."""
    even = np.ptp(case.X, axis=0) / 12**0.5  # a spline's features count as evenly spread
    spread = even if case.basis == "gam" else deviation(case.X, case.weights)
    return TOL * case.y_scale * claim.size(spread)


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
    omitted = gam._record.task.data.omitted  # a constant, for which a program has no place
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
