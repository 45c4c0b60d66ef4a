"""Positive amounts. The family's one module is all that the rest of kblp needs."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance
from typer.testing import CliRunner

import kblp
from kblp._cli.app import app
from kblp._families.family import Forecast, Noise
from kblp._families.gamma import Gamma
from tests.model.test_exports import WAYS


def costs(rows, seed=0, shape=3):
    """Return a table whose mean is exp(5a)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(rows)})
    return X, rng.gamma(shape, np.exp(5 * X.a) / shape)


def fit(X, y, weights=None, rules="increasing(a)"):
    return kblp.KnowledgeGAM(rules, family="gamma").fit(X, y, weights)


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_is_found_and_intervals_cover_in_each_fifth(seed):
    gam = fit(*costs(500, seed))
    X, y = costs(20_000, seed=99)
    assert np.sqrt(np.mean((np.log(gam.predict(X)) - 5 * X.a) ** 2)) < 0.1
    low, high = gam.predict_interval(X).T
    covered = pd.Series((low < y) & (y < high)).groupby(np.floor(5 * X.a)).mean()
    assert covered.between(0.85, 0.95).all()


def test_the_deviance_and_a_straight_fit_are_scikit_learns():
    X, y = costs(2000)
    peer = GammaRegressor(alpha=0, tol=1e-9).fit(X, y).predict(X)
    assert Gamma().deviances(y, peer[:, None]).mean() == pytest.approx(mean_gamma_deviance(y, peer))
    assert_allclose(fit(X, y, rules="d(link(f), a, a) == 0").predict(X), peer, rtol=2e-3)


def test_a_known_mean_gives_the_gammas_own_quantiles():
    weights = np.array([0.5, 1, 20])
    known = Forecast(np.log([2.0, 3, 4]), np.zeros(3), np.zeros(3), weights)
    expected = stats.gamma.interval(0.8, 4 * weights, scale=[2, 3, 4] / (4 * weights))
    assert_allclose(Gamma().interval(Noise(1 / 4), known, 0.8).T, expected)


def test_a_weight_counts_the_amounts_of_which_y_is_the_mean():
    def means(rows, seed):
        counts = np.random.default_rng(seed).choice([1.0, 10.0], rows)
        return *costs(rows, seed + 1, shape=2 * counts), counts

    X, y, counts = means(10_000, 10)
    low, high = fit(*means(1000, 0)).predict_interval(X, sample_weight=counts).T
    assert pd.Series((low < y) & (y < high)).groupby(counts).mean().between(0.87, 0.93).all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_y_changes_nothing_else(unit):
    X, y = costs(200)
    assert_allclose(
        fit(X, unit * y).predict_interval(X), unit * fit(X, y).predict_interval(X), 1e-4
    )


@pytest.mark.parametrize("value", [0.0, -1.0])
def test_y_must_be_positive(value):
    X, y = costs(20)
    with pytest.raises(kblp.InputError, match="needs positive numbers"):
        fit(X, np.append(y[1:], value))


def test_rules_are_proved_and_the_model_is_drawn_saved_and_exported(tmp_path):
    X, y = costs(300)
    model = fit(X, y, rules=["increasing(a)", "f <= 60", "a <= 0.2 => f >= 3"]).model_
    assert model.predict(X).max() == pytest.approx(60)
    assert "log link" in str(model)
    model.plot()
    model.save(tmp_path / "model.json")
    loaded = kblp.load(tmp_path / "model.json")
    assert [verdict.status for verdict in loaded.verify()] == ["proved"] * 3
    assert np.array_equal(loaded.predict_interval(X), model.predict_interval(X))
    for write, run in WAYS:
        write(loaded, tmp_path / "exported")
        assert_allclose(run(tmp_path / "exported", X), model.predict(X), rtol=1e-12)


def test_dask_gives_the_same_fit():
    X, y = costs(600)
    parts = dd.from_pandas(X.assign(y=y), npartitions=3)
    assert_allclose(fit(parts[["a"]], parts.y).predict(X), fit(X, y).predict(X), rtol=1e-5)


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = costs(200)
    X.assign(cost=y).to_csv("data.csv", index=False)
    command = "fit data.csv --target cost --family gamma --rule increasing(a) -o model.json"
    assert "proved" in CliRunner().invoke(app, command).output
    assert "mean deviance" in CliRunner().invoke(app, "score model.json data.csv").output
    assert_allclose(kblp.load("model.json").predict(X), fit(X, y).predict(X), rtol=1e-9)
