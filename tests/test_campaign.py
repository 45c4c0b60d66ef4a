"""A slice of the random campaign, and evidence that its judge can fail an answer."""

from dataclasses import replace

import numpy as np
import pytest

import kblp
from benchmarks.campaign import trial
from benchmarks.campaign.attack import worst_violation
from benchmarks.campaign.cases import Case, draw
from benchmarks.campaign.rules import Region, Rule, constant_bound
from tests.solvers import require

X = np.linspace(0, 1, 12)[:, None]
CEILING = Rule(Region(np.array([[0.0, 1.0]])), constant_bound(-1, 0.7))
ARGUMENTS = {"kernel": kblp.Gaussian(5), "C": 10, "loss": "absolute", "penalty": "l1"}
ARGUMENTS |= {"quantile": 0.5, "linear": False, "standardize": False}
CASE = Case(
    *("gaussian", X, np.sin(3 * X[:, 0]), np.ones(12), np.ones(12, bool), [CEILING], True),
    *(ARGUMENTS, "auto", "auto"),
)


# Seeds that once showed a fault.
MENDED = {
    55: "splines on HiGHS, with a tiny unit of y",
    1059: "the l2 penalty on HiGHS, with a huge linear column",
    367: "a fit that reaches a wild target after it is pulled in",
}


@pytest.mark.parametrize("seed", [*range(12), *MENDED])
def test_a_random_problem(seed):
    require(draw(seed).backend)
    assert trial.run(seed).findings == []


def judged(case, fitted):
    """Judge the answer to the problem `fitted` as if it were the answer to `case`."""
    found = trial.Trial(0, case.basis, case.backend, True)
    trial.judge(case, *trial.solve(fitted), np.random.default_rng(0), found)
    return found


def test_the_judge_confirms_a_right_answer():
    found = judged(CASE, CASE)
    assert (found.findings, found.compared, found.proofs) == ([], True, 1)


def test_the_judge_finds_a_cheaper_function():
    found = judged(CASE, replace(CASE, arguments=ARGUMENTS | {"C": 0.3}))
    assert any("is possible" in words for _, words in found.findings)


def test_the_judge_refutes_a_proof_of_a_looser_rule():
    looser = replace(CEILING, claim=constant_bound(-1, 0.700002))
    found = judged(CASE, replace(CASE, rules=[looser]))
    assert {kind for kind, _ in found.findings} == {"refuted proof", "wrong answer"}


def test_the_attack_climbs_a_peak_between_its_grid_points():
    def f(points, axes):
        return 0.701 - 1e5 * (points[:, 0] - 0.12345) ** 2

    worst, _ = worst_violation(np.random.default_rng(0), CEILING, f)
    assert worst == pytest.approx(0.001, rel=1e-3)
