"""A category of thousands of levels, with about three rows each, in every family."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kblp
from kblp import KnowledgeGAM

ROWS = 6000


def table(seed=0):
    """Return a generator, the rows, and a standard normal effect of each row's postcode."""
    rng = np.random.default_rng(seed)
    code = rng.integers(0, 2000, ROWS)
    X = pd.DataFrame({"x": rng.random(ROWS), "code": pd.Categorical(code)})
    return rng, X, rng.normal(size=2000)[code]


@pytest.mark.parametrize(
    ("family", "noise"),
    [
        ("gaussian", lambda rng: rng.standard_t(3, ROWS)),
        ("poisson", lambda rng: rng.negative_binomial(0.5, 0.06, ROWS)),
        ("gamma", lambda rng: rng.gamma(0.3, 1, ROWS)),
        ("gamma", lambda rng: rng.lognormal(0, 1.5, ROWS)),
    ],
)
@pytest.mark.parametrize("seed", [0, 2, 9])
def test_long_tailed_noise_gives_useless_levels_little_effect(family, noise, seed):
    rng, X, _ = table(seed)
    y = noise(rng)
    assert KnowledgeGAM(family=family).fit(X, y).predict(X).std() < 0.1 * y.std()


@pytest.mark.parametrize(
    ("family", "inverse", "draw"),
    [("gaussian", np.asarray, "normal"), ("poisson", np.exp, "poisson")],
)
def test_the_band_holds_the_levels_true_means(family, inverse, draw):
    rng, X, effect = table()
    mean = inverse(effect)
    gam = KnowledgeGAM(family=family).fit(X, getattr(rng, draw)(mean))
    low, high = gam.predict_interval(X, kind="mean").T
    assert 0.84 < np.mean((low <= mean) & (mean <= high)) < 0.93


def test_quantiles_hold_their_share_of_new_rows():
    rng, X, effect = table()
    low, high = KnowledgeGAM(quantile=[0.1, 0.9]).fit(X, rng.normal(effect)).predict(X).T
    new = rng.normal(effect)
    assert np.mean((low < new) & (new < high)) == pytest.approx(0.8, abs=0.025)


def test_the_levels_names_beside_their_codes_change_nothing():
    rng, X, effect = table()
    y = rng.normal(effect)
    wider = X.assign(name="Q" + X.code.astype(str))
    once = KnowledgeGAM().fit(X, y).predict(X)
    assert_allclose(KnowledgeGAM().fit(wider, y).predict(wider), once, atol=1e-3)


def test_a_rule_that_a_file_cannot_hold_is_remembered_beside_them(tmp_path):
    rng, X, effect = table()
    y = rng.poisson(np.exp(np.minimum(X.x, 0.5) + 0.3 * effect))
    rules = [kblp.Knowledge(lower=0, derivative="x"), "increasing(x)"]
    model = KnowledgeGAM(rules, family="poisson").fit(X, y).model_
    assert model.verify(1e-2)[1].status == "proved"
    model.save(tmp_path / "model.json")
    assert [v.status for v in kblp.load(tmp_path / "model.json").verify()] == ["sampled", "proved"]


def test_bounds_on_two_levels_need_not_overlap():
    rng, X, effect = table()
    X["kind"] = rng.choice(["a", "b", "c"], ROWS)
    rules = ['kind == "a" => f <= 0', 'kind == "b" => f >= 0.2']
    gam = KnowledgeGAM(rules).fit(X, rng.normal(effect))
    assert [verdict.status for verdict in gam.model_.verify()] == ["proved"] * 2
    assert gam.predict(X.assign(kind="a")).max() == 0
    assert gam.predict(X.assign(kind="b")).min() == 0.2
    assert gam.predict(X.assign(kind="c")).std() > 0.7


def test_the_warning_tells_why_a_plain_bound_leaves_them_out():
    rng, X, effect = table()
    with pytest.warns(UserWarning, match="'f >= 0'.*would break another rule"):
        KnowledgeGAM(["concave(x)", "f >= 0"]).fit(X, rng.normal(9 + effect))
