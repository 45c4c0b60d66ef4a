"""A start that is still optimal is kept, and no other is."""

import numpy as np
import pytest

import kblp
from kblp._solve.dense import solvers
from kblp._solve.dense.face import confirmed
from tests.builders import program_of
from tests.cases import BACKENDS, grid, is_tower, literal_objective, tower
from tests.solvers import require


def small_tower(C):
    X = grid(8)
    options = {"kernel": kblp.Gaussian(1), "C": C, "knowledge": is_tower(20, nu=1e3)}
    return kblp.Problem(X, np.minimum(tower(X), 2), **options)


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_solver_runs_while_the_optimum_stays(backend, monkeypatch):
    if backend != "interior":
        require(backend)
    start = small_tower(10).solve(backend)
    optimum = small_tower(11).solve().objective
    for solver in (solvers.Interior, solvers.General):
        monkeypatch.setattr(solver, "__call__", None)
    model = small_tower(11).solve(backend, start=start)
    assert model.report.status == "optimal"
    assert model.objective == pytest.approx(optimum, rel=1e-7)


@pytest.mark.parametrize("backend", ["interior", "highs"])
def test_an_optimum_that_moves_is_followed(backend):
    start, cold = small_tower(10).solve(backend), small_tower(1e4).solve(backend)
    warm = small_tower(1e4).solve(backend, start=start)
    assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
    assert np.abs(warm.predict(grid(9)) - start.predict(grid(9))).max() > 1e-3


def test_a_start_is_confirmed_just_where_it_is_optimal():
    verdicts = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = grid(4, 2) if seed % 2 else rng.uniform(-2, 2, (16, 2))  # a grid makes ties
        y, C = np.cos(X).sum(axis=1), 10 ** rng.uniform(-0.3, 0.7)
        start = kblp.Problem(X, y, kernel=kblp.Gaussian(0.5), C=C).solve()
        C *= rng.choice([0.7, 0.99, 1.01, 1.5])
        lp = program_of(kblp.Problem(X, y, kernel=kblp.Gaussian(0.5), C=C))
        w, dense = lp.basis.coefficients(start._fit.function), lp.dense()
        optimal = dense.objective(w) < (1 + 1e-8) * literal_objective(X, y, kblp.Gaussian(0.5), C)
        verdicts.append((bool(optimal), confirmed(dense, w, 1e-8) is not None))
    assert (False, True) not in verdicts
    assert verdicts.count((False, False)) > 3
    assert verdicts.count((True, True)) > 5 * verdicts.count((True, False))
