"""What every registered back end must do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kblp_backends import Backend, InputError, Status
from tests.backends.programs import (
    INFEASIBLE,
    UNBOUNDED,
    assert_optimal,
    errors,
    flat_kernel,
    hyperboloid,
    inf,
    program,
    random_program,
    slow_program,
    tower,
)
from tests.solvers import GENERAL, require

# For each back end: options that choose another algorithm, and a real option with a bad value.
OPTIONS = {
    "highs": ({"solver": "simplex"}, {"solver": "guess"}),
    "scipy": ({"method": "highs-ds"}, {"primal_feasibility_tolerance": "tight"}),
    "glpk": ({"primal": True, "flip": False}, {"tmlim": "soon"}),
    "cbc": ({"primalSimplex": True, "primalTolerance": 1e-8}, {"scaling": "guess"}),
    "clarabel": ({"direct_solve_method": "qdldl"}, {"direct_solve_method": "guess"}),
    "pyomo:highs": ({"solver": "simplex"}, {"solver": "guess"}),
    "pyomo:scip": ({"lp/initalgorithm": "p"}, {"lp/scaling": 7}),
}
# Options that keep the solver from reaching the optimum, and so must have arrived.
CRIPPLING = {
    "highs": {"solver": "simplex", "simplex_iteration_limit": 1},
    "scipy": {"maxiter": 1},
    "glpk": {"check": True},
    "cbc": {"maxIterations": 1},
    "clarabel": {"max_iter": 1},
    "pyomo:highs": {"solver": "simplex", "simplex_iteration_limit": 1},
    "pyomo:scip": {"limits/nodes": 0},
}
# What some back ends cannot do. Each is asserted, so that the manual's table of them stays true.
WITHOUT_DUALS = {"pyomo:scip"}
REFUSES_HUGE_COSTS = {"cbc": "without the costs", "pyomo:scip": "did not exit normally"}
REFUSES_HUGE_ENTRIES = {
    "highs": "an entry reaches 1e15",
    "scipy": "Model error",
    "pyomo:highs": "1e+15",
}


@pytest.fixture(params=[*GENERAL, "glpk direct", "cbc direct"])
def backend(request, monkeypatch):
    name, _, route = request.param.partition(" ")
    if route:
        monkeypatch.setattr("kblp_backends._command_line.PYOMO_ENTRIES", 0)
    return require(name)


def assert_duals(backend, solution, wanted):
    if backend.name in WITHOUT_DUALS:
        assert (solution.duals, backend.form) == (None, "primal")
    else:
        assert_allclose(solution.duals, wanted, atol=1e-11)


def solved(backend, lp, **arguments):
    """Solve. Any optimal duals certify any optimal point, so HiGHS can supply missing ones."""
    solution = backend.solve(lp, **arguments)
    if backend.name in WITHOUT_DUALS:
        return replace(solution, duals=require("highs").solve(lp).duals)
    return solution


def test_describes_itself(backend):
    assert isinstance(backend, Backend)
    assert backend.form in ("primal", "dual")
    assert backend.version()[0].isdigit()
    assert type(require(backend.name)) is type(backend)


def test_values_and_dual_signs(backend, capfd):
    rows = [(1, inf), (-inf, 2), (-3, -3), (1, 4), (1, 4), (-5, 5)]
    A = np.vstack([np.eye(5), [1, 0, 0, 0, 0]])
    solution = backend.solve(program([2, -3, 5, 7, -11], A, rows, [(-inf, inf)] * 5))
    assert solution.status is Status.OPTIMAL
    assert_allclose(solution.x, [1, 2, -3, 1, 4])
    assert_duals(backend, solution, [2, -3, 5, 7, -11, 0])
    assert "optimal" in solution.message.lower()
    assert solution.seconds.keys() == {"hand-over", "solve"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("lp", "status"),
    [
        (INFEASIBLE, Status.INFEASIBLE),
        (UNBOUNDED, Status.UNBOUNDED),
        (program([1], [[1], [0]], [(0, 1), (1, 2)], [(0, 1)]), Status.INFEASIBLE),
        (program([-1], [], [], [(0, inf)]), Status.UNBOUNDED),
    ],
    ids=["infeasible", "unbounded", "impossible empty row", "unbounded with no rows"],
)
def test_no_optimum_gives_no_values(backend, lp, status):
    solution = backend.solve(lp)
    assert (solution.status, solution.x, solution.duals) == (status, None, None)
    assert solution.message


@pytest.mark.parametrize(
    "lp",
    [
        program([1], [[0], [0], [1]], [(-1, inf), (0, 0), (2, inf)], [(0, inf)]),
        program([1], [[1], [1]], [(-inf, inf), (-2, inf)], [(-inf, inf)]),
        program([0, 1, 0], [[0, 1, 0]], [(1, inf)], [(2, 3), (0, inf), (-inf, -4)]),
        program([0, 0], [[1, 1]], [(1, 1)], [(0, 1)] * 2),
        program([1, -1], [], [], [(-2, 3)] * 2),
    ],
    ids=["empty rows", "free row and variable", "unused columns", "no cost", "no rows"],
)
def test_degenerate_shapes(backend, lp):
    assert_optimal(lp, solved(backend, lp))


def test_a_free_row_leaves_the_others_their_bounds(backend):
    solution = backend.solve(program([-1], [1, 1, 1], [(-inf, inf), (1, 2), (-inf, 5)], [(0, 9)]))
    assert_allclose(solution.x, [2])
    assert_duals(backend, solution, [0, -1, 0])


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_are_solved_to_full_precision(backend, seed):
    lp = random_program(seed)
    solution = solved(backend, lp)
    assert_optimal(lp, solution, 1e-10)
    assert lp.c @ solution.x == pytest.approx(lp.c @ require("highs").solve(lp).x, rel=1e-10)


@pytest.mark.parametrize("nu", [1e3, 1e6])
def test_kernel_program_has_no_duality_gap(backend, nu):
    lp = tower(8, 14, nu=nu)
    violation, gap = errors(lp, solved(backend, lp))
    assert gap <= 1e-9
    # HiGHS drops entries up to 1e-12, and each multiplies a variable as large as nu.
    assert violation <= 1e-11 * nu


def test_hyperboloid_reaches_the_reference_objective(backend):
    lp = hyperboloid()
    solution = solved(backend, lp)
    assert_optimal(lp, solution, 1e-7)
    assert -25 * lp.c @ solution.x == pytest.approx(39127.1062, rel=1e-6)


def test_nearly_constant_kernel_with_wide_boxes(backend):
    lp = flat_kernel(4)  # With their usual tolerances, GLPK and CBC leave a gap of 1e-3.
    solution = solved(backend, lp)
    if backend.name == "clarabel":  # which stalls, and says so; the boxes magnify its duals' error
        assert "AlmostSolved" in solution.message
        solution = replace(solution, duals=require("highs").solve(lp).duals)
    assert errors(lp, solution)[1] <= 1e-6


def test_entries_near_underflow(backend):
    lp = program([1, 1, 1], [[5e-324, 1e-300, 1]], [(2, 3)], [(0, 9)] * 3)
    assert_optimal(lp, solved(backend, lp))


def with_cost(cost):
    return program([cost, 1], [[1, 1]], [(2, inf)], [(0, 9), (0, 1)])


def with_entry(entry):
    return program([1], [[entry]], [(entry, inf)], [(0, inf)])


@pytest.mark.parametrize("lp", [with_cost(1e15), with_entry(1e14)], ids=["cost", "entry"])
def test_large_numbers_are_solved(backend, lp):
    assert backend.solve(lp).x == pytest.approx(np.ones(len(lp.c)))


def test_huge_cost_is_not_called_infeasible(backend):
    solution = backend.solve(with_cost(1e20))
    if backend.name in REFUSES_HUGE_COSTS and solution.status is Status.FAILED:  # by its version
        assert REFUSES_HUGE_COSTS[backend.name] in solution.message
    else:
        assert solution.x == pytest.approx([1, 1])


def test_huge_entry_is_solved_unless_highs_refuses_it(backend):
    solution = backend.solve(with_entry(1e16))
    if backend.name in REFUSES_HUGE_ENTRIES:
        assert solution.status is Status.FAILED
        assert REFUSES_HUGE_ENTRIES[backend.name] in solution.message
    else:
        assert solution.x == pytest.approx([1])


def test_solving_again_and_from_threads_changes_nothing(backend):
    programs = [random_program(seed) for seed in range(4)]
    alone = [backend.solve(lp) for lp in programs]
    with ThreadPoolExecutor(4) as pool:
        for first, second in zip(alone, pool.map(backend.solve, programs), strict=True):
            assert_allclose(second.x, first.x, rtol=0, atol=0)


def test_time_limit(backend):
    solution = backend.solve(slow_program(), time_limit=0.05)
    assert (solution.status, solution.x) == (Status.TIME_LIMIT, None)


@pytest.mark.parametrize("limit", [60, np.float32(60.5), 1e30, inf])
def test_ample_time_limit(backend, limit):
    assert backend.solve(random_program(0), time_limit=limit).status is Status.OPTIMAL


@pytest.mark.parametrize("limit", [-1, np.nan, "1"])
def test_bad_time_limit(backend, limit):
    with pytest.raises(InputError, match="time_limit"):
        backend.solve(UNBOUNDED, time_limit=limit)


def test_options_reach_the_solver(backend):
    lp = random_program(0)
    assert_optimal(lp, solved(backend, lp, options=OPTIONS[backend.name][0]))
    assert backend.solve(lp, options=CRIPPLING[backend.name]).status is Status.FAILED


def test_bad_options_are_refused(backend):
    with pytest.raises(InputError, match="tolerence"):
        backend.solve(UNBOUNDED, options={"tolerence": 1e-9})
    for options in (OPTIONS[backend.name][1], ["presolve"]):
        with pytest.raises(InputError, match="options"):
            backend.solve(UNBOUNDED, options=options)


@pytest.mark.parametrize("option", ["infinite_cost", "small_matrix_value"])
def test_options_override_the_settings_that_scipy_passes_on(option):
    lp, scipy = program([1, 1e16], [[1e-5, 1]], [(1, inf)], [(0, 1e3), (0, 1)]), require("scipy")
    assert scipy.solve(lp).x == pytest.approx([1e3, 0.99])
    value = {"infinite_cost": 1e15, "small_matrix_value": 1e-3}[option]
    assert scipy.solve(lp, options={option: value}).x != pytest.approx([1e3, 0.99])


def test_scipy_gives_the_same_answer_in_a_child_process(monkeypatch):
    lp, scipy = random_program(0), require("scipy")
    here = scipy.solve(lp)
    monkeypatch.setattr("kblp_backends._process.IN_PROCESS_WORK", 0)
    there = scipy.solve(lp, options={"disp": True})
    assert_allclose(there.x, here.x)
    assert_allclose(there.duals, here.duals)
