"""Tuning: its algebra against a dense Gaussian process, and its choices against known truths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from kblp import KnowledgeGAM
from kblp._families.irls import QuadraticModel
from kblp._tuning.gam.breaks import best_break
from kblp._tuning.gam.marginal_likelihood import Posterior
from kblp._tuning.gam.modes import numeric_modes
from kblp._tuning.gam.prior import Prior


def test_marginal_likelihood_and_worth_match_a_dense_gaussian():
    rng = np.random.default_rng(0)
    Z, y, log_variances = rng.normal(size=(12, 5)), rng.normal(size=12), rng.normal(size=5)
    posterior = Posterior(QuadraticModel(y @ y / 2, -y @ Z, Z.T @ Z), 13, log_variances, 0.3)

    def density(kept):
        covariance = (Z * np.exp(log_variances))[:, kept] @ Z[:, kept].T + 0.3 * np.eye(12)
        return multivariate_normal(cov=covariance).logpdf(y)

    assert posterior.log_marginal_likelihood - 6 * np.log(2 * np.pi) == pytest.approx(
        density(slice(5))
    )
    assert posterior.log_bayes_factor(slice(3, 5)) == pytest.approx(
        density(slice(5)) - density(slice(3))
    )
    in_turn = [density(slice(k + 1)) - density(slice(k)) for k in (4, 3, 2)]
    assert_allclose(np.add(*posterior.losses(np.array([4, 3, 2]))), in_turn)


def test_columns_are_chosen_by_their_variance_at_the_rows():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(500), rng.lognormal(0, 2, 500), rng.random(500) < 0.02])
    modes = [numeric_modes(x, np.linspace(x.min(), x.max(), 5), None, {}) for x in X.T]
    prior = Prior(tuple(modes), 1.0)
    term = 0, 1, 2
    columns = np.einsum("am,bm,cm->abcm", *(own.values for own in modes))
    variances = np.exp(prior.table(term)) * np.mean(columns**2, axis=-1)
    picks = prior.likeliest([term], precision=1e30, budget=10)[term]
    assert_allclose(np.sort(variances[tuple(picks.T)]), np.sort(variances, axis=None)[-10:])


@pytest.mark.parametrize("shape", [lambda x: x > 0.6, lambda x: np.maximum(x - 0.6, 0)])
def test_a_break_is_found_and_gains_what_least_squares_does(shape):
    x = np.linspace(0, 1, 101)
    residuals = shape(x) - np.polyval(np.polyfit(x, shape(x) * 1.0, 1), x)
    gain, found = best_break(x, -100 * residuals, np.ones(101), 1e6 * x[None], np.ones(101))
    assert found.low == pytest.approx(0.6)
    assert gain == pytest.approx(1e4 * residuals @ residuals / 2, abs=0.01)


def test_it_finds_the_true_interactions_and_a_threshold():
    rng = np.random.default_rng(0)
    X, fresh = rng.uniform(-1, 1, (2, 500, 6))

    def truth(X):
        return X[:, 0] * X[:, 1] * (1 + X[:, 2]) + (X[:, 3] > 0.2)

    y = truth(X) + 0.1 * rng.normal(size=500)
    gam = KnowledgeGAM().fit(X, y)
    assert {("x1", "x2"), ("x1", "x2", "x3")} <= set(gam.interactions_)
    assert np.median(np.abs(gam.predict(fresh) - truth(fresh))) < 0.02
    assert KnowledgeGAM(interactions="none").fit(X, y).interactions_ == []
    assert KnowledgeGAM(interactions=[("x5", 0)]).fit(X, y).interactions_ == [("x1", "x5")]


def test_pure_noise_gives_nearly_a_constant():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 4)), rng.normal(size=200)
    assert KnowledgeGAM().fit(X, y).predict(X).std() < 0.2


def test_quiet_rows_are_followed_closely_beside_noisy_ones():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 400)
    y = np.sin(9 * x) + np.where(x < 0.5, 0.02, 1) * rng.normal(size=400)
    fitted = KnowledgeGAM().fit(x[:, None], y).predict(x[:, None])
    assert_allclose(fitted[x < 0.4], np.sin(9 * x[x < 0.4]), atol=0.06)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_wild_value_that_the_model_of_the_noise_never_saw(seed):
    """The noise falls steeply along the second feature. That trend would make row 0 exact."""
    rng = np.random.default_rng(seed)
    size = 4 + rng.gamma(2, 0.5, 8000)
    gap = 0.1 * rng.normal(size=8000)
    X = np.column_stack([size, size + gap])
    y = np.log(size) + 0.1 * np.exp(-5 * gap) * rng.normal(size=8000)
    X[0, 1] = 60
    errors = KnowledgeGAM(interactions="none").fit(X, y).predict(X) - np.log(size)
    assert np.sqrt(np.mean(errors[1:] ** 2)) < 0.01
