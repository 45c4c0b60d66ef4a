"""Bounds whose condition names one category, which are met by cutting f off."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import kblp
from tests.model.test_exports import run_c, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:column 'grade'")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((300, 2)), columns=["a", "b"])
X["grade"] = pd.Categorical(RNG.choice(list("pqr"), 300), list("pqr"), ordered=True)
Y = X.a + X.b + 0.1 * X.grade.cat.codes + RNG.normal(0, 0.05, 300)
NEW = pd.DataFrame(RNG.uniform(-0.2, 1.2, (400, 2)), columns=["a", "b"])
NEW["grade"] = RNG.choice(np.array([*"pqrs", None]), 400)


@pytest.mark.parametrize(
    ("rule", "holds_at", "limits"),
    [
        ('grade == "q" => f <= 1.4', NEW.grade == "q", (-np.inf, 1.4)),
        ('grade != "q" => 0.5 <= f <= 1.4', NEW.grade != "q", (0.5, 1.4)),
        ('grade > "p" => f >= 0.7', NEW.grade.isin(["q", "r"]), (0.7, np.inf)),
    ],
)
def test_the_other_rows_are_fitted_as_without_the_bound(rule, holds_at, limits, tmp_path):
    free = kblp.KnowledgeGAM("increasing(a)", interactions="none").fit(X, Y).predict(NEW)
    model = kblp.KnowledgeGAM(["increasing(a)", rule], interactions="none").fit(X, Y).model_
    predicted = model.predict(NEW)
    seen = NEW.grade.isin(list("pqr"))  # under `!=`, the others average fewer levels
    assert_allclose(predicted[seen], np.where(holds_at, free.clip(*limits), free)[seen], atol=1e-3)
    assert_array_equal(predicted[holds_at], predicted[holds_at].clip(*limits))
    assert_allclose(model.effects(NEW).sum(axis=1), predicted)
    band = model.predict_interval(NEW, kind="mean")[holds_at]
    assert_array_equal(band, band.clip(*limits))
    for write, run in [(model.to_c, run_c), (model.to_onnx, run_onnx)]:
        write(tmp_path / "model")
        assert_allclose(run(tmp_path / "model", model._fit.points(NEW)), predicted, atol=1e-12)
    model.save(tmp_path / "model.json")
    loaded = kblp.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(NEW), predicted)
    assert [verdict.status for verdict in loaded.verify()] == ["proved"] * 2
    for feature in ("a", "grade"):
        assert loaded.plot(Figure().add_subplot(), features=feature, kind="slices").lines


@pytest.mark.parametrize(
    "other", ["increasing(grade)", "convex(a)", 'f(grade="q") >= f(grade="p")']
)
def test_there_is_no_cut_that_would_break_another_rule(other):
    model = kblp.KnowledgeGAM([other, 'grade == "q" => f <= 1.4']).fit(X, Y).model_
    assert "bounds" not in model.effects(X)
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2


def test_a_file_whose_limits_were_changed_proves_nothing_false(tmp_path):
    path = tmp_path / "model.json"
    kblp.KnowledgeGAM('grade == "q" => f <= 1.4').fit(X, Y).model_.save(path)
    saved = json.loads(path.read_text())
    saved["level_limits"][0]["table"][2][1] = 1.8
    path.write_text(json.dumps(saved))
    assert kblp.load(path).verify()[0].status == "violated"
