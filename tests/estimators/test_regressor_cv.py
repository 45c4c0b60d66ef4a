import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold

from kblp import (
    InfeasibleKnowledge,
    InputError,
    Knowledge,
    KnowledgeRegressor,
    KnowledgeRegressorCV,
)


def wave(rows=60, features=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, features))
    return X, np.sin(3 * X[:, 0]) + rng.normal(0, 0.05, rows)


@pytest.mark.parametrize("quantile", [0.5, 0.8])
def test_scores_agree_with_a_grid_search(quantile):
    X, y = wave()
    folds, Cs, gammas = KFold(3), [0.1, 10.0], [0.5, 4.0]
    pinball = make_scorer(mean_pinball_loss, alpha=quantile, greater_is_better=False)
    reference = GridSearchCV(
        KnowledgeRegressor(quantile=quantile),
        [{"gamma": [gamma], "C": Cs} for gamma in gammas],
        cv=folds,
        scoring="neg_mean_squared_error" if quantile == 0.5 else pinball,
    ).fit(X, y)
    fitted = KnowledgeRegressorCV(Cs=Cs, gammas=gammas, cv=folds, quantile=quantile).fit(X, y)
    assert pd.DataFrame(fitted.cv_results_).params.tolist() == reference.cv_results_["params"]
    for key in ("mean_test_score", "split2_test_score", "rank_test_score"):
        assert_allclose(fitted.cv_results_[key], reference.cv_results_[key], rtol=1e-2)
    assert {"C": fitted.C_, "gamma": fitted.gamma_} == reference.best_params_
    assert_allclose(fitted.predict(X), reference.predict(X), atol=1e-5)


def test_features_that_do_not_matter_get_wide_kernels():
    (X, y), test = wave(features=4), wave(500, features=4, seed=1)
    fitted = KnowledgeRegressorCV(cv=3).fit(X, y)
    assert fitted.gamma_[0] > 30 * fitted.gamma_[1:].max()
    assert fitted.score(*test) > 0.97
    assert KnowledgeRegressorCV(cv=3, gammas=[0.1, 0.3, 1]).fit(X, y).score(*test) < 0.8


def test_units_and_constant_columns_do_not_change_the_choice():
    X, y = wave(30, features=2)
    other = np.column_stack([X * [1e3, 1e-2] + 7, np.ones(len(X))])
    first = KnowledgeRegressorCV(cv=2).fit(X, y)
    second = KnowledgeRegressorCV(cv=2).fit(other, 1e4 * y - 5)
    assert_allclose((second.predict(other) + 5) / 1e4, first.predict(X), atol=1e-4)


def test_either_setting_can_be_fixed_alone():
    X, y = wave(30, features=2)
    assert set(KnowledgeRegressorCV(Cs=2, cv=2).fit(X, y).cv_results_["param_C"]) == {2}
    assert KnowledgeRegressorCV(gammas=0.3, cv=2).fit(X, y).gamma_ == 0.3
    assert KnowledgeRegressorCV(gammas=[[3, 0.1]], cv=2).fit(X, y).gamma_.tolist() == [3, 0.1]


def test_knowledge_holds_at_held_out_rows_beyond_a_folds_range():
    x = np.linspace(0, 3, 31)
    last_third = [(np.arange(20), np.arange(20, 31))]

    def held_out_error(knowledge):
        search = KnowledgeRegressorCV(knowledge, Cs=10, gammas=1, cv=last_third)
        return -search.fit(x[:, None], x).cv_results_["mean_test_score"][0]

    assert held_out_error(()) < 1e-8
    assert held_out_error("f <= 2") > 0.99 * np.mean((x[20:] - 2) ** 2)


def test_widths_that_cannot_meet_the_knowledge_are_skipped():
    X, y = wave(20)
    zigzag = Knowledge(
        lower=lambda P: np.cos(20 * np.pi * P[:, 0]) - 0.1,
        upper=lambda P: np.cos(20 * np.pi * P[:, 0]) + 0.1,
        mesh=np.arange(12) / 20,
    )
    search = KnowledgeRegressorCV([zigzag], Cs=1, gammas=[0.01, 300], cv=2).fit(X, y)
    assert search.gamma_ == 300
    assert search.cv_results_["mean_test_score"][0] == -np.inf
    with pytest.raises(InfeasibleKnowledge, match="f >= 1"):
        search.set_params(knowledge=["f >= 1", "f <= 0"]).fit(X, y)


def test_large_data_are_tuned_on_a_sample_and_fitted_whole():
    X, y = wave(6000)
    fitted = KnowledgeRegressorCV(Cs=[1e-4, 1], gammas=3, cv=2, max_centers=40).fit(X, y)
    errors = np.abs(fitted.predict(X) - y)
    assert fitted.model_.report.data_cost == pytest.approx(errors.sum())
    assert errors.mean() < 0.045


def test_progress_is_shown_on_request(capsys):
    search = KnowledgeRegressorCV(Cs=1, gammas=1, cv=2).fit(*wave())
    assert capsys.readouterr() == ("", "")
    search.set_params(progress=True).fit(*wave())
    out, err = capsys.readouterr()
    assert not out
    assert "2 of 2" in err


def test_a_dask_cluster_does_the_work_and_gets_the_same_answer():
    distributed = pytest.importorskip("distributed")
    X, y = wave(30)
    cap = Knowledge(upper=lambda P: 0.8 + 0 * P[:, 0])
    search = KnowledgeRegressorCV([cap, "f >= -0.8"], Cs=[1, 10], cv=2)
    alone = search.fit(X, y).cv_results_["mean_test_score"], search.predict(X)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        search.set_params(n_jobs=-1).fit(X, y)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) > 0
    assert_allclose(search.cv_results_["mean_test_score"], alone[0], rtol=1e-6)
    assert_array_equal(search.predict(X), alone[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Cs": []}, "Cs is empty"),
        ({"Cs": [1, -1]}, "Cs must be positive"),
        ({"gammas": []}, "gammas is empty"),
        ({"gammas": [0]}, "gamma must be positive"),
        ({"cv": 1}, "n_splits"),
        ({"cv": []}, "no split"),
        ({"quantile": 2}, "quantile"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        KnowledgeRegressorCV(**arguments).fit(*wave(20))
