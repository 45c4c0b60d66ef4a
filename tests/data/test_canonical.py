"""Changes to a table that must not change what a kernel estimator predicts."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kblp

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.random(40), "b": rng.integers(0, 4, 40), "c": rng.random(40)})
Y = np.sin(3 * TABLE.a) + TABLE.b / 3 + TABLE.c**2 + 0.1 * rng.normal(size=40)
BETWEEN = (TABLE + TABLE[::-1].to_numpy()) / 2
CHANGES = {
    "a constant column": lambda X: X.assign(k=1e15 / 7)[["k", *X]],
    "rows": lambda X: X.sample(frac=1, random_state=0),
    "columns": lambda X: X[["c", "a", "b"]],
    "units": lambda X: X.assign(a=X.a * 1e6 / 7, b=X.b * 1.8 + 32),
}
ESTIMATORS = {
    "l1": kblp.KnowledgeRegressor,
    "few centres": lambda: kblp.KnowledgeRegressor(max_centers=10, kernel="poly"),
    "l2": lambda: kblp.KnowledgeRegressor(kernel="laplacian", penalty="l2"),
    "a rule": lambda: kblp.KnowledgeRegressor("c >= 0.5 => f <= 2.5"),
    "search": lambda: kblp.KnowledgeRegressorCV(cv=2),
    "classifier": kblp.KnowledgeClassifier,
}


@cache
def predicted(name, change=pd.DataFrame.copy):
    X, y = change(TABLE), Y > 1.5 if name == "classifier" else Y
    model = ESTIMATORS[name]().fit(X, y[X.index]).model_
    return model.predict(change(BETWEEN).sort_index())


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_predictions_stay(name, change):
    # Near a smooth optimum, f moves by the square root of the solver's tolerance.
    assert_allclose(predicted(name, CHANGES[change]), predicted(name), atol=2e-3)
