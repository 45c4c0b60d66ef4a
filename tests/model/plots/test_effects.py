import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import kblp

matplotlib.use("Agg")

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.uniform(-1, 1, 120),
        "city": RNG.choice(["$\\bad^$", "Oslo"], 120, p=[0.3, 0.7]),
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.uniform(0, 1500, 120), unit="D"),
    }
)
Y = X.a * np.where(X.city == "Oslo", 3, 1) + RNG.normal(0, 0.2, 120)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    return kblp.KnowledgeGAM("increasing(a)", interactions=[("a", "city")]).fit(X, Y).model_


def drawn(ax, gid):
    (artist,) = (artist for artist in ax.get_children() if artist.get_gid() == gid)
    return artist


def test_a_curve_and_its_pair_add_up_to_the_fit(model):
    curve, _, _, pair = model.plot()
    mesh = drawn(pair, "pair").get_array()
    ends = pd.DataFrame({"a": [X.a.min(), X.a.max()], "city": "Oslo", "day": X.day[0]})
    rise = np.diff(drawn(curve, "f").get_ydata()[[0, -1]] + mesh[1, [0, -1]])
    assert rise.tolist() == pytest.approx(np.diff(model.predict(ends)))
    x, partial = np.asarray(drawn(curve, "data").get_offsets()).T
    above = partial - np.interp(x, *drawn(curve, "f").get_data())
    assert above == pytest.approx(Y - model.predict(X), abs=1e-3)


def test_levels_and_dates_are_shown_as_they_were_given(model):
    _, city, day, _ = model.plot()
    city.figure.savefig(io.BytesIO(), dpi=20)
    assert [label.get_text() for label in city.get_xticklabels()] == ["$\\bad^$", "Oslo"]
    assert "2023" in [label.get_text() for label in day.get_xticklabels()]


def test_a_slice_is_where_the_user_put_it(model):
    at = {"city": "$\\bad^$", "day": pd.Timestamp("2022-02-02")}
    ax = model.plot(at=at)
    x, y = drawn(ax, "f").get_data()
    assert y == pytest.approx(model.predict(pd.DataFrame({"a": x, **at})))
    assert len(drawn(ax, "data").get_offsets()) == (X.city != "Oslo").sum()


def test_residuals(model):
    fitted = model.predict(X)
    dots = drawn(model.plot(kind="residuals"), "data").get_offsets()
    assert np.asarray(dots) == pytest.approx(np.column_stack([fitted, Y - fitted]))


def test_a_proportion_is_drawn_on_its_own_scale_with_its_bound_and_weights():
    x, trials = np.linspace(0, 1, 30), np.tile([10, 30], 15)
    y = np.random.default_rng(0).binomial(trials, x) / trials
    model = kblp.KnowledgeGAM("f <= 0.8", family="binomial").fit(x[:, None], y, trials).model_
    ax = model.plot()
    assert drawn(ax, "f").get_ydata() == pytest.approx(model.predict(drawn(ax, "f").get_xdata()))
    assert drawn(ax, "bound").get_ydata() == pytest.approx(0.8)
    band = drawn(ax, "band").get_paths()[0]
    low, high = model.predict_interval([0.4], kind="mean")[0]
    inside = [
        band.contains_point((0.4, y)) for y in (low - 1e-3, low + 1e-3, high - 1e-3, high + 1e-3)
    ]
    assert inside == [False, True, True, False]
    areas = drawn(ax, "data").get_sizes()
    assert areas / areas[0] == pytest.approx(trials / 10)


def test_a_peak_and_the_bounds_at_which_f_is_cut_off_are_shown():
    gam = kblp.KnowledgeGAM(["f >= 0"], interactions="none")
    ax = gam.fit(X, 0.5 - X.a**2).model_.plot(kind="slices", features="a")
    assert drawn(ax, "bound").get_ydata() == pytest.approx(0)
    ax = kblp.KnowledgeGAM("unimodal(a)").fit(X[["a"]], -(X.a**2)).model_.plot()
    signs = {
        line.get_marker(): line.get_xdata()[line.get_markevery()]
        for line in ax.lines
        if line.get_gid() == "applies"
    }
    assert signs[r"$\nearrow$"].max() < 0.1 > -signs[r"$\searrow$"].min()


def test_contours_fill_a_logarithmic_axis():
    table = pd.DataFrame({"a": X.a, "size": np.geomspace(1e-3, 1e3, len(X))})
    gam = kblp.KnowledgeGAM(interactions="none").fit(table, X.a + np.log(table["size"]))
    ax = gam.model_.plot(kind="slices")
    assert ax.get_yscale() == "log"
    assert np.log10(ax.get_ylim()) == pytest.approx([-3, 3], abs=0.2)


def test_each_quantile_has_a_curve():
    model = kblp.KnowledgeGAM(quantile=[0.2, 0.8]).fit(X[["a"]], Y).model_
    upper, lower = (line for line in model.plot().lines if line.get_gid() == "f")
    expected = model.predict(upper.get_xdata())
    assert np.column_stack([lower.get_ydata(), upper.get_ydata()]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "size"}, "no feature 'size'"),
        ({"features": ["a", 0]}, "each once"),
        ({"at": [1]}, "at must map"),
        ({"at": {"a": "one"}}, "column 'a'"),
        ({"at": {"a": 1}, "kind": "effects"}, "places a slice"),
        ({"kind": "pie"}, "kind must be"),
    ],
)
def test_mistakes(model, options, message):
    with pytest.raises(kblp.InputError, match=message):
        model.plot(**options)


def test_the_summary_keeps_text_as_text():
    rule = kblp.rule("f >= -9", name="<script>\x1b$x$")
    table = X[["a"]].rename(columns={"a": "<b>"})
    model = kblp.KnowledgeGAM(rule).fit(table, Y.rename("a&b")).model_
    assert str(model).startswith("model of      a&b\nfeatures      <b>\nform          1 curve\n")
    assert "\x1b" not in str(model)
    page = model._repr_html_()
    assert "&lt;script&gt;" in page
    assert not any(raw in page for raw in ("<b>", "<script", "a&b", "$x$"))
