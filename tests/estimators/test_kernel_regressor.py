import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import kblp
from kblp import InfeasibleKnowledge, InputError, Knowledge, KnowledgeRegressor

BOX = {"dose": (0, 4), "age": (20, 80)}


def trial(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.uniform(*pair, rows) for name, pair in BOX.items()})
    return X, (np.tanh(X.dose) + X.age / 100 + rng.normal(0, 0.2, rows)).rename("response")


def along_dose(model, age=50):
    return model.predict(pd.DataFrame({"dose": np.linspace(0, 4, 400), "age": age}))


def test_the_estimators_load_on_first_use():
    code = (
        "import sys, kblp; assert 'KnowledgeRegressorCV' in dir(kblp); "
        "assert 'sklearn' not in sys.modules; kblp.KnowledgeRegressor; "
        "assert 'sklearn' in sys.modules; assert not hasattr(kblp, 'KnowledgeRegresor')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_is_the_problem_on_features_standardised_by_hand():
    X, y = trial()
    Z = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    plain = kblp.Problem(Z, y, kernel=kblp.Gaussian([0.7, 0.2]), C=3, linear=True).solve("highs")
    fitted = KnowledgeRegressor(gamma=[0.7, 0.2], C=3, centers="data").fit(X, y)
    assert fitted.model_.objective == pytest.approx(plain.objective, rel=1e-6)
    assert_allclose(fitted.predict(X), plain.predict(Z), atol=1e-5)


@pytest.mark.parametrize("quantile", [0.2, 0.5, 0.9])
def test_a_linear_kernel_gives_quantile_regression(quantile):
    X, y = trial(41)
    fitted = KnowledgeRegressor(kernel="linear", C=1e4, quantile=quantile).fit(X, y)
    reference = QuantileRegressor(quantile=quantile, alpha=0).fit(X, y)
    assert_allclose(fitted.predict(X), reference.predict(X), atol=1e-5)


def test_a_monotone_quantile_curve():
    X, y = trial(300)
    free = KnowledgeRegressor(quantile=0.9, C=20, gamma=[2, 0.05], domain=BOX)
    fitted = clone(free).set_params(knowledge="increasing(dose)").fit(X, y)
    assert (y <= fitted.predict(X)).mean() == pytest.approx(0.9, abs=0.04)
    assert np.diff(along_dose(fitted)).min() > -1e-6 * y.std()
    assert np.diff(along_dose(free.fit(X, y))).min() < -1e-4


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_changing_units_changes_nothing_else(kernel):
    X, y = trial()
    other = X.assign(dose=X.dose * 1000, age=X.age * 12 + 5)
    first = KnowledgeRegressor("dose >= 2 => f <= 1.3", kernel=kernel).fit(X, y)
    second = KnowledgeRegressor("dose >= 2000 => f <= 1337", kernel=kernel).fit(other, 1e3 * y + 37)
    assert first.predict(X)[X.dose >= 2].max() == pytest.approx(1.3, abs=0.05)
    assert_allclose((second.predict(other) - 37) / 1e3, first.predict(X), atol=2e-3)


def test_callables_see_the_users_units():
    X, y = trial()
    seen = []

    def kernel(A, B):
        seen.append(A[:, 1].min())
        return kblp.Gaussian([0.5, 1e-3])(A, B)

    cap = Knowledge(upper=lambda P: P[:, 1] / 60, where=lambda P: 60 - P[:, 1])
    fitted = KnowledgeRegressor([cap], kernel=kernel, domain=BOX).fit(X, y)
    assert min(seen) >= 20
    assert along_dose(fitted, age=60).max() == pytest.approx(1, abs=1e-3)
    assert_array_equal(fitted.model_.predict(X), fitted.predict(X))
    assert fitted.model_.feature_names == ("dose", "age")


def test_centres_in_the_region_carry_knowledge_far_from_the_data():
    x = np.linspace(0, 1, 15)[:, None]
    wave = "6 <= x1 <= 9 => sin(3*x1) - 0.1 <= f <= sin(3*x1) + 0.1"
    far = np.linspace(6, 9, 500)
    fitted = KnowledgeRegressor(wave).fit(x, x[:, 0])
    assert np.abs(fitted.predict(far[:, None]) - np.sin(3 * far)).max() < 0.1 + 1e-5
    with pytest.raises(InfeasibleKnowledge):
        KnowledgeRegressor(wave, centers="data").fit(x, x[:, 0])


def test_a_listed_mesh_supplies_its_own_centres():
    x = np.linspace(0, 1, 15)[:, None]
    peaks = Knowledge(lower=5, mesh=[[20.0], [30.0]]), Knowledge(upper=-5, mesh=[[25.0]])
    fitted = KnowledgeRegressor(peaks).fit(x, x[:, 0])
    assert (fitted.predict([[20], [25], [30]]) * [1, -1, 1]).min() > 5 - 1e-5


def test_centres_can_be_capped_or_given():
    X, y = trial(200)
    capped = KnowledgeRegressor("f >= 0", gamma=20, C=100, max_centers=10).fit(X, y)
    assert 5 < len(capped.model_.centers) <= 10
    given = KnowledgeRegressor(C=100, centers=X[["age", "dose"]][:3]).fit(X, y)
    assert sorted(given.model_.centers[:, 0]) == sorted(X.dose[:3])


@pytest.mark.parametrize(
    ("features", "margin", "expected"), [(2, "auto", 0), (4, "auto", 1e-3), (4, 0, 0)]
)
def test_knowledge_of_many_features_keeps_a_margin(features, margin, expected):
    X = np.random.default_rng(0).uniform(size=(20, features))
    fitted = KnowledgeRegressor("f <= -1", margin=margin).fit(X, X[:, 0])
    assert_allclose(fitted.predict(X), -1 - expected * X[:, 0].std(), atol=1e-6)


def test_a_constant_column_is_harmless():
    X, y = trial()
    plain = KnowledgeRegressor("increasing(dose)").fit(X, y)
    padded = KnowledgeRegressor("increasing(dose)").fit(X.assign(site=0.1), y)
    assert_allclose(padded.predict(X.assign(site=0.1)), plain.predict(X), atol=1e-3)


def test_the_same_rows_in_any_order_give_the_same_model():
    X, y = trial()
    estimator = KnowledgeRegressor("increasing(dose)", max_centers=30)
    assert_array_equal(
        clone(estimator).fit(X, y).predict(X), estimator.fit(X[::-1], y[::-1]).predict(X)
    )


def test_a_row_without_weight_changes_nothing():
    X, y = trial()
    wild = pd.concat([X, pd.DataFrame({"dose": [99], "age": [0]})])
    weighted = KnowledgeRegressor("f <= 1.3").fit(wild, [*y, 1e6], [1] * len(y) + [0])
    assert_array_equal(weighted.predict(X), KnowledgeRegressor("f <= 1.3").fit(X, y).predict(X))


def test_leaving_the_domain_warns_once_per_fit():
    X, y = trial()
    fitted = KnowledgeRegressor("increasing(dose)", domain=BOX).fit(X, y)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        along_dose(fitted, age=80)
        along_dose(KnowledgeRegressor().fit(X, y), age=90)
        assert not caught
        along_dose(fitted, age=90)
        along_dose(fitted, age=95)
    (warning,) = caught
    assert "age = 90 in row 0" in str(warning.message)
    assert warning.filename == __file__
    with pytest.warns(UserWarning, match="outside the domain"):
        along_dose(fitted.fit(X, y), age=90)


def test_it_survives_pickle_a_pipeline_and_a_grid_search():
    X, y = trial()
    X.iloc[0, 1] = np.nan
    estimator = KnowledgeRegressor([kblp.rule("f <= 1.3 + 0*x2")], domain=list(BOX.values()))
    pipeline = make_pipeline(SimpleImputer(), estimator)
    search = GridSearchCV(pipeline, {"knowledgeregressor__C": [1e-4, 1]}, cv=2).fit(X, y)
    assert search.best_params_ == {"knowledgeregressor__C": 1}
    assert search.predict(X).max() <= 1.3 + 1e-6
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "gauss"}, "kernel must be one of"),
        ({"kernel": kblp.Gaussian}, "kernel must be one of"),
        ({"gamma": "auto"}, 'gamma must be "scale"'),
        ({"gamma": [1, 2, 3]}, r"shape \(2,\)"),
        ({"gamma": -1}, "gamma must be positive"),
        ({"gamma": [1, 2], "kernel": "laplacian"}, 'one per feature needs "rbf"'),
        ({"C": "big"}, 'C must be "auto"'),
        ({"C": 0}, "C must be positive"),
        ({"quantile": 1}, "quantile must lie"),
        ({"centers": "all"}, 'centers must be "auto"'),
        ({"margin": "some"}, "margin, unless"),
        ({"max_centers": 0}, "max_centers must be positive"),
        ({"knowledge": [3]}, r"knowledge\[0\]"),
        ({"knowledge": "increasing(doze)"}, "dose"),
        ({"domain": {"height": (0, 1)}}, "domain names 'height'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        KnowledgeRegressor(**arguments).fit(*trial())


def test_bad_rows_are_input_errors():
    X, y = trial()
    with pytest.raises(InputError, match="NaN"):
        KnowledgeRegressor().fit(X.assign(age=np.nan), y)
    with pytest.raises(InputError, match="age"):
        KnowledgeRegressor().fit(X, y).predict(X[["dose"]])
