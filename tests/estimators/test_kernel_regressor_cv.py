import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.accuracy import methods, real
from kblp import (
    InfeasibleKnowledge,
    InputError,
    Knowledge,
    KnowledgeRegressor,
    KnowledgeRegressorCV,
    rule,
)
from kblp._tuning.kernel import ladder

pytestmark = pytest.mark.filterwarnings("ignore:the hard knowledge")


def wave(rows=60, features=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, features))
    return X, np.sin(3 * X[:, 0]) + rng.normal(0, 0.05, rows)


@pytest.mark.parametrize("quantile", [0.5, 0.8])
def test_scores_agree_with_a_grid_search(quantile):
    X, y = wave(36)
    folds, Cs, gammas = KFold(2), [0.5, 10.0], [0.5, 4.0]
    # Both rules bind, so a fold that imposed them in any other way would score differently.
    knowledge = ["f <= 0.7", rule("x1 >= 1 => f >= -0.3", mesh=X)]
    fixed = {"quantile": quantile, "domain": [(-2, 2)], "centers": np.linspace(-2, 2, 20)}
    pinball = make_scorer(mean_pinball_loss, alpha=quantile, greater_is_better=False)
    reference = GridSearchCV(
        KnowledgeRegressor(knowledge, **fixed),
        [{"gamma": [gamma], "C": Cs} for gamma in gammas],
        cv=folds,
        scoring="neg_mean_squared_error" if quantile == 0.5 else pinball,
    ).fit(X, y)
    fitted = KnowledgeRegressorCV(knowledge, Cs=Cs, gammas=gammas, cv=folds, **fixed).fit(X, y)
    assert pd.DataFrame(fitted.cv_results_).params.tolist() == reference.cv_results_["params"]
    for key in ("mean_test_score", "split1_test_score", "rank_test_score"):
        assert_allclose(fitted.cv_results_[key], reference.cv_results_[key], rtol=3e-2)
    assert {"C": fitted.C_, "gamma": fitted.gamma_} == reference.best_params_
    assert_allclose(fitted.predict(X), reference.predict(X), atol=1e-5)


@pytest.mark.parametrize("rows", [40, 2000])
@pytest.mark.parametrize("price", ["nu", "weight"])
@pytest.mark.parametrize(("strength", "error"), [(0.95, 0.0), (1.05, 1.0)])
def test_a_soft_rule_beats_the_data_in_the_folds_when_it_does_in_the_end(
    rows, price, strength, error
):
    # All of y is 1, and f is in effect a constant: 0 if the rule outweighs the rows, or else 1.
    X, C = np.linspace(0, 1, rows)[:, None], 1e-4
    value = strength * rows * {"weight": 1, "nu": C / 2048}[price]
    search = KnowledgeRegressorCV(rule("f <= 0", **{price: value}), Cs=C, gammas=1, cv=2)
    search.set_params(centers=[[0.5]]).fit(X, np.ones(rows))
    assert_allclose(1 - search.predict(X), error, atol=1e-3)
    assert -search.cv_results_["mean_test_score"][0] == pytest.approx(error, abs=1e-3)


def test_a_narrow_kernel_cannot_win_by_slipping_between_coarse_mesh_points():
    spots = np.random.default_rng(0).uniform(size=(12, 2))
    X, y = np.tile(spots, (2, 1)), np.tile(np.arange(12) % 3 == 0, 2) + np.repeat([0, 1e-3], 12)
    twins = [(np.arange(12), np.arange(12, 24))]
    search = KnowledgeRegressorCV("f <= 0", Cs=10, gammas=15, cv=twins, centers="data").fit(X, y)
    truth = np.mean((search.predict(X) - y) ** 2)
    assert -search.cv_results_["mean_test_score"][0] == pytest.approx(truth, rel=0.15)


def test_the_ladder_of_C_grows_while_its_end_wins():
    fitted = KnowledgeRegressorCV(gammas=0.3, cv=3).fit(
        *wave(30)
    )  # so wide a kernel needs a high C
    tried = fitted.cv_results_["param_C"]
    assert 30 * tried.min() < fitted.C_ < tried.max()
    assert np.isfinite(fitted.cv_results_["mean_test_score"]).all()


def test_the_ladder_of_widths_grows_while_its_end_wins():
    X, y = wave(100)
    fitted = KnowledgeRegressorCV(kernel="laplacian", Cs=0.3, cv=3).fit(X, y)
    assert 5 * min(fitted.cv_results_["param_gamma"]) < fitted.gamma_
    assert fitted.gamma_ < max(fitted.cv_results_["param_gamma"])


def test_a_winner_at_the_end_of_a_ladder_is_reported(monkeypatch):
    with pytest.warns(UserWarning, match="best C is at the end"):
        KnowledgeRegressorCV(Cs=[0.1, 1, 10], gammas=1, cv=2).fit(*wave(30))
    monkeypatch.setattr(ladder, "_PRICE_RUNGS", 1)
    with pytest.warns(UserWarning, match="best C is at the end"):
        KnowledgeRegressorCV(gammas=0.3, cv=3).fit(*wave(30))


def test_one_wild_target_gives_the_same_fit_however_wild():
    X = np.linspace(0, 1, 60)[:, None]
    y = np.sqrt(X[:, 0]) + np.random.default_rng(1).normal(0, 0.03, 60)
    mild, wild = (
        KnowledgeRegressorCV(cv=3).fit(X, np.where(np.arange(60) == 20, value, y)).predict(X)
        for value in (10, 1e5)
    )
    assert_allclose(wild, mild, atol=1e-3)
    assert np.std(wild - np.sqrt(X[:, 0])) < 0.03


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


def test_a_candidate_that_swings_where_no_row_is_does_not_win(data_file):
    """The least held-out loss is at a C whose fit is 60 too high past the last training row."""
    split = list(real.CASES["hahn1-few"](data_file("nist_hahn1.csv").parent))[8]
    X, y = split.data.X, split.data.y
    fitted = methods.kernel_lp(split).fit(X.iloc[split.train], y.iloc[split.train])
    assert np.abs(fitted.predict(X) - y).max() < 10


def test_folds_with_other_ranges_do_not_seem_to_swing():
    def branin(X):
        a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
        return (b - 0.129 * a * a + 1.592 * a - 6) ** 2 + 9.6 * np.cos(a)

    X = np.random.default_rng(0).random((64, 2))
    by_default, given = (
        KnowledgeRegressorCV(loss="squared", penalty="l2", domain=domain).fit(X, branin(X))
        for domain in (None, np.column_stack([X.min(axis=0), X.max(axis=0)]))
    )
    assert by_default.C_ == given.C_
