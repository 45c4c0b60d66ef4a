"""A rule holds at every row whose condition reads true, with any gaps and at any level."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import kblp

G = kblp.KnowledgeGAM
pytestmark = pytest.mark.filterwarnings("ignore:.*did not see")

rng = np.random.default_rng(0)
a, b = rng.random((2, 200))
NOISE = 0.05 * rng.normal(size=200)
GRID = kblp.Grid([(0, 1), (0, 1)], 12)
CLOSE = 1e-5


def statuses(gam):
    return [verdict.status for verdict in gam.model_.verify()]


def test_a_formula_holds_for_every_pattern_of_many_gaps():
    X = rng.random((400, 7))
    missing = rng.random((400, 6)) < 0.3
    y = X[:, 0] ** 2 + 1 + missing @ [-1, -1, 1, 1, 1, -0.5] + 0.05 * rng.normal(size=400)
    X[:, 1:][missing] = np.nan
    gam = G("f >= x1^2", interactions="none").fit(X, y)
    patterns = np.repeat(list(product([False, True], repeat=6)), 20, axis=0)
    new = rng.uniform(0.02, 0.98, (len(patterns), 7))
    new[:, 1:][patterns] = np.nan
    for rows in X, new:
        assert (gam.predict(rows) >= rows[:, 0] ** 2 - CLOSE).all()


def lower_where_b_is_missing():
    missing = np.arange(200) < 60
    return pd.DataFrame({"a": a, "b": np.where(missing, np.nan, b)}), 1 + a - 3 * missing + NOISE


@pytest.mark.parametrize(
    "knowledge",
    [
        kblp.rule("f >= 0", mesh=GRID),
        kblp.rule("f >= 0", mesh=kblp.Grid([(0, 1), (0, 1)], 40), weight=1e6),
        kblp.Knowledge(lower=lambda X: 0 * X[:, 0]),
        kblp.Knowledge(lower=0, where=lambda X: X[:, 0] - 2, mesh=GRID),
    ],
)
def test_meshes_and_callables_reach_rows_with_gaps(knowledge):
    X, y = lower_where_b_is_missing()
    assert G(knowledge).fit(X, y).predict(X).min() > -0.01


def test_a_weak_rule_is_violated_where_a_feature_is_missing():
    X, y = lower_where_b_is_missing()
    (verdict,) = G(kblp.rule("f >= 0", mesh=GRID, weight=1e-3)).fit(X, y).model_.verify()
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(2, abs=0.1)
    assert np.isnan(verdict.at[1])


def test_a_mesh_on_part_of_a_range_says_nothing_where_that_feature_is_missing():
    X, y = lower_where_b_is_missing()
    gam = G(kblp.rule("f >= 0", mesh=kblp.Grid([(0, 1), (0, 0.2)], 5))).fit(X, y)
    assert np.abs(gam.predict(X) - y).max() < 0.3


@pytest.mark.parametrize(
    "knowledge",
    [
        kblp.Knowledge(lower=lambda X: X[:, 1]),
        kblp.Knowledge(lower=0, where=lambda X: X[:, 1] - 0.5),
        kblp.Knowledge(lower=lambda X: np.zeros(2)[X[:, 1].astype(int)]),
    ],
)
def test_a_callable_that_cannot_read_a_gap_is_refused(knowledge):
    with pytest.raises(kblp.InputError, match="no value where a feature is missing"):
        G(knowledge).fit(*lower_where_b_is_missing())


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("a >= 0.5 or b >= 0.5", lambda X: (X.a >= 0.5) | (X.b >= 0.5)),
        ("not (a < 0.5 and b < 0.5)", lambda X: (X.a >= 0.5) | (X.b >= 0.5)),
        ("a >= 0 or b^2 >= 0.25", lambda X: (X.a >= 0) | (X.b >= 0.5)),
        ("not a < 0.5", lambda X: X.a >= 0.5),
    ],
)
def test_a_comparison_with_a_missing_number_is_false(condition, holds):
    missing = np.arange(200) < 31
    X = pd.DataFrame({"a": np.where(missing, np.nan, a), "b": b})
    gam = G(f"{condition} => f <= 2.2").fit(X, np.where(missing, 5, a + b) + NOISE)
    f = gam.predict(X)
    assert statuses(gam) == ["proved"]
    assert f[holds(X)].max() <= 2.2 + CLOSE
    assert f[missing & (b < 0.2)].min() > 4


LEVEL = rng.choice(["p", "q", "r"], 200)


@pytest.mark.parametrize("condition", ['c != "p"', 'not c == "p"', 'c != "p" and c != "q"'])
def test_an_unseen_level_obeys_at_no_cost_to_the_others(condition):
    X, y = pd.DataFrame({"a": a, "c": LEVEL}), 1 + a - 6 * (LEVEL == "p") + NOISE
    gam = G(f"{condition} => f >= 1").fit(X, y)
    assert statuses(gam) == ["proved"]
    for level in "z", None:
        assert gam.predict(X.assign(c=level)).min() >= 1 - CLOSE
    assert np.abs(gam.predict(X) - y).max() < 0.3


def test_an_unseen_level_obeys_when_every_level_is_left_out():
    level = np.where(LEVEL == "p", "p", "q")
    X = pd.DataFrame({"a": a, "c": level})
    gam = G(['c != "p" => increasing(a)', 'c != "q" => f >= 0']).fit(X, -a - (level == "q"))
    f = gam.predict(pd.DataFrame({"a": np.linspace(0, 1, 50), "c": "z"}))
    assert statuses(gam) == ["proved", "proved"]
    assert f.min() >= -CLOSE
    assert np.diff(f).min() >= -CLOSE


def test_a_missing_level_is_no_named_level():
    level = np.where(LEVEL == "r", None, LEVEL)
    X, y = pd.DataFrame({"a": a, "c": level}), 1 + a - 6 * (LEVEL != "q") + NOISE
    f = G('c != "p" => f >= 1').fit(X, y).predict(X)
    assert f[LEVEL != "p"].min() >= 1 - CLOSE
    assert f[LEVEL == "p"].max() < -3


def test_the_order_of_a_level_and_all_others_holds_where_the_level_is_missing():
    X = pd.DataFrame({"a": a, "c": np.where(LEVEL == "r", None, LEVEL)})
    gam = G('f(c="q") >= f').fit(X, a + 3 * (LEVEL == "r") + NOISE)
    assert (gam.predict(X.assign(c="q")) >= gam.predict(X) - CLOSE).all()
