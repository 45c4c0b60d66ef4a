"""What Problem accepts, and how it refuses the rest."""

import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import sigmoid_kernel

import kblp
from tests.cases import is_tower, literal_objective, on_tower_data

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 2, (12, 2))
Y = np.sin(X).sum(axis=1)
MESH = kblp.Grid([(0, 2), (0, 2)], 5)


def problem(X=X, y=Y, **options):
    return kblp.Problem(X, y, **{"kernel": kblp.Gaussian(1), "C": 5} | options)


def with_value(values, index, value):
    changed = np.array(values, dtype=float)
    changed[index] = value
    return changed


def test_lists_arrays_and_frames_give_one_answer():
    frame = pd.DataFrame(X, columns=["age", "dose"])
    expected = problem().solve().predict(X)
    assert problem(X.tolist(), Y.tolist()).solve().predict(X.tolist()).tolist() == expected.tolist()
    model = problem(frame, pd.Series(Y)).solve()
    assert model.predict(frame[["dose", "age"]].assign(note="x")).tolist() == expected.tolist()
    with pytest.raises(kblp.InputError, match="no column 'dose'"):
        model.predict(frame.rename(columns={"dose": "Dose"}))


def test_the_model_is_its_centres_and_coefficients():
    model = problem(linear=True, y=Y + 4 * X[:, 0]).solve()
    by_hand = model.kernel(X, model.centers) @ model.alpha + model.b + X @ model.w
    assert model.predict(X) == pytest.approx(by_hand)
    errors = np.abs(by_hand - Y - 4 * X[:, 0]).sum()
    assert model.objective == pytest.approx(np.abs([*model.alpha, *model.w]).sum() + 5 * errors)
    assert model.predict(np.empty((0, 2))).shape == (0,)


def test_weights_are_repeats():
    weights = RNG.integers(0, 4, len(X))
    repeated = problem(X.repeat(weights, axis=0), Y.repeat(weights), centers=X).solve()
    assert problem(sample_weight=weights).solve().objective == pytest.approx(repeated.objective)


@pytest.mark.parametrize("kernel", [RBF(0.7), sigmoid_kernel, kblp.FeatureMap(np.cos)])
def test_any_callable_is_a_kernel(kernel):
    expected = literal_objective(X, Y, kernel, 5)
    assert problem(kernel=kernel).solve().objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("backend", ["interior", "highs"])
@pytest.mark.parametrize("method", ["direct", "working-set"])
def test_degenerate_data(backend, method):
    def solve(*arguments, **options):
        return problem(*arguments, **options).solve(backend, method=method)

    assert solve([1.0], [7.0]).predict([0, 5]).tolist() == [7, 7]
    assert solve(X, np.full(12, 0.1), knowledge="f >= 0").objective == 0
    assert solve(np.ones(5), [1, 2, 3, 4, 50]).predict([1]) == pytest.approx(3)
    assert solve(X, Y, kernel=lambda A, B: np.zeros((len(A), len(B)))).alpha.size == 0
    assert solve(X, 0 * Y, knowledge="f >= 1e-9").objective == pytest.approx(60e-9, rel=1e-6, abs=0)


def test_standardising_makes_units_irrelevant():
    def solve(unit):
        slope = kblp.rule(f"d(f, x1) >= {0.5 / unit}", weight=3)
        options = {"knowledge": [slope, f"x1 >= {unit} => f <= 1.5"], "linear": True}
        return problem(X * [unit, 1], standardize=True, **options).solve().predict(X * [unit, 1])

    assert solve(1000.0) == pytest.approx(solve(1.0), abs=1e-4)


def test_later_changes_to_the_arguments_do_not_reach_the_problem():
    points, values, mesh = X.copy(), Y.copy(), X.copy()
    made = problem(points, values, knowledge=kblp.Knowledge(upper=1, mesh=mesh))
    expected = made.solve().objective
    points[:], values[:], mesh[:] = 0, 0, 0
    assert made.solve().objective == expected


def test_problems_and_models_pickle():
    made = problem(knowledge=["f <= 1.5"])
    model = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(made)).solve()))
    assert model.predict(X).tolist() == made.solve().predict(X).tolist()


def test_fits_in_two_threads_agree():
    made = on_tower_data(is_tower(40, nu=10), n=10)
    with ThreadPoolExecutor(2) as pool:
        objectives = list(pool.map(lambda _: made.solve().objective, range(2)))
    assert objectives == pytest.approx([made.solve("highs").objective] * 2, rel=1e-6)


def test_the_report_describes_each_statement():
    ceiling = kblp.Knowledge(upper=1.5, mesh=MESH, name="ceiling")
    model = problem(knowledge=[ceiling, kblp.Knowledge(lower=1, mesh=MESH, nu=0.1)]).solve()
    hard, soft = model.report.statements
    assert len(hard.binding)
    assert model.predict(hard.binding) == pytest.approx(1.5)
    shortfall = np.maximum(1 - model.predict(MESH.points()), 0)
    assert (soft.worst, soft.cost) == pytest.approx((shortfall.max(), 0.1 * shortfall.sum()))
    assert soft.at.tolist() == MESH.points()[shortfall.argmax()].tolist()
    assert {"kernel", "solve", "check"} <= set(model.report.seconds)
    assert all(word in str(model.report) for word in ("optimal", "ceiling", "knowledge[1]"))


def knows(**options):
    return {"knowledge": [kblp.Knowledge(**{"mesh": MESH} | options)]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": with_value(X, (3, 1), np.nan)}, "X is NaN in row 3"),
        (
            {"X": pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": 1.0}), "y": [1, 2]},
            "X is NaN in row 1",
        ),
        ({"y": with_value(Y, 5, np.inf)}, "y is infinite in row 5"),
        ({"y": np.ma.masked_array(Y, Y[2] == Y)}, "y is NaN in row 2"),
        ({"y": Y[:5]}, r"y must have shape \(12,\)"),
        ({"X": X[None]}, "X must have shape"),
        ({"X": [["a", "b"]], "y": [1]}, "X.* real number"),
        ({"X": [[1, 2], [3]], "y": [1, 2]}, "X.* real number"),
        ({"X": X + 1j}, "X.* real number"),
        ({"X": [], "y": []}, "X has no rows"),
        ({"C": 0}, "C must be positive"),
        ({"quantile": 1}, "quantile must lie"),
        ({"sample_weight": with_value(Y, 7, -1)}, "negative .* row 7"),
        ({"sample_weight": 0 * Y}, "zero in every row"),
        ({"centers": [[1, 2, 3]]}, "centers must have shape"),
        ({"kernel": "rbf"}, "kernel must be a callable"),
        ({"kernel": kblp.Gaussian([1, 2, 3])}, "mu has 3 values"),
        ({"kernel": lambda A, B: A}, "kernel must return shape"),
        ({"kernel": lambda A, B: np.full((len(A), len(B)), np.nan)}, "kernel is NaN in row 0"),
        ({"kernel": kblp.Polynomial(2000)}, "kernel is infinite"),
        ({"feature_names": ["a", "a"]}, "appears twice"),
        ({"domain": {"z": (0, 1)}}, "domain names 'z'"),
        ({"domain": [(0, 1), (2, 1)]}, "low 2 above high 1 in row 1"),
        ({"knowledge": [3]}, r"knowledge\[0\] must be"),
        (knows(lower=lambda P: np.where(P[:, 0] > 0, np.nan, 0)), "lower of .* NaN in row 5"),
        (knows(upper=lambda P: P), "upper of .* must return shape"),
        (knows(lower=0, where=lambda P: P[:, 0] < 1), r"booleans.*X\[:, 0\] - 1"),
        (knows(lower=0, where=lambda P: np.full(len(P), np.inf)), "where of .* infinite in row 0"),
        (knows(lower=0, where=lambda P: P + 1), "has no mesh point"),
        (knows(lower=lambda P: P[:, 0], upper=1.2), r"lower \(1.5\) is above upper .* row 15"),
        (knows(lower=0, mesh=[[1, 2, 3]]), "mesh of .* must have shape"),
        (knows(lower=0, mesh=kblp.Grid([(0, 1)], 5)), "bounds for 1 features"),
        (knows(lower=0, derivative="z"), "no feature 'z'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(kblp.InputError, match=message):
        problem(**options).solve()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs lower, upper or both"),
        ({"lower": 2, "upper": 1}, "above upper"),
        ({"lower": np.nan}, "must be finite"),
        ({"lower": 0, "nu": 1, "weight": 1}, "not both"),
        ({"lower": 0, "weight": -1}, "weight must be positive"),
        ({"lower": 0, "where": "x1 < 1"}, "use kblp.rule"),
        ({"lower": 0, "restrict": False}, "needs a mesh"),
    ],
)
def test_bad_knowledge_is_named(options, message):
    with pytest.raises(kblp.InputError, match=message):
        kblp.Knowledge(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "gurobi"}, "backend must be one of .*interior"),
        ({"backend": 3}, "backend must be a name"),
        ({"method": "fast"}, "method must be one of"),
        ({"tol": 0}, "tol must be positive"),
        ({"time_limit": -1}, "time_limit must be positive"),
        ({"options": {"a": 1}}, "options go to an outside solver"),
        ({"backend": "highs", "options": {"no_such_option": 1}}, "no_such_option"),
        ({"start": "model"}, "start must be a Model"),
    ],
)
def test_bad_solve_arguments_are_named(options, message):
    with pytest.raises(kblp.InputError, match=message):
        problem().solve(**options)


def test_importing_and_solving_load_no_heavy_library():
    code = (
        "import sys, kblp; kblp.Problem([0, 1], [0, 1], kernel=kblp.Gaussian(1)).solve();"
        "print({'pyomo', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_assignment_is_an_error():
    with pytest.raises(AttributeError, match=r"'C'.*replace\(C="):
        problem().C = 100


def test_replace_changes_only_what_it_is_given():
    frame = pd.DataFrame({"dose": [0.0, 1, 2, 3]})
    y = np.array([0.0, 2, 1, 3])
    arguments = {"kernel": kblp.Gaussian(1), "sample_weight": [1, 2, 0, 1], "linear": True}
    first = kblp.Problem(frame, y, knowledge=iter(["increasing(dose)"]), C=0.1, **arguments)
    wanted = kblp.Problem(frame, y, knowledge="increasing(dose)", C=100, **arguments).solve()
    before = first.solve().objective
    y[:] = frame["dose"] = 0.0  # which the problem must not see
    assert first.replace(C=100).solve().objective == wanted.objective
    assert first.solve().objective == before != wanted.objective
    with pytest.raises(kblp.InputError, match=r"no argument 'c'; choose from .*, C,"):
        first.replace(c=100)
    with pytest.raises(kblp.InputError, match="C must"):
        first.replace(C=-1)


def test_replace_knows_every_argument():
    assert problem()._arguments.keys() == inspect.signature(kblp.Problem).parameters.keys()


def test_automatic_centres_are_the_estimators():
    X, y = np.linspace(0, 1, 20)[:, None], np.linspace(0, 1, 20) ** 2
    shared = {"knowledge": "x1 >= 3 => f <= 2*sin(3*x1)", "domain": [(0, 5)], "C": 10}
    shared |= {"kernel": kblp.Gaussian(4), "linear": True}
    model = kblp.Problem(X, y, centers="auto", **shared).solve()
    assert model.objective == pytest.approx(
        kblp.KnowledgeRegressor(**shared).fit(X, y).model_.objective
    )
    assert model.centers.max() > 3
    with pytest.raises(kblp.InputError, match='centers must be "auto"'):
        kblp.Problem(X, y, centers="grid", **shared)
