"""Totals with their exposures, judged by glum's offset and by tables that must mean the same."""

import pickle

import dask.dataframe as dd
import glum
import numpy as np
import pandas as pd
import pytest
import sklearn
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score

import kblp
from kblp._data import sampling


def policies(rows=2000, seed=0, rate=0.6):
    """Return claims whose exposure grows with a, while their rate falls."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(rows)})
    years = (rng.uniform(0.05, 1, rows) * (0.3 + X.a)).rename("years")
    return X, pd.Series(rng.poisson(years * rate * np.exp(-1.5 * X.a)), name="claims"), years


def monthly(family, rows=1500):
    """Return a table in which points, exposures and rates all recur."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"a": rng.integers(0, 60, rows) / 60, "zone": rng.choice(list("xyz"), rows)})
    years = rng.integers(1, 13, rows) / 12
    counts = rng.poisson(3 * years * np.exp(-1.5 * X.a))
    amounts = rng.gamma(2 * counts + (family == "gamma"), 100)
    return X, counts if family in ("poisson", "gaussian") else amounts, years


def fit(X, y, exposure, weights=None, rules="decreasing(a)", family="poisson"):
    return kblp.KnowledgeGAM(rules, family=family).fit(X, y, weights, exposure=exposure)


X, Y, YEARS = policies()


@pytest.fixture(scope="module")
def gam():
    return fit(X, Y, YEARS)


def test_the_rate_is_found_and_the_totals_agree(gam):
    errors = np.log(gam.predict(X) / 0.6) + 1.5 * X.a
    assert np.sqrt(np.mean(errors**2)) < 0.1
    assert gam.predict(X) @ YEARS == pytest.approx(Y.sum(), rel=1e-5)


def test_a_straight_fit_is_glums_with_an_offset():
    X, y, years = policies(rate=200)
    peer = glum.GeneralizedLinearRegressor(family="poisson").fit(X, y, offset=np.log(years))
    own = fit(X, y, years, rules="d(link(f), a, a) == 0")
    assert_allclose(own.predict(X), peer.predict(X), rtol=1e-3)


@pytest.mark.parametrize("family", ["poisson", "tweedie", "gaussian"])
def test_it_is_the_fit_of_the_rate_with_the_exposure_as_weight(family):
    by_hand = kblp.KnowledgeGAM("decreasing(a)", family=family).fit(X, Y / YEARS, YEARS)
    assert_allclose(fit(X, Y, YEARS, family=family).predict(X), by_hand.predict(X), rtol=1e-9)


@pytest.mark.parametrize("tuning_rows", [20_000, 300])
@pytest.mark.parametrize("family", ["poisson", "tweedie", "gamma", "gaussian"])
def test_its_unit_changes_only_the_rates_unit(family, tuning_rows, monkeypatch):
    monkeypatch.setattr(sampling, "TUNING_ROWS", tuning_rows)
    X, y, years = monthly(family)
    plain = fit(X, y, years, family=family)
    for unit in (12, 365.25, 1e-6):
        other = fit(X, y, unit * years, family=family)
        assert_allclose(unit * other.predict(X), plain.predict(X), rtol=1e-5)
        ends = other.predict_interval(X, exposure=unit * years)
        assert_allclose(ends, plain.predict_interval(X, exposure=years), rtol=1e-4, atol=1e-5)


def test_only_the_ratios_of_the_weights_matter(gam):
    heavy = fit(X, Y, YEARS, weights=10)
    assert_allclose(heavy.predict_interval(X, kind="mean"), gam.predict_interval(X, kind="mean"))
    ends = heavy.predict_interval(X, exposure=50 * YEARS)
    assert_array_equal(ends, gam.predict_interval(X, exposure=50 * YEARS))


def test_rules_speak_of_the_rate():
    capped = fit(X, Y, 365 * YEARS, rules=["decreasing(a)", "f <= 0.001"])
    assert capped.predict(X).max() == pytest.approx(0.001)
    assert [verdict.status for verdict in capped.model_.verify()] == ["proved"] * 2


def test_intervals_are_for_whole_counts_and_cover_at_each_exposure():
    gam = fit(*policies(rate=100))
    X, y, years = policies(20_000, seed=1, rate=100)
    low, high = gam.predict_interval(X, exposure=years).T
    assert_array_equal([low, high], np.round([low, high]))
    covered = ((low <= y) & (y <= high)).groupby(pd.qcut(years, 4), observed=True).mean()
    assert covered.between(0.89, 0.96).all()
    band = gam.predict_interval(X, kind="mean")
    assert_allclose(gam.predict_interval(X, kind="mean", exposure=2), 2 * band)
    assert not gam.predict_interval(X[:1], exposure=0).any()
    ordinary = gam.predict_interval(X[:9], exposure=YEARS.median()) / YEARS.median()
    assert_allclose(gam.predict_interval(X[:9]), ordinary, rtol=0.01)


def test_trials_as_exposure_are_trials_as_weights():
    dose = np.arange(8.0)[:, None]
    dead = np.array([0, 2, 5, 14, 25, 33, 38, 40])
    by_hand = kblp.KnowledgeGAM(family="binomial").fit(dose, dead / 40, 40)
    ends = fit(dose, dead, 40, rules=(), family="binomial").predict_interval(dose, exposure=40)
    assert_allclose(ends, 40 * by_hand.predict_interval(dose))


def test_the_score_is_of_totals_and_scikit_learn_routes_the_exposure(gam):
    assert gam.score(X, Y, exposure=YEARS) == pytest.approx(r2_score(Y, gam.predict(X) * YEARS))
    with pytest.warns(UserWarning, match="takes y for that rate"):
        gam.score(X, Y)
    folds = list(KFold(2).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = sklearn.clone(gam).set_fit_request(exposure=True).set_score_request(exposure=True)
        found = cross_val_score(routed, X, Y, cv=folds, params={"exposure": YEARS})
    train, test = folds[0]
    first = fit(X.loc[train], Y[train], YEARS[train])
    assert found[0] == pytest.approx(first.score(X.loc[test], Y[test], exposure=YEARS[test]))


def test_rows_without_exposure_or_weight_are_left_out(gam):
    more = pd.DataFrame({"a": [*X.a, 7.0, 9.0]})
    weights = np.append(np.ones(len(X) + 1), 0)
    found = fit(more, [*Y, 0, 5], [*YEARS, 0, np.nan], weights)
    assert found.model_.domain == gam.model_.domain
    assert_allclose(found.predict(X), gam.predict(X))


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        ([1, 0, 1], "row 1 has y = 2 and an exposure of 0"),
        ([1, 1, -1], r"exposure is negative \(-1\) in row 2"),
        ([1, np.nan, 1], "exposure"),
        ([1, 1], r"exposure must have shape \(3,\)"),
        ("years", "exposure must be"),
        ([1, 1e-320, 1], "y / exposure"),
        (pd.Series([1, 2, 3], index=[2, 1, 0]), "out of step"),
    ],
)
def test_bad_exposures(exposure, message):
    with pytest.raises(kblp.InputError, match=message):
        fit(X[:3], [0, 2, 1], exposure)


def test_a_saved_model_knows_its_exposure_and_asks_for_it(gam, tmp_path):
    gam.model_.save(tmp_path / "model.json")
    model = kblp.load(tmp_path / "model.json")
    assert "claims per years" in str(model)
    assert_array_equal(model.predict_interval(X), gam.predict_interval(X))
    for write in (model.to_c, model.to_onnx):
        write(tmp_path / "exported")
        assert b'"years"' in (tmp_path / "exported").read_bytes()
    twin = pickle.loads(pickle.dumps(gam))
    for call in (twin.check_rules, twin.to_lp, model.plot):
        with pytest.raises(kblp.InputError, match="need their exposure"):
            call(X=X, y=Y)
    assert twin.check_rules(X, Y, exposure=YEARS)[0].p_value == gam.check_rules()[0].p_value
    ax = model.plot(Figure().add_subplot(), X=X, y=Y, exposure=YEARS)
    assert ax.get_ylabel() == "claims per years"


def test_dask_gives_the_same_fit(gam):
    parts = dd.from_pandas(X.assign(y=Y, years=YEARS), npartitions=3)
    found = fit(parts[["a"]], parts.y, parts.years)
    assert_allclose(found.predict(X), gam.predict(X), rtol=1e-5)
    assert_allclose(found.tables()["a"], gam.tables()["a"], rtol=1e-4, atol=1e-6)
