"""What an export leaves out, and its rows for f."""

import numpy as np
import pandas as pd
import pytest

import kblp
from tests.cases import grid, is_tower, on_tower_data, tower


@pytest.mark.parametrize("nu", [1e-9, 1e3, 1e20, None])
def test_what_is_left_out_cannot_move_the_objective(nu):
    lp = on_tower_data(is_tower(12, nu=nu), mu=4, n=8).to_lp()
    points = np.vstack([np.repeat(grid(8), 2, axis=0), lp.statements[0].points])
    rows = np.r_[lp.rows["data"], lp.rows["knowledge"]]
    kept = abs(lp.A[rows][:, lp.columns["alpha"]]).toarray()
    lost = np.where(kept == 0, kblp.Gaussian(4)(points, grid(8)), 0.0).max(axis=1)
    # At most one of a point's two rows is broken.
    prices = np.repeat([10.0, nu or 1e13], [2 * 64, 2 * 144]) / 2
    assert prices @ lost <= 1e-9
    assert lost.max() < 1e-15
    assert kept[kept > 0].min() > 1e-40
    assert (kept == 0).mean() > 0.35


def test_the_dual_has_one_column_for_both_sides_of_an_equality():
    problem = on_tower_data(is_tower(12, nu=30), n=8)
    dual = problem.to_lp("dual")
    own = dual.statements[0]
    assert dual.A.shape == (64 + 1, 64 + 144)
    assert (dual.c * dual.column_units)[own.rows] == pytest.approx(-tower(own.points))
    with pytest.raises(kblp.InputError, match="dual's columns"):
        dual.f_rows(own.points)


@pytest.mark.parametrize("y_unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_f_rows_give_f_in_the_users_units(y_unit, penalty):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 50, (40, 2)), columns=["a", "b"])
    y = y_unit * np.sin(X.a / 9 + X.b / 20)
    options = {"linear": True, "standardize": True, "penalty": penalty}
    C = 10 * (y_unit if penalty == "l2" else 1)
    lp = kblp.Problem(X[:20], y[:20], kernel=kblp.Gaussian(1), C=C, **options).to_lp()
    x = rng.normal(size=len(lp.c))
    x[lp.columns["s"]] = 0
    first = slice(0, 40, 2)  # each data row's lower side, which reads f + s
    wanted = (lp.A @ x * lp.row_units)[first]
    assert lp.f_rows(X[["b", "a"]])[:20] @ x == pytest.approx(wanted, rel=1e-9, abs=0)
    wider = lp.with_columns([1, 1])
    assert wider.f_rows(X).shape == (40, len(lp.c) + 2) == (40, len(wider.column_units))


def test_f_rows_of_a_gam():
    X = pd.DataFrame({"x": np.linspace(0, 1, 60), "kind": ["a", "b", "c"] * 20})
    y = X.x**2 + (X.kind == "b") + 0.1 * np.sin(50 * X.x)
    gam = kblp.KnowledgeGAM("increasing(x)").fit(X, y)
    lp = gam.to_lp()
    x = kblp.get_backend("clarabel").solve(lp).x
    assert lp.f_rows(X) @ x == pytest.approx(gam.predict(X), abs=1e-4)
