"""Leaving rows unread changes no figure."""

import numpy as np
import pytest

import kblp
from kblp._solve.working_set import residuals
from tests.builders import program_of
from tests.cases import BOX, cap, on_tower_data


@pytest.mark.parametrize("kernel", [kblp.Gaussian(2), kblp.Laplacian(1)])
@pytest.mark.parametrize("nu", [None, 5.0, 1e-3])
def test_skipped_rows_change_no_figure(kernel, nu, monkeypatch):
    monkeypatch.setattr(residuals, "_FEW", 0)
    rng = np.random.default_rng(1)
    X, mesh = rng.uniform(-2, 2, (30, 2)), rng.uniform(-2, 2, (8000, 2))

    def floor(P):  # with a needle that no sample is likely to see
        return 1 - (P**2).sum(axis=1) + 7.0 * (P[:, 0] == mesh[:, 0].max())

    knowledge = kblp.Knowledge(lower=floor, mesh=mesh, nu=nu)
    problem = kblp.Problem(X, np.sin(X[:, 0]), kernel=kernel, knowledge=knowledge, linear=True)
    model, direct = (problem.solve("interior", method=m) for m in ("working-set", "direct"))
    assert model.objective == pytest.approx(direct.objective, rel=1e-6)
    broken = np.maximum(floor(mesh) - model.predict(mesh), 0.0)
    assert model.report.statements[0].violation == pytest.approx(broken.sum(), abs=1e-9)


@pytest.mark.parametrize("kernel", [kblp.Gaussian(2), kblp.Laplacian(1)])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_every_sign_is_right_however_f_moves(kernel, side, monkeypatch):
    monkeypatch.setattr(residuals, "_FEW", 0)
    rng, sign = np.random.default_rng(0), 1 if side == "lower" else -1
    X, mesh = rng.uniform(-2, 2, (8, 4)), rng.uniform(-2, 2, (4000, 4))
    bound = sign * (1 - (mesh**2).sum(axis=1))
    knowledge = kblp.Knowledge(**{side: lambda P: sign * (1 - (P**2).sum(axis=1))}, mesh=mesh)
    lp = program_of(kblp.Problem(X, X[:, 0], kernel=kernel, centers=X, knowledge=knowledge))
    known, none, w, skipped = residuals.Residuals(lp, 1, rng), np.arange(0), np.zeros(9), 0
    known.follow(w, none)
    for _ in range(40):
        known.watch_near(1.0)
        known.follow(w + 3 * rng.normal(size=9), none)  # a wild round, of which nothing stays
        w = w + 0.2 * rng.normal(size=9)
        found = sign * known.for_check(w, none)
        true = sign * (bound - kernel(mesh, X) @ w[:8] - w[8])
        assert np.array_equal(found > 0, true > 0)
        assert np.array_equal(known.broken, np.flatnonzero(true > 0))
        assert found[true > 0] == pytest.approx(true[true > 0], abs=1e-12)
        skipped += np.count_nonzero(np.abs(found - true) > 1e-3)
    assert skipped > 10 * len(mesh)


def test_watching_part_of_a_grid_changes_no_figure(monkeypatch):
    problem = on_tower_data(kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 200), nu=1e3), n=10)
    whole = problem.solve()
    monkeypatch.setattr(residuals, "_QUICK_GRID", 0)
    monkeypatch.setattr(residuals, "_MOST_WATCHED", 500)
    assert problem.solve().objective == pytest.approx(whole.objective, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_rule_with_slack_everywhere_reports_where_it_has_least(seed):
    rng = np.random.default_rng(seed)
    X, mesh = rng.uniform(-2, 2, (60, 4)), rng.uniform(-2, 2, (100_000, 4))
    y = np.sin(X.sum(axis=1)) + 0.1 * rng.normal(size=60)
    bounds = [-8, lambda P: 0.8 - (P**2).sum(axis=1)]
    knowledge = [kblp.Knowledge(lower=bound, mesh=mesh) for bound in bounds]
    model = kblp.Problem(X, y, kernel=kblp.Gaussian(0.3), C=10, knowledge=knowledge).solve()
    assert np.array_equal(model.report.statements[0].at, mesh[model.predict(mesh).argmin()])
