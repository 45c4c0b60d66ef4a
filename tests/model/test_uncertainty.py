"""Intervals and bands, against simulated truths."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import kblp


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    truth = expit(8 * (X.a - 0.5)) * (0.5 + X.b / 2)
    return X, truth.to_numpy(), rng


@pytest.fixture(scope="module")
def fitted():
    X, truth, rng = table(400)
    y = truth + 0.05 * rng.normal(size=400)
    return kblp.KnowledgeGAM(["increasing(a)", "0.03 <= f <= 0.9"]).fit(X, y)


def covered(ends, values):
    return np.mean((ends[:, 0] <= values) & (values <= ends[:, 1]))


def test_intervals_cover_as_they_say():
    (X, truth, rng), (fresh, right, _) = table(500), table(4000, seed=1)
    gam = kblp.KnowledgeGAM("increasing(a)").fit(X, truth + 0.1 * X.c * rng.normal(size=500))
    y = right + 0.1 * fresh.c * rng.normal(size=4000)
    for level in (0.5, 0.9):
        assert covered(gam.predict_interval(fresh, level), y) == pytest.approx(level, abs=0.05)
    assert covered(gam.predict_interval(fresh, kind="mean"), right) > 0.8
    widths = np.diff(gam.predict_interval(fresh))[:, 0]
    assert widths[fresh.c > 0.8].mean() > 2 * widths[fresh.c < 0.2].mean()


@pytest.mark.parametrize("family", ["binomial", "poisson", "scattered poisson"])
def test_intervals_for_counts(family):
    rng = np.random.default_rng(0)
    x = rng.random((3400, 1))
    mean = expit(4 * x[:, 0] - 2) if family == "binomial" else 30 * np.exp(x[:, 0])
    scatter = rng.gamma(10, 0.1, 3400) if family.startswith("scattered") else 1
    y = rng.binomial(60, mean) / 60 if family == "binomial" else rng.poisson(mean * scatter)
    weight = 60 if family == "binomial" else 1
    gam = kblp.KnowledgeGAM(family=family.split()[-1]).fit(x[:400], y[:400], weight)
    assert 0.87 < covered(gam.predict_interval(x[400:]), y[400:]) < 0.96


@pytest.mark.parametrize(
    ("rows", "size", "error"), [(2000, 0.2, 0.15), (100, 0.2, 0.5), (500, 3, 0.1)]
)
def test_intervals_for_counts_that_scatter_widely(rows, size, error):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 1))
    y = rng.negative_binomial(size, size / (size + 20 * np.exp(x[:, 0])))
    ends = kblp.KnowledgeGAM(family="poisson").fit(x, y).predict_interval([[0.5]])[0]
    right = stats.nbinom.ppf([0.05, 0.95], size, size / (size + 20 * np.exp(0.5)))
    assert ends == pytest.approx(right, rel=error, abs=1)


def test_intervals_for_proportions_that_scatter_widely():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 1))
    y = rng.binomial(50, rng.beta(1, 4, 1000)) / 50
    ends = kblp.KnowledgeGAM(family="binomial").fit(x, y, 50).predict_interval([[0.5]])[0]
    assert ends == pytest.approx(stats.betabinom.ppf([0.05, 0.95], 50, 1, 4) / 50, abs=0.041)


@pytest.mark.parametrize("rule", ["f >= 0", "x1 <= 5 => f >= 0"])
@pytest.mark.parametrize("features", [1, 3])
def test_observations_may_cross_a_bound_on_their_mean(rule, features):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (5000, features))
    y = np.maximum(X[:, 0] - 5, 0) + rng.normal(size=5000)
    gam = kblp.KnowledgeGAM(rule, interactions="none").fit(X[:1000], y[:1000])
    assert covered(gam.predict_interval(X[1000:]), y[1000:]) == pytest.approx(0.9, abs=0.025)
    assert gam.predict_interval(X[X[:, 0] < 5], kind="mean").min() == 0


def test_intervals_are_cut_at_the_bounds_that_no_observation_crosses(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    y = np.maximum(x[:, 0] + 0.2 * rng.normal(size=300), 0)
    model = kblp.KnowledgeGAM("0 <= f <= 1").fit(x, y).model_
    ends = model.predict_interval(x)
    assert ends.min() == 0
    assert ends.max() > 1.2

    model.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    del saved["uncertainty"]["crossed"]  # it is optional
    path.write_text(json.dumps(saved))
    assert kblp.load(path).predict_interval(x).max() == 1


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_intervals_widen_with_the_distance_beyond_the_rows(family):
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    truth, y, weight = {
        "gaussian": (lambda x: 2 * x, 2 * x + 0.1 * rng.normal(size=x.shape), 1),
        "poisson": (lambda x: np.exp(2 + x), rng.poisson(np.exp(2 + x)), 1),
        "binomial": (lambda x: expit(x / 2), rng.binomial(400, expit(x / 2)) / 400, 400),
    }[family]
    gam = kblp.KnowledgeGAM(family=family).fit(x, y[:, 0], weight)
    for far in ([1, 1.5, 2.5, 5, 1e9], [0, -0.5, -1.5, -4, -1e9]):
        points = np.array(far)[:, None]
        for kind in ("mean", "observation"):
            ends = gam.predict_interval(points, kind=kind)
            assert (np.diff(np.diff(ends)[:, 0]) > 0).all()
        band = gam.predict_interval(points[1:4], kind="mean")
        assert covered(band, truth(points[1:4, 0])) == 1


def test_the_band_widens_where_data_are_thin():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 60), rng.uniform(2, 3, 60))
    gam = kblp.KnowledgeGAM().fit(x[:, None], np.sin(3 * x) + 0.1 * rng.normal(size=120))
    dense, thin = np.diff(gam.predict_interval([[0.5], [1.5]], kind="mean"))[:, 0]
    assert thin > 2 * dense


@pytest.mark.parametrize("kind", ["observation", "mean"])
def test_intervals_survive_saving(fitted, kind, tmp_path):
    X = 1.2 * table(300, seed=2)[0]  # some rows lie beyond the domain
    ends = fitted.predict_interval(X, 0.99, kind)
    fitted.model_.save(tmp_path / "m")
    for model in (kblp.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted.model_))):
        assert np.array_equal(model.predict_interval(X, 0.99, kind), ends)
        assert np.array_equal(model.predict(X), fitted.predict(X))
        assert [verdict.status for verdict in model.verify()] == ["proved"] * 2
