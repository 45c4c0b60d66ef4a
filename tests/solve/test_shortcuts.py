"""Each way of skipping kernel values keeps to its bound, and leaves the optimum alone."""

import itertools

import numpy as np
import pytest

import kblp
from kblp._components.grid import GridPoints
from kblp._components.kernel import estimates
from kblp._data.mesh import mesh_box
from kblp._solve import check
from kblp._solve.working_set import residuals
from tests.builders import kernel_basis, program_of


def exact_sum(targets, sources, weights, root):
    targets, sources = targets.astype(np.longdouble), sources.astype(np.longdouble)
    squares = ((targets[:, None] - sources) ** 2).sum(axis=2)
    return np.exp(-np.sqrt(squares) if root else -squares) @ weights


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_sums_by_products_keep_to_their_bound(seed, root):
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(60, 1 + seed)) * 10 ** rng.uniform(-1, 3)
    targets = np.vstack([sources, sources + 1e-9, sources + rng.normal(size=sources.shape)])
    weights = rng.normal(size=60)
    values, error = estimates.by_products(targets, sources, weights, root, within=1.0)
    assert np.abs(values - exact_sum(targets, sources, weights, root)).max() <= error
    assert estimates.by_products(targets, sources, weights, root, within=error / 2) is None


@pytest.mark.parametrize("within", [1e-1, 1e-4, 1e-7])
@pytest.mark.parametrize("features", [1, 2, 3, 4])
def test_sums_by_series_keep_to_their_bound(features, within, monkeypatch):
    monkeypatch.setattr(estimates, "_TERMS_PER_KERNEL", 10**6)
    rng = np.random.default_rng(features)
    reach = rng.uniform(1, 4, features) / features
    corners = np.array([*itertools.product([-1.0, 1.0], repeat=features)])
    points = np.vstack([corners, rng.uniform(-1, 1, (100, features))]) * reach
    weights = np.append(50.0, rng.normal(size=len(points) - 1))  # the bound is tightest at a corner
    values, error = estimates.by_series(points, points, weights, within)
    worst = np.abs(values - exact_sum(points, points, weights, root=False)).max()
    assert error / 100 < worst <= error <= within


@pytest.mark.parametrize("kernel", [kblp.Gaussian([0.3, 2]), kblp.Laplacian(0.7)])
@pytest.mark.parametrize("seed", range(4))
def test_estimates_and_drift_hold_in_the_users_units(seed, kernel, monkeypatch):
    monkeypatch.setattr("kblp._components.kernel.kernels._BATCH", 700)
    rng = np.random.default_rng(seed)
    mean, spread = np.array([1e4, -3.0]), np.array([50.0, 0.01])
    points = mean + spread * rng.normal(size=(2000, 2))
    basis = kernel_basis(kernel, points[:30], seed % 2 == 1, mean, spread, standardize=True)
    old, u = rng.normal(size=basis.size), rng.normal(size=2000)
    values, error = basis.function(old).estimate(points, 1e-3)
    assert np.abs(values - basis.columns(points) @ old).max() <= error
    sums, error = basis.estimate_sums(points, u, 1e-2)
    assert np.abs(sums - u @ basis.own_columns(points)).max() <= error
    for change in (rng.normal(size=len(old)), *np.eye(len(old))[[0, 30, -1]]):
        moved = np.abs(basis.columns(points) @ change).max()
        assert moved <= basis.function(change).largest_value(mesh_box(points)) < 10 * moved


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_an_array_is_a_grid_only_if_every_point_fits(order):
    axes = [np.array([0.0, 3, 1, 2.5]), np.array([7.0]), np.array([-1.0, 0.5, 2])]
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), -1).transpose(*order, 3).reshape(-1, 3)
    kept, rng = np.arange(12) != 5, np.random.default_rng(0)
    grid, w, u = GridPoints.of(mesh, kept), rng.normal(size=9), rng.normal(size=11)
    basis = kernel_basis(
        kblp.Gaussian([1, 0.01, 2]), rng.normal(size=(5, 3)), True, *np.ones((2, 3))
    )
    assert basis.function(w).on_grid(grid, 11) == pytest.approx(basis.columns(mesh[kept]) @ w)
    sums = grid.transposed_times(basis.grid_factors(grid, 11), np.arange(11), u)
    assert sums == pytest.approx(u @ basis.own_columns(mesh[kept]))
    assert GridPoints.of(mesh[:-1], kept[:-1]) is None
    mesh[-1, 0] = np.nextafter(mesh[-1, 0], 9)
    assert GridPoints.of(mesh, kept) is None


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


@pytest.mark.parametrize("seed", range(3))
def test_skipped_centres_leave_the_lower_bound_as_it_is(seed, monkeypatch):
    monkeypatch.setattr(estimates, "_TERMS_PER_KERNEL", 10**6)
    monkeypatch.setattr(check, "_SCREEN", 0.3)
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (300, 2))
    lp = program_of(kblp.Problem(X, np.sin(X[:, 0]), kernel=kblp.Gaussian(1)))
    w = np.where(np.arange(301) % 50, 0.0, 0.01)
    u = [(0.01 + 0.05 * seed) * (np.sign(X[:, 0]) + rng.normal(size=300))]
    whole = check.check(lp, w, u, 1e-6)
    monkeypatch.setattr(check, "_MANY_COLUMNS", 0)
    screened = check.check(lp, w, u, 1e-6)
    assert screened.bound == pytest.approx(whole.bound, rel=1e-12)
    assert whole.bound > 0
    assert np.abs(screened.correlations - whole.correlations).max() > 1e-9  # some were skipped
