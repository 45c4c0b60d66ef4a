"""The columns of a kernel."""

import numpy as np

import kblp

SCAN = np.linspace(0, 1, 20_001)


def test_a_subclass_does_not_inherit_the_derivative_of_another_kernel():
    class Narrower(kblp.Gaussian):
        def __call__(self, X, Y):
            return super().__call__(X, Y) ** 4

    x = np.linspace(0, 1, 20)
    problem = kblp.Problem(x, np.sin(6 * x), kernel=Narrower(5), C=10, knowledge="increasing(x1)")
    assert (np.diff(problem.solve().predict(SCAN)) / SCAN[1]).min() > -1e-5
