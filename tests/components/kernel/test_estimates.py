"""Quick sums of kernel values keep to their bounds."""

import itertools

import numpy as np
import pytest

import kblp
from kblp._components.kernel import estimates
from kblp._data.mesh import mesh_box
from tests.builders import kernel_basis


def exact_sum(targets, sources, weights):
    targets, sources = targets.astype(np.longdouble), sources.astype(np.longdouble)
    squares = ((targets[:, None] - sources) ** 2).sum(axis=2)
    return np.exp(-squares) @ weights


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
    worst = np.abs(values - exact_sum(points, points, weights)).max()
    assert error / 100 < worst <= error <= within


@pytest.mark.parametrize("kernel", [kblp.Gaussian([0.3, 2]), kblp.Laplacian(0.7)])
@pytest.mark.parametrize("seed", range(4))
def test_the_bound_on_a_change_holds_in_the_users_units(seed, kernel):
    rng = np.random.default_rng(seed)
    mean, spread = np.array([1e4, -3.0]), np.array([50.0, 0.01])
    points = mean + spread * rng.normal(size=(2000, 2))
    basis = kernel_basis(kernel, points[:30], seed % 2 == 1, mean, spread, standardize=True)
    for change in (rng.normal(size=basis.size), *np.eye(basis.size)[[0, 30, -1]]):
        moved = np.abs(basis.columns(points) @ change).max()
        assert moved <= basis.function(change).largest_value(mesh_box(points)) < 10 * moved


def test_sums_by_series_hold_in_the_users_units(monkeypatch):
    monkeypatch.setattr(estimates, "_TERMS_PER_KERNEL", 10**6)
    rng = np.random.default_rng(0)
    mean, spread = np.array([1e4, -3.0]), np.array([50.0, 0.01])
    points = mean + spread * rng.normal(size=(2000, 2))
    kernel = kblp.Gaussian([0.3, 1])
    basis = kernel_basis(kernel, points[:30], False, mean, spread, standardize=True)
    u = rng.normal(size=2000)
    sums, error = basis.estimate_sums(points, u, 1e-2)
    assert 0 < np.abs(sums - u @ basis.own_columns(points)).max() <= error <= 1e-2


@pytest.mark.parametrize("kernel", [kblp.Gaussian([0.3, 2, 1]), kblp.Laplacian(0.7)])
@pytest.mark.parametrize("seed", range(4))
def test_single_precision_keeps_to_its_bound(seed, kernel):
    rng = np.random.default_rng(seed)
    mean, spread = np.array([1e4, -3.0, 0.0]), np.array([50.0, 0.01, 1.0])
    points = mean + spread * rng.normal(size=(3000, 3))
    basis = kernel_basis(kernel, points[:30], True, mean, spread, standardize=True)
    for w in (1e3 * rng.normal(size=basis.size), np.eye(basis.size)[0]):
        values, error = basis.function(w).estimate(points)
        assert error / 300 < np.abs(values - basis.columns(points) @ w).max() <= error


def test_points_that_are_many_widths_apart_are_evaluated_exactly():
    points = np.random.default_rng(0).uniform(0, 1e5, (50, 2))
    f = kernel_basis(kblp.Gaussian(1), points, False, np.zeros(2), np.ones(2)).function(np.ones(51))
    values, error = f.estimate(points)
    assert (error, values.tolist()) == (0.0, f(points).tolist())


def test_one_far_point_among_many_leaves_every_estimate_within_the_bound():
    points = np.random.default_rng(0).normal(size=(150_000, 2))
    points[-1] = 1e6
    basis = kernel_basis(kblp.Laplacian(1), points[:5], False, np.zeros(2), np.ones(2))
    values, error = basis.function(np.ones(6)).estimate(points)
    assert 0 < np.abs(values - basis.columns(points).sum(axis=1)).max() <= error
