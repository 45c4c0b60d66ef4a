"""Models that a release saved open whole, and keep their values."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kblp

FOLDER = Path(__file__).parent / "fixtures" / "c90978f"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def rows_of(name):
    """Return rows inside the domain and far beyond it."""
    rows = pd.DataFrame(EXPECTED[name]["rows"])
    return rows.assign(day=pd.to_datetime(rows.day, utc=True)) if "day" in rows else rows


@pytest.mark.filterwarnings("ignore:.*did not see")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_keeps_its_values_also_when_saved_again(name, tmp_path):
    model = kblp.load(FOLDER / f"{name}.json")
    model.save(tmp_path / "again.json")
    for each in model, kblp.load(tmp_path / "again.json"):
        assert_allclose(each.predict(rows_of(name)), EXPECTED[name]["predicted"], 1e-10, 1e-12)
        assert each.objective == EXPECTED[name]["objective"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_model_keeps_its_rules(name):
    verdicts = kblp.load(FOLDER / f"{name}.json").verify()
    expected = list(EXPECTED[name]["verdicts"])
    if name == "gam":  # its `!=` was called proved, though it fails at a level that was not seen
        expected[2] = "violated"
    assert [verdict.status for verdict in verdicts] == expected


@pytest.mark.parametrize("levels", [["p", "q"], ["p", "q", "r", "s"], None])
def test_levels_that_do_not_match_their_axis_are_refused(levels, tmp_path):
    X = pd.DataFrame({"x": range(30), "c": list("pqr") * 10})
    kblp.KnowledgeGAM().fit(X, X.x + (X.c == "r")).model_.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    saved["features"][1]["levels"] = levels
    path.write_text(json.dumps(saved))
    with pytest.raises(kblp.InputError, match="levels of 'c' do not match"):
        kblp.load(path)


def test_figures_that_were_not_finite_come_back(tmp_path):
    saved = json.loads((FOLDER / "problem.json").read_text())
    saved["report"]["gap"] = "nan"
    saved["report"]["statements"][0] |= {"cost": "inf", "name": "inf"}
    (tmp_path / "old.json").write_text(json.dumps(saved))
    kblp.load(tmp_path / "old.json").save(tmp_path / "new.json")
    report = kblp.load(tmp_path / "new.json").report
    assert math.isnan(report.gap)
    assert (report.statements[0].cost, report.statements[0].name) == (math.inf, "inf")


@pytest.mark.parametrize("name", sorted(FOLDER.parent.glob("format-3/*.model.json")))
def test_format_3_keeps_its_values_intervals_and_verdicts(name):
    expected = json.loads(name.with_suffix("").with_suffix(".json").read_text())
    model = kblp.load(name)
    assert_allclose(model.predict(expected["rows"]), expected["predicted"], 1e-10, 1e-12)
    assert [verdict.status for verdict in model.verify()] == expected["verdicts"]
    if "intervals" in expected:
        assert_allclose(model.predict_interval(expected["rows"]), expected["intervals"], 1e-9)
