"""Inputs that once gave a wrong answer, no answer, or a library's raw error."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import kblp
from tests.solvers import require

SCAN = np.linspace(0, 1, 20_001)


def roots(wild):
    rng = np.random.default_rng(1)
    x = np.sort(rng.random(60))
    y = np.sqrt(x) + 0.03 * rng.normal(size=60)
    y[30] = wild
    return x, y


@pytest.mark.parametrize("loss", ["absolute", kblp.Huber(0.05)])
@pytest.mark.parametrize("wild", [99999999, 1e30])
def test_one_wild_target_changes_neither_the_fit_nor_the_tolerance(wild, loss):
    def fit(value):
        settings = {"kernel": kblp.Gaussian(8), "C": 10, "linear": True, "domain": [(0, 1)]}
        rules = ["increasing(x1)", "0 <= f <= 0.9"]
        return kblp.Problem(*roots(value), knowledge=rules, loss=loss, **settings).solve()

    model = fit(wild)
    assert model.predict(SCAN).max() <= 0.9 + 1e-6
    assert model.predict(SCAN) == pytest.approx(fit(10).predict(SCAN), abs=2e-3)
    assert model.objective == pytest.approx(10 * getattr(loss, "delta", 1) * wild, rel=1e-6)


def test_a_fit_that_can_reach_a_far_value_still_does():
    x, y = np.arange(8.0), [0, 1, 0.5, 0.2, 1e4, 0.7, 0.1, 0.9]
    model = kblp.Problem(x, y, kernel=kblp.Gaussian(5), C=100).solve()
    assert model.predict(x) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize("scale", [1e-7, 1, 100, 1e9])
def test_verify_judges_by_the_tolerance_of_the_fit(scale, tmp_path):
    x = np.linspace(0, 6, 25)
    rules = [f"f <= {1.2 * scale}", kblp.rule("increasing(x1)", mesh=[0, 6])]
    settings = {"kernel": kblp.Gaussian(3), "C": 10, "standardize": True}
    problem = kblp.Problem(x, scale * (np.sin(x) + 0.3 * x), knowledge=rules, **settings)
    problem.solve(tol=1e-3).save(tmp_path / "m")
    assert [v.status for v in kblp.load(tmp_path / "m").verify()] == ["proved", "violated"]


def test_a_subclass_does_not_inherit_the_derivative_of_another_kernel():
    class Narrower(kblp.Gaussian):
        def __call__(self, X, Y):
            return super().__call__(X, Y) ** 4

    x = np.linspace(0, 1, 20)
    problem = kblp.Problem(x, np.sin(6 * x), kernel=Narrower(5), C=10, knowledge="increasing(x1)")
    assert (np.diff(problem.solve().predict(SCAN)) / SCAN[1]).min() > -1e-5


@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_extreme_units(unit):
    def objective(x):
        return kblp.Problem(x, [0, 2, 1], kernel=kblp.Gaussian(1), C=10, standardize=True).solve()

    assert objective(np.arange(3) * unit).objective == pytest.approx(2.574, abs=1e-3)


@pytest.mark.parametrize(
    "settings", [{"y": [0, 1e300, 3e300]}, {"C": 1e308}, {"knowledge": "f >= 1e308"}]
)
def test_numbers_that_would_overflow_are_refused(settings):
    settings = {"X": [0, 1, 2], "y": [0, 2, 1], "kernel": kblp.Gaussian(1)} | settings
    with pytest.raises(kblp.InputError, match="too large"):
        kblp.Problem(**settings).solve()


@pytest.mark.parametrize("backend", ["interior", "highs"])
def test_huge_values_that_do_fit(backend):
    problem = kblp.Problem([0, 1, 2], [0, 2e154, 1e154], kernel=kblp.Gaussian(1), C=10)
    assert problem.solve(backend).predict([1]) == pytest.approx(2e154)


def test_a_linear_kernel_on_huge_features():
    x = np.linspace(0, 1e6, 20)
    rule = "f(x1=1e6) - f(x1=0) == -10"
    settings = {"kernel": kblp.Linear(), "linear": True, "C": 10, "knowledge": rule}
    model = kblp.Problem(x, 1e4 + 10 * np.sin(4e-6 * x), **settings).solve()
    assert np.diff(model.predict([0, 1e6])) == pytest.approx(-10, abs=1e-5)


def test_a_row_without_weight_needs_no_value():
    settings = {"kernel": kblp.Gaussian(1), "C": 10}
    model = kblp.Problem([0, 1, 2], [0, np.nan, 1], sample_weight=[1, 0, 1], **settings).solve()
    assert model.predict([0, 2]) == pytest.approx([0, 1], abs=1e-6)


def test_two_rules_that_plainly_conflict_are_named_alone_and_can_be_exported():
    rng = np.random.default_rng(1)
    X, y = rng.uniform([1, 0, 100], [365, 1, 540], (150, 3)), rng.uniform(2, 80, 150)
    clash = ("a <= 7 => f <= 30", "c >= 500 => f >= 40")
    rules = ["increasing(a)", "f >= 0", *clash, "increasing(c)", "f <= 100"]
    settings = {"kernel": kblp.Gaussian(0.3), "standardize": True, "feature_names": ["a", "b", "c"]}
    problem = kblp.Problem(
        X[:25], y[:25], knowledge=rules, domain=[(1, 365), (0, 1), (100, 540)], **settings
    )
    with pytest.warns(UserWarning, match="no solution"):
        assert linprog(**problem.to_lp().to_linprog()).status == 2
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        problem.solve()
    assert caught.value.statements == clash


def test_a_standardised_model_can_be_rebuilt_from_its_parts():
    x, y = roots(0.7)
    model = kblp.Problem(9 * x, y, kernel=kblp.Gaussian(2), linear=True, standardize=True).solve()
    z, centers = ((p - model.shift) / model.scale for p in (SCAN[:, None], model.centers))
    rebuilt = model.kernel(z, centers) @ model.alpha + model.b + z @ model.w
    assert rebuilt == pytest.approx(model.predict(SCAN))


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


def test_binding_points_do_not_depend_on_the_back_end(disc):
    problem, model, _ = disc
    counts = (
        [len(s.binding) for s in m.report.statements] for m in (model, problem.solve("highs"))
    )
    assert next(counts) == next(counts)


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


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_a_shadow_price_is_the_objectives_slope(loss):
    def fit(bound):
        rules = [kblp.rule(text, mesh=SCAN[::500]) for text in (f"f <= {bound}", "f >= -1")]
        settings = {"kernel": kblp.Gaussian(8), "C": 10, "knowledge": rules, "loss": loss}
        return kblp.Problem(*roots(0.7), **settings).solve()

    slope = (fit(0.7999).objective - fit(0.8001).objective) / 2e-4
    assert [s.shadow_price for s in fit(0.8).report.statements] == pytest.approx([slope, 0], 1e-2)
