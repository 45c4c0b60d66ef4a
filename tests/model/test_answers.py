"""Derivatives and effects, against simulated truths and differences."""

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
