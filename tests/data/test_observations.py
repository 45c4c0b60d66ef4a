"""What weights and equal rows stand for, judged by tables that must mean the same."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from kblp import KnowledgeGAM, KnowledgeGAMClassifier
from kblp._data import sampling as rows

RNG = np.random.default_rng(0)
MEASURED = RNG.uniform(-1, 1, (300, 2))
TREND = MEASURED[:, 0]
TABLES = {"measured": MEASURED, "few values": np.round(2 * MEASURED)}
LABELS = (RNG.random(300) < expit(2 * TREND)).astype(float)
CASES = {
    "single trials": ({"family": "binomial"}, LABELS),
    "counts": ({"family": "poisson"}, RNG.poisson(np.exp(TREND - 1))),
    "scores": ({}, np.round(TREND + RNG.normal(size=300))),
    "a quantile": ({"quantile": 0.3}, np.round(TREND + RNG.normal(size=300))),
}


def band(options, X, y, weights=None, at=None):
    gam = KnowledgeGAM(interactions="none", **options).fit(X, y, weights)
    return gam.predict_interval(X if at is None else at, kind="mean")


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("case", CASES)
def test_only_the_ratios_of_weights_matter(case, table):
    options, y = CASES[case]
    plain = band(options, TABLES[table], y)
    for weight in (10, 1e-200):
        assert_allclose(band(options, TABLES[table], y, weight), plain, atol=1e-5)


def test_a_weight_on_a_count_is_not_the_exposure_of_a_new_one():
    y = CASES["counts"][1]
    plain, weighted = (KnowledgeGAM(family="poisson").fit(MEASURED, y, w) for w in (1, 10))
    assert_allclose(weighted.predict_interval(MEASURED), plain.predict_interval(MEASURED))


def test_exposures_may_be_rescaled():
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.1, 2, 300)
    rate = rng.poisson(exposure * np.exp(TREND - 2)) / exposure
    bands = [band({"family": "poisson"}, MEASURED, rate, exposure * k) for k in (1, 0.013)]
    assert_allclose(*bands, atol=1e-5)


def test_copies_of_measured_rows_are_no_new_trials():
    copied = band({"family": "binomial"}, np.tile(MEASURED, (10, 1)), np.tile(LABELS, 10))
    assert_allclose(copied[:300], band({"family": "binomial"}, MEASURED, LABELS), atol=1e-5)


@pytest.mark.parametrize("steps", [1e9, 4])
def test_class_weights_only_shift_the_log_odds(steps):
    rng = np.random.default_rng(0)
    X = np.round(rng.uniform(-1, 1, (5000, 3)) * steps) / steps
    log_odds = 2 * X[:, 0] - 5
    y = rng.random(5000) < expit(log_odds)
    fitted = KnowledgeGAMClassifier().fit(X, y, np.where(y, 80, 1)).decision_function(X)
    assert np.sqrt(np.mean((fitted - log_odds - np.log(80)) ** 2)) < 0.5


def test_oversampling_a_class_is_no_new_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(-20, 21, (1000, 3)) / 20
    log_odds = 2 * X[:, 0] - 3
    y = rng.random(1000) < expit(log_odds)
    copies = np.where(y, 12, 1)
    classifier = KnowledgeGAMClassifier().fit(np.repeat(X, copies, axis=0), np.repeat(y, copies))
    errors = classifier.decision_function(X) - log_odds - np.log(12)
    plain = KnowledgeGAMClassifier().fit(X, y).decision_function(X) - log_odds
    assert np.linalg.norm(errors) < 1.3 * np.linalg.norm(plain)


def test_trials_tallies_and_single_rows_tell_the_same():
    dose = np.arange(8.0)[:, None]
    dead = np.array([0, 2, 5, 14, 25, 33, 38, 40])
    binomial = {"family": "binomial"}
    tallies = np.append(dead, 40 - dead)
    X, y = np.tile(dose, (2, 1)), np.repeat([1.0, 0.0], 8)
    single = band(binomial, np.repeat(X, tallies, axis=0), np.repeat(y, tallies), at=dose)
    assert_allclose(band(binomial, X, y, tallies, at=dose), single, atol=1e-5)
    assert_allclose(band(binomial, dose, dead / 40, 40), single, atol=0.03)


def test_more_trials_give_a_narrower_band():
    dose = np.arange(8.0)[:, None]
    y = np.array([1, 2, 3, 4, 6, 7, 8, 9]) / 10
    few, many = (np.diff(band({"family": "binomial"}, dose, y, n)).mean() for n in (10, 100))
    assert 2 < few / many < 4  # the root of ten, but for the prior


@pytest.mark.parametrize("levels", [[0, 1, 10], range(30)])
def test_a_level_that_decides_the_class_is_believed(levels):
    x = np.repeat(levels, 200)[:, None]
    assert KnowledgeGAMClassifier().fit(x, x[:, 0] == 1).predict_proba([[1]])[0, 1] > 0.98


@pytest.mark.parametrize("tuning_rows", [20_000, 1000])
@pytest.mark.parametrize("chances", [(0.1, 0.13), (0.1, 1.0)])
def test_a_point_mass_is_many_observations(chances, tuning_rows, monkeypatch):
    monkeypatch.setattr(rows, "TUNING_ROWS", tuning_rows)
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 50_000)
    y = (rng.random(50_000) < np.take(chances, group)) * rng.exponential(1000, 50_000)
    ends = band({}, group[:, None], y, at=[[0], [1]])
    reach = [1.645 * y[group == k].std() / np.sqrt(np.sum(group == k)) for k in (0, 1)]
    assert_allclose(np.diff(ends)[:, 0] / 2, reach, rtol=0.3)
