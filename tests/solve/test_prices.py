"""Hard knowledge, huge prices, and the scale of y."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import kblp
from kblp._solve import prices
from tests.cases import BACKENDS, BOX, cap, grid, is_tower, on_tower_data, tower
from tests.solvers import require

X = np.linspace(-3, 3, 25)
MESH = kblp.Grid([(-3, 3)], 61)


def sine_problem(*knowledge, mu=2):
    return kblp.Problem(X, np.sin(X), kernel=kblp.Gaussian(mu), C=10, knowledge=knowledge)


def floor_and_ceiling(floor_nu=None, ceiling_nu=None):
    """f ≥ 1 up to x = 0.25 and f ≤ 0 from x = −0.25: they clash at five mesh points."""
    return (
        kblp.Knowledge(lower=1, where=lambda P: P - 0.25, mesh=MESH, nu=floor_nu, name="floor"),
        kblp.Knowledge(
            upper=0, where=lambda P: -0.25 - P, mesh=MESH, nu=ceiling_nu, name="ceiling"
        ),
    )


@pytest.fixture(params=BACKENDS)
def backend(request):
    require(request.param)
    return request.param


def test_the_papers_price_gives_the_least_violation(backend):
    model = on_tower_data(is_tower(14, nu=1e20), n=7, mu=0.5).solve(backend)
    D = np.column_stack([kblp.Gaussian(0.5)(grid(14), grid(7)), np.ones(196)])
    least = -linprog(-tower(grid(14)), A_eq=D.T, b_eq=np.zeros(50), bounds=(-1, 1)).fun
    assert model.report.statements[0].violation == pytest.approx(least, rel=1e-6)
    assert "least violation first" in model.report.notes[0]


def test_a_huge_price_that_can_be_met_equals_hard(backend):
    huge, hard = (
        sine_problem(kblp.Knowledge(upper=0.5, mesh=MESH, nu=nu)).solve(backend)
        for nu in (1e20, None)
    )
    assert huge.objective == pytest.approx(hard.objective, rel=1e-6)
    assert hard.predict(MESH.points()).max() <= 0.5 + 1e-6


def test_the_data_are_still_fitted_beside_a_huge_unavoidable_violation():
    huge, moderate = (sine_problem(*floor_and_ceiling(nu, nu)).solve() for nu in (1e20, 1e5))
    assert sum(s.violation for s in huge.report.statements) == pytest.approx(5, rel=1e-6)
    fits = [m.report.complexity + m.report.data_cost for m in (huge, moderate)]
    assert fits[0] == pytest.approx(fits[1], rel=1e-5)


@pytest.mark.parametrize(("floor_nu", "ceiling_nu"), [(None, 1e20), (1e20, 1e12), (None, 1e6)])
def test_the_higher_price_wins(floor_nu, ceiling_nu):
    floor, ceiling = (
        sine_problem(*floor_and_ceiling(floor_nu, ceiling_nu), mu=12).solve().report.statements
    )
    assert floor.worst < 1e-6
    assert ceiling.violation == pytest.approx(5, rel=1e-5)


def test_a_huge_price_reaches_where_the_kernel_is_tiny():
    far = kblp.Knowledge(lower=2, mesh=[[6.0]], nu=1e20)
    pinned = kblp.Knowledge(upper=1, mesh=[[-6.0]], nu=1e20)
    model = sine_problem(far, pinned).solve()
    assert model.predict([6.0])[0] >= 2 - 1e-5
    assert model.predict([-6.0])[0] <= 1 + 1e-5


@pytest.mark.parametrize("method", ["direct", "working-set"])
def test_a_conflict_names_its_statements_and_a_point(backend, method):
    bystander = kblp.Knowledge(upper=1.2, mesh=MESH, name="bystander")
    with pytest.raises(kblp.InfeasibleKnowledge, match="'floor' and 'ceiling'") as caught:
        sine_problem(bystander, *floor_and_ceiling()).solve(backend, method=method)
    assert caught.value.statements == ("floor", "ceiling")
    assert abs(caught.value.point[0]) <= 0.25


def test_knowledge_beyond_the_kernels_power_is_infeasible():
    with pytest.raises(kblp.InfeasibleKnowledge, match="cannot express"):
        on_tower_data(is_tower(20), n=6).solve()


@pytest.mark.parametrize("scale", [1e-9, 1e7])
@pytest.mark.parametrize("nu", [None, 1e3])
def test_scaling_y_and_h_scales_the_answer(backend, scale, nu):
    def solve(factor):
        above = kblp.Knowledge(lower=lambda P: factor * cap(P), mesh=kblp.Grid(BOX, 15), nu=nu)
        return on_tower_data(above, n=8, scale=factor).solve(backend)

    plain, scaled = solve(1.0), solve(scale)
    assert scaled.objective == pytest.approx(scale * plain.objective, rel=1e-6, abs=0)
    assert (scaled.predict(grid(15)) / scale - cap(grid(15))).min() > -1e-6


def test_an_offset_in_y_moves_only_b(backend):
    def solve(offset):
        ceiling = kblp.Knowledge(upper=offset + 0.5, mesh=MESH)
        y = offset + np.sin(X)
        return kblp.Problem(X, y, kernel=kblp.Gaussian(2), C=10, knowledge=ceiling).solve(backend)

    assert solve(1e7).objective == pytest.approx(solve(0).objective, rel=1e-6)


def test_an_idle_price_does_not_blur_the_order_of_two_others():
    anchors = [kblp.rule("x1 == 1 => f == 1", nu=1e20), kblp.rule("x1 == 1 => f == 0", nu=1e15)]
    model = sine_problem(*anchors, kblp.rule("f <= 50", nu=1e10, mesh=MESH)).solve()
    assert model.objective == pytest.approx(1e15, rel=1e-6)


def test_a_level_violation_that_a_faint_centre_could_lower_is_doubted():
    far = kblp.Knowledge(lower=3, mesh=[[7.0]], nu=1e20)  # the kernel is 1e-14 here
    farther = kblp.Knowledge(upper=0, mesh=[[30.0]], nu=1e20)
    with pytest.warns(kblp.AccuracyWarning, match="may not be the least"):
        sine_problem(far, farther).solve()


def test_a_huge_idle_bound_does_not_hide_a_conflict():
    ceiling = kblp.Knowledge(upper=lambda P: np.where(P[:, 0] < 0, 0, 1e20), mesh=MESH)
    with pytest.raises(kblp.InfeasibleKnowledge):
        sine_problem(ceiling, kblp.Knowledge(lower=1, mesh=MESH)).solve()


def test_a_conflict_on_a_large_mesh():
    rules = [kblp.rule(text, mesh=kblp.Grid(BOX, 300)) for text in ("f <= 1", "f >= x1/4 + 0.01")]
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        on_tower_data(*rules, n=8).solve()
    assert caught.value.point[0] > 3.9


def test_a_tolerance_beyond_reach_is_not_called_a_conflict():
    # Rounding decides which of the two it is. Both say that tol was out of reach.
    with pytest.raises((kblp.SolveError, kblp.AccuracyWarning), match="tol"):
        sine_problem("x1 >= 2 => f == -0.5").solve("interior", tol=1e-13)


def test_an_answer_that_nearly_meets_a_rule_refutes_a_conflict_at_a_lower_price(monkeypatch):
    solve = prices.solve_with_cutting_planes
    calls = []

    def with_poor_duals_at_first(lp, run, start):
        solved = solve(lp, run, start)
        calls.append(lp)
        if calls[1:]:
            return solved
        return replace(solved, checked=replace(solved.checked, bound=0.0, unmet=(1, 2)))

    monkeypatch.setattr(prices, "solve_with_cutting_planes", with_poor_duals_at_first)
    with pytest.raises(kblp.SolveError, match="raise tol"):
        sine_problem("x1 >= 2 => f == -0.5").solve("interior", tol=1e-13)
