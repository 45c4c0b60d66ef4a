"""What would make a picture of a real table unreadable."""

from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import kblp

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def dots(ax):
    return np.asarray(drawn(ax, "data")[0].get_offsets()).T


def overprinted(ax):
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    return any(left.overlaps(right) for left, right in pairwise(boxes))


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_rare_counts_are_pooled(family, rng):
    X = pd.DataFrame({"band": rng.integers(0, 8, 8000)})
    years = rng.uniform(0.01, 1, 8000)
    y = rng.poisson(0.14 * years)
    model = kblp.KnowledgeGAM(family=family).fit(X, y, exposure=years).model_
    totals = X.assign(y=y, years=years).groupby("band").sum()
    ax = model.plot()
    assert_allclose(dots(ax), [totals.index, totals.y / totals.years])
    assert ax.get_ylim()[1] < 0.25
    expected = totals.y / totals.years - model.predict(totals.index.to_frame())
    assert_allclose(dots(model.plot(kind="residuals", features="band"))[1], expected)
    assert np.abs(model.plot(kind="residuals").get_ylim()).max() < 0.1


def test_pools_are_moved_onto_the_slice(rng):
    a = rng.random(8000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.2, 8000)})
    gam = kblp.KnowledgeGAM(family="poisson", interactions="none")
    ax = gam.fit(X, rng.poisson(np.exp(2 * X.b - 1.5))).model_.plot(kind="slices", features="a")
    x, y = dots(ax)
    assert_allclose(y, np.interp(x, *drawn(ax, "f")[0].get_data()), rtol=0.4)  # raw: 0.4 to 2.7


@pytest.mark.parametrize("estimator", [kblp.KnowledgeGAM(), kblp.KnowledgeRegressor()])
def test_a_control_at_zero_keeps_the_doses_apart(estimator, rng):
    doses = np.array([0, 0.01, 0.1, 1, 10, 100])
    X = np.repeat(doses, 3)[:, None]
    ax = estimator.fit(X, 1 / (1 + X[:, 0]) + rng.normal(0, 0.03, 18)).model_.plot()
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([doses, doses]))[:, 0]
    assert np.diff([*places]).min() > 0.1
    assert 0 < places[0] < places[-1] < 1


def test_eighty_levels_are_sorted_and_their_names_are_apart(rng):
    level = rng.integers(0, 80, 1200)
    X = pd.DataFrame(
        {"town": [f"Town {k}" for k in level], "longitude": rng.normal(-93.6, 0.03, 1200)}
    )
    y = rng.normal(size=80)[level] + rng.normal(0, 0.2, 1200)
    model = kblp.KnowledgeGAM(interactions="none").fit(X, y).model_
    some, numbers = model.plot()
    assert not overprinted(some)
    assert not overprinted(numbers)
    assert f"{len(some.get_xticklabels())} of 80 named" in some.get_xlabel()
    every = model.plot(features="town")
    assert not overprinted(every)
    names = [label.get_text() for label in every.get_xticklabels()]
    effects = model.tables()["town"].set_index("town").effect
    assert names == effects.sort_values().index.tolist()
    assert_allclose(drawn(every, "f")[0].get_ydata(), effects[names])
    x, partial = dots(every)
    assert np.std(partial - effects[names].to_numpy()[x.round().astype(int)]) < 0.25


@pytest.mark.parametrize("kind", ["effects", "slices"])
def test_a_thirteenth_feature_gets_a_note(kind, rng):
    X = rng.random((300, 13))
    y = np.delete(X, 4, axis=1).sum(axis=1) + rng.normal(0, 0.1, 300)
    axes = kblp.KnowledgeGAM(interactions="none").fit(X, y).model_.plot(kind=kind)
    assert len(axes) == 12
    assert "1 of 13 features ('x5')" in axes[0].figure.legends[0].get_title().get_text()


def test_an_empty_tail_sets_no_scale(rng, tmp_path):
    X = pd.DataFrame(rng.random((400, 3)), columns=["a", "b", "c"])
    y = np.sin(6 * X.a) + X.b + rng.normal(0, 0.1, 400)
    model = kblp.KnowledgeGAM(domain={"a": (0, 8)}, interactions="none").fit(X, y).model_
    assert np.ptp(model.predict_interval(X.assign(a=8), kind="mean")) > 8
    model.save(tmp_path / "model.json")
    for each in (model, kblp.load(tmp_path / "model.json")):
        assert 2 < np.ptp(each.plot()[1].get_ylim()) < 3


def test_two_features_give_their_surface_and_rules_do_not_cover_it(rng):
    X = pd.DataFrame(rng.random((100, 3)), columns=["a", "b", "c"])
    rules = ["increasing(a)", "increasing(b)", "f >= -1", "f <= 3", "a >= 0.5 => f <= 2.5"]
    y = X.a + X.b + rng.normal(0, 0.05, 100)
    two = kblp.KnowledgeGAM(rules).fit(X[["a", "b"]], y).model_
    three = kblp.KnowledgeGAM(rules).fit(X, y).model_
    for ax in (two.plot(), three.plot(features=["a", "b"])):
        (surface,) = drawn(ax, "f")
        assert_allclose([surface.zmin, surface.zmax], [0, 2], atol=0.15)
        (outline,) = (each for each in drawn(ax, "region") if hasattr(each, "levels"))
        assert outline.get_paths()[0].vertices[:, 0].min() == pytest.approx(0.5, abs=0.01)
        assert not any(any(getattr(each, "hatches", ())) for each in ax.collections)
        assert set(rules) < {text.get_text() for text in ax.figure.legends[0].get_texts()}
