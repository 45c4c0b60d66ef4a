"""Polishing never makes an outside solver's answer worse."""

import numpy as np
import pytest

import kblp
from kblp._solve.dense import polish


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_step_that_ruins_the_duals_is_not_taken(penalty, monkeypatch):
    least_squares = polish._least_squares

    def with_a_wrong_last_dual(matrix, right):
        step = least_squares(matrix, right)
        step[-1] += 10
        return step

    X = np.linspace(-3, 3, 12)
    settings = {"kernel": kblp.Gaussian(1), "C": 10, "loss": "squared", "penalty": penalty}
    problem = kblp.Problem(X, np.sin(X), **settings)
    monkeypatch.setattr(polish, "_least_squares", with_a_wrong_last_dual)
    model = problem.solve("highs", tol=1e-4)
    assert model.report.status == "optimal"
    assert model.objective == pytest.approx(problem.solve("interior").objective, rel=1e-4)


@pytest.mark.parametrize(("kinked", "curved"), [(3, 0), (0, 40), (3, 40), (30, 2), (0, 0)])
def test_the_newton_step_is_that_of_the_whole_system(kinked, curved):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(kinked + curved, 5))
    q, squared = rng.permutation(np.append(np.zeros(kinked), 1 + rng.random(curved))), np.ones(5)
    whole = np.block([[matrix, np.diag(q)], [-np.diag(squared), matrix.T]])
    right = whole @ rng.normal(size=len(whole))
    step = polish._newton_step(matrix, q, squared > 0, right[:-5], right[-5:])
    assert step == pytest.approx(np.linalg.lstsq(whole, right)[0])
