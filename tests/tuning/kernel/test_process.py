import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from kblp._tuning.kernel.process import _cost

rng = np.random.default_rng(0)
X, y, noise_factors = rng.normal(size=(25, 3)), rng.normal(size=25), rng.uniform(0.5, 2, 25)


def test_the_cost_is_scikit_learns_likelihood_where_the_prior_is_flat():
    kernel = 1.7 * RBF(np.sqrt(3 / 2))  # gamma = 1/3
    process = GaussianProcessRegressor(kernel, alpha=0.1 * noise_factors, optimizer=None).fit(X, y)
    cost, _ = _cost(np.log([1 / 3, 1 / 3, 1 / 3, 1.7, 0.1]), X, y, noise_factors)
    constant = len(y) / 2 * np.log(2 * np.pi)
    assert cost + constant == pytest.approx(-process.log_marginal_likelihood_value_, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_differences(seed):
    logs = np.random.default_rng(seed).normal(size=5)
    differences = approx_fprime(logs, lambda at: _cost(at, X, y, noise_factors)[0])
    assert_allclose(_cost(logs, X, y, noise_factors)[1], differences, atol=1e-4)
