"""Integrals, joint convexity and single peaks, from the rule's text to the saved model."""

import json

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import minimize

import kblp
import kblp_backends
from kblp._components.basis import Basis
from kblp._components.spline.axis import Axis
from kblp._components.spline.basis import Products, SplineBasis
from kblp._enforce import hessians
from kblp._enforce.controls import prove_by_controls
from kblp._enforce.proof import prove
from kblp._rules.regions.region import Region
from tests.builders import bound, kernel_basis, spline_function

RNG = np.random.default_rng(0)
LINE = np.linspace(0, 1, 40)[:, None]
BUMPS = np.exp(-20 * (LINE[:, 0] - 0.35) ** 2) + 0.5 * np.exp(-80 * (LINE[:, 0] - 0.8) ** 2)
PLANE = RNG.uniform(-1, 1, (60, 2))
SADDLE = (PLANE**2).sum(axis=1) + 3 * PLANE.prod(axis=1) + 0.05 * RNG.normal(size=60)
BOX = np.array([[-1.0, 1.0], [0.0, 2.0]])


def reloaded(model, tmp_path):
    model.save(tmp_path / "model.json")
    return kblp.load(tmp_path / "model.json")


def lowest_eigenvalues(predict, points, step=1e-4):
    a, b = step * np.eye(2)

    def second(u, v):
        ahead, behind = points + u, points - u
        return predict(ahead + v) - predict(ahead - v) - predict(behind + v) + predict(behind - v)

    matrices = np.array([[second(a, a), second(a, b)], [second(a, b), second(b, b)]])
    return np.linalg.eigvalsh(matrices.T / (2 * step) ** 2)[:, 0]


def random_function(kernel):
    rng = np.random.default_rng(1)
    if kernel is None:
        axes = [Axis(np.linspace(*ends, 4), 2, False, np.full(5, 0.2)) for ends in BOX]
        return spline_function(
            axes, 0.3, {(1,): rng.normal(size=5), (0, 1): rng.normal(size=(5, 5))}
        )
    mean, spread = np.array([0.2, 1.0]), np.array([0.6, 0.8])
    basis = kernel_basis(kernel, rng.uniform(*BOX.T, (6, 2)), True, mean, spread, True)
    return basis.function(rng.normal(size=9))


def claim_and_region(text, box=BOX):
    names = tuple("abcd"[: len(box)])
    statement = bound(text, names).on(box, box)
    return statement.claims[-1], Region(statement, box, names)


@pytest.mark.parametrize(
    "kernel", [kblp.Gaussian([3, 1]), kblp.Polynomial(4), kblp.Laplacian(1), None]
)
def test_an_integral_agrees_with_adaptive_quadrature(kernel):
    f, (claim, _) = random_function(kernel), claim_and_region("integral(f, a, -0.7, 1.5) <= 0")
    points = np.array([[0.3, 0.1], [-0.5, 1.7]])
    kinks = [-1 / 3, 1 / 3, 1]
    areas = [
        quad(lambda a, b=b: f(np.array([[a, b]]))[0], -0.7, 1.5, points=kinks)[0]
        for b in points[:, 1]
    ]
    np.testing.assert_allclose(claim.violation(f, points), areas, rtol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        *(
            (k, "integral(d(f, b), a) + integral(f, a, 0, 2) <= b")
            for k in (kblp.Gaussian(1), kblp.Polynomial(3))
        ),
        (None, "integral(f, a, 0, 2) <= b"),
        (kblp.Gaussian(0.3), "convex(a, b)"),
        (kblp.Polynomial(4), "concave(a, b)"),
    ],
)
def test_a_proof_holds_just_above_the_worst_violation_and_not_just_below(kernel, text):
    f, (claim, region) = random_function(kernel), claim_and_region(text)
    worst = claim.violation(f, kblp.Grid(BOX, 101).points()).max()
    assert prove(f, claim, region, worst + 0.01 * abs(worst)).holds
    assert not prove(f, claim, region, worst - 0.001 * abs(worst)).holds


@pytest.mark.parametrize("limit", [10**6, 100], ids=["whole", "in shares"])
@pytest.mark.parametrize("condition", ["", "a + b <= 0.6 => "])
def test_control_matrices_bound_the_lowest_eigenvalue(monkeypatch, limit, condition):
    monkeypatch.setattr(hessians, "_MAX_MATRICES", limit)
    rng, box = np.random.default_rng(2), np.array([[0.0, 1.0]] * 4)
    axes = [Axis(np.array([0, 0.3, 0.8, 1]), 2, False, np.full(5, 0.2))] * 4
    claim, region = claim_and_region(condition + "convex(a, b, c)", box)
    scopes = (0,), (1,), (0, 1), (1, 2), (2, 3)
    picks = [np.argwhere(np.ones([5] * len(scope))) for scope in scopes]
    terms = [Products(s, own, np.ones(len(own))) for s, own in zip(scopes, picks, strict=True)]
    basis = Basis([SplineBasis(axes, [np.eye(5)] * 4, terms)], np.ones(4))
    for w in rng.normal(size=(3, basis.size)):
        f = basis.function(w)
        worst = claim.violation(f, region.sample(2000)).max()
        groups = hessians.control_matrices(f, claim, region, beyond=False)
        assert len(groups) == (1 if limit > 100 else 2)
        assert worst <= max(group.violation_bound for group in groups) <= 8 * worst
        assert not prove_by_controls(f, claim, region, 0.99 * worst, beyond=False).holds
        for group in groups:
            *_, rows = group.cutting_planes(basis, 0.0)
            assert -len(groups) * (rows @ w).min() == pytest.approx(group.violation, rel=0.01)


@pytest.mark.parametrize("basis", ["kernel", "spline"])
def test_a_density_integrates_to_one(basis, tmp_path):
    rules, domain = ["integral(f, x1) == 1", "integral(f, x1, 0, 0.5) <= 0.6"], [(0, 1.1)]
    if basis == "spline":
        model = kblp.KnowledgeGAM(rules, domain=domain).fit(LINE, BUMPS).model_
    else:
        model = kblp.Problem(
            LINE, BUMPS, kernel=kblp.Gaussian(20), C=10, knowledge=rules, domain=domain
        ).solve()
    model, x = reloaded(model, tmp_path), np.linspace(0, 1.1, 11001)
    values = model.predict(x[:, None])
    assert np.trapezoid(values, x) == pytest.approx(1, abs=1e-5)
    assert np.trapezoid(values[:5001], x[:5001]) <= 0.6 + 1e-5
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2


def test_a_convex_quadratic_is_the_best_with_a_semidefinite_hessian():
    def cost(z):
        squares = ((PLANE @ z[:4].reshape(2, 2)) ** 2).sum(axis=1)
        return ((squares + PLANE @ z[4:6] + z[6] - SADDLE) ** 2).sum() / 2

    problem = kblp.Problem(
        PLANE, SADDLE, kernel=kblp.Polynomial(2), C=1e4, loss="squared", knowledge="convex(x1, x2)"
    )
    model = problem.solve()
    best = minimize(cost, np.arange(7) / 7).fun
    assert best * (1 - 1e-6) <= model.report.data_cost / 1e4 <= best * 1.01
    assert model.verify()[0].status == "proved"


def test_a_saddle_that_is_convex_along_each_feature_is_found_out(tmp_path):
    rule = kblp.rule("convex(x1, x2)", weight=1e-6)
    model = kblp.KnowledgeGAM(rule, interactions=[(0, 1)]).fit(PLANE, SADDLE).model_
    assert reloaded(model, tmp_path).verify()[0].status == "violated"


def test_a_concave_spline_has_no_positive_eigenvalue(tmp_path):
    ridge = -(PLANE.sum(axis=1) ** 2) + np.random.default_rng(1).normal(0, 0.2, len(PLANE))
    gam = kblp.KnowledgeGAM("concave(x1, x2)", interactions=[(0, 1)]).fit(PLANE, ridge)
    assert gam.model_.report.statements[0].shadow_price > 0
    points = np.random.default_rng(1).uniform(-0.9, 0.9, (2000, 2))
    assert lowest_eigenvalues(lambda x: -gam.predict(x), points).min() > -1e-3
    assert gam.score(PLANE, ridge) > 0.9
    assert reloaded(gam.model_, tmp_path).verify()[0].status == "proved"


def test_a_peak_is_no_worse_than_any_place_tried_by_hand():
    def problem(knowledge):
        return kblp.Problem(LINE, BUMPS, kernel=kblp.Gaussian(30), C=10, knowledge=knowledge)

    report, mesh = problem("unimodal(x1)").solve().report, kblp.Grid([(0, 1)], 401)
    for place in 0.3, 0.35, 0.4, 0.8:
        texts = f"x1 <= {place} => increasing(x1)", f"x1 >= {place} => decreasing(x1)"
        by_hand = problem([kblp.rule(text, mesh=mesh) for text in texts]).solve()
        assert report.objective <= by_hand.report.objective * 1.001
    assert report.statements[0].peaks == pytest.approx([0.35], abs=0.01)
    assert "peak at x1 = 0.3" in report.notes[0]


@pytest.mark.parametrize(("y", "place"), [(BUMPS, 0.35), (LINE[:, 0], 1.0), (-LINE[:, 0], 0.0)])
def test_a_saved_spline_keeps_its_peak(y, place, tmp_path):
    model = reloaded(kblp.KnowledgeGAM("unimodal(x1)").fit(LINE, y).model_, tmp_path)
    x = np.linspace(0, 1, 2001)
    (peak,), values = model.report.statements[0].peaks, model.predict(x[:, None])
    assert peak == pytest.approx(place, abs=0.02)
    assert (np.diff(values) * np.sign(peak - x[1:] + 2.5e-4))[
        abs(x[1:] - peak) > 1e-3
    ].min() > -1e-8
    assert model.verify()[0].status == "proved"
    saved = json.loads((tmp_path / "model.json").read_text())
    saved["report"]["statements"][0]["peaks"] = [0.6]
    (tmp_path / "model.json").write_text(json.dumps(saved))
    assert kblp.load(tmp_path / "model.json").verify()[0].status == "violated"


def test_a_dip_leaves_no_place_for_a_peak():
    rules = ["unimodal(x1)", "f(x1=0) >= f(x1=0.5) + 0.1", "f(x1=1) >= f(x1=0.5) + 0.1"]
    with pytest.raises(kblp.InfeasibleKnowledge, match="wherever the peak") as caught:
        kblp.KnowledgeGAM([*rules, "f >= -9"]).fit(LINE, BUMPS)
    assert set(caught.value.statements) == set(rules)


@pytest.mark.parametrize(
    ("X", "y", "rule"),
    [
        (PLANE, -SADDLE, "concave(x1, x2) and integral(f, x1, 0, 1) >= x2"),
        (LINE, BUMPS, "unimodal(x1)"),
    ],
)
def test_the_exported_program_has_the_same_optimum(X, y, rule):
    problem = kblp.Problem(X, y, kernel=kblp.Polynomial(2), C=10, knowledge=rule)
    objective, lp = problem.solve().report.objective, problem.to_lp()
    solution = kblp_backends.get_backend("highs").solve(lp)
    assert lp.objective(solution.x) == pytest.approx(objective, rel=1e-5)
    assert problem.read_solution(solution).verify()[0].status == "proved"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("integral(a*f, a) == 1", "write integral"),
        ("integral(f, a, 0) == 1", "write integral"),
        ("integral(f, a, 0, b) == 1", "must be numbers"),
        ("integral(f, a, 1, 0) == 1", "below the upper"),
        ("integral(f(b=a), a) == 1", "cannot appear"),
        ("integral(integral(f, a), a) == 1", "twice"),
        ("d(integral(f, a), a) == 1", "no slope"),
        ("unimodal(a, b)", "one feature"),
        ("convex(link(f))", "takes features"),
    ],
)
def test_errors(text, message):
    with pytest.raises(kblp.InputError, match=message):
        kblp.rule(text)
