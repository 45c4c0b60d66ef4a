"""Whatever the solver did, a fit that breaks a hard rule at a training row gives no model."""

import numpy as np
import pytest

import kblp

rng = np.random.default_rng(0)
X = rng.random((60, 8))
Y = np.sin(6 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=60)


@pytest.mark.parametrize("rule", ["f >= 0", "increasing(x1)", "x2 <= 0.5 => exp(9*x3) * f >= 0"])
def test_a_search_that_finds_nothing_gives_no_model(rule, monkeypatch):
    monkeypatch.setattr("kblp._program.block.violated_points", lambda *_: (X[:0], 0.0))
    problem = kblp.Problem(X, Y, kernel=kblp.Gaussian(30), C=10, knowledge=rule)
    with pytest.raises(kblp.SolveError, match="at the training row"):
        problem.solve()
