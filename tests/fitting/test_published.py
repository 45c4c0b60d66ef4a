"""Problems whose answers are published, or known from another solver."""

import numpy as np
import pytest

import kblp
from tests.cases import BACKENDS, BOX, cap, grid, is_tower, on_tower_data, tower
from tests.solvers import require

T = np.arange(-5.0, 6.0)
DIAGONAL, ANTIDIAGONAL = np.column_stack([T, T]), np.column_stack([T, -T])


def product(X):
    return X[:, 0] * X[:, 1]


BELOW = kblp.Knowledge(upper=product, where=lambda X: product(X) - 1, mesh=ANTIDIAGONAL, nu=1e6)


def hyperboloid_error(model):
    points = grid(50, half_width=5)
    return np.abs(model.predict(points) - product(points)).mean()


@pytest.fixture(params=BACKENDS)
def backend(request):
    require(request.param)
    return request.param


def test_hyperboloid_without_knowledge(backend):
    model = kblp.Problem(DIAGONAL, T**2, kernel=kblp.Gaussian(0.361), C=145110).solve(backend)
    assert model.objective == pytest.approx(61.3151523, rel=1e-6)
    assert hyperboloid_error(model) == pytest.approx(4.95, abs=0.01)


def test_hyperboloid_with_knowledge(backend):
    problem = kblp.Problem(DIAGONAL, T**2, kernel=kblp.Gaussian(2**-10), C=1e4, knowledge=[BELOW])
    model = problem.solve(backend)
    assert model.objective == pytest.approx(39127.1062, rel=1e-6)
    assert hyperboloid_error(model) == pytest.approx(0.131, abs=0.001)
    assert (model.report.backend, model.report.status) == (backend, "optimal")


def test_a_quadratic_kernel_recovers_the_hyperboloid(backend):
    centers = np.vstack([DIAGONAL, ANTIDIAGONAL])
    problem = kblp.Problem(
        DIAGONAL, T**2, kernel=kblp.Polynomial(2), C=1e3, knowledge=[BELOW], centers=centers
    )
    assert hyperboloid_error(problem.solve(backend)) < 1e-6 * np.std(T**2)  # the solver's tol


@pytest.mark.parametrize(("restrict", "objective", "v"), [(0, 122.2905, 1.762), (1, 100.805814, 0)])
def test_the_multiplier(backend, restrict, objective, v):
    bump = kblp.Knowledge(
        lower=1,
        where=lambda X: X[:, 0] ** 2 - 0.25,
        mesh=kblp.Grid([(-3, 3)], 121),
        nu=1e4,
        restrict=restrict,
    )
    x = np.linspace(-3, 3, 41)
    model = kblp.Problem(x, 0 * x, kernel=kblp.Gaussian(8), C=10, knowledge=[bump]).solve(backend)
    assert model.objective == pytest.approx(objective, rel=1e-6)
    assert model.report.statements[0].v == pytest.approx([v], abs=1e-3)


@pytest.mark.parametrize(
    ("quantile", "line"), [(0.5, (81.482, 0.56018)), (0.75, (62.396, 0.64401))]
)
def test_engels_published_quantile_lines(backend, data_file, quantile, line):
    income, food = np.loadtxt(data_file("engel.csv"), delimiter=",", skiprows=1).T
    model = kblp.Problem(income, food, kernel=kblp.Linear(), quantile=quantile).solve(backend)
    at_zero, at_one = model.predict([0, 1])
    assert (at_zero, at_one - at_zero) == pytest.approx(line, rel=2e-5)
    assert len(model.alpha) == 1 or backend == "clarabel"  # which ends at no vertex


@pytest.mark.parametrize(
    ("mu", "nu", "objective", "violation", "rmse"),
    [
        (1, None, 541.724977, None, 0.647),
        (4, None, 271.580103, None, 0.615),
        (1, 1e3, 326500.383, 301.689, 0.207),
        (4, 1e3, 283216.739, 281.7975, 0.197),
        (4, 1e6, None, 281.7975, 0.197),
        (4, 1e9, None, 281.7975, 0.197),
        (1, 1e6, None, 270.39, 0.186),
    ],
)
def test_tower(mu, nu, objective, violation, rmse):
    model = on_tower_data(*[is_tower(nu=nu)] if nu else [], mu=mu).solve("interior")
    points = grid(101)
    error = model.predict(points) - tower(points)
    assert np.sqrt(np.mean(error**2)) == pytest.approx(rmse, abs=2e-3)
    if objective:
        assert model.objective == pytest.approx(objective, rel=1e-6)
    if violation:
        assert model.report.statements[0].violation == pytest.approx(violation, rel=1e-4)


@pytest.mark.parametrize(("mu", "most"), [(4, 281.81), (1, 272)])
def test_tower_at_the_papers_price(mu, most):
    model = on_tower_data(is_tower(nu=1e20), mu=mu).solve()
    violation = np.abs(model.predict(grid(50)) - tower(grid(50))).sum()
    assert violation <= most
    assert model.objective == pytest.approx(1e20 * violation, rel=1e-6)
    assert "least violation first" in str(model.report)


@pytest.mark.parametrize("method", ["direct", "working-set"])
def test_cap_has_a_sparse_answer(method):
    above = kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 50), nu=1e3)
    model = on_tower_data(above).solve(method=method)
    assert model.objective == pytest.approx(953.845359, rel=1e-6)
    assert len(model.alpha) < 140
    assert np.abs(model.alpha).min() > 1e-6
