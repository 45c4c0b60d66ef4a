"""`model(x)`, `gradient` and `to_pyomo` all agree with `predict`."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import kblp
from tests.builders import model_with_cells, model_with_kernel
from tests.solvers import require_program

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((300, 3)), columns=[*"abc"]).assign(kind=RNG.choice([*"pqr"], 300))
Y = np.sin(3 * X.a) * X.b + X.c**2 * (X.kind == "p") + 4 * X.a * X.b * X.c
Y += 0.02 * RNG.normal(size=300)
NUMBERS = X[[*"abc"]]
TERMS = [("a", "b"), ("c", "kind"), ("a", "b", "c")]


def gam(*rules, X=X, y=Y, **options):
    return kblp.KnowledgeGAM(rules, **{"interactions": "none"} | options).fit(X, y).model_


MODELS = {
    "interactions": lambda: gam(interactions=TERMS),
    "gaps": lambda: gam(X=X.assign(a=X.a.mask(X.b < 0.2))),
    "cut": lambda: gam("0.2 <= f <= 2", "kind == 'q' => f <= 1"),
    "continued": lambda: gam("convex(c)", "increasing(b)", "f <= 4"),
    "tested": lambda: gam("b >= 0.5 => f >= 0.1*sqrt(b - 0.5) + b - 1"),
    "strict": lambda: gam("a > 0 and kind != 'r' => f >= 1", X=X.assign(a=(2 * X.a).round() / 2)),
    "periodic": lambda: gam("f(a=a + 0.5) == f", X=X[["a"]], y=np.sin(4 * np.pi * X.a)),
    "counts": lambda: gam(y=np.exp(Y), family="poisson"),
    "classes": lambda: kblp.KnowledgeGAMClassifier().fit(X, Y > 1).model_,
    "cells": lambda: model_with_cells(effects=[0.1, 0.7, -0.2]),
    "gam's kernel": model_with_kernel,
    "gaussian": lambda: kblp.KnowledgeRegressor("f >= 0").fit(NUMBERS, Y).model_,
    "polynomial": lambda: kblp.KnowledgeRegressor(kernel="poly").fit(NUMBERS, Y).model_,
    "laplacian": lambda: kblp.KnowledgeRegressor(kernel="laplacian").fit(NUMBERS, Y).model_,
}


@cache
def fitted(kind):
    return MODELS[kind]()


def rows_for(model):
    """Return rows within the domain, beyond it, and on its edges."""
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(rng.uniform(-0.3, 1.3, (24, 3)), columns=[*"abc"])
    rows[:12] = rows[:12].clip(0.01, 0.99)
    for name, ends in model.domain.items():
        rows.loc[22:, name] = ends
    return rows.assign(kind=[*"pqr"] * 8)[list(model.feature_names)]


@pytest.mark.parametrize("kind", MODELS)
def test_one_point_gets_what_a_table_does(kind):
    model = fitted(kind)
    rows = rows_for(model)
    if kind == "gaps":
        rows.loc[::5, "a"] = np.nan
    expected = model.predict(rows)
    assert_allclose([model(row) for row in rows.to_numpy()], expected, rtol=1e-9, atol=1e-10)
    assert_allclose([model(row) for row in rows.to_dict("records")], expected, 1e-9, 1e-10)


@pytest.mark.parametrize("kind", MODELS)
def test_the_gradient_is_that_of_predict(kind):
    model = fitted(kind)
    rows = rows_for(model)[:22]
    expected = np.zeros(rows.shape)
    for name in model.domain:
        up, down = (model.predict(rows.assign(**{name: rows[name] + h})) for h in (1e-6, -1e-6))
        expected[:, rows.columns.get_loc(name)] = (up - down) / 2e-6
    assert_allclose(model.gradient(rows), expected, rtol=1e-4, atol=1e-4)
    assert_allclose([model.gradient(row) for row in rows.to_numpy()], expected, 1e-4, 1e-4)


@pytest.mark.parametrize("kind", MODELS)
def test_the_pyomo_expression_equals_predict(kind):
    model = fitted(kind)
    rows = rows_for(model)
    block = pyo.ConcreteModel()
    block.x = pyo.Var(list(model.domain))
    for level, own in rows.groupby(rows.get("kind", np.zeros(len(rows)))):
        label = {"kind": level} if "kind" in rows else {}
        f = model.to_pyomo(dict(block.x) | label)
        for row, expected in zip(own.to_dict("records"), model.predict(own), strict=True):
            block.x.set_values({name: row[name] for name in block.x})
            assert pyo.value(f) == pytest.approx(expected, rel=1e-9, abs=1e-9)
        assert pyo.value(model.to_pyomo(row)) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_inputs_may_be_expressions_numbers_and_missing():
    block = pyo.ConcreteModel()
    block.t = pyo.Var(initialize=0.3)
    f = fitted("gaps").to_pyomo({"a": None, "b": 1 - 2 * block.t, "c": 0.5, "kind": "q"})
    assert pyo.value(f) == pytest.approx(fitted("gaps")([None, 0.4, 0.5, "q"]))


@cache
def bowl(estimator):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((150, 2)), columns=[*"ab"])
    y = (rows.a - 0.3) ** 2 + (rows.b - 0.6) ** 2 + 0.01 * rng.normal(size=150)
    return estimator("convex(a, b)").fit(rows, y).model_


@pytest.mark.parametrize("estimator", [kblp.KnowledgeGAM, kblp.KnowledgeRegressor])
def test_ipopt_and_scipy_find_the_constrained_minimum(estimator):
    require_program("ipopt")
    model = bowl(estimator)
    block = pyo.ConcreteModel()
    block.x = pyo.Var(["a", "b"], bounds=model.domain, initialize=0.9)
    block.cost = pyo.Objective(expr=model.to_pyomo(block.x))
    block.enough = pyo.Constraint(expr=block.x["a"] + block.x["b"] >= 1.2)
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(block))
    by_ipopt = [block.x["a"].value, block.x["b"].value]
    enough = {"type": "ineq", "fun": lambda x: x.sum() - 1.2}
    by_scipy = minimize(model, [0.9, 0.9], jac=model.gradient, constraints=enough, tol=1e-12).x
    assert by_ipopt == pytest.approx([0.45, 0.75], abs=0.03)
    assert by_ipopt == pytest.approx(by_scipy, abs=1e-4)
    assert pyo.value(block.cost) == pytest.approx(model.minimize("a + b >= 1.2").value, abs=1e-6)


@pytest.mark.parametrize("kind", ["interactions", "cut", "tested", "strict", "gam's kernel"])
def test_ipopt_reads_the_same_function(kind):
    require_program("ipopt")
    model = fitted(kind)
    row = rows_for(model).to_dict("records")[1]
    block = pyo.ConcreteModel()
    block.x = pyo.Var(list(model.domain), initialize=0.5)
    block.y = pyo.Var(initialize=0)
    block.held = pyo.Constraint(list(block.x), rule=lambda _, k: block.x[k] ** 3 == row[k] ** 3)
    block.f = pyo.Constraint(expr=block.y == model.to_pyomo(row | dict(block.x)))
    block.cost = pyo.Objective(expr=block.y)
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(block))
    assert block.y.value == pytest.approx(model(row), abs=1e-4)


@pytest.mark.parametrize("method", ["BFGS", "SLSQP", "trust-constr"])
def test_scipy_takes_the_gradient_of_one_feature(method):
    model = gam(X=X[["a"]], y=(X.a - 0.3) ** 2)
    assert minimize(model, [0.4], jac=model.gradient, method=method).x == pytest.approx(
        0.3, abs=0.01
    )
    assert model.gradient([0.2, 0.4]).shape == model.gradient(X[:2]).shape == (2, 1)


def test_a_pickle_made_after_a_call_holds_no_rows():
    model = fitted("cut")
    value = model([0.5, 0.5, 0.5, "p"])
    assert X.a[17].tobytes() not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model))([0.5, 0.5, 0.5, "p"]) == value


def test_an_unseen_level_is_warned_of_at_one_point_too():
    with pytest.warns(UserWarning, match="did not see"):
        fitted("cut")([0.5, 0.5, 0.5, "z"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": 1}, "no feature 'z'"),
        ({"kind": "z"}, "has no level 'z'"),
        ({"kind": pyo.Var()}, "is a category"),
        ({"a": "high"}, "real numbers"),
        ({"a": pyo.Var([1, 2])}, "one variable"),
        ({"a": [1, 2]}, "needs one value"),
    ],
)
def test_bad_inputs_to_pyomo(change, message):
    with pytest.raises(kblp.InputError, match=message):
        fitted("cut").to_pyomo({"a": 0, "b": 0, "c": 0, "kind": "p"} | change)


def test_a_labelled_point_is_read_by_name():
    model = fitted("gaussian")
    row = NUMBERS[:1]
    shuffled = row[[*"cab"]].assign(other="text")
    for point in shuffled, shuffled.iloc[0], row.iloc[0].to_dict():
        assert model(point) == pytest.approx(model.predict(row)[0])
    assert_allclose(model.gradient(row[[*"cab"]].iloc[0]), model.gradient(row)[0])
    assert model.predict(row.iloc[0].to_dict()) == model.predict(row)
    with pytest.raises(kblp.InputError, match="no column 'a'"):
        model(row.iloc[0].rename({"a": "z"}))


def test_a_point_must_have_every_feature():
    model = fitted("gaussian")
    for call in model, model.gradient, model.to_pyomo:
        with pytest.raises(kblp.InputError, match="lacks 'c'"):
            call({"a": 0, "b": 0})
    with pytest.raises(kblp.InputError, match="NaN"):
        model([0, 0, np.nan])
    with pytest.raises(kblp.InputError, match="missing"):
        model.to_pyomo({"a": 0, "b": 0, "c": None})
