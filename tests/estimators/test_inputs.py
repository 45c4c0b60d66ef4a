"""What every estimator makes of scaled columns, odd names and dates, and how it scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import kblp

rng = np.random.default_rng(0)
X = pd.DataFrame({"dose": rng.uniform(0, 40, 40), "age": rng.uniform(20, 80, 40)})
Y = pd.Series(X.dose / 4 + rng.normal(0, 0.5, 40), name="y")
KINDS = [
    kblp.KnowledgeRegressor,
    kblp.KnowledgeRegressorCV,
    kblp.KnowledgeClassifier,
    kblp.KnowledgeGAM,
    kblp.KnowledgeGAMClassifier,
]


def after_a_scaler(estimator):
    return make_pipeline(StandardScaler().set_output(transform="pandas"), estimator)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "text", ["dose >= 20 => f <= 0.5", "dose <= 1 or dose >= 8 => f <= 0.5", "f(dose=20) <= 0.5"]
)
def test_a_rule_in_the_units_before_a_scaler_is_refused(kind, text):
    with pytest.raises(kblp.InputError, match=r"dose = (20|8),.*remove the scaler"):
        after_a_scaler(kind(text)).fit(X, Y > 5)


@pytest.mark.parametrize("kind", [kblp.KnowledgeRegressor, kblp.KnowledgeGAM])
def test_other_ways_to_standardise_are_noticed(kind):
    weights = np.arange(40) % 3
    weighted = StandardScaler().fit(X, sample_weight=weights).transform(X)
    for scaled in (weighted, ((X - X.mean()) / X.std()).to_numpy(np.float32)):
        with pytest.raises(kblp.InputError, match="remove the scaler"):
            kind("x1 >= 20 => f <= 8").fit(scaled, Y, weights)


@pytest.mark.parametrize("kind", [kblp.KnowledgeRegressor, kblp.KnowledgeGAM])
def test_a_rule_in_deviations_or_far_from_unscaled_rows_is_taken(kind):
    near = after_a_scaler(kind("dose >= 2 => f <= 8")).fit(X, Y)[-1]
    assert near.model_.predict([[2, 0]]) <= 8 + 1e-4
    far = kind("x1 >= 20 => f <= 8").fit(rng.normal(size=(40, 1)), Y + 9)
    assert far.model_.predict([[20]]) <= 8 + 1e-4


ODD = "caf\udce9"


@pytest.mark.parametrize("kind", KINDS)
def test_a_lone_surrogate_is_refused(kind):
    with pytest.raises(kblp.InputError, match=r"feature's name.*surrogate"):
        kind().fit(X.set_axis(pd.Index([ODD, "age"], dtype=object), axis=1), Y > 5)
    with pytest.raises(kblp.InputError, match=r"target's name.*surrogate"):
        kind().fit(X, (Y > 5).rename(ODD))


def test_a_lone_surrogate_in_a_level_or_a_class_is_refused():
    cells = np.where(Y > 5, ODD, "tea").astype(object)
    for table in (X.assign(shop=pd.Series(cells, dtype=object)), cells[:, None]):
        with pytest.raises(kblp.InputError, match=r"level.*surrogate"):
            kblp.KnowledgeGAM().fit(table, Y)
    for kind in (kblp.KnowledgeClassifier, kblp.KnowledgeGAMClassifier):
        with pytest.raises(kblp.InputError, match=r"class.*surrogate"):
            kind().fit(X, cells)


@pytest.mark.parametrize(
    "end", ["2024-07-01", pd.Timestamp("2024-07-01"), np.datetime64("2024-07-01")]
)
def test_a_domain_of_dates_is_in_the_columns_zone(end):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40, tz="Europe/Oslo")})
    expected = [days.day[0].timestamp(), pd.Timestamp("2024-07-01T00:00+02:00").timestamp()]
    for domain in ({"day": (days.day[0], end)}, [(days.day[0], end)]):
        model = kblp.KnowledgeGAM(domain=domain).fit(days, Y).model_
        assert_allclose(model._fit.domain[0] * 86400, expected, rtol=1e-12)


def test_several_quantiles_are_scored_by_their_pinball_loss():
    def pinball(level, predicted):
        return np.maximum(level * (Y - predicted), (level - 1) * (Y - predicted)).mean()

    levels = [0.25, 0.75]
    gam = kblp.KnowledgeGAM(quantile=levels, interactions="none").fit(X, Y)
    shares = [
        pinball(level, column) / min(pinball(level, y) for y in Y)
        for level, column in zip(levels, gam.predict(X).T, strict=True)
    ]
    assert gam.score(X, Y) == pytest.approx(1 - np.mean(shares))
    assert cross_val_score(gam, X, Y, cv=2, error_score="raise").min() > 0.5


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_tags_say_what_a_gam_takes(family):
    tags = get_tags(kblp.KnowledgeGAM(family=family))
    assert tags.input_tags.categorical
    assert tags.target_tags.positive_only == (family != "gaussian")
