"""A slice of the random campaign, and evidence that each of its judges can fail an answer."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import kblp
from benchmarks.campaign import changes, edits, glm, mps, parts, prices, summary
from benchmarks.campaign.small import judge as small
from benchmarks.campaign.small.attack import worst_violation
from benchmarks.campaign.small.cases import Case, draw
from benchmarks.campaign.small.rules import Region, Rule, constant_bound
from benchmarks.campaign.tables import cases, claims, conditions, rules
from benchmarks.campaign.tables import judge as tables
from benchmarks.campaign.tables.attack import Attack
from benchmarks.campaign.tables.columns import UNSEEN, Category, Number, Whole
from benchmarks.campaign.tables.table import Table
from benchmarks.campaign.tables.target import Target
from benchmarks.campaign.trial import TOL, Trial
from tests.solvers import require


def kinds(trial):
    return {kind for kind, _ in trial.findings}


# Random problems

# Seeds that once showed a fault.
MENDED = {
    55: "splines on HiGHS, with a tiny unit of y",
    1059: "the l2 penalty on HiGHS, with a huge linear column",
    367: "a fit that reaches a wild target after it is pulled in",
    3278: "HiGHS's tolerance beside a wild target",
    3627: "the same, with a target that is otherwise constant",
    752362354: "a huge price, which multiplies a miss that the tolerance allows",
}
# In version 0.1, the first table broke a shape beyond its box, and the next had false proofs.
# In the last, a value that was moved onto a bound broke a slope limit at an unseen level.
QUICK = {"tables": [4, 33, 36, 674006453], "changes": [2, 9], "prices": [3], "glm": [4], "mps": [5]}
QUICK |= {"edits": [0, 1, 2], "questions": [142, 19]}


@pytest.mark.parametrize("seed", [*range(12), *MENDED])
def test_a_small_problem(seed):
    require(draw(seed).backend)
    assert parts.run("small", seed).findings == []


@pytest.mark.parametrize(("part", "seed"), [(p, seed) for p in QUICK for seed in QUICK[p]])
def test_a_problem_of_another_part(part, seed):
    trial = parts.run(part, seed)
    assert trial.findings == []
    assert trial.compared or trial.proofs


# What is counted


def test_a_case_that_runs_on_is_a_stall(monkeypatch):
    def spin(trial):
        while True:
            pass

    monkeypatch.setitem(parts.PARTS, "small", spin)
    assert kinds(parts.run("small", 0, limit=0.05)) == {"stall"}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: warnings.warn("gap", kblp.AccuracyWarning, stacklevel=1), {"warning"}),
        (lambda: warnings.warn("advice", stacklevel=1), set()),
        (lambda: kblp.rule("f >="), {"refusal"}),
        (lambda: np.log(np.zeros(1)), {"raw exception"}),
        (lambda: [][0], {"raw exception"}),
    ],
)
def test_what_a_call_counts_as(call, expected):
    trial = Trial("small", 0)
    with trial.watching("the call"):
        trial.attempt(call)
    assert kinds(trial) == expected


@pytest.mark.parametrize(
    ("found", "clean"),
    [(["warning"], True), (["warning", "stall"], False), (["refuted proof"], False)],
)
def test_a_clean_run_has_no_fault_and_one_doubt_in_a_hundred(found, clean):
    trials = [Trial("small", seed) for seed in range(100)]
    for trial, kind in zip(trials, found, strict=False):
        trial.note(kind, "")
    assert summary.is_clean(trials) == clean


# The judge of small problems

X = np.linspace(0, 1, 12)[:, None]
CEILING = Rule(Region(np.array([[0.0, 1.0]])), constant_bound(-1, 0.7))
ARGUMENTS = {"kernel": kblp.Gaussian(5), "C": 10, "loss": "absolute", "penalty": "l1"}
ARGUMENTS |= {"quantile": 0.5, "linear": False, "standardize": False}
CASE = Case(
    *("gaussian", X, np.sin(3 * X[:, 0]), np.ones(12), np.ones(12, bool), [CEILING], True),
    *(ARGUMENTS, "auto", "auto"),
)


def judged(case, fitted):
    """Judge the answer to the problem `fitted` as if it were the answer to `case`."""
    found = Trial("small", 0)
    small.judge(case, *small.solve(fitted), np.random.default_rng(0), found)
    return found


def test_the_judge_confirms_a_right_answer():
    found = judged(CASE, CASE)
    assert (found.findings, found.compared, found.proofs) == ([], True, 1)


def test_the_judge_finds_a_cheaper_function():
    found = judged(CASE, replace(CASE, arguments=ARGUMENTS | {"C": 0.3}))
    assert any("is possible" in words for _, words in found.findings)


def test_the_judge_refutes_a_proof_of_a_looser_rule():
    looser = replace(CEILING, claim=constant_bound(-1, 0.700002))
    assert kinds(judged(CASE, replace(CASE, rules=[looser]))) == {"refuted proof", "wrong answer"}


def test_the_attack_climbs_a_peak_between_its_grid_points():
    def f(points, axes):
        return 0.701 - 1e5 * (points[:, 0] - 0.12345) ** 2

    worst, _ = worst_violation(np.random.default_rng(0), CEILING, f)
    assert worst == pytest.approx(0.001, rel=1e-3)


# The judge of tables. Its models are formulas that call every rule proved.

COLUMNS = (Number("a"), Number("b"), Whole("n", 0, 4), Category("c", ("p", "q"), ordered=False))
ROWS = np.array([[u, 1 - u, u, u > 0.5] for u in np.linspace(0, 1, 5)] * 2)
TABLE = Table(COLUMNS, ROWS, np.ones(10))
SIGNS = np.resize([-1.0, 1.0], 10)  # as y, these have the scale 1
POSITIVE = claims.Bound(1, 0.0)
HIGH_A, HIGH_B = (conditions.Limit(j, ">=", 0.6, 0.6, 0.6) for j in (0, 1))
N_ABOVE_0 = conditions.Limit(2, ">", 0.0, 0.0, 0.25)
STEEP = replace(POSITIVE, growth=claims.Growth(0, 30.0))


class Formula:
    def __init__(self, f):
        self.f, self.model_ = f, self

    def predict(self, frame):
        return np.asarray(self.f(frame), dtype=float)

    def verify(self, tol=None):
        return [SimpleNamespace(status="proved")]


def judged_formula(rule, f):
    case, trial = cases.Case("gaussian", TABLE, Target(), SIGNS, [rule], {}), Trial("tables", 0)
    tables.judge(Attack(case, Formula(f), np.random.default_rng(0)), trial)
    return kinds(trial)


def dip(where):
    """Return a function that is 0, but two tolerances lower at some rows."""
    return lambda t: -2 * TOL * where(t)


def refusing(where):
    def f(t):
        if where(t).any():
            raise kblp.InputError("give a wider domain")
        return np.zeros(len(t))

    return f


FALSE_PROOFS = {
    "a pattern of gaps": (rules.Rule(POSITIVE), dip(lambda t: t.a.isna() & t.n.isna() & (t.b > 0))),
    "a small coefficient": (rules.Rule(STEEP), dip(lambda t: t.a.between(0.01, 0.02))),
    "or, with a gap": (
        rules.Rule(POSITIVE, conditions.Joined("or", (HIGH_A, HIGH_B))),
        dip(lambda t: t.a.isna()),
    ),
    "an unseen level": (
        rules.Rule(POSITIVE, conditions.Level(3, "!=", 0)),
        dip(lambda t: t.c == "unseen"),
    ),
    "a narrow hollow": (
        rules.Rule(POSITIVE),
        lambda t: np.hypot(t.a - 0.3, t.b - 0.4).fillna(1) - 0.002,
    ),
    "a slope": (rules.Rule(claims.Slope(1, 0)), lambda t: -4 * TOL * t.a.fillna(0)),
    "a curvature": (rules.Rule(claims.Bend(1, 0)), lambda t: -6 * TOL * t.a.fillna(0) ** 2),
    "an order": (rules.Rule(claims.Order(1, 3, 1, 0)), lambda t: 3 * TOL * (t.c == "p")),
}
WRONG_BEYOND = {
    "a far row": (rules.Rule(POSITIVE), dip(lambda t: t.a > 3)),
    "a flat end": (rules.Rule(claims.Bend(1, 0)), lambda t: t.a.fillna(0).clip(0, 1) ** 2),
    "past a strict edge": (rules.Rule(POSITIVE, N_ABOVE_0), dip(lambda t: t.n < 1)),
}
RIGHT = {
    "within the tolerance": (rules.Rule(POSITIVE), lambda t: np.full(len(t), -0.9 * TOL)),
    "on a strict edge": (rules.Rule(POSITIVE, N_ABOVE_0), dip(lambda t: t.n == 0)),
    "a gap under not": (rules.Rule(POSITIVE, conditions.Not(HIGH_A)), dip(lambda t: t.a.isna())),
    "a gap in a coefficient": (rules.Rule(STEEP), dip(lambda t: t.a.isna())),
    "a refused far row": (rules.Rule(POSITIVE, HIGH_A), refusing(lambda t: t.a > 1)),
    "a fall between two regions": (
        rules.Rule(
            claims.Slope(1, 2), conditions.Unequal.of(conditions.Limit(2, "<", 0.5, 0.25, 0.75))
        ),
        dip(lambda t: t.n > 2),
    ),
}


@pytest.mark.parametrize("name", FALSE_PROOFS)
def test_a_false_proof_is_refuted(name):
    assert judged_formula(*FALSE_PROOFS[name]) == {"refuted proof", "wrong answer"}


@pytest.mark.parametrize("name", WRONG_BEYOND)
def test_a_rule_that_fails_beyond_its_box_is_a_wrong_answer(name):
    assert judged_formula(*WRONG_BEYOND[name]) == {"wrong answer"}


@pytest.mark.parametrize("name", RIGHT)
def test_a_model_that_keeps_its_rule_passes(name):
    assert judged_formula(*RIGHT[name]) == set()


def test_a_plain_bound_gives_no_right_to_refuse_a_far_row():
    assert judged_formula(rules.Rule(POSITIVE), refusing(lambda t: t.a > 1)) == {"refusal"}


def test_an_unseen_or_missing_level_differs_from_all_and_has_no_order():
    points = np.array([[UNSEEN], [np.nan]])
    for op, expected in {"==": False, "!=": True, "<": False, ">=": False}.items():
        assert conditions.Level(0, op, 1).holds(points).tolist() == [expected] * 2


@pytest.mark.parametrize("seed", range(20))
def test_the_line_meets_the_rules_that_are_drawn_about_it(seed):
    rng = np.random.default_rng(seed)
    case, author = cases.draw_case(rng, "gaussian", rows=50, features=5, rules=4)
    first = case.table.columns[0]

    def line(frame):
        u = (frame[first.name] - first.offset) / first.unit
        return case.target.mean(author.slope * (u.fillna(0.5).to_numpy() - 0.5))

    attack = Attack(case, Formula(line), rng)
    for rule in [*case.rules, author.formula_rule()]:
        assert attack.at(rule, attack.inner_points(rule)).excess < 1e-3


# The other judges


@pytest.mark.parametrize("kind", ["gaussian", "kernel"])
def test_a_change_to_one_target_is_noticed(kind):
    def nudge(case, rng):
        y = case.y.copy()
        y[y.argmax()] += y.std()
        return replace(case, y=y).fit(), case.frame

    rng, trial = np.random.default_rng(0), Trial("changes", 0)
    case, _ = cases.draw_case(rng, kind, rows=60, features=2, rules=0)
    changes.judge(case, nudge, rng, trial)
    assert kinds(trial) == {"wrong answer"}


@pytest.mark.parametrize(("factor", "right"), [(1.0, True), (0.95, False), (1.05, False)])
def test_a_price_is_held_to_the_finite_difference(factor, right):
    # Three rows lie above the bound, and each costs C for every unit that it is held down.
    ceiling = prices.Band("f", 1.0, high=0.0, mesh=X[:3])
    arguments = {"kernel": kblp.Gaussian(1), "C": 2.0}
    case, trial = (
        prices.Case(X[:3], np.ones(3) + X[:3, 0], [ceiling], arguments, "auto"),
        Trial("prices", 0),
    )
    prices.judge(case, [factor * 6.0], trial)
    assert (trial.compared, kinds(trial)) == (right, set() if right else {"wrong answer"})


def test_means_that_are_one_percent_off_fail_the_glm():
    case, trial = glm.draw(np.random.default_rng(0)), Trial("glm", 0)
    glm.judge(case, 0.99 * glm.outside_fit(case)[2], len(case.y) / 2, trial)
    assert kinds(trial) == {"wrong answer"}


def test_a_round_trip_of_another_program_is_noticed():
    other, _ = small.solve(replace(CASE, arguments=ARGUMENTS | {"C": 10.01}))
    trial = Trial("mps", 0)
    mps.compare(CASE, small.solve(CASE)[1], mps.round_trip(other, mps.highs), trial)
    assert kinds(trial) == {"wrong answer"}


@pytest.mark.parametrize(("floor", "factor"), [(0.51, 1), (0.5, 1.001)])
def test_an_edit_that_misses_its_row_or_its_cost_is_noticed(floor, factor):
    point = np.array([[1.0]])
    problem, _ = small.solve(CASE)
    model = problem.replace(
        knowledge=[*CASE.knowledge, kblp.Knowledge(lower=0.5, mesh=point)]
    ).solve()
    right, wrong = Trial("edits", 0), Trial("edits", 0)
    edits.compare(CASE, model, point, 0.5, model, 1, right)
    edits.compare(CASE, model, point, floor, model, factor, wrong)
    assert (kinds(right), kinds(wrong)) == (set(), {"wrong answer"})


def test_huge_duals_do_not_hide_that_cheap_coefficients_would_pay():
    assert "wrong answer" not in kinds(parts.run("edits", 223897751))


# The judge of questions


def lying(monkeypatch, name, change):
    """Run a seed of `questions`, with one method's answers changed."""
    honest = getattr(kblp.Model, name)
    monkeypatch.setattr(kblp.Model, name, lambda *args, **named: change(honest(*args, **named)))
    return kinds(parts.run("questions", QUICK["questions"][0]))


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("verify", lambda found: [replace(found[0], status="proved")], "refuted proof"),
        ("verify", lambda found: [replace(found[0], status="violated")], "wrong answer"),
        ("verify", lambda found: [replace(found[0], status="sampled")], "warning"),
        ("maximize", lambda best: replace(best, bound=best.bound - 0.1), "refuted proof"),
        ("maximize", lambda best: replace(best, value=best.value * 1.0001), "wrong answer"),
        ("__call__", lambda value: value * 1.001, "wrong answer"),
        ("to_pyomo", lambda f: f * 1.001, "wrong answer"),
        ("gradient", lambda slopes: slopes * 1.5, "wrong answer"),
        ("invert", lambda table: table * 0.9, "wrong answer"),
    ],
)
def test_a_wrong_answer_to_a_question_is_noticed(monkeypatch, name, change, expected):
    assert expected in lying(monkeypatch, name, change)
