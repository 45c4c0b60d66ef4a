"""Intervals, derivatives, effects and checks of rules, against simulated truths and differences."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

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


def test_the_band_widens_where_data_are_thin():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 1, 60), rng.uniform(2, 3, 60))
    gam = kblp.KnowledgeGAM().fit(x[:, None], np.sin(3 * x) + 0.1 * rng.normal(size=120))
    dense, thin = np.diff(gam.predict_interval([[0.5], [1.5]], kind="mean"))[:, 0]
    assert thin > 2 * dense


@pytest.mark.parametrize("kind", ["observation", "mean"])
def test_intervals_respect_bounds_and_survive_saving(fitted, kind, tmp_path):
    X = table(300, seed=2)[0]
    ends = fitted.predict_interval(X, 0.99, kind)
    assert (ends.min(), ends.max()) == (0.03, 0.9)
    fitted.model_.save(tmp_path / "m")
    for model in (kblp.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted.model_))):
        assert np.array_equal(model.predict_interval(X, 0.99, kind), ends)
        assert np.array_equal(model.predict(X), fitted.predict(X))
        assert [verdict.status for verdict in model.verify()] == ["proved"] * 2


def test_the_error_on_unseen_rows_is_about_right(fitted):
    X, truth, rng = table(4000, seed=3)
    actual = np.sqrt(np.mean((truth + 0.05 * rng.normal(size=4000) - fitted.predict(X)) ** 2))
    assert fitted.model_._fit.unseen_error.value == pytest.approx(actual, rel=0.12)


def test_effects_add_up(fitted):
    X = table(50, seed=4)[0].set_axis(range(100, 150))
    effects = fitted.effects(X)
    assert {"intercept", "a", "b", "c", "a:b"} <= set(effects)
    assert effects.index.equals(X.index)
    assert effects.sum(axis=1).to_numpy() == pytest.approx(fitted.predict(X))


@pytest.fixture(scope="module")
def proportions():
    X, truth, rng = table(300)
    return kblp.KnowledgeGAM(family="binomial").fit(X, rng.binomial(30, truth) / 30, 30)


def test_effects_are_on_the_links_scale(proportions):
    X = table(20, seed=4)[0]
    assert proportions.effects(X).sum(axis=1).to_numpy() == pytest.approx(
        logit(proportions.predict(X))
    )


@pytest.mark.parametrize("features", [("a",), (1,), ("a", "b"), ("a", "a")])
def test_derivatives_match_differences(fitted, proportions, features):
    X, truth, _ = table(40, seed=5)
    kernel = kblp.Problem(X, truth, kernel=kblp.Gaussian(0.5), C=50, standardize=True).solve()
    step = 1e-6 * (X.columns == (features[0] if features[0] in X else X.columns[features[0]]))
    for model in (fitted.model_, proportions.model_, kernel):
        ends = [
            model.derivative(X + s, features[1]) if features[1:] else model.predict(X + s)
            for s in (step, -step)
        ]
        assert model.derivative(X, *features) == pytest.approx(np.subtract(*ends) / 2e-6, abs=1e-5)


def test_an_optimiser_can_call_a_model():
    X = table(200)[0][["a", "b"]]
    model = kblp.KnowledgeGAM().fit(X, (X.a - 0.3) ** 2 + (X.b - 0.6) ** 2).model_
    assert minimize(model, [0.5, 0.5]).x == pytest.approx([0.3, 0.6], abs=0.01)


def test_the_data_contradict_only_the_false_rules():
    X, _, rng = table(300)
    y = np.sin(5 * X.a) + X.b + 0.2 * rng.normal(size=300)
    rules = ["increasing(a)", "increasing(b)", "increasing(c)", "f <= 1", "f >= -9"]
    checks = kblp.KnowledgeGAM(rules).fit(X, y).check_rules()
    assert [check.name for check in checks] == rules
    assert [check.p_value < 0.05 for check in checks] == [True, False, False, True, False]
    assert (checks[0].binds, checks[3].binds, checks[4].binds) == (True, True, False)
    assert np.cos(5 * checks[0].at[0]) < -0.5


def test_a_rule_far_from_the_data_is_noted():
    x, settings = np.arange(20.0, 60, 4), {"kernel": kblp.Gaussian(0.01), "feature_names": ["age"]}
    slip, meant = (
        kblp.Problem(x, x, knowledge=f"age >= {age} => f >= 0", **settings).solve().report.notes
        for age in (2800, 70)
    )
    assert "far from all the data" in slip[-1]
    assert not meant


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda gam, X: gam.predict_interval(X, 90), "level"),
        (lambda gam, X: gam.predict_interval(X, kind="band"), "kind"),
        (lambda gam, X: gam.model_.derivative(X), "one or two features"),
        (lambda gam, X: gam.model_.derivative(X, "z"), "'z'"),
        (lambda gam, X: gam.model_([1, 2]), "one point"),
    ],
)
def test_mistakes_are_named(fitted, call, message):
    with pytest.raises(kblp.InputError, match=message):
        call(fitted, table(3)[0])
