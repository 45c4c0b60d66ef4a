"""Intervals, derivatives, effects and checks of rules, against simulated truths and differences."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import cross_val_predict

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


def test_the_error_on_unseen_rows_is_about_right(fitted):
    X, truth, rng = table(4000, seed=3)
    actual = np.sqrt(np.mean((truth + 0.05 * rng.normal(size=4000) - fitted.predict(X)) ** 2))
    assert fitted.model_._fit.assessment().held_out.value == pytest.approx(actual, rel=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_with_many_rows_the_unseen_error_is_just_above_the_training_error(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40_000, 1))
    y = rng.poisson(np.exp(x[:, 0] - 2.5))
    gam = kblp.KnowledgeGAM(family="poisson").fit(x, y)
    rise = gam.model_._fit.assessment().held_out.value - mean_poisson_deviance(y, gam.predict(x))
    assert 2 < rise * len(y) < 40  # by Akaike's formula, twice the number of coefficients


def test_with_few_rows_the_unseen_error_is_that_of_refits():
    """Two replicates predict a third so well that seven rows are all but interpolated."""
    dose = np.array([0, 0.1, 0.3, 1, 3, 10, 30])
    noise = np.random.default_rng(0).normal(0, 2, (3, 7))
    y, *others = 100 / (1 + dose / 2) + noise
    X = np.column_stack([dose, *others])
    refits = cross_val_predict(kblp.KnowledgeGAM(), X, y, cv=7)
    estimate = kblp.KnowledgeGAM().fit(X, y).model_._fit.assessment().held_out.value
    assert 0.5 < estimate / np.sqrt(np.mean((refits - y) ** 2)) < 2


def test_one_row_tells_nothing_of_unseen_ones():
    model = kblp.KnowledgeGAM().fit([[1.0]], [3.0]).model_
    assert "not measured" in str(model)
    with pytest.raises(kblp.InputError, match="one row"):
        model.predict_interval([[1.0]])


@pytest.mark.parametrize(
    ("rules", "family", "link"),
    [
        ("convex(x1)", "gaussian", np.positive),
        ("f >= 9*x1", "gaussian", np.positive),
        (["convex(x1)", "f <= 150"], "gaussian", np.positive),
        ("f >= 9*x1", "poisson", np.log),
    ],
)
def test_intervals_and_effects_follow_f_beyond_the_domain(rules, family, link):
    x = np.linspace(1, 10, 40)[:, None]
    gam = kblp.KnowledgeGAM(rules, family=family).fit(x, np.round(x[:, 0] ** 2 + 25))
    far = np.array([[5.0], [16.0], [30.0]])
    predicted = gam.predict(far)
    assert predicted[1] > 140  # the spline itself stays at 125
    assert gam.effects(far).sum(axis=1).to_numpy() == pytest.approx(link(predicted))
    assert "beyond" not in gam.effects(x)
    for kind in ("mean", "observation"):
        low, high = gam.predict_interval(far, 1e-6, kind).T
        assert (low + high) / 2 == pytest.approx(predicted, rel=0.02)


def test_scores_are_those_of_the_predictions_beyond_the_domain():
    x = np.linspace(0, 10, 40)[:, None]
    model = kblp.KnowledgeGAM("convex(x1)").fit(x, x[:, 0] ** 2).model_
    far, y = np.array([[12.0]]), np.array([144.0])
    errors = model._fit.with_rows(far, y, None).scores()
    assert errors["RMS"] == pytest.approx(4, abs=1)  # the tangent at 10 reaches 140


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
