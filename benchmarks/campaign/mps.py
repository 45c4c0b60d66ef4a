"""Take a linear program in odd units through an MPS file and an outside solver, and back."""

import logging
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import highspy
import numpy as np

from benchmarks.campaign.draws import choose
from benchmarks.campaign.small import cases, judge
from benchmarks.campaign.trial import TOL, WRONG

HIGHS_SECONDS = 60.0  # no signal can interrupt it, so it needs a limit of its own
TINY = 1e-4  # for an objective below this, the manual gives further flags

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 6])
    case, solver = draw(rng), choose(rng, SOLVERS)
    form = choose(rng, ["primal", "dual"])
    trial.label = f"{case.basis} {solver.__name__} {form}"
    log.info("%s", case)
    problem, model = judge.fit(case, trial)
    if not trial.findings:
        returned = trial.attempt(round_trip, problem, solver, form, model.objective < TINY)
        compare(case, model, returned, trial)


def draw(rng):
    """Draw small problems until one is a linear program that has a solution."""
    while True:
        case = cases.draw(rng.integers(2**32))
        cost = case.arguments.get("loss"), case.arguments.get("penalty")
        if case.solvable and cost == ("absolute", "l1"):
            return replace(case, backend="auto", method="auto")


# The manual's own commands.


def glpk(program, answer, form, tiny):
    command = ["glpsol", "--freemps", program, "--nopresol", "--noscale", "-w", answer]
    command += ["--dual", "--flip", "--std"] if form == "dual" else []
    command += ["--xcheck"] if tiny else []
    subprocess.run(command, capture_output=True, check=True)


def cbc(program, answer, form, tiny):
    tolerances = ["-primalT", "1e-11", "-dualT", "1e-11"] if tiny else ["-dualT", "1e-9"]
    method = ["-presolve", "off", "-dualSimplex"] if form == "dual" else ["-primalSimplex"]
    options = ["-scaling", "off", *tolerances, *method, "-printingOptions", "all"]
    subprocess.run(["cbc", program, *options, "-solution", answer], capture_output=True, check=True)


def highs(program, answer, form, tiny):
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("time_limit", HIGHS_SECONDS)
    for side in ("primal", "dual") if tiny else ():
        solver.setOptionValue(f"{side}_feasibility_tolerance", 1e-10)
    solver.readModel(str(program))
    solver.run()
    solver.writeSolution(str(answer), 0)


SOLVERS = (glpk, cbc, highs)


def round_trip(problem, solver, form="primal", tiny=False):
    with TemporaryDirectory() as folder:
        program, answer = Path(folder, "problem.mps"), Path(folder, "problem.sol")
        problem.to_lp(form).write_mps(program)
        solver(program, answer, form, tiny)
        return problem.read_solution(answer)


def compare(case, model, returned, trial):
    if returned is None or trial.findings:
        return
    trial.check_status(returned)
    objectives = model.objective, returned.objective
    allowed = WRONG * TOL * max(objectives) + judge.rounding_cost(case, model, returned)
    trial.compared = bool(abs(objectives[0] - objectives[1]) <= allowed)
    if not trial.compared:
        trial.note("wrong answer", "the objective {:.9g} comes back as {:.9g}".format(*objectives))
