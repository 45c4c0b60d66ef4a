"""Many rows, and many features, beside one default fit of boosting. A process for each fit."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import kblp
from benchmarks.accuracy import page

CASES = {"long": (1_000_000, 10, 5), "wide": (5000, 50, 20)}  # rows, features, monotone features
TEST_ROWS = 10_000


def measure(case: str, method: str) -> dict[str, str]:
    rows, features, monotone = CASES[case]
    rng = np.random.default_rng(0)
    X = rng.random((rows + TEST_ROWS, features))
    y = sum(X[:, j] ** (0.5 + j % 3) for j in range(monotone)) + X[:, 0] * X[:, 1]
    y += np.sin(6 * X[:, -1]) * X[:, -2] + 0.3 * rng.normal(size=len(X))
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
    return {
        "RMSE": f"{np.sqrt(np.mean((estimator.predict(X[rows:]) - y[rows:]) ** 2)):.4f}",
        "seconds": f"{seconds:.1f}",
        "peak GB": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f}",
        "rules proved": f"{sum(v.status == 'proved' for v in verdicts)} of {monotone}"
        * bool(verdicts),
    }


def main() -> None:
    rows = {}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in CASES:
            for method in ("GAM", "boosting"):
                rows[name := f"{case}, {method}"] = pool.submit(measure, case, method).result()
                print(name, rows[name], flush=True)
    page.publish("scale", rows)


if __name__ == "__main__":
    main()
