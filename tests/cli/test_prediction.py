"""`predict` reads a table as `fit` does, and writes one that it can read again."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kblp

LEVELS = ["+ve", "x", "x ", "average"]
X = pd.DataFrame({"dose": np.linspace(0, 9, 40), "kind": LEVELS * 10})
Y = X.dose + 3 * (np.arange(40) % 4) + np.sin(np.arange(40)) / 10


@pytest.fixture(scope="module")
def model():
    return kblp.KnowledgeGAM(interactions="none").fit(X, Y).model_


@pytest.fixture
def predict(run, model):
    def invoke(text, *options, model=model, code=0):
        model.save("m.json")
        Path("t.csv").write_text(text)
        return run("predict", "m.json", "t.csv", *options, code=code)

    return invoke


def printed(result, **options):
    return pd.read_csv(io.StringIO(result.stdout), **options)


def test_an_exact_level_comes_first(predict, model):
    result = predict(X.to_csv(index=False))
    assert printed(result).prediction.tolist() == pytest.approx(model.predict(X))


def test_a_guarded_level_is_the_same_level(predict):
    first = predict("dose,kind\n2,+ve\n")
    assert "'+ve" in first.stdout
    second = predict(first.stdout, "--column", "again")
    assert printed(second).again.tolist() == printed(first).prediction.tolist()
    assert not second.stderr


def test_semicolons_and_decimal_commas_are_written_back(predict, model):
    expected = str(model.predict([[0.5, "x"]])[0]).replace(".", ",")
    assert predict("dose;kind\n0,5;x\n").stdout == f"dose;kind;prediction\n0,5;x;{expected}\n"


@pytest.mark.parametrize(
    ("rows", "line", "kind"),
    [
        ("-,,mg/l\n{}", 2, "units"),
        ("-,,-\n{}", 2, "units"),
        ("{}12,Total,\n", 6, "totals"),
        ("{}12,,26\n", 6, "totals"),
        ("{},,26\n", 6, "totals"),
    ],
)
def test_units_and_totals_get_no_prediction(predict, rows, line, kind):
    text = "dose,kind,y\n" + rows.format("1,x,5\n2,x,6\n4,x,7\n5,x,8\n")
    assert f"line {line}: this looks like a row of {kind}" in predict(text, code=2).stderr
    assert printed(predict(text, "--drop-missing")).dose.tolist() == [1, 2, 4, 5]


def test_a_level_called_average_is_no_row_of_totals(predict):
    assert len(printed(predict("dose,kind\n1,x\n2,average\n"))) == 2


@pytest.mark.parametrize("estimator", [kblp.KnowledgeGAM, kblp.KnowledgeRegressor])
def test_an_empty_row_in_one_column_keeps_its_place(predict, estimator):
    model = estimator().fit(X[["dose"]], Y).model_
    found = printed(predict("dose\n1\n\n3\n\n", model=model)).prediction
    gap = model.predict([np.nan])[0] if estimator is kblp.KnowledgeGAM else np.nan
    assert found.tolist() == pytest.approx([model([1]), gap, model([3])], nan_ok=True)


def test_dates_are_in_the_models_zone_and_a_column_of_names_is_ignored(predict):
    days = pd.date_range("2024-01-01", periods=40, freq="h")
    table = pd.DataFrame(
        {"at": days.tz_localize("Asia/Tokyo"), "name": [f"n{k}" for k in range(40)]}
    )
    model = kblp.KnowledgeGAM().fit(table, X.dose).model_
    result = predict(table.assign(at=days).to_csv(index=False), model=model)
    assert printed(result).prediction.tolist() == pytest.approx(model.predict(table))
