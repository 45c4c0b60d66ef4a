"""Cell effects and the kernel, from the fit to every use of a model."""

import json
import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import expit

import kblp
from benchmarks.accuracy import simulator
from kblp._data import sampling
from kblp._data.features import UNSEEN, Feature
from kblp._tuning.gam.cells.cuts import cuts_of
from tests.model.test_exports import run_c, run_onnx

FAMILIES = {
    "gaussian": ({}, np.asarray, lambda rng, mean: rng.normal(mean, 0.3)),
    "poisson": ({"family": "poisson"}, lambda f: np.exp(f + 1), lambda rng, m: rng.poisson(m)),
    "gamma": ({"family": "gamma"}, np.exp, lambda rng, mean: rng.gamma(10, mean / 10)),
    "binomial": ({"family": "binomial"}, expit, lambda rng, mean: rng.binomial(20, mean) / 20),
    "median": ({"quantile": 0.5}, np.asarray, lambda rng, mean: rng.normal(mean, 0.3)),
    "quantiles": ({"quantile": [0.2, 0.5]}, np.asarray, lambda rng, mean: rng.normal(mean, 0.3)),
}
COLUMNS = {"cells": "shop:day", "kernel": "kernel"}


def cells(rng, rows):
    """Each shop has its own good and bad days."""
    shop, day = rng.integers(0, [520, 2], (rows, 2)).T
    X = pd.DataFrame({"x": rng.random(rows), "shop": [f"s{k}" for k in shop], "day": day})
    return X, X.x.to_numpy() + np.random.default_rng(9).normal(0, 0.7, (520, 2))[shop, day]


def kernel(rng, rows):
    """A wave that runs across five features at once."""
    X = pd.DataFrame(rng.random((rows, 6)), columns=list("xabcde"))
    return X, X.x.to_numpy() + 1.5 * np.sin(2.5 * X.to_numpy()[:, 1:].sum(axis=1))


TABLES = {"cells": (cells, 8000), "kernel": (kernel, 350)}


def drawn(name, family="gaussian", seed=0):
    recipe, rows = TABLES[name]
    _, inverse, noisy = FAMILIES[family]
    rng = np.random.default_rng(seed)
    X, f = recipe(rng, rows)
    return X, noisy(rng, inverse(f)), inverse(f)


@cache
def fitted(name, family="gaussian"):
    X, y, _ = drawn(name, family)
    gam = kblp.KnowledgeGAM("increasing(x)", **FAMILIES[family][0])
    return gam.fit(X, y, 20 if family == "binomial" else None)


def statuses(model):
    return {verdict.status for verdict in model.verify()}


def rmse(a, b):
    return np.sqrt(np.mean(np.square(a - b)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", TABLES)
def test_every_family_finds_the_term_and_keeps_its_proof(name, family):
    gam = fitted(name, family)
    X, _, truth = drawn(name, family, seed=1)
    assert COLUMNS[name] in gam.effects(X)
    assert gam.model_.report.status == "optimal"
    assert statuses(gam.model_) == {"proved"}
    predicted = gam.predict(X).reshape(len(X), -1)[:, -1]
    assert rmse(predicted, truth) < 0.5 * truth.std()
    assert (gam.predict(X.assign(x=X.x + 0.05)) >= gam.predict(X) - 1e-6).all()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "quantiles"])
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.filterwarnings("ignore:column 'shop'")
def test_files_and_exports_predict_the_same(name, family, tmp_path):
    model = fitted(name, family).model_
    X = drawn(name, seed=1)[0][:200].replace("s3", "unheard of")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    X.iloc[:5, -1] = 1e6
    expected = model.predict(X)
    model.save(tmp_path / "model.json")
    loaded = kblp.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), expected)
    assert statuses(loaded) == {"proved"}
    if family != "quantiles":
        assert_allclose(loaded.predict_interval(X), model.predict_interval(X), rtol=1e-6)
    model.to_c(tmp_path / "model.c")
    model.to_onnx(tmp_path / "model.onnx")
    points = model._fit.points(X)
    outputs = 2 * (family == "quantiles")
    if not outputs:
        assert_allclose(run_c(tmp_path / "model.c", points), expected, rtol=1e-7, atol=1e-7)
    assert_allclose(run_onnx(tmp_path / "model.onnx", points), expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", TABLES)
def test_effects_intervals_and_the_program(name):
    gam = fitted(name)
    X, y, truth = map(np.concatenate, zip(*(drawn(name, seed=k) for k in (1, 2, 3)), strict=True))
    X = pd.DataFrame(X, columns=gam.feature_names_in_).infer_objects()
    effects = gam.effects(X)
    assert_allclose(effects.sum(axis=1), gam.predict(X), atol=1e-8)
    assert effects.std().idxmax() == COLUMNS[name]
    for kind, target, least in [("observation", y, 0.87), ("mean", truth, 0.82)]:
        low, high = gam.predict_interval(X, kind=kind).T
        assert least < np.mean((low <= target) & (target <= high)) < 0.97
    lp = gam.to_lp()
    answer = kblp.get_backend("highs").solve(lp) if name == "cells" else None
    if answer:
        assert_allclose(lp.f_rows(X[:50]) @ answer.x, gam.predict(X[:50]), atol=1e-3)
    assert gam.check_rules()[0].p_value > 0.05


@pytest.mark.parametrize("kind", ["effects", "slices", "residuals"])
@pytest.mark.parametrize("name", TABLES)
def test_pictures(name, kind):
    model = fitted(name).model_
    ax = model.plot(Figure().add_subplot(), features="x", kind=kind)
    assert ax.lines or ax.collections


def test_no_centre_is_a_row():
    fit = fitted("kernel").model_._fit
    bumps = fit.function.components[1].bumps
    z = np.hstack([own(fit.rows.X) for own in bumps.coordinates])
    assert cdist(z, bumps.centers).min() > 1e-3 * z.std()


def test_no_crossed_cell_rests_on_fewer_than_three_rows_however_often_they_repeat():
    X, y, _ = drawn("cells")
    gam = kblp.KnowledgeGAM().fit(pd.concat([X[:4000]] * 3), np.tile(y[:4000], 3))
    fit = gam.model_._fit
    (term,) = fit.function.components[1].terms[1, 2].tables
    assert np.bincount(term.cells.places(fit.points(X[:4000])))[:-1].min() == 3
    assert not any(value.tobytes() in pickle.dumps(gam) for value in y[:50])


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ({"knowledge": ["increasing(x)", "f >= -2"]}, True),
        ({"knowledge": ["0 <= d(f, x) <= 1.5", "concave(x)"]}, True),
        ({"knowledge": "f(x=0.9) >= f(x=0.1)"}, True),
        ({"knowledge": "x^2 <= 0.5 => d(f, x) >= x"}, True),
        ({"knowledge": "x >= 0.9 => f >= -3"}, False),
        ({"knowledge": kblp.rule("f >= -3", weight=1)}, False),
        ({"interactions": "none"}, False),
        ({"interactions": [(0, 2)]}, False),
    ],
)
@pytest.mark.filterwarnings("ignore:column 'shop' is left out")
def test_a_rule_that_reads_the_terms_switches_them_off(name, arguments, kept):
    X, y, _ = drawn(name)
    model = kblp.KnowledgeGAM(**arguments).fit(X, y).model_
    assert (COLUMNS[name] in model.effects(X)) == kept
    assert not kept or statuses(model) == {"proved"}
    told = any("no cell effects or kernel were tried" in note for note in model.report.notes)
    assert told == ("knowledge" in arguments and not kept)


def test_no_term_has_a_feature_that_a_rule_names():
    X, y, _ = drawn("kernel")
    model = kblp.KnowledgeGAM("a >= 0.5 => increasing(x)").fit(X, y).model_
    assert all(each.features.isdisjoint({0, 1}) for each in model._fit.function.components[1:])


def postcodes(rows=6000, levels=1500):
    rng = np.random.default_rng(0)
    code = rng.integers(0, levels, rows)
    X = pd.DataFrame({"x": rng.random(rows), "code": [f"p{k}" for k in code]})
    effect = rng.normal(0, 0.5, levels)[code]
    return X, X.x + effect + rng.normal(0, 0.5, rows), effect


@pytest.mark.parametrize("arguments", [{}, {"interactions": "none"}, {"knowledge": "f >= -9"}])
def test_many_levels_are_shrunk_as_a_mixed_model_does(arguments):
    X, y, _ = postcodes()
    found = kblp.KnowledgeGAM(**arguments).fit(X, y).effects(X)
    groups = (y - X.x).groupby(X.code)
    # Henderson's predictor at the true variances, whose ratio is 1.
    assert rmse(found.code, groups.transform("sum") / (groups.transform("size") + 1)) < 0.06


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("partitions", [0, 4])
def test_levels_that_the_tuning_sample_lacks_get_their_effects(partitions, family, monkeypatch):
    X, y, effect = postcodes()
    y = y if family == "gaussian" else np.random.default_rng(1).poisson(4 * np.exp(X.x + effect))
    whole = kblp.KnowledgeGAM("increasing(x)", family=family).fit(X, y)
    monkeypatch.setattr(sampling, "TUNING_ROWS", 1500)
    frame = dd.from_pandas(X.assign(y=y), npartitions=partitions) if partitions else X.assign(y=y)
    sampled = kblp.KnowledgeGAM("increasing(x)", family=family).fit(frame[["x", "code"]], frame.y)
    assert rmse(sampled.effects(X).code, whole.effects(X).code) < 0.06


@pytest.mark.parametrize("name", TABLES)
def test_dask_gives_the_same_model(name):
    X, y, _ = drawn(name)
    frame = dd.from_pandas(X.assign(y=y), npartitions=3)
    gam = kblp.KnowledgeGAM("increasing(x)").fit(frame[list(X)], frame.y)
    assert_allclose(gam.predict(X), fitted(name).predict(X), atol=1e-4)


@pytest.mark.parametrize("name", TABLES)
def test_neither_units_nor_orders_change_the_model(name):
    X, y, _ = drawn(name)
    other = X.assign(**{X.columns[-1]: 0.37 * X.iloc[:, -1] + 5}).iloc[::-1, ::-1]
    gam = kblp.KnowledgeGAM("increasing(x)").fit(other, 1e3 * y[::-1])
    assert_allclose(gam.predict(other)[::-1] / 1e3, fitted(name).predict(X), atol=2e-3)


def test_many_levels_and_rules_that_need_splines():
    X, y, _ = postcodes()
    with pytest.warns(UserWarning, match="column 'code' is left out.*x == 0"):
        model = kblp.KnowledgeGAM("x == 0 => f == 0").fit(X, y).model_
    assert statuses(model) == {"proved"}
    for arguments in [{"knowledge": 'code == "p1" => f >= 0'}, {"interactions": [("x", "code")]}]:
        with pytest.raises(kblp.InputError, match="'code', which has over 500 levels"):
            kblp.KnowledgeGAM(**arguments).fit(X, y)


def test_a_simulator_gets_the_accuracy_of_a_gaussian_process():
    assert np.mean([simulator.measure(seed)["their ratio"] for seed in range(4)]) < 1.3


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("cells", ("tables", 0, "effects"), [1.0]),
        ("cells", ("tables", 0, "cells", "numbers", 0), 1e9),
        ("cells", ("tables", 1, "cells", "cuts", 1, "feature"), 7),
        ("cells", ("tables", 0, "cells", "cuts", 0, "edges"), [[1.0]]),
        ("kernel", ("alpha",), [1.0]),
        ("kernel", ("bumps", "centers"), [[1.0]]),
        ("kernel", ("bumps", "coordinates", 0, "feature"), 7),
        ("kernel", ("bumps", "coordinates", 0, "curves"), [1.0]),
    ],
)
def test_a_damaged_term_is_refused(name, path, value, tmp_path):
    file = tmp_path / "model.json"
    fitted(name).model_.save(file)
    saved = json.loads(file.read_text())
    entry = saved["function"]["components"][1]
    for key in path[:-1]:
        entry = entry[key]
    entry[path[-1]] = value
    file.write_text(json.dumps(saved))
    with pytest.raises(kblp.InputError, match="damaged"):
        kblp.load(file)


def test_cells_are_found_in_classes_whose_rows_repeat():
    rng = np.random.default_rng(0)
    shop, day = rng.integers(0, [520, 2], (30_000, 2)).T
    X = pd.DataFrame({"shop": pd.Categorical(shop), "day": day})
    chance = expit(rng.normal(-1, 1, (520, 2))[shop, day])
    classifier = kblp.KnowledgeGAMClassifier().fit(X, rng.random(30_000) < chance)
    assert classifier.interactions_ == [("shop", "day")]
    assert rmse(classifier.predict_proba(X)[:, 1], chance) < 0.08  # by shop alone it is 0.13


def test_copies_of_rows_do_not_pass_for_agreement_within_a_level():
    X, y, _ = postcodes()
    once = kblp.KnowledgeGAM().fit(X, y).predict(X)
    assert_allclose(
        kblp.KnowledgeGAM().fit(pd.concat([X] * 3), np.tile(y, 3)).predict(X), once, atol=0.02
    )


def test_a_row_that_stands_for_many_observations_makes_no_cell_by_itself():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [40, 30], (3000, 2)), columns=["a", "b"]).astype("category")
    chance = expit(rng.normal(0, 2, (40, 30))[X.a.astype(int), X.b.astype(int)])
    X = X.assign(y=1 * (rng.random(3000) < chance))
    gam = kblp.KnowledgeGAM(family="binomial").fit(X[["a", "b"]], X.y, rng.integers(1, 9, 3000))
    fit = gam.model_._fit
    for term in fit.function.components[1].tables:
        assert np.bincount(term.cells.places(fit.rows.X))[: len(term.cells)].min() >= 3


def test_no_cut_gives_away_a_rare_value():
    x = np.repeat([1.0, 2, 2.7, 4, 5], [9, 9, 1, 9, 9])
    (cut,) = cuts_of(0, Feature("x"), x)
    assert_allclose(cut.edges, [1.5, 3, 4.5], atol=0.01)


def test_an_unseen_level_of_an_ordered_category_shares_no_cell():
    feature = Feature("grade", levels=tuple(map(str, range(60))), ordered=True)
    for cut in cuts_of(0, feature, np.repeat(np.arange(60.0), 5)):
        unseen, lowest = cut.ranges(np.array([[UNSEEN], [0]]))
        assert unseen != lowest


def test_quantiles_beside_a_kernel_hold_their_share_of_new_rows():
    rng = np.random.default_rng(0)
    X, f = kernel(rng, 3500)
    y = rng.normal(f, 0.4)
    gam = kblp.KnowledgeGAM("increasing(x)", quantile=[0.1, 0.9]).fit(X[:500], y[:500])
    low, high = gam.predict(X[500:]).T
    assert np.mean((low < y[500:]) & (y[500:] < high)) == pytest.approx(0.8, abs=0.05)


def test_a_bound_in_two_features_leaves_the_holidays_in():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.random(4000), "day": rng.integers(0, 365, 4000)})
    closed = X.day % 41 == 7
    y = rng.normal(np.where(closed, 0, 4 - X.price), 0.3)
    gam = kblp.KnowledgeGAM(["decreasing(price)", "f >= 0"]).fit(X, y)
    assert statuses(gam.model_) == {"proved"}
    assert 0 <= gam.predict(X[closed]).min() <= gam.predict(X[closed]).max() < 0.8
