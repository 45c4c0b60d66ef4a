"""A rule means what its text says, or is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kblp

G = kblp.KnowledgeGAM

rng = np.random.default_rng(0)
a, b = rng.random((2, 200))
NOISE = 0.05 * rng.normal(size=200)
WHOLE = rng.integers(0, 5, (200, 2)).astype(float)
x = WHOLE[:, 0]


def kernel(rules):
    return kblp.KnowledgeRegressor(rules, gamma=8, C=100)


@pytest.mark.parametrize("estimator", [G, kernel])
@pytest.mark.parametrize("condition", ["x1 > 0", "0 < x1", "not x1 <= 0", "x1 != 0", "2*x1 > 0"])
def test_rows_on_a_strict_edge_are_not_bound(estimator, condition, tmp_path):
    model = estimator(f"{condition} => f >= 4").fit(x[:, None], 5 * (x > 0) + NOISE).model_
    model.save(tmp_path / "model.json")
    for each in model, kblp.load(tmp_path / "model.json"):
        assert_allclose(each.predict([[0], [1], [4]]), [0, 5, 5], atol=0.05)
        assert each.predict([[0.001], [0.5]]).min() >= 4
        assert each.verify()[0].status == "proved"


def test_a_strict_edge_between_two_features():
    y = 3.0 * (WHOLE[:, 0] > WHOLE[:, 1])
    f = kernel("x1 > x2 => f >= 2").fit(WHOLE, y).predict(WHOLE)
    assert_allclose(f, y, atol=0.01)


def test_rules_on_either_side_of_a_strict_edge_do_not_conflict():
    gam = G(["x1 < 2 => f <= 1", "x1 >= 2 => f >= 4"]).fit(x[:, None], 5 * (x >= 2) + NOISE)
    assert_allclose(gam.predict([[1], [2]]), [0, 5], atol=0.05)
    assert gam.predict([[1.99]]) <= 1


def test_a_strict_edge_at_the_last_row_starts_one_step_on():
    gam = G("x1 > 4 => f <= 0", domain=[(0, 8)]).fit(x[:, None], 5 - x + NOISE)
    assert gam.predict([[4]]) == pytest.approx(1, abs=0.05)
    assert gam.predict([[4.1], [5], [8]]).max() <= 1e-6


DAYS = pd.date_range("2024-01-29", periods=200, freq="h", tz="Asia/Tokyo")
TABLE = pd.DataFrame(
    {"day": DAYS, "pi": a, "v": np.where(b > 0.5, "1.1", "two"), "s": b > 0.5, "a": a}
)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("day >= 2024-01-31 => f <= 1.2", "in quotes"),
        ("day - 2024-10-31 >= 0 => f <= 1.2", "in quotes"),
        ("day >= 31/1/2024 => f <= 1.2", "in quotes"),
        ("day >= 2024 => f <= 1.2", "in quotes"),
        ("f(day=20240131) <= 1.2", "in quotes"),
        ("pi >= 0.5 => f >= 2", "`pi`"),
        ("f >= pi", "`pi`"),
        ('v == "1.10" => f <= 1', "unknown level '1.10'"),
        ("s == False => decreasing(s)", "picks a level by itself"),
        ("s != False => d(f, s) <= 1", "picks a level by itself"),
    ],
)
def test_a_slip_that_would_change_the_meaning_is_refused(text, advice):
    with pytest.raises(kblp.InputError, match=advice):
        G(text).fit(TABLE, a)


@pytest.mark.parametrize("condition", ['day >= "2024-01-31"', 'day - "2024-01-30" >= 1'])
def test_a_date_is_read_in_the_zone_of_its_column(condition):
    f = G(f"{condition} => f <= 1").fit(TABLE[["day"]], 2 + NOISE).predict(TABLE[["day"]])
    chosen = TABLE.day >= "2024-01-31"
    assert f[chosen].max() <= 1 + 1e-6
    assert f[~chosen][-3] > 1.01


def test_too_many_alternatives_are_refused():
    pairs = (f"(x{k} <= 0.4 or x{k} >= 0.6)" for k in range(1, 21))
    with pytest.raises(kblp.InputError, match="too many pieces"):
        G(" and ".join(pairs) + " => f >= 0").fit(rng.random((30, 20)), np.zeros(30))


@pytest.mark.parametrize(
    "knowledge",
    [
        kblp.Knowledge(upper=lambda X: np.where(X[:, 0] <= 0.5, 0.2, np.inf)),
        kblp.Knowledge(lower=-np.inf, upper=lambda X: np.where(X[:, 0] <= 0.5, 0.2, np.inf)),
        kblp.Knowledge(
            lower=-1,
            upper=lambda X: np.where(X[:, 0] <= 0.5, 0.2, np.inf),
            mesh=kblp.Grid([(0, 1)], 201),
        ),
        "f <= 0.2 + 1e-9 / max(0.5001 - x1, 0)",
    ],
)
@pytest.mark.parametrize("estimator", [G, kblp.KnowledgeRegressor])
@pytest.mark.filterwarnings("ignore:the hard knowledge")
def test_an_infinite_bound_is_no_bound(estimator, knowledge):
    f = estimator(knowledge).fit(a[:, None], a + NOISE).predict(a[:, None])
    assert f[a <= 0.5].max() <= 0.201
    assert f[a > 0.9].min() > 0.8
