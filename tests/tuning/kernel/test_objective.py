"""Losses and penalties in the estimators."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Lasso, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVR

from kblp import Huber, InputError, KnowledgeRegressor, KnowledgeRegressorCV

rng = np.random.default_rng(0)
X = rng.uniform([0, 100], [3, 500], (30, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] / 300 + rng.normal(0, 0.1, 30)
K = rbf_kernel(scale(X), gamma=0.7)


def fitted(loss, penalty):
    regressor = KnowledgeRegressor(
        gamma=0.7, C=5, linear=False, centers="data", loss=loss, penalty=penalty
    )
    return regressor.fit(X, Y).predict(X)


def test_squared_with_l2_is_ridge_regression_on_the_kernels_features():
    features = np.linalg.cholesky(K)
    reference = Ridge(alpha=1 / 5).fit(features, Y).predict(features)
    assert_allclose(fitted("squared", "l2"), reference, atol=1e-6)
    assert_allclose(fitted(Huber(100), "l2"), reference, atol=1e-3)


def test_squared_with_l1_is_the_lasso():
    lasso = Lasso(alpha=1 / (5 * len(Y)), tol=1e-10, max_iter=100_000).fit(K, Y)
    assert_allclose(fitted("squared", "l1"), lasso.predict(K), atol=1e-3)


def test_absolute_with_l2_is_support_vector_regression():
    svr = SVR(kernel="precomputed", C=5, epsilon=0, tol=1e-8).fit(K, Y)
    assert_allclose(fitted("absolute", "l2"), svr.predict(K), atol=1e-3)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("loss", ["absolute", "squared", 0.1])
@pytest.mark.parametrize(
    "make", [KnowledgeRegressor, partial(KnowledgeRegressorCV, gammas=1, cv=2)]
)
def test_the_default_price_suits_any_units_of_y(make, loss, penalty):
    def in_units(unit):
        scaled = loss if isinstance(loss, str) else Huber(loss * unit)
        return make(loss=scaled, penalty=penalty).fit(X, unit * Y).predict(X) / unit

    plain = in_units(1)
    assert_allclose(in_units(1e6), plain, atol=1e-3)
    assert np.std(plain - Y) < 0.3 * Y.std()


def test_the_model_keeps_its_error_on_unseen_rows():
    settings, folds = {"loss": "squared", "penalty": "l2"}, KFold(3)
    search = KnowledgeRegressorCV(Cs=[0.01, 5], gammas=0.7, cv=folds, **settings).fit(X, Y)
    chosen = KnowledgeRegressor(C=5, gamma=0.7, **settings)
    scores = cross_val_score(chosen, X, Y, cv=folds, scoring="neg_mean_squared_error")
    held_out = search.model_._fit.assessment().held_out
    assert (held_out.name, held_out.value) == ("RMSE", pytest.approx(np.sqrt(-scores.mean())))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_simulators_output_is_followed_as_closely_as_by_a_gaussian_process():
    def simulator(points):
        return np.sin(5 * points[:, 0]) * np.exp(points[:, 1])

    train, test = np.split(np.random.default_rng(0).uniform(size=(500, 2)), [64])
    process = GaussianProcessRegressor(1.0 * RBF([0.3, 0.3]), normalize_y=True)
    search = KnowledgeRegressorCV(loss="squared", penalty="l2", tol=0.1)
    theirs, ours = (
        np.std(estimator.fit(train, simulator(train)).predict(test) - simulator(test))
        for estimator in (process, search)
    )
    assert ours < 2 * theirs < 0.01


@pytest.mark.parametrize("make", [KnowledgeRegressor, KnowledgeRegressorCV])
@pytest.mark.parametrize(
    "arguments", [{"loss": "huber"}, {"penalty": "l3"}, {"loss": "squared", "quantile": 0.9}]
)
def test_a_bad_loss_or_penalty_is_named(make, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        make(**arguments).fit(X, Y)
