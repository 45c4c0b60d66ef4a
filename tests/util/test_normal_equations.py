"""The normal equations agree with NumPy's own linear algebra."""

import numpy as np
import pytest

from kblp._util.normal_equations import NormalEquations, weighted_gram


@pytest.mark.parametrize("shape", [(1, 3), (7, 9), (4321, 150)])  # the last is split into pieces
def test_weighted_normal_equations(shape):
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(size=shape), rng.random(shape[0])
    right = rng.normal(size=shape[1])
    expected = matrix.T @ (weights[:, None] * matrix) + 0.5 * np.eye(shape[1])
    equations = NormalEquations(weighted_gram(matrix, weights), 0.5)
    assert equations.solve(right) == pytest.approx(np.linalg.solve(expected, right))
    assert equations.log_determinant == pytest.approx(np.linalg.slogdet(expected)[1])
