import warnings

import numpy as np
import pytest

from kblp import InputError, KnowledgeRegressor, KnowledgeRegressorCV


def rising(noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(50, 1))
    return X, np.tanh(3 * X[:, 0]) + rng.normal(0, noise, 50)


def test_a_rule_that_the_data_contradict_is_named():
    with pytest.warns(UserWarning, match=r"knowledge 'decreasing\(x1\)' raised .* weight=") as said:
        KnowledgeRegressor(["f >= -5", "decreasing(x1)"]).fit(*rising(0.05))
    assert [warning.filename for warning in said] == [__file__]


@pytest.mark.parametrize("noise", [0, 0.1, 1])
def test_a_sound_rule_is_not_blamed_for_smoothing_the_noise(noise):
    with warnings.catch_warnings(action="error"):
        fitted = KnowledgeRegressor("increasing(x1)", C=100, gamma=30).fit(*rising(noise))
    assert len(fitted.model_.report.statements[0].binding)


def test_a_curve_that_f_does_not_follow_is_reported():
    x = np.repeat(10 ** np.arange(-3, 3.5, 0.5), 3)
    y = x / (x + 0.3) + np.random.default_rng(1).normal(0, 0.03, len(x))
    with pytest.warns(UserWarning, match="does not follow the data.*logarithm"):
        KnowledgeRegressor().fit(x[:, None], y)
    with warnings.catch_warnings(action="error"):
        KnowledgeRegressor().fit(np.log(x)[:, None], y)


def test_a_feature_over_decades_is_refused_only_where_its_logarithm_is_far_better():
    rng = np.random.default_rng(0)
    x = np.exp(3 * rng.normal(size=(100, 1)))
    noise = 0.1 * rng.normal(size=100)
    with pytest.raises(InputError, match=r"'x1' span decades.*logarithm"):
        KnowledgeRegressorCV().fit(x, np.log(x[:, 0]) + noise)
    line = KnowledgeRegressorCV().fit(x, x[:, 0] / 100 + noise)
    assert line.predict([[100]]) == pytest.approx(1, abs=0.2)
