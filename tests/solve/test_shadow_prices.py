"""A shadow price is the fall in the objective when its rule is loosened, however rules overlap."""

import numpy as np
import pytest

import kblp
from kblp._solve import shadow_prices

DOSE = [0.5, 1, 2, 3, 4, 6, 8]
RESPONSE = [0.12, 0.3, 0.26, 0.62, 0.8, 0.77, 1.04]
STEP = 1e-5


def doses(slope=0.0, bounds=0.0, anchor=0.0, mesh=None, **settings):
    """Return the README's problem, with each rule loosened by so much."""
    at_zero = f"{-anchor} <= f <= {anchor}" if anchor else "f == 0"
    rules = [
        kblp.rule(f"d(f, x1) >= {-slope}", mesh=mesh),
        kblp.rule(f"{-bounds} <= f <= {1 + bounds}", mesh=mesh),
        f"x1 == 0 => {at_zero}",
    ]
    settings |= {"kernel": kblp.Gaussian(0.2), "C": 10, "linear": True, "domain": [(0, 8)]}
    return kblp.Problem(DOSE, RESPONSE, knowledge=rules, **settings)


def prices(model):
    return [statement.shadow_price for statement in model.report.statements]


@pytest.mark.parametrize("backend", kblp.available_backends())
def test_an_anchor_on_a_bound_has_the_same_prices_on_every_back_end(backend):
    assert prices(doses().solve(backend))[1:] == pytest.approx([9.056, 7.004], abs=1e-3)


@pytest.mark.parametrize("backend", ["interior", "highs"])
@pytest.mark.parametrize(
    "settings", [{}, {"loss": "squared"}, {"loss": "squared", "penalty": "l2"}], ids=str
)
def test_prices_are_finite_differences(settings, backend):
    settings = settings | {"mesh": kblp.Grid([(0, 8)], 17)}
    objective = doses(**settings).solve(tol=1e-9).objective
    loosened = (doses(*steps, **settings).solve(tol=1e-9) for steps in STEP * np.eye(3))
    rates = [(objective - model.objective) / STEP for model in loosened]
    assert max(rates) > 0.1
    assert prices(doses(**settings).solve(backend)) == pytest.approx(rates, rel=0.01, abs=1e-3)


def test_no_second_solve_starts_once_time_has_run_out(monkeypatch):
    solve, started = shadow_prices.solve_at_true_prices, []

    def using_up_the_time(*arguments):
        started.append(solved := solve(*arguments))
        monkeypatch.setattr("time.monotonic", lambda: np.inf)
        return solved

    monkeypatch.setattr(shadow_prices, "solve_at_true_prices", using_up_the_time)
    model = doses().solve(time_limit=1e6)
    assert (model.report.status, len(started)) == ("optimal", 1)
    assert prices(model)[-1] is None


def test_a_rule_that_is_given_twice_costs_nothing_either_time():
    x = np.linspace(0, 6, 20)
    cap = kblp.rule("f <= 0.5", mesh=x)
    again = kblp.rule("2 * f <= 1", mesh=x)

    def fit(rules):
        return kblp.Problem(x, np.sin(x), kernel=kblp.Gaussian(1), C=10, knowledge=rules).solve()

    assert prices(fit([cap]))[0] > 10
    assert prices(fit([cap, again])) == [0, 0]


def test_an_outside_answer_with_no_duals_has_the_true_prices():
    problem = doses(mesh=kblp.Grid([(0, 8)], 17))
    x = kblp.get_backend("highs").solve(problem.to_lp()).x
    assert prices(problem.read_solution(x)) == pytest.approx(prices(problem.solve()), rel=1e-3)
