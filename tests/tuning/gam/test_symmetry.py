"""A rule that f repeats, over many periods."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kblp

WEEKLY = "f(day=day + 7) == f"
WEEK = np.array([0, 0.2, 0.1, 0.3, 0.9, 2, 1.5])


@pytest.mark.parametrize("weeks", [4, 52])
@pytest.mark.parametrize("start", [0, 19_725])
def test_a_weekly_pattern_is_each_weekdays_mean(weeks, start):
    day = start + np.arange(7 * weeks)
    y = pd.Series(WEEK[day % 7] + np.random.default_rng(0).normal(0, 0.05, len(day)))
    gam = kblp.KnowledgeGAM(WEEKLY).fit(pd.DataFrame({"day": day}), y)
    later = pd.DataFrame({"day": day + 700})
    assert_allclose(gam.predict(later), y.groupby(day % 7).transform("mean"), atol=0.03)
    assert gam.model_.verify()[0].status == "proved"


@pytest.mark.parametrize("others", [[], ["f(day=-day) == f"]])
def test_a_wave_is_found_in_few_rows_of_many_periods(others):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": rng.uniform(3, 140, 100)})
    wave = np.cos(2 * np.pi * X.day / 7)
    gam = kblp.KnowledgeGAM([WEEKLY, *others]).fit(X, wave + rng.normal(0, 0.1, 100))
    assert_allclose(gam.predict(X), wave, atol=0.1)


def test_too_many_periods_are_refused():
    X = pd.DataFrame({"day": np.linspace(0, 7000, 50)})
    with pytest.raises(kblp.InputError, match="spans 1,000 periods"):
        kblp.KnowledgeGAM(WEEKLY).fit(X, X.day % 7)
