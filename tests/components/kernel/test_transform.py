"""The Gaussians' matrix, never written out, acts as the one that is."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kblp
from kblp._components.kernel import transform
from kblp._components.kernel.nodes import PANEL_NODES, OwnGrid, Panels
from tests.builders import kernel_basis
from tests.cases import BOX, grid, tower

GRIDS = [OwnGrid, *(lambda points, width=width: Panels(points, width) for width in PANEL_NODES)]


@pytest.mark.parametrize("sources", range(len(GRIDS)))
@pytest.mark.parametrize("targets", range(len(GRIDS)))
@pytest.mark.parametrize("features", [1, 2, 3])
def test_any_two_grids_give_the_sums_to_rounding(features, targets, sources):
    rng = np.random.default_rng(features)
    reach = rng.uniform(1, 9, features) / features
    x, y = (rng.uniform(-1, 1, (count, features)) * reach for count in (70, 40))
    x[:3], y[0] = x[3], x.max(axis=0)  # repeats, and a point on a panel's edge
    exact = np.exp(-2 * cdist(x, y, "sqeuclidean"))
    product = transform.GaussTransform(GRIDS[targets](x), GRIDS[sources](y), 2.0)
    w, u = rng.normal(size=40), rng.normal(size=70)
    assert product.times(w) == pytest.approx(exact @ w, abs=1e-13)
    assert product.transposed_times(u) == pytest.approx(u @ exact, abs=1e-13)


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize("features", [1, 2, 3])
def test_the_newton_matrix_from_midpoints_in_the_users_units(features, on_grid):
    rng = np.random.default_rng(features)
    mean, spread = 1e4 * rng.normal(size=features), 10 ** rng.uniform(-2, 2, features)
    lattice = kblp.Grid([(-1, 1)] * features, round(40_000 ** (1 / features))).points()
    points = mean + spread * (lattice if on_grid else rng.uniform(-1, 1, lattice.shape))
    centres = mean + spread * rng.uniform(-1.2, 1.2, (300, features))
    kernel = kblp.Gaussian(rng.uniform(0.5, 2, features))
    basis = kernel_basis(kernel, centres, False, mean, spread, standardize=True)
    matrix, exact = basis.implicit_columns(points), basis.own_columns(points)
    weights, w = 10 ** rng.uniform(-3, 3, len(points)), rng.normal(size=300)
    gram = exact.T @ (exact * weights[:, None])
    assert np.abs(matrix.gram(weights) - gram).max() < 1e-8 * gram.max()  # the mean costs digits
    assert np.abs(matrix.times(w) - exact @ w).max() < 1e-8
    assert np.array_equal(matrix.rows(np.array([3, 77])), exact[[3, 77]])


@pytest.mark.parametrize(
    ("kernel", "features", "count"),
    [
        (kblp.Gaussian(1), 2, 100),
        (kblp.Gaussian(1), 4, 50_000),
        (kblp.Gaussian(1e6), 2, 50_000),
        (kblp.Laplacian(1), 2, 50_000),
    ],
    ids=["few points", "many features", "narrow", "another kernel"],
)
def test_entries_are_stored_where_midpoints_do_not_help(kernel, features, count):
    points = np.random.default_rng(0).random((count, features))
    basis = kernel_basis(kernel, points[:100], False, np.zeros(features), np.ones(features))
    assert basis.implicit_columns(points) is None


@pytest.mark.parametrize("method", ["direct", "working-set"])
@pytest.mark.parametrize("scattered", [False, True])
def test_midpoints_change_no_objective(scattered, method, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(-4, 4, (150, 2)) if scattered else grid(12)
    mesh = rng.uniform(-4, 4, (12_000, 2)) if scattered else kblp.Grid(BOX, 110)
    knowledge = kblp.Knowledge(lower=tower, upper=tower, mesh=mesh, nu=20.0)
    problem = kblp.Problem(
        X, tower(X) / 2, kernel=kblp.Gaussian(1), knowledge=knowledge, linear=True
    )
    gram, calls = transform.Gaussians.gram, []
    monkeypatch.setattr(transform.Gaussians, "gram", lambda *a: calls.append(1) or gram(*a))
    monkeypatch.setattr(transform, "_LEAST_WORK", 0)
    quick = problem.solve("interior", method=method)
    assert calls
    monkeypatch.setattr(transform, "MAX_FEATURES", 0)
    assert quick.objective == pytest.approx(problem.solve("interior").objective, rel=1e-7)


def test_the_check_does_not_trust_the_transform(monkeypatch):
    times = transform.GaussTransform.times
    monkeypatch.setattr(transform.GaussTransform, "times", lambda *a: times(*a) * 1.001)
    X, mesh = grid(20), np.random.default_rng(0).uniform(-4, 4, (6000, 2))
    knowledge = kblp.Knowledge(lower=tower, upper=tower, mesh=mesh, nu=20.0)
    with pytest.warns(kblp.AccuracyWarning):
        model = kblp.Problem(X, tower(X), kernel=kblp.Gaussian(1), knowledge=knowledge).solve(
            "interior", method="direct"
        )
    missed = np.abs(model.predict(mesh) - tower(mesh)).sum()
    assert model.report.statements[0].violation == pytest.approx(missed, rel=1e-10)
