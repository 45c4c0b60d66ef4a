"""Verdicts on rules that the fit never saw, held against `predict`."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import kblp
from kblp._rules.clipping import Cutoff
from tests.builders import model_with_cells, model_with_kernel, reloaded

RNG = np.random.default_rng(0)
LINE = pd.DataFrame({"x": np.linspace(0, 10, 81)})
CUBE = pd.DataFrame(RNG.random((300, 3)), columns=[*"abc"])
SUM = 3 * CUBE.a + CUBE.b + CUBE.c + 0.02 * RNG.normal(size=300)
GRADES = pd.Categorical(RNG.choice([*"pqr"], 300), ordered=True)


def status(model, text, **options):
    (verdict,) = model.verify(knowledge=text, **options)
    return verdict.status


@cache
def square(*rules):
    return kblp.KnowledgeGAM(rules).fit(LINE, LINE.x**2).model_


@cache
def plane(*rules):
    return kblp.KnowledgeGAM(rules, interactions="none").fit(CUBE, SUM).model_


@pytest.mark.parametrize("rules", [(), ("increasing(x)",), ("f >= -5",)])
def test_the_corner_past_the_last_knot_breaks_convexity(rules):
    model = square(*rules)
    (verdict,) = model.verify(knowledge="2 <= x <= 20 => convex(x)")
    assert np.diff(model.predict([9, 10, 11]), 2) < -1
    assert (verdict.status, verdict.worst) == ("violated", np.inf)
    assert verdict.point == {"x": pytest.approx(10)}
    assert status(model, "2 <= x <= 10 => convex(x)") == "proved"
    assert status(model, "10 <= x <= 20 => convex(x)") == "proved"
    assert status(model, "2 <= x <= 20 => increasing(x)") == "proved"
    assert status(model, "2 <= x <= 20 => d(f, x) >= 1") == "violated"
    assert status(model, "10 <= x <= 20 => d(f, x) <= 1") != "violated"  # flat from the corner on


def test_a_claim_beyond_the_domain_is_about_the_continuation():
    model = square("convex(x)")
    (far,) = model.predict([20])
    assert status(model, "x <= 20 => convex(x)") == "proved"
    assert status(model, f"x <= 20 => f <= {far + 0.01}") == "proved"
    assert status(model, f"x <= 20 => f <= {far - 0.01}") == "violated"
    assert status(model, "f(x=x + 5) <= 110") == "violated"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("d(f, a) >= 1", "violated"),
        ("a <= 0.2 => d(f, a) >= 1", "proved"),
        ("d(f, a) <= 4", "proved"),
        ("increasing(a)", "proved"),
        ("f(a=1) >= f(a=0) + 1.5", "violated"),
        ("f(a=1) >= f(a=0)", "proved"),
        ("f <= 3", "proved"),
        ("f <= 3.1 + a", "proved"),
        ("a >= 0.9 and b >= 0.5 and c >= 0.5 => f == 3", "proved"),
        ("a >= 0.9 and b >= 0.5 and c >= 0.5 => f >= 3.5", "violated"),
    ],
)
def test_a_cut_at_a_bound_is_part_of_the_function(text, expected, tmp_path):
    model = plane("f <= 3")
    assert model.predict([[1, 1, 1]]) == 3
    assert status(model, text) == status(reloaded(model, tmp_path), text) == expected


@pytest.mark.parametrize(("bound", "shape"), [("f <= 6", "convex"), ("f >= 2", "concave")])
def test_the_corner_of_a_cut_bends_one_way(bound, shape):
    sign = 1 if shape == "convex" else -1
    y = SUM + sign * 2 * (CUBE.a**2) + 1 * (sign < 0)
    model = kblp.KnowledgeGAM(bound, interactions="none").fit(CUBE, y).model_
    uncut = kblp.KnowledgeGAM(interactions="none").fit(CUBE, y).model_
    loose = f"{sign} * d(f, a, a) >= -1"
    assert status(uncut, loose) == "proved"
    (verdict,) = model.verify(knowledge=loose)
    row = pd.DataFrame([verdict.point] * 3)
    values = model.predict(row.assign(a=row.a + np.array([-1e-4, 0, 1e-4])))
    assert verdict.status == "violated"
    assert sign * np.diff(values, 2) / 1e-8 < -100


def test_an_integral_is_that_of_the_cut_function():
    model = plane("f <= 3")
    area, _ = quad(lambda a: model([a, 0.9, 0.9]), 0, 1, epsabs=1e-9)
    where = "b == 0.9 and c == 0.9 => integral(f, a, 0, 1)"
    (verdict,) = model.verify(knowledge=f"{where} >= 3.2")
    assert status(plane(), f"{where} >= 3.2") == "proved"
    assert verdict.status == "violated"
    assert verdict.worst == pytest.approx(3.2 - area, abs=1e-5)
    assert status(model, f"{where} == {area}") == "sampled"
    assert status(model, f"{where} <= 3.5") == "proved"


def test_the_steps_of_cell_effects_are_seen():
    model = model_with_cells(effects=[0.0, -0.01, 0.0])  # on the line f = a, a dip at 0.3 to 0.6
    (verdict,) = model.verify(knowledge="increasing(a)")
    assert (verdict.status, verdict.point["a"]) == ("violated", 0.3)
    assert status(model, "a >= 0.3 => increasing(a)") == "proved"
    assert status(model, "a >= 0.3 => d(f, a) <= 5") == "violated"
    assert status(model, "0.3 <= a <= 0.59 => d(f, a) <= 5") == "proved"
    assert status(model, "a >= 0.3 => d(f, a, a) >= -5") == "violated"
    assert status(model, "f >= a - 0.011") == "proved"
    assert status(model, "f >= a - 0.009") == "violated"


def test_a_gams_kernel_is_bounded_with_its_missing_values():
    model = model_with_kernel()
    grid = np.append(np.linspace(0, 1, 201), np.nan)
    points = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2).clip(*model._fit.domain.T)
    for term, values in ("f", model.predict(points)), ("d(f, a)", model.derivative(points, "a")):
        top = values.max()
        assert status(model, f"{term} <= {top + 0.01}") == "proved"
        assert status(model, f"{term} <= {top - 0.01}") == "violated"


def test_a_slope_along_a_category_is_the_step_in_predict():
    X = CUBE.assign(grade=GRADES)
    y = SUM + np.array([0, 1, 0.5])[GRADES.codes]
    model = kblp.KnowledgeGAM(["grade == 'q' => f <= 2"], interactions="none").fit(X, y).model_
    (verdict,) = model.verify(knowledge="grade <= 'q' => increasing(grade)")
    assert (verdict.status, verdict.point["grade"]) == ("violated", "p")
    assert model(verdict.point) - model(verdict.point | {"grade": "q"}) == pytest.approx(
        verdict.worst
    )
    free = kblp.KnowledgeGAM(interactions="none").fit(X, y).model_
    assert status(free, "grade <= 'q' => increasing(grade)") == "proved"
    assert status(free, "increasing(grade)") == "violated"


def test_an_unseen_level_has_limits_of_its_own():
    X = CUBE.assign(grade=GRADES.as_unordered())
    caps = [f"grade == '{level}' => f <= 3" for level in "pqr"]
    model = kblp.KnowledgeGAM(caps, interactions="none").fit(X, SUM).model_
    (verdict,) = model.verify(knowledge="f <= 3.5")
    assert verdict.status == "violated"
    assert verdict.point["grade"] not in {*"pqr"}
    assert status(model, "grade == 'p' or grade == 'r' => f <= 3.5") == "proved"
    assert model.maximize().value == 3


def test_a_value_that_is_moved_past_a_strict_edge_counts():
    x = np.repeat([0.0, 1, 2, 3, 4], 10)
    rule = "x > 0 => f >= 1"
    model = kblp.KnowledgeGAM(rule).fit(pd.DataFrame({"x": x}), 2.0 * (x > 0)).model_
    assert model([1e-9]) == 1
    assert status(model, rule) == "proved"
    assert status(model, "x <= 0.01 => f <= 0.5") == "violated"
    assert status(model, "d(f, x) <= 100") == "violated"
    assert status(model, "x > 0 => f >= 0.9") != "violated"


def test_a_strict_edge_leaves_out_only_the_edge():
    x = np.repeat([0.0, 1, 2, 3, 4], 10)
    rule = "x > 0 => d(f, x) >= 0.1"
    y = np.array([5, 0, 1, 2, 3])[x.astype(int)]
    model = kblp.KnowledgeGAM(rule).fit(pd.DataFrame({"x": x}), y).model_
    assert model.verify()[0].status == "proved"  # from the next row on
    assert status(model, rule) == "violated"


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_any_claim_about_a_mean_can_be_judged(family):
    mean = np.exp(0.3 * LINE.x) if family == "poisson" else 1 / (1 + np.exp(5 - LINE.x))
    model = kblp.KnowledgeGAM(family=family).fit(LINE, mean, 1000).model_
    grid = np.linspace(0, 10, 20_001)
    steepest = (np.diff(model.predict(grid)) / np.diff(grid)).max()
    (verdict,) = model.verify(knowledge=f"d(f, x) <= {0.9 * steepest}")
    assert verdict.worst == pytest.approx(0.1 * steepest, rel=0.01)
    assert status(model, f"d(f, x) <= {1.01 * steepest}") == "proved"
    assert status(model, "convex(x)") == {"poisson": "proved", "binomial": "violated"}[family]
    assert [v.status for v in model.verify(knowledge=["f >= 0", "f <= 0", "f <= x"])] == [
        "proved",
        "violated",
        "violated",
    ]


@pytest.mark.parametrize(
    "estimator", [kblp.KnowledgeGAM(), kblp.KnowledgeRegressor(gamma=2, C=100)]
)
@pytest.mark.parametrize(("rate", "expected"), [(0.3, "proved"), (0.9, "violated")])
def test_a_peak_is_found_or_ruled_out(estimator, rate, expected):
    model = estimator.fit(LINE, np.sin(rate * LINE.x)).model_
    assert status(model, "unimodal(x)") == expected


def test_a_peak_that_moves_with_another_feature_is_no_single_peak():
    model = kblp.KnowledgeGAM().fit(CUBE, -((CUBE.a - 0.3 - 0.4 * CUBE.b) ** 2)).model_
    assert status(model, "unimodal(a)") == "violated"
    assert status(model, "b == 0.5 and c == 0.5 => unimodal(a)") == "proved"


def test_a_claim_is_about_every_quantile():
    y = LINE.x + np.random.default_rng(1).normal(size=len(LINE))
    model = kblp.KnowledgeGAM(quantile=[0.1, 0.9]).fit(LINE, y).model_
    low, high = model.predict(np.linspace(0, 10, 1001)).max(axis=0)
    assert status(model, f"f <= {(low + high) / 2}") == "violated"
    assert status(model, f"f <= {high + 0.01}") == "proved"
    rising = kblp.KnowledgeGAM("increasing(x)", quantile=[0.1, 0.9]).fit(LINE, y).model_
    assert status(rising, "x <= 20 => increasing(x)") == "proved"


def test_a_bound_in_many_features_is_decided_close_to_the_maximum():
    rng = np.random.default_rng(2)
    X = rng.random((600, 8))
    y = np.sin(3 * X[:, ::2] + X[:, 1::2]).sum(axis=1) + 0.1 * rng.normal(size=600)
    pairs = [(f"x{k}", f"x{k + 1}") for k in (1, 3, 5, 7)]
    model = kblp.KnowledgeGAM(interactions=pairs).fit(X, y).model_
    top = model.maximize(tol=1e-6).value
    assert status(model, f"f <= {top + 1e-4}") == "proved"
    assert status(model, f"f <= {top - 1e-4}") == "violated"


def test_a_period_is_proved_beside_features_that_it_does_not_read():
    X = CUBE.assign(day=14 * CUBE.a, grade=GRADES).drop(columns="a")
    rule = "day <= 7 => f(day=day + 7) >= f"
    assert status(kblp.KnowledgeGAM(interactions="none").fit(X, SUM).model_, rule) == "proved"


def test_a_place_with_no_known_range_may_lie_beyond_the_domain():
    assert status(square("convex(x)"), "f(x=1/(x*x - x + 0.27)) <= 200") == "violated"  # reads 50


def test_the_reach_of_a_rule_is_bounded_where_a_feature_may_be_missing():
    needle = "f >= 10*(b - 1)*exp(-1e12*(2*a - 0.777)^2) - 1"
    model = kblp.KnowledgeGAM(needle).fit(CUBE[[*"ab"]], CUBE.a + CUBE.b).model_
    assert model([0.3885, 2]) == pytest.approx(9)
    assert status(model, "b <= 2 => f <= 3") != "proved"


def test_a_callable_that_may_move_any_value_ends_the_proof():
    floor = kblp.Knowledge(lower=lambda X: X[:, 0] - 5)
    model = kblp.KnowledgeGAM(floor).fit(CUBE[[*"ab"]], CUBE.a + CUBE.b).model_
    assert status(model, "a <= 2 and a + b <= 2.5 => f <= 100") == "sampled"


def test_the_worst_violation_under_a_link_is_that_of_the_mean():
    counts = np.exp(7 * CUBE.b - 0.3 * CUBE.a)
    soft = kblp.rule("increasing(a)", weight=1e-3)
    model = kblp.KnowledgeGAM(soft, family="poisson").fit(CUBE[[*"ab"]], counts).model_
    steepest = -model.derivative(CUBE, "a").min()
    for (verdict,) in model.verify(tol=20), model.verify(tol=20, knowledge=soft):
        assert (verdict.status, verdict.worst > 0.9 * steepest) == ("violated", True)


def test_a_wide_region_hides_no_second_peak():
    model = kblp.KnowledgeGAM().fit(LINE, np.sin(LINE.x)).model_
    assert status(model, "x <= 1e9 => unimodal(x)") == "violated"


def test_a_claim_on_a_value_and_a_step_speaks_of_the_highest_level():
    model = kblp.KnowledgeGAM().fit(pd.DataFrame({"g": GRADES}), 5.0 * GRADES.codes).model_
    (verdict,) = model.verify(knowledge="f + 0.01*d(f, g) <= 6")
    assert (verdict.point, verdict.worst) == ({"g": "r"}, pytest.approx(4.05, abs=0.02))


def test_a_corner_that_is_read_in_a_mirror_keeps_its_sign():
    fit = square()._fit
    model = kblp.Model(replace(fit, cutoff=Cutoff((20.0, np.inf))))
    assert status(model, "1 <= x <= 9 => d(f(x=10 - x), x, x) >= -1") == "proved"


def test_a_mesh_between_two_levels_stands_for_both():
    X = pd.DataFrame({"a": CUBE.a, "g": GRADES})
    model = kblp.KnowledgeGAM().fit(X, CUBE.a + GRADES.codes).model_
    mesh = np.array([[0.1, 0.3], [0.9, 0.6]])
    assert status(model, kblp.rule("f <= 1.4", mesh=mesh)) == "violated"


def test_rules_come_singly_or_in_a_list_and_replace_the_models_own():
    model = square("increasing(x)")
    callable_bound = kblp.Knowledge(upper=lambda X: 10 * X[:, 0] + 1, name="chord")
    verdicts = model.verify(
        knowledge=["f <= 50", kblp.rule("f <= 200", name="cap"), callable_bound]
    )
    assert [(v.name, v.status) for v in verdicts] == [
        ("f <= 50", "violated"),
        ("cap", "proved"),
        ("chord", "sampled"),
    ]
    assert model.verify(knowledge=[]) == []
    assert status(model, "f <= 99.5", tol=1.0) == "proved"


def test_points_are_in_the_users_terms():
    days = pd.date_range("2024-03-01", periods=300, tz="Asia/Tokyo")
    X = pd.DataFrame({"day": days, "grade": GRADES, "wet": CUBE.a > 0.5})
    y = np.arange(300) / 100 + GRADES.codes + X.wet + 0.01 * SUM
    gam = kblp.KnowledgeGAM("decreasing(grade)", interactions="none").fit(X, y)
    (verdict,) = kblp.KnowledgeGAM(interactions="none").fit(X, y).model_.verify(knowledge="f <= 0")
    assert verdict.point == {"day": days[-1], "grade": "r", "wet": True}
    assert gam.check_rules()[0].point["grade"] in {*"pqr"}


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ("z >= 1 => f <= 0", "unknown name 'z'"),
        ("x <= 1 and x >= 2 => f <= 0", "is empty"),
        ("x >= 20 => f <= 0", "no far end. Give x both"),
        (3, "must be a Knowledge, a rule or text"),
    ],
)
def test_bad_claims_are_refused(knowledge, message):
    with pytest.raises(kblp.InputError, match=message):
        square().verify(knowledge=knowledge)


def test_a_rule_in_the_place_of_tol_is_pointed_out():
    with pytest.raises(kblp.InputError, match="knowledge="):
        square().verify("f <= 1")
