"""Each way to a Newton step solves the same equations."""

import numpy as np
import pytest

import kblp
from kblp._solve.dense import newton
from tests.builders import program_of


@pytest.mark.parametrize(
    ("heavy", "kind"), [(1.0, newton.Cholesky), (1e15, newton.HeavyQr), (None, newton.Qr)]
)
def test_the_cheapest_sound_factorisation_solves_the_equations(heavy, kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (400, 1))
    width = 1.0 if heavy else 0.01
    problem = kblp.Problem(X, np.sin(X[:, 0]), kernel=kblp.Gaussian(width), centers=X[:12])
    lp = program_of(problem).dense()
    rows = newton.StackedRows(lp, np.zeros(13))
    weights = rng.uniform(0.5, 2, len(rows.target))
    weights[: 5 if heavy else 400] *= heavy or 1e15
    system = newton.factorise(rows, weights)
    assert type(system) is kind
    primal, dual = rng.normal(size=len(weights)) / np.sqrt(weights), rng.normal(size=13)
    dw, du = system.solve(primal, dual)
    assert rows.times(dw) + du / weights == pytest.approx(primal, rel=1e-6, abs=1e-10)
    assert rows.transposed_times(du) == pytest.approx(dual, abs=1e-13 * np.abs(du).sum())
