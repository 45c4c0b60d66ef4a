"""Shapes that a Gaussian kernel cannot follow, each against its known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from kblp import AccuracyWarning, InfeasibleKnowledge, InputError, KnowledgeGAM, rule


def fitted(rules, X, truth, noise, **options):
    y = truth + noise * np.random.default_rng(0).normal(size=len(truth))
    gam = KnowledgeGAM(rules, **options).fit(X, y)
    assert {verdict.status for verdict in gam.model_.verify()} == {"proved"}
    return gam


def rmse(gam, X, truth):
    return np.sqrt(np.mean((gam.predict(X) - truth) ** 2))


def test_flat_then_rising():
    x = np.linspace(0, 1, 80)[:, None]
    truth = 3 * np.maximum(x[:, 0] - 0.4, 0)
    gam = fitted("x1 <= 0.4 => d(f, x1) == 0", x, truth, 0.05)
    assert rmse(gam, x, truth) <= 0.03
    assert np.ptp(gam.predict(x[x <= 0.4, None])) < 1e-6


def test_doses_over_decades():
    doses = np.repeat(np.logspace(-3, 3, 13), 3)
    gam = fitted(["increasing(x1)", "0 <= f <= 1"], doses[:, None], doses / (doses + 0.3), 0.03)
    between = np.logspace(-3, 3, 200)
    assert rmse(gam, between[:, None], between / (between + 0.3)) <= 0.03


def test_beyond_the_data():
    x = np.linspace(0, 1, 50)[:, None]
    gam = fitted(["increasing(x1)", "0 <= f <= 1"], x, np.tanh(3 * x[:, 0]), 0.05)
    far = gam.predict([[-3], [0], [1], [4]])
    assert (np.diff([-1e-6, *far, 1 + 1e-6]) >= 0).all()


def test_option_prices():
    K, T = (each.ravel() for each in np.meshgrid(np.linspace(70, 130, 13), [0.1, 0.25, 0.5, 1]))
    deviation = 0.25 * np.sqrt(T)
    upper = np.log(100 / K) / deviation + deviation / 2
    price, X = 100 * ndtr(upper) - K * ndtr(upper - deviation), pd.DataFrame({"K": K, "T": T})
    rules = ["-1 <= d(f, K) <= 0", "convex(K)", "increasing(T)", "f >= max(100 - K, 0)"]
    assert rmse(fitted(rules, X, price, 0.05), X, price) <= 0.08


def test_a_value_fixed_on_a_slice_leaves_the_other_curves_free():
    X = np.random.default_rng(1).uniform([0.3, 0], 1, (120, 2))
    truth = np.sin(4 * X[:, 1]) + 2
    gam = fitted("x1 == 0 => f == 0", X, truth, 0.05)
    assert rmse(gam, X, truth) < 0.05
    assert np.abs(gam.predict(X * [0, 1])).max() < 1e-5


def test_a_bound_beyond_the_data_bends_a_straight_line_there():
    x = np.linspace(0, 1, 100)[:, None]
    gam = fitted("f <= 1.2", x, x[:, 0], 0.02, domain=[(0, 3)])
    assert rmse(gam, x, x[:, 0]) < 0.015


def test_rules_that_conflict_are_named():
    x = np.linspace(0, 1, 20)[:, None]
    rules = ["increasing(x1)", "f(x1=0) >= f(x1=1) + 1"]
    with pytest.raises(InfeasibleKnowledge) as caught:
        KnowledgeGAM(["f <= 5", *rules]).fit(x, x[:, 0])
    assert set(caught.value.statements) == set(rules)


def test_one_wild_target_is_reported_and_leaves_the_median_alone():
    x = np.linspace(0, 1, 60)[:, None]
    y = np.sqrt(x[:, 0]) + 0.03 * np.random.default_rng(0).normal(size=60)
    y[30] = 99999999
    with pytest.warns(AccuracyWarning, match="1e\\+08"):
        KnowledgeGAM().fit(x, y)
    median = KnowledgeGAM(["increasing(x1)", "0 <= f <= 0.9"], quantile=0.5).fit(x, y)
    assert rmse(median, x, np.minimum(np.sqrt(x[:, 0]), 0.9)) < 0.04
    assert median.predict(x).max() <= 0.9 + 1e-6


@pytest.mark.parametrize("symmetry", ["f(x1=1 - x1) == f", "f(x1=x1 + 0.5) == f"])
def test_a_true_symmetry_leaves_the_curve_free_to_bend(symmetry):
    rng = np.random.default_rng(0)
    x, grid = rng.random((100, 1)), np.linspace(0.05, 0.95, 50)
    gam = KnowledgeGAM(symmetry).fit(x, np.cos(4 * np.pi * x[:, 0]) + rng.normal(0, 0.05, 100))
    assert np.abs(gam.predict(grid[:, None]) - np.cos(4 * np.pi * grid)).max() < 0.08


@pytest.mark.parametrize("rules", [(), "increasing(x1)", "concave(x1)"])
def test_values_of_a_feature_that_all_but_vanish(rules):
    x = np.array([0, 1e-310, 1e-300, 1e-200, 0.2, 0.4, 1])[:, None]
    y = np.sqrt(x[:, 0])
    assert rmse(KnowledgeGAM(rules).fit(x, y), x, y) < 0.05


@pytest.mark.parametrize("quantile", [None, 0.5])
@pytest.mark.parametrize("unit", [1e-150, 1e-3, 1e90])
def test_the_unit_of_y_changes_neither_the_curve_nor_a_soft_rule(unit, quantile):
    x = np.linspace(0, 1, 60)[:, None]
    y = x[:, 0] + 0.1 * np.random.default_rng(0).normal(size=60)

    def band(unit):
        gam = KnowledgeGAM(rule(f"f <= {0.5 * unit}", weight=20), quantile=quantile)
        return gam.fit(x, y * unit).predict_interval(x, kind="mean") / unit

    assert band(unit) == pytest.approx(band(1.0), abs=1e-4)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "family", "name"),
    [(1, 1e-200, "gaussian", "y"), (1, 1e150, "poisson", "y"), (1e-200, 1, "gaussian", "'x1'")],
)
def test_numbers_beyond_computing_are_refused(x_unit, y_unit, family, name):
    x = np.linspace(0, 1, 20)
    with pytest.raises(InputError, match=f"{name} .*other units"):
        KnowledgeGAM("concave(x1)", family=family).fit(x[:, None] * x_unit, x * y_unit)
