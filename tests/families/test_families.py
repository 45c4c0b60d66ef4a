"""Proportions, counts, classes and quantiles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtri

from kblp import InputError, KnowledgeGAM, KnowledgeGAMClassifier
from kblp._families import FAMILIES
from kblp._families.quantiles import Quantiles
from kblp._families.registry import likelihood_named

GRID = np.linspace(0.05, 0.95, 50)[:, None]
Y, F = np.array([0.05, 0.3, 1.0]), np.array([-0.4, 0.2, 1.5])
PINBALL = Quantiles((0.3,), densities=(0.4,), widths=(0.5,))


def costs_and_differences(family):
    """Return the costs at F, and the central differences of their value and of their gradient."""
    step = 1e-5
    below, at, above = (np.array(family.costs(Y, F + k * step)) for k in (-1, 0, 1))
    return at[1:3], (above - below)[:2] / (2 * step)


@pytest.mark.parametrize("name", FAMILIES)
def test_gradient_and_curvature_are_the_derivatives_of_the_cost(name):
    assert_allclose(*costs_and_differences(likelihood_named(name)), rtol=1e-7)


def test_the_pinball_loss_has_its_derivatives_but_for_the_added_stiffness(monkeypatch):
    stiff = PINBALL.costs(Y, F).curvature
    monkeypatch.setattr("kblp._families.quantiles._STIFFNESS", 0.0)
    assert_allclose(*costs_and_differences(PINBALL), rtol=1e-7)
    assert (stiff > PINBALL.costs(Y, F).curvature).all()


def test_proportions_with_their_trials():
    rng = np.random.default_rng(0)
    x, trials = rng.random(60), rng.integers(1, 200, 60)
    y = rng.binomial(trials, expit(8 * x**2 - 3)) / trials
    gam = KnowledgeGAM(["increasing(x1)", "f <= 0.9"], family="binomial").fit(x[:, None], y, trials)
    assert_allclose(gam.predict(GRID), np.minimum(expit(8 * GRID[:, 0] ** 2 - 3), 0.9), atol=0.06)


@pytest.mark.parametrize(("shape", "error"), [(1e9, 0.12), (2, 0.2)])
def test_counts_even_if_they_vary_more_than_poisson_says(shape, error):
    rng = np.random.default_rng(0)
    x = rng.random(300)
    y = rng.poisson(np.exp(3 + np.sin(5 * x)) * rng.gamma(shape, 1 / shape, 300))
    fitted = KnowledgeGAM(family="poisson").fit(x[:, None], y).predict(GRID)
    assert np.std(np.log(fitted) - np.sin(5 * GRID[:, 0])) < error / 2
    assert np.mean(np.log(fitted) - np.sin(5 * GRID[:, 0])) == pytest.approx(3, abs=error)


def test_counts_that_are_all_zero():
    assert KnowledgeGAM(family="poisson").fit(GRID, np.zeros(50)).predict(GRID).max() < 0.02


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_constant_target(family):
    assert_allclose(KnowledgeGAM(family=family).fit(GRID, np.full(50, 0.5)).predict(GRID), 0.5)


def test_separable_classes_give_a_finite_fit():
    labels = np.where(GRID[:, 0] > 0.5, "yes", "no")
    classifier = KnowledgeGAMClassifier("increasing(x1)").fit(GRID, labels)
    assert (classifier.predict(GRID) == labels).all()
    assert 3 < np.abs(classifier.decision_function(GRID)).max() < 200
    assert_allclose(classifier.predict_proba(GRID)[:, 1], classifier.model_.predict(GRID))


def test_a_classifier_needs_two_classes():
    with pytest.raises(InputError, match="only one class"):
        KnowledgeGAMClassifier().fit(GRID, np.arange(50) > 25, np.arange(50) > 25)


def test_quantiles_follow_unequal_noise_and_never_cross():
    rng, levels = np.random.default_rng(0), [0.1, 0.5, 0.9]
    x = rng.random(1000)
    y = 3 * x + (0.1 + x) * rng.normal(size=1000)
    gam = KnowledgeGAM("increasing(x1)", quantile=levels).fit(x[:, None], y)
    assert_allclose(gam.predict(GRID), 3 * GRID + (0.1 + GRID) * ndtri(levels), atol=0.2)
    assert_allclose((y[:, None] < gam.predict(x[:, None])).mean(axis=0), levels, atol=0.015)
    assert {verdict.status for verdict in gam.model_.verify()} == {"proved"}


def test_one_quantile_of_skewed_noise():
    rng = np.random.default_rng(0)
    x = rng.random(800)
    gam = KnowledgeGAM(quantile=0.25).fit(x[:, None], x + rng.exponential(size=800))
    assert_allclose(gam.predict(GRID), GRID[:, 0] - np.log(0.75), atol=0.1)


def test_bounded_probabilities_follow_the_truth_between_the_bounds():
    rng = np.random.default_rng(0)
    X, fresh = rng.random((2, 2000, 3))
    labels = rng.random(2000) < expit(8 * X[:, 0] - 4)
    classifier = KnowledgeGAMClassifier("0.2 <= f <= 0.8").fit(X, labels)
    chances = classifier.predict_proba(fresh)[:, 1]
    # A sum that is squeezed into the bounds, or cut at the wrong place, is off by far more.
    assert np.abs(chances - expit(8 * fresh[:, 0] - 4).clip(0.2, 0.8)).mean() < 0.015
    assert_allclose(chances, classifier.model_.predict(fresh))
