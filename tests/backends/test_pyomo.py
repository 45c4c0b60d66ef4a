"""What is particular to the solvers that Pyomo drives. The conformance suite runs on them too."""

import numpy as np
import pytest

import kblp
from kblp_backends import BackendUnavailable, InputError, Status, get_backend
from tests.backends.programs import INFEASIBLE, assert_optimal, random_program
from tests.cases import literal_objective, random_problem
from tests.solvers import require


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("pyomo:nosuch", InputError, "knows no solver 'nosuch'.*install"),
        ("pyomo:Gurobi", InputError, "Did you mean 'pyomo:gurobi'"),
        ("pyomo:", InputError, "pyomo:NAME"),
        ("scip", InputError, "Try 'pyomo:scip'"),
        ("pyomo:mosek", BackendUnavailable, "pip install mosek"),
        ("pyomo:asl:nosuch", BackendUnavailable, "on the PATH"),
    ],
)
def test_an_unknown_or_missing_solver_says_what_to_do(name, error, words, capfd):
    with pytest.raises(error, match=words):
        get_backend(name)
    assert capfd.readouterr() == ("", "")


def test_a_name_does_not_run_a_program_of_that_name(tmp_path, monkeypatch):
    (tmp_path / "mine").write_text(f"#!/bin/sh\n: >{tmp_path}/ran\n")
    (tmp_path / "mine").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="pyomo:asl:PROGRAM"):
        get_backend("pyomo:mine")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "name", ["pyomo:highs", "pyomo:appsi_highs", "pyomo:scip", "pyomo:glpk", "pyomo:cbc"]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_reaches_the_textbook_optimum(name, seed):
    problem, literal = random_problem(seed, mesh_size=25)
    model = problem.solve(require(name))
    assert (model.report.backend, model.report.status) == (name, "optimal")
    assert model.objective == pytest.approx(literal_objective(**literal), rel=1e-6)


def test_infeasible_is_not_called_unbounded_as_pyomo_does_for_glpk():
    assert require("pyomo:glpk").solve(INFEASIBLE).status is Status.INFEASIBLE


@pytest.mark.parametrize("name", ["pyomo:highs", "clarabel"])
def test_an_export_with_a_kernel_that_does_not_pickle_goes_to_a_child(name, monkeypatch):
    monkeypatch.setattr("kblp_backends._process.IN_PROCESS_WORK", 0)
    lp = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=lambda X, Y: np.exp(X @ Y.T)).to_lp()
    assert_optimal(lp, require(name).solve(lp))


def test_nothing_is_left_in_the_temporary_folder_after_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    found = require("pyomo:scip").solve(random_program(0), options={"limits/nodes": 0})
    assert (found.status, list(tmp_path.iterdir())) == (Status.FAILED, [])
