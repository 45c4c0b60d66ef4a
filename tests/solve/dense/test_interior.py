"""The interior-point method returns duals that prove its answer."""

import numpy as np
import pytest

import kblp
from kblp._solve.dense import interior
from tests.cases import wave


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


def test_unused_centres_are_dropped_even_if_one_step_cannot_make_up_for_them(monkeypatch):
    problem = kblp.Problem(*wave(60, 2), kernel=kblp.Gaussian(5), C=10)
    vertex = problem.solve("highs")
    monkeypatch.setattr(interior, "_without", lambda vanishing, full, *_: 2 * full)
    model = problem.solve("interior")
    assert len(model.alpha) == len(vertex.alpha) < 30
    assert model.objective == pytest.approx(vertex.objective, rel=1e-7)
