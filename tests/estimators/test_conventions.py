"""Splitters, groups, joblib's back ends, other libraries' tables, and time limits."""

import itertools
import time
import warnings
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

import kblp
from kblp import InputError, KnowledgeClassifier, KnowledgeRegressor, KnowledgeRegressorCV

X = np.linspace(0, 3, 24)[:, None]
Y = np.sin(2 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 24)
LABELS, GROUPS = (Y > 0) * 1.0, np.arange(24) // 6


def quick(*knowledge, **arguments):
    return KnowledgeRegressorCV(knowledge, **{"Cs": 10, "gammas": 1, "cv": 2} | arguments)


def score(search):
    return search.cv_results_["mean_test_score"]


@pytest.fixture(params=[KnowledgeRegressor, KnowledgeClassifier, quick])
def make(request):
    return request.param


@pytest.mark.parametrize("cv", [5, np.int64(5), None])
def test_a_number_of_folds_means_shuffled_folds(cv):
    shuffled = quick(cv=KFold(5, shuffle=True, random_state=0))
    assert score(quick(cv=cv).fit(X, Y)) == score(shuffled.fit(X, Y))


@pytest.mark.parametrize("cv", [4, GroupKFold(4), LeaveOneGroupOut()])
def test_groups_stay_together(cv):
    blocks = score(quick(cv=KFold(4)).fit(X, Y))
    assert_allclose(score(quick(cv=cv).fit(X, Y, groups=GROUPS)), blocks)


def test_groups_and_weights_are_routed_through_a_pipeline():
    weights = 1 + np.arange(24) % 3
    direct = quick(cv=GroupKFold(2)).fit(X, Y, weights, GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        search = quick(cv=GroupKFold(2)).set_fit_request(sample_weight=True)
        make_pipeline(SimpleImputer(), search).fit(X, Y, groups=GROUPS, sample_weight=weights)
    assert score(search) == score(direct)


@pytest.mark.parametrize(("groups", "message"), [(None, "groups"), ([1, 2], "inconsistent")])
def test_missing_groups_are_named(groups, message):
    with pytest.raises(InputError, match=message):
        quick(cv=GroupKFold(2)).fit(X, Y, groups=groups)


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading"])
def test_every_joblib_back_end_gives_the_same_scores(backend):
    alone, filters = score(quick("f <= 0.9", gammas=None).fit(X, Y)), warnings.filters[:]
    with joblib.parallel_config(backend=backend):
        shared = score(quick("f <= 0.9", gammas=None, n_jobs=2).fit(X, Y))
    assert_allclose(shared, alone, rtol=1e-6)
    assert warnings.filters == filters


@pytest.mark.parametrize(("library", "table"), [("pyarrow", "table"), ("polars", "DataFrame")])
def test_other_libraries_tables_keep_their_names(make, library, table):
    columns = {"price": [Decimal(k) / 8 for k in range(24)], "dose": X[:, 0] ** 2}
    theirs, ours = getattr(pytest.importorskip(library), table)(columns), pd.DataFrame(columns)
    known = kblp.rule("price >= 2 => f <= 0", mesh=ours.astype(float))
    fitted = make(known).fit(theirs, LABELS)
    assert fitted.feature_names_in_.tolist() == ["price", "dose"]
    assert_array_equal(fitted.predict(theirs), make(known).fit(ours, LABELS).predict(ours))


@pytest.mark.parametrize("column", [pd.date_range("2020", periods=24), ["a", "b"] * 12])
def test_a_column_of_dates_or_text_is_named(make, column):
    with pytest.raises(InputError, match=r"'odd'.*KnowledgeGAM"):
        make().fit(pd.DataFrame({"x": X[:, 0], "odd": column}), LABELS)


def test_a_row_without_weight_may_have_no_target(make):
    y = np.append(LABELS[:-1], np.nan)
    fitted = make().fit(X, y, np.isfinite(y))
    assert fitted.model_.objective == make().fit(X[:-1], y[:-1]).model_.objective
    with pytest.raises(InputError, match="NaN"):
        make().fit(X, y)


def test_the_search_stops_at_half_the_time_limit(monkeypatch):
    limits, solve, clock = [], kblp.Problem._solve, [time.time()]

    def slow(self, settings, *arguments):
        limits.append(settings.time_limit)
        clock[0] += 10
        return solve(self, settings, *arguments)

    monkeypatch.setattr(kblp.Problem, "_solve", slow)
    monkeypatch.setattr(time, "time", lambda: clock[0])
    with pytest.warns(UserWarning, match="time limit ended the search"):
        fitted = KnowledgeRegressorCV(cv=2, time_limit=70).fit(X, Y)
    assert_allclose(limits, [35, 25, 15, 5, 30])
    assert fitted.score(X, Y) > 0.9


def test_a_time_limit_must_be_positive(make):
    with pytest.raises(InputError, match="time_limit"):
        make(time_limit=0).fit(X, LABELS)


def test_one_number_weighs_every_row(make):
    one, each = (make().fit(X, LABELS, w).model_.objective for w in (3, np.full(24, 3)))
    assert one == each != make().fit(X, LABELS).model_.objective


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-170, 1e100), (1e160, 1e-170)])
def test_extreme_units_change_nothing(x_unit, y_unit):
    plain = KnowledgeRegressorCV(cv=2).fit(X, Y).predict(X)
    scaled = KnowledgeRegressorCV(cv=2).fit(X * x_unit, Y * y_unit).predict(X * x_unit)
    assert_allclose(scaled / y_unit, plain, atol=1e-4)


def test_two_rules_in_conflict_are_named_alone(make):
    points = np.array(list(itertools.product([1, 90, 365], [100, 300, 540], [0, 1])))
    conflict = "x1 <= 7 => f <= 30", "x2 >= 500 => f >= 40"
    estimator = make().set_params(knowledge=["f >= -5", *conflict, "increasing(x3)"])
    with pytest.raises(kblp.InfeasibleKnowledge) as caught:
        estimator.fit(points, points[:, 2])
    assert caught.value.statements == conflict
