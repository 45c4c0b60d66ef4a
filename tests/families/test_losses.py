"""The squared and Huber losses and the l2 penalty, against closed forms and other solvers."""

import itertools

import clarabel
import highspy
import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso

import kblp
from tests.cases import BOX, cap, grid, random_problem, tower

LOSSES = ["absolute", "squared", kblp.Huber(0.15)]
CURVED = [pair for pair in itertools.product(LOSSES, ["l1", "l2"]) if pair != ("absolute", "l1")]


def literal_objective(X, y, kernel, C, sides, loss, penalty):
    """Solve the program as a textbook writes it, with Clarabel. Sides are as in `cases`."""
    m, K = len(X), kernel(X, X)
    widths = [len(mesh) + g.shape[1] for _, mesh, _, g, _ in sides]
    size = 4 * m + 1 + sum(widths)  # alpha, b, a, t, s, and each side's z and v
    unit = np.eye(size)
    alpha, b, a, t, s = np.split(unit[: 4 * m + 1], [m, m + 1, 2 * m + 1, 3 * m + 1])
    miss = K @ alpha + b + t
    rows, right = [miss - s, -miss - s, alpha - a, -alpha - a], [y, -y, 0 * y, 0 * y]
    c, Q = np.zeros(size), np.zeros((size, size))
    if penalty == "l1":
        c += a.sum(axis=0)
    else:
        Q += alpha.T @ K @ alpha + 1e-12 * a.T @ a
    if loss != "absolute":
        Q += C * t.T @ t
    if loss != "squared":
        c += C * getattr(loss, "delta", 1) * s.sum(axis=0)
    fixed, start = {"absolute": t, "squared": s}.get(loss, t[:0]), 4 * m + 1
    for (sign, mesh, h, g, nu), width in zip(sides, widths, strict=True):
        z, v = np.split(unit[start : (start := start + width)], [len(mesh)])
        rows += [-(sign * (kernel(mesh, X) @ alpha + b) + g @ v + z * (nu is not None)), -z, -v]
        right += [-sign * h, np.zeros(width)]
        c += (nu or 1) * z.sum(axis=0)
    A, settings = np.vstack([fixed, *rows]), clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.ZeroConeT(len(fixed)), clarabel.NonnegativeConeT(len(A) - len(fixed))]
    matrices = sparse.csc_matrix(np.triu(Q)), c, sparse.csc_matrix(A)
    found = clarabel.DefaultSolver(*matrices, np.r_[0 * y[: len(fixed)], *right], cones, settings)
    return found.solve().obj_val


def random_case(seed, loss, penalty, mesh_size=25):
    problem, literal = random_problem(seed, mesh_size, loss=loss, penalty=penalty, quantile=0.5)
    del literal["quantile"]
    return problem, literal_objective(**literal, loss=loss, penalty=penalty)


@pytest.mark.parametrize(("loss", "penalty"), CURVED)
@pytest.mark.parametrize("seed", range(9))
def test_every_method_matches_clarabel(seed, loss, penalty):
    problem, optimum = random_case(seed, loss, penalty)
    for method in ("auto", "direct", "working-set"):
        model = problem.solve("interior", method=method)
        assert model.objective == pytest.approx(optimum, rel=3e-6)


@pytest.mark.parametrize(("loss", "penalty"), CURVED)
@pytest.mark.parametrize("seed", range(20, 23))
def test_highs_matches_clarabel(seed, loss, penalty):
    problem, optimum = random_case(seed, loss, penalty)
    assert problem.solve("highs").objective == pytest.approx(optimum, rel=3e-6)


def noisy(rows=60):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (rows, 2))
    return X, 3 + np.sin(X[:, 0] * X[:, 1]) + 0.1 * rng.normal(size=rows), rng.uniform(0, 2, rows)


@pytest.mark.parametrize("options", [{}, {"knowledge": "f <= 99"}])
def test_squared_with_l2_is_kernel_ridge_regression(options):
    (X, y, weights), kernel = noisy(), kblp.Gaussian(0.7)
    settings = {"kernel": kernel, "C": 20, "sample_weight": weights, **options}
    model = kblp.Problem(X, y, loss="squared", penalty="l2", **settings).solve()
    # Given the intercept, the rest is scikit-learn's fit; and the intercept balances the residuals.
    peer = KernelRidge(alpha=1 / 20, kernel="rbf", gamma=0.7).fit(X, y - model.b, weights)
    assert model.predict(grid(9, 2)) == pytest.approx(peer.predict(grid(9, 2)) + model.b, abs=1e-7)
    assert weights @ (y - model.predict(X)) == pytest.approx(0, abs=1e-7)
    penalty = model.alpha @ kernel(model.centers, model.centers) @ model.alpha / 2
    assert model.report.complexity == pytest.approx(penalty)


def test_the_closed_form_agrees_with_the_general_method():
    X, y, weights = noisy()
    settings = {"kernel": kblp.Laplacian(1), "C": 5, "linear": True, "standardize": True}
    weights[:9] = 0
    problem = kblp.Problem(X, y, loss="squared", penalty="l2", sample_weight=weights, **settings)
    closed, general = problem.solve(), problem.solve(method="direct")
    assert closed.objective == pytest.approx(general.objective, rel=1e-6)
    assert closed.w == pytest.approx(general.w, abs=1e-3)


def test_squared_with_l1_is_the_lasso():
    (X, y, _), kernel = noisy(), kblp.Gaussian(2)
    model = kblp.Problem(X, y, kernel=kernel, C=8, loss="squared").solve()
    peer = Lasso(alpha=1 / (8 * len(y)), tol=1e-12, max_iter=10**5).fit(kernel(X, X), y)
    assert model.predict(X) == pytest.approx(peer.predict(kernel(X, X)), abs=1e-4)
    assert len(model.alpha) == np.count_nonzero(peer.coef_)


@pytest.mark.parametrize(("loss", "penalty"), CURVED)
def test_rules_are_proved_and_saved(loss, penalty, tmp_path):
    x = np.linspace(0, 6, 25)
    rules = ["increasing(x1)", "f <= 1.2", "x1 == 0 => f == 0.1"]
    settings = {"kernel": kblp.Gaussian(1), "C": 10, "loss": loss, "penalty": penalty}
    kblp.Problem(x, np.sin(x) + 0.3 * x, knowledge=rules, **settings).solve().save(tmp_path / "m")
    model = kblp.load(tmp_path / "m")
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 3
    values = model.predict(np.linspace(0, 6, 6001))
    assert np.diff(values).min() > -1e-9
    assert values.max() < 1.2 + 1e-6


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_fine_mesh_needs_only_a_few_rows(penalty):
    X, knowledge = grid(8), kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 90), nu=1e3)
    settings = {"kernel": kblp.Gaussian(1), "C": 10, "loss": "squared", "penalty": penalty}
    problem = kblp.Problem(X, np.minimum(tower(X), 2), knowledge=knowledge, **settings)
    assert problem.solve().objective == pytest.approx(problem.solve(method="direct").objective)


@pytest.mark.parametrize(("loss", "penalty"), CURVED)
def test_highs_reads_the_export_back(loss, penalty, tmp_path):
    problem, optimum = random_case(4, loss, penalty)
    for form, sign in (("dual", -1), ("primal", 1)):
        problem.to_lp(form).write_mps(tmp_path / "p.mps")
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(str(tmp_path / "p.mps"))
        highs.run()
        assert sign * highs.getInfo().objective_function_value == pytest.approx(optimum, rel=1e-5)
    highs.writeSolution(str(tmp_path / "p.sol"), 0)
    assert problem.read_solution(tmp_path / "p.sol").objective == pytest.approx(optimum, rel=3e-6)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_ridge_regression_does_not_depend_on_units(scale):
    X, y, _ = noisy(30)

    def fit(factor):
        settings = {"kernel": kblp.Gaussian(1), "C": 10, "loss": "squared", "penalty": "l2"}
        ceiling = kblp.rule(f"f <= {3.5 * factor}", mesh=X)
        return (
            kblp.Problem(X, factor * y, knowledge=ceiling, **settings).solve().predict(X) / factor
        )

    assert fit(scale) == pytest.approx(fit(1), abs=1e-6)


def test_conflicts_are_named():
    X, y, _ = noisy(20)
    rules = ["increasing(x1)", "x1 == 0 => f >= 4", "x1 == 1 => f <= 3", "f <= 9"]
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        kblp.Problem(
            X, y, kernel=kblp.Gaussian(1), loss="squared", penalty="l2", knowledge=rules
        ).solve()
    assert caught.value.statements == tuple(rules[:3])


@pytest.mark.parametrize(
    ("settings", "backend", "message"),
    [
        ({"loss": "huber"}, "auto", "loss must be"),
        ({"penalty": "ridge"}, "auto", "penalty must be"),
        ({"loss": "squared", "quantile": 0.9}, "auto", 'needs loss="absolute"'),
        ({"loss": "squared"}, "scipy", 'quadratic program.*"highs"'),
        ({"penalty": "l2", "kernel": lambda A, B: abs(A - B.T)}, "auto", "semidefinite"),
    ],
)
def test_refusals(settings, backend, message):
    with pytest.raises(kblp.InputError, match=message):
        kblp.Problem([0, 1, 2], [0, 2, 1], **{"kernel": kblp.Gaussian(1)} | settings).solve(backend)
