"""The columns of a kernel."""

import numpy as np
import pytest

import kblp
from tests.builders import kernel_basis

SCAN = np.linspace(0, 1, 20_001)


def test_a_subclass_does_not_inherit_the_derivative_of_another_kernel():
    class Narrower(kblp.Gaussian):
        def __call__(self, X, Y):
            return super().__call__(X, Y) ** 4

    x = np.linspace(0, 1, 20)
    problem = kblp.Problem(x, np.sin(6 * x), kernel=Narrower(5), C=10, knowledge="increasing(x1)")
    assert (np.diff(problem.solve().predict(SCAN)) / SCAN[1]).min() > -1e-5


@pytest.mark.parametrize("axes", [(), (1,)])
def test_the_gradient_of_gaussians_is_their_slopes(axes):
    rng = np.random.default_rng(0)
    mean, spread = np.array([1e3, -3.0, 0.0]), np.array([50.0, 0.01, 1.0])
    points = mean + spread * rng.normal(size=(40, 3))
    basis = kernel_basis(kblp.Gaussian([0.3, 2, 1]), points[:9], True, mean, spread, True)
    f = basis.function(rng.normal(size=basis.size))
    for k, slopes in enumerate(f.gradient(points, axes).T):
        step = 1e-5 * spread * np.eye(3)[k]
        expected = (f(points + step, axes) - f(points - step, axes)) / (2 * step[k])
        assert slopes == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())
