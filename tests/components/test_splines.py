"""Splines on the engine: their values, their bounds on boxes, and rules on their control values."""

import itertools
import json

import clarabel
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.interpolate import BSpline

import kblp
from kblp._components import elimination
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._components.spline.axis import Axis
from tests.builders import assert_bounds_hold, spline_function

NAMES = [f"x{k}" for k in range(1, 6)]


def random_axis(rng, knots=5):
    inner = np.sort(rng.uniform(-0.9, 0.9, knots - 2))
    return Axis(np.array([-1, *inner, 1]), 2, False, np.full(knots + 1, 1 / (knots + 1)))


def random_spline(rng, features):
    scopes = [s for n in (1, 2, 3) for s in itertools.combinations(range(features), n)]
    tables = {s: rng.normal(size=[6] * len(s)) for s in scopes if rng.random() < 0.7 or s == (0,)}
    return spline_function([random_axis(rng) for _ in range(features)], 0.5, tables)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_an_axis_has_scipys_b_splines(order):
    axis, x = random_axis(np.random.default_rng(0), 8), np.linspace(-1, 1, 101)
    peer = BSpline(np.pad(axis.knots, 2, "edge"), np.eye(9), 2)
    assert axis.values(x, order) == pytest.approx(peer(x, order), abs=1e-9)


@pytest.mark.parametrize("limit", [10**6, 100])  # with 100, terms must be split into groups
@pytest.mark.parametrize("seed", range(6))
def test_no_point_is_below_the_net(seed, limit, monkeypatch):
    monkeypatch.setattr(elimination, "_MAX_ENTRIES", limit)
    rng = np.random.default_rng(seed)
    f, box = random_spline(rng, 4), np.sort(rng.uniform(-1.3, 1.3, (4, 2)))
    points = np.clip(rng.uniform(box[:, 0] - 0.2, box[:, 1] + 0.2, (5000, 4)), *box.T)
    for axes in ((), (0,), (0, 0), (0, 1)):
        factors = tuple((AxisOperator(order=axes.count(k)),) for k in range(4))
        found = f.control_net(TensorOperator(factors, box, np.zeros(5)))
        listed = sum(
            table.reshape([len(found.controls[k]) if k in scope else 1 for k in range(4)])
            for scope, table in found.tables.items()
        )
        least = np.min(listed) + found.constant
        assert found.lower_bound <= least <= f(points, axes).min() + 1e-9
        assert limit == 100 or found.least == pytest.approx(least)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    "text", ["f >= x1^2", "x1*d(f, x1) <= f", "f(x1=1.3*x1) == f", "d(f, x1, x1) <= sin(x1)"]
)
def test_no_point_beats_its_box(text, d):
    assert_bounds_hold(random_spline(np.random.default_rng(d), d), text, d)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((150, 5)), columns=NAMES)
    return X, np.sin(4 * X.x1 * X.x2) + X.x3 * X.x4 + 0.05 * rng.normal(size=150)


@pytest.fixture(scope="module")
def gam(rows):
    return kblp.KnowledgeGAM(["increasing(x1)", "x2 >= 0.5 => d(f, x3) <= 0.6"]).fit(*rows)


def test_clarabel_agrees_on_the_exported_program(gam):
    lp = gam.to_lp()
    A, eye = sparse.csr_array(lp.A), sparse.eye_array(len(lp.c), format="csr")
    equal, floored, fixed = lp.row_lower == lp.row_upper, lp.col_lower == 0, lp.col_upper < np.inf
    matrix = sparse.vstack([A[equal], eye[fixed], -A[~equal], -eye[floored & ~fixed]])
    right = [
        lp.row_lower[equal],
        lp.col_upper[fixed],
        -lp.row_lower[~equal],
        0 * lp.c[floored & ~fixed],
    ]
    count, settings = equal.sum() + fixed.sum(), clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.ZeroConeT(count), clarabel.NonnegativeConeT(matrix.shape[0] - count)]
    program = sparse.csc_matrix(lp.Q), lp.c, sparse.csc_matrix(matrix), np.concatenate(right)
    found = clarabel.DefaultSolver(*program, cones, settings).solve()
    assert (gam.model_.report.status, str(found.status)) == ("optimal", "Solved")
    assert gam.model_.objective == pytest.approx(found.obj_val, rel=1e-5)


def test_verify_does_not_trust_the_file(gam, tmp_path):
    gam.model_.save(path := tmp_path / "model.json")
    assert [verdict.status for verdict in kblp.load(path).verify()] == ["proved"] * 2
    saved = json.loads(path.read_text())
    saved["function"]["components"][0]["coefficients"][0][-1] -= 0.01
    path.write_text(json.dumps(saved))
    assert kblp.load(path).verify()[0].status == "violated"


@pytest.mark.parametrize(
    ("rule", "cut"), [("increasing(x1)", True), ("concave(x1)", True), ("convex(x1)", False)]
)
def test_f_is_cut_off_only_where_that_keeps_the_other_rules(rows, rule, cut):
    model = kblp.KnowledgeGAM([rule, "f <= 1"], interactions="none").fit(*rows).model_
    assert any("cut off" in note for note in model.report.notes) == cut
    lines = np.repeat(np.random.default_rng(0).random((200, 1, 5)), 101, axis=1)
    lines[..., 0] = np.linspace(rows[0].x1.min(), rows[0].x1.max(), 101)
    values = model.predict(lines.reshape(-1, 5)).reshape(200, 101)
    changes = np.diff(values, 1 if rule == "increasing(x1)" else 2)
    # A cut makes the bound true by itself. So it must be needed, and must change nothing else.
    unbounded = kblp.KnowledgeGAM(rule, interactions="none").fit(*rows)
    cut_later = unbounded.predict(pd.DataFrame(lines.reshape(-1, 5), columns=NAMES))
    assert cut_later.max() > 1.1
    assert np.allclose(values.ravel(), cut_later.clip(max=1), atol=1e-4) == cut
    assert 0.9 < values.max() <= 1 + 1e-6
    assert (-changes if rule == "concave(x1)" else changes).min() > -1e-7


def test_a_rule_on_a_mesh_holds_where_another_feature_is_missing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(200), "b": rng.random(200)}).mask(
        np.arange(200)[:, None] < [0, 50]
    )
    model = kblp.KnowledgeGAM("f <= sqrt(a) + 0.8").fit(X, X.a + X.b.isna()).model_
    scan = pd.DataFrame({"a": np.linspace(X.a.min(), X.a.max(), 999), "b": np.nan})
    assert (model.predict(scan) - scan.a**0.5).max() < 0.8 + 1e-6


def test_a_curvature_in_a_disc(rows):
    rule = "x1^2 + x2^2 <= 0.5 => convex(x1)"
    model = kblp.KnowledgeGAM(rule).fit(rows[0][["x1", "x2"]], rows[1]).model_
    points = np.random.default_rng(0).uniform(0.03, 0.97, (20_000, 2))
    bends, inside = model.derivative(points, 0, 0), (points**2).sum(axis=1) <= 0.5
    assert bends[inside].min() > -1e-4 > bends[~inside].min()
    assert model.verify()[0].status == "proved"


@pytest.mark.parametrize("seed", range(3))
def test_sloping_bounds_are_proved_in_five_features(rows, seed):
    a, b, c = np.random.default_rng(seed).uniform(-1, 1, 3).round(2)
    rules = [f"f >= max({a}*x1 + {b}*x5, 0.2 - x2)", f"x3 <= 0.6 => f <= 1.5 + {c}*x4/3 + x3"]
    model = (
        kblp.KnowledgeGAM(rules, interactions=[("x1", "x2")], domain=[(0, 1)] * 5).fit(*rows).model_
    )
    x = np.random.default_rng(0).uniform(-0.2, 1.2, (5, 50_000)).clip(0, 1)
    f = model.predict(x.T)
    assert 0.1 > (f - np.maximum(a * x[0] + b * x[4], 0.2 - x[1])).min() > -1e-6
    assert (f - 1.5 - c * x[3] / 3 - x[2])[x[2] <= 0.6].max() < 1e-6
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2
