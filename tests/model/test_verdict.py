"""What a verdict allows is in the units of what `predict` returns, at each point."""

import numpy as np
import pytest

import kblp

rng = np.random.default_rng(0)
x = np.arange(41.0)
FINE = np.linspace(0, 40, 4001)


def fitted(knowledge):
    y = np.where(x < 10, -1.0, 1.0)
    return kblp.Problem(x, y, kernel=kblp.Gaussian(0.2), C=10, knowledge=knowledge).solve()


@pytest.mark.parametrize(
    ("text", "floor"),
    [
        ("exp(x1) * f >= 0", 0),
        ("-exp(-3*x1) * f <= 0", 0),
        ("exp(x1) * f >= -0.5*exp(x1)", -0.5),
        ("x1^8 * f >= 0", 0),
    ],
)
def test_a_coefficient_over_decades_changes_nothing(text, floor):
    model = fitted(text)
    assert model.predict(FINE).min() >= floor - 1e-6
    assert model.objective == pytest.approx(fitted(f"f >= {floor}").objective, rel=1e-4)
    assert model.verify()[0].status == "proved"


def test_a_coefficient_may_change_its_sign():
    model = fitted("(x1 - 20.5) * f >= 0")
    assert (np.sign(FINE - 20.5) * model.predict(FINE)).min() >= -1e-6
    assert model.verify()[0].status == "proved"


@pytest.mark.parametrize("tol", [None, 0.5])
@pytest.mark.parametrize("text", ["exp(x1 - 40) * f >= 0", "1e-9 * f >= 0", "3 * f >= 0"])
def test_a_violation_is_measured_in_f(text, tol):
    model = fitted(kblp.rule(text, nu=1e-6))
    (verdict,) = model.verify(tol)
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(-model.predict(FINE).min(), rel=1e-3)


def test_a_narrow_kernel_obeys_at_its_rows_and_centres():
    X = rng.random((60, 8))
    y = np.sin(6 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=60)
    for centers in "auto", "data":
        model = kblp.KnowledgeRegressor("f >= 0", gamma=3, centers=centers).fit(X, y).model_
        assert model.predict(np.vstack([X, model.centers])).min() >= -1e-6


@pytest.mark.parametrize("text", ["f <= 1000", "f <= 900 + 100*x1"])
def test_a_tolerance_under_a_link_is_in_the_units_of_the_mean(text):
    a = rng.random((200, 1))
    gam = kblp.KnowledgeGAM(kblp.rule(text, weight=1), family="poisson")
    model = gam.fit(a, rng.poisson(1600 * a[:, 0])).model_
    excess = model.predict([[a.max()]])[0] - 1000
    (verdict,) = model.verify(tol=0.5)
    assert excess > 500
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(excess, abs=2)
    assert model.verify(tol=3 * excess)[0].status == "proved"


def test_a_slope_under_a_link_is_that_of_the_mean():
    a = np.linspace(0, 1, 200)[:, None]
    gam = kblp.KnowledgeGAM(kblp.rule("decreasing(x1)", weight=1e-3), family="poisson")
    model = gam.fit(a, rng.poisson(1000 * np.exp(0.3 * a[:, 0]))).model_
    (verdict,) = model.verify(tol=1)
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(model.derivative(a, 0).max(), rel=0.05)


@pytest.mark.parametrize("lower", [0, lambda X: 0 * X[:, 0]])
def test_a_verdict_on_callables_survives_a_file(lower, tmp_path):
    t = np.linspace(0, 10, 40)
    knowledge = kblp.Knowledge(lower=lower, mesh=kblp.Grid([(0, 10)], 8))
    model = kblp.Problem(
        t, np.sin(3 * t), kernel=kblp.Gaussian(2), C=100, knowledge=knowledge
    ).solve()
    for _ in range(2):
        model.save(tmp_path / "model.json")
        model = kblp.load(tmp_path / "model.json")
        (verdict,) = model.verify()
        assert verdict.status == "violated"
        assert verdict.worst == pytest.approx(-model.predict(FINE / 4).min(), rel=1e-3)


@pytest.mark.parametrize("nu", [0.01, 1, 1e12])
def test_a_soft_rule_pays_at_its_smallest_coefficients_too(nu):
    x = np.arange(41.0)
    y = np.where(x < 10, -1, 1)
    soft = kblp.rule("exp(x1) * f >= 0", mesh=x, nu=nu)
    model = kblp.Problem(x, y, kernel=kblp.Gaussian(0.2), C=10, knowledge=soft).solve()
    f = model.predict(x)
    violations = np.exp(x) * np.where(f < -1e-9, -f, 0)
    cost = np.abs(model.alpha).sum() + 10 * np.abs(f - y).sum() + nu * violations.sum()
    assert model.report.status == "optimal"
    assert model.objective == pytest.approx(cost, rel=1e-6)
    assert cost < 111.744  # what it costs to meet the rule
