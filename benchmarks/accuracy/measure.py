"""Fit one method on one split, and record its error, its time and how well it keeps the rules."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.data import DataSet, Split
from benchmarks.accuracy.methods import METHODS

PROBES = 2000
STEP = 0.02  # of a feature's range: how far apart the points are that judge a slope or a bend
BROKEN = 1e-4  # of y's standard deviation


def mean_of(estimator: Any, X: pd.DataFrame) -> Any:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)[:, 1]
    return estimator.predict(X)


def share_broken(data: DataSet, X: pd.DataFrame, predict: Callable[[pd.DataFrame], Any]) -> float:
    """Return the share of random points of X's box at which some rule fails, by values alone."""
    low, high = X.min(), X.max()
    step = STEP * (high - low)
    drawn = np.random.default_rng(0).uniform(low + step, high - step, (PROBES, len(low)))
    points = pd.DataFrame(drawn, columns=X.columns)

    def moved(feature: str, steps: int) -> Any:
        return predict(points.assign(**{feature: points[feature] + steps * step[feature]}))

    f = predict(points)
    margins = [sign * (moved(x, 1) - f) for x, sign in data.slopes.items()]
    margins += [sign * (moved(x, 1) - 2 * f + moved(x, -1)) for x, sign in data.bends.items()]
    margins += [f] if data.positive else []
    margins += [points[data.below] - f] if data.below else []
    return float((np.min(margins, axis=0) < -BROKEN * data.y.std()).mean())


def error(metric: str, y: Any, predicted: Any) -> float:
    if metric == "log loss":
        return float(log_loss(y, predicted))
    return float(np.mean((predicted - y) ** 2) ** (1 if metric == "MSE" else 0.5))


def measure(split: Split, method: str) -> dict[str, Any]:
    data, estimator = split.data, METHODS[method](split)
    X = data.X if method.startswith("GAM") else data.numbers
    train, predict = X.iloc[split.train], partial(mean_of, estimator)
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.process_time()
        estimator.fit(train, data.y.iloc[split.train])
        verdicts = estimator.model_.verify() if method == "GAM" else []
        result = {"seconds": time.process_time() - start}
        result["warned"] = sum(w.category.__name__ == "AccuracyWarning" for w in caught)
        result["error"] = error(split.metric, data.y.iloc[split.test], predict(X.iloc[split.test]))
        if data.rules and data.X.select_dtypes("category").columns.empty:
            result["broken"] = share_broken(data, X, predict)
        if verdicts:
            result["proved"] = np.mean([v.status == "proved" for v in verdicts])
    return result
