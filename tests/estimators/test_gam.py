"""Tables as they come."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kblp import InputError, Knowledge, KnowledgeGAM, rule

RNG = np.random.default_rng(0)
X = RNG.random((80, 2))
TRUTH = np.sin(4 * X[:, 0]) + 2 * X[:, 1]
Y = TRUTH + 0.1 * RNG.normal(size=80)


def predictions(X, y, sample_weight=None):
    return KnowledgeGAM("increasing(x2)").fit(X, y, sample_weight).predict(X[:80])


@pytest.fixture(scope="module")
def plain():
    return predictions(X, Y)


def test_the_same_rows_give_the_same_model_in_any_order(plain):
    assert_array_equal(predictions(X, Y), plain)
    assert_allclose(predictions(X[::-1], Y[::-1])[::-1], plain, atol=1e-9)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(plain, unit, offset):
    moved = predictions(X * unit + offset, Y * unit + offset)
    assert_allclose((moved - offset) / unit, plain, atol=1e-3)


def test_copies_of_the_rows_are_not_taken_for_an_absence_of_noise(plain):
    assert_allclose(predictions(np.tile(X, (3, 1)), np.tile(Y, 3)), plain, atol=1e-6)


def test_equal_rows_count_where_they_arise_by_chance():
    x = RNG.integers(0, 6, 6000)
    y = (RNG.random(6000) < np.array([0.2, 0.5, 0.3, 0.7, 0.4, 0.6])[x]).astype(float)
    fitted = KnowledgeGAM().fit(x[:, None], y).predict(np.arange(6)[:, None])
    assert_allclose(fitted, np.bincount(x, y) / np.bincount(x), atol=0.02)


def test_only_the_ratios_of_weights_matter_and_zero_leaves_a_row_out(plain):
    assert_allclose(predictions(X, Y, 1e-6), plain, atol=1e-6)
    weights = np.append(np.ones(80), 0)
    assert_allclose(predictions(np.vstack([X, [9, 9]]), np.append(Y, np.nan), weights), plain)


def test_constant_empty_and_collinear_columns_do_no_harm():
    wide = np.column_stack([X, np.ones(80), np.full(80, np.nan), 2 * X[:, 0] + 1])
    assert np.std(predictions(wide, Y) - TRUTH) < 0.05


def test_one_wild_value_of_a_feature_does_no_harm():
    wild = X.copy()
    wild[0, 0] = 1e9
    assert np.std((predictions(wild, Y) - TRUTH)[1:]) < 0.06


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_few_rows_give_a_fit_within_their_range(rows):
    fitted = KnowledgeGAM("increasing(x2)").fit(X[:rows], Y[:rows]).predict(X)
    assert np.abs(fitted - Y[:rows].mean()).max() <= np.ptp(Y[:rows]) + 1e-9


def test_exact_data_are_followed_closely():
    assert_allclose(predictions(X, TRUTH), TRUTH, atol=2e-3)
    assert_allclose(predictions(X, np.full(80, 7.0)), 7.0)


def test_a_mixed_table():
    rng, rows = np.random.default_rng(1), 300
    grades = ["low", "middle", "high"]
    table = pd.DataFrame(
        {
            "dose": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows),
            "smokes": rng.random(rows) < 0.5,
            "grade": pd.Categorical(rng.choice(grades, rows), grades, ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), "D"),
        }
    )
    truth = table.dose.fillna(3) + (table.town == "Bath") - table.smokes + table.day.dt.year
    y = truth + 0.1 * rng.normal(size=rows)
    gam = KnowledgeGAM(["increasing(grade)", "increasing(dose)"]).fit(table, y)
    assert np.std(gam.predict(table) - truth) < 0.08
    assert {verdict.status for verdict in gam.model_.verify()} == {"proved"}

    towns = [gam.predict(table.assign(town=town)) for town in ("Ayr", "Bath", "Cork")]
    shares = table.town.value_counts(normalize=True).sort_index()
    with pytest.warns(UserWarning, match="Derry"):
        assert_allclose(gam.predict(table.assign(town="Derry")), shares @ np.array(towns))
    assert_array_equal(pickle.loads(pickle.dumps(gam)).predict(table), gam.predict(table))


def test_polars_gives_the_same_fit(plain):
    frame = pl.DataFrame({"x1": X[:, 0], "x2": X[:, 1]})
    assert_array_equal(predictions(frame, pl.Series("y", Y)), plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "normal"}, "family must be one of"),
        ({"family": "poisson"}, "never negative"),
        ({"family": "binomial"}, "successes / trials"),
        ({"interactions": "all"}, "interactions must be"),
        ({"interactions": [("x1", "x1")]}, "different features"),
        ({"interactions": [("x1", "age")]}, "no feature 'age'"),
        ({"quantile": [0.9, 0.1]}, "increasing list"),
        ({"quantile": 0.5, "family": "poisson"}, "needs family='gaussian'"),
        ({"progress": "yes"}, "progress must be"),
        ({"time_limit": 0}, "time_limit must be positive"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        KnowledgeGAM(**options).fit(X, Y - 1)


def test_progress_is_shown_only_on_request(capsys):
    KnowledgeGAM().fit(X, Y)
    assert not capsys.readouterr().err
    KnowledgeGAM(progress=True).fit(X, Y)
    assert "tuning, round 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    "knowledge",
    [
        Knowledge(upper=lambda X: np.where(X[:, 0] == 1, 0.0, 9.0)),
        Knowledge(upper=0, where=lambda X: 1.0 * (X[:, 0] != 1)),
    ],
)
def test_a_callable_can_single_out_one_level(knowledge):
    X = pd.DataFrame({"town": ["Ayr", "Bath", "Cork"] * 10})
    y = 1 + np.random.default_rng(0).normal(0, 0.1, 30)
    ayr, bath, cork = KnowledgeGAM(knowledge).fit(X, y).predict(X[:3])
    assert bath == pytest.approx(0, abs=1e-6)
    assert min(ayr, cork) > 0.5


@pytest.mark.parametrize(
    "knowledge", ["x1 == 0.2 => f(x1=x1 + 0.6) >= f", rule("increasing(x1)", weight=1e4)]
)
def test_rules_on_meshes_hold_where_another_feature_is_missing(knowledge):
    gaps = np.arange(len(X)) % 4 == 0
    table = np.column_stack([X[:, 0], np.where(gaps, np.nan, 1.0)])
    y = X[:, 0] * np.where(gaps, -1, 1) + np.random.default_rng(0).normal(0, 0.05, len(X))
    gam = KnowledgeGAM(knowledge, interactions=[(0, 1)]).fit(table, y)
    low, high = gam.predict([[0.2, np.nan], [0.8, np.nan]])
    assert high > low - 0.01
