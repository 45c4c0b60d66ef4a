"""Seven quantiles of head circumference by age, beside one monotone boosting fit for each."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import kblp
from benchmarks.accuracy import page, real
from benchmarks.accuracy.data import DRAWS, Split, random_splits

LEVELS = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])


def gam(split: Split) -> list[Any]:
    return [kblp.KnowledgeGAM(split.data.rules, quantile=LEVELS.tolist())]


def boosting(split: Split) -> list[Any]:
    options = {"loss": "quantile", "monotonic_cst": split.data.slopes, "random_state": 0}
    return [HistGradientBoostingRegressor(quantile=level, **options) for level in LEVELS]


def measure(split: Split, estimators: list[Any]) -> list[float]:
    """Return the loss, the share of rows with a crossing, the time, and each level's share."""
    X, y, start = split.data.X, split.data.y.to_numpy(), time.process_time()
    for estimator in estimators:
        estimator.fit(X.iloc[split.train], y[split.train])
    seconds = time.process_time() - start
    predicted = np.column_stack([each.predict(X.iloc[split.test]) for each in estimators])
    r = y[split.test, None] - predicted
    crossed = (np.diff(predicted) < 0).any(axis=1).mean()
    return [
        np.maximum(LEVELS * r, (LEVELS - 1) * r).mean(),
        crossed,
        seconds,
        *(r < 0).mean(axis=0),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds head_circumference.csv")
    parser.add_argument("--splits", type=int, default=DRAWS)
    arguments, rows = parser.parse_args(), {}
    splits = list(random_splits(real.head_circumference(arguments.folder), arguments.splits))
    for name, method in {"GAM": gam, "boosting": boosting}.items():
        with threadpool_limits(1):
            loss, crossed, seconds, *shares = np.mean(
                [measure(s, method(s)) for s in splits], axis=0
            )
        rows[f"{name} ({len(splits)})"] = {
            "pinball loss": f"{loss:.4f}",
            "rows with a crossing": f"{crossed:.1%}",
            "seconds": f"{seconds:.1f}",
            **{f"below {level}": f"{x:.3f}" for level, x in zip(LEVELS, shares, strict=True)},
        }
    page.publish("quantiles", rows)


if __name__ == "__main__":
    main()
