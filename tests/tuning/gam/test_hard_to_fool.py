"""Wild rows, thin tails, empty corners and copies must not buy a term or bend a curve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.accuracy import synthetic
from kblp import KnowledgeGAM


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


def test_three_claims_in_a_thin_tail_seldom_bend_it():
    swings = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        age = np.minimum(rng.gamma(2, 2.5, 40_000).round(), 30)
        claims = rng.poisson(0.07 * np.exp(-0.04 * np.minimum(age, 10) + 0.5 * (age < 1)))
        claims[age > 20] = 0
        claims[np.flatnonzero(age > 25)[:3]] = 1
        X = np.column_stack([age, rng.integers(18, 90, 40_000)])
        gam = KnowledgeGAM(family="poisson").fit(X, claims)
        rates = gam.predict([[19, 50], [23, 50], [29, 50]])
        swings.append(rates.max() / rates.min())
    assert np.median(swings) < 1.3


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
def test_a_copy_of_a_column_changes_nothing(copy):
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
