"""Changes to a table that must not change the fit."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kblp import KnowledgeGAM
from kblp._tuning.gam import assessment, spread

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.random(150),
        "b": RNG.exponential(size=150),
        "c": RNG.choice([0, 1, 2, 3, np.nan], 150),
        "town": RNG.choice(["p", "q", "r"], 150),
    }
)
Y = 2 * X.a * np.sqrt(X.b) + (X.town == "p") + np.exp(3 * X.a - 3) * RNG.normal(size=150)
CHANGES = {
    "constant columns": X.assign(one=1.0, word="same", empty=np.nan),
    "the order of columns": X.iloc[:, ::-1],
    "the order of rows": X.sample(frac=1, random_state=0),
    "units": X.assign(a=0.37 * X.a + 5, b=1e4 * X.b, c=X.c / 10),
}


def answers(table):
    """Return the predictions and their intervals, where the noise is judged on a sample of rows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spread, "MAX_ROWS", 100)
        patch.setattr(assessment, "_MAX_ROWS", 100)
        gam = KnowledgeGAM("increasing(a)").fit(table, Y[table.index])
        table = table.sort_index()
        return np.column_stack([gam.predict(table), gam.predict_interval(table)])


@cache
def plain_answers():
    return answers(X)


@pytest.mark.parametrize("change", CHANGES)
def test_the_same_table_in_another_form(change):
    assert_allclose(answers(CHANGES[change]), plain_answers(), atol=1e-4)


def test_a_constant_column_does_not_change_how_a_bound_is_met():
    rng = np.random.default_rng(0)
    points = rng.random((200, 2))
    y = 2 * points.sum(axis=1) - 2 + 0.1 * rng.normal(size=200)
    wider = np.column_stack([points, np.ones(200)])
    fits = [KnowledgeGAM("f >= 0").fit(table, y).predict(table) for table in (points, wider)]
    assert_allclose(*fits, atol=1e-6)
