"""`bench`, and the way through an outside solver."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kblp
from tests.backends.outside import COMMANDS
from tests.solvers import require

AGE = np.arange(1.0, 13)
DATA = pd.DataFrame({"age": AGE, "y": np.tanh(AGE / 4) + 0.1 * np.sin(3 * AGE)})
TUNED = ("data.csv", "--target", "y", "--rule", "increasing(age)")
FIT = (*TUNED, "--C", "10", "--gamma", "0.5")
TWO = ("--backend", "interior", "--backend", "highs")


@pytest.fixture(autouse=True)
def data(folder):
    DATA.to_csv("data.csv", index=False)


def test_the_tower_is_the_default(run):
    result = run("bench", "--mesh", "100", *TWO, "-o", "t.csv", "--plot", "t.png")
    table = pd.read_csv("t.csv")
    assert table.objective.tolist() == pytest.approx([1705.51158] * 2)  # as linprog has it
    assert "tower 100  highs" in result.stdout
    assert "2/2 tower 100, highs: optimal" in result.stderr
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")


def test_a_table_is_fitted_on_each_mesh(run):
    for _ in range(2):  # its own file may be replaced
        run("bench", *FIT, "--mesh", "300, 20", "--backend", "interior,pyomo:mosek", "-o", "t.csv")
    table = pd.read_csv("t.csv")
    assert table.points.tolist() == [20, 20, 300, 300]
    assert table.status.tolist() == ["optimal", "unavailable"] * 2
    everywhere = kblp.KnowledgeRegressor("increasing(age)", C=10, gamma=0.5).fit(
        DATA[["age"]], DATA.y
    )
    assert table.objective[2] == pytest.approx(everywhere.model_.objective, rel=1e-3)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("bench --mesh 0", "--mesh must be"),
        ("bench --mesh 1,000", "--mesh must be"),
        ("bench --mesh many", "--mesh must be"),
        ("bench --mesh 1e15", "memory"),
        ("bench --backend gurobi", "Try 'pyomo:gurobi'"),
        ("bench --time-limit 0", "time_limit"),
        ("bench --rule 'f >= 0'", "else give DATA"),
        ("bench -o data.csv", "would be lost"),
        ("bench data.csv --target y --mesh 10", "needs a --rule"),
        ("fit data.csv --target y --solution data.csv", "not a solution"),
        ("fit data.csv --target y --solution none.sol", "none.sol"),
        ("fit data.csv --target y --solution a.sol --model gam", "--model kernel"),
        ("export data.csv --target y --dual --model gam -o p.mps", "--model kernel"),
    ],
)
def test_mistakes(run, command, words):
    assert words in run(*shlex.split(command), code=2).stderr


@pytest.mark.parametrize(
    ("solver", "options"), [("glpk dual", FIT), ("cbc dual", FIT), ("scip", FIT), ("glpk", TUNED)]
)
def test_the_round_trip(run, solver, options):
    require("pyomo:scip" if solver == "scip" else solver.split()[0])
    run("export", *options, *["--dual"] * solver.endswith("dual"), "-o", "p.mps")
    subprocess.run(shlex.split(COMMANDS[solver].format(mps="p.mps")), check=True)
    assert "solution file" in run("fit", *options, "--solution", "answer", "-o", "m.json").stdout
    run("fit", *options, "--model", "kernel", "-o", "own.json")
    model, own = kblp.load("m.json"), kblp.load("own.json")
    assert (model.report.status, model._fit.target_name) == ("optimal", "y")
    assert model.predict(AGE) == pytest.approx(own.predict(AGE), abs=1e-4)
    other = run("fit", *TUNED, "--C", "3", "--gamma", "2", "--solution", "answer", code=2)
    assert "answer" in other.stderr


def test_a_solver_that_pyomo_knows(run):
    assert "back end pyomo:highs" in run("fit", *FIT, "--backend", "pyomo:highs").stdout
