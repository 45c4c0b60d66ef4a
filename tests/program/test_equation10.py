"""The exported LP is equation 10."""

import numpy as np
import pytest
from scipy.optimize import linprog

import kblp
from tests.cases import literal_objective, random_problem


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
