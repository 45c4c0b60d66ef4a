"""No wrong answer passes as optimal, whatever the back end says."""

import itertools
import signal
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import kblp
from kblp._components.kernel import estimates
from kblp._program.dense import Answer
from kblp._solve.check import check
from kblp._solve.dense import solvers
from tests.builders import program_of
from tests.cases import (
    BOX,
    cap,
    grid,
    is_tower,
    literal_objective,
    on_tower_data,
    poisson_solution,
    poissons_equation,
    random_problem,
)


class Tampering:
    """HiGHS on the primal, with the program changed before it and the solution after."""

    def __init__(self, before=lambda lp: lp, after=lambda solution: solution):
        self.before, self.after = before, after

    def solve(self, lp):
        return self.after(kblp.get_backend("highs").solve(self.before(lp)))


def capped(nu=1e3):
    return on_tower_data(kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 12), nu=nu), n=7)


def dearer_coefficients(lp):
    c = lp.c.copy()
    c[lp.columns["a"]] *= 8
    return replace(lp, c=c)


@pytest.mark.parametrize("after", [lambda s: s, lambda s: replace(s, duals=None)])
def test_a_users_back_end_works_with_or_without_duals(after):
    model = capped().solve(Tampering(after=after))
    assert model.objective == pytest.approx(capped().solve().objective, rel=1e-6)
    assert model.report.backend == "Tampering"


@pytest.mark.parametrize("method", ["direct", "working-set"])
@pytest.mark.parametrize("after", [lambda s: s, lambda s: replace(s, duals=None)])
def test_a_feasible_but_poor_point_is_caught(method, after):
    best = capped().solve().objective
    with pytest.warns(kblp.AccuracyWarning, match="duality gap"):
        model = capped().solve(Tampering(dearer_coefficients, after), method=method)
    assert model.report.status == "inaccurate"
    assert model.objective > 1.001 * best
    assert model.gap >= 1 - best / model.objective - 1e-6


def test_a_point_that_breaks_hard_knowledge_is_refused():
    zeros = Tampering(after=lambda s: replace(s, x=0 * s.x, duals=0 * s.duals))
    with pytest.raises(kblp.SolveError, match="breaks the hard knowledge"):
        capped(nu=None).solve(zeros)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (lambda s: replace(s, x=np.nan * s.x), "non-finite"),
        (lambda s: replace(s, x=s.x[1:]), "missing"),
        (lambda s: kblp.Solution(kblp.Status.INFEASIBLE, message="no way"), "no way"),
        (lambda s: kblp.Solution(kblp.Status.TIME_LIMIT), "time limit"),
    ],
)
def test_a_failed_back_end_raises(after, message):
    with pytest.raises(kblp.SolveError, match=message):
        capped().solve(Tampering(after=after))


def test_auto_falls_back_to_highs(monkeypatch):
    best = capped().solve().objective
    monkeypatch.setattr(
        solvers, "solve_interior", lambda lp, *_: Answer(lp.constant_fit(), 0 * lp.target)
    )
    model = capped().solve()
    assert model.objective == pytest.approx(best, rel=1e-6)
    assert model.report.backend == "highs"
    assert "had a turn" in model.report.notes[0]


@pytest.mark.parametrize("seed", range(25))
def test_no_duals_give_a_bound_above_the_optimum(seed):
    problem, literal = random_problem(seed)
    optimum, lp = literal_objective(**literal), program_of(problem)
    lp = replace(lp, blocks=tuple(b.at_price(1e5) if b.price == np.inf else b for b in lp.blocks))
    answer, rng = solvers.solve_interior(lp.dense(), 1e-9), np.random.default_rng(seed)
    ends = np.cumsum([len(block) for block in lp.blocks])[:-1]
    bounds = []
    for noise in (0, 1e-6, 1e-3, 1e-1, 10):
        u = answer.u * (1 + noise * rng.normal(size=len(answer.u))) + noise * rng.normal()
        w = answer.w + noise * rng.random(len(answer.w))
        bounds.append(check(lp, w, np.split(u, ends), 1e-6).bound)
    assert bounds[0] == pytest.approx(optimum, rel=1e-6)
    assert max(bounds) <= optimum * (1 + 1e-6)


@pytest.mark.parametrize("method", ["direct", "working-set"])
def test_running_out_of_time_is_reported(monkeypatch, method):
    problem, clock = on_tower_data(is_tower(30, nu=10), n=8), itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    with pytest.warns(kblp.AccuracyWarning, match="time limit"):
        model = problem.solve(method=method, time_limit=3)
    assert model.report.status == "time limit"
    assert model.gap > 1e-6


def test_ctrl_c_stops_the_interior_solver_and_restores_blas(monkeypatch):
    before = threadpool_info()
    monkeypatch.setattr(
        "kblp._solve.dense.interior.step", lambda *_, **__: signal.default_int_handler(2, None)
    )
    with pytest.raises(KeyboardInterrupt):
        capped().solve()
    assert threadpool_info() == before


@pytest.mark.parametrize("seed", range(3))
def test_skipped_centres_leave_the_lower_bound_as_it_is(seed, monkeypatch):
    monkeypatch.setattr(estimates, "_TERMS_PER_KERNEL", 10**6)
    monkeypatch.setattr("kblp._solve.check._SCREEN", 0.3)
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (300, 2))
    lp = program_of(kblp.Problem(X, np.sin(X[:, 0]), kernel=kblp.Gaussian(1)))
    w = np.where(np.arange(301) % 50, 0.0, 0.01)
    u = [(0.01 + 0.05 * seed) * (np.sign(X[:, 0]) + rng.normal(size=300))]
    whole = check(lp, w, u, 1e-6)
    monkeypatch.setattr("kblp._solve.check._MANY_COLUMNS", 0)
    screened = check(lp, w, u, 1e-6)
    assert screened.bound == pytest.approx(whole.bound, rel=1e-12)
    assert whole.bound > 0
    assert np.abs(screened.correlations - whole.correlations).max() > 1e-9  # some were skipped


def test_rounding_in_a_sum_of_huge_terms_is_measured_and_told():
    model = poissons_equation(30, loss="squared", penalty="l2").solve("interior")
    points = grid(25, 0.5) + 0.5
    assert np.abs(model.predict(points) - poisson_solution(points)).max() < 1e-5
    assert (model.report.status, model.report.rounds) == ("optimal", 1)
    assert any("terms that cancel" in note for note in model.report.notes)


def test_that_rounding_excuses_no_fault_of_the_solver(monkeypatch):
    solve = solvers.solve_interior

    def a_little_off(*arguments):
        answer = solve(*arguments)
        return replace(answer, w=answer.w * (1 + 1e-9))

    monkeypatch.setattr(solvers, "solve_interior", a_little_off)
    with pytest.warns(kblp.AccuracyWarning, match="duality gap"):
        model = poissons_equation(30, loss="squared", penalty="l2").solve("interior")
    assert 1e-6 < model.gap < 1e-3
