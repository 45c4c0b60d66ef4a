"""Amounts that are often 0, judged by glum and by sums of simulated claims."""

import json

import glum
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import kblp
from kblp._families import tweedie
from kblp._families.family import Forecast, Noise
from tests.model.test_exports import WAYS


def costs(rows, seed=0, shape=2, claims=0.15):
    """Return a table whose mean is 120·exp(2a), at the default arguments."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    return X, rng.gamma(shape * rng.poisson(claims * np.exp(X.a)), 400 * np.exp(X.a))


def fit(X, y, family="tweedie", rules="increasing(a)"):
    return kblp.KnowledgeGAM(rules, family=family).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_is_found_and_few_rows_are_above_their_intervals(seed):
    gam = fit(*costs(3000, seed))
    X, y = costs(10_000, seed=99)
    assert np.sqrt(np.mean((np.log(gam.predict(X) / 120) - 2 * X.a) ** 2)) < 0.15
    low, high = gam.predict_interval(X).T
    assert not low.any()
    assert 0.035 < np.mean(y > high) < 0.065


@pytest.mark.parametrize("power", [1.2, 1.5, 1.8])
def test_the_power_is_found_and_intervals_cover_on_both_sides(power):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        a = rng.random(rows)
        shape = (2 - power) / (power - 1)
        number = 4 * np.exp(2 * a) ** (2 - power)
        y = rng.gamma(shape * rng.poisson(number), np.exp(2 * a) / (number * shape))
        return pd.DataFrame({"a": a}), y

    gam = fit(*draw(3000, 0))
    assert gam.family_.power == pytest.approx(power, abs=0.06)
    X, y = draw(5000, 1)
    low, high = gam.predict_interval(X).T
    assert_allclose([np.mean(y < low), np.mean(y > high)], 0.05, atol=0.012)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_the_deviance_and_a_straight_fit_are_glums(power):
    X, y = costs(2000, claims=20)
    X = X[["a"]]
    y[:50] = 0
    family = glum.TweedieDistribution(power)
    peer = glum.GeneralizedLinearRegressor(family=family, link="log").fit(X, y).predict(X)
    deviances = kblp.Tweedie(power).deviances(y, peer[:, None])
    assert deviances.sum() == pytest.approx(family.deviance(y, peer))
    own = fit(X, y, kblp.Tweedie(power), "d(link(f), a, a) == 0")
    assert_allclose(own.predict(X), peer, rtol=1e-3)


@pytest.mark.parametrize("power", [1.05, 1.4, 1.95])
@pytest.mark.parametrize("number", [0.05, 3.0, 400.0])
def test_the_density_is_the_whole_series(power, number):
    shape = (2 - power) / (power - 1)
    y = np.array([0.3, 0.9, 1.0, 1.4, 8.0])
    counts = np.arange(1, 5000)[:, None]
    amounts = stats.gamma.logpdf(y, counts * shape, scale=1 / (number * shape))
    series = np.logaddexp.reduce(stats.poisson.logpmf(counts, number) + amounts)
    found = tweedie._log_likelihoods(np.append(y, 0), np.full(6, number), power)
    assert_allclose(found, [*(series + np.log(y)), -number], atol=1e-6)


@pytest.mark.parametrize("power", [1.05, 1.5, 1.95])
@pytest.mark.parametrize("number", [0.05, 0.5, 5, 59, 61, 3000])
def test_a_known_mean_gives_the_quantiles_of_simulated_sums(power, number):
    shape = (2 - power) / (power - 1)
    rng = np.random.default_rng(0)
    y = rng.gamma(shape * rng.poisson(number, 200_000), 7 / (number * shape))
    dispersion = 3 * 7 ** (2 - power) / ((2 - power) * number)
    known = Forecast(np.log([7.0]), np.zeros(1), np.zeros(1), np.array([3.0]))
    ends = kblp.Tweedie(power).interval(Noise(dispersion), known, 0.8)[0]
    expected = np.maximum([0.1, 0.9], np.exp(-number))
    assert_allclose([np.mean(y <= end) for end in ends], expected, atol=0.004)


def test_the_tuned_family_repeats_the_fit_in_any_unit():
    X, y = costs(600)
    gam = fit(X, y)
    assert sklearn.clone(gam).family == "tweedie"
    assert_array_equal(fit(X, y, gam.family_).predict(X), gam.predict(X))
    for unit in (1e-9, 1e9):
        ends = fit(X, unit * y).predict_interval(X)
        assert_allclose(ends, unit * gam.predict_interval(X), rtol=1e-4)


@pytest.mark.parametrize("y", [[0] * 20, [0] * 19 + [900], [5] * 20, range(20), [0, 1e9] * 10])
def test_tables_that_tell_next_to_nothing(y):
    X, _ = costs(20)
    gam = fit(X, np.array(y, dtype=float))
    far = pd.concat([X, X + 1e3])
    low, high = gam.predict_interval(far).T
    assert (gam.predict(far) > 0).all()
    assert ((low >= 0) & (low <= high)).all()


@pytest.mark.parametrize(("claims", "features"), [(1, 2), (3, 2), (20, 12)])
def test_a_few_claims_are_not_met_one_by_one(claims, features):
    rng = np.random.default_rng(3)
    X, fresh = rng.random((2, 2000, features))
    y = np.append(rng.gamma(2, 500, claims), np.zeros(2000 - claims))
    gam = fit(X, y, rules="increasing(x1)")
    assert np.std(np.log(gam.predict(fresh))) < 1.3
    assert 0.3 < np.median(gam.predict(fresh)) / y.mean() < 1.5
    assert "kernel" not in gam.effects(fresh)


def test_rules_are_proved_and_the_model_is_saved_and_exported(tmp_path):
    X, y = costs(600)
    model = fit(X, y, kblp.Tweedie(1.4), ["increasing(a)", "f <= 400"]).model_
    assert model.predict(X).max() == pytest.approx(400)
    path = tmp_path / "model.json"
    model.save(path)
    loaded = kblp.load(path)
    assert "tweedie:1.4" in str(loaded)
    assert [verdict.status for verdict in loaded.verify()] == ["proved"] * 2
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    for write, run in WAYS:
        write(loaded, tmp_path / "exported")
        assert_allclose(run(tmp_path / "exported", X), model.predict(X), rtol=1e-12)
    for power in (None, 2.5):
        family = {"name": "tweedie", "power": power}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"family": family}))
        with pytest.raises(kblp.InputError, match="cannot load"):
            kblp.load(path)


@pytest.mark.parametrize("power", [1, 2, 0, np.nan, "1.5", True])
def test_bad_powers(power):
    with pytest.raises(kblp.InputError, match="power must"):
        kblp.Tweedie(power)


def test_no_amount_is_negative():
    X, y = costs(20)
    with pytest.raises(kblp.InputError, match="never negative"):
        fit(X, np.append(y[1:], -1))


def test_a_gaussian_fit_that_goes_below_zero_points_here():
    X, _ = costs(400)
    y = np.maximum(X.sum(axis=1) - 1.5, 0)
    (note,) = kblp.KnowledgeGAM(interactions="none").fit(X, y).model_.report.notes
    assert "tweedie" in note
    assert not kblp.KnowledgeGAM(interactions="none").fit(X, y + 0.01).model_.report.notes
