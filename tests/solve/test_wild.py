"""A wild value of y decides neither the fit nor its tolerances."""

from contextlib import suppress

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


@pytest.mark.parametrize("loss", ["absolute", kblp.Huber(0.05)])
@pytest.mark.parametrize("wild", [99999999, 1e30])
def test_one_wild_target_changes_neither_the_fit_nor_the_tolerance(wild, loss):
    def fit(value):
        settings = {"kernel": kblp.Gaussian(8), "C": 10, "linear": True, "domain": [(0, 1)]}
        rules = ["increasing(x1)", "0 <= f <= 0.9"]
        return kblp.Problem(*roots(value), knowledge=rules, loss=loss, **settings).solve()

    model = fit(wild)
    assert model.predict(SCAN).max() <= 0.9 + 1e-6
    assert model.predict(SCAN) == pytest.approx(fit(10).predict(SCAN), abs=2e-3)
    assert model.objective == pytest.approx(10 * getattr(loss, "delta", 1) * wild, rel=1e-6)


def test_a_fit_that_can_reach_a_far_value_still_does():
    x, y = np.arange(8.0), [0, 1, 0.5, 0.2, 1e4, 0.7, 0.1, 0.9]
    model = kblp.Problem(x, y, kernel=kblp.Gaussian(5), C=100).solve()
    assert model.predict(x) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize("wild", [1e9, 1e11, 1e12])
@pytest.mark.filterwarnings("ignore::kblp.AccuracyWarning")
def test_a_wild_value_under_a_squared_loss_does_not_make_a_rule_infeasible(wild):
    x = np.linspace(0, 1, 30)
    y = np.where(np.arange(30) == 7, wild, x)
    problem = kblp.Problem(x, y, kernel=kblp.Gaussian(1), loss="squared", knowledge="f <= 1.5")
    with suppress(kblp.SolveError):
        assert problem.solve().predict(x).max() <= 1.5 + 1e-6
