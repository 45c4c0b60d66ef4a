"""Knots that are decades apart in their spacing must not keep a shape from being proved."""

from fractions import Fraction

import numpy as np
import pytest

import kblp
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._components.spline.axis import Axis
from kblp._components.spline.spline import Spline

RNG = np.random.default_rng(0)
A, NOISE = RNG.random((200, 2)), 0.1 * RNG.normal(size=200)
SKEWED = np.exp(2 * RNG.normal(size=200))
SHAPES = {"increasing": (1, 1), "convex": (2, 1), "concave": (2, -1)}


def assert_has_shape(gam, shape, grid):
    order, sign = SHAPES[shape]
    values = gam.predict(np.column_stack([grid, np.full(len(grid), 0.5)]))
    assert gam.model_.report.status == "optimal"
    assert gam.model_.verify()[0].status == "proved"
    assert (sign * np.diff(values, order)).min() >= -1e-9 * np.abs(values).max()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wild", [9999, 1e6, 1e12, -1e9])
def test_a_wild_value_leaves_a_shape_optimal_and_proved(shape, wild):
    X = A.copy()
    X[0, 0] = wild
    gam = kblp.KnowledgeGAM(f"{shape}(x1)").fit(X, 1 - np.exp(-4 * A[:, 0]) + A[:, 1] + NOISE)
    assert_has_shape(gam, shape, np.linspace(0, 1, 300))
    assert_has_shape(gam, shape, np.linspace(*sorted([0, wild]), 300))


@pytest.mark.parametrize("rule", ["concave(x1)", "concave(x1, x2)"])
def test_a_skewed_feature_is_proved_concave(rule):
    X = np.column_stack([SKEWED, A[:, 1]])
    gam = kblp.KnowledgeGAM(rule).fit(X, np.sqrt(X.prod(axis=1)) + NOISE)
    assert_has_shape(gam, "concave", np.linspace(0, 2, 300))


def exact_slopes(knots, coefficients):
    """De Boor's formula for a quadratic spline's slope at each knot, in rational numbers."""
    t = [Fraction(k) for k in (knots[0], *knots, knots[-1])]
    c = [Fraction(each) for each in coefficients]
    return [2 * (c[i + 1] - c[i]) / (t[i + 2] - t[i]) for i in range(len(knots))]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("order", [1, 2])
def test_each_control_value_is_within_its_own_rounding_of_the_exact_one(seed, order):
    rng = np.random.default_rng(seed)
    knots = np.cumsum(10.0 ** rng.uniform(-6, 6, 12))
    axis = Axis(knots, 2, False, np.full(13, 1 / 13))
    table = 1 + 1e-9 * rng.normal(size=13)  # its differences lose half their digits
    derivative = TensorOperator.along(0, AxisOperator(order=order), knots[None, [0, -1]])
    net = Spline.of([axis], {(0,): table}).control_net(derivative)
    exact = np.array(exact_slopes(knots, table))
    if order == 2:
        exact = np.diff(exact) / np.diff([Fraction(k) for k in knots])
    misses = np.abs(np.array([Fraction(each) for each in net.tables[0,]]) - exact)
    assert (misses <= net.errors((0,))).all()
    assert net.lower_bound <= exact.min()
    assert net.errors((0,)).min() < 1e-4 * net.errors((0,)).max()
