"""What `fit` makes of a table, in each format."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kblp
from kblp._families import FAMILIES

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": RNG.uniform(0, 9, 30).round(2),
        "soil": RNG.choice(["clay", "NA", "wet\nsand"], 30),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, 30), unit="D"),
        "fed": RNG.random(30) < 0.5,
    }
)
DATA["y"] = (DATA.x + DATA.fed + RNG.normal(0, 0.3, 30)).round(2)
DATA.loc[2, "x"] = np.nan
FIT = ("--target", "y", "--interactions", "none")
WRITERS = {"t.xlsx": pd.DataFrame.to_excel, "t.parquet": pd.DataFrame.to_parquet}


@pytest.mark.parametrize("name", WRITERS)
def test_a_workbook_or_parquet_gives_the_fit_of_its_csv(run, name):
    DATA.to_csv("t.csv", index=False)
    WRITERS[name](DATA, name, index=False)
    assert run("fit", name, *FIT).stdout == run("fit", "t.csv", *FIT).stdout


def test_a_message_names_the_row_of_the_first_sheet(run):
    with pd.ExcelWriter("t.xlsx") as book:
        spoilt = DATA.assign(y=DATA.y.astype(object).mask(DATA.index == 20, "lost"))
        spoilt.to_excel(book, sheet_name="first", index=False, startrow=3)
        DATA.to_excel(book, sheet_name="second", index=False)
    assert "t.xlsx, line 25: column 'y' has 'lost'" in run("fit", "t.xlsx", *FIT, code=2).stderr


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_a_mistake(run, name):
    Path(name).write_text("x,y\n1,2\n")
    assert f"{name} cannot be read as" in run("fit", name, *FIT, code=2).stderr


@pytest.mark.parametrize(("name", "package"), [("t.xlsx", "openpyxl"), ("t.parquet", "pyarrow")])
def test_a_missing_package_is_named(run, monkeypatch, name, package):
    WRITERS[name](DATA, name)
    monkeypatch.setitem(sys.modules, package, None)
    assert f"pip install {package}" in run("fit", name, *FIT, code=2).stderr


@pytest.mark.parametrize("first", [0, 1])
def test_a_row_counter_is_refused(run, first):
    DATA.sort_values("y").assign(id=range(first, first + 30)).to_csv("t.csv", index=False)
    assert "'id' only counts the rows" in run("fit", "t.csv", *FIT, code=2).stderr
    assert "'id' only counts" in run("fit", "t.csv", *FIT, "--rule", "f >= 0", code=2).stderr


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("id,y", ()),
        ("id,x,y", ("--features", "id,x")),
        ("id,x,y", ("--rule", "increasing(ID)")),
        ("id,x,y", ("--domain", "id=0:40")),
    ],
)
def test_a_row_counter_that_is_named_or_alone_is_a_feature(run, columns, options):
    DATA.assign(id=range(30))[columns.split(",")].to_csv("t.csv", index=False)
    assert "y from id" in run("fit", "t.csv", *FIT, *options).stdout


@pytest.mark.parametrize("command", [("fit",), ("export", "-o", "p.mps"), ("score", "m.json")])
def test_several_targets_are_refused(run, command):
    targets = "--target", "a", "--target", "b", "--target", "y"
    assert "more than once" in run(*command, "t.csv", *targets, code=2).stderr


@pytest.mark.parametrize("name", ["soil", "day", "fed"])
def test_a_kernel_takes_only_numbers(run, name):
    DATA[[name, "y"]].to_csv("t.csv", index=False)
    message = run("fit", "t.csv", "--target", "y", "--C", "1", "--drop-missing", code=2).stderr
    assert f"column {name!r} holds text or dates" in message
    assert "--features, or use --model gam" in message


def test_a_fit_needs_a_target(run):
    assert "needs --target" in run("fit", "t.csv", code=2).stderr


def test_every_registered_family_is_listed_and_reaches_the_fit(run):
    DATA.assign(y=1 / (1 + DATA.y**2))[["x", "y"]].to_csv("t.csv", index=False)
    assert ", ".join(FAMILIES) in " ".join(run("fit", "--help").stdout.split())
    for name in FAMILIES:
        assert f"--family {name}" in run("fit", "t.csv", *FIT, "--family", name, "-o", "m").stdout
        assert kblp.load("m")._fit.family.name == name
