"""Optima against dense searches and known functions."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import differential_evolution

import kblp
from tests.builders import model_with_cells, model_with_kernel, reloaded

RNG = np.random.default_rng(0)
SQUARE = pd.DataFrame(RNG.random((200, 2)), columns=[*"ab"])
WAVES = np.sin(7 * SQUARE.a) * np.cos(5 * SQUARE.b) + SQUARE.a
ESTIMATORS = {
    "splines": lambda: kblp.KnowledgeGAM(interactions=[("a", "b")]).fit(SQUARE, WAVES).model_,
    "gaussian": lambda: kblp.KnowledgeRegressor(gamma=1, C=100).fit(SQUARE, WAVES).model_,
    "laplacian": lambda: kblp.KnowledgeRegressor(kernel="laplacian").fit(SQUARE, WAVES).model_,
    "counts": lambda: kblp.KnowledgeGAM(family="poisson").fit(SQUARE, 50 * np.exp(WAVES)).model_,
    "classes": lambda: kblp.KnowledgeGAMClassifier().fit(SQUARE, WAVES > 0.5).model_,
    "gam's kernel": model_with_kernel,
}
REGIONS = {
    None: lambda a, b: a == a,
    "a + b <= 0.7": lambda a, b: a + b <= 0.7,
    "(a - 0.5)^2 + (b - 0.5)^2 >= 0.2 or a < 0.3": lambda a, b: (
        ((a - 0.5) ** 2 + (b - 0.5) ** 2 >= 0.2) | (a < 0.3)
    ),
}


@cache
def fitted(kind):
    return ESTIMATORS[kind]()


@pytest.mark.parametrize("where", REGIONS)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_no_point_of_a_dense_grid_is_beyond_the_bound(kind, where):
    model = fitted(kind)
    grid = np.array([*product(*(np.linspace(*ends, 201) for ends in model.domain.values()))])
    values = model.predict(grid[REGIONS[where](*grid.T)])
    tol = 1e-3 * model._fit.rows.y.std()
    for sign, best in (1, model.maximize(where)), (-1, model.minimize(where)):
        assert best.status == "proved"
        assert REGIONS[where](*best.point.values())
        assert best.value == model.predict(pd.DataFrame([best.point]))[0]
        assert (sign * values).max() <= sign * best.bound <= sign * best.value + tol


def test_the_minimum_of_a_known_bowl_on_a_line():
    y = (SQUARE.a - 0.3) ** 2 + (SQUARE.b - 0.6) ** 2
    model = kblp.KnowledgeGAM().fit(SQUARE, y).model_
    assert model.minimize().point == pytest.approx({"a": 0.3, "b": 0.6}, abs=2e-3)
    for where in "a + b >= 1.2", "a + b == 1.2":
        best = model.minimize(where)
        assert best.point == pytest.approx({"a": 0.45, "b": 0.75}, abs=2e-3)
        assert (best.value, best.status) == (pytest.approx(0.045, abs=1e-4), "proved")


@pytest.mark.parametrize("seed", range(3))
def test_ten_features_in_groups_against_differential_evolution(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.random((800, 10))
    y = np.sin(X[:, ::2] * rng.uniform(2, 6, 5) + 3 * X[:, 1::2]).sum(axis=1)
    pairs = [(f"x{k}", f"x{k + 1}") for k in range(1, 10, 2)]
    model = kblp.KnowledgeGAM(interactions=pairs).fit(X, y + 0.1 * rng.normal(size=800)).model_
    for budget in 10, 3:
        where = f"{' + '.join(model.feature_names)} <= {budget}"
        best = reloaded(model, tmp_path).minimize(where)
        peer = differential_evolution(
            lambda x, most=budget: model.predict(x.T) + 100 * (x.sum(axis=0) - most).clip(min=0),
            list(model.domain.values()),
            maxiter=200,
            rng=0,
            vectorized=True,
            updating="deferred",
            polish=False,
        )
        assert best.status == "proved"
        assert sum(best.point.values()) <= budget + 1e-12
        assert best.bound <= peer.fun
        assert best.value <= peer.fun + 1e-3 * y.std()


def test_terms_that_link_too_many_features_to_eliminate():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 5))
    pairs = [(j, k) for j in range(5) for k in range(j)]
    y = sum(np.sin(3 * X[:, j] - 4 * X[:, k] + j * k) for j, k in pairs)
    names = [(f"x{k + 1}", f"x{j + 1}") for j, k in pairs]
    model = kblp.KnowledgeGAM(interactions=names).fit(X, y + 0.1 * rng.normal(size=1500)).model_
    best = model.maximize()
    assert best.status == "proved"
    assert model.predict(rng.uniform(*model._fit.domain.T, (200_000, 5))).max() <= best.value


def test_categories_are_searched_and_missing_values_are_not():
    rng = np.random.default_rng(0)
    X = SQUARE.assign(city=rng.choice(["Oslo", "Rome", "Lima"], 200), wet=rng.random(200) < 0.5)
    y = X.city.map({"Oslo": 0, "Rome": 2, "Lima": 1}) - X.wet - (X.a - 0.5) ** 2 + X.b
    gaps = np.arange(200) < 30
    model = kblp.KnowledgeGAM().fit(X.assign(a=X.a.mask(gaps)), y + 10 * gaps).model_
    best = model.maximize()
    assert (best.point["city"], best.point["wet"], best.status) == ("Rome", False, "proved")
    assert best.bound == pytest.approx(3, abs=0.05)
    assert model.maximize("city != 'Rome' and wet == True").point["city"] == "Lima"
    assert model(best.point) == pytest.approx(best.value)


def test_the_best_point_may_lie_just_before_a_step():
    best = model_with_cells(effects=[0.0, 0.7, 0.0]).maximize()
    assert (best.status, best.value) == ("proved", pytest.approx(1.3, abs=1e-3))
    assert 0.59 < best.point["a"] < 0.6


def test_a_cut_and_limits_by_level_bound_the_optimum():
    rng = np.random.default_rng(0)
    X = SQUARE.assign(c=rng.random(200), kind=rng.choice([*"pq"], 200))
    y = X.a + X.b + X.c + 2 * (X.kind == "p")
    model = kblp.KnowledgeGAM(["f >= 0.5", "kind == 'p' => f <= 2.5"]).fit(X, y).model_
    assert (model.minimize().value, model.minimize().bound) == (0.5, 0.5)
    best = model.maximize()
    assert (best.point["kind"], best.status) == ("q", "proved")
    assert best.value == pytest.approx(3, abs=0.05)


def test_a_strict_edge_is_no_candidate():
    assert 0.5 < fitted("splines").maximize("a > 0.5 and a < 0.51").point["a"] < 0.51


def test_a_date_stays_before_a_strict_edge():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    model = kblp.KnowledgeGAM().fit(days, np.arange(60.0)).model_
    best = model.maximize(['day < "2024-02-01"', 'day >= "2024-01-05"'])
    assert best.point == {"day": pd.Timestamp("2024-01-31 23:59:59.999999")}
    assert best.status == "proved"


def test_a_narrow_spike_is_found():
    X = np.vstack([SQUARE[:30], [[0.3137, 0.7219]]])
    model = kblp.Problem(X, 1.0 * (np.arange(31) == 30), kernel=kblp.Gaussian(1e9), C=10).solve()
    assert model.maximize().value == pytest.approx(1)


def test_with_no_proof_the_bound_is_still_true():
    rng = np.random.default_rng(0)
    X = rng.random((150, 9))
    model = kblp.KnowledgeRegressor(gamma=0.5).fit(X, np.sin(3 * X.sum(axis=1))).model_
    best = model.maximize(time_limit=0.05)
    assert best.status == "sampled"
    assert model.predict(X).max() <= best.value < best.bound < np.inf


def test_a_kernel_of_the_users_own_has_no_bound():
    problem = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=lambda X, Y: np.exp(-((X - Y.T) ** 2)), C=9)
    best = problem.solve().maximize()
    assert (best.status, best.bound) == ("sampled", np.inf)
    assert best.value >= 2


def test_the_tolerance_can_be_chosen():
    best = fitted("splines").minimize(tol=1e-8)
    assert (best.status, best.value - best.bound <= 1e-8) == ("proved", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "z <= 1"}, "unknown name 'z'"),
        ({"where": "a >= 2"}, "is empty in the domain, which has a from"),
        ({"where": "a*b >= 0.3 and a + b <= 1"}, "is empty"),
        ({"where": "a <= 1 => f <= 0"}, "only a condition"),
        ({"where": "f <= 1"}, "f cannot appear"),
        ({"where": "a^2 + b^2 == 0.5"}, "must be linear"),
        ({"where": lambda X: X}, "must be a condition as text"),
        ({"tol": 0}, "tol must be positive"),
        ({"time_limit": -1}, "time_limit must be positive"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(kblp.InputError, match=message):
        fitted("splines").minimize(**arguments)


def test_several_quantiles_answer_only_verify():
    model = kblp.KnowledgeGAM(quantile=[0.2, 0.8]).fit(SQUARE, RNG.normal(size=200)).model_
    calls = [
        model.minimize,
        model.maximize,
        lambda: model.invert(0, "a", at={"b": 0}),
        lambda: model.gradient(SQUARE),
        lambda: model.to_pyomo({"a": 0, "b": 0}),
    ]
    for call in calls:
        with pytest.raises(kblp.InputError, match="several quantiles"):
            call()
