"""Under an edit, the user's rows and kblp's rules both hold, at the edited program's optimum."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import kblp
from tests.cases import is_tower, literal_objective, on_tower_data, random_problem
from tests.solvers import GENERAL, require

DOSE = np.array([0.5, 1, 2, 3, 4, 6, 8])
RESPONSE = np.array([0.12, 0.3, 0.26, 0.62, 0.8, 0.77, 1.04])
RULES = ["increasing(x1)", "0 <= f <= 1", "x1 == 0 => f == 0"]
SETTINGS = {"kernel": kblp.Gaussian(0.2), "C": 10, "linear": True, "domain": [(0, 8)]}
SCAN = np.linspace(0, 8, 4001)


def doses(**changes):
    return kblp.Problem(DOSE, RESPONSE, knowledge=RULES, **SETTINGS).replace(**changes)


def costs_times(factor, block):
    def edit(lp):
        lp.c[lp.columns[block]] *= factor
        return lp

    return edit


def mean_of(value, at=(1, 3, 5)):
    return lambda lp: lp.with_rows(lp.f_rows(list(at)).mean(axis=0), value, value)


@pytest.mark.parametrize("backend", ["auto", *GENERAL])
def test_a_row_and_the_rules_hold_together(backend):
    model = doses().solve(require(backend) or backend, edit=mean_of(0.7))
    assert model.report.status == "optimal"
    assert model.predict([1, 3, 5]).mean() == pytest.approx(0.7, abs=1e-7)
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 3
    assert np.diff(model.predict(SCAN)).min() > -1e-8
    as_a_rule = doses(knowledge=[*RULES, "f(x1=1) + f(x1=3) + f(x1=5) == 2.1"])
    assert model.objective == pytest.approx(as_a_rule.solve().objective, rel=1e-5)


def test_cheap_coefficients_do_not_slip_between_the_mesh_points():
    sizes = []

    def edit(lp):
        sizes.append(lp.A.shape[0])
        return costs_times(1e-3, "a")(lp)

    model = doses().solve(edit=edit)
    assert sizes == sorted(set(sizes)) != sizes[:1]
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 3
    assert model.objective == pytest.approx(1e-3 * doses(C=1e4).solve().objective, rel=1e-4)
    assert model.report.edit_cost == pytest.approx(-0.999 * model.report.complexity)
    assert "+ edit -" in repr(model.report)


@pytest.mark.parametrize("seed", range(12))
def test_a_row_costs_what_the_textbook_program_says(seed):
    problem, literal = random_problem(seed, mesh_size=25)
    point = literal["X"][:1] / 2
    floor = problem.solve().predict(point) + 0.1
    literal["sides"] = [*literal["sides"], (1, point, floor, None, None)]
    best = literal_objective(**literal)

    def edit(lp):
        return lp.with_rows(lp.f_rows(point), lower=floor)

    if best is None:
        with pytest.raises(kblp.InfeasibleKnowledge):
            problem.solve(edit=edit)
    else:
        assert problem.solve(edit=edit).objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("y_unit", [1e-9, 1, 1e9])
def test_a_column_for_the_largest_error(y_unit):
    y = y_unit * RESPONSE

    def minimax(lp):
        lp = costs_times(0, "s")(lp).with_columns(50.0)
        f, worst = lp.f_rows(DOSE).toarray(), np.eye(len(lp.c))[-1]
        return lp.with_rows(f + worst, lower=y).with_rows(f - worst, upper=y)

    model = kblp.Problem(DOSE, y, kernel=kblp.Gaussian(0.2)).solve(edit=minimax)
    K, ones = np.exp(-0.2 * np.subtract.outer(DOSE, DOSE) ** 2), np.ones((7, 1))
    f = np.hstack([K, -K, ones, -ones])
    rows = np.block([[f, -ones], [-f, -ones]])
    best = linprog([*np.ones(14), 0, 0, 50], rows, np.append(RESPONSE, -RESPONSE))
    assert model.objective / y_unit == pytest.approx(best.fun, rel=1e-6)
    assert abs(model.predict(DOSE) - y).max() / y_unit == pytest.approx(best.x[-1], rel=1e-5)


@pytest.mark.parametrize("backend", ["auto", "clarabel"])
@pytest.mark.parametrize("cost", [{"loss": "squared"}, {"loss": kblp.Huber(0.05), "penalty": "l2"}])
def test_a_quadratic_program(backend, cost):
    model = doses(**cost).solve(backend, edit=mean_of(0.5, at=[2]))
    as_a_rule = doses(**cost, knowledge=[*RULES, "x1 == 2 => f == 0.5"]).solve()
    assert model.objective == pytest.approx(as_a_rule.objective, rel=1e-5)
    assert model.report.edit_cost == 0


def test_the_papers_huge_price():
    problem = on_tower_data(is_tower(12, nu=1e20), n=6)
    model = problem.solve(edit=lambda lp: lp.with_rows(lp.f_rows([[0, 0]]), 3.5, 3.5))
    anchor = kblp.Knowledge(lower=3.5, upper=3.5, mesh=[[0, 0]])
    as_a_rule = problem.replace(knowledge=[is_tower(12, nu=1e20), anchor]).solve()
    assert model.objective == pytest.approx(as_a_rule.objective, rel=1e-6)


def test_a_peak_is_placed_under_the_edit():
    problem = kblp.Problem(
        DOSE, np.sin(DOSE / 2), kernel=kblp.Gaussian(0.3), knowledge="unimodal(x1)"
    )
    model = problem.solve(edit=lambda lp: lp.with_rows(lp.f_rows([6]) - lp.f_rows([5]), lower=0.1))
    assert model.report.statements[0].peaks[0] > 5


def test_the_edit_gets_what_to_lp_gives():
    given = []
    problem = kblp.Problem(
        [0, 0, 1, 9], [0, 1, 2, 1], kernel=kblp.Gaussian(1), knowledge="f <= 1.5"
    )
    problem.solve(edit=lambda lp: given.append(lp) or lp)
    lp = problem.to_lp()
    assert (given[-1].A != lp.A).nnz == 0
    assert (given[-1].c.tolist(), given[-1].columns) == (lp.c.tolist(), lp.columns)
    assert given[-1].col_upper.tolist() == lp.col_upper.tolist()


def test_a_reward_gives_a_negative_objective_that_is_saved(tmp_path):
    def reward(lp):
        return replace(lp, c=lp.c - 100 * lp.f_rows([2]).toarray()[0])

    model = doses().solve(edit=reward)
    assert model.report.status == "optimal"
    assert model.report.edit_cost == pytest.approx(-100 * model(2))
    model.save(tmp_path / "m.json")
    assert kblp.load(tmp_path / "m.json").objective == model.objective < 0
    assert [s.shadow_price for s in model.report.statements] == [None] * 3


def test_a_mesh_that_lets_f_escape_is_refined_before_it_is_called_unbounded():
    """The first mesh has no point at the spike, which the reward then pulls up without end."""
    spike = [0.123456]

    def reward(lp):
        return replace(lp, c=lp.c - 100 * lp.f_rows(spike).toarray()[0])

    options = {"kernel": kblp.Gaussian(1e6), "centers": spike}
    problem = kblp.Problem([0, 1], [0, 0.5], knowledge="f <= 1", **options)
    assert kblp.get_backend("highs").solve(reward(problem.to_lp())).status is kblp.Status.UNBOUNDED
    assert problem.solve(edit=reward).predict(spike) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("backend", ["auto", "clarabel", "glpk"])
@pytest.mark.parametrize("knowledge", [RULES, []])
def test_no_optimum_says_why(backend, knowledge):
    require(backend)
    problem = doses(knowledge=knowledge)
    with pytest.raises(kblp.InfeasibleKnowledge, match="edit makes the program infeasible"):
        problem.solve(backend, edit=lambda lp: mean_of(0.2)(mean_of(0.3)(lp)))
    with pytest.raises(kblp.SolveError, match="edit makes the program unbounded"):
        problem.solve(backend, edit=lambda lp: lp.with_columns(-1.0))
    with pytest.raises(kblp.SolveError, match="edit makes the program unbounded"):
        problem.solve(backend, edit=lambda lp: replace(lp, c=-lp.c))


def test_a_clash_is_blamed_on_the_edit_only_if_it_is_the_edits():
    with pytest.raises(kblp.InfeasibleKnowledge, match="edit makes"):
        doses().solve(edit=mean_of(1.5))
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        doses(knowledge=["f >= 1", "f <= 0"]).solve(edit=mean_of(0.5))
    assert "edit" not in str(caught.value)


def test_an_edit_may_not_loosen_a_hard_rule():
    with pytest.raises(kblp.SolveError, match=r"breaks the hard knowledge.*loosens"):
        doses().solve(edit=lambda lp: replace(lp, col_upper=np.full(len(lp.c), np.inf)))


def unit_row(lp, block):
    return np.eye(1, len(lp.c), lp.columns[block].start)[0]


def f_row(lp, x):
    return lp.f_rows([x]).toarray()[0]


def with_costs(block, cost):
    def edit(lp):
        lp.c[lp.columns[block]] = cost
        return lp

    return edit


def interpolating(lp):
    lp.col_upper[lp.columns["s"]] = 0
    return lp


def ceiling_at(nu):
    return {"knowledge": kblp.Knowledge(upper=0.5, mesh=kblp.Grid([(0, 8)], 9), nu=nu)}


AWKWARD = {
    "a big M": ({}, lambda lp: lp.with_rows(f_row(lp, 5) + 3e7 * unit_row(lp, "s"), upper=0.3)),
    "a huge price that is lowered": (ceiling_at(1e20), with_costs("z", 100)),
    "a huge price that is lowered until it is paid": (ceiling_at(1e20), with_costs("z", 1)),
    "costs that rival a huge price": (ceiling_at(1e12), with_costs("s", 1e10)),
    "a reward above the first cap": (
        ceiling_at(1e9),
        lambda lp: replace(lp, c=lp.c - 1e6 * f_row(lp, 5)),
    ),
    "huge coefficients": ({"kernel": kblp.Gaussian(0.03), "linear": False}, interpolating),
    "1e30 for no bound": ({}, lambda lp: replace(lp, col_upper=lp.col_upper.clip(max=1e30))),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_edit_has_the_simplex_methods_optimum(name):
    changes, edit = AWKWARD[name]
    problem = doses(**{"knowledge": []} | changes)
    best = linprog(**edit(problem.to_lp()).to_linprog(), method="highs-ds").fun
    assert problem.solve(edit=edit).objective == pytest.approx(best, rel=1e-6)


def test_a_tiny_row_on_the_users_own_variable_holds():
    def edit(lp):
        lp = lp.with_columns(1.0, name="mine")
        return lp.with_rows(1e-13 * unit_row(lp, "mine"), lower=1e-13)

    assert doses(knowledge=[]).solve(edit=edit).report.edit_cost == pytest.approx(1)


def test_a_far_bound_is_not_taken_for_none():
    model = doses(knowledge="f <= 1e6").solve(edit=lambda lp: replace(lp, c=-f_row(lp, 5.13)))
    assert model.objective == pytest.approx(-1e6)


@pytest.mark.parametrize(("coupling", "convex"), [(-1, True), (-3, False)])
def test_only_a_convex_cost_is_taken(coupling, convex):
    def edit(lp):
        block = [[1, coupling], [coupling, 1]]
        Q = sparse.block_diag([sparse.csr_array((len(lp.c), len(lp.c))), np.array(block)])
        return replace(lp.with_columns([0.1, -0.1], upper=10), Q=Q)

    if convex:
        model = doses(knowledge=[]).solve("clarabel", edit=edit)
        assert model.report.edit_cost == pytest.approx(-0.005)
    else:
        with pytest.raises(kblp.InputError, match="semidefinite"):
            doses(knowledge=[]).solve(edit=edit)


class Careless:
    """Solves another program than the one that it is given."""

    def __init__(self, change):
        self.change = change

    def solve(self, lp, **_):
        return kblp.get_backend("highs").solve(self.change(lp))


def test_an_answer_that_ignores_the_users_row_is_refused():
    def without_last_row(lp):
        lp = replace(lp, row_lower=lp.row_lower.copy(), row_upper=lp.row_upper.copy())
        lp.row_lower[-1], lp.row_upper[-1] = -np.inf, np.inf
        return lp

    def ceiling(lp):
        return lp.with_rows(lp.f_rows([4]), upper=0.3)

    with pytest.raises(kblp.SolveError, match="misses a row"):
        doses(knowledge=[]).solve(Careless(without_last_row), edit=ceiling)


def test_an_answer_that_ignores_the_costs_is_not_called_optimal():
    careless = Careless(lambda lp: replace(lp, c=0 * lp.c))
    with pytest.warns(kblp.AccuracyWarning, match="duality gap"):
        assert doses(knowledge=[]).solve(careless, edit=mean_of(0.7)).report.status == "inaccurate"


def test_a_wild_y_hides_no_gap():
    problem = doses(y=np.append(RESPONSE[:-1], 1e9), knowledge=[])
    assert problem.solve(edit=mean_of(0.7)).report.status == "optimal"

    def dear_coefficients(lp):
        return costs_times(1e3, "a")(replace(lp, c=lp.c.copy()))

    with pytest.warns(kblp.AccuracyWarning, match="duality gap"):
        problem.solve(Careless(dear_coefficients), edit=mean_of(0.7))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"edit": "f <= 1"}, "edit must be a function"),
        ({"edit": lambda lp: None}, "edit must return the program"),
        ({"edit": lambda lp: kblp.Problem([0], [0], **SETTINGS).to_lp()}, "keep kblp's rows"),
        ({"edit": costs_times(np.nan, "a")}, "NaN"),
        ({"edit": mean_of(0.7), "backend": "interior"}, "needs a general back end"),
        ({"edit": mean_of(0.7), "method": "working-set"}, "whole program"),
    ],
)
def test_a_bad_edit_is_refused(arguments, words):
    with pytest.raises(kblp.InputError, match=words):
        doses().solve(**arguments)
