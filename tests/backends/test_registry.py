import subprocess
import sys

import numpy as np
import pytest

import kblp
from kblp_backends import (
    BackendUnavailable,
    InputError,
    Status,
    available_backends,
    describe_backends,
    get_backend,
)
from tests.backends.programs import UNBOUNDED
from tests.solvers import require


def test_import_loads_no_solver():
    code = "import sys, kblp_backends; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"highspy", "pyomo", "scipy.optimize", "kblp"} & set(loaded)


def test_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match="highs, scipy, glpk, cbc"):
        get_backend("gurobi")


@pytest.mark.parametrize("name", [*kblp.available_backends(), "pyomo:highs"])
def test_every_listed_name_gives_a_back_end_for_fits(name):
    problem = kblp.Problem(np.arange(4.0), [0, 1, 0, 2], kernel=kblp.Gaussian(1), C=10)
    model = problem.solve(kblp.get_backend(name))
    assert (model.report.backend, model.report.status) == (name, "optimal")


def test_the_interior_method_sends_a_general_program_to_highs():
    with pytest.raises(InputError, match=r'get_backend\("highs"'):
        kblp.get_backend("interior").solve(UNBOUNDED)


def test_missing_program_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert available_backends() == ["highs", "scipy", "clarabel"]
    assert [info.name for info in describe_backends() if info.version is None] == ["glpk", "cbc"]
    with pytest.raises(BackendUnavailable, match="glpk-utils"):
        get_backend("glpk")

    monkeypatch.delenv("KBLP_REQUIRE_SOLVERS", raising=False)
    with pytest.raises(pytest.skip.Exception, match="coinor-cbc"):
        require("cbc")
    monkeypatch.setenv("KBLP_REQUIRE_SOLVERS", "1")
    with pytest.raises(pytest.fail.Exception, match="coinor-cbc"):
        require("cbc")


def test_missing_package_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "highspy", None)
    monkeypatch.delitem(sys.modules, "kblp_backends._highs", raising=False)
    with pytest.raises(BackendUnavailable, match="pip install highspy"):
        get_backend("highs")


@pytest.mark.parametrize(("name", "program"), [("glpk", "glpsol"), ("cbc", "cbc")])
def test_a_crash_is_a_failure_with_the_last_words(name, program, monkeypatch, tmp_path):
    (tmp_path / program).write_text("#!/bin/sh\necho out of memory\nexit 134\n")
    (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    solution = get_backend(name).solve(UNBOUNDED)
    assert (solution.status, solution.message) == (Status.FAILED, "out of memory (exit code 134)")
