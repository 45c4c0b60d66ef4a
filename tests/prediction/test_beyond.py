"""Beyond the domain, predictions obey the hard rules or are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kblp

G, R = kblp.KnowledgeGAM, kblp.KnowledgeRegressor
# The data contradict many of these rules, so that they bind.
pytestmark = pytest.mark.filterwarnings("ignore:the hard knowledge", "ignore:f does not follow")

rng = np.random.default_rng(0)
A = rng.random((120, 2))
a, b = A.T
NOISE = 0.05 * rng.normal(size=120)
x = np.linspace(0, 10, 40)[:, None]
FAR = rng.uniform(-5, 6, (2000, 2))
CLOSE = 1e-5


def differences(model, points, direction, order):
    """Return differences of predictions, over steps that cross the domain's edges."""
    steps = np.random.default_rng(1).uniform(0.01, 2, (len(points), 1)) * direction
    return np.diff([model.predict(points + k * steps) for k in range(order + 1)], order, axis=0)


def test_the_readme_model_stays_within_its_bounds_and_rises():
    dose, response = [0.5, 1, 2, 3, 4, 6, 8], [0.12, 0.3, 0.26, 0.62, 0.8, 0.77, 1.04]
    rules = ["increasing(x1)", "0 <= f <= 1", "x1 == 0 => f == 0"]
    settings = {"kernel": kblp.Gaussian(0.2), "C": 10, "linear": True, "domain": [(0, 8)]}
    model = kblp.Problem(dose, response, knowledge=rules, **settings).solve()
    f = model.predict(np.linspace(-30, 30, 601))
    assert f.min() >= -1e-6
    assert f.max() <= 1 + 1e-6
    assert np.diff(f).min() >= -1e-6


@pytest.mark.parametrize("estimator", [G, R])
@pytest.mark.parametrize(
    ("rule", "direction", "order", "sign"),
    [
        ("increasing(x1)", [1, 0], 1, 1),
        ("-2*d(f, x2) >= 0", [0, 1], 1, -1),
        ("convex(x1)", [1, 0], 2, 1),
        ("concave(x2) and increasing(x2)", [0, 1], 2, -1),
        ("convex(x1, x2)", [1, -0.7], 2, 1),
        ("convex(x1) and f >= 0.1", [1, 0], 2, 1),
    ],
)
def test_a_shape_holds_at_every_point(estimator, rule, direction, order, sign, tmp_path):
    model = estimator(rule).fit(A, (a - 0.3) ** 2 * (1 + b) + np.sin(3 * b) / 3 + NOISE).model_
    assert (sign * differences(model, FAR, np.array(direction), order)).min() >= -CLOSE
    model.save(tmp_path / "model.json")
    assert_array_equal(kblp.load(tmp_path / "model.json").predict(FAR), model.predict(FAR))


def test_a_convex_curve_goes_on_along_its_tangent():
    model = G("convex(x1)").fit(x, x[:, 0] ** 2).model_
    assert_allclose(model.predict([[8], [10], [12]]), [64, 100, 140], atol=0.5)
    assert_allclose(model.derivative([[12]], 0), 20, atol=0.2)
    assert_allclose(model.derivative([[12]], 0, 0), 0)


def test_bounds_win_over_a_rising_convex_curve():
    model = G(["convex(x1)", "f <= 120"]).fit(x, x[:, 0] ** 2).model_
    assert_allclose(model.predict([[10.5], [12], [1e300]]), [110, 120, 120], atol=0.2)
    assert model.derivative([[12]], 0) == 0


def test_a_kernel_keeps_a_trend_that_its_rules_allow():
    model = R("increasing(x1)", kernel="linear").fit(A, 2 * a - b).model_
    assert_allclose(model.predict(FAR), FAR @ [2, -1], atol=1e-4)


def test_a_model_without_such_rules_follows_its_formula():
    model = R(kblp.rule("increasing(x1)", weight=5)).fit(A, a + NOISE).model_
    z, centers = ((points - model.shift) / model.scale for points in (FAR, model.centers))
    assert_allclose(
        model.predict(FAR), model.kernel(z, centers) @ model.alpha + z @ model.w + model.b
    )


@pytest.mark.parametrize("estimator", [G, R])
def test_a_shape_holds_also_where_the_rows_or_other_rules_pass_the_domain(estimator):
    rules = ["increasing(x1)", "x1 == 12 => f == 6"]
    model = estimator(rules, domain=None).fit(x, np.sin(x[:, 0] / 2)).model_
    assert model.predict([[12]]) == pytest.approx(6, abs=1e-4)
    narrow = estimator(rules[0], domain=[(0, 2)]).fit(x, x[:, 0] + np.sin(2 * x[:, 0])).model_
    for each in model, narrow:
        assert np.diff(each.predict(np.linspace(-5, 20, 500)[:, None])).min() >= -CLOSE
    assert narrow.predict([[9]]) > 7


@pytest.mark.parametrize("estimator", [G, R])
@pytest.mark.parametrize("more", [[], ["increasing(x1)"], ["f >= 0"]])
def test_a_value_that_would_break_a_bound_is_moved_onto_it(estimator, more):
    model = estimator(["f >= 2*x1", *more]).fit(x, 2 * x[:, 0] + 1).model_
    assert model.predict([[20]]) >= 40
    assert model.derivative([[20]], 0) == pytest.approx(2, rel=1e-3)


def test_a_conditional_bound_reaches_far_rows():
    f = G("x1 + x2 >= 1.5 => f <= 0.3").fit(A, 2 * a + NOISE).predict(FAR)
    assert f[FAR.sum(axis=1) >= 1.5].max() <= 0.3 + CLOSE


@pytest.mark.parametrize(
    "rules",
    [
        ["f >= 2*x1", "f <= 30"],
        ["f >= 2*x1", "f <= 25 + x1/100"],
        ["f >= x1^2/10", "concave(x1)"],
        ["f(x1=x1 + 1) >= f + 1"],
        ["f(x1=x1 + 1) == f + 2"],
        ["f >= log(15 - x1) - 5"],
    ],
)
def test_a_row_that_no_value_is_known_to_suit_is_refused(rules):
    model = G(rules, domain=[(0, 8)]).fit(x, 2 * x[:, 0] + 1).model_
    assert model.predict([[5]]) == pytest.approx(11, abs=0.1)
    with pytest.raises(kblp.InputError, match=r"row 1 of X, \(x1=60\).*domain"):
        model.predict([[5], [60]])


def test_a_rule_that_a_file_cannot_hold_refuses_far_rows(tmp_path):
    model = G(kblp.Knowledge(lower=lambda X: 2 * X[:, 0])).fit(x, 2 * x[:, 0] + 1).model_
    model.save(tmp_path / "model.json")
    loaded = kblp.load(tmp_path / "model.json")
    assert model.predict([[20]]) == 40
    assert_array_equal(loaded.predict(x), model.predict(x))
    with pytest.raises(kblp.InputError, match="domain"):
        loaded.predict([[20]])


def test_a_periodic_f_repeats():
    h = rng.integers(0, 24, 200)
    y = np.cos(2 * np.pi * (h - 1) / 24) + 0.2 * rng.normal(size=200)
    gam = G("f(h=h+24) == f").fit(pd.DataFrame({"h": h}), y)
    f = gam.predict(pd.DataFrame({"h": [22, -2, 46, 70, -2402]}))
    assert_allclose(f, f[0], atol=CLOSE)
    assert f[0] == pytest.approx(0.71, abs=0.1)


def test_quantiles_keep_their_shape_and_order():
    gam = G("convex(x1)", quantile=[0.2, 0.8]).fit(A[:, :1], a**2 + NOISE * (1 + a))
    assert differences(gam.model_, FAR[:, :1], 1, 2).min() >= -CLOSE
    assert np.diff(gam.predict(FAR[:, :1])).min() >= 0


def test_a_bound_under_a_link_reaches_far_rows():
    counts = rng.poisson(5 + 10 * a)
    gam = G(["f >= 12*x1", "increasing(x1)"], family="poisson").fit(A[:, :1], counts)
    assert gam.predict([[10]]) == pytest.approx(120)


def test_a_row_whose_mean_overflows_is_refused():
    x = np.linspace(0, 1, 60)
    gam = kblp.KnowledgeGAM("convex(link(f), x1)", family="poisson")
    gam.fit(x[:, None], np.round(np.exp(1 + 4 * x**2)))
    assert np.isfinite(gam.predict([[10]]))
    with pytest.raises(kblp.InputError, match=r"row 1 .* 'convex or concave'.* domain"):
        gam.predict([[10], [1000]])
