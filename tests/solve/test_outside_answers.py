"""What an export says of itself, and what comes back from an outside solver."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import kblp
from tests.backends.outside import solve_outside
from tests.cases import BOX, cap, is_tower, on_tower_data
from tests.solvers import require

SCAN = np.linspace(0, 1, 20_001)


def roots(wild):
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(60))
    y = np.sqrt(x) + 0.03 * rng.normal(size=60)
    y[30] = wild
    return x, y


@pytest.fixture(scope="module")
def disc():
    rng = np.random.default_rng(1)
    X = rng.uniform(-1.5, 1.5, (40, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * rng.normal(size=40)
    rules = ["a^2 + b^2 <= 1 => f >= sin(a)*b + 0.1", "b >= 0.5 => increasing(a)", "f <= 2.5"]
    problem = kblp.Problem(
        X, y, kernel=kblp.Gaussian(1), C=10, knowledge=rules, feature_names=["a", "b"]
    )
    return problem, problem.solve(), problem.to_lp()


def test_the_round_trip_through_glpsol(disc, tmp_path):
    require("glpk")
    problem, model, lp = disc
    lp.write_mps(tmp_path / "p.mps")
    command = ["glpsol", "--freemps", "p.mps", "--nopresol", "--noscale", "-w", "p.sol"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert problem.read_solution(tmp_path / "p.sol").objective == pytest.approx(model.objective)


def test_an_edited_program_gives_a_model():
    rule = kblp.rule("f <= 0.8", mesh=SCAN[::500])
    problem = kblp.Problem(*roots(0.7), kernel=kblp.Gaussian(8), C=10, knowledge=rule)
    model, lp = problem.solve(), problem.to_lp()
    row = sparse.csr_array(np.eye(1, len(lp.c), lp.columns["b"].start))
    bounds = {key: np.append(getattr(lp, key), model.b + 1) for key in ("row_lower", "row_upper")}
    edited = replace(lp, A=sparse.vstack([lp.A, row]), **bounds)
    solution = kblp.get_backend("highs").solve(edited)
    with pytest.warns(kblp.AccuracyWarning, match="gap"):
        assert problem.read_solution(solution.x).b == pytest.approx(model.b + 1)
    own = problem.read_solution(solution, edited=True)
    assert own.objective == pytest.approx(lp.c @ solution.x)
    assert own.report.status != "optimal"


def test_the_export_says_where_each_rule_is(disc):
    _, model, lp = disc
    ceiling = lp.statements[2]
    assert (ceiling.name, ceiling.rows.stop) == ("f <= 2.5", lp.A.shape[0])
    assert (lp.row_lower[ceiling.rows] == -2.5).all()
    x = kblp.get_backend("highs").solve(lp).x
    assert -lp.A[ceiling.rows] @ x == pytest.approx(model.predict(ceiling.points), abs=1e-2)


def test_an_outside_answer_keeps_the_notes_on_a_huge_price():
    rules = [kblp.rule("f <= 1.5", mesh=[0, 1, 2], nu=1e20)]
    problem = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=kblp.Gaussian(1), C=10, knowledge=rules)
    lp = problem.to_lp()
    solution = kblp.get_backend("highs").solve(replace(lp, c=lp.c.clip(max=1e6)))
    assert problem.read_solution(solution).report.notes == problem.solve().report.notes != ()


def capped(nu=1e6, **options):
    return on_tower_data(kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 12), nu=nu), n=7, **options)


def shaped():
    x = np.linspace(0, 3, 12)
    rules = ["increasing(x1)", "x1 <= 1 => f <= 0.5"]
    return kblp.Problem(x, np.sin(x), kernel=kblp.Gaussian(2), C=5, knowledge=rules)


@pytest.mark.parametrize("solver", ["glpk", "cbc short", "highs", "scip"])
@pytest.mark.parametrize(
    "make", [capped, lambda: capped(None), shaped, lambda: on_tower_data(is_tower(10, nu=30), n=6)]
)
def test_round_trip(solver, make, tmp_path):
    model = make().read_solution(solve_outside(solver, make().to_lp(), tmp_path))
    assert model.objective == pytest.approx(make().solve().objective, rel=1e-6)
    assert model.gap <= 1e-6


@pytest.mark.parametrize("solver", ["glpk", "cbc short", "highs", "scip"])
@pytest.mark.parametrize(
    "other", [lambda: capped(mu=1.1), lambda: capped(scale=1.01), lambda: capped(nu=0.1), shaped]
)
def test_another_problems_solution_is_refused(solver, other, tmp_path):
    path = solve_outside(solver, other().to_lp(), tmp_path)
    with pytest.raises(kblp.KblpError, match=re.escape(str(path))):
        capped().read_solution(path)


def test_a_feasible_point_that_is_not_optimal_is_refused(tmp_path):
    problem = capped()
    lp, path = problem.to_lp(), tmp_path / "poor.sol"
    cost = lp.c.copy()
    lp.c[lp.columns["a"]] *= 8
    x = kblp.get_backend("highs").solve(lp).x
    lp.c[:] = cost
    names = [f"{name}_{k}" for name, at in lp.columns.items() for k in range(at.stop - at.start)]
    lines = [
        f"{k} {name} {value!r} 0"
        for k, (name, value) in enumerate(zip(names, x.tolist(), strict=True))
    ]
    path.write_text("\n".join([f"Optimal - objective value {cost @ x}", *lines, ""]))
    with pytest.raises(kblp.SolveError, match="is not optimal"):
        problem.read_solution(path)


def quadratic():
    return capped(nu=30).replace(loss="squared", penalty="l2")


def unrestricted():
    known = kblp.Knowledge(
        lower=cap, where=lambda P: P[:, 0], mesh=kblp.Grid(BOX, 8), restrict=False
    )
    return on_tower_data(replace(known, nu=100), n=6)


@pytest.mark.parametrize("solver", ["glpk dual", "cbc dual", "highs"])
@pytest.mark.parametrize(
    "make",
    [lambda: capped(None), shaped, unrestricted, lambda: on_tower_data(is_tower(10, nu=30), n=6)],
)
def test_round_trip_through_the_dual(solver, make, tmp_path):
    model = make().read_solution(solve_outside(solver, make().to_lp("dual"), tmp_path))
    assert model.objective == pytest.approx(make().solve().objective, rel=1e-6)
    assert model.report.status == "optimal"


@pytest.mark.parametrize("make", [capped, quadratic])
def test_a_solution_of_the_dual_in_memory(make):
    problem = make()
    solution = kblp.get_backend("clarabel").solve(problem.to_lp("dual"))
    assert problem.read_solution(solution).objective == pytest.approx(problem.solve().objective)
    with pytest.raises(kblp.InputError, match="only the primal may be edited"):
        problem.read_solution(solution, edited=True)


@pytest.mark.parametrize("solver", ["cbc short", "scip"])
def test_an_answer_to_the_dual_needs_its_duals(solver, tmp_path):
    with pytest.raises(kblp.InputError, match=r"answers the dual.*has none"):
        capped().read_solution(solve_outside(solver, capped().to_lp("dual"), tmp_path))


@pytest.mark.parametrize("solver", ["glpk dual", "cbc dual"])
@pytest.mark.parametrize("other", [lambda: capped(mu=1.1), lambda: capped(nu=0.1)])
def test_another_problems_dual_is_refused(solver, other, tmp_path):
    path = solve_outside(solver, other().to_lp("dual"), tmp_path)
    with pytest.raises(kblp.KblpError, match=re.escape(str(path))):
        capped().read_solution(path)


def test_scips_answer_to_a_quadratic_program(tmp_path):
    problem = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=kblp.Gaussian(1), C=10, loss="squared")
    model = problem.read_solution(solve_outside("scip", problem.to_lp(), tmp_path))
    assert model.objective == pytest.approx(problem.solve().objective)


def test_a_hard_rule_that_is_just_missed_names_the_tol_that_accepts_it(monkeypatch):
    monkeypatch.setattr("kblp._solve.exchange.polish_primal", lambda lp, w: w)  # it would mend this
    rule = kblp.rule("f <= 1.5", mesh=[1])
    problem = kblp.Problem([0, 1, 2], [0, 2, 1], kernel=kblp.Gaussian(1), C=10, knowledge=rule)
    lp = problem.to_lp()
    lp.row_lower[-1] -= 2e-5
    x = kblp.get_backend("highs").solve(lp).x.tolist()
    with pytest.raises(kblp.SolveError, match=r"'f <= 1.5' by a relative 2.4e-05.*tol=5e-05"):
        problem.read_solution(kblp.Solution(kblp.Status.OPTIMAL, x))
