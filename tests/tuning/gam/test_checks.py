"""Whether the data contradict a rule."""

import numpy as np
import pandas as pd
from scipy.special import expit

import kblp


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    truth = expit(8 * (X.a - 0.5)) * (0.5 + X.b / 2)
    return X, truth.to_numpy(), rng


def test_the_data_contradict_only_the_false_rules():
    X, _, rng = table(300)
    y = np.sin(5 * X.a) + X.b + 0.2 * rng.normal(size=300)
    rules = ["increasing(a)", "increasing(b)", "increasing(c)", "f <= 1", "f >= -9"]
    checks = kblp.KnowledgeGAM(rules).fit(X, y).check_rules()
    assert [check.name for check in checks] == rules
    assert [check.p_value < 0.05 for check in checks] == [True, False, False, True, False]
    assert (checks[0].binds, checks[3].binds, checks[4].binds) == (True, True, False)
    assert np.cos(5 * checks[0].at[0]) < -0.5
