"""`compare` gives a row for every pair, whatever becomes of it."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kblp
from kblp._comparison.picture import figure_of
from tests.cases import BOX, cap, grid, literal_objective, on_tower_data, tower


def capped(n):
    return on_tower_data(kblp.Knowledge(lower=cap, upper=9, mesh=kblp.Grid(BOX, n), nu=100), n=5)


class Own:
    def __init__(self, name, solve):
        self.name = name
        self.solve = solve


def crash(lp, **_):
    raise RuntimeError("no licence")


def dawdle(lp, time_limit, **_):
    time.sleep(time_limit)
    return kblp.Solution(kblp.Status.TIME_LIMIT)


def cut_corners(lp, **_):
    lp.c[lp.columns["a"]] *= 50
    return kblp.get_backend("highs").solve(replace(lp))


def test_a_row_for_each_case_and_back_end(capsys):
    table = kblp.compare({"coarse": capped(4), 7: capped(7)})
    names = kblp.available_backends()
    assert list(table) == ["case", "backend", "points", "seconds", "objective", "gap", "status"]
    assert table.case.tolist() == ["coarse"] * len(names) + [7] * len(names)
    assert table.backend.tolist() == names * 2
    assert table.points.unique().tolist() == [16, 49]
    assert set(table.status) == {"optimal"}
    sides = [(1, grid(7), cap(grid(7)), None, 100), (-1, grid(7), np.full(49, 9), None, 100)]
    best = literal_objective(grid(5), tower(grid(5)).clip(max=2), kblp.Gaussian(1), 10, sides)
    assert table.objective[table.case == 7].tolist() == pytest.approx([best] * len(names))
    assert capsys.readouterr().err.count("optimal in") == len(table)


def test_a_failure_is_a_row(capsys):
    backends = ["interior", Own("crash", crash), Own("slow", dawdle), "pyomo:mosek"]
    table = kblp.compare(capped(4), backends, time_limit=0.5, progress=False)
    assert table.status.tolist() == ["optimal", "failed", "time limit", "unavailable"]
    assert table.objective.isna().tolist() == [False, True, True, True]
    assert table.attrs["reasons"][1] == "no licence"
    assert capsys.readouterr() == ("", "")


def test_a_problem_that_a_back_end_cannot_take_is_a_row():
    problems = {
        "squares": capped(4).replace(loss="squared"),
        "clash": capped(4).replace(knowledge=["f >= 1", "f <= 0"]),
    }
    table = kblp.compare(problems, ["interior", "scipy"], progress=False)
    assert table.status.tolist() == ["optimal", "failed", "infeasible", "infeasible"]


def test_objectives_that_disagree_are_named():
    with pytest.warns(kblp.AccuracyWarning, match=r"'a' disagree: interior .*lazy .*inaccurate"):
        kblp.compare({"a": capped(4)}, ["interior", Own("lazy", cut_corners)], progress=False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"problems": {}}, "problems must be"),
        ({"problems": [capped(4)]}, "problems must be"),
        ({"backends": []}, "backends is empty"),
        ({"backends": ["highs", "hihgs"]}, "'hihgs'"),
        ({"time_limit": 0}, "time_limit"),
        ({"plot": "times.csv"}, "plot must be"),
        ({"plot": "no/such/folder.png"}, "no folder"),
    ],
)
def test_a_mistake_is_refused_before_any_solve(arguments, words, capsys):
    with pytest.raises(kblp.InputError, match=words):
        kblp.compare(**{"problems": capped(4)} | arguments)
    assert not capsys.readouterr().err


def test_the_picture_shows_labels_as_they_are(tmp_path):
    problems = {r"$\bad{$": capped(4), "_other": capped(4)}
    table = kblp.compare(problems, ["interior", Own("$x^^$", crash)], plot=tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    figure = figure_of(table)
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == [*problems]
    keys = [text.get_text() for text in figure.legends[0].get_texts()]
    assert keys == ["interior", "$x^^$ (no answer to 2 of 2)"]


def test_the_picture_draws_time_against_size():
    rows = [("b", "x", 900, 8.0, "time limit"), ("a", "x", 100, 2.0, "optimal")]
    table = pd.DataFrame(rows, columns=["case", "backend", "points", "seconds", "status"])
    lines = figure_of(table).axes[0].lines
    marks = {line.get_marker(): line.get_xydata().tolist() for line in lines[2:]}
    assert marks == {"o": [[100, 2]], "^": [[900, 8]]}
