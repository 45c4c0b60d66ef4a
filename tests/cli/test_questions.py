"""`verify --rule`, `optimize` and `invert`."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kblp

X = pd.DataFrame({"Dose": np.tile(np.linspace(0, 10, 30), 2), "plate": np.repeat([*"AB"], 30)})
Y = pd.Series(X.Dose / 10 + (X.plate == "B") + np.sin(np.arange(60)) / 100, name="signal")


@pytest.fixture(autouse=True)
def saved(folder):
    model = kblp.KnowledgeGAM("increasing(Dose)", interactions="none").fit(X, Y).model_
    model.save("m.json")
    return model


def test_new_rules_take_the_place_of_the_models_own(run):
    Path("rules.txt").write_text("# limits\nplate == 'A' => f <= 1.1\n")
    proved = run("verify", "m.json", "--rules", "rules.txt").stdout
    assert ("proved" in proved, "increasing" in proved) == (True, False)
    assert "plate='B'" in run("verify", "m.json", "--rule", "dose <= 5 => f <= 1.1", code=1).stdout
    assert (
        "a step or a corner"
        in run("verify", "m.json", "--rule", "dose <= 20 => d(f, dose, dose) >= -1", code=1).stdout
    )


def test_an_empty_file_of_rules_proves_nothing(run):
    Path("rules.txt").write_text("# none yet\n")
    assert "holds no rule" in run("verify", "m.json", "--rules", "rules.txt", code=2).stderr


def test_optimize_prints_what_the_model_finds(run, saved):
    arguments = "--maximize", "--where", "dose <= 2 or dose <= 4", "--where", "plate == 'A'"
    shown = dict(
        line.split()
        for line in run("optimize", "m.json", *arguments).stdout.splitlines()[1:]
        if line
    )
    assert (shown["status"], shown["Dose"], shown["plate"]) == ("proved", "4", "A")
    assert float(shown["signal"]) == pytest.approx(saved([4, "A"]))
    assert run("optimize", "m.json").stdout.split()[:2] == ["minimum", "maximum"]


def test_invert_reads_each_row_from_its_own_curve(run):
    Path("t.csv").write_text("Assay 7\n\nid;Signal;PLATE\n=1+1;0,5;A\nb;1,5;B\nc;;A\nd;1,5;A\n")
    result = run("invert", "m.json", "t.csv")
    table = pd.read_csv(io.StringIO(result.stdout), sep=";", decimal=",")
    assert table.Dose_estimate.tolist() == pytest.approx(
        [5, 5, np.nan, np.nan], abs=0.05, nan_ok=True
    )
    assert (table.Dose_low[:2] < table.Dose_high[:2]).all()
    assert table.id[0] == "'=1+1"
    assert "no value for 1 response" in result.stderr


def test_invert_takes_responses_as_options(run, saved):
    result = run("invert", "m.json", "--response", "1.25", "--at", "plate=b", "--exact")
    expected = saved.invert(1.25, "Dose", at={"plate": "B"}, kind="mean").iloc[0]
    assert pd.read_csv(io.StringIO(result.stdout)).iloc[0].tolist() == pytest.approx(
        [1.25, *expected]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["optimize", "--where", "dos <= 1"], "--where: unknown name 'dos'"),
        (["optimize", "--where", "dose >= 11"], "is empty"),
        (["optimize", "--where", "signal >= 1"], "is the target"),
        (["verify", "--rule", "f <"], "--rule: a value is missing"),
        (["invert"], "give either a table"),
        (["invert", "--response", "1"], "--at plate=VALUE"),
        (["invert", "--response", "1", "--feature", "plate", "--at", "dose=1"], "is a category"),
        (["invert", "t.csv", "--at", "plate=A"], "leave out --at"),
        (["invert", "t.csv"], "line 3: column 'plate' has 'C'"),
    ],
)
def test_mistakes(run, arguments, message):
    Path("t.csv").write_text("signal,plate\n1,A\n1,C\n")
    assert message in run(arguments[0], "m.json", *arguments[1:], code=2).stderr


def test_a_gams_prediction_waits_for_neither_scipy_nor_the_proofs():
    X.to_csv("t.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "kblp", "predict", "m.json", "t.csv"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "kblp._cli.prediction" in imports
    assert not [name for name in ("scipy", "sklearn", "kblp._enforce") if name in imports]
