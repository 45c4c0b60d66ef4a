"""An export suits outside solvers in any units, and only their right answers come back."""

from dataclasses import replace

import numpy as np
import pytest

import kblp
from kblp_backends import read_solution_file
from tests.backends.outside import solve_outside

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, 30)
Y = np.sin(X) + 0.2 * RNG.normal(size=30)
MESH = np.linspace(0, 10, 25)
UNITS = [(1e11, 1), (1e-9, 1e-2), (1e8, 1e-5), (1e-9, 1e5), (1e11, 1e11)]


def problem_in(x_unit, y_unit, **settings):
    """Return one problem in any units, with rows that read values, slopes, bends and an area."""
    rules = [
        kblp.rule(f"f >= {-0.5 * y_unit}", mesh=x_unit * MESH),
        kblp.rule("increasing(x1)", mesh=x_unit * MESH[:7]),
        kblp.rule("concave(x1)", mesh=x_unit * MESH[15:], nu=0.5),
        f"integral(f, x1, 0, {5 * x_unit}) == {3 * x_unit * y_unit}",
    ]
    settings = {"kernel": kblp.Gaussian(4), "C": 10, "linear": True} | settings
    return kblp.Problem(x_unit * X, y_unit * Y, knowledge=rules, standardize=True, **settings)


def outside_optimum(solver, lp, folder):
    return lp.objective(read_solution_file(solve_outside(solver, lp, folder), lp).x)


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
@pytest.mark.parametrize(("x_unit", "y_unit"), UNITS)
def test_a_linear_program_has_its_optimum_in_any_units(solver, x_unit, y_unit, tmp_path):
    plain, problem = problem_in(1, 1).solve(), problem_in(x_unit, y_unit)
    dual = outside_optimum(solver, problem.to_lp("dual"), tmp_path)
    primal = outside_optimum(solver, problem.to_lp(), tmp_path)
    assert [primal / y_unit, -dual / y_unit] == pytest.approx([plain.objective] * 2, rel=1e-6)
    model = problem.read_solution(tmp_path / "answer")
    assert model.predict(x_unit * MESH) / y_unit == pytest.approx(plain.predict(MESH), abs=1e-5)
    prices = [s.shadow_price for s in plain.report.statements]
    found = [s.shadow_price for s in model.report.statements]
    assert found * x_unit ** np.array([0.0, -1, -2, 1]) == pytest.approx(prices, rel=1e-3)


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
def test_an_objective_below_the_solvers_tolerances_keeps_three_digits(solver, tmp_path):
    found = outside_optimum(solver, problem_in(1, 1e-9).to_lp(), tmp_path)
    assert found / 1e-9 == pytest.approx(problem_in(1, 1).solve().objective, rel=1e-3)


@pytest.mark.parametrize("solver", ["glpk tight", "cbc tight"])
def test_tighter_tolerances_give_such_an_objective_in_full(solver, tmp_path):
    problem = problem_in(1, 1e-9)
    model = problem.read_solution(solve_outside(solver, problem.to_lp(), tmp_path))
    assert model.objective / 1e-9 == pytest.approx(problem_in(1, 1).solve().objective, rel=1e-6)


@pytest.mark.parametrize("solver", ["glpk", "cbc short", "highs"])
@pytest.mark.parametrize("y_unit", [1e-4, 1e-2, 1e8])
def test_a_right_answer_is_accepted_when_y_is_small_or_large(solver, y_unit, tmp_path):
    problem = kblp.Problem(X, y_unit * Y, kernel=kblp.Gaussian(0.5), C=10, knowledge="f >= 0")
    model = problem.read_solution(solve_outside(solver, problem.to_lp(), tmp_path))
    assert model.report.status == "optimal"
    assert model.predict(np.linspace(0.1, 9, 5000)).min() >= -1e-6 * y_unit


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e11, 1), (1e-9, 1e-4), (1, 1e4)])
def test_a_quadratic_program_has_its_optimum_in_any_units(x_unit, y_unit, tmp_path):
    optimum = problem_in(1, 1, loss="squared").solve().objective
    problem = problem_in(x_unit, y_unit, loss="squared", C=10 / y_unit)
    for form, sign in (("primal", 1), ("dual", -1)):
        found = outside_optimum("highs", problem.to_lp(form), tmp_path)
        assert sign * found / y_unit == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e11, 1e-9), (1e-9, 1e3), (1, 1e11)])
def test_a_gam_has_its_optimum_in_any_units(x_unit, y_unit, tmp_path):
    gam = kblp.KnowledgeGAM(["increasing(x1)", f"f >= {y_unit}"])
    gam.fit(x_unit * X[:, None], y_unit * (Y + X / 3))
    found = outside_optimum("highs", gam.to_lp(), tmp_path)
    assert found == pytest.approx(gam.model_.objective, rel=1e-5)


@pytest.mark.parametrize(("x_unit", "y_unit"), UNITS)
def test_the_units_lead_back_to_the_users(x_unit, y_unit):
    problem = problem_in(x_unit, y_unit)
    lp, model = problem.to_lp(), problem.solve()
    x = kblp.get_backend("highs").solve(lp).x
    assert (x * lp.column_units)[lp.columns["b"]] / model.b == pytest.approx(1, rel=1e-5)
    slopes = lp.statements[1]
    found = (lp.A @ x * lp.row_units)[slopes.rows]
    wanted = model.derivative(slopes.points, "x1")
    assert found == pytest.approx(wanted, rel=0, abs=1e-5 * y_unit / x_unit)


@pytest.mark.parametrize("y_unit", [1e-2, 1, 1e4])
def test_coefficients_of_a_moderate_size_keep_the_users_units(y_unit):
    lp = problem_in(1e11, y_unit).to_lp()
    assert set(lp.column_units[: lp.columns["w"].stop]) == {1}


def with_cheap_coefficients(mesh=None):
    """Return a problem, and the answer to its export with other costs."""
    dose, response = [0.5, 1, 2, 3, 4, 6, 8], [0.12, 0.3, 0.26, 0.62, 0.8, 0.77, 1.04]
    rules = [kblp.rule("increasing(x1)", mesh=mesh), "0 <= f <= 1", "x1 == 0 => f == 0"]
    settings = {"kernel": kblp.Gaussian(0.2), "C": 10, "linear": True, "domain": [(0, 8)]}
    problem = kblp.Problem(dose, response, knowledge=rules[: 1 if mesh else 3], **settings)
    lp = problem.to_lp()
    costs = lp.c.copy()
    costs[lp.columns["a"]] *= 1e-3
    return problem, kblp.get_backend("highs").solve(replace(lp, c=costs))


def test_an_answer_that_slips_between_the_rows_is_refused():
    problem, answer = with_cheap_coefficients()
    with pytest.raises(kblp.SolveError, match=r"hard rule 'increasing\(x1\)' by .* at \(x1="):
        problem.read_solution(answer, edited=True)


def test_a_rule_with_a_mesh_of_its_own_need_hold_only_there():
    problem, answer = with_cheap_coefficients(kblp.Grid([(0, 8)], 5))
    model = problem.read_solution(answer, edited=True)
    assert model.verify()[0].status == "violated"
