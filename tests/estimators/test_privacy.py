"""Training rows stay out of pickles, model files and exports."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import kblp
from kblp._fitting.microaggregation import GROUP, centers_among

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"])
Y = np.sin(3 * X.a) + X.b + 0.1 * rng.normal(size=60)
NAMED = X.assign(who=[f"Person{k}" for k in range(60)])[["a", "who", "b"]]
RULES = ["increasing(b)", "f <= 1.8"]
FITS = {
    "problem": lambda: kblp.Problem(X, Y, kernel=kblp.Gaussian(1), centers=[[0, 1]]).solve(),
    "l1": lambda: kblp.KnowledgeRegressor(RULES).fit(X, Y),
    "l2": lambda: kblp.KnowledgeRegressor(loss="squared", penalty="l2").fit(X, Y),
    "search": lambda: kblp.KnowledgeRegressorCV(cv=2).fit(X, Y),
    "classifier": lambda: kblp.KnowledgeClassifier().fit(X, Y > 1.2),
    "GAM": lambda: kblp.KnowledgeGAM([*RULES, "concave(a, b)"]).fit(X, Y),
    "quantiles": lambda: kblp.KnowledgeGAM(quantile=[0.2, 0.8]).fit(X, Y),
    "GAM classifier": lambda: kblp.KnowledgeGAMClassifier(RULES[0]).fit(X, Y > 1.2),
}


@pytest.mark.parametrize("name", FITS)
def test_a_pickle_holds_no_row(name):
    fitted = FITS[name]()
    held = pickle.dumps(fitted)
    assert not any(y.tobytes() in held for y in Y.to_numpy())
    # The ends of each feature are the domain, and may come from one row.
    inner = X[(X.gt(X.min()) & X.lt(X.max())).all(axis=1)].to_numpy()
    assert not any(a.tobytes() in held and b.tobytes() in held for a, b in inner)
    assert_array_equal(pickle.loads(held).predict(X), fitted.predict(X))


def test_after_a_pickle_the_rows_are_arguments():
    weights = 1 + np.arange(60) % 2
    gam = kblp.KnowledgeGAM("decreasing(a)").fit(X, Y, weights)
    twin = pickle.loads(pickle.dumps(gam))
    for call in (twin.check_rules, twin.to_lp):
        with pytest.raises(kblp.InputError, match=r"needs the training rows.*\(X, y\)"):
            call()
    assert twin.check_rules(X, Y, weights)[0].p_value == gam.check_rules()[0].p_value
    assert_allclose(twin.to_lp(X, Y, weights).A.toarray(), gam.to_lp().A.toarray())
    twin.check_rules(X, -Y)
    assert_array_equal(twin.predict(X), gam.predict(X))


@pytest.mark.parametrize("name", ["l2", "classifier", "GAM classifier"])
def test_a_picture_takes_the_rows_that_a_pickle_lost(name):
    def dots(model, **rows):
        ax = model.plot(Figure().add_subplot(), kind="residuals", **rows)
        return np.sort(ax.collections[0].get_offsets(), axis=0)

    model = FITS[name]().model_
    twin = pickle.loads(pickle.dumps(model))
    with pytest.raises(kblp.InputError, match="pass the rows"):
        dots(twin)
    assert_allclose(dots(twin, X=X, y=Y > 1.2 if "class" in name else Y), dots(model))


GRID = np.array(kblp.Grid([(0, 4), (0, 4)], 5), dtype=float)


@pytest.mark.parametrize("rows", [X.to_numpy(), GRID, np.repeat(GRID[:5, 1:], 4, axis=0), GRID[:2]])
@pytest.mark.parametrize("meshed", [False, True])
def test_no_centre_is_a_row(rows, meshed):
    known = [kblp.rule("f <= 9", mesh=rows), "x1 == 0 => f <= 9"] if meshed else []
    estimator = kblp.KnowledgeRegressor(known, kernel="laplacian", penalty="l2", C=10)
    centers = estimator.fit(rows, np.sin(rows.sum(axis=1))).model_.centers
    assert cdist(centers, rows).min() > 1e-4


def test_the_papers_centres_are_the_rows():
    model = kblp.KnowledgeRegressor(centers="data").fit(X, Y).model_
    assert not cdist(model.centers, X).min(axis=1).any()


def test_other_rows_give_the_same_centres():
    rows = rng.random((GROUP, 5))
    # A reflection of the rows that keeps their mean and their covariance.
    normal = rng.normal(size=GROUP)
    normal -= normal.mean()
    others = rows - 2 * np.outer(normal, normal @ rows) / (normal @ normal)
    assert cdist(rows, others).min() > 0.01
    assert cdist(centers_among(rows, 2), centers_among(others, 2)).min(axis=1).max() < 1e-12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["str", "category"])
def test_a_column_of_names_is_left_out(kind, tmp_path):
    gam = kblp.KnowledgeGAM("increasing(b)").fit(NAMED.astype({"who": kind}), Y)
    model = gam.model_
    assert "who, which has a level for nearly every row" in str(model)
    assert "'who' is left out" in model.report.notes[0]
    for write in (model.save, model.to_c, model.to_onnx):
        write(tmp_path / write.__name__)
        assert b"Person" not in (tmp_path / write.__name__).read_bytes()
    assert b"Person" not in pickle.dumps(gam)
    without = kblp.KnowledgeGAM("increasing(b)").fit(X, Y).predict(X)
    strangers = NAMED.assign(who="Nobody")
    assert_allclose(gam.predict(strangers), without, atol=1e-3)
    assert_array_equal(kblp.load(tmp_path / "save").predict(strangers), gam.predict(NAMED))
    assert len(model.plot(Figure().subplots(2))) == 2


@pytest.mark.parametrize("partitions", [0, 1, 30])
@pytest.mark.parametrize(("levels", "left_out"), [(1200, True), (1100, True), (40, False)])
def test_levels_are_counted_over_the_whole_table(partitions, levels, left_out):
    table = pd.DataFrame(
        {"a": np.arange(1200) / 1200, "who": [f"n{k % levels}" for k in range(1200)]}
    )
    table = dd.from_pandas(table, npartitions=partitions) if partitions else table
    model = kblp.KnowledgeGAM(interactions="none").fit(table, table.a).model_
    assert ("left out" in str(model)) == left_out


def test_a_table_of_totals_keeps_its_levels():
    months = pd.DataFrame({"month": list("abcdefghijkl")})
    bands = pd.DataFrame({"band": pd.Categorical(range(60), ordered=True)})
    for table in (months, bands):
        assert "left out" not in str(kblp.KnowledgeGAM().fit(table, Y[: len(table)]).model_)


@pytest.mark.parametrize(
    "arguments",
    [
        {"knowledge": 'who == "Person1" => f >= 0'},
        {"knowledge": ["f >= 0", kblp.rule("increasing(`who`)")]},
        {"knowledge": kblp.Knowledge(lower=0, derivative=1)},
        {"interactions": [("a", "who")]},
    ],
)
def test_nothing_may_name_a_column_that_is_left_out(arguments):
    with pytest.raises(kblp.InputError, match="names column 'who', which is left out"):
        kblp.KnowledgeGAM(**arguments).fit(NAMED, Y)
