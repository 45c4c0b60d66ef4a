import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import kblp

matplotlib.use("Agg")

LINE = np.linspace(0, 6, 25)
PLANE = kblp.Grid([(-2, 2), (-2, 2)], 6).points()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def fit(X, y, *knowledge, **options):
    problem = kblp.Problem(X, y, kernel=kblp.Gaussian(1), C=10, knowledge=knowledge, **options)
    return problem.solve()


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def covered(ax, gid, point):
    return any(path.contains_point(point) for a in drawn(ax, gid) for path in a.get_paths())


def legend(ax):
    return [text.get_text() for text in (ax.get_legend() or ax.figure.legends[0]).get_texts()]


def test_a_curve_shows_f_the_data_and_the_binding_points():
    model = fit(LINE, np.sin(LINE), "f <= 0.5")
    ax = model.plot()
    (curve,), (data,), (binding,) = (drawn(ax, gid) for gid in ("f", "data", "binding"))
    assert curve.get_ydata() == pytest.approx(model.predict(curve.get_xdata()))
    assert np.array_equal(data.get_offsets(), np.column_stack([LINE, np.sin(LINE)]))
    assert set(binding.get_xdata()) == set(model.report.statements[0].binding[:, 0])
    assert binding.get_ydata() == pytest.approx(0.5, abs=1e-5)
    assert legend(ax) == ["f", "data", "f <= 0.5", "binding points"]


@pytest.mark.parametrize("claim", ["f <= 0.5", "-2*f >= -1", "x1*f <= x1/2"])
def test_the_forbidden_zone_is_on_the_wrong_side_of_the_bound(claim):
    ax = fit(LINE, np.sin(LINE), f"1 <= x1 <= 2 => {claim}").plot()
    assert covered(ax, "forbidden", (1.5, 0.55))
    assert not any(covered(ax, "forbidden", p) for p in [(1.5, 0.45), (0.9, 0.55), (2.1, 0.55)])


def test_a_slope_rule_gets_signs_where_it_applies():
    ax = fit(LINE, np.sin(LINE), "1 <= x1 <= 2 or 4 <= x1 <= 5 => increasing(x1)").plot()
    x, y = drawn(ax, "applies")[0].get_data()
    assert np.array_equal(np.isfinite(y), (abs(x - 1.5) <= 0.5) | (abs(x - 4.5) <= 0.5))
    assert not drawn(ax, "forbidden")
    signs = drawn(ax, "applies")[0]
    assert (signs.get_linestyle(), signs.get_marker()) == ("None", r"$\nearrow$")


def test_an_outline_shows_from_under_another():
    rules = "x1 >= 1 => f <= 5", "x1 >= 1 => f >= -5", "x1^2 + x2^2 <= 0.25 => f <= 5"
    outlines = drawn(fit(PLANE, PLANE[:, 0], *rules).plot(), "region")[::2]
    under, over, _ = (outline.get_linestyle()[0][1] for outline in outlines)
    assert under is None  # solid
    assert over[1] > 0  # the length of its gaps


def test_contours_of_a_slice_show_the_regions_that_it_meets():
    X = np.random.default_rng(0).uniform(size=(15, 3))
    model = fit(X, X[:, 0], kblp.rule("x3 >= 0.5 and x1 >= 0.5 => f <= 5", mesh=X), linear=True)
    assert len(legend(model.plot(at={"x3": 0.7}))) == 2
    assert legend(model.plot(at={"x3": 0.2})) == ["data"]


def test_an_anchor_beyond_the_data_is_marked():
    ax = fit(LINE, np.sin(LINE), "x1 == 7 => f == 0").plot()
    (anchor,) = drawn(ax, "bound")
    assert anchor.get_xydata()[anchor.get_markevery()].tolist() == [[7, 0]]
    assert ax.get_xlim()[0] <= 0
    assert ax.get_xlim()[1] >= 7


def test_contours_outline_even_a_tiny_region():
    ax = fit(PLANE, PLANE[:, 0], "(x1 - 1)^2 + x2^2 <= 0.0001 => f >= 2").plot()
    outline = drawn(ax, "region")[0].get_paths()[0].vertices
    assert np.hypot(outline[:, 0] - 1, outline[:, 1]) == pytest.approx(0.01, rel=1e-2)


def test_contours_have_the_features_the_right_way_round():
    (filled,) = drawn(fit(PLANE, PLANE[:, 0], linear=True).plot(), "f")
    for low, path in zip(filled.levels, filled.get_paths(), strict=False):
        if len(path.vertices):
            assert path.vertices[:, 0].min() == pytest.approx(max(low, -2), abs=1e-4)


def test_a_region_without_area_is_dotted():
    ax = fit(PLANE, PLANE[:, 0], "x1 == x2 => f <= 1").plot()
    x, y = np.asarray(drawn(ax, "region")[0].get_offsets()).T
    assert x == pytest.approx(y)
    assert np.ptp(x) > 3.9


def test_many_binding_points_are_thinned():
    X = kblp.Grid([(-8, 8), (-8, 8)], 16).points()
    model = fit(X, np.zeros(len(X)), kblp.rule("f == 2 + sin(x1*x2)", mesh=X))
    (binding,) = drawn(model.plot(), "binding")
    assert 100 < len(binding.get_xdata()) < len(model.report.statements[0].binding)


def test_slices_pass_through_the_mean_on_one_scale():
    X = np.random.default_rng(0).uniform(size=(30, 3))
    rises = kblp.rule("increasing(x2)", mesh=kblp.Grid([(0, 1)] * 3, 3))
    model = fit(X, X @ [5, 1, 0], rises, linear=True)
    axes = model.plot()
    for k, ax in enumerate(axes):
        x, y = drawn(ax, "f")[0].get_data()
        points = np.where(np.arange(3) == k, x[:, None], X.mean(axis=0))
        assert y == pytest.approx(model.predict(points))
    assert [len(drawn(ax, "applies")) for ax in axes] == [0, 1, 0]
    assert [ax.get_xlabel() for ax in axes] == ["x1", "x2", "x3"]
    assert len({ax.get_ylim() for ax in axes}) == 1


@pytest.mark.parametrize("features", [1, 2, 3])
def test_a_loaded_model_is_drawn_on_the_given_axes(tmp_path, features):
    X = np.random.default_rng(0).uniform(size=(12, features))
    cap = kblp.Knowledge(upper=0.7, mesh=X, name="cap")
    fit(X, X[:, 0], cap, kblp.rule("f >= 0.2", mesh=X)).save(tmp_path / "model.json")
    model, given = kblp.load(tmp_path / "model.json"), Figure().subplots(3 if features > 2 else 1)
    assert np.array_equal(model.plot(given), given)
    last = np.ravel(given)[-1]
    assert "f >= 0.2" in legend(last)
    assert not drawn(last, "data")
    assert not pyplot.get_fignums()
    with pytest.raises(kblp.InputError, match="ax must be"):
        model.plot(Figure().subplots(2))


@pytest.mark.parametrize("features", [1, 2, 3])
def test_text_is_never_read_as_tex(features):
    names = [r"_$\bad^$", "$a_{$", "^\\"][:features]
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(12, features)), columns=names)
    rule = kblp.rule("f <= 0.5", mesh=X, name=r"_$\worse$" + "\n\0")
    axes = np.ravel(fit(X, pd.Series(X[names[0]], name=r"$\y$"), rule).plot())
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        axes[0].figure.savefig(picture, format="svg")
    for text in (*names, r"$\y$", r"_$\worse$  "):
        assert f">{text}</text>" in picture.getvalue()


@pytest.mark.parametrize("X", [[1.0], [[1.0, 2.0]], [[1.0, 2.0, 3.0]]])
def test_one_data_point_still_gives_a_picture(X):
    ax = np.ravel(fit(X, [4.0], "f >= 0").plot())[0]
    ax.figure.savefig(io.BytesIO())
    assert ax.get_xlim()[0] < 1 < ax.get_xlim()[1]


def test_knowledge_that_exists_only_on_its_mesh_shows_its_binding_points():
    def listed(points):
        return np.where(points[:, 0] % 1 == 0, 0.5, np.nan)

    ax = fit(LINE, np.sin(LINE), kblp.Knowledge(upper=listed, mesh=[1, 2, 3])).plot()
    assert set(drawn(ax, "binding")[0].get_xdata()) == {1, 2}
    assert "knowledge[0]" in legend(ax)
