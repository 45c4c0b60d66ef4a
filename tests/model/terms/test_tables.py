"""Look-up tables and importances, judged by `predict`, `effects` and pandas."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import kblp
from kblp._model.terms import tally

FIGURES = ["effect", "error", "weight"]


def policies(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"zone": rng.choice(list("ABCDE"), rows), "age": rng.integers(18, 80, rows)})
    years = pd.Series(rng.uniform(0.05, 1, rows))
    rate = 6 * np.exp(-X.age / 40 * np.where(X.zone == "A", 2, 1) + 0.4 * (X.zone > "C"))
    return X, rng.poisson(years * rate), years


def looked_up(tables, X):
    """Add up one effect from each table."""
    total = np.full(len(X), tables["intercept"].effect[0])
    for name in tables.keys() - {"intercept", "bounds"}:
        features = list(tables[name].columns[:-3])
        total += X[features].merge(tables[name], "left", features).effect.to_numpy()
    return total


X, Y, YEARS = policies()


@pytest.fixture(scope="module")
def gam():
    return kblp.KnowledgeGAM("decreasing(age)", family="poisson").fit(X, Y, exposure=YEARS)


def test_looking_a_row_up_gives_its_prediction(gam):
    tables = gam.tables()
    assert list(tables) == list(gam.effects(X)) == ["intercept", "zone", "age", "zone:age"]
    assert list(tables["zone:age"]) == ["zone", "age", *FIGURES]
    new, _, _ = policies(seed=1)
    assert_allclose(np.exp(looked_up(tables, new)), gam.predict(new), rtol=1e-12)


def test_weights_are_the_exposure_behind_each_entry(gam):
    tables = gam.tables()
    assert tables["intercept"].weight[0] == pytest.approx(YEARS.sum())
    for name in ("zone", "age", "zone:age"):
        features = name.split(":")
        found = tables[name].query("weight > 0").set_index(features).weight
        groups = X.assign(years=YEARS).groupby(features).years
        assert_allclose(found[groups.size() > 1], groups.sum()[groups.size() > 1])
        assert found.sum() == pytest.approx(YEARS.sum())


def test_no_weight_marks_a_row():
    table = X[:300].assign(income=np.random.default_rng(0).permutation(5000)[:300])
    gam = kblp.KnowledgeGAM(family="poisson", interactions=[("zone", "age")])
    for each in gam.fit(table, Y[:300], exposure=YEARS[:300]).tables().values():
        assert not each.weight.isin(YEARS).any()


def test_rows_that_a_rule_moves_beyond_the_domain_are_not_listed():
    def ages(rule):
        gam = kblp.KnowledgeGAM(rule, domain={"age": (30, 50)}).fit(X[["age"]], X.age / 10)
        listed = gam.tables()["age"]
        assert_allclose(looked_up(gam.tables(), listed), gam.predict(listed), atol=1e-5)
        return listed.age.min(), listed.age.max()

    assert ages("age >= 40 => f <= 5") == (30, 50)
    assert ages("increasing(age)") == (18, 79)


def test_errors_are_those_of_group_means():
    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b", "c"], [100, 400, 1600])
    y = 3.0 * (group == "a") - 3 * (group == "b") + rng.normal(0, 2, 2100)
    tables = kblp.KnowledgeGAM().fit(pd.DataFrame({"group": group}), y).tables()
    expected = 2 * np.sqrt(1 / np.array([100, 400, 1600]) - 1 / 2100)
    assert_allclose(tables["group"].error, expected, rtol=0.05)
    assert tables["intercept"].error[0] == pytest.approx(2 / np.sqrt(2100), rel=0.05)


def test_importances_are_the_deviations_of_the_effects(gam):
    effects = gam.effects(X).drop(columns="intercept")
    expected = effects.apply(lambda column: np.cov(column, aweights=YEARS, bias=True) ** 0.5)
    assert_allclose(gam.importances()[expected.index], expected)
    assert gam.importances().is_monotonic_decreasing


@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_column_can_be_looked_up(seed):
    zone = [None, "Europe/Berlin", "America/Lima"][seed % 3]
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "code": pd.Categorical(rng.choice([-1, 3, 10.5 if seed % 2 else 10], 400)),
            "flag": rng.random(400) < 0.5,
            "count": np.where(rng.random(400) < 0.1, np.nan, rng.poisson(3, 400)),
            "town": rng.choice(["Ayr", "=Bath", None], 400),
            "day": pd.date_range("2024-03-10", periods=40, tz=zone)[rng.integers(0, 40, 400)],
            "same": 7,
        }
    )
    y = X.flag * X["count"].fillna(9) + (X.code == 3) + rng.normal(0, 0.5, 400)
    pairs = [tuple(rng.choice(X.columns[:5], size, replace=False).tolist()) for size in (2, 2, 3)]
    gam = kblp.KnowledgeGAM(interactions=pairs).fit(X, y)
    tables = gam.tables()
    assert_allclose(looked_up(tables, X), gam.predict(X), atol=1e-12)
    assert_allclose([table.weight.sum() for table in tables.values()], 400)


def test_other_numbers_are_on_a_grid_that_can_be_interpolated():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"weight": rng.lognormal(0, 1, 500), "income": rng.integers(0, 10**6, 500)})
    y = np.log(X.weight) + np.sin(X.income / 2e5) + rng.normal(0, 0.1, 500)
    gam = kblp.KnowledgeGAM(interactions="none").fit(X, y)
    assert list(gam.tables()["weight"]) == ["`weight`", *FIGURES]
    for name in X:
        grid, effect, _, weight = gam.tables()[name].to_numpy().T
        assert len(grid) <= 101
        assert (grid[0], grid[-1]) == (X[name].min(), X[name].max())
        assert_allclose(np.interp(X[name], grid, effect), gam.effects(X)[name], atol=0.02)
        nearest = np.abs(X[name].to_numpy()[:, None] - grid).argmin(axis=1)
        assert_allclose(weight, np.bincount(nearest, minlength=len(grid)))


def test_cell_effects_of_many_levels_are_listed():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 600, 3000)
    X = pd.DataFrame({"shop": pd.Categorical(shop), "size": rng.integers(1, 9, 3000)})
    y = rng.normal(size=600)[shop] + X["size"] + rng.normal(0, 0.5, 3000)
    gam = kblp.KnowledgeGAM("increasing(size)").fit(X, y)
    shops = gam.tables()["shop"]
    assert_allclose(looked_up(gam.tables(), X), gam.predict(X))
    assert shops.error.corr(shops.weight) < -0.8


def test_the_bounds_at_which_the_sum_is_cut_off_are_a_table():
    table = X.assign(cars=X.age % 3)
    rules = ["f <= 2", 'zone == "B" => f >= 1.5']
    gam = kblp.KnowledgeGAM(rules, family="poisson", interactions="none")
    tables = gam.fit(table, Y, exposure=YEARS).tables()
    bounds = tables["bounds"]
    assert bounds[["bound", "zone"]].fillna("").to_numpy().tolist() == [["high", ""], ["low", "B"]]
    high, low = bounds.effect
    total = looked_up(tables, table).clip(np.where(X.zone == "B", low, -np.inf), high)
    assert_allclose(np.exp(total), gam.predict(table))


def test_each_quantile_has_its_tables():
    y = X.age * np.random.default_rng(0).normal(1, 0.2, len(X))
    gam = kblp.KnowledgeGAM(quantile=[0.1, 0.9], interactions="none").fit(X[:500], y[:500])
    for level, expected in zip(gam.quantile, gam.predict(X[:500]).T, strict=True):
        assert_allclose(looked_up(gam.tables(quantile=level), X[:500]), expected, rtol=1e-6)
    assert gam.importances(quantile=0.9)["age"] > 1.3 * gam.importances(quantile=0.1)["age"]


def test_a_kernel_has_an_importance_and_no_table():
    runs = np.random.default_rng(0).random((120, 5))
    y = np.exp(-np.square(runs.sum(axis=1) - 2.5))
    gam = kblp.KnowledgeGAM().fit(runs, y)
    assert gam.importances()["kernel"] == pytest.approx(gam.effects(runs).kernel.std(ddof=0))
    with pytest.raises(kblp.InputError, match=r"kernel.*no table can hold"):
        gam.tables()
    with pytest.raises(kblp.InputError, match="a kernel model is no sum"):
        kblp.KnowledgeRegressor().fit(runs[:20], y[:20]).model_.importances()


def test_tables_that_are_too_long_are_refused(monkeypatch):
    monkeypatch.setattr(tally, "MAX_ENTRIES", 60)
    with pytest.raises(kblp.InputError, match="entries"):
        kblp.KnowledgeGAM().fit(X, Y).tables()


def test_a_file_and_a_pickle_keep_both(gam, tmp_path):
    gam.model_.save(tmp_path / "model.json")
    for twin in (kblp.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(gam))):
        assert_series_equal(twin.importances(), gam.importances())
        for name, table in gam.tables().items():
            assert_frame_equal(twin.tables()[name], table)


def test_a_released_file_has_no_tally():
    with pytest.raises(kblp.InputError, match="fit it again"):
        kblp.load(Path(__file__).parents[1] / "fixtures/c90978f/gam.json").tables()


@pytest.mark.parametrize(
    "damage",
    [
        lambda own: own["tables"].pop(),
        lambda own: own["deviations"].append([1.0]),
        lambda own: own["tables"][0]["listings"][0].update(count=9),
        lambda own: own["tables"][1]["listings"][0].update(count=10**15),
        lambda own: own["tables"][1]["listings"][0].update(count=2),
        lambda own: own["tables"][1].update(packed="AAAA", listings=[]),
    ],
)
def test_a_damaged_tally(gam, damage, tmp_path):
    path = tmp_path / "model.json"
    gam.model_.save(path)
    document = json.loads(path.read_text())
    damage(document["tally"])
    path.write_text(json.dumps(document))
    with pytest.raises(kblp.InputError, match="damaged"):
        kblp.load(path)
