"""Wild rows, thin tails, empty corners and copies must not buy a term or bend a curve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.accuracy import synthetic
from kblp import KnowledgeGAM
from tests.model.test_exports import run_c


def test_skewed_noise_buys_no_term():
    bought = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        age, zone, bonus = rng.integers([18, 0, 0], [90, 40, 22], (5000, 3)).T
        X = pd.DataFrame({"age": age, "power": rng.lognormal(4, 0.5, 5000), "bonus": bonus})
        X["zone"] = pd.Categorical(zone)
        y = rng.lognormal(6, 1.5, 5000)
        gam = KnowledgeGAM().fit(X, y)
        bought += gam.model_._fit.function.summary != "4 curves"
        assert gam.predict(X).std() < 0.1 * y.mean()
    assert bought <= 1


def test_a_wild_row_does_not_loosen_the_other_rare_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.random(1500), "roof": [f"r{k}" for k in range(12)] + ["tile"] * 1488}
    )
    y = X.x + rng.normal(0, 0.1, 1500)
    y[0] -= 2
    effects = KnowledgeGAM().fit(X, y).effects(X).roof
    # With the variance that the wild row suggests, the others would keep 97% of their noise.
    assert effects[1:12].std() < 0.8 * (y - X.x)[1:12].std()


def policies(seed, factor_past_20=1.0):
    """Return the ages of 40,000 vehicles and of their drivers, and their claims."""
    rng = np.random.default_rng(seed)
    age = np.minimum(rng.gamma(2, 2.5, 40_000).round(), 30)
    rate = 0.07 * np.exp(-0.04 * np.minimum(age, 10) + 0.5 * (age < 1))
    claims = rng.poisson(rate * np.where(age > 20, factor_past_20, 1))
    return pd.DataFrame({"age": age, "driver": rng.integers(18, 90, 40_000)}), claims


OLD = pd.DataFrame({"age": [19, 23, 29], "driver": 50})


@pytest.mark.parametrize("seed", range(5))
def test_three_claims_do_not_bend_a_thin_tail(seed):
    X, claims = policies(seed, factor_past_20=0)
    claims[np.flatnonzero(X.age > 25)[:3]] = 1
    rates = KnowledgeGAM(family="poisson").fit(X, claims).predict(OLD)
    assert rates.max() < 1.2 * rates.min()


def test_many_claims_do_bend_a_thin_tail():
    rates = KnowledgeGAM(family="poisson").fit(*policies(0, factor_past_20=10)).predict(OLD)
    assert_allclose(rates[1], 0.47, rtol=0.3)


@pytest.mark.parametrize(
    "rule", ["decreasing(age)", "age >= 25 => d(link(f), age) >= 0.02", "age >= 25 => f >= 0.1"]
)
def test_rules_hold_in_a_thin_tail_and_leave_the_rest_alone(rule):
    X, claims = policies(0)
    gam = KnowledgeGAM(rule, family="poisson").fit(X, claims)
    assert gam.model_.verify()[0].status == "proved"
    assert_allclose(gam.predict(OLD.assign(age=14)), 0.047, rtol=0.25)


def test_a_clear_line_goes_on_through_a_thin_tail():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(4000, 1))
    gam = KnowledgeGAM().fit(x, 0.2 * x[:, 0] + rng.normal(size=4000))
    assert np.diff(gam.predict([[5.5], [7.5]])) > 0.1


@pytest.mark.parametrize("seed", range(3))
def test_doses_at_which_all_respond_are_no_thin_tail(seed):
    rng = np.random.default_rng(seed)
    dose = np.linspace(0, 10, 80)[:, None]
    chance = 1 / (1 + np.exp(3 - 3 * np.sqrt(dose[:, 0])))
    gam = KnowledgeGAM("increasing(x1)", family="binomial")
    gam.fit(dose, rng.binomial(20, chance) / 20, 20)
    assert gam.model_._fit.function.knots(0)[-1] == 10


def test_the_band_widens_along_a_level_tail():
    gam = KnowledgeGAM(family="poisson").fit(*policies(0))
    low, high = gam.predict_interval(OLD, kind="mean").T
    assert (np.diff(high / low) > 0).all()


def test_features_that_are_nearly_copies_do_not_hide_their_interaction():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["minutes", "calls"])
        X["charge"] = (X.minutes + rng.normal(0, 0.01, 1500)).round(2)
        f = 0.4 * X.minutes * X.calls
        gam = KnowledgeGAM("f <= 100").fit(X[:500], f[:500] + rng.normal(size=500))
        assert np.std(gam.predict(X[500:]) - f[500:]) < 0.2


def test_a_rule_does_not_blur_a_sharp_monotone_ridge():
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    f = np.tanh(10 * (X.sum(axis=1) - 1))
    gam = KnowledgeGAM(["increasing(x1)", "increasing(x2)"])
    gam.fit(X[:2000], f[:2000] + rng.normal(0, 0.01, 2000))
    assert np.std(gam.predict(X[2000:]) - f[2000:]) < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_a_line_goes_on_in_a_wider_domain(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (200, 1))
    y = 2 + 0.5 * x[:, 0] + rng.normal(0, 0.3, 200)
    gam = KnowledgeGAM("increasing(x1)", domain=[(0, 20)]).fit(x, y)
    assert_allclose(gam.predict([[12], [15], [20]]), [8, 9.5, 12], atol=0.4)


def test_a_bend_that_the_rows_show_stays_in_a_wider_domain():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (200, 1))
    gam = KnowledgeGAM(domain=[(0, 20)]).fit(x, np.sqrt(x[:, 0]) + rng.normal(0, 0.1, 200))
    assert_allclose(gam.predict([[1], [4], [9]]), [1, 2, 3], atol=0.08)


@pytest.mark.parametrize(
    "copy",
    [lambda X: X.z, lambda X: 32 - 1.8 * X.z, lambda X: X.y, lambda X: X.town.str.upper()],
)
def test_a_copy_of_a_column_changes_nothing(copy, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((120, 2)), columns=["y", "z"])
    X["town"] = rng.choice(list("pqr"), 120)
    y = np.sin(4 * X.z) + X.y * (X.town == "p") + rng.normal(0, 0.2, 120)
    wider = X.assign(again=copy(X))
    gam = KnowledgeGAM("increasing(z)").fit(wider, y)
    assert "only repeats another" in gam.model_.report.notes[0]
    assert_allclose(
        gam.predict(wider), KnowledgeGAM("increasing(z)").fit(X, y).predict(X), atol=1e-4
    )
    gam.model_.to_c(tmp_path / "model.c")
    assert_allclose(run_c(tmp_path / "model.c", gam.model_._fit.points(wider)), gam.predict(wider))


def test_a_function_of_a_column_is_no_copy():
    x = np.linspace(1, 2, 50)
    gam = KnowledgeGAM().fit(np.column_stack([x, x**2]), x)
    assert not gam.model_.report.notes


@pytest.mark.parametrize("case", ["skewed-60", "kinks-100", "friedman3-200"])
def test_true_rules_do_not_hurt(case):
    errors = []
    for split in synthetic.CASES[case](None):
        X, y = split.data.X, split.data.y
        for rules in (split.data.rules, ()):
            gam = KnowledgeGAM(rules).fit(X.iloc[split.train], y.iloc[split.train])
            errors.append(np.std(gam.predict(X.iloc[split.test]) - y.iloc[split.test]))
    assert np.mean(errors[::2]) < 1.02 * np.mean(errors[1::2])
