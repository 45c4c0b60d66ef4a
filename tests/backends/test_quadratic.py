from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from kblp_backends import InputError, MpsWarning, get_backend, read_solution_file
from tests.backends.outside import solve_outside
from tests.backends.programs import (
    INFEASIBLE,
    clarabel_optimum,
    inf,
    kernel_least_squares,
    program,
    random_program,
)
from tests.solvers import GENERAL, require


def random_quadratic(seed):
    root = np.random.default_rng(seed).integers(-2, 3, size=(6, 18))
    return replace(random_program(seed), Q=sparse.csr_array(root.T @ root / 4))


@pytest.mark.parametrize("work", [inf, 0], ids=["here", "in a child"])
def test_a_solution_by_hand(work, monkeypatch):
    monkeypatch.setattr("kblp_backends._highs.ACTIVE_SET_WORK", work)
    Q = sparse.csr_array([[2, 1], [1, 4]])
    lp = program([0, 0], [1, 1], [(4, inf)], [(-inf, inf)] * 2, Q=Q)
    solution = get_backend("highs").solve(lp)
    assert_allclose(solution.x, [3, 1])
    assert_allclose(solution.duals, [7])
    assert lp.objective(solution.x) == pytest.approx(14)


@pytest.mark.parametrize("mu", [0.05, 0.5, 4])
@pytest.mark.parametrize(("C", "nu"), [(1, 1e2), (1e2, 1e4), (1e4, 1e6)])
def test_kernel_programs_reach_clarabels_optimum(mu, C, nu):
    lp = kernel_least_squares(0, mu=mu, C=C, nu=nu)
    found = lp.objective(get_backend("highs").solve(lp).x)
    assert found == pytest.approx(clarabel_optimum(lp), rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_segments_agree_with_the_active_set_method(seed):
    curvature = np.random.default_rng(seed).choice([0, 0.01, 1, 100], size=18)
    lp, highs = replace(random_program(seed), Q=sparse.diags_array(curvature)), get_backend("highs")
    exact = highs.solve(lp, options={"solver": "qpasm"})
    assert highs.solve(lp, options={"solver": "qpasm", "qp_iteration_limit": 1}).x is None
    found = highs.solve(lp, options={"qp_iteration_limit": 1})
    assert lp.objective(found.x) == pytest.approx(lp.objective(exact.x), rel=1e-10)
    assert_allclose(found.duals, exact.duals, atol=1e-4)


@pytest.mark.parametrize(
    ("lp", "status"),
    [
        (INFEASIBLE, "infeasible"),
        (program([0, -1], [1, 1], [(0, inf)], [(0, inf)] * 2), "unbounded"),
    ],
)
def test_a_program_without_an_optimum_says_so(lp, status):
    solution = get_backend("highs").solve(replace(lp, Q=sparse.diags_array([1.0, 0.0])))
    assert (solution.status.value, solution.x) == (status, None)


def test_a_large_variable_is_not_shrunk():
    # With HiGHS's own regularisation, the second variable stops at 1e4.
    Q = sparse.diags_array([1.0, 0.0])
    lp = program([-1, -1e-3], [1, 1], [(0, inf)], [(0, 9), (0, 1e6)], Q=Q)
    assert_allclose(get_backend("highs").solve(lp).x, [1, 1e6])


@pytest.mark.parametrize("seed", range(3))
def test_highs_reads_the_file_back_to_the_same_optimum(seed, tmp_path):
    lp = random_quadratic(seed)
    path = solve_outside("highs", lp, tmp_path)
    best = pytest.approx(clarabel_optimum(lp), rel=1e-6)
    assert lp.objective(read_solution_file(path, lp).x) == best
    assert lp.objective(get_backend("highs").solve(lp).x) == best
    with pytest.raises(InputError, match="states an objective"):
        read_solution_file(path, replace(lp, Q=None))


@pytest.mark.parametrize("name", GENERAL)
def test_a_back_end_solves_it_or_names_one_that_can(name):
    backend, lp = require(name), random_quadratic(0)
    if backend.quadratic:
        best = lp.objective(require("highs").solve(lp).x) if name == "clarabel" else None
        wanted = pytest.approx(best or clarabel_optimum(lp), rel=1e-6)
        assert lp.objective(backend.solve(lp).x) == wanted
    else:
        with pytest.raises(InputError, match=f'{name}.*quadratic.*"highs"'):
            backend.solve(lp)


@pytest.mark.parametrize("form", ["to_linprog", "to_equality_form"])
def test_linear_forms_refuse_it(form):
    with pytest.raises(InputError, match=r'quadratic.*"highs"'):
        getattr(random_quadratic(0), form)()


@pytest.mark.parametrize(
    ("Q", "words"),
    [
        (np.eye(2), "sparse"),
        (sparse.eye_array(3), "shape"),
        (sparse.csr_array([[1, 1], [0, 1]]), "symmetric"),
        (sparse.diags_array([1.0, -1.0]), r"Q\[1, 1\] is negative"),
        (sparse.diags_array([1.0, np.nan]), "finite"),
    ],
)
def test_a_bad_matrix_is_refused(Q, words):
    with pytest.raises(InputError, match=words):
        program([1, 1], [1, 1], [(0, 1)], [(0, 1)] * 2, Q=Q)


def test_a_matrix_of_zeros_leaves_the_program_linear():
    assert replace(random_program(0), Q=sparse.diags_array(np.zeros(18))).Q is None


@pytest.mark.parametrize(("curvature", "words"), [(1e-10, "reads it as 0"), (1e15, "refuses")])
def test_export_warns_of_a_misread_curvature(curvature, words, tmp_path):
    lp = program([1], [1], [(0, 1)], [(0, 1)], Q=sparse.diags_array([curvature]))
    with pytest.warns(MpsWarning, match=words):
        lp.write_mps(tmp_path / "a.mps")
