"""A GAM's kernel, against its formula and against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from kblp._components.bumps.bumps import Bumps, Coordinates
from kblp._components.bumps.sum import BumpBasis
from kblp._components.spline.axis import Axis, sites
from kblp._util.numerics import differences

RNG = np.random.default_rng(0)
KNOTS = np.array([0.0, 0.4, 1.0])
AXIS = Axis(KNOTS, 2, False, np.full(4, 0.25))
X = RNG.uniform(0.45, 0.95, (30, 3))


def test_the_columns_give_the_processes_covariance():
    lines = [Coordinates(j, AXIS, scale * sites(KNOTS)[:, None]) for j, scale in [(2, 1), (0, 2)]]
    centers = RNG.random((80, 2)) * [1, 2]
    columns = BumpBasis(Bumps(lines, centers), 3.0).columns(X)
    assert_allclose(columns @ columns.T, 9 * rbf_kernel(X[:, [2, 0]] * [1, 2], gamma=1), atol=1e-6)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 0), (0, 2), (2, 2), (0, 1)])
def test_derivatives(axes):
    curves = [Coordinates(j, AXIS, RNG.normal(size=(4, k)) / 2) for j, k in [(2, 2), (0, 1)]]
    basis = BumpBasis(Bumps(curves, RNG.normal(size=(6, 3)) / 2), 1.0)
    w = RNG.normal(size=6)
    bumps = basis.component(w)
    assert_allclose(bumps(X, axes), differences(bumps, X, axes, np.full(3, 1e-4)), atol=1e-4)
    assert_allclose(basis.columns(X, axes) @ w, bumps(X, axes), atol=1e-10)
