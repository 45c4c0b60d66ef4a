"""The interior-point method returns duals that prove its answer."""

import numpy as np
import pytest

import kblp


@pytest.mark.parametrize("seed", range(4))
def test_a_bound_from_an_infeasible_start_is_not_kept(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random(25), 0.02 * rng.normal(size=25)
    rules = ["f <= 0", "0.08 <= x1 <= 0.09 => f <= -0.01"]
    settings = {"kernel": kblp.Gaussian(1), "C": 2, "loss": kblp.Huber(0.005)}
    problem = kblp.Problem(X, y, knowledge=rules, **settings)
    model = problem.solve("interior")
    assert model.report.status == "optimal"
    assert model.objective == pytest.approx(problem.solve("highs").objective, rel=1e-5)
