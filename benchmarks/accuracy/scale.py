"""Many rows, levels or features, beside one default fit of boosting. A process for each fit."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import kblp
from benchmarks.accuracy import page

# Rows, features, monotone features, and the levels of one more feature, a category.
CASES = {
    "long": (1_000_000, 10, 5, 0),
    "levels": (1_000_000, 10, 5, 20_000),
    "wide": (5000, 50, 20, 0),
}
TEST_ROWS = 10_000
SEEDS = 3
MOST_BOOSTED_LEVELS = 255  # scikit-learn's limit
DIGITS = {"RMSE": 3, "seconds": 1, "peak GB": 2}


def measure(case: str, method: str, seed: int) -> dict[str, float]:
    rows, features, monotone, levels = CASES[case]
    rng = np.random.default_rng(seed)
    X = rng.random((rows + TEST_ROWS, features))
    y = sum(X[:, j] ** (0.5 + j % 3) for j in range(monotone)) + X[:, 0] * X[:, 1]
    y += np.sin(6 * X[:, -1]) * X[:, -2] + 0.3 * rng.normal(size=len(X))
    if levels:
        level = rng.integers(levels, size=len(X))
        y += 0.3 * rng.normal(size=levels)[level]
        X = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(features)])
        X["code"] = pd.Categorical(level)
    if method == "GAM":
        estimator = kblp.KnowledgeGAM([f"increasing(x{j + 1})" for j in range(monotone)])
    else:
        signs = [1] * monotone + [0] * (features - monotone)
        estimator = HistGradientBoostingRegressor(monotonic_cst=signs, random_state=0)
    with threadpool_limits(1):
        start = time.process_time()
        estimator.fit(X[:rows], y[:rows])
        verdicts = estimator.model_.verify() if method == "GAM" else ()
        seconds = time.process_time() - start
    if any(verdict.status != "proved" for verdict in verdicts):
        raise SystemExit(f"some rules were not proved on {case}")
    return {
        "RMSE": np.sqrt(np.mean((estimator.predict(X[rows:]) - y[rows:]) ** 2)),
        "seconds": seconds,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }


def main() -> None:
    rows = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case, (*_, levels) in CASES.items():
            for method in ["GAM"] + ["boosting"] * (levels <= MOST_BOOSTED_LEVELS):
                found = pd.DataFrame(pool.map(partial(measure, case, method), range(SEEDS)))
                name = f"{case}, {method}"
                rows[name] = {
                    k: page.ranged(found[k].mean(), found[k], n) for k, n in DIGITS.items()
                }
                print(name, rows[name], flush=True)
    page.publish("scale", rows)


if __name__ == "__main__":
    main()
