"""The search reaches the places where a smooth function breaks a rule first."""

import numpy as np
import pytest
from scipy.optimize import minimize

from kblp._enforce.search import local_maxima
from kblp.kernels import Gaussian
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


@pytest.mark.parametrize(
    ("rule", "edge"),
    [("f <= 0.5", 1), ("x1 + x2 <= 0.2 => f <= 0.5", 0.2), ("x1 == 0 => f <= 0.5", 0)],
)
def test_a_narrow_bump_that_reaches_in_from_outside_is_found(rule, edge):
    center = np.array([edge + 0.02, 0, *np.linspace(-0.7, 0.6, 8)])
    basis = kernel_basis(Gaussian(500), [center, -0.9 + 0 * center], False, 0 * center, np.ones(10))
    f = basis.function(np.r_[1, 0.1, 0.0])
    claim, region = claim_in_cube(rule, 10)
    points, heights = local_maxima(f, claim, region, np.zeros((0, 10)), 4000)
    assert points[0] == pytest.approx(center, abs=0.021)
    assert heights[0] > 0.3


def test_a_maximum_that_joins_two_narrow_ones_is_found():
    # f is a narrow peak in the first three features plus one in the last three.
    def kernel(A, B):
        return np.exp(-1e4 * (((A[:, None] - B) * (B != 0)) ** 2).sum(axis=2))

    hints = np.array([[0.3, 0.5, -0.2, 0, 0, 0], [0, 0, 0, -0.6, 0.1, 0.7]])
    f = kernel_basis(kernel, hints, False, np.zeros(6), np.ones(6)).function(np.r_[1, 1, 0.0])
    claim, region = claim_in_cube("f <= 1.5", 6)
    points, heights = local_maxima(f, claim, region, np.repeat(hints, 20, axis=0), 4000)
    assert points[0] == pytest.approx(hints.sum(axis=0))
    assert heights[0] == pytest.approx(0.5)


def test_the_inner_corner_of_a_thin_piece_is_found():
    corner = np.array([-0.9, -1, -1, -1])

    def kernel(A, B):
        rates = np.where(B.any(axis=1), 1e4, 0.1)
        return np.exp(-rates * ((A[:, None] - B) ** 2).sum(axis=2))

    centers = [corner + np.r_[0.005, 0, 0, 0], np.zeros(4)]
    f = kernel_basis(kernel, centers, False, np.zeros(4), np.ones(4)).function(np.r_[9, 1, 0.0])
    claim, region = claim_in_cube("x1 <= -0.9 or x2 >= 0.5 => f <= 2", 4)
    points, heights = local_maxima(f, claim, region, np.zeros((0, 4)), 2**14)
    assert points[0] == pytest.approx(corner)
    assert heights[0] > 0


@pytest.mark.parametrize("text", ["f >= 0", "-2*f >= 1", "increasing(x2)"])
def test_in_many_features_the_climbs_end_at_maxima(text):
    rng = np.random.default_rng(0)
    basis = kernel_basis(Gaussian(0.5), rng.uniform(-1, 1, (12, 8)), True, np.zeros(8), np.ones(8))
    f = basis.function(rng.normal(size=basis.size) * np.repeat([1, 0.02], [12, 9]))
    claim, region = claim_in_cube(text, 8)
    points, heights = local_maxima(f, claim, region, np.zeros((0, 8)), 2000)
    bounds = [(-1, 1)] * 8
    starts = [points[0], *rng.uniform(-1, 1, (10, 8))]
    ends = (minimize(lambda x: -claim.violation(f, x[None])[0], x, bounds=bounds) for x in starts)
    assert heights[0] > -min(end.fun for end in ends) - 1e-6


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1.0), (1e160, 1e-170), (1e-170, 1e150)])
def test_extreme_units_do_not_stop_a_climb(x_unit, y_unit):
    def highest(x_unit, y_unit):
        rng, spread = np.random.default_rng(0), np.full(6, x_unit)
        basis = kernel_basis(
            Gaussian(0.5), rng.uniform(-1, 1, (9, 6)) * x_unit, True, 0 * spread, spread, True
        )
        f = basis.function(y_unit * rng.normal(size=16) * np.repeat([1, 0.02], [9, 7]))
        claim, region = claim_in_cube("f >= 0", 6, (-x_unit, x_unit))
        return local_maxima(f, claim, region, np.zeros((0, 6)), 500)[1][0] / y_unit

    assert highest(x_unit, y_unit) == pytest.approx(highest(1.0, 1.0), rel=1e-6)
