"""The search reaches the places where a smooth function breaks a rule first."""

import numpy as np
import pytest

from kblp._enforce.search import local_maxima
from tests.builders import claim_in_cube, kernel_basis


@pytest.mark.parametrize("side", [-1, 1])
def test_a_corner_of_any_piece_is_found(side):
    # A broad bump in the middle draws every climb away from a narrow peak just beyond one corner.
    corner = np.full(6, float(side))
    centers = [1.01 * corner, np.zeros(6)]

    def kernel(A, B):
        rates = np.where(B.any(axis=1), 1e3, 0.1)
        return np.exp(-rates * ((A[:, None] - B) ** 2).sum(axis=2))

    f = kernel_basis(kernel, centers, False, np.zeros(6), np.ones(6)).function(np.r_[9, 1, 0.0])
    claim, region = claim_in_cube("x1 <= -0.1 or x1 >= 0.1 => f <= 2", 6)
    points, heights = local_maxima(f, claim, region, np.zeros((0, 6)), 2**14)
    assert points[0] == pytest.approx(corner)
    assert heights[0] > 0
