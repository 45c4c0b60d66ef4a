import csv
import io
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import highspy
import numpy as np
import pandas as pd
import pytest

import kblp

FIT = ("data.csv", "--target", "y", "--C", "10", "--gamma", "0.5")
AGE = np.arange(1.0, 13)
DATA = pd.DataFrame({"age": AGE, "y": np.tanh(AGE / 4) + 0.1 * np.sin(3 * AGE)})


@pytest.fixture(autouse=True)
def data(folder):
    DATA.to_csv("data.csv", index=False)


@pytest.fixture
def model(run):
    run("fit", *FIT, "--rule", "increasing(age)", "-o", "m.json")
    return kblp.load("m.json")


def test_fit_is_the_estimators_whatever_the_spelling(run):
    DATA.set_axis([" Leaf  AGE", "Y"], axis=1).to_csv("data.csv", sep=";")
    Path("rules.txt").write_text("\ufeff# known\n\nincreasing(`leaf age`)  # surely\n", "utf-8")
    options = "--rules", "rules.txt", "--domain", "LEAF age=0:20", "--quantile", "0.7"
    result = run("fit", *FIT, *options, "-o", "m.json")
    expected = kblp.KnowledgeRegressor(
        "increasing(age)", C=10, gamma=0.5, quantile=0.7, domain={"age": (0, 20)}
    ).fit(DATA[["age"]], DATA.y)
    assert kblp.load("m.json").predict(AGE) == pytest.approx(expected.model_.predict(AGE))
    assert re.search(r"increasing\(`leaf age`\) +proved", result.stdout)
    assert "share below 0.7" in run("score", "m.json", "data.csv").stdout
    assert result.stderr == "note: column 1 has no name, so it is not a feature\n"


def test_loss_penalty_weights_and_a_soft_rule_reach_the_estimator(run):
    DATA.assign(w=AGE % 3).to_csv("data.csv", index=False)
    options = "--loss", "huber:0.05", "--penalty", "l2", "--weights", "w"
    run("fit", *FIT, *options, "--rule", "f <= 0.8; weight=2", "-o", "m.json")
    expected = kblp.KnowledgeRegressor(
        kblp.rule("f <= 0.8", weight=2), C=10, gamma=0.5, loss=kblp.Huber(0.05), penalty="l2"
    ).fit(DATA[["age"]], DATA.y, sample_weight=AGE % 3)
    assert kblp.load("m.json").predict(AGE) == pytest.approx(expected.model_.predict(AGE))


def test_export_is_the_tuned_fits_program(run):
    options = (*FIT[:5], "--rule", "increasing(age) and f <= 0.9")
    assert "--C 10 --gamma" in run("fit", *options, "-o", "m.json").stdout
    printed = re.search(r"objective +(\S+)", run("export", *options, "-o", "p.mps").stdout)[1]
    solver = highspy.Highs()
    solver.silent()
    solver.readModel("p.mps")
    solver.run()
    assert solver.getObjectiveValue() == pytest.approx(float(printed), rel=1e-5)
    assert kblp.load("m.json").objective == pytest.approx(float(printed), rel=1e-9)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-6, 1e9), (1e6, 1e-9)])
def test_a_good_fit_verifies_in_any_units(run, x_unit, y_unit):
    (DATA * [x_unit, y_unit]).to_csv("data.csv", index=False)
    run("fit", *FIT, "--rule", "increasing(age)", "--rule", "concave(age)", "-o", "m.json")
    assert run("verify", "m.json").stdout.count("proved") == 2


def test_verify_exits_1_for_a_violated_rule(run):
    soft = kblp.rule("f <= 0.5", weight=1e-3)
    kblp.Problem(AGE, DATA.y, kernel=kblp.Gaussian(0.1), knowledge=[soft]).solve().save("m.json")
    assert "violated" in run("verify", "m.json", code=1).stdout
    assert "proved" in run("verify", "m.json", "--tol", "2").stdout


@pytest.mark.parametrize(
    ("command", "options", "settings"),
    [
        ("fit", "", "--model gam"),
        ("fit", "--quantile 0.7 --backend interior", "--model gam"),
        ("fit", "--backend highs --interactions none", "--model gam"),
        ("fit", "--kernel rbf", "--kernel rbf"),
        ("fit", "--gamma 1", "--kernel rbf"),
        ("fit", "--backend scipy", "--kernel rbf"),
        ("export", "-o p.mps", "--kernel rbf"),
        ("export", "-o p.mps --quantile 0.2,0.8", "--model gam"),
    ],
)
def test_the_options_choose_the_model(run, command, options, settings):
    result = run(command, *FIT[:3], *options.split())
    assert re.search(f"^settings +{settings}", result.stdout, re.MULTILINE)


def test_a_fit_that_breaks_a_hard_rule_is_not_saved(run, monkeypatch):
    monkeypatch.setattr("kblp._cli.rules.rule", partial(kblp.rule, mesh=kblp.Grid([(1, 12)], 2)))
    result = run("fit", *FIT, "--rule", "f <= 0.9", "-o", "m.json", "--plot", "m.png", code=2)
    assert "breaks the hard rule 'f <= 0.9'" in result.stderr
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_a_fit_that_breaks_a_soft_rule_is_saved(run):
    assert "violated" in run("fit", *FIT, "--rule", "f <= 0.5; weight=0.1", "-o", "m.json").stdout
    assert kblp.load("m.json").predict(AGE).max() > 0.9


def test_the_version_is_the_packages(run, monkeypatch):
    monkeypatch.setattr(kblp, "__version__", "7.8.9")
    assert run("--version").stdout == "kblp 7.8.9\n"
    assert "7.8.9 (built in" in run("backends").stdout


def test_predict_keeps_text_as_text(run, model):
    Path("new.csv").write_text("id;=note;AGE\n007;=1+1;2.50\n008;x;\n009;-1.5;99\n")
    result = run("predict", "m.json", "new.csv", "--drop-missing")
    first, last = map(repr, model.predict([2.5, 99]).tolist())
    assert list(csv.reader(io.StringIO(result.stdout))) == [
        ["id", "'=note", "AGE", "prediction"],
        ["007", "'=1+1", "2.50", first],
        ["009", "-1.5", "99", last],
    ]
    assert "dropped 1 row" in result.stderr
    assert "line 4 has age = 99" in result.stderr
    Path("new.csv").write_text(result.stdout)
    assert "--column" in run("predict", "m.json", "new.csv", code=2).stderr
    assert "prediction,again" in run("predict", "m.json", "new.csv", "--column", "again").stdout


@pytest.mark.usefixtures("model")
def test_a_closed_pipe_is_quiet():
    Path("new.csv").write_text("age\n" + "2\n" * 50_000)
    command = [sys.executable, "-m", "kblp", "predict", "m.json", "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"age,prediction\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o data.csv", "is an input"),
        ("-o nowhere/m.json", "there is no folder"),
        ("-o .", "it is a folder"),
        ("-o a.png --plot a.png", "both name"),
        ("--plot fit.txt", ".png"),
        ("--rules rules.txt", "rules.txt, line 3: unknown name 'aeg'"),
        ("--rules none.txt", "none.txt: No such file"),
        ("--rule 'y >= 0'", "rules call f"),
        ("--rule ''", "empty"),
        ("--rule 'f >= 1' --rule 'f <= 0'", "f <= 0"),
        ("--domain age=3", "NAME=LOW:HIGH"),
        ("--domain size=0:1", "no feature 'size'"),
        ("--features age,AGE", "twice"),
        ("--features y", "is the target"),
        ("--gamma wide", "--gamma"),
        ("--C nan", "C must be"),
        ("--kernel cubic", "kernel must be"),
        ("--backend gurobi", "backend must be"),
        ("--quantile 0.1,0.9", "--model gam"),
        ("--family poisson", "--family goes with --model gam, not with --C"),
        ("--loss huber", "huber:DELTA"),
        ("--quantile 2", "quantile"),
        ("--encoding klingon", "--encoding"),
    ],
)
def test_mistakes(run, options, message):
    Path("rules.txt").write_text("f >= 0\n\nincreasing(aeg)\n")
    result = run("fit", *FIT, *shlex.split(options), code=2)
    assert result.stderr.startswith("error: ")
    assert message in result.stderr
    assert not result.stdout


def test_names_are_neither_markup_nor_escapes(run):
    DATA.rename(columns={"age": "[/red]\x1b[2J"}).to_csv("data.csv", index=False)
    assert r"y from [/red]\x1b[2J;" in run("fit", *FIT).stdout


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kblp", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imported
    assert not {"numpy", "rich"}.intersection(imported)


def test_every_public_name_loads():
    assert sorted(kblp._MODULES) == sorted(kblp.__all__)
    assert all(getattr(kblp, name).__name__.endswith(name) for name in kblp.__all__)
