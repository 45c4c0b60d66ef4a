"""Reading a curve backwards."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kblp
from tests.builders import model_with_cells, reloaded

RNG = np.random.default_rng(0)
X = pd.DataFrame({"dose": np.tile(np.linspace(0, 10, 40), 2), "plate": np.repeat([*"AB"], 40)})
Y = X.dose / (2 + X.dose) + 0.2 * (X.plate == "B") + 0.01 * RNG.normal(size=80)


@cache
def assay():
    return kblp.KnowledgeGAM("increasing(dose)").fit(X, Y).model_


def test_doses_come_back_and_a_response_beyond_the_curve_gets_none(tmp_path):
    responses = pd.Series([0.5, 0.9, -1, np.nan, np.inf], index=[*"vwxyz"])
    for model in assay(), reloaded(assay(), tmp_path):
        table = model.invert(responses, "dose", at={"plate": "A"})
        assert (list(table), list(table.index)) == (["value", "low", "high"], [*"vwxyz"])
        assert table.low["v"] < 2 < table.high["v"]
        assert model([table.value["v"], "A"]) == pytest.approx(0.5, abs=1e-12)
        assert table[1:].isna().all(axis=None)
    assert assay().invert(0.9, "dose", at={"plate": "B"}).value[0] == pytest.approx(
        14 / 3, rel=0.05
    )


@pytest.mark.parametrize("kind", ["observation", "mean"])
def test_the_ends_are_where_the_models_own_interval_meets_the_response(kind):
    (row,) = assay().invert(0.6, "dose", at={"plate": "A"}, level=0.8, kind=kind).itertuples()
    rows = pd.DataFrame({"dose": [row.high, row.low], "plate": "A"})
    assert_allclose(assay().predict_interval(rows, 0.8, kind).diagonal(), 0.6, atol=1e-6)


def test_a_lines_interval_is_near_fiellers():
    x = np.linspace(0, 1, 200)
    y = 3 - 2 * x + 0.1 * np.random.default_rng(1).normal(size=200)
    line = stats.linregress(x, y)
    noise = np.std(y - line.intercept - line.slope * x, ddof=2)
    (row,) = kblp.KnowledgeGAM().fit(x[:, None], y).model_.invert(2.0, 0).itertuples()
    assert row.value == pytest.approx((2 - line.intercept) / line.slope, abs=0.005)
    assert row.high - row.low == pytest.approx(2 * 1.972 * noise / -line.slope, rel=0.15)


def test_intervals_cover_the_true_dose():
    held = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        doses, unknown = np.linspace(0, 1, 50), rng.uniform(0.1, 0.9, 40)
        y, asked = (np.tanh(1.5 * x) + rng.normal(0, 0.02, len(x)) for x in (doses, unknown))
        table = kblp.KnowledgeGAM("increasing(x1)").fit(doses[:, None], y).model_.invert(asked, 0)
        held += [*((table.low <= unknown) & (unknown <= table.high))[table.value.notna()]]
    assert 0.92 <= np.mean(held) <= 0.98


def test_an_interval_stops_at_the_domains_edge():
    top = assay()([10, "A"])
    (row,) = assay().invert(top, "dose", at={"plate": "A"}).itertuples()
    assert row.low < row.value <= row.high == 10


def test_a_kernel_model_gives_values_alone():
    model = kblp.KnowledgeRegressor("decreasing(dose)").fit(X[["dose"]][:40], -Y[:40]).model_
    table = model.invert([-0.5, -2], "dose")
    assert list(table) == ["value"]
    assert model(table.value[:1]) == pytest.approx(-0.5)
    assert np.isnan(table.value[1])


def test_a_laplacian_kernel_is_read_backwards_too():
    x = np.linspace(0, 1, 12)
    model = kblp.Problem(x, x**2 + x, kernel=kblp.Laplacian(0.5), C=100).solve()
    assert model.invert(0.75).value[0] == pytest.approx(0.5, abs=0.01)


def test_a_column_that_f_ignores_needs_no_value():
    model = kblp.KnowledgeGAM().fit(X[["dose"]].assign(lab=7.0), X.dose).model_
    assert model.invert(3, "dose").value[0] == pytest.approx(3)


def test_a_classifier_gives_the_dose_for_a_chance():
    dose = np.linspace(0, 10, 2000)
    died = np.random.default_rng(0).random(2000) < 1 / (1 + np.exp(4 - dose))
    model = kblp.KnowledgeGAMClassifier("increasing(x1)").fit(dose[:, None], died).model_
    table = model.invert([0.5, 0, 1, 7], "x1")
    assert 3.5 < table.low[0] < 4 < table.high[0] < 4.5
    assert table.value[1:].isna().all()


def test_a_date_comes_back_as_one():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=101)})
    table = kblp.KnowledgeGAM().fit(days, np.arange(101.0)).model_.invert([31, 500], "day")
    assert abs(table.value[0] - pd.Timestamp("2024-02-01")) < pd.Timedelta(minutes=1)
    assert pd.isna(table.value[1])


def test_a_response_that_a_step_skips_gets_no_value():
    values = model_with_cells(effects=[0.0, 0.5, 0.5]).invert([0.2, 0.5, 1.0], "a").value
    assert_allclose(values, [0.2, np.nan, 0.5], atol=1e-4)


def test_a_curve_that_turns_back_is_refused():
    model = kblp.KnowledgeGAM().fit(X[["dose"]], np.sin(X.dose / 4)).model_
    with pytest.raises(kblp.InputError, match=r"not monotone in 'dose'.*increasing\(dose\)"):
        model.invert(0.5, "dose")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"feature": "does"}, "no feature 'does'"),
        ({"feature": "plate", "at": {"dose": 1}}, "is a category"),
        ({"at": None}, "depends on 'plate' too"),
        ({"at": {"plate": "C"}}, "has no level 'C'"),
        ({"at": {"plate": None}}, "missing"),
        ({"at": {"plate": ["A", "B"]}}, "needs one value"),
        ({"at": {"plate": "A", "dose": 1}}, "the feature to be found"),
        ({"at": "A"}, "must be a dict"),
        ({"level": 95}, "strictly between 0 and 1"),
        ({"y": "high"}, "real numbers"),
        ({"y": [[1, 2], [3, 4]]}, "a list of them"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(kblp.InputError, match=message):
        assay().invert(**{"y": 0.5, "feature": "dose", "at": {"plate": "A"}} | arguments)
