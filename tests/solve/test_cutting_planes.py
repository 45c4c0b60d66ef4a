"""Automatic meshes hold between their points. Each is judged by a scan of fresh points."""

import itertools
import warnings

import numpy as np
import pytest
from scipy.optimize import linprog

import kblp
from tests.cases import BACKENDS, cap, grid, on_tower_data
from tests.solvers import require

X = np.linspace(0, 6, 25)
Y = np.sin(X) + 0.3 * X
SCAN = np.linspace(0, 6, 60_001)


def fit(*knowledge, y=Y, kernel=kblp.Gaussian(1), **options):  # noqa: B008
    return kblp.Problem(X, y, kernel=kernel, C=10, knowledge=knowledge, **options)


def test_cap_holds_everywhere_and_is_proved():
    model = on_tower_data("f >= 4 - x1^2 - x2^2").solve()
    points = np.random.default_rng(0).uniform(-2.2, 2.2, (300_000, 2))
    assert (cap(points) - model.predict(points)).max() < 1e-6
    assert model.objective == pytest.approx(954.033, abs=2e-3)  # just above a 1000² grid's
    assert model.verify()[0].status == "proved"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_slope_bound_on_every_back_end(backend):
    require(backend)
    values = fit("increasing(x1)").solve(backend).predict(SCAN)
    assert (np.diff(values) / 1e-4).min() > -1e-6


@pytest.mark.parametrize("kernel", [kblp.Gaussian(1), lambda A, B: np.exp(-((A - B.T) ** 2))])
@pytest.mark.parametrize(("text", "derivative"), [("increasing(x1)", 0), ("convex(x1)", (0, "x1"))])
def test_callables_and_numerical_derivatives_agree_with_text(kernel, text, derivative):
    by_callable = fit(kblp.Knowledge(lower=0, derivative=derivative), kernel=kernel).solve()
    assert by_callable.objective == pytest.approx(fit(text).solve().objective, rel=1e-5)
    assert by_callable.verify(1e-5)[0].status != "violated"


def test_the_laplacian_kernel_refuses_derivatives():
    with pytest.raises(kblp.InputError, match="no derivative at its centres"):
        fit("increasing(x1)", kernel=kblp.Laplacian(1)).solve()


@pytest.mark.parametrize("scale", [1e-9, 1e3, 1e7])
def test_the_tolerance_follows_the_scale_of_y(scale):
    model = fit(f"f <= {scale}", y=scale * Y).solve()
    assert model.predict(SCAN).max() / scale < 1 + 1e-6 * Y.std()
    assert model.objective / scale == pytest.approx(fit("f <= 1").solve().objective, rel=1e-5)


@pytest.mark.parametrize(
    "statement",
    [
        "(x1 - 1)^2 + (x2 + 2)^2 <= 0.045^2 => f >= 3",
        kblp.Knowledge(lower=3, where=lambda P: np.hypot(P[:, 0] - 1, P[:, 1] + 2) - 0.045),
    ],
)
def test_a_tiny_disc(statement):
    model = on_tower_data(statement, n=10).solve()
    angle = np.linspace(0, 2 * np.pi, 5000)
    rim = np.column_stack([1 + 0.045 * np.cos(angle), -2 + 0.045 * np.sin(angle)])
    assert model.predict(rim).min() == pytest.approx(3, abs=1e-6)


def test_anchors():
    assert fit("x1 == 0 => f == 0.5").solve().predict([0]) == pytest.approx(0.5, abs=1e-6)
    model = on_tower_data("x1 == 0 => f == 1", n=9).solve()
    line = np.column_stack([np.zeros(4001), np.linspace(-4, 4, 4001)])
    assert np.abs(model.predict(line) - 1).max() < 1e-6
    assert model.verify()[0].status == "proved"


def test_a_region_beyond_the_data():
    problem = fit("7 <= x1 <= 9 => f >= x1 - 4", centers=np.linspace(0, 9, 30))
    beyond = np.linspace(7, 9, 20_001)
    assert (problem.solve().predict(beyond) - beyond + 4).min() > -1e-6


def test_ten_dimensions():
    rng = np.random.default_rng(0)
    points = rng.random((40, 10))
    y = np.tanh(points @ rng.normal(size=10))
    bound = np.quantile(y, 0.7)
    problem = kblp.Problem(
        points, y, kernel=kblp.Gaussian(0.3), C=10, knowledge=f"f <= {bound}", domain=[(0, 1)] * 10
    )
    fresh = np.clip(rng.uniform(-0.5, 1.5, (300_000, 10)), 0, 1)
    assert problem.solve().predict(fresh).max() < bound + 1e-6 * y.std()


def test_a_spike_too_narrow_to_sample_is_met():
    model = fit("f >= -5 + 8*exp(-((x1 - 2.345678)/3e-6)^2)").solve()
    assert model.predict([2.345678])[0] == pytest.approx(3, abs=1e-5)


def test_a_weight_is_as_strong_on_any_mesh():
    meshes = [None, kblp.Grid([(0, 6)], 1000), kblp.Sobol([(0, 6)], 50_000)]
    objectives = [fit(kblp.rule("f <= 0.8", weight=10, mesh=m)).solve().objective for m in meshes]
    assert objectives == pytest.approx([objectives[-1]] * 3, rel=2e-3)


def test_conflicting_rules_are_named():
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        fit("increasing(x1)", "f <= 9", "x1 == 1 => f >= 2", "x1 == 5 => f <= 1").solve()
    assert caught.value.statements == ("increasing(x1)", "x1 == 1 => f >= 2", "x1 == 5 => f <= 1")


def test_the_refined_mesh_is_exported():
    problem = fit("concave(x1)", "f <= 1.2")
    exported = linprog(**problem.to_lp().to_linprog()).fun
    assert exported == pytest.approx(problem.solve().objective, rel=1e-6)


def test_a_hard_rule_that_the_rounds_leave_broken_is_refused(monkeypatch):
    monkeypatch.setattr("kblp._solve.cutting_planes.MAX_REFINEMENTS", 1)
    with pytest.raises(kblp.SolveError, match=r"rounds .* 'f >= 4 - x1\^2 - x2\^2' .* raise tol"):
        on_tower_data("f >= 4 - x1^2 - x2^2", n=10).solve()


def test_only_the_hard_rule_that_is_left_broken_is_blamed(monkeypatch):
    monkeypatch.setattr("kblp._solve.cutting_planes.MAX_REFINEMENTS", 1)
    soft = kblp.rule("f >= 5 - x1^2 - (x2 - 1)^2", nu=1e4)
    with pytest.raises(kblp.SolveError, match=r"hard knowledge 'f >= 0' was still broken"):
        on_tower_data("f <= 1000", soft, "f >= 0", n=10).solve()


def test_a_soft_rule_that_the_rounds_leave_broken_is_reported(monkeypatch):
    monkeypatch.setattr("kblp._solve.cutting_planes.MAX_REFINEMENTS", 1)
    with pytest.warns(kblp.AccuracyWarning, match="still broken between mesh points"):
        model = on_tower_data(kblp.rule("f >= 4 - x1^2 - x2^2", nu=1e4), n=10).solve()
    assert model.report.status == "inaccurate"


@pytest.mark.parametrize("settings", [{}, {"loss": "squared", "penalty": "l2"}])
def test_whenever_time_runs_out_no_model_breaks_a_hard_rule(monkeypatch, settings):
    x, scan, refusals = np.linspace(0, 10, 25), np.linspace(0, 10, 20001), []
    problem = kblp.Problem(
        x, np.sin(3 * x), kernel=kblp.Gaussian(2), C=100, knowledge="f >= 0", **settings
    )
    for readings in np.unique(np.geomspace(1, 1000, 12).astype(int)):
        monkeypatch.setattr("time.monotonic", itertools.count().__next__)
        try:
            with warnings.catch_warnings(action="ignore", category=kblp.AccuracyWarning):
                model = problem.solve(time_limit=readings)
        except kblp.SolveError as error:
            refusals.append(str(error))
        else:
            assert model.predict(scan).min() > -1e-6
    assert 0 < len(refusals) < 11
    assert all("'f >= 0'" in words and "raise time_limit" in words for words in refusals)


def test_verify_finds_the_leak_of_a_coarse_mesh():
    coarse = kblp.Grid([(-4, 4)] * 2, 12)
    knowledge = [
        kblp.rule("f >= 4 - x1^2 - x2^2", mesh=coarse),
        kblp.Knowledge(lower=cap, mesh=coarse, name="callable"),
        kblp.Knowledge(upper=lambda P: 50 + P[:, 0], mesh=coarse),
    ]
    model = on_tower_data(*knowledge, n=10).solve()
    scanned = (cap(grid(500)) - model.predict(grid(500))).max()
    as_text, as_callable, loose = model.verify()
    for verdict in (as_text, as_callable):
        assert verdict.status == "violated"
        assert scanned <= verdict.worst < 1.01 * scanned
        assert cap(verdict.at[None]) - model.predict([verdict.at]) == pytest.approx(verdict.worst)
    assert (as_callable.name, loose.status, loose.worst) == ("callable", "sampled", 0)


def test_a_bound_that_grows_huge_still_holds_where_it_binds():
    values = fit("f <= exp(6*x1) - 2").solve().predict(SCAN)
    assert (values - np.exp(6 * SCAN) + 2).max() < 1e-6


def test_an_idle_rule_does_not_loosen_another_when_y_is_constant():
    values = fit("f >= sin(3*x1)", "f <= 1e9", y=0 * X).solve().predict(SCAN)
    assert (np.sin(3 * SCAN) - values).max() < 1e-6


def test_a_margin_leaves_room_to_spare():
    model = fit("f <= 1").solve(margin=1e-3)
    assert 1 - 2e-3 * Y.std() < model.predict(SCAN).max() <= 1
    assert model.objective < 1.01 * fit("f <= 1").solve().objective


@pytest.mark.parametrize(
    ("rules", "options"),
    [(["f >= 0", "x1 == 3 => f == 0"], {}), (["increasing(x1)"], {"domain": [(0, 12)]})],
)
def test_a_margin_that_is_impossible_or_dear_gives_way(rules, options):
    problem = fit(*rules, **options)
    assert problem.solve(margin=1e-3).objective < 1.06 * problem.solve().objective


def test_no_mesh_is_refined_under_a_margin_that_is_too_dear(capfd):
    # Far from every centre, only huge coefficients give a slope to spare.
    fit("increasing(x1)", domain=[(0, 10)]).solve(margin=1e-3, progress=True)
    assert capfd.readouterr().err.count("refinement 1:") == 1


@pytest.mark.parametrize("readings", [1, 10, 30, 60, 100, 300])
def test_time_that_runs_out_under_a_dear_margin_leaves_no_rule_broken(monkeypatch, readings):
    problem = fit("increasing(x1)", domain=[(0, 10)])
    monkeypatch.setattr("time.monotonic", itertools.count().__next__)
    try:
        with warnings.catch_warnings(action="ignore", category=kblp.AccuracyWarning):
            model = problem.solve(margin=1e-3, time_limit=readings)
    except kblp.SolveError as error:
        refusal = str(error)
    else:
        refusal = None
        assert model.derivative(SCAN * 10 / 6, 0).min() > -1e-6
    assert refusal is None or "raise time_limit" in refusal


def test_a_rules_condition_is_verified_beyond_its_mesh():
    model = fit(kblp.rule("1 <= x1 <= 5 => f <= 1", mesh=[4.5, 5])).solve()
    (verdict,) = model.verify()
    assert verdict.status == "violated"
    assert 1 <= verdict.at[0] < 4.5


def test_verify_can_measure_as_solve_does():
    model = fit(kblp.rule("f <= 1e-9", mesh=[0, 6]), y=1e-9 * Y).solve()
    assert model.verify(1e-6)[0].status == "proved"
    assert model.verify()[0].status == "violated"
    assert model.verify(relative=True)[0].status == "violated"


def test_a_projection_that_runs_out_of_time_gives_no_model_that_breaks_a_hard_rule():
    rules = ["f <= 1.0121", kblp.rule("x1 >= 0.9 => f >= 0.5", weight=1)]
    settings = {"kernel": kblp.Gaussian(5000), "C": 1000, "loss": "squared", "penalty": "l2"}
    problem = kblp.Problem([0, 0.405, 0.415, 1], [0, 1, 1, 0], knowledge=rules, **settings)
    with pytest.warns(kblp.AccuracyWarning, match="time limit"):
        model = problem.solve(time_limit=1e-9)
    assert model.predict(np.linspace(0, 1, 2001)).max() <= 1.0121
