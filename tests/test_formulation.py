"""The exported LP is equation 10, and outside solvers' answers to it come back."""

import subprocess

import highspy
import numpy as np
import pytest
from scipy.optimize import linprog

import kblp
from tests.cases import BOX, cap, is_tower, literal_objective, on_tower_data, random_problem
from tests.solvers import require


def test_the_blocks_are_those_of_the_paper():
    X, y, mesh = np.array([[0.0], [1.0]]), np.array([3.0, 5.0]), np.array([[0.5], [2.0], [9.0]])
    above = kblp.Knowledge(lower=lambda P: P[:, 0], where=lambda P: P - 4, mesh=mesh, nu=7)
    lp = kblp.Problem(X, y, kernel=kblp.Gaussian(1), C=2, knowledge=[above]).to_lp()
    assert set(lp.rows) == {"data", "slack", "knowledge"}
    assert set(lp.columns) == {"alpha", "b", "s", "a", "v", "z"}
    knowledge = lp.A.toarray()[lp.rows["knowledge"]]
    assert knowledge[:, lp.columns["alpha"]] == pytest.approx(np.exp(-((mesh[:2] - X.T) ** 2)))
    assert knowledge[:, lp.columns["v"]].ravel().tolist() == [-3.5, -2]
    assert knowledge[:, lp.columns["z"]].tolist() == np.eye(2).tolist()
    assert lp.row_lower[lp.rows["knowledge"]].tolist() == [0.5, 2]
    for name, cost, lower in [
        ("alpha", 0, -np.inf),
        ("b", 0, -np.inf),
        ("s", 2, 0),
        ("a", 1, 0),
        ("v", 0, 0),
        ("z", 7, 0),
    ]:
        assert set(lp.c[lp.columns[name]]) == {cost}
        assert set(lp.col_lower[lp.columns[name]]) == {lower}


@pytest.mark.parametrize("seed", range(15))
def test_every_form_has_the_same_optimum(seed):
    problem, literal = random_problem(seed, mesh_size=25)
    optimum = pytest.approx(literal_objective(**literal), rel=1e-6)
    primal, equality = problem.to_lp(), problem.to_lp().to_equality_form()
    assert linprog(**primal.to_linprog()).fun == optimum
    assert -linprog(**problem.to_lp("dual").to_linprog()).fun == optimum
    assert (
        primal.c @ equality.recover(linprog(equality.c, A_eq=equality.A, b_eq=equality.b).x)
        == optimum
    )


def test_the_linear_term_and_weights_are_exported():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20, 2)), rng.integers(0, 3, 20)
    problem = kblp.Problem(
        X,
        X @ [3, -2] + np.cos(X[:, 0]),
        kernel=kblp.Gaussian(1),
        sample_weight=weights,
        linear=True,
    )
    lp, model = problem.to_lp(), problem.solve()
    result = linprog(**lp.to_linprog())
    assert result.fun == pytest.approx(model.objective, rel=1e-6)
    assert result.x[lp.columns["w"]] == pytest.approx(model.w, abs=1e-5)


def test_an_lp_too_large_is_refused_with_its_size():
    X = np.linspace(0, 1, 100_000)
    problem = kblp.Problem(X, X, kernel=kblp.Gaussian(1))
    with pytest.raises(kblp.InputError, match=r"200,000 rows.*32-bit"):
        problem.to_lp()
    X = np.linspace(0, 1, 1_000_000)
    with pytest.raises(kblp.InputError, match="GB of memory"):
        kblp.Problem(X, X, kernel=kblp.Gaussian(1)).solve(method="direct")


def solve_outside(solver, problem, folder):
    require(solver)
    mps, out = folder / "problem.mps", folder / "problem.sol"
    problem.to_lp().write_mps(mps)
    if solver == "highs":
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(mps))
        highs.run()
        highs.writeSolution(str(out), 0)
    else:
        glpk = ["glpsol", "--freemps", mps, "--nopresol", "--noscale", "-w", out]
        cbc = ["cbc", mps, "-scaling", "off", "-solve", "-solution", out]
        subprocess.run(glpk if solver == "glpk" else cbc, check=True, capture_output=True)
    return out


def capped(nu=1e6, **options):
    return on_tower_data(kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 12), nu=nu), n=7, **options)


def shaped():
    x = np.linspace(0, 3, 12)
    rules = ["increasing(x1)", "x1 <= 1 => f <= 0.5"]
    return kblp.Problem(x, np.sin(x), kernel=kblp.Gaussian(2), C=5, knowledge=rules)


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
@pytest.mark.parametrize(
    "make", [capped, lambda: capped(None), shaped, lambda: on_tower_data(is_tower(10, nu=30), n=6)]
)
def test_round_trip(solver, make, tmp_path):
    model = make().read_solution(solve_outside(solver, make(), tmp_path))
    assert model.objective == pytest.approx(make().solve().objective, rel=1e-6)
    assert model.gap <= 1e-6


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
@pytest.mark.parametrize(
    "other", [lambda: capped(mu=1.1), lambda: capped(scale=1.01), lambda: capped(nu=0.1), shaped]
)
def test_another_problems_solution_is_refused(solver, other, tmp_path):
    path = solve_outside(solver, other(), tmp_path)
    with pytest.raises(kblp.KblpError, match="problem.sol"):  # noqa: RUF043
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
