"""Working sets reach the optimum of the whole LP."""

import logging
import tracemalloc

import numpy as np
import pytest

import kblp
from kblp._solve.working_set import columns, progress
from tests.cases import (
    BACKENDS,
    BOX,
    cap,
    grid,
    is_tower,
    literal_objective,
    on_tower_data,
    random_problem,
    tower,
    wave,
)
from tests.solvers import require


@pytest.mark.parametrize("seed", range(40))
def test_both_methods_match_the_literal_lp(seed):
    problem, literal = random_problem(seed)
    optimum = literal_objective(**literal)
    for method in ("direct", "working-set"):
        assert problem.solve("interior", method=method).objective == pytest.approx(
            optimum, rel=1e-6
        )


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("seed", range(40, 46))
def test_every_back_end_matches_the_literal_lp(backend, seed):
    require(backend)
    problem, literal = random_problem(seed, mesh_size=200)
    optimum = literal_objective(**literal)
    for method in ("direct", "working-set"):
        assert problem.solve(backend, method=method).objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_methods_agree_on_large_sorted_meshes(seed):
    problem, _ = random_problem(seed, mesh_size=12_000)
    direct, generated = (problem.solve("interior", method=m) for m in ("direct", "working-set"))
    assert generated.objective == pytest.approx(direct.objective, rel=1e-6)


@pytest.mark.parametrize("backend", ["interior", "highs"])
def test_knowledge_that_cannot_be_met(backend, caplog):
    problem = on_tower_data(is_tower(110, weight=400), n=7, mu=0.5)
    with caplog.at_level(logging.INFO, logger="kblp"):
        generated = problem.solve(backend, method="working-set")
    assert generated.objective == pytest.approx(problem.solve(method="direct").objective, rel=1e-6)
    held = [int(line.split()[5].replace(",", "")) for line in caplog.messages]
    assert max(held) < 110**2 / 2


@pytest.mark.parametrize("nu", [None, 50.0])
def test_a_violation_confined_to_three_points_is_found(nu):
    mesh = np.linspace(0, 1, 200_001)

    def spike(P):
        return np.where(np.abs(P[:, 0] - 0.73) < 6e-6, 1.0, -1.0)

    x = np.linspace(0, 1, 15)
    kernel, needle = kblp.Gaussian(50), mesh[spike(mesh[:, None]) > 0][:, None]
    knowledge = kblp.Knowledge(lower=spike, mesh=mesh, nu=nu)
    model = kblp.Problem(x, 0 * x, kernel=kernel, knowledge=knowledge).solve(method="working-set")
    optimum = literal_objective(x[:, None], 0 * x, kernel, 1, [(1, needle, np.ones(3), None, nu)])
    assert model.objective == pytest.approx(optimum, rel=1e-6)


def test_a_grid_and_its_points_give_the_same_answer():
    def solve(mesh):
        statement = kblp.Knowledge(lower=tower, where=lambda P: P[:, 0] - 2, mesh=mesh, weight=30)
        X = grid(8)
        return kblp.Problem(
            X,
            cap(X) / 9,
            kernel=kblp.Gaussian([2, 3]),
            knowledge=statement,
            linear=True,
            standardize=True,
        ).solve(method="working-set")

    assert solve(kblp.Grid(BOX, 90)).objective == pytest.approx(solve(grid(90)).objective, rel=1e-6)


@pytest.mark.parametrize("side", [60, 90, 120])
def test_an_outside_solver_is_not_asked_again_for_the_optimum(side):
    highs, objectives = kblp.get_backend("highs"), []

    class Recording:
        form = "dual"

        def solve(self, lp, **options):
            solution = highs.solve(lp, **options)
            objectives.append(lp.c @ solution.x)
            return solution

    knowledge = kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, side), nu=1e3)
    model = on_tower_data(knowledge, n=8).solve(Recording(), method="working-set")
    assert model.report.status == "optimal"
    assert objectives[model.report.rounds - 1] != pytest.approx(objectives[model.report.rounds - 2])


def noisy_data(rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (rows, 2))
    return X, np.sin(X[:, 0] * X[:, 1]) + 0.1 * rng.normal(size=rows)


def test_generated_columns_match_all_columns():
    X, y = noisy_data(700)
    problem = kblp.Problem(X, y, kernel=kblp.Gaussian(0.5), knowledge=kblp.rule("f <= 0.9", mesh=X))
    direct, generated = (problem.solve(method=m) for m in ("direct", "working-set"))
    assert generated.objective == pytest.approx(direct.objective, rel=1e-6)


def test_large_data_needs_no_square_matrix():
    X, y = noisy_data(7000)
    tracemalloc.start()
    model = kblp.Problem(X, y, kernel=kblp.Gaussian(0.5)).solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 7000**2 / 5
    recomputed = np.abs(model.alpha).sum() + np.abs(model.predict(X) - y).sum()
    assert model.objective == pytest.approx(recomputed, rel=1e-10)


def test_a_start_changes_nothing_but_speed():
    X, y = noisy_data(700)

    def solve(C, start=None):
        problem = kblp.Problem(X, y, kernel=kblp.Gaussian(1), C=C)
        return problem.solve(method="working-set", start=start)

    cold, warm = solve(4), solve(4, start=solve(3.9))
    assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
    assert warm.report.rounds < cold.report.rounds


def test_a_start_helps_under_the_l2_penalty():
    def solve(C, start=None):
        knowledge = kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 200), nu=1e3)
        options = {"kernel": kblp.Gaussian(1), "C": C, "penalty": "l2", "knowledge": knowledge}
        return kblp.Problem(grid(10), tower(grid(10)), **options).solve(start=start)

    cold, warm = solve(10), solve(10, start=solve(9))
    assert warm.objective == pytest.approx(cold.objective, rel=1e-6)
    assert warm.report.rounds < cold.report.rounds


@pytest.mark.parametrize("method", ["direct", "working-set"])
@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_a_start_is_checked_as_itself_when_time_runs_out(loss, method):
    x, options = np.linspace(0, 6, 40), {"kernel": kblp.Gaussian(1), "C": 10, "loss": loss}
    start = kblp.Problem(x, 0.9 * np.sin(x), **options).solve()
    hurried = {"backend": "highs", "method": method, "start": start, "time_limit": 1e-9}
    with pytest.warns(kblp.AccuracyWarning, match="time limit"):
        model = kblp.Problem(x, np.sin(x), **options).solve(**hurried)
    errors = np.abs(model.predict(x) - np.sin(x))
    costs = errors if loss == "absolute" else errors**2 / 2
    assert model.report.data_cost == pytest.approx(10 * costs.sum())
    positive = kblp.rule("f >= 0", mesh=kblp.Grid([(0, 6)], 50))
    with pytest.raises(kblp.SolveError):
        kblp.Problem(x, np.sin(x), knowledge=positive, **options).solve(**hurried)


def fine_cap():
    return on_tower_data(kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 200), nu=1e3), n=10)


def test_running_out_of_rounds_is_reported(monkeypatch):
    optimum = fine_cap().solve().objective
    monkeypatch.setattr(progress, "_GAIN", 0.0)  # every round is a setback
    monkeypatch.setattr(progress, "_MOST_SETBACKS", 1)
    with pytest.warns(kblp.AccuracyWarning, match="after 2 rounds"):
        model = fine_cap().solve("interior", method="working-set")
    assert model.report.status == "inaccurate"
    assert model.objective * (1 - model.gap) <= optimum < model.objective


def test_rounds_that_gain_nothing_end_by_holding_everything(monkeypatch):
    X, y = noisy_data(700)
    problem = kblp.Problem(X, y, kernel=kblp.Gaussian(1))
    optimum = problem.solve(method="direct").objective

    def blindly(excess, count, rng):
        return rng.permutation(len(excess))[: count // 20]

    monkeypatch.setattr(columns, "draw", blindly)
    model = problem.solve("interior", method="working-set")
    assert model.objective == pytest.approx(optimum, rel=1e-6)
    assert progress._PATIENCE < model.report.rounds < progress._MOST_SETBACKS


@pytest.mark.parametrize("seed", range(3))
def test_many_noisy_rows_under_a_bound_take_few_rounds(seed):
    X, y = wave(5000, 2, seed)
    model = kblp.Problem(X, y, kernel=kblp.Gaussian(5), C=10, knowledge="f >= 0").solve()
    assert (model.report.status, model.verify()[0].status) == ("optimal", "proved")
    assert model.report.rounds < 40


def test_progress_is_shown_only_on_request(capfd):
    fine_cap().solve()
    assert capfd.readouterr() == ("", "")
    fine_cap().solve(progress=True)
    shown = capfd.readouterr()
    assert not shown.out
    assert all(word in shown.err for word in ("round 2", "working set", "gap"))


def test_large_separable_classes():
    X, _ = noisy_data(12_000)
    X = X[np.abs(X[:, 0]) > 0.3]
    fitted = kblp.KnowledgeClassifier(C=100, max_centers=30).fit(X, X[:, 0] > 0)
    assert fitted.score(X, X[:, 0] > 0) == 1
    assert fitted.model_.report.data_cost < 1e-6
