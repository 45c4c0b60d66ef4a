"""What a report says of each statement."""

import sys

import numpy as np
import pytest

import kblp

SCAN = np.linspace(0, 1, 20_001)


def roots(wild):
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(60))
    y = np.sqrt(x) + 0.03 * rng.normal(size=60)
    y[30] = wild
    return x, y


@pytest.fixture(scope="module")
def disc():
    rng = np.random.default_rng(1)
    X = rng.uniform(-1.5, 1.5, (40, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * rng.normal(size=40)
    rules = ["a^2 + b^2 <= 1 => f >= sin(a)*b + 0.1", "b >= 0.5 => increasing(a)", "f <= 2.5"]
    problem = kblp.Problem(
        X, y, kernel=kblp.Gaussian(1), C=10, knowledge=rules, feature_names=["a", "b"]
    )
    return problem, problem.solve(), problem.to_lp()


def test_binding_points_do_not_depend_on_the_back_end(disc):
    problem, model, _ = disc
    counts = (
        [len(s.binding) for s in m.report.statements] for m in (model, problem.solve("highs"))
    )
    assert next(counts) == next(counts)


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_a_shadow_price_is_the_objectives_slope(loss):
    def fit(bound):
        rules = [kblp.rule(text, mesh=SCAN[::500]) for text in (f"f <= {bound}", "f >= -1")]
        settings = {"kernel": kblp.Gaussian(8), "C": 10, "knowledge": rules, "loss": loss}
        return kblp.Problem(*roots(0.7), **settings).solve()

    slope = (fit(0.7999).objective - fit(0.8001).objective) / 2e-4
    assert [s.shadow_price for s in fit(0.8).report.statements] == pytest.approx([slope, 0], 1e-2)


class Stuck:
    quadratic = True

    def solve(self, lp, **_):
        return kblp.Solution(kblp.Status.FAILED, message="stuck")


@pytest.mark.parametrize(
    ("loss", "installed"), [("squared", True), ("squared", False), ("absolute", True)]
)
def test_clarabel_is_named_for_a_quadratic_program_if_it_is_here(loss, installed, monkeypatch):
    if not installed:
        monkeypatch.setitem(sys.modules, "clarabel", None)
    problem = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=kblp.Gaussian(1), loss=loss)
    with pytest.raises(kblp.SolveError, match="stuck") as caught:
        problem.solve(Stuck())
    assert ('backend="clarabel"' in str(caught.value)) == (installed and loss == "squared")
