"""Sums over a grid agree with those over its points."""

import itertools

import numpy as np
import pytest

import kblp
from kblp._components.grid import GridPoints
from tests.builders import kernel_basis


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_an_array_is_a_grid_only_if_every_point_fits(order):
    axes = [np.array([0.0, 3, 1, 2.5]), np.array([7.0]), np.array([-1.0, 0.5, 2])]
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), -1).transpose(*order, 3).reshape(-1, 3)
    kept, rng = np.arange(12) != 5, np.random.default_rng(0)
    grid, w, u = GridPoints.of(mesh, kept), rng.normal(size=9), rng.normal(size=11)
    basis = kernel_basis(
        kblp.Gaussian([1, 0.01, 2]), rng.normal(size=(5, 3)), True, *np.ones((2, 3))
    )
    for rows in slice(None), np.array([9, 2, 6]), np.arange(0):
        values = basis.function(w).on_grid(grid, mesh[kept], rows)
        assert values == pytest.approx(basis.columns(mesh[kept][rows]) @ w)
    sums = grid.transposed_times(basis.grid_factors(grid, 11), np.arange(11), u)
    assert sums == pytest.approx(u @ basis.own_columns(mesh[kept]))
    assert GridPoints.of(mesh[:-1], kept[:-1]) is None
    mesh[-1, 0] = np.nextafter(mesh[-1, 0], 9)
    assert GridPoints.of(mesh, kept) is None
